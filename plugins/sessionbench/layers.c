/* Counts a model's layers by kind. Each family has its own way to list them. */
#include <math.h>

#include "plugins/sessionbench/sessionbench.h"

#define LARGEST_SIZE 1e7

void require(struct reader *reader, bool holds, const char *key, const char *must_be)
{
    if (!holds && !reader->fault->key)
        *reader->fault = (struct fault){key, must_be};
}

double size_of(struct reader *reader, const char *key, double fallback)
{
    const cJSON *value = fak_json_get(reader->config, key);
    double size = value ? cJSON_GetNumberValue(value) : fallback;
    bool sound =
        size == floor(size) && size <= LARGEST_SIZE && (size > 0 || (size == 0 && fallback == 0));
    require(reader, sound, key, "a whole number above zero");
    return sound ? size : NAN;
}

double expert_count(struct reader *reader)
{
    double experts = 0;
    for (const char *const *key = FAK_LIST("n_routed_experts", "num_local_experts", "num_experts");
         *key; key++)
        experts = fmax(experts, size_of(reader, *key, 0));
    return cJSON_IsFalse(fak_json_get(reader->config, "enable_moe_block")) ? 0 : experts;
}

static void count_single_part(struct reader *reader, const char *key, const char *kind,
                              struct layers *layers)
{
    double *count = NULL;
    if (fak_is_one_of(kind, FAK_LIST("*", "attention", "full_attention")))
        count = &layers->full;
    else if (fak_is_one_of(kind, FAK_LIST("M", "mamba", "linear_attention")))
        count = &layers->mamba;
    else if (fak_is_one_of(kind, FAK_LIST("-", "mlp")))
        count = &layers->dense;
    else if (fak_is_one_of(kind, FAK_LIST("E", "moe")))
        count = &layers->sparse;
    require(reader, count, key, "made of attention, Mamba-2, MLP and MoE layers");
    if (count)
        ++*count;
    layers->all++;
}

/* Nemotron-H lists its layers by letter or by name. */
static struct layers single_parts(struct reader *reader, const char *key)
{
    const cJSON *list = fak_json_get(reader->config, key);
    struct layers layers = {.single_part = true};
    for (const char *letter = list->valuestring; letter && *letter; letter++)
        count_single_part(reader, key, (char[]){*letter, '\0'}, &layers);
    FAK_EACH (name, list)
        count_single_part(reader, key, name->valuestring, &layers);
    require(reader, layers.all > 0, key, "a list of the layers");
    require(reader, size_of(reader, "num_hidden_layers", layers.all) == layers.all, key,
            "as long as num_hidden_layers says");
    return layers;
}

/* The list may go on to the layers that draft tokens, which take no part in a prefill. */
static void count_types(struct reader *reader, const cJSON *types, struct layers *layers)
{
    bool indexed = fak_json_get(reader->config, "index_topk");
    for (const cJSON *type = fak_json_first(types);
         type && layers->full + layers->windowed + layers->linear < layers->all;
         type = type->next) {
        const char *kind = type->valuestring;
        if (fak_is_one_of(kind, FAK_LIST("full_attention", "attention")) ||
            (indexed && fak_equal(kind, "deepseek_sparse_attention")))
            layers->full++;
        else if (fak_is_one_of(kind, FAK_LIST("sliding_attention", "chunked_attention")))
            layers->windowed++;
        else if (fak_equal(kind, "linear_attention"))
            layers->linear++;
        else
            break;
    }
    require(reader, layers->full + layers->windowed + layers->linear == layers->all, "layer_types",
            "a list of full, sliding, chunked or linear attention for each layer");
}

/* Marks the layers whose numbers `list` has, counted from `first`. Returns how many it marked. */
static size_t mark_listed(const cJSON *list, double first, double layers, bool *marks)
{
    size_t marked = 0;
    FAK_EACH (number, list) {
        double layer = cJSON_GetNumberValue(number) - first;
        if (layer >= 0 && layer < layers && layer == floor(layer) && !marks[(size_t)layer]) {
            marks[(size_t)layer] = true;
            marked++;
        }
    }
    return marked;
}

static double listed_as_full(struct reader *reader, const cJSON *linear, double layers)
{
    const cJSON *full = fak_json_get(linear, "full_attn_layers");
    FAK_AUTO bool *marks = fak_alloc((size_t)layers, sizeof *marks);
    size_t count = mark_listed(full, 1, layers, marks);
    require(reader, cJSON_IsArray(full) && count == fak_json_size(full), "full_attn_layers",
            "a list of different layers, counted from 1");
    return (double)count;
}

static void count_attention(struct reader *reader, struct layers *layers)
{
    const cJSON *types = fak_json_get(reader->config, "layer_types"),
                *linear = fak_json_get(reader->config, "linear_attn_config");
    if (types && !linear) {
        count_types(reader, types, layers);
        return;
    }
    require(reader, !fak_json_get(reader->config, "global_head_dim"), "layer_types",
            "a list of each layer's kind");
    layers->full = linear ? listed_as_full(reader, linear, layers->all)
                          : floor(layers->all / size_of(reader, "full_attention_interval", 1));
    layers->linear = layers->all - layers->full;
}

/* DeepSeek's `moe_layer_freq` picks the first layer of each period, and Qwen's
 * `decoder_sparse_step` the last. The former may also be a list of 0 and 1. */
static double layers_with_experts(struct reader *reader, double layers)
{
    const cJSON *flags = fak_json_get(reader->config, "moe_layer_freq");
    bool listed = cJSON_IsArray(flags);
    double first = size_of(reader, "first_k_dense_replace", 0),
           period = listed ? 1 : size_of(reader, "moe_layer_freq", 1),
           step = size_of(reader, "decoder_sparse_step", 1), count = 0;
    require(reader, !listed || (double)fak_json_size(flags) >= layers, "moe_layer_freq",
            "a number, or a list of 0 or 1 for each layer");
    FAK_AUTO bool *dense = fak_alloc((size_t)layers, sizeof *dense);
    mark_listed(fak_json_get(reader->config, "mlp_only_layers"), 0, layers, dense);
    const cJSON *flag = fak_json_first(flags);
    for (int layer = 0; layer < layers; layer++, flag = flag ? flag->next : NULL)
        count += layer >= first && !dense[layer] && fmod(layer, period) == 0 &&
                 fmod(layer + 1, step) == 0 &&
                 (!flag || cJSON_IsTrue(flag) || cJSON_GetNumberValue(flag) > 0);
    return count;
}

struct layers layers_of(struct reader *reader)
{
    for (const char *const *key = FAK_LIST("layers_block_type", "hybrid_override_pattern"); *key;
         key++)
        if (fak_json_get(reader->config, *key))
            return single_parts(reader, *key);
    struct layers layers = {.all = size_of(reader, "num_hidden_layers", NAN)};
    if (isnan(layers.all))
        return layers;
    count_attention(reader, &layers);
    layers.sparse = expert_count(reader) > 0 ? layers_with_experts(reader, layers.all) : 0;
    /* Gemma 4 has its experts beside the dense part, and not in its place. */
    layers.dense =
        layers.all - (fak_json_true(reader->config, "enable_moe_block") ? 0 : layers.sparse);
    return layers;
}
