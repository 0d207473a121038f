/* A point's metrics. */
#include <math.h>

#include "fakrun/display.h"
#include "plugins/sweep/judge/samples.h"

static const char *const stat_names[] = {
    [P50] = "p50", [P90] = "p90", [P99] = "p99", [MEAN] = "mean"};

/* It may bring two labels along. */
void figures_put(struct frame *frame, struct fak_metric metric, const char *stat,
                 struct fak_statistic statistic)
{
    const struct load_point *plan = frame->plan;
    FAK_AUTO char *rate = fak_format("%.15g", plan->rate);
    struct fak_figure concurrency = fak_figure((double)plan->concurrency),
                      input = fak_figure((double)plan->input_tokens),
                      output = fak_figure((double)plan->output_tokens),
                      lanes = fak_figure((double)frame->lanes_used);
    const char *own[4] = {0};
    for (size_t i = 0; metric.labels && metric.labels[i] && i < FAK_COUNT(own); i++)
        own[i] = metric.labels[i];
    const char *const pairs[][2] = {
        {"concurrency", plan->is_probe ? NULL : concurrency.text},
        {"rate", plan->labels_rate ? rate : NULL},
        {"input_tokens", plan->labels_input ? input.text : NULL},
        {"output_tokens", plan->labels_output ? output.text : NULL},
        {"stat", stat},
        {own[0], own[1]},
        {own[2], own[3]},
        {"acceptance", frame->acceptance},
        {"achieved_concurrency", frame->lanes_used ? lanes.text : NULL}};
    const char *labels[2 * FAK_COUNT(pairs) + 1] = {0}, **label = labels;
    for (size_t i = 0; i < FAK_COUNT(pairs); i++) {
        if (pairs[i][1]) {
            *label++ = pairs[i][0];
            *label++ = pairs[i][1];
        }
    }
    metric.size = sizeof metric;
    metric.labels = labels;
    metric.measured_in = plan->is_probe ? NULL : plan->name;
    if (!isfinite(statistic.estimate.value))
        return;
    fak_report_statistic(frame->host, &metric, statistic);
    limits_add(frame->limits, metric.name, stat, statistic);
}

static struct fak_statistic exactly(double value)
{
    return (struct fak_statistic){{value, NAN, NAN, 0}};
}

static void put_value(struct frame *frame, const char *name, const char *unit,
                      enum fak_better better, double value)
{
    figures_put(frame, (struct fak_metric){.name = name, .unit = unit, .better = better}, NULL,
                exactly(value));
}

static void put_times(struct frame *frame, struct fak_metric metric,
                      const struct distribution *times)
{
    bool headline = metric.headline;
    metric.unit = "ms";
    metric.better = FAK_LOWER;
    for (enum stat stat = 0; stat < STAT_COUNT; stat++) {
        metric.headline = headline && stat == P50;
        figures_put(frame, metric, stat_names[stat], times->stats[stat]);
    }
    metric.headline = false;
    figures_put(frame, metric, "max", times->max);
}

static struct distribution describe_itl(const struct gaps *gaps, const struct curve_point *point)
{
    struct distribution itl;
    for (enum stat stat = 0; stat < STAT_COUNT; stat++) {
        double gap_ms = stat == MEAN ? gaps->sum / (double)gaps->n / 1000
                                     : gaps_quantile_ms(gaps, stat_fractions[stat]);
        itl.stats[stat] = (struct fak_statistic){
            {point->slower_unfinished[stat] ? NAN : gap_ms, NAN, NAN, gaps->n},
            .needs_longer = point->tpot.stats[stat].needs_longer,
            .too_few = stat != MEAN && gaps->n < fak_fewest_for_quantile(stat_fractions[stat])};
    }
    itl.max = (struct fak_statistic){{gaps->n ? gaps->longest / 1000 : NAN, NAN, NAN, gaps->n},
                                     .is_lower_bound = point->e2el.max.is_lower_bound};
    return itl;
}

