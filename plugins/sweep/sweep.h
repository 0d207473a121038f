/* What the steps of the sweep share, with each other and with the capacity search and the frontier:
 * the effective settings, and the names of the evidence. */
#ifndef PLUGINS_SWEEP_SWEEP_H
#define PLUGINS_SWEEP_SWEEP_H

#include "fakrun/counters.h"
#include "fakrun/steps.h"
#include "plugins/sweep/answers/answers.h"
#include "plugins/sweep/prompts/prompts.h"
#include "plugins/sweep/text/pool.h"

#define SWEEP_SCHEMA 3 /* of all three, since they read the same evidence */
#define SWEEP_VERSION "3"

/* {arm, model, engine_version, engine, gpus, workload, calibration, started_at}. `workload` is all
 * that decides the load. */
#define SETUP_FILE "evidence/setup.json"
/* Each point is a unit with a folder of its own. */
#define POINT_FILE "evidence/%s/point.json"
#define REQUESTS_FILE "evidence/%s/requests.jsonl"
/* For each request that succeeded, a line of the microseconds between its chunks. */
#define GAPS_FILE "evidence/%s/gaps.txt"
/* What the metrics pages said while it ran, in the shapes of sampler.h. */
#define SERVER_FILE "evidence/%s/server.jsonl"
#define ENERGY_FILE "evidence/%s/energy.jsonl"
/* A line for each answer to a canary, idle or under load; and in the same order, its reply. */
#define CANARIES_FILE "evidence/%s/canaries.jsonl"
#define REPLIES_FILE "private/%s/canaries.jsonl"
#define MOST_FAILED_AFTERWARDS 3 /* requests to the idle server, after which it is given up */
/* The replies that held another request's key. */
#define LEAKS_FILE "private/%s/leaks.jsonl"
#define ERRORS_FILE "private/errors.jsonl"

/* What is sent, and its times and counts: the options that two compared sweeps must share. */
extern const char *const workload_options[];

/* workload.c. */
#define MOST_INSERTED 0.5 /* the share of canaries and aborts, in a replay or a search */

enum kind {
    FIXED,
    PROMPTS,
    TRACE,
};

/* The options that only the sweep has. */
struct extent {
    bool is_agentx, has_rate;
    bool is_search; /* a probe's verdict ends it */
    size_t requests;
    double duration_s;
    bool sends_nothing; /* in prepare, which need not make the filler */
};

struct workload {
    struct extent extent;
    enum kind kind;
    struct corpus corpus;
    struct prompts prompts;    /* played as sessions, they are in the corpus */
    struct pool pool;          /* empty when the filler is words */
    char *text;                /* "code", or a file's digest; NULL for words */
    struct questions canaries; /* empty unless they are from a file */
    bool has_sessions;
    bool once;         /* every recorded request is sent, one time */
    double duration_s; /* 0 when a count ends each point */
};

#define AUTO_WORKLOAD __attribute__((cleanup(workload_free)))

enum kind workload_kind(const struct fak_given *given, bool is_agentx);
void refuse_fixed_fields(const struct fak_prepare *host); /* in extra_body */
/* Refuses the shared options that contradict each other. */
void workload_check(const struct fak_prepare *host, bool is_agentx);
/* On failure, `*option` is the one at fault. */
bool workload_load(struct workload *workload, const struct fak_given *given, struct extent extent,
                   const char **option, char **error);
cJSON *workload_describe(const struct workload *workload, const struct fak_given *given);
/* Unmeasured requests before a point, unless the user says. `rate` is 0 for a closed loop. */
size_t workload_warmup(const struct workload *workload, size_t concurrency, double rate);
void workload_free(struct workload *workload);
double canary_share_of(const struct fak_given *given);         /* 0 without canaries */
double time_scale_of(const struct fak_given *given);           /* 0 without think_time */
bool is_on(const struct fak_given *given, const char *option); /* one that is true unless set */

/* forced.c. Whether a rung's engine, or that behind one of its arms, has a set acceptance length.
 */
bool is_acceptance_forced(const struct fak_given *given, const char *rung);
bool is_forced_behind(const struct fak_given *given, const char *rung, const char *arm);
#define FORCED_ANSWERS                                                                             \
    "an engine with forced acceptance keeps wrong tokens, so its answers mean nothing"

/* One load that is measured: a point of a sweep, or a probe of a search. */
struct load_point {
    char name[96];   /* of its unit and its folder: "c16", or "c64-r20" */
    char title[160]; /* in notes: "concurrency 16" */
    size_t concurrency, input_tokens, output_tokens;
    double rate; /* 0 in a closed loop */
    bool labels_rate, labels_input, labels_output;
    bool is_probe, is_scout; /* a scout is a probe too */
    double max_error_rate;

    /* Only for the run step. */
    size_t requests, warmup;
    double duration_s;
    size_t number, count; /* its place among a sweep's points, from 1; else 0 */
};

/* points.c. The sweep's, from its lists. */
#define MOST_POINTS 10000
#define USUAL_CONCURRENCIES "1,16,32,64"
struct extent extent_of(const struct fak_given *given);
double point_count(const struct fak_given *given);
struct load_point point_at(const struct fak_given *given, size_t index);
struct load_point point_of_concurrency(const struct fak_given *given, size_t concurrency);
void point_set_size(struct load_point *point, const struct fak_given *given,
                    const struct workload *workload);

/* agentx.c. */
#define AGENTX_DURATION_S 3600
bool is_agentx(const struct fak_given *given);
double max_error_rate_of(const struct fak_given *given);
void agentx_refuse_unlocked(const struct fak_prepare *host);
void agentx_judge(const struct fak_verify *host, const cJSON *setup);

int sweep_prepare(const struct fak_prepare *host);
int sweep_verify(const struct fak_verify *host);
int sweep_rows(const struct fak_rows *host);
int sweep_emit(const struct fak_emit *host);

#endif
