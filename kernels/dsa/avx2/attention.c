/* Each selected row is decoded once, into a block that every head then uses twice: as keys and as
 * values. Heads lie along the vectors throughout, so the running softmax needs no shuffle. With
 * fewer rows than threads, each thread takes a share of a row's keys, and the shares are merged. */
#include "kernels/dsa/cpu.h"

#ifdef __x86_64__
#include <math.h>
#include <string.h>

#include "kernels/dsa/avx2/tile.h"

enum {
    BLOCK = 16 * TILE_ROWS,        /* keys */
    KEY_STRIDE = DSA_KEY_DIM + 16, /* an odd number of cache lines, so that a column fits in L1 */
    PANELS = DSA_MOST_HEADS / PANEL,
    OUT_ROWS = (DSA_LATENT + TILE_ROWS - 1) / TILE_ROWS * TILE_ROWS,
};

#define LOG2_E 1.44269504F

struct scratch {
    float query[PANELS][DSA_KEY_DIM][PANEL]; /* scaled, for logits in base 2 */
    float keys[BLOCK][KEY_STRIDE];
    float logits[PANELS][BLOCK][PANEL]; /* and then their weights */
    float out[PANELS][OUT_ROWS][PANEL];
    float peak[DSA_MOST_HEADS], mass[DSA_MOST_HEADS], decay[DSA_MOST_HEADS];
};

struct attention {
    const struct fak_dsa_call *call;
    size_t shares, panels;
};

size_t fak_avx2_attention_scratch(void)
{
    return sizeof(struct scratch);
}

TUNED_INLINE __m256 bf16_decode_8(const void *values)
{
    return _mm256_castsi256_ps(
        _mm256_slli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128(values)), 16));
}

/* 2^x for x <= 0, to 2e-7. Below -100 it is 0, which keeps slow subnormals out of the products. */
TUNED_INLINE __m256 power_of_2(__m256 x)
{
    static const float series[] = {
        1.5403530e-4F, 1.3333558e-3F, 9.6181291e-3F, 5.5504109e-2F, 0.24022651F, 0.69314718F, 1};
    __m256 counts = _mm256_cmp_ps(x, _mm256_set1_ps(-100), _CMP_GT_OQ);
    __m256 whole = _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
    __m256 rest = _mm256_sub_ps(x, whole), power = _mm256_set1_ps(series[0]);
#pragma GCC unroll 6
    for (size_t i = 1; i < sizeof series / sizeof *series; i++)
        power = _mm256_fmadd_ps(power, rest, _mm256_set1_ps(series[i]));
    __m256i shifted = _mm256_add_epi32(_mm256_castps_si256(power),
                                       _mm256_slli_epi32(_mm256_cvtps_epi32(whole), 23));
    return _mm256_and_ps(_mm256_castsi256_ps(shifted), counts);
}

TUNED static void begin_row(const struct attention *attention, size_t row, struct scratch *scratch)
{
    size_t heads = attention->panels * PANEL;
    const uint16_t *asked = attention->call->buffers->q + row * heads * DSA_KEY_DIM;
    __m256 scale = _mm256_set1_ps(attention->call->problem->scale * LOG2_E);
    for (size_t head = 0; head < heads; head += 8) {
        for (size_t dim = 0; dim < DSA_KEY_DIM; dim += 8) {
            __m256 block[8];
#pragma GCC unroll 8
            for (size_t i = 0; i < 8; i++)
                block[i] =
                    _mm256_mul_ps(bf16_decode_8(asked + (head + i) * DSA_KEY_DIM + dim), scale);
            transpose_8(block);
#pragma GCC unroll 8
            for (size_t i = 0; i < 8; i++)
                _mm256_store_ps(&scratch->query[head / PANEL][dim + i][head % PANEL], block[i]);
        }
    }
    memset(scratch->out, 0, attention->panels * sizeof *scratch->out);
    for (size_t head = 0; head < heads; head++) {
        scratch->peak[head] = -INFINITY;
        scratch->mass[head] = 0;
    }
}

