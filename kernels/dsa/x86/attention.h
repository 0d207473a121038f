/* Each selected row is decoded once, into a block that every head then uses twice: as keys and as
 * values. Heads lie along the vectors throughout, so the running softmax needs no shuffle. With
 * fewer rows than threads, each thread takes a share of a row's keys, and the shares are merged. */
#ifndef KERNELS_DSA_X86_ATTENTION_H
#define KERNELS_DSA_X86_ATTENTION_H

#include <math.h>
#include <string.h>

#include "kernels/dsa/x86/tile.h"

enum {
    BLOCK = 16 * TILE_ROWS, /* keys */
    KEY_WORDS = DSA_KEY_DIM / DEPTH,
    /* Odd numbers of cache lines, so that a column fits in L1. */
    KEY_STRIDE = KEY_WORDS + 16,
    VALUE_STRIDE = DEPTH == 1 ? KEY_STRIDE : DSA_LATENT + 16,
    PANELS = DSA_MOST_HEADS / PANEL,
    OUT_ROWS = (DSA_LATENT + TILE_ROWS - 1) / TILE_ROWS * TILE_ROWS,
};

#define LOG2_E 1.44269504F

struct attention_scratch {
    float query[PANELS][KEY_WORDS][PANEL];
    float keys[BLOCK][KEY_STRIDE];
#if DEPTH == 2
    float values[BLOCK / 2][VALUE_STRIDE];
#endif
    float logits[PANELS][BLOCK][PANEL]; /* in base 2; and then the words of their weights */
    float out[PANELS][OUT_ROWS][PANEL];
    float peak[DSA_MOST_HEADS], mass[DSA_MOST_HEADS], decay[DSA_MOST_HEADS];
};

struct plan {
    const struct fak_dsa_call *call;
    size_t shares, panels;
};

/* The product with the values sums over keys, so there a word has one dimension of DEPTH keys. */
#if DEPTH == 1
#define VALUES keys
static void pair_keys(struct attention_scratch *scratch, size_t count)
{
}
#else
#define VALUES values
TUNED static void pair_keys(struct attention_scratch *scratch, size_t count)
{
    for (size_t key = 0; key < count; key += 2)
#pragma GCC unroll 4
        for (size_t dim = 0; dim < DSA_LATENT; dim += PANEL)
            transpose_words(&scratch->values[key / 2][dim], &scratch->keys[key][dim / 2],
                            &scratch->keys[key + 1][dim / 2]);
}
#endif

/* 2^x for x <= 0, to 2e-7. Below -100 it is 0, which keeps slow subnormals out of the products. */
TUNED_INLINE vector power_of_2(vector x)
{
    static const float series[] = {
        1.5403530e-4F, 1.3333558e-3F, 9.6181291e-3F, 5.5504109e-2F, 0.24022651F, 0.69314718F, 1};
    vector whole = nearest_whole(larger(x, splat(-100)));
    vector rest = x - whole, power = splat(series[0]);
#pragma GCC unroll 6
    for (size_t i = 1; i < sizeof series / sizeof *series; i++)
        power = multiply_add(power, rest, splat(series[i]));
    vector scale = (vector)((__builtin_convertvector(whole, vector_bits) + 127) << 23);
    return (vector)((vector_bits)(power * scale) & (x > splat(-100)));
}

TUNED static void begin_row(const struct plan *plan, size_t row, struct attention_scratch *scratch)
{
    size_t heads = plan->panels * PANEL;
    const uint16_t *asked = plan->call->buffers->q + row * heads * DSA_KEY_DIM;
    for (size_t head = 0; head < heads; head += 8) {
        for (size_t i = 0; i < 8; i++)
            for (size_t dim = 0; dim < DSA_KEY_DIM; dim += PANEL, asked += PANEL)
                copy_bf16(&scratch->keys[i][dim / DEPTH], asked);
        panel_take_heads(&scratch->query[head / PANEL][0][head % PANEL], scratch->keys[0],
                         KEY_STRIDE, KEY_WORDS);
    }
    memset(scratch->out, 0, plan->panels * sizeof *scratch->out);
    for (size_t head = 0; head < heads; head++) {
        scratch->peak[head] = -INFINITY;
        scratch->mass[head] = 0;
    }
}

