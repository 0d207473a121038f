/* What `vllm bench serve --save-result` writes in vLLM 0.36.0. */
#include <math.h>

#include "plugins/sweep/export/exports.h"

enum {
    MOST_LISTED = 100000, /* requests in the lists of latencies */
    MOST_POSITIONS = 64,
};

/* It times each chunk with text, reasoning or a tool call, or with empty content and no role. */
static double first_output_ms(const struct fak_timing *timing)
{
    return (isnan(timing->first_output_ns) ? timing->first_token_ns : timing->first_output_ns) /
           1e6;
}

static double last_output_ms(const struct fak_timing *timing)
{
    return (isnan(timing->last_output_ns) ? timing->last_token_ns : timing->last_output_ns) / 1e6;
}

static double outputs_tpot_ms(const struct fak_timing *timing)
{
    return per_token(timing, last_output_ms(timing) - first_output_ms(timing));
}

/* Evidence from before schema 3 does not show which chunks those were. */
static const struct client {
    const char *name;
    fak_timing_figure *ttft, *e2el, *tpot;
} current = {"vLLM 0.36.0", first_output_ms, last_output_ms, outputs_tpot_ms},
  earlier = {"vLLM 0.26.0", first_choice_ms, last_choice_ms, choices_tpot_ms};

static void put_speculation(cJSON *out, const struct point_samples *samples)
{
    double drafts = counter_rise(samples, "drafts", "decode"),
           drafted = counter_rise(samples, "draft_tokens", "decode");
    double accepted = counter_rise(samples, "accepted_tokens", "decode");
    cJSON *rates = fak_json("[]");
    for (size_t position = 0; position == fak_json_size(rates) && position < MOST_POSITIONS;
         position++) {
        FAK_AUTO char *counter = fak_format(FAK_ACCEPTED_AT, position);
        if (!isnan(counter_rise(samples, counter, "decode")))
            fak_json_push(rates, fak_json("%g", counter_rise(samples, counter, "decode") / drafts));
    }
    FAK_AUTO_JSON cJSON *fields =
        fak_json("{spec_decode_acceptance_rate: %g, spec_decode_acceptance_length: %g, "
                 "spec_decode_num_drafts: %g, spec_decode_draft_tokens: %g, "
                 "spec_decode_accepted_tokens: %g, spec_decode_verified_tokens: %g, "
                 "spec_decode_per_position_acceptance_rates: %p}",
                 100 * accepted / drafted, 1 + accepted / drafts, drafts, drafted, accepted,
                 counter_rise(samples, "verified_tokens", "decode"), rates);
    if (drafts > 0)
        fak_json_merge(out, fields);
}

/* Its peaks are of whole seconds: the chunks in one, and all the requests that touch one. */
static void put_peaks(cJSON *out, const struct point_samples *samples, const struct client *client)
{
    size_t seconds = samples->gaps.seconds + 1;
    FAK_AUTO double *changes = fak_alloc(seconds + 1, sizeof *changes);
    double first_ms = INFINITY, open = 0, most_open = 0, most_chunks = 0;
    for (size_t i = 0; i < samples->ok; i++)
        first_ms = fmin(first_ms, samples->rows[i].timing.sent_ns / 1e6);
    for (size_t i = 0; i < samples->ok; i++) {
        const struct fak_timing *timing = &samples->rows[i].timing;
        double sent_ms = timing->sent_ns / 1e6 - first_ms;
        changes[(size_t)fmin(fmax(sent_ms / 1000, 0), (double)seconds)]++;
        changes[(size_t)fmin(fmax((sent_ms + client->e2el(timing)) / 1000, 0) + 1,
                             (double)seconds)]--;
    }
    for (size_t second = 0; second < samples->gaps.seconds; second++) {
        most_open = fmax(most_open, open += changes[second]);
        most_chunks = fmax(most_chunks, samples->gaps.chunks_in_second[second]);
    }
    fak_json_set(out, "max_output_tokens_per_s", fak_json("%g", most_chunks));
    if (client == &current)
        fak_json_set(out, "max_concurrent_requests", fak_json("%g", most_open));
}

