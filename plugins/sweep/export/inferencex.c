/* InferenceX's aggregates: of fixed lengths, and agentic. */
#include <math.h>

#include "plugins/sweep/export/exports.h"

/* A rung that this one needs may have pinned the arm's layout. InferenceX takes a disaggregated
 * result only as one of several nodes. The user's own fields come last. */
static void put_deployment(cJSON *out, const struct fak_given *given)
{
    FAK_AUTO_JSON cJSON *rungs = fak_pinned(given, FAK_LIST("rungs"));
    FAK_EACH (need, fak_json_get(fak_json_get(rungs, given->rung), "needs")) {
        const cJSON *pins = fak_json_get(fak_json_get(rungs, need->valuestring), "pins");
        fak_json_merge(out, fak_json_get(fak_json_get(pins, "arm_layouts"), given->text("arm")));
    }
    fak_option_overlay(given, "export_fields", out);
    if (fak_json_get(out, "num_prefill_gpu") && fak_json_get(out, "num_decode_gpu")) {
        fak_json_set(out, "disagg", fak_json("%i", fak_json_number(out, "num_decode_gpu", 0) > 0));
        fak_json_set(out, "is_multinode", fak_json("true"));
    }
    fak_option_overlay(given, "export_fields", out);
}

static double gpus_for(const cJSON *out, const char *role, double all)
{
    return fak_json_number(out, role, 0) > 0 ? fak_json_number(out, role, 0) : all;
}

static cJSON *inferencex_common(const struct fak_given *given, const struct point_samples *samples,
                                const cJSON *setup)
{
    FAK_AUTO_JSON cJSON *identity = fak_pinned(given, FAK_LIST("identity"));
    cJSON *out = fak_json(
        "{hw: null, conc: %zu, image: null, model: %s, infmax_model_prefix: null, framework: %s, "
        "precision: %s, spec_decoding: %s, disagg: false, is_multinode: false}",
        samples->plan.concurrency,
        fak_or(fak_json_text(identity, "checkpoint"), fak_json_words(setup, "model")),
        fak_json_text(identity, "engine"), fak_json_text(identity, "quant"),
        isnan(acceptance_length(samples)) ? "none" : "mtp");
    put_deployment(out, given);
    return out;
}

/* Disaggregated, the input is credited to the prefill GPUs and the output to the decode GPUs. */
static void put_inferencex_fixed(cJSON *out, const struct fak_given *given,
                                 const struct point_samples *samples, double gpus)
{
    FAK_AUTO_JSON cJSON *times =
        times_between(samples, first_choice_ms, last_choice_ms, choices_tpot_ms);
    double per_s = 1 / samples->window_s;
    FAK_AUTO_JSON cJSON *fields = fak_json(
        "{isl: %g, osl: %g, tput_per_gpu: %g, output_tput_per_gpu: %g, input_tput_per_gpu: %g}",
        given->count("prompts") ? NAN : (double)samples->plan.input_tokens,
        given->count("prompts") ? NAN : (double)samples->plan.output_tokens,
        (samples->in + samples->out) * per_s / gpus,
        samples->out * per_s / gpus_for(out, "num_decode_gpu", gpus),
        samples->in * per_s / gpus_for(out, "num_prefill_gpu", gpus));
    fak_json_merge(out, fields);
    FAK_EACH (stats, times)
        put_flat(out, stats, stats->string, 0.001, false);
    put_flat(out, fak_json_get(times, "tpot"), "intvty", 1000, true);
}

static const char *const nested_stats[] = {"mean", "p50", "p75", "p90", "p95", "std", NULL};

/* With `inverse`, each is one over that statistic; but the deviation is that of the inverses. */
static cJSON *nested(const struct point_samples *samples, fak_timing_figure *figure, double factor,
                     bool inverse)
{
    FAK_AUTO_JSON cJSON *stats = describe(samples, figure);
    cJSON *out = fak_json("{}");
    for (const char *const *stat = nested_stats; *stat; stat++) {
        double value = fak_json_number(stats, *stat, NAN);
        fak_json_set(out, *stat, fak_json("%g", inverse ? factor / value : factor * value));
    }
    if (!inverse)
        return out;
    FAK_AUTO double *inverses = fak_alloc(samples->ok, sizeof *inverses);
    size_t n = 0;
    for (size_t i = 0; i < samples->ok; i++)
        n += !is_inserted(&samples->rows[i]) &&
             isfinite(inverses[n] = factor / figure(&samples->rows[i].timing));
    FAK_AUTO_JSON cJSON *spread = describe_numbers(inverses, n);
    fak_json_set(out, "std", fak_json("%g", fak_json_number(spread, "std", NAN)));
    return out;
}

static double ended_s(const struct row *row)
{
    return (row->timing.sent_ns / 1e6 + fak_latency_ms(&row->timing)) / 1000;
}