TUNED_INLINE void decode_row(const uint8_t *cached, bool prefill, float *key)
{
    for (size_t group = 0; !prefill && group < DSA_LATENT; group += DSA_GROUP) {
        vector scale =
            splat(((const float *)(cached + DSA_LATENT))[group / DSA_GROUP] * E4M3_AS_HALF);
#pragma GCC unroll 8
        for (size_t dim = 0; dim < DSA_GROUP; dim += PANEL) {
            vector values[2];
            decode_e4m3(cached + group + dim, values);
            store_words(key + (group + dim) / DEPTH,
                        (vector[]){values[0] * scale, values[1] * scale});
        }
    }
    const uint16_t *wide = (const uint16_t *)(prefill ? cached : cached + DSA_ROPE_AT);
    for (size_t dim = prefill ? 0 : DSA_LATENT; dim < DSA_KEY_DIM; dim += PANEL, wide += PANEL)
        copy_bf16(key + dim / DEPTH, wide);
}

/* Decodes up to TILE_ROWS more keys at `keys`, and returns how many. */
TUNED static size_t gather(const struct fak_dsa_problem *problem, const uint8_t *cache,
                           const int32_t **next, const int32_t *end, float (*keys)[KEY_STRIDE])
{
    size_t count = 0, row_bytes = dsa_row_bytes(problem);
    for (; *next < end && count < TILE_ROWS; ++*next) {
        if (end - *next > TILE_ROWS && dsa_attends(problem, (*next)[TILE_ROWS]))
            for (size_t at = 0; at < row_bytes + 48; at += 64)
                __builtin_prefetch(cache + (size_t)(*next)[TILE_ROWS] * row_bytes + at, 0, 2);
        if (dsa_attends(problem, **next))
            decode_row(cache + (size_t) * *next * row_bytes, problem->prefill, keys[count++]);
    }
    memset(keys + count, 0, (TILE_ROWS - count) * sizeof *keys);
    return count;
}

TUNED static void add_logits(struct attention_scratch *scratch, size_t panel, size_t first,
                             float scale)
{
    struct tile sums;
    tile_clear(&sums);
    tile_multiply(&sums, scratch->keys[first], KEY_STRIDE, 1, scratch->query[panel][0], KEY_WORDS);
    EACH_ROW(key)
    {
        VECTOR_AT(scratch->logits[panel][first + key]) = sums.low[key] * scale;
        VECTOR_AT(scratch->logits[panel][first + key] + LANES) = sums.high[key] * scale;
    }
}

/* For a vector of heads, turns the block's logits into weights under the highest logit so far. */
TUNED static void weigh(struct attention_scratch *scratch, size_t head, size_t count)
{
    float *logits = &scratch->logits[head / PANEL][0][head % PANEL];
    vector before = VECTOR_AT(scratch->peak + head), peak = before;
    for (size_t key = 0; key < count; key++)
        peak = larger(peak, VECTOR_AT(logits + key * PANEL));
    if (count % DEPTH)
        VECTOR_AT(logits + count * PANEL) = splat(-INFINITY);
    vector decay = power_of_2(before - peak), mass = splat(0);
    for (size_t key = 0; key < count; key += DEPTH) {
        vector weights[DEPTH];
#pragma GCC unroll 2
        for (size_t i = 0; i < DEPTH; i++) {
            weights[i] = power_of_2(VECTOR_AT(logits + (key + i) * PANEL) - peak);
            mass += weights[i];
        }
        VECTOR_AT(logits + key / DEPTH * PANEL) = word_across(weights);
    }
    VECTOR_AT(scratch->peak + head) = peak;
    VECTOR_AT(scratch->decay + head) = decay;
    VECTOR_AT(scratch->mass + head) = multiply_add(VECTOR_AT(scratch->mass + head), decay, mass);
}

TUNED static void add_values(struct attention_scratch *scratch, size_t panel, size_t dim,
                             size_t count)
{
    struct tile sums;
    tile_clear(&sums);
    tile_multiply(&sums, &scratch->VALUES[0][dim], 1, VALUE_STRIDE, scratch->logits[panel][0],
                  (count + DEPTH - 1) / DEPTH);
    const float *decay = scratch->decay + panel * PANEL;
    vector low = VECTOR_AT(decay), high = VECTOR_AT(decay + LANES);
    EACH_ROW(i)
    {
        float *out = scratch->out[panel][dim + i];
        VECTOR_AT(out) = multiply_add(VECTOR_AT(out), low, sums.low[i]);
        VECTOR_AT(out + LANES) = multiply_add(VECTOR_AT(out + LANES), high, sums.high[i]);
    }
}

AVX2_INLINE void store_bf16(uint16_t *to, __m256 values)
{
    __m256i bits = _mm256_castps_si256(values),
            odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), _mm256_set1_epi32(1));
    bits = _mm256_srli_epi32(
        _mm256_add_epi32(bits, _mm256_add_epi32(odd, _mm256_set1_epi32(0x7FFF))), 16);
    _mm_storeu_si128((__m128i *)to, _mm_packus_epi32(_mm256_castsi256_si128(bits),
                                                     _mm256_extracti128_si256(bits, 1)));
}

