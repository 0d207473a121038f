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

/* A multimodal model keeps its language model's shape under "text_config". */
static cJSON *from_file(const char *path, char **error)
{
    FAK_AUTO_JSON cJSON *whole = fak_file_read_json(path, CONFIG_MAX_BYTES, error);
    const cJSON *text = fak_json_get(whole, "text_config");
    if (!whole)
        return NULL;
    return fak_json_pick(
        text ? text : whole,
        FAK_LIST("hidden_size", "num_hidden_layers", "num_attention_heads", "num_key_value_heads",
                 "head_dim", "intermediate_size", "vocab_size", "q_lora_rank", "kv_lora_rank",
                 "qk_nope_head_dim", "qk_rope_head_dim", "v_head_dim", "index_n_heads",
                 "index_head_dim", "index_topk", "index_topk_freq", "index_skip_topk_offset",
                 "indexer_types", "first_k_dense_replace", "n_routed_experts", "num_local_experts",
                 "num_experts", "num_experts_per_tok", "n_shared_experts", "moe_intermediate_size",
                 "shared_expert_intermediate_size", "model_type", "layer_types", "sliding_window",
                 "use_sliding_window"));
}

cJSON *config_load(const struct fak_given *given, char **error)
{
    const char *name = fak_or(given->text("synthetic"), ""), *lacking = NULL;
    const char *path = given->count("config")         ? given->text("config")
                       : fak_ends_with(name, ".json") ? name
                                                      : NULL;
    FAK_AUTO_JSON cJSON *config = path ? from_file(path, error) : built_in(name, error);
    if (!config)
        return NULL;
    shape_of(config, &lacking);
    if (!lacking)
        return fak_json("{name: %s, config: %p}",
                        path ? fak_or(fak_json_text(config, "model_type"), "config.json") : name,
                        fak_json_clone(config));
    return FAK_FAIL_NULL(
        error,
        "%s: \"%s\" must be a whole number above zero, as in a Llama-like model's config.json",
        fak_or(path, name), lacking);
}
