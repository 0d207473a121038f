/* A point in the formats of `vllm bench serve` and of InferenceX, by their own definitions. */
#include <math.h>

#include "plugins/sweep/judge/samples.h"

static const struct {
    const char *name;
    double fraction;
} percentiles[] = {{"p50", 0.5},  {"p75", 0.75}, {"p90", 0.9},
                   {"p95", 0.95}, {"p99", 0.99}, {"p99.9", 0.999}};

/* {mean, std, p50, …}. The deviation divides by n. */
static cJSON *describe(const struct point_samples *samples, figure_of *figure)
{
    FAK_AUTO double *values = fak_alloc(samples->ok, sizeof *values);
    size_t n = 0;
    double sum = 0, squares = 0;
    for (size_t i = 0; i < samples->ok; i++)
        if (!isnan(values[n] = figure(&samples->rows[i])))
            sum += values[n++];
    for (size_t i = 0; i < n; i++)
        squares += (values[i] - sum / (double)n) * (values[i] - sum / (double)n);
    cJSON *stats = fak_json("{mean: %g, std: %g}", sum / (double)n, sqrt(squares / (double)n));
    for (size_t i = 0; i < FAK_COUNT(percentiles); i++)
        fak_json_set(stats, percentiles[i].name,
                     fak_json("%g", fak_quantile(values, n, percentiles[i].fraction)));
    return stats;
}

/* vLLM's client times every chunk that has a choice, even a role or a finish_reason alone. */
static double vllm_ttft(const struct row *row)
{
    return row->first_choice;
}

static double vllm_e2el(const struct row *row)
{
    return row->last_choice;
}

static double vllm_tpot(const struct row *row)
{
    return row->out > 1 ? (row->last_choice - row->first_choice) / (row->out - 1) : NAN;
}

static cJSON *describe_vllm_gaps(struct point_samples *samples)
{
    struct gaps *gaps = &samples->gaps;
    for (const struct row *row = samples->rows; row && row < samples->rows + samples->ok; row++) {
        if (row->first_token > row->first_choice)
            gaps_add(gaps, (row->first_token - row->first_choice) * 1000);
        if (row->last_choice > row->last_token)
            gaps_add(gaps, (row->last_choice - row->last_token) * 1000);
    }
    double mean_us = gaps->sum / (double)gaps->n;
    cJSON *stats =
        fak_json("{mean: %g, std: %g}", mean_us / 1000,
                 sqrt(fabs(gaps->sum_of_squares / (double)gaps->n - mean_us * mean_us)) / 1000);
    for (size_t i = 0; i < FAK_COUNT(percentiles); i++)
        fak_json_set(stats, percentiles[i].name,
                     fak_json("%g", gaps_quantile_ms(gaps, percentiles[i].fraction)));
    return stats;
}

/* Sets "mean_ttft_ms" and its like to `factor` times the statistic, or with `inverse` over it. */
static void put_flat(cJSON *out, const cJSON *stats, const char *suffix, double factor,
                     bool inverse)
{
    for (const char *const *stat = FAK_LIST("mean", "p50", "std", "p90", "p99", "p99.9"); *stat;
         stat++) {
        FAK_AUTO char *key =
            fak_format("%s_%s", fak_equal(*stat, "p50") ? "median" : *stat, suffix);
        double value = fak_json_number(stats, *stat, NAN);
        fak_json_set(out, key, fak_json("%g", inverse ? factor / value : factor * value));
    }
}

static void put_speculation(cJSON *out, const struct point_samples *samples)
{
    double drafts = counter_rise(samples, "drafts", "decode"),
           drafted = counter_rise(samples, "draft_tokens", "decode");
    double accepted = counter_rise(samples, "accepted_tokens", "decode");
    FAK_AUTO_JSON cJSON *fields =
        fak_json("{spec_decode_acceptance_rate: %g, spec_decode_acceptance_length: %g, "
                 "spec_decode_num_drafts: %g, "
                 "spec_decode_draft_tokens: %g, spec_decode_accepted_tokens: %g}",
                 100 * accepted / drafted, 1 + accepted / drafts, drafts, drafted, accepted);
    if (drafts > 0)
        fak_json_merge(out, fields);
}

