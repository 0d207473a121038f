#include "fakrun/file.h"
#include "plugins/sessionbench/sessionbench.h"

#define CONFIG_MAX_BYTES ((size_t)16 << 20)

static cJSON *built_in(const char *name, char **error)
{
    if (strcasecmp(name, "smollm2-135m") == 0)
        return fak_json("{hidden_size: 576, num_hidden_layers: 30, num_attention_heads: 9, "
                        "num_key_value_heads: 3, intermediate_size: 1536, vocab_size: 49152}");
    if (strcasecmp(name, "tiny") == 0)
        return fak_json("{hidden_size: 64, num_hidden_layers: 4, num_attention_heads: 8, "
                        "num_key_value_heads: 2, intermediate_size: 128, vocab_size: 256}");
    if (strcasecmp(name, "glm-5.2") != 0)
        return FAK_FAIL_NULL(
            error,
            "there is no shape \"%s\"; choose smollm2-135m, glm-5.2 or tiny, or give a "
            "config.json as `config`",
            name);
    return fak_json(
        "{hidden_size: 6144, num_hidden_layers: 78, num_attention_heads: 64, "
        "intermediate_size: 12288, vocab_size: 154880, q_lora_rank: 2048, kv_lora_rank: 512, "
        "qk_nope_head_dim: 192, qk_rope_head_dim: 64, v_head_dim: 256, index_n_heads: 32, "
        "index_head_dim: 128, index_topk: 2048, index_topk_freq: 4, index_skip_topk_offset: 3, "
        "first_k_dense_replace: 3, n_routed_experts: 256, num_experts_per_tok: 8, "
        "n_shared_experts: 1, moe_intermediate_size: 2048}");
}

/* Python writes Infinity and NaN bare, which is not JSON. Each becomes a string of the same length,
 * so that it can't pass for a size, and an error's column stays right. */
static void quote_non_finite(char *text)
{
    bool in_string = false;
    for (char *at = text; at && *at; at++) {
        if (in_string && *at == '\\' && at[1])
            at++;
        else if (*at == '"')
            in_string = !in_string;
        for (const char *const *word = FAK_LIST("-Infinity", "Infinity", "NaN");
             !in_string && *word; word++)
            if (fak_starts_with(at, *word)) {
                *at = '"';
                at += strlen(*word) - 1;
                *at = '"';
            }
    }
}

static cJSON *parse_file(const char *path, char **error)
{
    FAK_AUTO_TEXT struct fak_text text = {0};
    FAK_AUTO char *problem = NULL;
    if (!fak_file_read_text(path, CONFIG_MAX_BYTES, &text, error))
        return NULL;
    quote_non_finite(text.bytes);
    cJSON *json = fak_json_parse(text.bytes, text.size, &problem);
    return json ? json : FAK_FAIL_NULL(error, "%s:%s", path, problem);
}

/* A multimodal model keeps its language model's shape under a key of its own. */
static const cJSON *language_model(const cJSON *config)
{
    for (const char *const *key =
             FAK_LIST("text_config", "llm_config", "language_config", "thinker_config");
         *key; key++)
        if (fak_json_get(config, *key))
            return language_model(fak_json_get(config, *key));
    return config;
}

/* Other families' names for a size, and the name that it is read by. */
static const char *const synonyms[][2] = {
    {"attention_head_dim", "head_dim"},
    {"num_experts_per_token", "num_experts_per_tok"},
    {"experts_per_token", "num_experts_per_tok"},
    {"top_k_experts", "num_experts_per_tok"},
    {"num_shared_experts", "n_shared_experts"},
    {"routed_expert_hidden_size", "moe_latent_size"},
    {"interleave_moe_layer_step", "decoder_sparse_step"},
};

static bool is_set(const cJSON *value)
{
    return cJSON_IsTrue(value) || cJSON_GetNumberValue(value) > 0 || fak_json_first(value);
}

