/* One layer's call of DeepSeek Sparse Attention, and where its numbers lie. The host and the GPU
 * both compile this. */
#ifndef KERNELS_DSA_LAYOUT_H
#define KERNELS_DSA_LAYOUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __CUDACC__
#define DSA_INLINE static inline __host__ __device__
#else
#define DSA_INLINE static inline
#endif

enum {
    DSA_INDEX_DIM = 128,
    DSA_PAGE_KEYS = 64, /* a page has the e4m3 of so many indexer keys, and then a float for each */
    DSA_PAGE_BYTES = DSA_PAGE_KEYS * (DSA_INDEX_DIM + 4),

    DSA_LATENT = 512, /* the start of a key, which is also its value */
    DSA_ROPE = 64,
    DSA_KEY_DIM = DSA_LATENT + DSA_ROPE,
    DSA_GROUP = 128,                                         /* e4m3 values under one scale */
    DSA_ROPE_AT = DSA_LATENT + 4 * (DSA_LATENT / DSA_GROUP), /* bytes: after those and the scales */
    DSA_DECODE_ROW_BYTES = DSA_ROPE_AT + 2 * DSA_ROPE,
    DSA_PREFILL_ROW_BYTES = 2 * DSA_KEY_DIM, /* all bf16 */

    DSA_MOST_INDEX_HEADS = 64,
    DSA_MOST_HEADS = 128,
};

/* `batch` sequences of `context` tokens, whose last `queries` tokens ask. Each of those is a row.
 */
struct fak_dsa_problem {
    int heads;       /* 64 or 128 */
    int index_heads; /* 32 or 64 */
    int topk;
    float scale;
    bool prefill;
    int batch, context, queries;
};

/* The inputs hold no NaN, as a quantiser never makes one of a number. */
struct fak_dsa_buffers {
    uint8_t *index_q; /* [row][index head][128] e4m3 */
    float *weights;   /* [row][index head], with the query's scale folded in */
    uint8_t *index_k; /* [sequence][page] */
    uint16_t *q;      /* [row][head][576] bf16 */
    uint8_t *kv;      /* [sequence][token] */

    float *scores;    /* [row][whole pages of tokens]; -inf where the row can't see */
    int32_t *indices; /* [row][topk]: ascending, then -1. Attention skips what is out of range */
    uint16_t *out;    /* [row][head][512] bf16 */
    float *lse;       /* [row][head]; +inf for a row that attends to nothing */
};

DSA_INLINE size_t dsa_rows(const struct fak_dsa_problem *p)
{
    return (size_t)p->batch * (size_t)p->queries;
}

DSA_INLINE int dsa_pages(const struct fak_dsa_problem *p)
{
    return (p->context + DSA_PAGE_KEYS - 1) / DSA_PAGE_KEYS;
}

DSA_INLINE size_t dsa_score_stride(const struct fak_dsa_problem *p)
{
    return (size_t)dsa_pages(p) * DSA_PAGE_KEYS;
}

/* How many tokens a row sees, its own included. */
DSA_INLINE int dsa_visible(const struct fak_dsa_problem *p, size_t row)
{
    return p->context - p->queries + (int)(row % (size_t)p->queries) + 1;
}

DSA_INLINE size_t dsa_row_bytes(const struct fak_dsa_problem *p)
{
    return p->prefill ? DSA_PREFILL_ROW_BYTES : DSA_DECODE_ROW_BYTES;
}

/* The first page, and the first cache row, of a row's sequence. */
DSA_INLINE const uint8_t *dsa_pages_of(const struct fak_dsa_problem *p,
                                       const struct fak_dsa_buffers *b, size_t row)
{
    return b->index_k + row / (size_t)p->queries * (size_t)dsa_pages(p) * DSA_PAGE_BYTES;
}

DSA_INLINE const uint8_t *dsa_cache_of(const struct fak_dsa_problem *p,
                                       const struct fak_dsa_buffers *b, size_t row)
{
    return b->kv + row / (size_t)p->queries * (size_t)p->context * dsa_row_bytes(p);
}

DSA_INLINE const uint8_t *dsa_key(const uint8_t *pages, size_t token)
{
    return pages + token / DSA_PAGE_KEYS * DSA_PAGE_BYTES + token % DSA_PAGE_KEYS * DSA_INDEX_DIM;
}

DSA_INLINE float dsa_key_scale(const uint8_t *pages, size_t token)
{
    const uint8_t *page = pages + token / DSA_PAGE_KEYS * DSA_PAGE_BYTES;
    return ((const float *)(page + DSA_PAGE_KEYS * DSA_INDEX_DIM))[token % DSA_PAGE_KEYS];
}

DSA_INLINE bool dsa_attends(const struct fak_dsa_problem *p, int32_t index)
{
    return index >= 0 && index < p->context;
}

union fak_dsa_word {
    uint32_t bits;
    float value;
};

DSA_INLINE float dsa_float_of(uint32_t bits)
{
    union fak_dsa_word word = {bits};
    return word.value;
}

DSA_INLINE uint32_t dsa_bits_of(float value)
{
    union fak_dsa_word word;
    word.value = value;
    return word.bits;
}

DSA_INLINE float dsa_from_bf16(uint16_t bits)
{
    return dsa_float_of((uint32_t)bits << 16);
}

DSA_INLINE uint16_t dsa_to_bf16(float value)
{
    uint32_t bits = dsa_bits_of(value);
    return (uint16_t)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

DSA_INLINE float dsa_from_e4m3(uint8_t code)
{
    uint32_t size = code & 0x7FU;
    float value = size < 8 ? (float)size / 512 : dsa_float_of((size << 20) + (120U << 23));
    return dsa_float_of(dsa_bits_of(value) | (code & 0x80U) << 24);
}

/* Entry `dim` of a cache row. */
DSA_INLINE float dsa_cached(const struct fak_dsa_problem *p, const uint8_t *row, int dim)
{
    if (p->prefill)
        return dsa_from_bf16(((const uint16_t *)row)[dim]);
    if (dim >= DSA_LATENT)
        return dsa_from_bf16(((const uint16_t *)(row + DSA_ROPE_AT))[dim - DSA_LATENT]);
    return dsa_from_e4m3(row[dim]) * ((const float *)(row + DSA_LATENT))[dim / DSA_GROUP];
}

/* An integer in the order of the scores, with -0 as +0. It is 0 for -inf and NaN, which are never
 * selected. */
DSA_INLINE uint32_t dsa_rank_of(float score)
{
    uint32_t bits = dsa_bits_of(score + 0.0F);
    return score >= -0x1.fffffep127F ? bits ^ ((uint32_t)((int32_t)bits >> 31) | 0x80000000U) : 0;
}

#endif
