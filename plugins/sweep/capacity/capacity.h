/* The search for the highest load within an SLO. The run step and verify take every decision with
 * the same functions, from the same numbers, which is how verify replays it. */
#ifndef PLUGINS_SWEEP_CAPACITY_CAPACITY_H
#define PLUGINS_SWEEP_CAPACITY_CAPACITY_H

#include "plugins/sweep/judge/samples.h"

/* probe.c. The requests of one load, and what they show. */
struct probe_request {
    double due_ms, end_ms;
    double latency_ms; /* NaN if it failed */
    double use;        /* of its tightest limit: 1 for all of it, and for a miss */
    bool has_ended, is_missed;
};

struct probe {
    struct load_point plan;
    struct slo slo;
    double attainment;
    struct probe_request *requests; /* in the order of sending */
    size_t count, ended;
    size_t failed, untimed, client_errors;
    struct slo slowest; /* of each figure that the SLO may limit */
    size_t next_look;
};

#define AUTO_PROBE __attribute__((cleanup(probe_free)))

enum cause {
    NO_CAUSE, /* it passes */
    TOO_MANY_MISSES,
    GROWING_QUEUE,
    CLIENT_LIMIT,
};

struct verdict {
    enum cause cause;
    bool is_clear;  /* statistically; otherwise `cause` is the best estimate */
    bool is_futile; /* it is so near the limit that more requests would not make it clear */
    size_t judged, misses, bursts, failed, untimed;
    double duration_s, throughput, latency_s;
    struct slo slowest;
};

void probe_add(struct probe *probe, size_t index, const struct fak_timing *timing);
/* Whether it can end now. It looks at the requests only every so often. */
bool probe_is_decided(struct probe *probe);
/* Once it has ended. `facts` is its POINT_FILE. */
struct verdict probe_verdict(const struct probe *probe, const cJSON *facts);
void probe_free(struct probe *probe);
size_t fewest_to_pass(double attainment);

/* search.c. */
enum {
    MOST_SCOUTS = 12,
    MOST_PROBES = 24,
};

struct trial {
    struct load_point plan;
    double load; /* a rate or a concurrency */
    struct verdict verdict;
    /* Of a control, which comes last: the pass that it tries again. Otherwise NULL. */
    const struct trial *control_for;
};

/* Scouts are short closed loops. They decide nothing, and only show where the probes should begin.
 */
struct search {
    const struct fak_given *given;
    bool by_rate;
    struct trial scouts[MOST_SCOUTS], probes[MOST_PROBES];
    size_t scout_count, probe_count;
};

/* The probes on either side of the answer. Each is NULL if there is none. */
struct bracket {
    const struct trial *pass, *failure;
};

struct search search_new(const struct fak_given *given);
/* The next scout or probe, which lacks only its verdict. NULL when the search is over. */
struct trial *search_next(struct search *search);
struct probe probe_for(const struct search *search, const struct trial *trial);
struct bracket search_bracket(const struct search *search, bool only_clear);
/* The control, if it shows that the server broke during the search. Otherwise NULL. */
const struct trial *search_failed_control(const struct search *search);
/* The control at a lower load, which follows one that failed; or NULL. */
const struct trial *search_second_control(const struct search *search);
double search_most_load(const struct search *search);

int capacity_verify(const struct fak_verify *host);
int capacity_rows(const struct fak_rows *host);

#endif
