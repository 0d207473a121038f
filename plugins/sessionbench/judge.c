#include <math.h>

#include "fakrun/display.h"
#include "fakrun/reuse.h"
#include "plugins/sessionbench/sessionbench.h"

static const struct {
    const char *letter, *name, *meaning;
} arms[FAK_SHARING_COUNT] = {
    {"A", "A_naive_stateless", "A: no cache"},
    {"B", "B_per_agent_kv", "B: a cache for each agent"},
    {"C", "C_fak_fused", "C: one shared cache"},
};

struct cost {
    double tokens[FAK_SHARING_COUNT], flops[FAK_SHARING_COUNT], kv_bytes[FAK_SHARING_COUNT];
};

static struct cost cost_of(const cJSON *cell, const struct shape *shape)
{
    struct cost cost = {0};
    for (enum fak_sharing arm = 0; arm < FAK_SHARING_COUNT; arm++) {
        const cJSON *played = fak_json_at(fak_json_get(cell, "arms"), arm);
        cost.tokens[arm] = fak_sessions_prefill(played);
        cost.kv_bytes[arm] =
            fak_json_number(played, "held_tokens", NAN) * shape->kv_bytes_per_token;
        FAK_EACH (request, fak_json_get(played, "requests")) {
            double length = fak_json_number_at(request, 0), cached = fak_json_number_at(request, 1);
            if (cached < length)
                cost.flops[arm] +=
                    prefill_flops(shape, length, cached) * fak_json_number_at(request, 2);
        }
    }
    return cost;
}

static cJSON *by_arm(const double *values)
{
    return fak_json("{a: %g, b: %g, c: %g, a_over_c: %g, b_over_c: %g}", values[0], values[1],
                    values[2], values[0] / values[2], values[1] / values[2]);
}

static cJSON *untimed(enum fak_sharing arm)
{
    return fak_json("{name: %s, prefill_ms: null, decode_ms: null, total_ms: null, live: false}",
                    arms[arm].name);
}

static cJSON *cell_json(struct fak_geometry cell, const struct cost *cost)
{
    const double *tokens = cost->tokens;
    size_t steps = cell.turns * cell.decode;
    return fak_json(
        "{turns: %zu, agents: %zu, prefix: %zu, decode: %zu, result: %zu, "
        "arm_A_naive_stateless: %p, arm_B_per_agent_kv: %p, arm_C_fak_fused: %p, "
        "prefill_tokens: %p, prefill_flops: %p, kv_bytes: {b: %g, c: %g}, decode_tokens: %zu, "
        "decode_steps: {serial: %zu, batched: %zu}, net_value_add_vs_naive: %g, "
        "net_value_add_vs_tuned: %g, turn_tax_A_over_B: %g}",
        cell.turns, cell.agents, cell.prefix, cell.decode, cell.result, untimed(FAK_STATELESS),
        untimed(FAK_PRIVATE), untimed(FAK_SHARED), by_arm(tokens), by_arm(cost->flops),
        cost->kv_bytes[FAK_PRIVATE], cost->kv_bytes[FAK_SHARED], cell.agents * steps,
        cell.agents * steps, steps, tokens[0] / tokens[2], tokens[1] / tokens[2],
        tokens[0] / tokens[1]);
}

