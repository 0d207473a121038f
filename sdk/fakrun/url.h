#ifndef FAKRUN_URL_H
#define FAKRUN_URL_H /* Layer: sdk/protocols */

#include "fakrun/text.h"

/* The base that routes are appended to. "http://h", "http://h/", "http://h/v1/" and a pasted
 * "http://h/v1/chat/completions" all give "http://h/v1". A prefix such as "/gw/v1" is kept, and so
 * is a path with another version in it. NULL, with a reason, for what can't be an endpoint. */
char *fak_url_base(const char *url, char **error);

/* A route that stands beside "/v1", such as "/metrics". */
char *fak_url_beside(const char *base, const char *route);

/* Where a redirect from `url` leads, or NULL if that is another host. */
char *fak_url_redirected(const char *url, const char *location);

/* Where the path starts in a URL; its end if there is no path. */
const char *fak_url_path(const char *url);

#endif
