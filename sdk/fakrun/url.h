#ifndef FAKRUN_URL_H
#define FAKRUN_URL_H /* Layer: sdk/protocols */

#include "fakrun/text.h"

/* The base that routes are appended to. "http://h", "http://h/", "http://h/v1/" and a pasted
 * "http://h/v1/chat/completions" all give "http://h/v1". A prefix such as "/gw/v1" is kept, and so
 * is a path with another version in it. NULL, with a reason, for what can't be an endpoint. */
char *fak_url_base(const char *url, char **error);

/* An arm's URL, taken apart. It may have a query, and may be a route's full path. */
struct fak_address {
    char *base;           /* as fak_url_base gives it; of a full path, all before the route */
    char *route;          /* as it was written, or NULL if the URL is a base */
    char *query;          /* without its "?", or NULL */
    const char *protocol; /* the one whose route that is, or NULL */
    char *usual_base;     /* with "/v1", if a full path names no version; else NULL */
};

#define FAK_AUTO_ADDRESS __attribute__((cleanup(fak_address_free)))

bool fak_url_split(const char *url, struct fak_address *address, char **error);
void fak_address_free(struct fak_address *address);

/* A route that stands beside "/v1", such as "/metrics". */
char *fak_url_beside(const char *base, const char *route);

/* Where a redirect from `url` leads, or NULL if that is another host. */
char *fak_url_redirected(const char *url, const char *location);

/* Where the path starts in a URL; its end if there is no path. */
const char *fak_url_path(const char *url);

#endif