static void report_latencies(struct frame *frame, const struct point_samples *samples,
                             const struct curve_point *point)
{
    struct distribution itl = describe_itl(&samples->gaps, point);
    bool buffered = 2 * samples->buffered > samples->ok;
    put_times(
        frame,
        (struct fak_metric){.name = "ttft", .headline = true, .unquotable = point->is_overloaded},
        &point->ttft);
    put_times(
        frame,
        (struct fak_metric){.name = "tpot", .unquotable = point->chunks_for_tokens || buffered},
        &point->tpot);
    put_times(frame, (struct fak_metric){.name = "e2el", .unquotable = point->is_overloaded},
              &point->e2el);
    put_times(frame, (struct fak_metric){.name = "itl"}, &itl);
    for (enum stat stat = 0; stat < STAT_COUNT && !buffered; stat++)
        figures_put(frame,
                    (struct fak_metric){.name = "interactivity",
                                        .unit = "tok/s",
                                        .better = FAK_HIGHER,
                                        .headline = stat == P50,
                                        .unquotable = point->chunks_for_tokens},
                    stat_names[stat], fak_statistic_divide(NULL, 1000, &point->tpot.stats[stat]));
    if (!samples->open_loop)
        return;
    put_times(frame,
              (struct fak_metric){
                  .name = "ttft_scheduled", .headline = true, .unquotable = point->is_overloaded},
              &point->ttft_scheduled);
    put_times(frame,
              (struct fak_metric){.name = "e2el_scheduled", .unquotable = point->is_overloaded},
              &point->e2el_scheduled);
}

/* `tokens` is input, output or total. Each cost is the whole price, over those tokens alone. */
static void put_token_rate(struct frame *frame, const char *tokens, struct fak_statistic rate,
                           bool is_estimate)
{
    FAK_AUTO char *name = fak_format("%s_throughput", tokens);
    FAK_AUTO char *per_gpu = fak_format("%s_per_gpu", name);
    bool headline = fak_equal(name, "output_throughput");
    struct fak_metric metric = {.name = name,
                                .unit = "tok/s",
                                .better = FAK_HIGHER,
                                .headline = headline && frame->gpus <= 0,
                                .unquotable = is_estimate};
    figures_put(frame, metric, NULL, rate);
    metric.name = per_gpu;
    metric.headline = headline;
    figures_put(frame, metric, NULL, fak_statistic_divide(&rate, 1 / frame->gpus, NULL));
    if (frame->gpus > 0)
        figures_put(
            frame,
            (struct fak_metric){.name = "cost_per_million_tokens",
                                .labels = FAK_LIST("tokens", tokens),
                                .better = FAK_LOWER,
                                .headline = headline,
                                .unquotable = is_estimate},
            NULL,
            fak_statistic_divide(NULL, frame->gpus * frame->gpu_hour_cost / 3600 * 1e6, &rate));
}

/* Each request gives `request`, and its input or output tokens if asked. */
static struct fak_statistic weighted_rate(const struct point_samples *samples, double request,
                                          bool input, bool output)
{
    FAK_AUTO double *amounts = fak_alloc(samples->ok, sizeof *amounts);
    for (size_t i = 0; i < samples->ok; i++) {
        const struct fak_timing *timing = &samples->rows[i].timing;
        amounts[i] = request + (input ? timing->prompt_tokens : 0) +
                     (output ? timing->completion_tokens : 0);
    }
    return rate_of(samples, amounts);
}

static void report_throughputs(struct frame *frame, const struct point_samples *samples,
                               const struct curve_point *point)
{
    put_token_rate(frame, "output", point->output_throughput, point->chunks_for_tokens);
    put_token_rate(frame, "input", weighted_rate(samples, 0, true, false), samples->unsized);
    put_token_rate(frame, "total", weighted_rate(samples, 0, true, true),
                   samples->unsized || point->chunks_for_tokens);
    struct fak_metric metric = {
        .name = "request_throughput", .unit = "req/s", .better = FAK_HIGHER};
    figures_put(frame, metric, NULL, weighted_rate(samples, 1, false, false));
}

