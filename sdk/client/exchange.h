/* One request and its reply. Up to the first token, an arrival has the kernel's time of receipt;
 * after it, the time of the read. */
#ifndef SDK_CLIENT_EXCHANGE_H
#define SDK_CLIENT_EXCHANGE_H

#include "fakrun/load.h"

struct listener {
    void *context;
    void (*on_send)(void *context); /* may be NULL */
    /* The reply is freed afterwards, unless the callee moves it out and zeroes it. */
    void (*on_reply)(void *context, struct fak_reply *reply);
};

/* The transfer is valid until the reply comes. */
struct fak_transfer *fak_query_start(struct fak_http *http, const struct fak_arm *arm,
                                     const struct fak_query *query, struct listener listener);

#endif
