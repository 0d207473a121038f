/* A point's statistics, from its requests: those that finished, and those that were cut off. */
#include <math.h>

#include "plugins/sweep/judge/samples.h"

#define MOST_PACE_CHANGE 0.05 /* an unfinished reply's pace is only an estimate */
#define MOST_UNTIMED_SHARE 0.05
#define MOST_DRAIN_SHARE 0.3
#define NOTICEABLE_DRAIN_MS 50
#define FEWEST_FOR_A_TREND 40

const double spread_fractions[SPREAD_COUNT] = {0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99};
const double stat_fractions[STAT_COUNT] = {[P50] = 0.5, [P90] = 0.9, [P99] = 0.99, [MEAN] = NAN};

/* The samples of a figure, and for requests that were cut off, the least that it can be. */
struct values {
    struct fak_sample *known;
    double *bounds;
    size_t n, bound_count;
};

static void add_value(struct values *values, const struct row *row, double value)
{
    if (!isnan(value) && !is_inserted(row))
        *FAK_PUSH(values->known, values->n) = (struct fak_sample){value, row->cluster};
}

static struct values values_of(const struct point_samples *samples, fak_timing_figure *figure)
{
    struct values values = {0};
    for (size_t i = 0; i < samples->ok; i++)
        add_value(&values, &samples->rows[i], figure(&samples->rows[i].timing));
    return values;
}

/* It frees the values. */
static struct distribution describe_values(const struct point_samples *samples,
                                           struct values values)
{
    struct distribution out;
    struct fak_statistic all[SPREAD_COUNT + 1];
    fak_series_describe(values.known, values.n, samples->cluster_span, spread_fractions,
                        SPREAD_COUNT, all);
    for (size_t i = 0; i <= SPREAD_COUNT; i++) {
        double fraction = i < SPREAD_COUNT ? spread_fractions[i] : NAN;
        fak_allow_for_unfinished(&all[i], fraction, values.known, values.n, values.bounds,
                                 values.bound_count);
        if (i < SPREAD_COUNT)
            out.quantiles[i] = all[i].is_lower_bound ? FAK_EXACTLY(NAN) : all[i].estimate;
        for (enum stat stat = 0; stat < STAT_COUNT; stat++)
            if (stat == MEAN ? i == SPREAD_COUNT : stat_fractions[stat] == fraction)
                out.stats[stat] = all[i];
    }
    out.max =
        (struct fak_statistic){{NAN, NAN, NAN, values.n}, .is_lower_bound = values.bound_count};
    for (size_t i = 0; i < values.n + values.bound_count && values.n; i++)
        out.max.estimate.value =
            fmax(out.max.estimate.value,
                 i < values.n ? values.known[i].value : values.bounds[i - values.n]);
    free(values.known);
    free(values.bounds);
    return out;
}

static struct distribution describe_time(const struct point_samples *samples,
                                         fak_timing_figure *figure)
{
    bool scheduled = figure == fak_ttft_scheduled_ms || figure == fak_e2el_scheduled_ms;
    bool to_first_token = figure == fak_ttft_ms || figure == fak_ttft_scheduled_ms;
    struct values values = values_of(samples, figure);
    for (size_t i = 0; i < samples->cut_count && samples->ok; i++) {
        const struct fak_timing *timing = &samples->cut_off[i].timing;
        if (is_inserted(&samples->cut_off[i]))
            continue;
        if (to_first_token && timing->chunks > 0)
            add_value(&values, &samples->cut_off[i], figure(timing));
        else
            *FAK_PUSH(values.bounds, values.bound_count) =
                fak_latency_ms(timing) + (scheduled ? fak_queued_ms(timing) : 0);
    }
    return describe_values(samples, values);
}

double e2el_per_token_ms(const struct fak_timing *timing)
{
    return timing->completion_tokens > 0 ? fak_e2el_ms(timing) / timing->completion_tokens : NAN;
}

