/* What the steps of the sweep share: its effective settings, and the names of its evidence. */
#ifndef PLUGINS_SWEEP_SWEEP_H
#define PLUGINS_SWEEP_SWEEP_H

#include "fakrun/counters.h"
#include "fakrun/steps.h"
#include "plugins/sweep/prompts/prompts.h"
#include "plugins/sweep/text/pool.h"

/* {arm, model, engine_version, gpus, workload, calibration, started_at}. `workload` is all that
 * decides the load. */
#define SETUP_FILE "evidence/setup.json"
/* Each point is a unit with a folder of its own. */
#define POINT_NAME "c%zu"
#define POINT_FILE "evidence/" POINT_NAME "/point.json"
#define REQUESTS_FILE "evidence/" POINT_NAME "/requests.jsonl"
/* For each request that succeeded, a line of the microseconds between its chunks. */
#define GAPS_FILE "evidence/" POINT_NAME "/gaps.txt"
#define ERRORS_FILE "private/errors.jsonl"

/* What is sent, and its times and counts: the options that two compared sweeps must share. */
extern const char *const workload_options[];

/* workload.c. */
enum kind {
    FIXED,
    PROMPTS,
    TRACE,
};

struct workload {
    enum kind kind;
    struct corpus corpus;
    struct prompts prompts; /* played as sessions, they are in the corpus */
    struct pool pool;       /* empty when the filler is words */
    char *text;             /* "code", or a file's digest; NULL for words */
    bool has_sessions;
    bool once;         /* every recorded request is sent, one time */
    double duration_s; /* 0 when a count ends each point */
};

#define AUTO_WORKLOAD __attribute__((cleanup(workload_free)))

enum kind workload_kind(const struct fak_given *given);
/* On failure, `*option` is the one at fault. */
bool workload_load(struct workload *workload, const struct fak_given *given, const char **option,
                   char **error);
cJSON *workload_describe(const struct workload *workload, const struct fak_given *given);
size_t workload_requests(const struct workload *workload, const struct fak_given *given,
                         size_t concurrency);
size_t workload_warmup(const struct workload *workload, const struct fak_given *given,
                       size_t concurrency);
void workload_free(struct workload *workload);
size_t concurrency_at(const struct fak_given *given, size_t index);
double time_scale_of(const struct fak_given *given);           /* 0 without think_time */
bool is_on(const struct fak_given *given, const char *option); /* one that is true unless set */

/* agentx.c. */
#define AGENTX_DURATION_S 3600
bool is_agentx(const struct fak_given *given);
double max_error_rate_of(const struct fak_given *given);
void agentx_refuse_unlocked(const struct fak_prepare *host);
void agentx_judge(const struct fak_verify *host, const cJSON *setup);

int sweep_prepare(const struct fak_prepare *host);
int sweep_run(const struct fak_run *host);
int sweep_verify(const struct fak_verify *host);
int sweep_emit(const struct fak_emit *host);

#endif