static cJSON *vllm_result(const struct fak_given *given, const struct point_samples *samples,
                          const cJSON *setup, const cJSON *times)
{
    FAK_AUTO_TEXT struct fak_text date = {0};
    fak_text_put(&date, fak_json_words(setup, "started_at"));
    for (const char *const *pair = FAK_LIST("-", "", ":", "", "T", "-", "Z", ""); *pair; pair += 2)
        fak_text_replace(&date, pair[0], pair[1]);
    bool has_limits = given->count("goodput_ttft_ms") + given->count("goodput_tpot_ms") +
                      given->count("goodput_e2el_ms");
    bool constant = given->count("rate") && fak_equal(given->text("arrivals"), "constant");
    double per_s = 1 / samples->window_s;
    cJSON *out = fak_json(
        "{date: %s, endpoint_type: 'openai-chat', backend: 'openai-chat', label: %s, model_id: %s, "
        "tokenizer_id: null, num_prompts: %zu, request_rate: %p, burstiness: %p, max_concurrency: "
        "%zu, "
        "duration: %g, completed: %zu, failed: %zu, total_input_tokens: %g, total_output_tokens: "
        "%g, "
        "request_throughput: %g, request_goodput: %g, output_throughput: %g, "
        "total_token_throughput: %g, "
        "max_concurrent_requests: %g}",
        date.bytes, given->rung, fak_json_text(setup, "model"), samples->ok + samples->failed,
        given->count("rate") ? fak_json("%g", given->number("rate")) : fak_json("'inf'"),
        constant ? fak_json("'inf'") : fak_json("1"), samples->concurrency, samples->window_s,
        samples->ok, samples->failed, samples->in, samples->out, (double)samples->ok * per_s,
        has_limits ? goodput_of(given, samples) : NAN, samples->out * per_s,
        (samples->in + samples->out) * per_s,
        fak_json_number(fak_json_get(samples->facts, "client"), "peak_concurrency", NAN));
    FAK_EACH (stats, times) {
        FAK_AUTO char *suffix = fak_format("%s_ms", stats->string);
        put_flat(out, stats, suffix, 1, false);
    }
    put_speculation(out, samples);
    return out;
}

static cJSON *inferencex_common(const struct fak_given *given, const struct point_samples *samples,
                                const cJSON *setup)
{
    FAK_AUTO_JSON cJSON *identity = fak_pinned(given, FAK_LIST("identity"));
    cJSON *out = fak_json(
        "{hw: null, conc: %zu, image: null, model: %s, infmax_model_prefix: null, framework: %s, "
        "precision: %s, spec_decoding: %s, disagg: false, is_multinode: false}",
        samples->concurrency,
        fak_or(fak_json_text(identity, "checkpoint"), fak_json_words(setup, "model")),
        fak_json_text(identity, "engine"), fak_json_text(identity, "quant"),
        counter_rise(samples, "drafts", "decode") > 0 ? "mtp" : "none");
    fak_option_overlay(given, "export_fields", out);
    if (fak_json_get(out, "num_prefill_gpu") && fak_json_get(out, "num_decode_gpu"))
        fak_json_set(out, "disagg", fak_json("true"));
    return out;
}

/* Disaggregated, the input is credited to the prefill GPUs and the output to the decode GPUs. */
static void put_inferencex_fixed(cJSON *out, const struct fak_given *given,
                                 const struct point_samples *samples, double gpus,
                                 const cJSON *times)
{
    double per_s = 1 / samples->window_s;
    FAK_AUTO_JSON cJSON *fields = fak_json(
        "{isl: %g, osl: %g, tput_per_gpu: %g, output_tput_per_gpu: %g, input_tput_per_gpu: %g}",
        given->count("prompts") ? NAN : given->number("input_tokens"),
        given->count("prompts") ? NAN : given->number("output_tokens"),
        (samples->in + samples->out) * per_s / gpus,
        samples->out * per_s / fak_json_number(out, "num_decode_gpu", gpus),
        samples->in * per_s / fak_json_number(out, "num_prefill_gpu", gpus));
    fak_json_merge(out, fields);
    FAK_EACH (stats, times)
        put_flat(out, stats, stats->string, 0.001, false);
    put_flat(out, fak_json_get(times, "tpot"), "intvty", 1000, true);
}

static cJSON *nested(const struct point_samples *samples, figure_of *figure, double factor,
                     bool inverse)
{
    FAK_AUTO_JSON cJSON *stats = describe(samples, figure);
    cJSON *out = fak_json("{}");
    for (const char *const *stat = FAK_LIST("mean", "p50", "p75", "p90", "p95", "std"); *stat;
         stat++) {
        double value = fak_json_number(stats, *stat, NAN);
        if (!inverse || !fak_equal(*stat, "std")) /* one over a deviation means nothing */
            fak_json_set(out, *stat, fak_json("%g", inverse ? factor / value : factor * value));
    }
    return out;
}

static double e2el_per_token(const struct row *row)
{
    return row->last_token / row->out;
}

static double full_response_tpot(const struct row *row)
{
    return row->out > 1 ? (row->end - row->first_token) / (row->out - 1) : NAN;
}