static void report(const struct fak_verify *host, const char *turns, const char *agents,
                   const struct cost *cost)
{
    for (enum fak_sharing arm = 0; arm < FAK_SHARING_COUNT; arm++) {
        const char *const *labels =
            FAK_LIST("turns", turns, "agents", agents, "arm", arms[arm].letter);
        host->metric(FAK_METRIC(.name = "prefill_tokens", .labels = labels,
                                .value = cost->tokens[arm], .better = FAK_LOWER,
                                .evidence = FAK_FLOOR, .headline = true));
        host->metric(FAK_METRIC(.name = "prefill_flops", .labels = labels,
                                .value = cost->flops[arm], .unit = "FLOP", .better = FAK_LOWER,
                                .evidence = FAK_FLOOR));
        if (arm != FAK_STATELESS)
            host->metric(FAK_METRIC(.name = "kv_bytes", .labels = labels,
                                    .value = cost->kv_bytes[arm], .unit = "bytes",
                                    .better = FAK_LOWER, .evidence = FAK_FLOOR));
        FAK_AUTO char *label = fak_format("%s turns, %s agents", turns, agents);
        fak_plot(host, arms[arm].meaning, label, FAK_EXACTLY(0), FAK_EXACTLY(cost->tokens[arm]));
    }
    for (enum fak_sharing arm = 0; arm < FAK_SHARED; arm++) {
        const char *const *labels =
            FAK_LIST("turns", turns, "agents", agents, "arms", arm ? "B/C" : "A/C");
        host->metric(FAK_METRIC(.name = "prefill_token_ratio", .labels = labels,
                                .value = cost->tokens[arm] / cost->tokens[FAK_SHARED], .unit = "x",
                                .better = FAK_HIGHER, .evidence = FAK_FLOOR));
        host->metric(FAK_METRIC(.name = "prefill_flop_ratio", .labels = labels,
                                .value = cost->flops[arm] / cost->flops[FAK_SHARED], .unit = "x",
                                .better = FAK_HIGHER, .evidence = FAK_FLOOR));
    }
}

static cJSON *judge_cell(const struct fak_verify *host, struct fak_geometry cell,
                         const cJSON *record, const struct shape *shape)
{
    struct cost cost = cost_of(record, shape);
    struct fak_figure turns = fak_figure((double)cell.turns),
                      agents = fak_figure((double)cell.agents);
    FAK_AUTO char *name = fak_format(CELL_NAME, cell.turns, cell.agents);
    FAK_AUTO char *id = fak_format("%s.counts_match_formulas", name);
    FAK_AUTO_TEXT struct fak_text detail = {0};
    bool agree = true;
    for (enum fak_sharing arm = 0; arm < FAK_SHARING_COUNT; arm++) {
        agree &= cost.tokens[arm] == fak_sessions_formula(cell, arm);
        fak_text_item(&detail, "; ", "%s: %.0f through the cache, %.0f by formula",
                      arms[arm].letter, cost.tokens[arm], fak_sessions_formula(cell, arm));
    }
    host->check(id, agree, "%s", detail.bytes);
    report(host, turns.text, agents.text, &cost);
    cJSON *json = cell_json(cell, &cost);
    if (host->given->count("arm"))
        fak_json_set(json, "live",
                     fak_reuse_judge(host, name,
                                     FAK_LIST("turns", turns.text, "agents", agents.text),
                                     cell.turns * cell.agents));
    return json;
}

/* Earlier evidence lacks the sizes of layers that differ, so all of its layers count as alike. */
static bool tells_layers_apart(const struct fak_verify *host)
{
    return host->sealed->schema >= 3;
}

static struct shape stored_shape(const struct fak_verify *host, const cJSON *config)
{
    FAK_AUTO_JSON cJSON *sizes = fak_json_clone(config);
    if (!tells_layers_apart(host))
        fak_json_remove(sizes, "layer_types");
    struct shape shape = shape_of(sizes);
    if (shape.fault.key)
        fak_evidence_fault(host, CONFIG_FILE, "\"config.%s\" must be %s", shape.fault.key,
                           shape.fault.must_be);
    return shape;
}

static bool has_short_attention(const struct fak_verify *host, const cJSON *config,
                                const struct layers *layers)
{
    bool windowed = layers->windowed > 0 || fak_json_get(config, "attention_chunk_size") ||
                    (fak_json_get(config, "sliding_window") &&
                     !cJSON_IsFalse(fak_json_get(config, "use_sliding_window")));
    FAK_EACH (type, tells_layers_apart(host) ? NULL : fak_json_get(config, "layer_types"))
        windowed |= !fak_equal(type->valuestring, "full_attention");
    return windowed;
}

/* The families whose layers shape.c describes. */
static bool is_known_family(const struct fak_verify *host, const char *model_type)
{
    return fak_is_one_of(model_type,
                         FAK_LIST("llama", "mistral", "mixtral", "qwen2", "qwen3", "qwen2_moe",
                                  "qwen3_moe", "deepseek_v2", "deepseek_v3", "deepseek_v32",
                                  "kimi_k2", "glm4_moe", "glm_moe_dsa", "gemma", "gemma2",
                                  "gemma3_text", "phi3", "olmo2", "granite", "smollm3")) ||
           (tells_layers_apart(host) &&
            fak_is_one_of(model_type, FAK_LIST("gemma4_text", "kimi_linear", "llama4_text",
                                               "nemotron_h", "nemotron-nas", "qwen3_next",
                                               "qwen3_5_text", "qwen3_5_moe_text")));
}

