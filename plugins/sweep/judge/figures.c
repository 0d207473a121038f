#include <math.h>

#include "fakrun/display.h"
#include "plugins/sweep/judge/samples.h"

static const double fractions[] = {[P50] = 0.5, [P90] = 0.9, [P99] = 0.99};
static const char *const stat_names[] = {
    [P50] = "p50", [P90] = "p90", [P99] = "p99", [MEAN] = "mean"};

const double spread_fractions[SPREAD_COUNT] = {0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99};

static struct spread draw_stats(const struct point_samples *samples, fak_timing_figure *figure,
                                unsigned seed, struct fak_draws *out)
{
    FAK_AUTO struct fak_sample *values = fak_alloc(samples->ok, sizeof *values);
    size_t n = 0;
    for (const struct row *row = samples->rows; row && row < samples->rows + samples->ok; row++)
        if (!isnan(figure(&row->timing)))
            values[n++] =
                (struct fak_sample){figure(&row->timing), samples->group_of[row->cluster]};
    struct fak_draws all[SPREAD_COUNT + 1];
    struct spread spread;
    fak_group_quantiles(values, n, samples->groups, seed, spread_fractions, SPREAD_COUNT, all);
    out[MEAN] = all[SPREAD_COUNT];
    for (size_t i = 0; i < SPREAD_COUNT; i++) {
        spread.quantiles[i] = fak_draws_estimate(&all[i]);
        for (enum stat stat = 0; stat < MEAN; stat++)
            if (fractions[stat] == spread_fractions[i])
                out[stat] = all[i];
    }
    return spread;
}

/* Tokens over the window. Resampled, it is tokens over the time for which their clusters held a
 * lane; in an open loop, where the schedule sets the pace, over their number. */
static struct fak_draws draw_throughput(const struct point_samples *samples, unsigned seed)
{
    double tokens[FAK_MAX_GROUPS] = {0}, held[FAK_MAX_GROUPS] = {0};
    size_t span = 0;
    for (size_t i = 0; i < samples->ok; i++)
        span = samples->rows[i].cluster >= span ? samples->rows[i].cluster + 1 : span;
    FAK_AUTO double *reached = fak_alloc(span, sizeof *reached); /* rows come in order of ending */
    for (size_t i = 0; i < samples->ok; i++) {
        const struct row *row = &samples->rows[i];
        double sent_ms = row->timing.sent_ns / 1e6;
        double from = reached[row->cluster] > 0 ? reached[row->cluster] : sent_ms;
        reached[row->cluster] = fmax(from, sent_ms + fak_latency_ms(&row->timing));
        tokens[samples->group_of[row->cluster]] += row->timing.completion_tokens;
        held[samples->group_of[row->cluster]] +=
            samples->open_loop ? 1 : reached[row->cluster] - from;
    }
    struct fak_draws ratio = fak_group_ratio(tokens, held, samples->groups, seed);
    ratio.n = samples->ok;
    return fak_draws_divide(&ratio, samples->out / samples->window_s / ratio.value, NULL);
}

struct curve_point *curve_point_of(const struct point_samples *samples, unsigned seed)
{
    struct curve_point *point = fak_alloc(1, sizeof *point);
    point->ttft_spread = draw_stats(samples, fak_ttft_ms, seed, point->ttft);
    point->tpot_spread = draw_stats(samples, fak_tpot_ms, seed, point->tpot);
    draw_stats(samples, fak_e2el_ms, seed, point->e2el);
    point->output_throughput = draw_throughput(samples, seed);
    return point;
}

/* Leaves out a figure that has no value. */
static void put(const struct frame *frame, struct fak_metric metric, const char *stat,
                struct fak_estimate estimate)
{
    struct fak_figure concurrency = fak_figure((double)frame->concurrency);
    const char *labels[7] = {"concurrency", concurrency.text}, **label = labels + 2;
    if (stat) {
        *label++ = "stat";
        *label++ = stat;
    }
    if (frame->acceptance) {
        *label++ = "acceptance";
        *label++ = frame->acceptance;
    }
    FAK_AUTO char *unit = fak_format(POINT_NAME, frame->concurrency);
    metric.size = sizeof metric;
    metric.measured_in = unit;
    metric.labels = labels;
    if (isfinite(estimate.value))
        fak_report(frame->host, &metric, estimate);
}