/* In whole seconds from the first completion. With less than one, there is only a mean. */
static cJSON *completions_per_second(const struct point_samples *samples)
{
    double first_s = INFINITY, last_s = -INFINITY;
    for (size_t i = 0; i < samples->ok; i++) {
        first_s = fmin(first_s, ended_s(&samples->rows[i]));
        last_s = fmax(last_s, ended_s(&samples->rows[i]));
    }
    if (!(last_s > first_s && last_s - first_s < MOST_SECONDS))
        return fak_json("{}");
    size_t windows = (size_t)(last_s - first_s);
    FAK_AUTO double *counts = fak_alloc(windows + 1, sizeof *counts);
    for (size_t i = 0; i < samples->ok; i++)
        counts[(size_t)fmin(ended_s(&samples->rows[i]) - first_s, (double)windows)]++;
    FAK_AUTO_JSON cJSON *all =
        windows ? describe_numbers(counts, windows)
                : fak_json("{mean: %g}", (double)samples->ok / (last_s - first_s));
    FAK_AUTO_JSON cJSON *stats = fak_json_pick(all, nested_stats);
    cJSON *out = fak_json("{window_seconds: 1, samples: %zu}", windows);
    fak_json_merge(out, stats);
    return out;
}

static double aiperf_tpot(const struct fak_timing *timing)
{
    return per_token(timing, fak_e2el_ms(timing) - fak_ttft_ms(timing));
}

static double full_response_tpot(const struct fak_timing *timing)
{
    return per_token(timing, fak_latency_ms(timing) - fak_ttft_ms(timing));
}

static double input_of(const struct fak_timing *timing)
{
    return timing->prompt_tokens;
}

static double output_of(const struct fak_timing *timing)
{
    return timing->completion_tokens;
}

static double asked_output_of(const struct fak_timing *timing)
{
    return ((const struct row *)timing)->asked_out;
}

/* The agentic figures are aiperf's: its `itl` is the time per token, and every GPU counts. */
static cJSON *agentic_metrics(const struct point_samples *samples, double gpus)
{
    double in = samples->in / samples->window_s, out = samples->out / samples->window_s;
    return fak_json(
        "{qps: %p, latency: {ttft: %p, e2el: %p, itl: %p, tpot: %p, intvty: %p, "
        "e2e_norm_intvty: %p, "
        "full_response_itl: %p, full_response_intvty: %p}, tokens: {input: %p, "
        "output_actual: %p, output_expected: %p}, "
        "throughput: {input: {tokens_per_second: %g}, output: {tokens_per_second: %g}, "
        "total: {tokens_per_second: %g}, "
        "duration_seconds: %g, per_gpu: {total_tput_tps: %g, input_tput_tps: %g, "
        "output_tput_tps: %g}}, "
        "cache: {theoretical_cache_hit_rate: %g}}",
        completions_per_second(samples), nested(samples, fak_ttft_ms, 0.001, false),
        nested(samples, fak_e2el_ms, 0.001, false), nested(samples, aiperf_tpot, 0.001, false),
        nested(samples, aiperf_tpot, 0.001, false), nested(samples, aiperf_tpot, 1000, true),
        nested(samples, e2el_per_token_ms, 1000, true),
        nested(samples, full_response_tpot, 0.001, false),
        nested(samples, full_response_tpot, 1000, true), nested(samples, input_of, 1, false),
        nested(samples, output_of, 1, false), nested(samples, asked_output_of, 1, false), in, out,
        in + out, samples->window_s, (in + out) / gpus, in / gpus, out / gpus,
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
        warmup + samples->ok + samples->failed, samples->ok, warmup + samples->ok + samples->failed,
        samples->ok, warmup + samples->failed, warmup, samples->failed,
        fak_json_clone(samples->failures), agentic_metrics(samples, gpus), !isnan(generated),
        counter_rise(samples, "cache_hits", "prefill") /
            counter_rise(samples, "cache_queries", "prefill"),
        counter_rise(samples, "prompt_tokens", "prefill"), generated,
        counter_rise(samples, "requests", "decode"));
    fak_json_merge(out, fields);
}

cJSON *inferencex_aggregate(const struct fak_given *given, const struct point_samples *samples,
                            const cJSON *setup)
{
    cJSON *aggregate = inferencex_common(given, samples, setup);
    double gpus = fak_json_number(setup, "gpus", 0);
    if (gpus == 0)
        gpus = fak_json_number(aggregate, "num_prefill_gpu", NAN) +
               fak_json_number(aggregate, "num_decode_gpu", NAN);
    if (fak_equal(fak_json_text(fak_json_get(setup, "workload"), "kind"), "trace"))
        put_inferencex_agentic(aggregate, samples, gpus);
    else
        put_inferencex_fixed(aggregate, given, samples, gpus);
    return aggregate;
}