/* A reply that was cut off had waited so long for at most the tokens that it asked for. */
static struct distribution describe_time_per_token(const struct point_samples *samples)
{
    if (isnan(samples->out))
        return describe_values(samples, (struct values){0});
    struct values values = values_of(samples, e2el_per_token_ms);
    for (size_t i = 0; i < samples->cut_count && samples->ok; i++)
        if (!is_inserted(&samples->cut_off[i]))
            *FAK_PUSH(values.bounds, values.bound_count) =
                fak_latency_ms(&samples->cut_off[i].timing) /
                fmax(samples->cut_off[i].asked_out, 1);
    return describe_values(samples, values);
}

static double tokens_per_chunk(const struct point_samples *samples)
{
    double tokens = 0, chunks = 0;
    for (size_t i = 0; i < samples->ok; i++) {
        tokens += samples->rows[i].timing.completion_tokens;
        chunks += samples->rows[i].timing.chunks;
    }
    return fmax(tokens / chunks, 1);
}

/* A statistic is withheld if the replies that were cut off had so far been slow enough to change
 * it, or if too many that finished don't show their time per token. */
static void describe_tpot(const struct point_samples *samples, struct curve_point *point)
{
    bool is_unknown = (double)samples->untimed > MOST_UNTIMED_SHARE * (double)samples->ok;
    point->tpot =
        describe_values(samples, is_unknown ? (struct values){0} : values_of(samples, fak_tpot_ms));
    point->tpot_is_unknown = is_unknown;
    if (!samples->cut_count)
        return;
    struct values paces = values_of(samples, fak_tpot_ms);
    double per_chunk = tokens_per_chunk(samples);
    for (size_t i = 0; i < samples->cut_count; i++) {
        const struct fak_timing *timing = &samples->cut_off[i].timing;
        add_value(&paces, &samples->cut_off[i],
                  (fak_latency_ms(timing) - fak_ttft_ms(timing)) / (timing->chunks * per_chunk));
    }
    struct distribution with_them = describe_values(samples, paces);
    for (enum stat stat = 0; stat < STAT_COUNT; stat++) {
        double most = point->tpot.stats[stat].estimate.value * (1 + MOST_PACE_CHANGE);
        if ((point->slower_unfinished[stat] = with_them.stats[stat].estimate.value > most))
            point->tpot.stats[stat] = (struct fak_statistic){FAK_EXACTLY(NAN)};
    }
    point->tpot.max.is_lower_bound = with_them.max.estimate.value > point->tpot.max.estimate.value;
    for (size_t i = 0; i < SPREAD_COUNT; i++)
        if (with_them.quantiles[i].value > point->tpot.quantiles[i].value * (1 + MOST_PACE_CHANGE))
            point->tpot.quantiles[i] = FAK_EXACTLY(NAN);
}

/* Tokens that came within the window, in replies that were cut off and so have no count. */
static double uncredited_tokens(const struct point_samples *samples)
{
    double chunks = 0;
    for (size_t i = 0; i < samples->cut_count; i++) {
        const struct fak_timing *timing = &samples->cut_off[i].timing;
        double inside_ns = samples->window_end_ms * 1e6 - timing->sent_ns - timing->first_token_ns;
        if (inside_ns > 0)
            chunks += timing->chunks *
                      fmin(inside_ns / (timing->last_token_ns - timing->first_token_ns), 1);
    }
    return chunks * tokens_per_chunk(samples);
}

double drain_share(const struct point_samples *samples)
{
    double sent = (double)samples->sent, last_ms = samples->last_sent_ms;
    double idle_ms =
        samples->window_end_ms - last_ms * (samples->open_loop ? sent / (sent - 1) : 1);
    for (size_t i = 0; i < samples->ok + samples->cut_count && !samples->open_loop; i++) {
        const struct fak_timing *timing = &row_at(samples, i)->timing;
        double end_ms =
            fmin(timing->sent_ns / 1e6 + fak_latency_ms(timing), samples->window_end_ms);
        idle_ms -= fmax(end_ms - last_ms, 0) / (double)samples->plan.concurrency;
    }
    return !samples->traced && idle_ms > NOTICEABLE_DRAIN_MS ? idle_ms / samples->window_end_ms : 0;
}

/* In each quarter of the requests that finished, they took longer than in the one before: in all,
 * over twice as long, and by over a tenth of the time that passed. */