/* Without a rate, that client has all its requests waiting from the start. */
static void put_lists(cJSON *out, const struct point_samples *samples, const struct client *client)
{
    if (samples->ok > MOST_LISTED)
        return;
    cJSON *latencies = fak_json("[]"), *waits = fak_json("[]");
    for (size_t i = 0; i < samples->ok; i++) {
        const struct fak_timing *timing = &samples->rows[i].timing;
        if (is_inserted(&samples->rows[i]))
            continue;
        bool was_due = samples->open_loop || samples->traced;
        fak_json_push(latencies, fak_json("%g", client->e2el(timing) / 1000));
        fak_json_push(
            waits, fak_json("%g", was_due ? fak_queued_ms(timing) / 1000 : timing->sent_ns / 1e9));
    }
    fak_json_set(out, "latencies", latencies);
    fak_json_set(out, "queue_times", waits);
}

static const char *backend_of(const cJSON *setup)
{
    const char *protocol = fak_json_words(fak_json_get(setup, "workload"), "route");
    if (fak_equal(protocol, "completions") || fak_equal(protocol, "responses"))
        return fak_equal(protocol, "completions") ? "openai" : "openai-responses";
    return fak_equal(protocol, "messages") ? "anthropic-messages" : "openai-chat";
}

cJSON *vllm_result(const struct fak_given *given, const struct point_samples *samples,
                   const cJSON *setup)
{
    const struct client *client = samples->schema < 3 ? &earlier : &current;
    FAK_AUTO_JSON cJSON *times = times_between(samples, client->ttft, client->e2el, client->tpot);
    FAK_AUTO_TEXT struct fak_text date = {0};
    fak_text_put(&date, fak_json_words(setup, "started_at"));
    for (const char *const *pair = FAK_LIST("-", "", ":", "", "T", "-", "Z", ""); *pair; pair += 2)
        fak_text_replace(&date, pair[0], pair[1]);
    bool constant = samples->plan.rate > 0 && fak_equal(given->text("arrivals"), "constant");
    struct slo slo = slo_of(given, "goodput_");
    FAK_AUTO double *good =
        good_requests(slo, (struct slo_figures){client->ttft, client->tpot, client->e2el}, samples);
    double per_s = 1 / samples->window_s;
    cJSON *out = fak_json(
        "{date: %s, endpoint_type: %s, backend: %s, label: %s, model_id: %s, "
        "tokenizer_id: null, num_prompts: %zu, request_rate: %p, burstiness: %p, max_concurrency: "
        "%zu, "
        "duration: %g, completed: %zu, failed: %zu, total_input_tokens: %g, total_output_tokens: "
        "%g, "
        "request_throughput: %g, request_goodput: %g, output_throughput: %g, "
        "total_token_throughput: %g, "
        "max_concurrent_requests: %g, rtfx: 0, fakrun: {follows: %s}}",
        date.bytes, backend_of(setup), backend_of(setup), given->rung,
        fak_json_text(setup, "model"), samples->ok + samples->failed,
        samples->plan.rate > 0 ? fak_json("%g", samples->plan.rate) : fak_json("'inf'"),
        constant ? fak_json("'inf'") : fak_json("1"), samples->plan.concurrency, samples->window_s,
        samples->ok, samples->failed, samples->in, samples->out, (double)samples->ok * per_s,
        good && slo_is_set(slo) ? rate_of(samples, good).estimate.value : NAN, samples->out * per_s,
        (samples->in + samples->out) * per_s,
        fak_json_number(fak_json_get(samples->facts, "client"), "peak_concurrency", NAN),
        client->name);
    FAK_EACH (stats, times) {
        FAK_AUTO char *suffix = fak_format("%s_ms", stats->string);
        put_flat(out, stats, suffix, 1, false);
    }
    put_peaks(out, samples, client);
    put_lists(out, samples, client);
    put_speculation(out, samples);
    return out;
}
