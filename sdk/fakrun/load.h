/* Sends queries: one and waits, or many at once. For many, a source says what to send and when;
 * sender threads, if one core can't keep up, do the sending. The source is only ever called from
 * the thread that runs the load. */
#ifndef FAKRUN_LOAD_H
#define FAKRUN_LOAD_H /* Layer: sdk/client */

#include "fakrun/chat.h"
#include "fakrun/query.h"

#define FAK_NEVER INT64_MAX

struct fak_reply fak_query_ask(struct fak_http *http, const struct fak_arm *arm,
                               const struct fak_query *query);

/* refusal.c. Reports a reply to the host. If it failed, the user is told at once: the status, the
 * server's own words, and the key that would cure it. */
void fak_met(const struct fak_run *host, const struct fak_arm *arm, const struct fak_reply *reply);
/* Whether the server said that the request does not fit the model's context. */
bool fak_is_overflow(const struct fak_reply *reply);
/* Whether it said that the model's template has no system role. */
bool fak_refuses_system(const struct fak_reply *reply);
/* Asks with the smallest limit that the server takes, which `query->max_tokens` then is. It starts
 * from that value. If the server refuses `enough` too, the limit is not the cause, and it stays. */
struct fak_reply fak_query_ask_briefly(const struct fak_run *host, struct fak_http *http,
                                       const struct fak_arm *arm, struct fak_query *query,
                                       int64_t enough);

/* A source. It owns each query, usually as the first member of a struct of its own. */
struct fak_queries {
    void *context;
    /* A query that is due now. Or else NULL, with `*wake_ns` set to when one will be, if that
     * does not hang on a reply. The load ends when nothing is open and nothing will be due. */
    struct fak_query *(*next)(void *context, int64_t now_ns, int64_t *wake_ns);
    void (*done)(void *context, struct fak_query *query, const struct fak_reply *reply);
};

/* Its connections are kept from one run to the next, so a warm-up also warms them. */
struct fak_load;

#define FAK_AUTO_LOAD __attribute__((cleanup(fak_load_free_variable)))

/* With `threads` 0 it takes one for every 256 streams, but leaves a core free. NULL when the limit
 * of open files can't be raised to hold `concurrency` connections. */
struct fak_load *fak_load_new(const struct fak_arm *arm, size_t concurrency, size_t threads,
                              char **error);
/* Returns {peak_concurrency, threads: […]}: each thread's strain, how many it `sent`, and how
 * many of those it `sent_late`, after they were due and the source was free to give them. */
cJSON *fak_load_send(struct fak_load *load, const struct fak_queries *source);
/* Ends every open request as timed out, once the source has returned. Call it from the source. */
void fak_load_cut_off(struct fak_load *load);
void fak_load_free_variable(struct fak_load **load);

/* Raises the soft limit so that `count` more descriptors can be opened, or says why it can't. */
bool fak_reserve_descriptors(size_t count, char **error);

/* The same for finished bodies in OpenAI's chat format. Their replies do not keep their text. */
struct fak_request {
    const struct fak_piece *body;
    size_t body_pieces;
    int64_t forced_tokens;
    double timeout_s;
};

struct fak_source {
    void *context;
    struct fak_request *(*next)(void *context, int64_t now_ns, int64_t *wake_ns);
    void (*done)(void *context, struct fak_request *request, const struct fak_reply *reply);
};

cJSON *fak_load_run(struct fak_load *load, const struct fak_source *source);

#endif