static double input_of(const struct row *row)
{
    return row->in;
}

static double output_of(const struct row *row)
{
    return row->out;
}

static double asked_output_of(const struct row *row)
{
    return row->asked_out;
}

/* The agentic figures are aiperf's: its `itl` is the time per token, and every GPU counts. */
static cJSON *agentic_metrics(const struct point_samples *samples, double gpus)
{
    double in = samples->in / samples->window_s, out = samples->out / samples->window_s;
    return fak_json("{qps: %g, latency: {ttft: %p, e2el: %p, itl: %p, tpot: %p, intvty: %p, "
                    "e2e_norm_intvty: %p, "
                    "full_response_itl: %p, full_response_intvty: %p}, tokens: {input: %p, "
                    "output_actual: %p, output_expected: %p}, "
                    "throughput: {input: {tokens_per_second: %g}, output: {tokens_per_second: %g}, "
                    "total: {tokens_per_second: %g}, "
                    "duration_seconds: %g, per_gpu: {total_tput_tps: %g, input_tput_tps: %g, "
                    "output_tput_tps: %g}}, "
                    "cache: {theoretical_cache_hit_rate: %g}}",
                    (double)samples->ok / samples->window_s, nested(samples, ttft_of, 0.001, false),
                    nested(samples, e2el_of, 0.001, false), nested(samples, tpot_of, 0.001, false),
                    nested(samples, tpot_of, 0.001, false), nested(samples, tpot_of, 1000, true),
                    nested(samples, e2el_per_token, 1000, true),
                    nested(samples, full_response_tpot, 0.001, false),
                    nested(samples, full_response_tpot, 1000, true),
                    nested(samples, input_of, 1, false), nested(samples, output_of, 1, false),
                    nested(samples, asked_output_of, 1, false), in, out, in + out,
                    samples->window_s, (in + out) / gpus, in / gpus, out / gpus,
                    samples->hit_blocks / samples->blocks);
}

static void put_inferencex_agentic(cJSON *out, const struct point_samples *samples, double gpus)
{
    size_t warmup = (size_t)fak_json_integer(fak_json_get(samples->facts, "warmup"), "sent", 0);
    double generated = counter_rise(samples, "generated_tokens", "decode");
    FAK_AUTO_JSON cJSON *fields = fak_json(
        "{scenario_type: 'agentic-coding', num_requests_total: %zu, num_requests_successful: %zu, "
        "request_accounting: {records_total: %zu, records_profiled: %zu, records_dropped_total: "
        "%zu, "
        "records_warmup_dropped: %zu, records_error_dropped: %zu, error_categories: %p}, "
        "request_metrics: %p, "
        "server_metrics: {present: %i, cache: {gpu_cache_hit_rate: %g}, tokens: {prompt_total: %g, "
        "generation_total: %g, requests_completed: %g}}}",
        samples->ok + samples->failed, samples->ok, warmup + samples->ok + samples->failed,
        samples->ok, warmup + samples->failed, warmup, samples->failed,
        fak_json_clone(samples->failures), agentic_metrics(samples, gpus), !isnan(generated),
        counter_rise(samples, "cache_hits", "prefill") /
            counter_rise(samples, "cache_queries", "prefill"),
        counter_rise(samples, "prompt_tokens", "prefill"), generated,
        counter_rise(samples, "requests", "decode"));
    fak_json_merge(out, fields);
}

cJSON *exports_of(const struct fak_given *given, struct point_samples *samples, const cJSON *setup)
{
    FAK_AUTO_JSON cJSON *times = fak_json(
        "{ttft: %p, tpot: %p, itl: %p, e2el: %p}", describe(samples, vllm_ttft),
        describe(samples, vllm_tpot), describe_vllm_gaps(samples), describe(samples, vllm_e2el));
    cJSON *aggregate = inferencex_common(given, samples, setup), *exports = fak_json("{}");
    double gpus = fak_json_number(setup, "gpus", 0);
    if (gpus == 0)
        gpus = fak_json_number(aggregate, "num_prefill_gpu", NAN) +
               fak_json_number(aggregate, "num_decode_gpu", NAN);
    if (samples->traced)
        put_inferencex_agentic(aggregate, samples, gpus);
    else
        put_inferencex_fixed(aggregate, given, samples, gpus, times);
    FAK_AUTO char *vllm_name = fak_format("vllm/" POINT_NAME ".json", samples->concurrency);
    FAK_AUTO char *inferencex_name =
        fak_format("inferencex/agg_" POINT_NAME ".json", samples->concurrency);
    fak_json_set(exports, vllm_name, vllm_result(given, samples, setup, times));
    fak_json_set(exports, inferencex_name, aggregate);
    return exports;
}
