/* What `vllm bench serve --save-result` writes. */
#include <math.h>

#include "plugins/sweep/export/exports.h"

/* vLLM's client times every chunk that has a choice, even a role or a finish_reason alone. */
static double vllm_ttft(const struct fak_timing *timing)
{
    return timing->first_choice_ns / 1e6;
}

static double vllm_e2el(const struct fak_timing *timing)
{
    return timing->last_choice_ns / 1e6;
}

static double vllm_tpot(const struct fak_timing *timing)
{
    return per_token(timing, vllm_e2el(timing) - vllm_ttft(timing));
}

cJSON *vllm_times(struct point_samples *samples)
{
    for (size_t i = 0; i < samples->ok; i++) {
        const struct fak_timing *timing = &samples->rows[i].timing;
        if (fak_ttft_ms(timing) > vllm_ttft(timing))
            gaps_add(&samples->gaps, (fak_ttft_ms(timing) - vllm_ttft(timing)) * 1000);
        if (timing->last_choice_ns > timing->last_token_ns)
            gaps_add(&samples->gaps, (vllm_e2el(timing) - timing->last_token_ns / 1e6) * 1000);
    }
    return fak_json("{ttft: %p, tpot: %p, itl: %p, e2el: %p}", describe(samples, vllm_ttft),
                    describe(samples, vllm_tpot), describe_gaps(&samples->gaps),
                    describe(samples, vllm_e2el));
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

cJSON *vllm_result(const struct fak_given *given, const struct point_samples *samples,
                   const cJSON *setup, const cJSON *times)
{
    FAK_AUTO_TEXT struct fak_text date = {0};
    fak_text_put(&date, fak_json_words(setup, "started_at"));
    for (const char *const *pair = FAK_LIST("-", "", ":", "", "T", "-", "Z", ""); *pair; pair += 2)
        fak_text_replace(&date, pair[0], pair[1]);
    bool constant = given->count("rate") && fak_equal(given->text("arrivals"), "constant");
    FAK_AUTO double *good = good_requests(given, samples, vllm_ttft, vllm_tpot, vllm_e2el);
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
        good && has_goodput_limits(given) ? rate_of(samples, good).estimate.value : NAN,
        samples->out * per_s, (samples->in + samples->out) * per_s,
        fak_json_number(fak_json_get(samples->facts, "client"), "peak_concurrency", NAN));
    FAK_EACH (stats, times) {
        FAK_AUTO char *suffix = fak_format("%s_ms", stats->string);
        put_flat(out, stats, suffix, 1, false);
    }
    put_speculation(out, samples);
    return out;
}
