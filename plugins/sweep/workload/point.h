/* The run step's side of one point: what is sent, and how it is recorded. */
#ifndef PLUGINS_SWEEP_WORKLOAD_POINT_H
#define PLUGINS_SWEEP_WORKLOAD_POINT_H

#include "fakrun/load.h"
#include "fakrun/random.h"
#include "fakrun/sampler.h"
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

/* Which of a point's requests are of one kind: one at a random place in each stretch, so that they
 * keep their share and fall in step with nothing. */
struct schedule {
    double share;
    size_t count, next_index;
    struct fak_random random;
};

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
    size_t usual_in, usual_out; /* the lengths of its requests, or their means */
    struct canaries *canaries;  /* NULL without them */
    struct fak_sampler *sampler;

    /* The phase under way. */
    bool warming;
    size_t budget, sent, open, failed, silent_in_a_row, tokens;
    struct schedule canary_schedule, abort_schedule;
    size_t inserted; /* of those sent: canaries and aborts */
    size_t unsent;   /* they were due, but the point ended first */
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
    struct reuse {
        size_t tokens;         /* of its prompt, which its session has sent before */
        size_t turn;           /* of its agent, from 1; 0 without a session */
        int64_t idle_since_ns; /* when that agent's last reply ended, or 0 */
    } reuse;
    struct canary *canary; /* or NULL */
    bool is_inserted;      /* a canary, or one to abort */
    size_t lane;           /* that an inserted one has borrowed, from 1; or 0 */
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
void request_free(struct sweep_request *sweep_request);
/* Records the reply, and frees the request. */
void point_finish_request(struct point *point, struct sweep_request *sweep_request,
                          const struct fak_reply *reply);

/* queries.c. The point's query without a prompt, and requests with one. `key` makes the tag. */
struct fak_query query_for(const struct point *point, size_t out);
struct sweep_request *request_fixed(const struct point *point, uint64_t key, size_t in, size_t out);
/* Filler with `fact` at that share of its length, and then `question`. Both are JSON text. */
struct sweep_request *request_recall(const struct point *point, uint64_t key, double depth,
                                     const char *fact, const char *question);
struct sweep_request *request_words(const struct point *point, const char *words);
/* It takes `request` over. With `out` 0, that has its own limit or gets the usual one. */
struct sweep_request *request_prompt(const struct point *point, uint64_t key, cJSON *request,
                                     size_t out);
/* `seen` has, for each of the trace's prompts, how many blocks this session has sent. */
struct sweep_request *request_turn(const struct point *point, uint64_t key,
                                   const struct trace *trace, const struct turn *turn, size_t out,
                                   uint32_t *seen);

/* inserted.c. Canaries, and requests to abort. They count among the requests sent. */
void inserted_begin(struct point *point);
bool is_inserted_next(const struct point *point);
struct sweep_request *request_inserted(struct point *point);

/* canaries.c. The run step's side of them. */
struct canaries *canaries_new(const struct point *point, uint64_t key_salt);
/* Asks the idle server. Those that it refuses are left out. */
void canaries_ask_first(const struct point *point);
size_t canaries_usable(const struct canaries *canaries); /* 0 for NULL */
struct sweep_request *request_canary(const struct point *point, size_t number);
/* Grades and records the reply if it is a canary's, and looks for foreign keys in any. */
void canaries_take_reply(const struct point *point, const struct sweep_request *sweep_request,
                         const struct fak_reply *reply);
bool canaries_need_all_text(const struct canaries *canaries);
/* Asks the idle server again, while that may decide the verdict. Returns {count, most_idle}. */
cJSON *canaries_ask_again(const struct point *point);
void canaries_free(struct canaries **canaries);

/* keys.c. Finds known keys, of 8 bytes or more, in a text. Start with {0}. */
#define SHORTEST_KEY 8

struct keys {
    const char **slots;
    size_t slot_count, count;
};

void keys_add(struct keys *keys, const char *key); /* which must outlive them */
/* One that `text` holds and `known` does not, or NULL. */
const char *keys_find(const struct keys *keys, const char *text, const char *known);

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
bool engine_may_be_local(const struct fak_run *host, const struct fak_arm *arm);

/* measure.c. Opens the arm, learns its tokenizer and records the setup. `measure` then gets a point
 * that lacks only its plan. */
int measure_with(const struct fak_run *host, struct extent extent,
                 int (*measure)(struct point point));
/* Runs the point, and records it. Returns POINT_FILE's document, or NULL after `fail`. */
cJSON *measure_point(struct point point);

#endif
