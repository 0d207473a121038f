/* Forwards a request to an upstream and its reply back, as it arrives. A slow reader slows the
 * upstream, a client that leaves ends the upstream's request, a cut reply stays cut, and
 * nothing is sent twice. */
#ifndef FAKRUN_RELAY_H
#define FAKRUN_RELAY_H /* Layer: sdk/client */

#include "fakrun/http.h"
#include "fakrun/server.h"

struct fak_relay_counts {
    size_t in_flight, failures;
};

struct fak_upstream {
    struct fak_http *http;
    const char *base;         /* as fak_url_base gives it; it stands for "/v1" in a target */
    struct fak_access access; /* with a key, the client's own Authorization is not forwarded */
    bool withholds_key;       /* nor is it with this */
    double idle_s;            /* how long it may stay silent; 0 for ever */
    struct fak_relay_counts *counts; /* may be NULL */
};

/* Rewrites a successful reply by appending to `out`. Each returns false to refuse the reply. */
struct fak_filter {
    void *state;
    bool (*stream)(void *state, const char *bytes, size_t size, struct fak_text *out);
    bool (*stream_end)(void *state, struct fak_text *out);
    bool (*whole)(void *state, const struct fak_text *body, struct fak_text *out, char **error);
    void (*free)(void *state);
};

/* Takes the exchange over, and the filter's state. `body` replaces the request's own and is taken
 * over too. Either may be NULL. */
void fak_relay(const struct fak_upstream *upstream, struct fak_exchange *exchange,
               struct fak_text *body, const struct fak_filter *filter);

#endif
