/* What things cost in the simulated engine, and its counters under vLLM's names. */
#include <ctype.h>
#include <math.h>

#include "plugins/sim/sim.h"

static void add_tokens(const char *text, uint32_t **tokens, size_t *count)
{
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        while (isspace(*at))
            at++;
        if (!*at)
            return;
        uint32_t hash = 2166136261U; /* FNV-1a */
        for (; *at && !isspace(*at); at++)
            hash = (hash ^ *at) * 16777619U;
        *FAK_PUSH(*tokens, *count) = hash;
    }
}

/* KV that was computed for another prompt is of no use, so the counts must agree. */
struct prefill engine_prefill(struct engine *engine, const cJSON *request)
{
    FAK_AUTO uint32_t *tokens = NULL;
    struct prefill prefill = {0};
    FAK_EACH (message, fak_json_get(request, "messages")) {
        FAK_AUTO char *text = message_text(message);
        add_tokens(text, &tokens, &prefill.tokens);
    }
    prefill.cached = fak_radix_use(engine->cache, tokens, prefill.tokens);
    prefill.cached -=
        prefill.cached && prefill.cached == prefill.tokens; /* one is always computed */
    const cJSON *offer = fak_json_get(request, KV_PARAMETERS);
    bool pulls = engine->takes_kv && prefill.tokens && fak_json_true(offer, "do_remote_prefill") &&
                 fak_json_integer(offer, "remote_num_tokens", 0) == (int64_t)prefill.tokens;
    size_t computed = pulls ? 1 : prefill.tokens - prefill.cached;
    prefill.duration_ns = (int64_t)(engine->ttft_ns + engine->prefill_ns * (double)computed);
    engine->prompt_tokens += prefill.tokens;
    engine->cached_tokens += prefill.cached;
    engine->transferred_tokens += prefill.tokens - prefill.cached - computed;
    if (pulls) /* the client is told of prefill's cache */
        prefill.cached = (size_t)fak_json_integer(offer, "remote_prefill_cached_tokens", 0);
    return prefill;
}

cJSON *engine_kv_offer(const struct engine *engine, const cJSON *request, struct prefill prefill,
                       const char *id)
{
    if (!engine->gives_kv ||
        !fak_json_true(fak_json_get(request, KV_PARAMETERS), "do_remote_decode"))
        return NULL;
    return fak_json("{do_remote_decode: false, do_remote_prefill: true, remote_engine_id: "
                    "'simulated', remote_block_ids: [0], "
                    "remote_host: 'simulated', remote_port: 0, remote_request_id: %s, tp_size: 1, "
                    "remote_num_tokens: %zu, remote_prefill_cached_tokens: %zu}",
                    id, prefill.tokens, prefill.cached);
}

/* Accepted drafts are dealt out so that their mean is exactly the set acceptance length. */
struct step engine_step(struct engine *engine)
{
    double load = 1 + engine->batch_slowdown * (double)(engine->running - 1);
    struct step step = {1, (int64_t)(engine->tpot_ns * load)};
    if (engine->acceptance_length == 0)
        return step;
    engine->drafts++;
    size_t due = (size_t)round((double)engine->drafts * (engine->acceptance_length - 1));
    step.tokens += due - engine->accepted_tokens;
    step.duration_ns = (int64_t)((double)step.duration_ns *
                                 (1 + engine->draft_slowdown * (double)engine->draft_tokens));
    engine->accepted_tokens = due;
    return step;
}

static void put_series(struct fak_text *out, const char *name, const char *labels, size_t value)
{
    fak_text_printf(out, "# TYPE vllm:%s %s\nvllm:%s{%s} %zu.0\n", name,
                    fak_ends_with(name, "_total") ? "counter" : "gauge", name, labels, value);
}

void engine_metrics(struct fak_text *out, const struct engine *engine, const char *model,
                    size_t rank)
{
    FAK_AUTO_TEXT struct fak_text labels = {0};
    fak_text_printf(&labels, "engine=\"%zu\",model_name=", rank);
    fak_json_write_string(&labels, model, strlen(model));
    put_series(out, "num_requests_running", labels.bytes, engine->running);
    put_series(out, "num_requests_waiting", labels.bytes, engine->waiting);
    fak_text_printf(out, "# TYPE vllm:kv_cache_usage_perc gauge\nvllm:kv_cache_usage_perc{%s} %g\n",
                    labels.bytes,
                    fmin((double)engine->held_tokens / fmax((double)engine->cache_tokens, 1), 1));
    put_series(out, "request_success_total", labels.bytes, engine->finished);
    put_series(out, "prompt_tokens_total", labels.bytes, engine->prompt_tokens);
    put_series(out, "generation_tokens_total", labels.bytes, engine->generated_tokens);
    put_series(out, "prefix_cache_queries_total", labels.bytes, engine->prompt_tokens);
    put_series(out, "prefix_cache_hits_total", labels.bytes, engine->cached_tokens);
    const struct {
        const char *name;
        size_t tokens;
    } sources[] = {{"local_compute",
                    engine->prompt_tokens - engine->cached_tokens - engine->transferred_tokens},
                   {"local_cache_hit", engine->cached_tokens},
                   {"external_kv_transfer", engine->transferred_tokens}};
    fak_text_put(out, "# TYPE vllm:prompt_tokens_by_source_total counter\n");
    for (size_t i = 0; i < FAK_COUNT(sources); i++)
        fak_text_printf(out, "vllm:prompt_tokens_by_source_total{%s,source=\"%s\"} %zu.0\n",
                        labels.bytes, sources[i].name, sources[i].tokens);
    if (engine->acceptance_length > 0) {
        put_series(out, "spec_decode_num_drafts_total", labels.bytes, engine->drafts);
        put_series(out, "spec_decode_num_draft_tokens_total", labels.bytes,
                   engine->drafts * engine->draft_tokens);
        put_series(out, "spec_decode_num_accepted_tokens_total", labels.bytes,
                   engine->accepted_tokens);
    }
}
