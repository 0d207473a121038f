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

struct prefill engine_prefill(struct engine *engine, const cJSON *messages)
{
    FAK_AUTO uint32_t *tokens = NULL;
    struct prefill prefill = {0};
    FAK_EACH (message, messages) {
        FAK_AUTO char *text = message_text(message);
        add_tokens(text, &tokens, &prefill.tokens);
    }
    prefill.cached = fak_radix_use(engine->cache, tokens, prefill.tokens);
    prefill.cached -=
        prefill.cached && prefill.cached == prefill.tokens; /* one is always computed */
    prefill.duration_ns =
        (int64_t)(engine->ttft_ns + engine->prefill_ns * (double)(prefill.tokens - prefill.cached));
    engine->prompt_tokens += prefill.tokens;
    engine->cached_tokens += prefill.cached;
    return prefill;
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

char *engine_metrics(const struct engine *engine, const char *model)
{
    struct fak_text out = {0};
    FAK_AUTO_TEXT struct fak_text labels = {0};
    fak_text_put(&labels, "engine=\"0\",model_name=");
    fak_json_write_string(&labels, model, strlen(model));
    put_series(&out, "num_requests_running", labels.bytes, engine->running);
    put_series(&out, "request_success_total", labels.bytes, engine->finished);
    put_series(&out, "prompt_tokens_total", labels.bytes, engine->prompt_tokens);
    put_series(&out, "generation_tokens_total", labels.bytes, engine->generated_tokens);
    put_series(&out, "prefix_cache_queries_total", labels.bytes, engine->prompt_tokens);
    put_series(&out, "prefix_cache_hits_total", labels.bytes, engine->cached_tokens);
    if (engine->acceptance_length > 0) {
        put_series(&out, "spec_decode_num_drafts_total", labels.bytes, engine->drafts);
        put_series(&out, "spec_decode_num_draft_tokens_total", labels.bytes,
                   engine->drafts * engine->draft_tokens);
        put_series(&out, "spec_decode_num_accepted_tokens_total", labels.bytes,
                   engine->accepted_tokens);
    }
    return fak_text_take(&out);
}