static void report_goodput(struct frame *frame, const struct point_samples *samples)
{
    FAK_AUTO double *good = good_requests(frame->slo, slo_figures_for(samples->open_loop), samples);
    if (!good) {
        frame->host->note("%s: there is no goodput, since replies without a time per "
                          "token can't be held to goodput_tpot_ms",
                          frame->plan->title);
        return;
    }
    figures_put(frame,
                (struct fak_metric){.name = "goodput",
                                    .unit = "req/s",
                                    .better = FAK_HIGHER,
                                    .unquotable = !slo_is_set(frame->slo)},
                NULL, rate_of(samples, good));
    if (slo_is_set(frame->slo))
        figures_put(
            frame,
            (struct fak_metric){.name = "slo_attainment", .better = FAK_HIGHER, .headline = true},
            NULL, slo_attainment(samples, good));
}

/* The counters include the prompts of canaries and aborts, which are no part of the workload. */
static double hit_rate_of(const struct frame *frame, const struct point_samples *samples)
{
    double hits = counter_rise(samples, "cache_hits", "prefill") - samples->inserted_cached,
           queries = counter_rise(samples, "cache_queries", "prefill") - samples->inserted_in;
    if (!samples->inserted)
        return hits / queries;
    for (size_t i = 0; i < samples->ok && hits > 0; i++) {
        const struct row *row = &samples->rows[i];
        if (row->is_canary && row->asked_in == 0 && isnan(row->timing.cached_tokens)) {
            note_on(frame, "cache_hit_rate is withheld: the file's canaries are in the cache, and "
                           "their replies have no cached_tokens to take off");
            return NAN;
        }
    }
    return samples->inserted < samples->sent && queries > 0 && hits >= 0 ? fmin(hits / queries, 1)
                                                                         : NAN;
}

static void report_counts(struct frame *frame, const struct point_samples *samples)
{
    const cJSON *client = fak_json_get(samples->facts, "client");
    double cpu_ns = 0;
    FAK_EACH (thread, fak_json_get(client, "threads"))
        cpu_ns += fak_json_number(thread, "cpu_ns", 0);
    put_value(frame, "requests_ok", "", FAK_NEITHER, (double)samples->ok);
    put_value(frame, "requests_failed", "", FAK_LOWER, (double)samples->failed);
    put_value(frame, "requests_unfinished", "", FAK_LOWER, (double)samples->unfinished);
    figures_put(frame, (struct fak_metric){.name = "input_tokens", .unquotable = samples->unsized},
                NULL, exactly(samples->in));
    figures_put(
        frame,
        (struct fak_metric){.name = "output_tokens", .unquotable = samples->chunks_for_tokens},
        NULL, exactly(samples->out));
    put_value(frame, "cached_tokens", "", FAK_NEITHER, samples->ok ? samples->cached : NAN);
    put_value(frame, "theoretical_cache_hit_rate", "", FAK_NEITHER,
              samples->traced       ? samples->hit_blocks / samples->blocks
              : samples->has_filler ? 0
                                    : NAN);
    put_value(frame, "cache_hit_rate", "", FAK_HIGHER, hit_rate_of(frame, samples));
    if (frame->host->given->number("abort_share") > 0)
        put_value(frame, "requests_aborted", "", FAK_NEITHER, (double)samples->aborted);
    put_value(frame, "achieved_concurrency", "", FAK_NEITHER,
              fak_json_number(client, "peak_concurrency", NAN));
    put_value(frame, "achieved_rate", "req/s", FAK_NEITHER,
              samples->open_loop ? ((double)samples->sent - 1) * 1000 / samples->last_sent_ms
                                 : NAN);
    put_value(frame, "client_cpu_s", "s", FAK_LOWER, cpu_ns / 1e9);
}

/* One over a lower bound would be an upper one, so such a statistic is withheld. */
static void report_end_to_end_speed(struct frame *frame, const struct curve_point *point)
{
    for (enum stat stat = 0; stat < STAT_COUNT; stat++)
        if (!point->e2el_per_token.stats[stat].is_lower_bound)
            figures_put(
                frame,
                (struct fak_metric){.name = "e2e_norm_interactivity",
                                    .unit = "tok/s",
                                    .better = FAK_HIGHER,
                                    .unquotable = point->chunks_for_tokens || point->is_overloaded},
                stat_names[stat],
                fak_statistic_divide(NULL, 1000, &point->e2el_per_token.stats[stat]));
}

