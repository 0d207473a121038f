/* The matrix products of a decoder with gated feed-forward layers. Norms, rotations and softmax are
 * left out. */
#include <math.h>

#include "plugins/sessionbench/sessionbench.h"

#define LARGEST_SIZE 1e7
#define BF16_BYTES 2
#define FP8_SCALE_BYTES 4 /* for each group of FP8_GROUP */
#define FP8_GROUP 128

struct reader {
    const cJSON *config;
    const char *lacking;
};

/* `fallback` is NaN for a size that must be there. */
static double size_of(struct reader *reader, const char *key, double fallback)
{
    const cJSON *value = fak_json_get(reader->config, key);
    double size = value ? cJSON_GetNumberValue(value) : fallback;
    bool sound =
        size == floor(size) && size <= LARGEST_SIZE && (size > 0 || (size == 0 && fallback == 0));
    if (!sound && !reader->lacking)
        reader->lacking = key;
    return sound ? size : NAN;
}

/* Each of these returns the weights that a token passes through, over all layers. */
static double grouped_attention(struct reader *reader, double hidden, double layers,
                                struct shape *shape)
{
    double heads = size_of(reader, "num_attention_heads", NAN);
    double kv_heads = size_of(reader, "num_key_value_heads", heads),
           head = size_of(reader, "head_dim", floor(hidden / heads));
    shape->flops_per_pair = layers * 4 * heads * head;
    shape->kv_bytes_per_token = layers * 2 * kv_heads * head * BF16_BYTES;
    return layers * 2 * hidden * head * (heads + kv_heads);
}

static double indexing_layers(struct reader *reader, double layers)
{
    const cJSON *types = fak_json_get(reader->config, "indexer_types");
    double every = size_of(reader, "index_topk_freq", 1),
           offset = size_of(reader, "index_skip_topk_offset", 2), count = 0;
    FAK_EACH (type, types)
        count += fak_equal(type->valuestring, "full");
    for (int layer = 0; !types && layer < layers; layer++)
        count += fmod(fmax(layer - offset + 1, 0), every) == 0;
    return count;
}

/* Sparse attention works on the latent itself, in FP8; dense attention expands it to heads. */
static double latent_attention(struct reader *reader, double hidden, double layers,
                               struct shape *shape)
{
    double heads = size_of(reader, "num_attention_heads", NAN),
           latent = size_of(reader, "kv_lora_rank", NAN);
    double plain = size_of(reader, "qk_nope_head_dim", NAN),
           rotary = size_of(reader, "qk_rope_head_dim", 0);
    double value = size_of(reader, "v_head_dim", NAN),
           query_rank = size_of(reader, "q_lora_rank", 0);
    double query_input = query_rank > 0 ? query_rank : hidden;
    double weights = layers * (hidden * query_rank + query_input * heads * (plain + rotary) +
                               hidden * (latent + rotary) + latent * heads * (plain + value) +
                               heads * value * hidden);
    shape->flops_per_pair = layers * 2 * heads * (plain + rotary + value);
    shape->kv_bytes_per_token = layers * (latent + rotary) * BF16_BYTES;
    if (!fak_json_get(reader->config, "index_topk"))
        return weights;
    double indexers = indexing_layers(reader, layers),
           index_heads = size_of(reader, "index_n_heads", NAN),
           index_head = size_of(reader, "index_head_dim", NAN);
    shape->most_attended = size_of(reader, "index_topk", NAN);
    shape->flops_per_pair = layers * 2 * heads * (2 * latent + rotary);
    shape->index_flops_per_pair = indexers * 2 * index_heads * index_head;
    shape->kv_bytes_per_token =
        layers * (latent + FP8_SCALE_BYTES * ceil(latent / FP8_GROUP) + rotary * BF16_BYTES) +
        indexers * (index_head + FP8_SCALE_BYTES);
    return weights + indexers * (query_input * index_heads * index_head +
                                 hidden * (index_head + index_heads));
}

static double feed_forward(struct reader *reader, double hidden, double layers)
{
    double experts = 0;
    for (const char *const *key = FAK_LIST("n_routed_experts", "num_local_experts", "num_experts");
         *key; key++)
        experts = fmax(experts, size_of(reader, *key, 0));
    if (experts == 0)
        return layers * 3 * hidden * size_of(reader, "intermediate_size", NAN);
    double dense_layers = fmin(size_of(reader, "first_k_dense_replace", 0), layers);
    double dense = size_of(reader, "intermediate_size", dense_layers > 0 ? NAN : 0);
    double active =
        size_of(reader, "num_experts_per_tok", NAN) + size_of(reader, "n_shared_experts", 0);
    double width = active * size_of(reader, "moe_intermediate_size", dense > 0 ? dense : NAN) +
                   size_of(reader, "shared_expert_intermediate_size", 0);
    return dense_layers * 3 * hidden * dense +
           (layers - dense_layers) * hidden * (3 * width + experts);
}

struct shape shape_of(const cJSON *config, const char **lacking)
{
    struct reader reader = {config, NULL};
    struct shape shape = {.most_attended = INFINITY};
    double hidden = size_of(&reader, "hidden_size", NAN),
           layers = size_of(&reader, "num_hidden_layers", NAN);
    double attention =
        (fak_json_get(config, "kv_lora_rank") ? latent_attention
                                              : grouped_attention)(&reader, hidden, layers, &shape);
    shape.flops_per_token = 2 * (attention + feed_forward(&reader, hidden, layers));
    shape.flops_per_request =
        2 * hidden * size_of(&reader, "vocab_size", NAN); /* one token's logits */
    *lacking = reader.lacking;
    return shape;
}

/* The pairs in a prompt, when each token sees at most `most` up to itself. */
static double pairs_in(double length, double most)
{
    double growing = fmin(length, most);
    return growing * (growing + 1) / 2 + (length - growing) * growing;
}

double prefill_flops(const struct shape *shape, double length, double cached)
{
    return shape->flops_per_request + shape->flops_per_token * (length - cached) +
           shape->flops_per_pair *
               (pairs_in(length, shape->most_attended) - pairs_in(cached, shape->most_attended)) +
           shape->index_flops_per_pair * (pairs_in(length, INFINITY) - pairs_in(cached, INFINITY));
}