static bool is_overloaded(const struct point_samples *samples)
{
    double waits[4] = {0}, dues[4] = {0}, counts[4] = {0};
    size_t last = 0;
    if (!samples->open_loop || samples->traced || samples->ok < FEWEST_FOR_A_TREND)
        return false;
    for (size_t i = 0; i < samples->ok; i++)
        last = samples->rows[i].cluster > last ? samples->rows[i].cluster : last;
    for (size_t i = 0; i < samples->ok; i++) {
        const struct fak_timing *timing = &samples->rows[i].timing;
        size_t quarter = samples->rows[i].cluster * 4 / (last + 1);
        counts[quarter]++;
        waits[quarter] += (fak_e2el_scheduled_ms(timing) - waits[quarter]) / counts[quarter];
        dues[quarter] += (timing->due_ns / 1e6 - dues[quarter]) / counts[quarter];
    }
    return waits[0] < waits[1] && waits[1] < waits[2] && waits[2] < waits[3] &&
           waits[3] > 2 * waits[0] && waits[3] - waits[0] > (dues[3] - dues[0]) / 10;
}

/* The total over the window. Its noise is that of the amount over the time for which its cluster
 * held a lane. An open loop has no lanes, so there it is the time since the reply before. */
struct fak_statistic rate_of(const struct point_samples *samples, const double *amounts)
{
    size_t span = samples->open_loop ? samples->ok : samples->cluster_span, count = 0;
    FAK_AUTO double *sums = fak_alloc(span, sizeof *sums);
    FAK_AUTO double *held = fak_alloc(span, sizeof *held);
    FAK_AUTO double *reached = fak_alloc(span, sizeof *reached); /* rows come in order of ending */
    double total = 0;
    for (size_t i = 0; i < samples->ok; i++) {
        const struct fak_timing *timing = &samples->rows[i].timing;
        size_t at = samples->open_loop ? i : samples->rows[i].cluster;
        double *until = &reached[samples->open_loop ? 0 : at], sent_ms = timing->sent_ns / 1e6;
        double from = *until > 0 ? *until : sent_ms;
        *until = fmax(from, sent_ms + fak_latency_ms(timing));
        sums[at] += amounts[i];
        held[at] += *until - from;
        total += amounts[i];
    }
    for (size_t at = 0; at < span; at++) {
        sums[count] = sums[at];
        held[count] = held[at];
        count += samples->open_loop || reached[at] > 0;
    }
    struct fak_statistic rate = fak_series_rate(sums, held, count);
    double value = total / samples->window_s, scale = value / rate.estimate.value;
    rate.estimate = (struct fak_estimate){value, rate.estimate.low * scale,
                                          rate.estimate.high * scale, samples->ok};
    if (uncredited_tokens(samples) > FAK_NEGLIGIBLE_SHARE * samples->out ||
        (drain_share(samples) > MOST_DRAIN_SHARE && !is_overloaded(samples)))
        return (struct fak_statistic){{value, NAN, NAN, samples->ok}, .is_lower_bound = true};
    return rate;
}

struct curve_point *curve_point_of(const struct point_samples *samples)
{
    struct curve_point *point = fak_alloc(1, sizeof *point);
    point->ttft = describe_time(samples, fak_ttft_ms);
    point->e2el = describe_time(samples, fak_e2el_ms);
    if (samples->open_loop) {
        point->ttft_scheduled = describe_time(samples, fak_ttft_scheduled_ms);
        point->e2el_scheduled = describe_time(samples, fak_e2el_scheduled_ms);
    }
    describe_tpot(samples, point);
    point->e2el_per_token = describe_time_per_token(samples);
    FAK_AUTO double *tokens = fak_alloc(samples->ok, sizeof *tokens);
    for (size_t i = 0; i < samples->ok; i++)
        tokens[i] = samples->rows[i].timing.completion_tokens;
    point->output_throughput = rate_of(samples, tokens);
    point->is_overloaded = is_overloaded(samples);
    point->chunks_for_tokens = samples->chunks_for_tokens > 0;
    return point;
}
