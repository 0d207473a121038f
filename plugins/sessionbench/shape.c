/* The matrix products of a decoder. Norms, rotations, softmax and short convolutions are left out.
 */
#include <math.h>

#include "plugins/sessionbench/sessionbench.h"

#define BF16_BYTES 2
#define FP8_SCALE_BYTES 4 /* for each group of FP8_GROUP */
#define FP8_GROUP 128
#define FFN_MULTIPLE 256

struct heads {
    double query, kv, size;
    bool values_are_keys; /* one projection makes both, though both are cached */
};

static struct heads heads_of(struct reader *reader, double hidden)
{
    double query = size_of(reader, "num_attention_heads", NAN);
    return (struct heads){
        .query = query,
        .kv = size_of(reader, "num_key_value_heads", query),
        .size = size_of(reader, "head_dim", hidden >= query ? floor(hidden / query) : NAN)};
}

/* Each of these returns the weights that a token passes through, over that many layers. */
static double attend(struct heads heads, double hidden, double layers, struct shape *shape)
{
    shape->flops_per_pair += layers * 4 * heads.query * heads.size;
    shape->kv_bytes_per_token += layers * 2 * heads.kv * heads.size * BF16_BYTES;
    return layers * hidden * heads.size *
           (2 * heads.query + (heads.values_are_keys ? 1 : 2) * heads.kv);
}