static void put_value(const struct frame *frame, const char *name, const char *unit,
                      enum fak_better better, double value)
{
    put(frame, (struct fak_metric){.name = name, .unit = unit, .better = better}, NULL,
        (struct fak_estimate){value, NAN, NAN, 0});
}

static void put_times(const struct frame *frame, const char *name, const struct fak_draws *stats,
                      bool headline)
{
    for (enum stat stat = 0; stat < STAT_COUNT; stat++)
        put(frame,
            (struct fak_metric){.name = name,
                                .unit = "ms",
                                .better = FAK_LOWER,
                                .headline = headline && stat == P50},
            stat_names[stat], fak_draws_estimate(&stats[stat]));
}

static void report_latencies(const struct frame *frame, const struct point_samples *samples,
                             const struct curve_point *point)
{
    const struct gaps *gaps = &samples->gaps;
    put_times(frame, "ttft", point->ttft, true);
    put_times(frame, "tpot", point->tpot, false);
    put_times(frame, "e2el", point->e2el, false);
    for (enum stat stat = 0; stat < STAT_COUNT; stat++) {
        double gap_ms = stat == MEAN ? gaps->sum / (double)gaps->n / 1000
                                     : gaps_quantile_ms(gaps, fractions[stat]);
        put(frame, (struct fak_metric){.name = "itl", .unit = "ms", .better = FAK_LOWER},
            stat_names[stat], (struct fak_estimate){gap_ms, NAN, NAN, gaps->n});
    }
    for (enum stat stat = 0; stat < STAT_COUNT && 2 * samples->buffered <= samples->ok; stat++) {
        struct fak_draws rate = fak_draws_divide(NULL, 1000, &point->tpot[stat]);
        put(frame,
            (struct fak_metric){.name = "interactivity",
                                .unit = "tok/s",
                                .better = FAK_HIGHER,
                                .headline = stat == P50},
            stat_names[stat], fak_draws_estimate(&rate));
    }
    if (!samples->open_loop)
        return;
    struct fak_draws stats[STAT_COUNT];
    draw_stats(samples, fak_ttft_scheduled_ms, 0, stats);
    put_times(frame, "ttft_scheduled", stats, true);
    draw_stats(samples, fak_e2el_scheduled_ms, 0, stats);
    put_times(frame, "e2el_scheduled", stats, false);
}

static double limit_of(const struct fak_given *given, const char *option)
{
    return given->count(option) ? given->number(option) : INFINITY;
}

/* A request that lacks a figure is not over its limit. */
double goodput_of(const struct fak_given *given, const struct point_samples *samples,
                  fak_timing_figure *ttft, fak_timing_figure *tpot, fak_timing_figure *e2el)
{
    double ttft_ms = limit_of(given, "goodput_ttft_ms"),
           tpot_ms = limit_of(given, "goodput_tpot_ms"),
           e2el_ms = limit_of(given, "goodput_e2el_ms"), good = 0;
    for (const struct row *row = samples->rows; row && row < samples->rows + samples->ok; row++)
        good += !(ttft(&row->timing) > ttft_ms || tpot(&row->timing) > tpot_ms ||
                  e2el(&row->timing) > e2el_ms);
    return good / samples->window_s;
}

static void report_throughputs(const struct frame *frame, const struct point_samples *samples,
                               const struct curve_point *point)
{
    double per_s = 1 / samples->window_s, per_gpu = frame->gpus > 0 ? 1 / frame->gpus : NAN;
    struct fak_draws each_gpu = fak_draws_divide(&point->output_throughput, per_gpu, NULL);
    put(frame,
        (struct fak_metric){.name = "output_throughput",
                            .unit = "tok/s",
                            .better = FAK_HIGHER,
                            .headline = isnan(per_gpu)},
        NULL, fak_draws_estimate(&point->output_throughput));
    put(frame,
        (struct fak_metric){.name = "output_throughput_per_gpu",
                            .unit = "tok/s",
                            .better = FAK_HIGHER,
                            .headline = true},
        NULL, fak_draws_estimate(&each_gpu));
    put_value(frame, "input_throughput", "tok/s", FAK_HIGHER, samples->in * per_s);
    put_value(frame, "input_throughput_per_gpu", "tok/s", FAK_HIGHER,
              samples->in * per_s * per_gpu);
    put_value(frame, "total_throughput", "tok/s", FAK_HIGHER, (samples->in + samples->out) * per_s);
    put_value(frame, "total_throughput_per_gpu", "tok/s", FAK_HIGHER,
              (samples->in + samples->out) * per_s * per_gpu);
    put_value(frame, "request_throughput", "req/s", FAK_HIGHER, (double)samples->ok * per_s);
    bool queues = samples->open_loop; /* a user would have waited from when a request was due */
    put_value(frame, "goodput", "req/s", FAK_HIGHER,
              goodput_of(frame->host->given, samples, queues ? fak_ttft_scheduled_ms : fak_ttft_ms,
                         fak_tpot_ms, queues ? fak_e2el_scheduled_ms : fak_e2el_ms));
}

