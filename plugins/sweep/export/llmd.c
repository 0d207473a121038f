/* llm-d's benchmark report, version 0.2. It allows no key of ours, and no statistic without a mean,
 * so what is unknown is left out. It leaves the definitions to the tool, so they are fakrun's. */
#include <math.h>

#include "fakrun/clock.h"
#include "plugins/sweep/export/exports.h"

/* From what `describe` gives. */
static cJSON *statistics(const cJSON *stats, const char *units)
{
    if (!isfinite(fak_json_number(stats, "mean", NAN)))
        return NULL;
    FAK_AUTO_JSON cJSON *percentiles =
        fak_json_pick(stats, FAK_LIST("p50", "p75", "p90", "p95", "p99"));
    cJSON *out = fak_json("{units: %s, mean: %g, stddev?: %g, p99p9?: %g}", units,
                          fak_json_number(stats, "mean", NAN), fak_json_number(stats, "std", NAN),
                          fak_json_number(stats, "p99.9", NAN));
    fak_json_merge(out, percentiles);
    return out;
}

static cJSON *statistics_of(const struct point_samples *samples, fak_timing_figure *figure,
                            const char *units)
{
    FAK_AUTO_JSON cJSON *stats = describe(samples, figure);
    return statistics(stats, units);
}

static cJSON *rate(const struct point_samples *samples, double amount, const char *units)
{
    double mean = amount / samples->window_s;
    return isfinite(mean) ? fak_json("{units: %s, mean: %g}", units, mean) : NULL;
}

static double input_tokens(const struct fak_timing *timing)
{
    return timing->prompt_tokens;
}

static double output_tokens(const struct fak_timing *timing)
{
    return timing->completion_tokens;
}

static cJSON *latencies(const struct point_samples *samples)
{
    FAK_AUTO_JSON cJSON *times = times_between(samples, fak_ttft_ms, fak_e2el_ms, fak_tpot_ms);
    return fak_json("{time_to_first_token?: %p, normalized_time_per_output_token?: %p, "
                    "time_per_output_token?: %p, inter_token_latency?: %p, request_latency?: %p}",
                    statistics(fak_json_get(times, "ttft"), "ms"),
                    statistics_of(samples, e2el_per_token_ms, "ms/token"),
                    statistics(fak_json_get(times, "tpot"), "ms/token"),
                    statistics(fak_json_get(times, "itl"), "ms/token"),
                    statistics(fak_json_get(times, "e2el"), "ms"));
}

static cJSON *aggregate(const struct point_samples *samples)
{
    return fak_json("{requests: {total: %zu, failures: %zu, incomplete: %zu, input_length?: %p, "
                    "output_length?: %p}, latency: %p, throughput: {input_token_rate?: %p, "
                    "output_token_rate?: %p, total_token_rate?: %p, request_rate?: %p}}",
                    samples->sent, samples->failed,
                    samples->unfinished - samples->hung + samples->aborted,
                    statistics_of(samples, input_tokens, "count"),
                    statistics_of(samples, output_tokens, "count"), latencies(samples),
                    rate(samples, samples->in, "tokens/s"), rate(samples, samples->out, "tokens/s"),
                    rate(samples, samples->in + samples->out, "tokens/s"),
                    rate(samples, (double)samples->ok, "queries/s"));
}

/* The length that was asked for; or for recorded traffic, the mean. NULL if that is unknown. */
static cJSON *length(const struct fak_given *given, const struct point_samples *samples,
                     size_t asked, fak_timing_figure *counted)
{
    double shortest = fmax(1, ceil((double)asked * given->number("range_ratio")));
    if (asked && shortest >= (double)asked)
        return fak_json("{distribution: 'fixed', value: %zu}", asked);
    if (asked)
        return fak_json("{distribution: 'uniform', value: %g, min: %g, max: %zu}",
                        (shortest + (double)asked) / 2, shortest, asked);
    FAK_AUTO_JSON cJSON *stats = describe(samples, counted);
    double mean = fak_json_number(stats, "mean", NAN);
    return mean >= 1 ? fak_json("{distribution: 'other', value: %g}", mean) : NULL;
}

static cJSON *scenario(const struct fak_given *given, const struct point_samples *samples,
                       const cJSON *setup)
{
    const struct load_point *plan = &samples->plan;
    bool is_fixed = fak_equal(fak_json_text(fak_json_get(setup, "workload"), "kind"), "fixed");
    cJSON *input = length(given, samples, is_fixed ? plan->input_tokens : 0, input_tokens);
    if (!input)
        return NULL;
    cJSON *output = fak_json_true(setup, "forces_length")
                        ? length(given, samples, is_fixed ? plan->output_tokens : 0, output_tokens)
                        : NULL;
    return fak_json("{load: {metadata: {}, native: {config: %p}, standardized: {tool: 'fakrun', "
                    "tool_version: %s, source: %s, input_seq_len: %p, output_seq_len?: %p, "
                    "rate_qps?: %g, concurrency: %zu}}}",
                    fak_json_pick(setup, FAK_LIST("model", "engine_version", "workload")),
                    "sweep " SWEEP_VERSION, is_fixed ? "random" : "sampled", input, output,
                    plan->rate > 0 ? plan->rate : NAN, plan->concurrency);
}

cJSON *llmd_report(const struct fak_given *given, const struct point_samples *samples,
                   const cJSON *setup)
{
    FAK_AUTO char *uid = fak_format("%s/%s/%s", given->run_id, given->rung, samples->plan.name);
    FAK_AUTO char *duration =
        isfinite(samples->window_s) ? fak_format("PT%.3fS", samples->window_s) : NULL;
    struct fak_date start = fak_date_of(fak_json_number(samples->facts, "started_s", NAN));
    return fak_json("{version: '0.2', run: {uid: %s, eid: %s, time: {start?: %s, duration?: %s}}, "
                    "scenario?: %p, results: {request_performance: {aggregate: %p}}}",
                    uid, given->run_id, *start.text ? start.text : NULL, duration,
                    scenario(given, samples, setup), aggregate(samples));
}

void llmd_report_finish(cJSON *report)
{
    cJSON *keywords = fak_json("[]");
    FAK_EACH (fact, fak_json_get(report, "fakrun")) {
        FAK_AUTO char *value = fak_json_spell(fact);
        fak_json_push_format(keywords, "%s=%s", fact->string, value);
    }
    fak_json_set(fak_json_edit(report, "run"), "keywords", keywords);
    fak_json_remove(report, "fakrun");
}