/* Merges eight heads of a row's shares, whose `decay` becomes their part in the whole. */
TUNED static void finish_heads(const struct plan *plan, size_t row, size_t head,
                               void *const *shares)
{
    size_t first = row * plan->panels * PANEL + head;
    for (size_t i = head; i < head + 8; i++) {
        float peak = -INFINITY, mass = 0;
        for (size_t s = 0; s < plan->shares; s++)
            peak = fmaxf(peak, ((struct attention_scratch *)shares[s])->peak[i]);
        for (size_t s = 0; s < plan->shares; s++) {
            struct attention_scratch *share = shares[s];
            share->decay[i] = share->mass[i] > 0 ? exp2f(share->peak[i] - peak) : 0;
            mass += share->decay[i] * share->mass[i];
        }
        for (size_t s = 0; mass > 0 && s < plan->shares; s++)
            ((struct attention_scratch *)shares[s])->decay[i] /= mass;
        plan->call->buffers->lse[first + i - head] =
            mass > 0 ? (peak + log2f(mass)) / LOG2_E : INFINITY;
    }
    for (size_t dim = 0; dim < DSA_LATENT; dim += 8) {
        __m256 block[8] = {0};
        for (size_t s = 0; s < plan->shares; s++) {
            const struct attention_scratch *share = shares[s];
#pragma GCC unroll 8
            for (size_t i = 0; i < 8; i++)
                block[i] = _mm256_fmadd_ps(
                    _mm256_load_ps(&share->out[head / PANEL][dim + i][head % PANEL]),
                    _mm256_load_ps(share->decay + head), block[i]);
        }
        transpose_8(block);
#pragma GCC unroll 8
        for (size_t i = 0; i < 8; i++)
            store_bf16(plan->call->buffers->out + (first + i) * DSA_LATENT + dim, block[i]);
    }
}

static void attend_share(void *context, size_t task, int worker)
{
    const struct plan *plan = context;
    const struct fak_dsa_problem *problem = plan->call->problem;
    void *const *slot = &plan->call->scratch[plan->shares > 1 ? task : (size_t)worker];
    struct attention_scratch *scratch = *slot;
    size_t row = task / plan->shares, share = task % plan->shares, used = (size_t)problem->topk;
    const int32_t *indices = plan->call->buffers->indices + row * used;
    while (used && !dsa_attends(problem, indices[used - 1]))
        used--;
    const int32_t *next = indices + used * share / plan->shares,
                  *end = indices + used * (share + 1) / plan->shares;
    const uint8_t *cache = dsa_cache_of(problem, plan->call->buffers, row);
    begin_row(plan, row, scratch);
    while (next < end) {
        size_t count = 0;
        for (size_t more; count < BLOCK && next < end; count += more) {
            more = gather(problem, cache, &next, end, &scratch->keys[count]);
            for (size_t panel = 0; panel < plan->panels; panel++)
                add_logits(scratch, panel, count, problem->scale * LOG2_E);
        }
        for (size_t head = 0; count && head < plan->panels * PANEL; head += LANES)
            weigh(scratch, head, count);
        pair_keys(scratch, count);
        for (size_t dim = 0; count && dim < DSA_LATENT; dim += TILE_ROWS)
            for (size_t panel = 0; panel < plan->panels; panel++)
                add_values(scratch, panel, dim, count);
    }
    for (size_t head = 0; plan->shares == 1 && head < plan->panels * PANEL; head += 8)
        finish_heads(plan, row, head, slot);
}

static void merge_panel(void *context, size_t task, int worker)
{
    const struct plan *plan = context;
    size_t row = task / plan->panels, head = task % plan->panels * PANEL;
    for (size_t i = 0; i < PANEL; i += 8)
        finish_heads(plan, row, head + i, plan->call->scratch + row * plan->shares);
}

static void attention(struct fak_dsa_call *call)
{
    size_t rows = dsa_rows(call->problem), shares = (size_t)call->threads / rows,
           blocks = (size_t)call->problem->topk / BLOCK;
    shares = shares < blocks ? shares : blocks;
    struct plan plan = {call, shares ? shares : 1, (size_t)call->problem->heads / PANEL};
    fak_pool_run(call->pool, rows * plan.shares, attend_share, &plan);
    if (plan.shares > 1)
        fak_pool_run(call->pool, rows * plan.panels, merge_panel, &plan);
}

#endif