static void report_counts(const struct frame *frame, const struct point_samples *samples)
{
    const cJSON *client = fak_json_get(samples->facts, "client");
    double cpu_ns = 0, sent = (double)(samples->ok + samples->failed + samples->unfinished);
    FAK_EACH (thread, fak_json_get(client, "threads"))
        cpu_ns += fak_json_number(thread, "cpu_ns", 0);
    put_value(frame, "requests_ok", "", FAK_NEITHER, (double)samples->ok);
    put_value(frame, "requests_failed", "", FAK_LOWER, (double)samples->failed);
    put_value(frame, "input_tokens", "", FAK_NEITHER, samples->in);
    put_value(frame, "output_tokens", "", FAK_NEITHER, samples->out);
    put_value(frame, "cached_tokens", "", FAK_NEITHER, samples->ok ? samples->cached : NAN);
    put_value(frame, "theoretical_cache_hit_rate", "", FAK_NEITHER,
              samples->traced       ? samples->hit_blocks / samples->blocks
              : samples->has_filler ? 0
                                    : NAN);
    put_value(frame, "cache_hit_rate", "", FAK_HIGHER,
              counter_rise(samples, "cache_hits", "prefill") /
                  counter_rise(samples, "cache_queries", "prefill"));
    put_value(frame, "achieved_concurrency", "", FAK_NEITHER,
              fak_json_number(client, "peak_concurrency", NAN));
    put_value(frame, "achieved_rate", "req/s", FAK_NEITHER,
              samples->open_loop ? (sent - 1) * 1000 / samples->last_sent_ms : NAN);
    put_value(frame, "client_cpu_s", "s", FAK_LOWER, cpu_ns / 1e9);
}

void figures_report(const struct frame *frame, const struct point_samples *samples,
                    const struct curve_point *point)
{
    report_latencies(frame, samples, point);
    report_throughputs(frame, samples, point);
    double length = 1 + counter_rise(samples, "accepted_tokens", "decode") /
                            counter_rise(samples, "drafts", "decode");
    put(frame,
        (struct fak_metric){.name = "acceptance_length",
                            .unit = "tok",
                            .better = FAK_HIGHER,
                            .unquotable = fak_equal(frame->acceptance, "filler")},
        NULL, (struct fak_estimate){length, NAN, NAN, 0});
    struct frame unlabelled = *frame; /* speculation changes none of these */
    unlabelled.acceptance = NULL;
    report_counts(&unlabelled, samples);
}

static void put_ratio(const struct frame *frame, const char *name, enum fak_better better,
                      const char *stat, const struct fak_draws *above,
                      const struct fak_draws *below)
{
    struct fak_draws ratio = fak_draws_divide(above, 1, below);
    put(frame,
        (struct fak_metric){.name = name,
                            .unit = "x",
                            .better = better,
                            .headline = better == FAK_HIGHER && (!stat || fak_equal(stat, "p50")),
                            .unquotable = fak_equal(frame->acceptance, "filler")},
        stat, fak_draws_estimate(&ratio));
}

void figures_report_ratios(const struct frame *frame, const struct curve_point *point,
                           const struct curve_point *baseline)
{
    for (enum stat stat = 0; stat < STAT_COUNT; stat++) {
        const char *name = stat_names[stat];
        put_ratio(frame, "ttft_ratio", FAK_LOWER, name, &point->ttft[stat], &baseline->ttft[stat]);
        put_ratio(frame, "tpot_ratio", FAK_LOWER, name, &point->tpot[stat], &baseline->tpot[stat]);
        put_ratio(frame, "e2el_ratio", FAK_LOWER, name, &point->e2el[stat], &baseline->e2el[stat]);
        put_ratio(frame, "interactivity_ratio", FAK_HIGHER, name, &baseline->tpot[stat],
                  &point->tpot[stat]);
    }
    put_ratio(frame, "output_throughput_ratio", FAK_HIGHER, NULL, &point->output_throughput,
              &baseline->output_throughput);
}
