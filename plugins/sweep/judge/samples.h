/* The verify step's side of one point: its evidence, read back and summed up. */
#ifndef PLUGINS_SWEEP_JUDGE_SAMPLES_H
#define PLUGINS_SWEEP_JUDGE_SAMPLES_H

#include "fakrun/timing.h"
#include "plugins/sweep/sweep.h"

/* A request that succeeded. If the server did not count its prompt, it has the tokens asked for. */
struct row {
    struct fak_timing timing; /* first, so that the two pointers convert */
    double asked_out;
    size_t cluster;
};

/* Exact counts of gaps, in whole microseconds: there are too many to keep one by one. */
struct gaps {
    uint32_t *counts; /* of those under a second */
    double *longer;
    size_t longer_count, n;
    double sum, sum_of_squares;
};

struct point_samples {
    size_t concurrency;
    cJSON *facts; /* point.json */
    bool traced, open_loop, simulated;
    struct row *rows;
    size_t ok, failed, unfinished, overflows, short_replies, uncounted, buffered;
    cJSON *failures; /* outcome: count */
    double in, out, cached, blocks, hit_blocks;
    double unseen_out; /* tokens asked of the requests that failed or had no usage */
    bool has_filler;
    size_t sized; /* prompts of filler that the server counted; and their tokens: */
    double asked_in, counted_in;
    double window_s, last_sent_ms, last_output_ms;
    size_t clusters, groups, *group_of; /* by cluster */
    struct gaps gaps;
};

#define AUTO_SAMPLES __attribute__((cleanup(samples_free)))

/* `rung` is NULL for this one. Damaged evidence ends the step. */
cJSON *setup_load(const struct fak_verify *host, const char *rung);
/* False if the point was not finished. */
bool samples_load(struct point_samples *samples, const struct fak_verify *host, const char *rung,
                  const cJSON *setup, size_t concurrency);
void samples_free(struct point_samples *samples);
double counter_rise(const struct point_samples *samples, const char *counter, const char *role);

/* gaps.c. */
void gaps_add(struct gaps *gaps, double us);
bool gaps_add_line(void *gaps, const char *line, size_t size);
double gaps_quantile_ms(const struct gaps *gaps, double fraction);

/* figures.c. */
enum stat {
    P50,
    P90,
    P99,
    MEAN,
    STAT_COUNT,
};

/* The quantiles that draw a distribution. Those of `enum stat` are among them. */
#define SPREAD_COUNT 7
extern const double spread_fractions[SPREAD_COUNT];

struct spread {
    struct fak_estimate quantiles[SPREAD_COUNT];
};

struct curve_point {
    struct spread ttft_spread, tpot_spread;
    struct fak_draws ttft[STAT_COUNT], tpot[STAT_COUNT], e2el[STAT_COUNT], output_throughput;
};

/* How a point's metrics are labelled and counted. */
struct frame {
    const struct fak_verify *host;
    size_t concurrency;
    const char *acceptance; /* natural, forced or filler; NULL when nothing speculates */
    double gpus;
};

/* Two sweeps that are compared need different seeds, for independent draws. */
struct curve_point *curve_point_of(const struct point_samples *samples, unsigned seed);
void figures_report(const struct frame *frame, const struct point_samples *samples,
                    const struct curve_point *point);
void figures_report_ratios(const struct frame *frame, const struct curve_point *point,
                           const struct curve_point *baseline);
/* The requests a second that are within the goodput_* limits, by these three definitions. */
double goodput_of(const struct fak_given *given, const struct point_samples *samples,
                  fak_timing_figure *ttft, fak_timing_figure *tpot, fak_timing_figure *e2el);

/* acceptance.c. Whether that rung's engine is set to a synthetic acceptance length. */
bool is_acceptance_forced(const struct fak_given *given, const char *rung);

/* guards.c. */
void guards_check(const struct fak_verify *host, const struct point_samples *samples,
                  const cJSON *setup);

/* export/exports.c. {file name: document} in other tools' formats. It adds their extra gaps to the
 * samples. */
cJSON *exports_of(const struct fak_given *given, struct point_samples *samples, const cJSON *setup);

/* export/charts.c. Points are collected as they are judged, and then reported and freed together.
 */
struct charts {
    struct charted *points;
    size_t count;
};

void charts_add(struct charts *charts, const char *rung, const cJSON *setup, size_t concurrency,
                const struct curve_point *point);
void charts_report(struct charts *charts, const struct fak_verify *host);

#endif
