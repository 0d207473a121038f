#ifndef PLUGINS_TAX_TAX_H
#define PLUGINS_TAX_TAX_H

#include "fakrun/load.h"
#include "fakrun/random.h"
#include "fakrun/steps.h"
#include "fakrun/timing.h"

#define REPORT_NAME "adjudication-tax-witness"
#define BASELINE_NAME "tax-baseline.json"

#define SETUP_FILE "evidence/setup.json"
#define BASELINE_FILE "evidence/baseline.json"
#define ERRORS_FILE "private/errors.jsonl"
/* For each case: a line for each request, and the client's strain over them all. */
#define SAMPLES_FILE "evidence/%s/samples.jsonl"
#define STRAIN_FILE "evidence/%s/strain.json"
/* {leg: {start, quarter, end, loaded}}: a gateway's footprint around its rounds and its load. */
#define FOOTPRINT_FILE "evidence/%s/footprint.json"
/* A line for each slice of load, and for each leg a line for each of its requests in them. */
#define SLICES_FILE "evidence/%s/throughput.jsonl"
#define LOAD_FILE "evidence/%s/load-%s.jsonl"

#define FEWEST_PAIRS 8
#define SLICES 7
#define VERSION_TIMEOUT_S 10.0
#define GIVE_UP_AFTER 8 /* failures in a row on one leg */

/* A round sends one request on each leg, in random order. The control is the raw arm again, over a
 * connection of its own: what it "adds" is the noise of the method. Further gateways have the legs
 * from LEG_COUNT on, and each is judged as if it were the only one. */
enum leg {
    RAW,
    GATEWAY,
    CONTROL,
    LEG_COUNT,
};

struct leg_name {
    char text[32];
};

struct leg_name leg_name(size_t leg);
size_t leg_of_arm(size_t index); /* of the option "arms" */

/* cases.c */
bool is_streamed(const char *case_name);
bool has_history(const char *case_name);
bool calls_a_tool(const char *case_name);
int64_t tokens_for(const struct fak_given *given, const char *case_name);

/* What all the queries of a case share. */
struct case_queries {
    struct fak_query query;
    struct fak_part *parts;
    struct new_result { /* a tool's result that starts with each request's opening */
        size_t part;
        const char *rest;
        char *text;
    } * new_results;
    size_t new_result_count;
    cJSON *texts, *tools, *extra; /* what the query points to */
};

struct case_queries case_queries_for(const struct fak_given *given, const char *case_name);
void case_queries_free(struct case_queries *queries);
/* Every prompt opens with words of its own, so no leg finds another's prefix in the cache, and all
 * have as many tokens. So do its new tool results, which no gateway can then have seen. */
char *fresh_opening(struct fak_random *random);
/* It is valid until the next call. */
struct fak_query query_opened_by(struct case_queries *queries, const char *opening);

/* measure.c and throughput.c */
struct leg_state {
    const struct fak_arm *arm;
    struct fak_http *pool;
    struct fak_load *load;              /* NULL unless throughput is measured */
    size_t failures_in_a_row, failures; /* in the case under way */
};

struct bench {
    const struct fak_run *host;
    struct leg_state *legs;
    size_t leg_count;
    struct fak_random random;
    const char *case_name;
    struct case_queries queries;
    int64_t start_ns; /* of the case */
};

bool has_given_up(const struct leg_state *leg);
void measure_throughput(struct bench *bench);

/* samples.c. Each figure is NaN for a request that failed, or that does not have it. */
enum figure {
    LATENCY_MS,
    TTFT_MS,
    DECODE_TPS,
    TOKENS,
    TEXT_BYTES,
    CACHED_TOKENS,
    PROMPT_TOKENS,
    CALLS,
    FIGURE_COUNT,
};

struct leg_samples {
    double *figures[FIGURE_COUNT]; /* by round */
    size_t attempted, failed, buffered, retries;
    size_t reasoned, only_reasoned;     /* replies with reasoning, and those with nothing else */
    double text_bytes, reasoning_bytes; /* over all replies; the first includes the second */
    size_t unshown;                     /* replies with no text, whose tokens the server counted */
    size_t untimed;                     /* replies whose stream does not explain their count */
    size_t cut_before_call;             /* replies that reached max_tokens without a tool call */
    char *first_failure;
};

struct samples {
    size_t rounds;
    struct leg_name gateway;
    bool simulated;       /* by the mark on any reply */
    bool accepts_unshown; /* the raw arm's replies explain the gateway's unshown ones */
    struct leg_samples legs[LEG_COUNT];
    char (*prompts)[17]; /* digests, the warm-up's too */
    size_t prompt_count;
};

/* The rounds in which two legs both have a figure. */
struct pairs {
    double *a, *b;
    size_t n;
};

#define AUTO_PAIRS __attribute__((cleanup(pairs_free)))

void samples_load(struct samples *samples, const struct fak_verify *host, const char *case_name,
                  size_t gateway_leg);
bool samples_lack_reasoning(const struct samples *samples); /* the gateway has none of raw's */
size_t samples_repeated_prompts(struct samples *samples);
void samples_free(struct samples *samples);
struct pairs pairs_of(const struct samples *samples, enum figure figure, enum leg a, enum leg b);
/* Turns a into the differences a - b, and returns it. */
const double *pairs_subtract(struct pairs *pairs);
void pairs_free(struct pairs *pairs);

/* judge.c and costs.c. One gateway in one case. */
struct trial {
    const struct fak_verify *host;
    const char *case_name, *arm;
    const char *name; /* "CASE", or past the first gateway "CASE@ARM" */
    size_t leg;
    struct samples samples;
    struct fak_estimate added, control; /* without an interval, these have their samples' range */
    double needs_longer;                /* the most that any of its medians does */
    cJSON *findings;
};

double trial_median(const struct trial *trial, enum figure figure, enum leg leg);
void trial_report(struct trial *trial, const struct fak_metric *metric,
                  struct fak_statistic statistic);
/* Whether to read one of a case's files. A case that the run did not finish may lack it. */
bool case_has(const struct fak_verify *host, const char *case_name, const char *file);
bool judge_costs(struct trial *trial); /* whether its checks passed */

/* load_figures.c. */
bool judge_load(struct trial *trial);

/* charts.c. Cases are collected as they are judged, and then reported and freed together. */
struct charts {
    struct charted *cases;
    size_t count;
};

void charts_add(struct charts *charts, const char *case_name, const struct samples *samples,
                struct fak_estimate added, struct fak_estimate control);
void charts_report(struct charts *charts, const struct fak_verify *host);

/* presentation.c. `cases` has the findings of each trial, by its name. */
void tax_present(const struct fak_verify *host, const cJSON *setup, const cJSON *cases);

/* baseline.c. A baseline is {format, model, evidence, cases: {name: case}}, and a case is {tokens,
 * added_latency, ci95, tail: {pairs, p90, p99}}. Its tail is of what single pairs added. */
cJSON *baseline_read(const char *path, char **error);
/* A trial as such a case. `pairs` gets what the gate needs of its samples, under its name. */
cJSON *baseline_case(const struct trial *trial, cJSON *pairs);
/* Holds `measured`, in the same form or NULL, against the sealed baseline. Returns the gate's
 * findings: {verdict, tolerance, best}, where `best` is the baseline to keep. */
cJSON *baseline_gate(const struct fak_verify *host, const cJSON *measured, const cJSON *pairs);

int tax_run(const struct fak_run *host);
int tax_verify(const struct fak_verify *host);
int tax_rows(const struct fak_rows *host);
int tax_emit(const struct fak_emit *host);

#endif