static double gpu_hour_cost_of(const struct fak_given *given)
{
    FAK_AUTO_JSON cJSON *arms = fak_pinned(given, FAK_LIST("arms"));
    const cJSON *arm = fak_json_get(arms, given->text("arm"));
    for (size_t hops = fak_json_size(arms); hops && arm && !fak_json_get(arm, "gpu_hour_cost");
         hops--)
        arm = fak_json_get(arms, fak_json_text(arm, "fronts"));
    return fak_json_number(arm, "gpu_hour_cost", NAN);
}

struct frame frame_for(const struct fak_verify *host, const cJSON *setup,
                       const struct point_samples *samples, struct limits *limits)
{
    const struct fak_given *given = host->given;
    struct frame frame = {host,
                          &samples->plan,
                          {INFINITY, INFINITY, INFINITY},
                          .gpus = fak_json_number(setup, "gpus", 0),
                          .gpu_hour_cost = gpu_hour_cost_of(given),
                          .limits = limits};
    if (samples->traced && !samples->open_loop && samples->cluster_span < samples->plan.concurrency)
        frame.lanes_used = samples->cluster_span;
    if (speculates(given, given->rung, samples))
        frame.acceptance = acceptance_of(given, given->rung, setup);
    return frame;
}

void figures_report(struct frame frame, const struct point_samples *samples,
                    const struct curve_point *point)
{
    report_latencies(&frame, samples, point);
    report_throughputs(&frame, samples, point);
    if (!frame.plan->is_probe)
        report_goodput(&frame, samples);
    figures_put(&frame,
                (struct fak_metric){.name = "acceptance_length",
                                    .unit = "tok",
                                    .better = FAK_HIGHER,
                                    .unquotable = fak_equal(frame.acceptance, "filler")},
                NULL, exactly(acceptance_length(samples)));
    report_end_to_end_speed(&frame, point);
    frame.acceptance = NULL; /* speculation changes none of these */
    report_counts(&frame, samples);
}

static void put_ratio(struct frame *frame, struct fak_metric metric, const char *stat,
                      const struct fak_statistic *above, const struct fak_statistic *below)
{
    metric.unit = "x";
    metric.headline = metric.better == FAK_HIGHER && (!stat || fak_equal(stat, "p50"));
    figures_put(frame, metric, stat, fak_statistic_divide(above, 1, below));
}

void figures_report_ratios(struct frame frame, const struct curve_point *point,
                           const struct curve_point *baseline, bool distorted)
{
    bool doubtful = distorted || point->is_overloaded || baseline->is_overloaded ||
                    point->chunks_for_tokens || baseline->chunks_for_tokens;
    struct fak_metric lower = {.better = FAK_LOWER, .unquotable = doubtful},
                      higher = {.better = FAK_HIGHER, .unquotable = doubtful};
    for (enum stat stat = 0; stat < STAT_COUNT; stat++) {
        const char *name = stat_names[stat];
        lower.name = "ttft_ratio";
        put_ratio(&frame, lower, name, &point->ttft.stats[stat], &baseline->ttft.stats[stat]);
        lower.name = "tpot_ratio";
        put_ratio(&frame, lower, name, &point->tpot.stats[stat], &baseline->tpot.stats[stat]);
        lower.name = "e2el_ratio";
        put_ratio(&frame, lower, name, &point->e2el.stats[stat], &baseline->e2el.stats[stat]);
        higher.name = "interactivity_ratio";
        put_ratio(&frame, higher, name, &baseline->tpot.stats[stat], &point->tpot.stats[stat]);
    }
    higher.name = "output_throughput_ratio";
    put_ratio(&frame, higher, NULL, &point->output_throughput, &baseline->output_throughput);
}