TUNED_INLINE void decode_row(const uint8_t *cached, bool prefill, float *key)
{
    for (size_t dim = 0; !prefill && dim < DSA_LATENT; dim += 16) {
        __m256 first, second,
            scale = _mm256_set1_ps(((const float *)(cached + DSA_LATENT))[dim / DSA_GROUP] *
                                   E4M3_AS_HALF);
        e4m3_decode_16(cached + dim, &first, &second);
        _mm256_store_ps(key + dim, _mm256_mul_ps(first, scale));
        _mm256_store_ps(key + dim + 8, _mm256_mul_ps(second, scale));
    }
    const uint8_t *wide = prefill ? cached : cached + DSA_ROPE_AT;
    for (size_t dim = prefill ? 0 : DSA_LATENT; dim < DSA_KEY_DIM; dim += 8, wide += 16)
        _mm256_store_ps(key + dim, bf16_decode_8(wide));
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

TUNED static void add_logits(struct scratch *scratch, size_t panel, size_t first)
{
    struct tile sums;
    tile_clear(&sums);
    tile_multiply(&sums, scratch->keys[first], KEY_STRIDE, 1, scratch->query[panel][0],
                  DSA_KEY_DIM);
    EACH_ROW(key)
    {
        _mm256_store_ps(scratch->logits[panel][first + key], sums.low[key]);
        _mm256_store_ps(scratch->logits[panel][first + key] + 8, sums.high[key]);
    }
}

/* For eight heads, turns the block's logits into weights under the highest logit so far. */
TUNED static void weigh(struct scratch *scratch, size_t head, size_t count)
{
    float *logits = &scratch->logits[head / PANEL][0][head % PANEL];
    __m256 before = _mm256_load_ps(scratch->peak + head), peak = before;
    for (size_t key = 0; key < count; key++)
        peak = _mm256_max_ps(peak, _mm256_load_ps(logits + key * PANEL));
    __m256 decay = power_of_2(_mm256_sub_ps(before, peak)), mass = _mm256_setzero_ps();
    for (size_t key = 0; key < count; key++) {
        __m256 weight = power_of_2(_mm256_sub_ps(_mm256_load_ps(logits + key * PANEL), peak));
        _mm256_store_ps(logits + key * PANEL, weight);
        mass = _mm256_add_ps(mass, weight);
    }
    _mm256_store_ps(scratch->peak + head, peak);
    _mm256_store_ps(scratch->decay + head, decay);
    _mm256_store_ps(scratch->mass + head,
                    _mm256_fmadd_ps(_mm256_load_ps(scratch->mass + head), decay, mass));
}

TUNED static void add_values(struct scratch *scratch, size_t panel, size_t dim, size_t count)
{
    struct tile sums;
    tile_clear(&sums);
    tile_multiply(&sums, &scratch->keys[0][dim], 1, KEY_STRIDE, scratch->logits[panel][0], count);
    const float *decay = scratch->decay + panel * PANEL;
    EACH_ROW(i)
    {
        float *out = scratch->out[panel][dim + i];
        _mm256_store_ps(out,
                        _mm256_fmadd_ps(_mm256_load_ps(out), _mm256_load_ps(decay), sums.low[i]));
        _mm256_store_ps(out + 8, _mm256_fmadd_ps(_mm256_load_ps(out + 8), _mm256_load_ps(decay + 8),
                                                 sums.high[i]));
    }
}

TUNED_INLINE void store_bf16(uint16_t *to, __m256 values)
{
    __m256i bits = _mm256_castps_si256(values),
            odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), _mm256_set1_epi32(1));
    bits = _mm256_srli_epi32(
        _mm256_add_epi32(bits, _mm256_add_epi32(odd, _mm256_set1_epi32(0x7FFF))), 16);
    _mm_storeu_si128((__m128i *)to, _mm_packus_epi32(_mm256_castsi256_si128(bits),
                                                     _mm256_extracti128_si256(bits, 1)));
}

