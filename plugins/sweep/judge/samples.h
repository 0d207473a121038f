/* The verify step's side of one point: its evidence, read back and summed up. */
#ifndef PLUGINS_SWEEP_JUDGE_SAMPLES_H
#define PLUGINS_SWEEP_JUDGE_SAMPLES_H

#include "fakrun/timing.h"
#include "plugins/sweep/sweep.h"

#define MOST_SECONDS 1e7 /* of a point, where each one is counted */

/* A request. If the server did not count its prompt, it has the tokens asked for; for a real
 * prompt, NaN. */
struct row {
    struct fak_timing timing; /* first, so that the two pointers convert */
    double asked_in, asked_out;
    size_t index, cluster;
    double blocks, hit_blocks;
    /* Of a session's request, else NaN. A server is known by a router's token, if it gives one. */
    double turn, reusable, idle_ms, server, last_server;
    bool unfinished, overflow;
    bool is_canary, is_to_abort; /* they count in throughput, and in no latency */
};

bool is_inserted(const struct row *row);
bool was_aborted(const struct row *row);
/* Gives each line of a point's REQUESTS_FILE. `each` returns NULL, or what is wrong with it. */
void rows_read(const struct fak_verify *host, const char *rung, const char *point,
               const char *(*each)(void *context, const struct row *row), void *context);

/* Exact counts of gaps, in whole microseconds: there are too many to keep one by one. */
struct gaps {
    uint32_t *counts; /* of those under a second */
    double *longer;
    size_t longer_count, n;
    double sum, sum_of_squares, longest;
    uint32_t *chunks_in_second; /* from the first sending */
    size_t seconds;
};

struct point_samples {
    struct load_point plan;
    cJSON *facts; /* point.json */
    bool traced, open_loop, simulated;
    struct row *rows;    /* the `ok` requests */
    struct row *cut_off; /* those that were unfinished at the close, or timed out */
    size_t sent, ok, cut_count;
    size_t inserted, inserted_ok, canaries, aborted; /* among those sent */
    double inserted_in, inserted_cached;             /* their prompts' tokens */
    size_t failed, unfinished, hung; /* a hung request is among both of the others */
    cJSON *failures;                 /* outcome: count */
    cJSON *statuses;                 /* of the first few kinds of refusal */
    uint32_t schema;
    double lost_lane_ms; /* for which hung and timed-out requests held their lanes */
    size_t overflows, short_replies, long_replies, buffered, silent_tails;
    size_t uncounted,
        chunks_for_tokens; /* without usage; and of those, not seen to reach the limit */
    size_t untimed;        /* in several chunks, yet without a time per token */
    double in, out;        /* NaN if unknown */
    double cached, blocks, hit_blocks;
    double known_out, hidden_out;
    double unseen_out; /* tokens asked of the requests that failed or had no usage */
    double streamed_out, disputed_out; /* by the streams; and by how much the counts differ */
    bool has_filler;
    size_t unsized; /* prompts that the server did not count */
    size_t sized;   /* prompts of filler that it did; and their tokens: */
    double asked_in, counted_in;
    double window_s, window_end_ms, last_due_ms, last_sent_ms, last_output_ms, queued_ms;
    size_t clusters, cluster_span; /* how many have a request, and the highest number plus 1 */
    const char *counters_flaw;     /* why the engine's counters are not used, or NULL */
    struct gaps gaps;
};

#define AUTO_SAMPLES __attribute__((cleanup(samples_free)))

/* `rung` is NULL for this one. Damaged evidence ends the step. */
cJSON *setup_load(const struct fak_verify *host, const char *rung);
/* False if the point was not finished. */
bool samples_load(struct point_samples *samples, const struct fak_verify *host, const char *rung,
                  const cJSON *setup, const struct load_point *plan);
/* Of the `ok` requests, and then of those that were cut off. */
const struct row *row_at(const struct point_samples *samples, size_t index);
void samples_free(struct point_samples *samples);
double counter_rise(const struct point_samples *samples, const char *counter, const char *role);

/* gaps.c. */
void gaps_add(struct gaps *gaps, double us);
/* `first_us` is when that request's first chunk came. */
bool gaps_add_line(struct gaps *gaps, const char *line, double first_us);
struct gaps gaps_copy(const struct gaps *gaps); /* of the gaps alone; free `counts` and `longer` */
double gaps_quantile_ms(const struct gaps *gaps, double fraction);

/* statistics.c. */
enum stat {
    P50,
    P90,
    P99,
    MEAN,
    STAT_COUNT,
};

/* The quantiles that draw a distribution. Those of `enum stat` are among them. */
#define SPREAD_COUNT 7
extern const double spread_fractions[SPREAD_COUNT], stat_fractions[STAT_COUNT];

/* A value is NaN where it is withheld. */
struct distribution {
    struct fak_estimate quantiles[SPREAD_COUNT];
    struct fak_statistic stats[STAT_COUNT], max;
};

struct curve_point {
    struct distribution ttft, tpot, e2el, e2el_per_token, ttft_scheduled, e2el_scheduled;
    struct fak_statistic output_throughput;
    bool is_overloaded; /* an open loop whose queue kept growing */
    bool tpot_is_unknown, slower_unfinished[STAT_COUNT], chunks_for_tokens;
};

