/* Six keys at a time are decoded, and then multiplied with every head. The query stays in L1. */
#include "kernels/dsa/cpu.h"

#ifdef __x86_64__
#include <math.h>

#include "kernels/dsa/avx2/tile.h"

enum {
    STRETCH = 64 * TILE_ROWS, /* keys in a task */
    AHEAD = 4 * TILE_ROWS,    /* keys fetched early */
};

struct scratch {
    float panels[DSA_MOST_INDEX_HEADS / PANEL][DSA_INDEX_DIM][PANEL];
    float keys[TILE_ROWS][DSA_INDEX_DIM];
    float shares[TILE_ROWS][8]; /* of each key's score */
    size_t row;                 /* whose query the panels hold */
};

size_t fak_avx2_indexer_scratch(void)
{
    return sizeof(struct scratch);
}

static size_t stretches_of(const struct fak_dsa_problem *problem)
{
    return (dsa_score_stride(problem) + STRETCH - 1) / STRETCH;
}

TUNED static void pack_query(const struct fak_dsa_call *call, size_t row, struct scratch *scratch)
{
    size_t heads = (size_t)call->problem->index_heads;
    const uint8_t *codes = call->buffers->index_q + row * heads * DSA_INDEX_DIM;
    for (size_t head = 0; head < heads; head += 8) {
        for (size_t dim = 0; dim < DSA_INDEX_DIM; dim += 16) {
            __m256 block[2][8];
            for (size_t i = 0; i < 8; i++)
                e4m3_decode_16(codes + (head + i) * DSA_INDEX_DIM + dim, &block[0][i],
                               &block[1][i]);
            transpose_8(block[0]);
            transpose_8(block[1]);
            for (size_t i = 0; i < 16; i++)
                _mm256_store_ps(&scratch->panels[head / PANEL][dim + i][head % PANEL],
                                block[i / 8][i % 8]);
        }
    }
    scratch->row = row;
}

TUNED_INLINE void decode_key(const uint8_t *codes, float *key)
{
    __builtin_prefetch(codes + AHEAD * DSA_INDEX_DIM);
    __builtin_prefetch(codes + AHEAD * DSA_INDEX_DIM + 64);
#pragma GCC unroll 8
    for (size_t dim = 0; dim < DSA_INDEX_DIM; dim += 16) {
        __m256 first, second;
        e4m3_decode_16(codes + dim, &first, &second);
        _mm256_store_ps(key + dim, first);
        _mm256_store_ps(key + dim + 8, second);
    }
}

TUNED_INLINE void add_panel(struct scratch *scratch, size_t panel, const float *weights)
{
    struct tile sums;
    tile_clear(&sums);
    tile_multiply(&sums, scratch->keys[0], DSA_INDEX_DIM, 1, scratch->panels[panel][0],
                  DSA_INDEX_DIM);
    __m256 zero = _mm256_setzero_ps();
    EACH_ROW(key)
    {
        __m256 share = panel ? _mm256_load_ps(scratch->shares[key]) : zero;
        share =
            _mm256_fmadd_ps(_mm256_max_ps(sums.low[key], zero), _mm256_loadu_ps(weights), share);
        share = _mm256_fmadd_ps(_mm256_max_ps(sums.high[key], zero), _mm256_loadu_ps(weights + 8),
                                share);
        _mm256_store_ps(scratch->shares[key], share);
    }
}

TUNED_INLINE void sum_shares(const struct scratch *scratch, float totals[8])
{
    __m256 pairs[3];
    for (size_t i = 0; i < 3; i++)
        pairs[i] = _mm256_hadd_ps(_mm256_load_ps(scratch->shares[2 * i]),
                                  _mm256_load_ps(scratch->shares[2 * i + 1]));
    __m256 first = _mm256_hadd_ps(pairs[0], pairs[1]), last = _mm256_hadd_ps(pairs[2], pairs[2]);
    __m256 sums = _mm256_add_ps(_mm256_permute2f128_ps(first, last, 0x20),
                                _mm256_permute2f128_ps(first, last, 0x31));
    _mm256_storeu_ps(totals, _mm256_mul_ps(sums, _mm256_set1_ps(E4M3_AS_HALF * E4M3_AS_HALF)));
}

TUNED static void score_stretch(void *context, size_t task, int worker)
{
    const struct fak_dsa_call *call = context;
    const struct fak_dsa_problem *problem = call->problem;
    struct scratch *scratch = call->scratch[worker];
    size_t row = task / stretches_of(problem), from = task % stretches_of(problem) * STRETCH;
    size_t stride = dsa_score_stride(problem), visible = (size_t)dsa_visible(problem, row);
    size_t end = from + STRETCH < stride ? from + STRETCH : stride,
           to = end < visible ? end : visible;
    const uint8_t *pages = dsa_pages_of(problem, call->buffers, row);
    const float *weights = call->buffers->weights + row * (size_t)problem->index_heads;
    float *scores = call->buffers->scores + row * stride;
    if (from < to && scratch->row != row)
        pack_query(call, row, scratch);
    for (size_t token = from; token < to; token += TILE_ROWS) {
        float totals[8];
        for (size_t i = 0; i < TILE_ROWS; i++)
            decode_key(dsa_key(pages, token + i < to ? token + i : token), scratch->keys[i]);
        for (size_t panel = 0; panel < (size_t)problem->index_heads / PANEL; panel++)
            add_panel(scratch, panel, weights + panel * PANEL);
        sum_shares(scratch, totals);
        for (size_t i = 0; i < TILE_ROWS && token + i < to; i++)
            scores[token + i] = totals[i] * dsa_key_scale(pages, token + i);
    }
    for (size_t token = from > to ? from : to; token < end; token++)
        scores[token] = -INFINITY;
}

void fak_avx2_indexer(struct fak_dsa_call *call)
{
    for (int i = 0; i < call->threads; i++)
        ((struct scratch *)call->scratch[i])->row = SIZE_MAX;
    fak_pool_run(call->pool, dsa_rows(call->problem) * stretches_of(call->problem), score_stretch,
                 call);
}
#endif
