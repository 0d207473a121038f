/* A tile's keys are decoded, and then multiplied with every head. The query stays in L1. */
#ifndef KERNELS_DSA_X86_INDEXER_H
#define KERNELS_DSA_X86_INDEXER_H

#include <math.h>

#include "kernels/dsa/x86/tile.h"

enum {
    STRETCH = 128 * TILE_ROWS, /* keys in a task */
    AHEAD = 4 * TILE_ROWS,     /* keys fetched early */
    INDEX_WORDS = DSA_INDEX_DIM / DEPTH,
};

struct indexer_scratch {
    float panels[DSA_MOST_INDEX_HEADS / PANEL][INDEX_WORDS][PANEL];
    float keys[8][INDEX_WORDS];
    float shares[TILE_ROWS][LANES]; /* of each key's score */
    size_t row;                     /* whose query the panels hold */
};

static size_t stretches_of(const struct fak_dsa_problem *problem)
{
    return (dsa_score_stride(problem) + STRETCH - 1) / STRETCH;
}

TUNED_INLINE void decode_key(const uint8_t *codes, float *key)
{
    __builtin_prefetch(codes + AHEAD * DSA_INDEX_DIM);
    __builtin_prefetch(codes + AHEAD * DSA_INDEX_DIM + 64);
#pragma GCC unroll 8
    for (size_t dim = 0; dim < DSA_INDEX_DIM; dim += PANEL) {
        vector values[2];
        decode_e4m3(codes + dim, values);
        store_words(key + dim / DEPTH, values);
    }
}

TUNED static void pack_query(const struct fak_dsa_call *call, size_t row,
                             struct indexer_scratch *scratch)
{
    size_t heads = (size_t)call->problem->index_heads;
    const uint8_t *codes = call->buffers->index_q + row * heads * DSA_INDEX_DIM;
    for (size_t head = 0; head < heads; head += 8) {
        for (size_t i = 0; i < 8; i++)
            decode_key(codes + (head + i) * DSA_INDEX_DIM, scratch->keys[i]);
        panel_take_heads(&scratch->panels[head / PANEL][0][head % PANEL], scratch->keys[0],
                         INDEX_WORDS, INDEX_WORDS);
    }
    scratch->row = row;
}

TUNED_INLINE void add_panel(struct indexer_scratch *scratch, size_t panel, const float *weights)
{
    struct tile sums;
    tile_clear(&sums);
    tile_multiply(&sums, scratch->keys[0], INDEX_WORDS, 1, scratch->panels[panel][0], INDEX_WORDS);
    vector zero = splat(0);
    EACH_ROW(key)
    {
        vector share = panel ? VECTOR_AT(scratch->shares[key]) : zero;
        share = multiply_add(larger(sums.low[key], zero), VECTOR_AT(weights), share);
        share = multiply_add(larger(sums.high[key], zero), VECTOR_AT(weights + LANES), share);
        VECTOR_AT(scratch->shares[key]) = share;
    }
}

TUNED_INLINE void sum_shares(const struct indexer_scratch *scratch, float totals[8])
{
    __m256 pairs[4] = {0};
#pragma GCC unroll 4
    for (size_t i = 0; i < TILE_ROWS / 2; i++)
        pairs[i] = _mm256_hadd_ps(folded(VECTOR_AT(scratch->shares[2 * i])),
                                  folded(VECTOR_AT(scratch->shares[2 * i + 1])));
    __m256 first = _mm256_hadd_ps(pairs[0], pairs[1]), last = _mm256_hadd_ps(pairs[2], pairs[3]);
    __m256 sums = _mm256_add_ps(_mm256_permute2f128_ps(first, last, 0x20),
                                _mm256_permute2f128_ps(first, last, 0x31));
    _mm256_storeu_ps(totals, _mm256_mul_ps(sums, _mm256_set1_ps(E4M3_AS_HALF * E4M3_AS_HALF)));
}

TUNED static void score_stretch(void *context, size_t task, int worker)
{
    const struct fak_dsa_call *call = context;
    const struct fak_dsa_problem *problem = call->problem;
    struct indexer_scratch *scratch = call->scratch[worker];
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

static void indexer(struct fak_dsa_call *call)
{
    for (int i = 0; i < call->threads; i++)
        ((struct indexer_scratch *)call->scratch[i])->row = SIZE_MAX;
    fak_pool_run(call->pool, dsa_rows(call->problem) * stretches_of(call->problem), score_stretch,
                 call);
}

#endif