fak_timing_figure e2el_per_token_ms; /* the whole wait over the output tokens */
struct curve_point *curve_point_of(const struct point_samples *samples);
/* So much a second, where each successful request gives its value in `amounts`. */
struct fak_statistic rate_of(const struct point_samples *samples, const double *amounts);
/* The share of the load that was missing because the point was waiting for its last replies. */
double drain_share(const struct point_samples *samples);

/* slo.c. A limit that is not set is infinite. */
struct slo {
    double ttft_ms, tpot_ms, e2el_ms;
};

/* The definitions that a request is held to. */
struct slo_figures {
    fak_timing_figure *ttft, *tpot, *e2el;
};

enum slo_outcome {
    SLO_MISSED,
    SLO_MET,
    SLO_UNKNOWN, /* it has no time per token, and there is a limit on that */
};

struct slo slo_of(const struct fak_given *given, const char *prefix); /* of PREFIXttft_ms, … */
bool slo_is_set(struct slo slo);
char *slo_text(struct slo slo); /* "TTFT within 200 ms and TPOT within 20 ms" */
char *slo_in_words(struct slo slo, double attainment); /* the same, "for 99% of the requests" */
/* In an open loop, a user would have waited from when the request was due. */
struct slo_figures slo_figures_for(bool open_loop);
enum slo_outcome slo_judge(struct slo slo, struct slo_figures figures,
                           const struct fak_timing *timing);
/* The largest share of a limit that the request took. */
double slo_use(struct slo slo, struct slo_figures figures, const struct fak_timing *timing);
/* For each `ok` request, 1 if it meets the SLO and else 0. NULL if that is unknown for too many.
 * A canary gets the share of the others that meet it. */
double *good_requests(struct slo slo, struct slo_figures figures,
                      const struct point_samples *samples);
/* The share of all requests due that met it, from that list. */
struct fak_statistic slo_attainment(const struct point_samples *samples, const double *good);

/* figures.c. How a point's metrics are labelled and counted. */
struct limits;

struct frame {
    const struct fak_verify *host;
    const struct load_point *plan;
    struct slo slo;
    size_t lanes_used;          /* if a trace had too few sessions to fill them all; else 0 */
    const char *acceptance;     /* natural, forced or filler; NULL when nothing speculates */
    double gpus, gpu_hour_cost; /* the price is NaN if the arm has none */
    struct limits *limits;
};

struct frame frame_for(const struct fak_verify *host, const cJSON *setup,
                       const struct point_samples *samples, struct limits *limits);
/* Reports a metric with the point's labels. It leaves out one that has no value. */
void figures_put(struct frame *frame, struct fak_metric metric, const char *stat,
                 struct fak_statistic statistic);
void figures_report(struct frame frame, const struct point_samples *samples,
                    const struct curve_point *point);
/* `distorted`: the text was filler, and one of the two may have speculated. */
void figures_report_ratios(struct frame frame, const struct curve_point *point,
                           const struct curve_point *baseline, bool distorted);

/* notes.c. What limits a point's figures is collected as they are reported. */
struct limits {
    struct fak_text lower_bounds;
    cJSON *too_short;
    double needs_longer;
    bool has_too_few;
};

void note_on(const struct frame *frame, const char *format, ...) FAK_PRINTF(2);
void limits_add(struct limits *limits, const char *name, const char *stat,
                struct fak_statistic statistic);
void notes_on_point(const struct frame *frame, const struct point_samples *samples,
                    const struct curve_point *point);
void notes_on_workload(const struct fak_verify *host, const cJSON *setup);
bool is_generated(const struct fak_given *given,
                  const cJSON *setup);       /* its sessions are invented */
const char *filler_name(const cJSON *setup); /* words, code or file; NULL for real prompts */

/* acceptance.c. */
bool speculates(const struct fak_given *given, const char *rung,
                const struct point_samples *samples);
const char *acceptance_of(const struct fak_given *given, const char *rung,
                          const cJSON *setup);                 /* its label */
double acceptance_length(const struct point_samples *samples); /* NaN if the counters show none */
/* Whether the streams look like speculation, where no counters rule it out. */
bool may_speculate_unseen(const struct point_samples *samples);

/* canaries.c. A point's answers. `grades` gathers, for each point, what its replies must bear out.
 */
bool canaries_judge(struct frame frame, const struct point_samples *samples, cJSON *grades,
                    bool reports_figures);
/* It reads private files, so it comes last. */
void canaries_regrade(const struct fak_verify *host, const cJSON *grades);
/* For each request by its index, 'r' for right, 'w' for wrong, or 0. */
char *canaries_grades_by_request(const struct fak_verify *host,
                                 const struct point_samples *samples);

/* guards.c. */
/* Returns whether all passed, as canaries_judge does. */
bool guards_check(const struct fak_verify *host, const struct point_samples *samples,
                  const cJSON *setup);
void guards_check_traffic(const struct fak_verify *host, const struct point_samples *samples);

/* export/exports.c. {file name: document} in other tools' formats. */
cJSON *exports_of(const struct fak_given *given, const struct point_samples *samples,
                  const cJSON *setup);

/* export/charts.c. Points are collected as they are judged, and then reported and freed together.
 */
struct charts {
    struct charted *points;
    size_t count;
};

void charts_add(struct charts *charts, const char *rung, const cJSON *setup,
                const struct load_point *plan, const struct curve_point *point);
void charts_report(struct charts *charts, const struct fak_verify *host);

#endif