/* Merges eight heads of a row's shares, whose `decay` becomes their part in the whole. */
TUNED static void finish_heads(const struct attention *attention, size_t row, size_t head,
                               void *const *shares)
{
    size_t first = row * attention->panels * PANEL + head;
    for (size_t i = head; i < head + 8; i++) {
        float peak = -INFINITY, mass = 0;
        for (size_t s = 0; s < attention->shares; s++)
            peak = fmaxf(peak, ((struct scratch *)shares[s])->peak[i]);
        for (size_t s = 0; s < attention->shares; s++) {
            struct scratch *share = shares[s];
            share->decay[i] = share->mass[i] > 0 ? exp2f(share->peak[i] - peak) : 0;
            mass += share->decay[i] * share->mass[i];
        }
        for (size_t s = 0; mass > 0 && s < attention->shares; s++)
            ((struct scratch *)shares[s])->decay[i] /= mass;
        attention->call->buffers->lse[first + i - head] =
            mass > 0 ? (peak + log2f(mass)) / LOG2_E : INFINITY;
    }
    for (size_t dim = 0; dim < DSA_LATENT; dim += 8) {
        __m256 block[8] = {0};
        for (size_t s = 0; s < attention->shares; s++) {
            const struct scratch *share = shares[s];
#pragma GCC unroll 8
            for (size_t i = 0; i < 8; i++)
                block[i] = _mm256_fmadd_ps(
                    _mm256_load_ps(&share->out[head / PANEL][dim + i][head % PANEL]),
                    _mm256_load_ps(share->decay + head), block[i]);
        }
        transpose_8(block);
#pragma GCC unroll 8
        for (size_t i = 0; i < 8; i++)
            store_bf16(attention->call->buffers->out + (first + i) * DSA_LATENT + dim, block[i]);
    }
}

static void attend_share(void *context, size_t task, int worker)
{
    const struct attention *attention = context;
    const struct fak_dsa_problem *problem = attention->call->problem;
    void *const *slot = &attention->call->scratch[attention->shares > 1 ? task : (size_t)worker];
    struct scratch *scratch = *slot;
    size_t row = task / attention->shares, share = task % attention->shares,
           used = (size_t)problem->topk;
    const int32_t *indices = attention->call->buffers->indices + row * used;
    while (used && !dsa_attends(problem, indices[used - 1]))
        used--;
    const int32_t *next = indices + used * share / attention->shares,
                  *end = indices + used * (share + 1) / attention->shares;
    const uint8_t *cache = dsa_cache_of(problem, attention->call->buffers, row);
    begin_row(attention, row, scratch);
    while (next < end) {
        size_t count = 0;
        for (size_t more; count < BLOCK && next < end; count += more) {
            more = gather(problem, cache, &next, end, &scratch->keys[count]);
            for (size_t panel = 0; panel < attention->panels; panel++)
                add_logits(scratch, panel, count);
        }
        for (size_t head = 0; count && head < attention->panels * PANEL; head += 8)
            weigh(scratch, head, count);
        for (size_t dim = 0; count && dim < DSA_LATENT; dim += TILE_ROWS)
            for (size_t panel = 0; panel < attention->panels; panel++)
                add_values(scratch, panel, dim, count);
    }
    for (size_t head = 0; attention->shares == 1 && head < attention->panels * PANEL; head += 8)
        finish_heads(attention, row, head, slot);
}

static void merge_panel(void *context, size_t task, int worker)
{
    const struct attention *attention = context;
    size_t row = task / attention->panels, head = task % attention->panels * PANEL;
    finish_heads(attention, row, head, attention->call->scratch + row * attention->shares);
    finish_heads(attention, row, head + 8, attention->call->scratch + row * attention->shares);
}

void fak_avx2_attention(struct fak_dsa_call *call)
{
    size_t rows = dsa_rows(call->problem), shares = (size_t)call->threads / rows,
           blocks = (size_t)call->problem->topk / BLOCK;
    shares = shares < blocks ? shares : blocks;
    struct attention attention = {call, shares ? shares : 1, (size_t)call->problem->heads / PANEL};
    fak_pool_run(call->pool, rows * attention.shares, attend_share, &attention);
    if (attention.shares > 1)
        fak_pool_run(call->pool, rows * attention.panels, merge_panel, &attention);
}
#endif
