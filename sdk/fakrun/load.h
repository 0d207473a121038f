/* Many chat requests at once: closed-loop at a concurrency, or open-loop at a rate. */
#ifndef FAKRUN_LOAD_H
#define FAKRUN_LOAD_H

#include "fakrun/chat.h"
#include "fakrun/strain.h"

struct fak_load {
    const struct fak_arm *arm;
    size_t requests;
    size_t concurrency; /* the most that are open at once */
    double rate_per_s;  /* request i is due i / rate after the start; 0 sends as soon as it may */
    double timeout_s;
    void *context;
    cJSON *(*body)(void *context, size_t index);
    /* `lag_ns` is how long after its due moment the request was sent. */
    void (*on_reply)(void *context, size_t index, const struct fak_reply *reply, int64_t lag_ns);
};

struct fak_load_report {
    size_t attempted, succeeded, failed;
    size_t peak_concurrency; /* of requests that were really sent */
    int64_t last_send_ns;    /* after the start */
    double achieved_rate_per_s;
    struct fak_strain strain;
};

/* Raises the soft limit so that `count` more descriptors can be opened, or says why it can't. */
bool fak_reserve_descriptors(size_t count, char **error);

/* False, with nothing sent, when the descriptor limit can't hold the concurrency. */
bool fak_load_run(const struct fak_load *load, struct fak_load_report *report, char **error);

#endif
