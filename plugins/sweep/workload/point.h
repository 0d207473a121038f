/* The run step's side of one point: what is sent, and how it is recorded. */
#ifndef PLUGINS_SWEEP_WORKLOAD_POINT_H
#define PLUGINS_SWEEP_WORKLOAD_POINT_H

#include "fakrun/load.h"
#include "fakrun/random.h"
#include "fakrun/timing.h"
#include "plugins/sweep/sweep.h"

/* filler.c. Text to build prompts from, and what this server counts for it. */
#define WORD_BYTES 6 /* a space and five letters */
#define FILLER_WORDS ((size_t)1 << 18)
#define TAG_SIZE sizeof "[rid:0123456789ab]\\n\\n"

struct filler {
    char *text;        /* of words */
    struct pool *pool; /* in place of those, or NULL */
    bool calibrated;
    double per_word, per_message; /* tokens */
    double opening[2];            /* the template and the tag: without a system message, and with */
    int64_t least_limit;          /* the smallest max_tokens that the server takes */
    bool refused;                 /* it turned away a request that learns those counts */
    bool folds_system;            /* it refuses a system message, so that opens the user's */
};

/* reset.c. Whether every engine's cache is empty now. If some may be, `*shortfall` says more. */
bool caches_reset(const struct fak_arm *arm, char **shortfall);

struct filler filler_new(struct workload *workload);
void filler_free(struct filler *filler);
/* Learns the counts from a few requests. They stay at one token a word if the server gives none. */
void filler_calibrate(struct filler *filler, const struct fak_run *host, const struct fak_arm *arm,
                      const struct workload *workload);
/* Writes, as JSON text, the tag that opens a first user message and so defeats the prefix cache. */
void tag_write(char tag[TAG_SIZE], uint64_t key);
uint64_t mix(uint64_t a, uint64_t b);

/* point.c. */
#define MOST_UNSENT 100000000 /* that are counted */

struct point {
    const struct fak_run *host;
    const struct fak_arm *arm;
    const struct workload *workload;
    const struct filler *filler;
    struct load_point plan;
    /* It is shown each measured request as it ends, and returns true to end the point. May be NULL.
     */
    bool (*is_enough)(void *observer, size_t index, const struct fak_timing *timing);
    void *observer;
    uint64_t salt; /* of all its text: no other point, arm, attempt or run has the same */
    const cJSON *extra_body;
    size_t least_out; /* a smaller limit is raised to this */
    struct fak_load *load;

    /* The phase under way. */
    bool warming;
    size_t budget, sent, open, failed, silent_in_a_row, tokens;
    size_t unsent; /* they were due, but the point ended first */
    int64_t start_ns, stop_ns, replied_ns;
    int64_t active_ns, longest_ns; /* the latest sending or reply, and the longest success */
    const char *abandoned;         /* why the point was given up, or NULL */
};

struct sweep_request {
    struct fak_query query; /* first, so that the two pointers convert */
    struct fak_part *parts;
    cJSON *recorded;
    char *session_token;
    char tag[TAG_SIZE];
    size_t index, cluster; /* requests of one cluster are not independent */
    size_t in;             /* prompt tokens asked for; 0 for a real prompt */
    size_t blocks, hit_blocks;
    struct session *session; /* of a trace */
    uint32_t turn;
};

void point_begin_phase(struct point *point, bool warming, size_t budget);
bool point_may_send(const struct point *point, int64_t now_ns);
bool point_has_free_lane(const struct point *point, int64_t now_ns);
/* Cuts off the requests of a warm-up or a probe that hang. Returns when to call it again, or
 * FAK_NEVER. */
int64_t point_watch(struct point *point, int64_t now_ns);
/* Whether a request that is due then, and was not sent, counts as `unsent`. */
bool point_missed(const struct point *point, int64_t due_ns);
/* Counts the request as sent, and as due at `due_ns`. */
struct fak_query *point_launch(struct point *point, struct sweep_request *sweep_request,
                               int64_t due_ns);
/* Records the reply, and frees the request. */
void point_finish_request(struct point *point, struct sweep_request *sweep_request,
                          const struct fak_reply *reply);

/* queries.c. The point's query without a prompt, and requests with one. `key` makes the tag. */
struct fak_query query_for(const struct point *point, size_t out);
struct sweep_request *request_fixed(const struct point *point, uint64_t key, size_t in, size_t out);
/* It takes `request` over. With `out` 0, that has its own limit or gets the usual one. */
struct sweep_request *request_prompt(const struct point *point, uint64_t key, cJSON *request,
                                     size_t out);
/* `seen` has, for each of the trace's prompts, how many blocks this session has sent. */
struct sweep_request *request_turn(const struct point *point, uint64_t key,
                                   const struct trace *trace, const struct turn *turn, size_t out,
                                   uint32_t *seen);

/* Each of these runs a point's warm-up, calls `between`, and runs the point. It returns the
 * client's own report of that. */
struct phases {
    void (*between)(void *context);
    void *context;
};

cJSON *fixed_run(struct point *point, const struct phases *phases);
cJSON *replay_run(struct point *point, const struct phases *phases);
cJSON *timetable_run(struct point *point, const struct phases *phases);

/* engine.c. What the server says of itself: {name, checkpoint, precision, context_length,
 * batch_limit, is_local}, as far as it does. */
cJSON *engine_describe(const struct fak_run *host, const struct fak_arm *arm);

/* measure.c. Opens the arm, learns its tokenizer and records the setup. `measure` then gets a point
 * that lacks only its plan. */
int measure_with(const struct fak_run *host, struct extent extent,
                 int (*measure)(struct point point));
/* Runs the point, and records it. Returns POINT_FILE's document, or NULL after `fail`. */
cJSON *measure_point(struct point point);

#endif