static void note_assumptions(const struct fak_verify *host, const cJSON *config,
                             const struct layers *layers)
{
    const char *family = fak_json_text(config, "model_type");
    double recurrent = layers->linear + layers->mamba;
    if (has_short_attention(host, config, layers))
        host->note("this model has windowed%s attention, which is counted as full: its "
                   "FLOPs and KV bytes are upper bounds",
                   tells_layers_apart(host) ? "" : " or linear");
    if (recurrent > 0)
        host->note("%.0f of this model's %.0f layers keep a state of fixed size and no KV cache. "
                   "KV bytes leave that state out, and reusing a prefix needs a saved copy of it",
                   recurrent, layers->all);
    if (family && !is_known_family(host, family))
        host->note("\"%s\" is no family that this rung knows. Its FLOPs and KV bytes assume %s, "
                   "and may be far off",
                   family,
                   tells_layers_apart(host)
                       ? "that its keys mean what they do in known families"
                       : "attention and a gated feed-forward part in every layer");
}

static void present(const struct fak_verify *host)
{
    FAK_AUTO char *sentence =
        fak_format("With %s agents of %s turns, prefill takes {} tokens without a cache, and {} "
                   "with one that they share.",
                   host->given->text_at("agents", 0), host->given->text_at("turns", 0));
    host->finding(
        FAK_FINDING(sentence, FAK_LIST("prefill_tokens{arm=A}", "prefill_tokens{arm=C}")));
    host->metric_table(FAK_METRIC_TABLE(
        "Tokens to prefill", FAK_LIST("turns", "Turns", "agents", "Agents"),
        FAK_COLUMNS({"No cache", "prefill_tokens{arm=A}"},
                    {"A cache each", "prefill_tokens{arm=B}"},
                    {"One shared cache", "prefill_tokens{arm=C}"},
                    {"Possible hits that the engine got", "live_share_of_possible", true})));
}

int sessionbench_verify(const struct fak_verify *host)
{
    present(host);
    const struct fak_given *given = host->given;
    FAK_AUTO_JSON cJSON *model = fak_evidence_json(host, CONFIG_FILE, CONFIG_SHAPE);
    FAK_AUTO_JSON cJSON *records = fak_evidence_records(host, CELLS_FILE, CELL_SHAPE);
    const cJSON *config = fak_json_get(model, "config");
    struct shape shape = stored_shape(host, config);
    host->classify(FAK_FLOOR);
    host->chart(FAK_CHART(.kind = FAK_BARS, .title = "Prefill by what is cached",
                          .y_title = "tokens computed", .log_y = true, .evidence = FAK_FLOOR));
    cJSON *cells = fak_json("[]");
    for (size_t i = 0; i < cell_count(given); i++)
        fak_json_push(cells, judge_cell(host, cell_at(given, i), fak_json_at(records, i), &shape));
    host->note("these are ratios of work, not of time. B and C both decode in batches, and an "
               "engine with a prefix cache, such as vLLM, is already C");
    note_assumptions(host, config, &shape.layers);
    FAK_AUTO char *name = fak_format("%s [synthetic]", fak_json_words(model, "name"));
    fak_hand_over(
        host,
        fak_json("{model: %s, timing_mode: 'deterministic_prefill_token_counts_only', prefix: %g, "
                 "decode_per_turn: %g, result_per_turn: %g, shape: {flops_per_token: %g, "
                 "attention_flops_per_pair: %g, indexer_flops_per_pair: %g, "
                 "kv_bytes_per_token: %g}, cells: %p}",
                 name, given->number("prefix"), given->number("decode"), given->number("result"),
                 shape.flops_per_token, shape.flops_per_pair, shape.index_flops_per_pair,
                 shape.kv_bytes_per_token, cells));
    return 0;
}