static cJSON *sizes_of(const cJSON *model)
{
    cJSON *sizes = fak_json_pick(
        model,
        FAK_LIST("hidden_size", "num_hidden_layers", "num_attention_heads", "num_key_value_heads",
                 "head_dim", "intermediate_size", "vocab_size", "q_lora_rank", "kv_lora_rank",
                 "qk_nope_head_dim", "qk_rope_head_dim", "v_head_dim", "index_n_heads",
                 "index_head_dim", "index_topk", "index_topk_freq", "index_skip_topk_offset",
                 "indexer_types", "first_k_dense_replace", "n_routed_experts", "num_local_experts",
                 "num_experts", "num_experts_per_tok", "n_shared_experts", "moe_intermediate_size",
                 "shared_expert_intermediate_size", "model_type", "layer_types", "sliding_window",
                 "use_sliding_window", "attention_chunk_size", "global_head_dim",
                 "num_global_key_value_heads", "attention_k_eq_v", "attn_output_gate",
                 "mla_use_output_gate", "linear_attn_config", "full_attention_interval",
                 "linear_num_key_heads", "linear_num_value_heads", "linear_key_head_dim",
                 "linear_value_head_dim", "layers_block_type", "hybrid_override_pattern",
                 "mamba_num_heads", "mamba_head_dim", "ssm_state_size", "n_groups", "block_configs",
                 "enable_moe_block", "moe_latent_size", "moe_shared_expert_intermediate_size",
                 "intermediate_size_mlp", "moe_layer_freq", "decoder_sparse_step",
                 "mlp_only_layers"));
    for (size_t i = 0; i < FAK_COUNT(synonyms); i++)
        if (fak_json_get(model, synonyms[i][0]) && !fak_json_get(sizes, synonyms[i][1]))
            fak_json_set(sizes, synonyms[i][1],
                         fak_json_clone(fak_json_get(model, synonyms[i][0])));
    /* The sizes are pinned, and a stored run of a usual model has no pin of these defaults. */
    for (const char *const *key = FAK_LIST("moe_layer_freq", "decoder_sparse_step"); *key; key++)
        if (fak_json_number(sizes, *key, 0) == 1)
            fak_json_remove(sizes, *key);
    if (!fak_json_first(fak_json_get(sizes, "mlp_only_layers")))
        fak_json_remove(sizes, "mlp_only_layers");
    return sizes;
}

/* Whether a member tells of parts that shape.c does not count. */
static bool is_uncounted(const cJSON *member, const cJSON *sizes, const struct layers *layers)
{
    const char *key = member->string;
    double size = cJSON_GetNumberValue(member);
    if (fak_is_one_of(key,
                      FAK_LIST("compress_ratios", "sparse_attention_config", "hybrid_layer_pattern",
                               "block_types", "full_attn_idxs", "layer_group_size",
                               "num_kv_shared_layers", "use_cla", "hidden_size_per_layer_input",
                               "cross_attention_layers", "is_encoder_decoder",
                               "shared_intermediate_size", "zero_expert_num")))
        return is_set(member);
    FAK_EACH (type, fak_equal(key, "attn_type_list") ? member : NULL)
        if (cJSON_GetNumberValue(type) != 1) /* MiniMax's full attention */
            return true;
    if (fak_starts_with(key, "mamba_") || fak_starts_with(key, "ssm_"))
        return size > 0 && !layers->single_part;
    if (fak_is_one_of(key, FAK_LIST("v_head_dim", "index_topk")))
        return !fak_json_get(sizes, "kv_lora_rank") && size > 0 &&
               (fak_equal(key, "index_topk") || size != fak_json_number(sizes, "head_dim", size));
    return fak_is_one_of(key, FAK_LIST("moe_num_experts", "num_routed_experts", "n_experts")) &&
           size > 1 && layers->sparse == 0;
}

static const char *name_of(const cJSON *config)
{
    const cJSON *class = fak_json_first(fak_json_get(config, "architectures"));
    return fak_or(fak_json_text(config, "model_type"), fak_or(cJSON_GetStringValue(class), ""));
}

static cJSON *refuse(const char *path, const cJSON *whole, const char *why, char **error)
{
    const char *inner = name_of(language_model(whole)), *outer = fak_or(name_of(whole), inner);
    FAK_AUTO_TEXT struct fak_text name = {0};
    if (*outer)
        fak_text_printf(&name, "the architecture \"%s\"", outer);
    if (*inner && !fak_equal(inner, outer))
        fak_text_printf(&name, " (\"%s\")", inner);
    return FAK_FAIL_NULL(error,
                         "%s: %s is not supported as this file describes it: %s. Token counts are "
                         "the same for every model; for those, leave `config` out",
                         path, fak_or(name.bytes, "an unnamed architecture"), why);
}

cJSON *config_read(const char *path, char **error)
{
    FAK_AUTO_JSON cJSON *whole = parse_file(path, error);
    if (!whole)
        return NULL;
    const cJSON *model = language_model(whole);
    if (!cJSON_IsObject(model))
        return FAK_FAIL_NULL(error, "%s: a model's config.json is a JSON object of sizes", path);
    FAK_AUTO_JSON cJSON *sizes = sizes_of(model);
    FAK_AUTO char *why = NULL;
    struct shape shape = shape_of(sizes);
    FAK_EACH (member, model)
        if (!why && is_uncounted(member, sizes, &shape.layers))
            why = fak_format("this rung can't count what \"%s\" stands for", member->string);
    if (!why && shape.fault.key)
        why = fak_format("\"%s\" must be %s", shape.fault.key, shape.fault.must_be);
    if (why)
        return refuse(path, whole, why, error);
    return fak_json("{name: %s, config: %p}",
                    fak_or(fak_json_text(sizes, "model_type"), "config.json"),
                    fak_json_clone(sizes));
}

cJSON *config_load(const struct fak_given *given, char **error)
{
    const char *name = fak_or(given->text("synthetic"), "");
    if (given->count("config") || fak_ends_with(name, ".json"))
        return config_read(given->count("config") ? given->text("config") : name, error);
    cJSON *config = built_in(name, error);
    return config ? fak_json("{name: %s, config: %p}", name, config) : NULL;
}