/* Qwen3-Next gates its attention's output without saying so. */
static double grouped_attention(struct reader *reader, double hidden, struct shape *shape)
{
    const struct layers *layers = &shape->layers;
    const cJSON *gate = fak_json_get(reader->config, "attn_output_gate");
    struct heads local = heads_of(reader, hidden), global = local;
    global.kv = size_of(reader, "num_global_key_value_heads", local.kv);
    global.size = size_of(reader, "global_head_dim", local.size);
    global.values_are_keys = fak_json_true(reader->config, "attention_k_eq_v");
    double weights = attend(local, hidden, layers->windowed, shape) +
                     attend(global, hidden, layers->full, shape);
    if (gate ? cJSON_IsTrue(gate) : layers->linear > 0)
        weights +=
            hidden * local.query * (layers->windowed * local.size + layers->full * global.size);
    return weights;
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
    if (fak_json_true(reader->config, "mla_use_output_gate"))
        weights += layers * hidden * heads * value;
    shape->flops_per_pair = layers * 2 * heads * (plain + rotary + value);
    shape->kv_bytes_per_token = layers * (latent + rotary) * BF16_BYTES;
    if (!fak_json_get(reader->config, "index_topk"))
        return weights;
    require(reader, layers == shape->layers.all, "index_topk",
            "absent unless every layer has attention");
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

/* The next three are of one layer. They count each product with its state as weights: the delta
 * rule reads the state, writes it and reads it again, and Mamba writes and reads it. */
static double kimi_delta(struct reader *reader, double hidden)
{
    struct reader linear = {fak_json_get(reader->config, "linear_attn_config"), reader->fault};
    double heads = size_of(&linear, "num_heads", size_of(reader, "num_attention_heads", NAN)),
           head = size_of(&linear, "head_dim", NAN), inner = heads * head;
    double low_rank = (hidden + inner) * head,
           gate = fak_json_true(linear.config, "use_full_rank_gate") ? hidden * inner : low_rank;
    return hidden * (4 * inner + heads) + low_rank + gate + 3 * inner * head;
}

static double gated_delta(struct reader *reader, double hidden)
{
    double heads = size_of(reader, "linear_num_value_heads", NAN),
           key_head = size_of(reader, "linear_key_head_dim", NAN);
    double keys = size_of(reader, "linear_num_key_heads", NAN) * key_head,
           values = heads * size_of(reader, "linear_value_head_dim", NAN);
    return hidden * (2 * keys + 3 * values + 2 * heads) + 3 * values * key_head;
}

static double mamba(struct reader *reader, double hidden)
{
    double heads = size_of(reader, "mamba_num_heads", NAN),
           inner = heads * size_of(reader, "mamba_head_dim", NAN),
           state = size_of(reader, "ssm_state_size", NAN);
    return hidden * (3 * inner + 2 * size_of(reader, "n_groups", NAN) * state + heads) +
           2 * inner * state;
}

static double token_mixing(struct reader *reader, double hidden, struct shape *shape)
{
    const struct layers *layers = &shape->layers;
    bool is_kimi = fak_json_get(reader->config, "linear_attn_config");
    double weights = fak_json_get(reader->config, "kv_lora_rank")
                         ? latent_attention(reader, hidden, layers->full + layers->windowed, shape)
                         : grouped_attention(reader, hidden, shape);
    if (layers->linear > 0)
        weights += layers->linear * (is_kimi ? kimi_delta : gated_delta)(reader, hidden);
    if (layers->mamba > 0)
        weights += layers->mamba * mamba(reader, hidden);
    return weights;
}

/* Of one layer. Routed experts may work on a latent that is narrower than the hidden state.
 * Llama 4, known by `intermediate_size_mlp`, has a shared expert without saying so. */
static double experts(struct reader *reader, double hidden, double matrices)
{
    double dense = size_of(reader, "intermediate_size", 0),
           width = size_of(reader, "moe_intermediate_size", dense > 0 ? dense : NAN),
           latent = size_of(reader, "moe_latent_size", 0);
    double routed = size_of(reader, "num_experts_per_tok", NAN) * width,
           shared = size_of(reader, "n_shared_experts", 0) *
                        size_of(reader, "moe_shared_expert_intermediate_size", width) +
                    size_of(reader, "shared_expert_intermediate_size", 0) +
                    (fak_json_get(reader->config, "intermediate_size_mlp") ? width : 0);
    double count = expert_count(reader);
    require(reader, count > 0, "n_routed_experts", "a whole number above zero");
    return matrices * (routed * (latent > 0 ? latent : hidden) + shared * hidden) +
           hidden * (2 * latent + count);
}

static double feed_forward(struct reader *reader, double hidden, const struct layers *layers)
{
    const char *dense = fak_json_get(reader->config, "intermediate_size_mlp")
                            ? "intermediate_size_mlp"
                            : "intermediate_size";
    double matrices = layers->single_part ? 2 : 3, weights = 0;
    if (layers->dense > 0)
        weights += layers->dense * matrices * hidden * size_of(reader, dense, NAN);
    if (layers->sparse > 0)
        weights += layers->sparse * experts(reader, hidden, matrices);
    return weights;
}

/* Whether a block's part is left out or is one square matrix, whose weights it then adds. */
static bool is_replaced(const cJSON *part, double hidden, double *weights)
{
    if (fak_json_true(part, "no_op"))
        return true;
    bool linear = fak_json_true(part, "replace_with_linear");
    *weights += linear ? hidden * hidden : 0;
    return linear;
}

static double block_attention(struct reader *part, struct heads heads, double hidden,
                              struct shape *shape)
{
    heads.kv = heads.query / size_of(part, "n_heads_in_group", NAN);
    require(part, heads.kv == floor(heads.kv), "n_heads_in_group",
            "a divisor of num_attention_heads");
    if (fak_json_get(part->config, "window_length"))
        shape->layers.windowed++;
    else
        shape->layers.full++;
    return attend(heads, hidden, 1, shape);
}

static double block_feed_forward(struct reader *part, double hidden)
{
    double multiplier = fak_json_number(part->config, "ffn_mult", NAN);
    require(part, multiplier > 0 && multiplier <= 1000, "ffn_mult", "a number above 0, up to 1000");
    return 3 * hidden * FFN_MULTIPLE * ceil(floor(2 * multiplier * hidden / 3) / FFN_MULTIPLE);
}

/* Nemotron-NAS and DeciLM give each layer its own sizes. */
static double blocks(struct reader *reader, double hidden, struct shape *shape)
{
    const cJSON *list = fak_json_get(reader->config, "block_configs");
    struct heads heads = heads_of(reader, hidden);
    double weights = 0;
    require(reader, fak_json_first(list), "block_configs", "a list of the layers");
    shape->layers.all = size_of(reader, "num_hidden_layers", (double)fak_json_size(list));
    require(reader, (double)fak_json_size(list) == shape->layers.all, "block_configs",
            "as long as num_hidden_layers says");
    FAK_EACH (block, list) {
        struct reader attention = {fak_json_get(block, "attention"), reader->fault},
                      ffn = {fak_json_get(block, "ffn"), reader->fault};
        if (!is_replaced(attention.config, hidden, &weights))
            weights += block_attention(&attention, heads, hidden, shape);
        if (!is_replaced(ffn.config, hidden, &weights))
            weights += block_feed_forward(&ffn, hidden);
    }
    return weights;
}

struct shape shape_of(const cJSON *config)
{
    struct shape shape = {.most_attended = INFINITY};
    struct reader reader = {config, &shape.fault};
    double hidden = size_of(&reader, "hidden_size", NAN), weights;
    if (fak_json_get(config, "block_configs")) {
        weights = blocks(&reader, hidden, &shape);
    } else {
        shape.layers = layers_of(&reader);
        weights = token_mixing(&reader, hidden, &shape);
        weights += feed_forward(&reader, hidden, &shape.layers);
    }
    shape.flops_per_token = 2 * weights;
    shape.flops_per_request =
        2 * hidden * size_of(&reader, "vocab_size", NAN); /* one token's logits */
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
