/* The one matrix product under both matrix stages, and the decoding that feeds it. Only x86-64
 * compiles this folder, and only a processor that was asked runs it. */
#ifndef KERNELS_DSA_AVX2_TILE_H
#define KERNELS_DSA_AVX2_TILE_H

#include <immintrin.h>

#include "kernels/dsa/cpu.h"

#define TUNED __attribute__((target("avx2,fma,f16c,popcnt")))
#define TUNED_INLINE static inline __attribute__((always_inline)) TUNED
#define EACH_ROW(row) _Pragma("GCC unroll 6") for (size_t row = 0; (row) < TILE_ROWS; (row)++)

/* Twelve accumulators hide the latency of two FMA units, and leave four registers for operands. */
enum {
    TILE_ROWS = 6,
    PANEL = 16, /* heads */
};

struct tile {
    __m256 low[TILE_ROWS], high[TILE_ROWS];
};

TUNED_INLINE void tile_clear(struct tile *sums)
{
    EACH_ROW(row)
    sums->low[row] = sums->high[row] = _mm256_setzero_ps();
}

/* sums[row][head] += a[row * a_row + step * a_step] * panel[step][head], over all steps. */
TUNED_INLINE void tile_multiply(struct tile *sums, const float *a, size_t a_row, size_t a_step,
                                const float *panel, size_t steps)
{
#pragma GCC unroll 4
    for (; steps; steps--, a += a_step, panel += PANEL) {
        __m256 low = _mm256_load_ps(panel), high = _mm256_load_ps(panel + 8);
        EACH_ROW(row)
        {
            __m256 factor = _mm256_set1_ps(a[row * a_row]);
            sums->low[row] = _mm256_fmadd_ps(factor, low, sums->low[row]);
            sums->high[row] = _mm256_fmadd_ps(factor, high, sums->high[row]);
        }
    }
}

/* An e4m3 with a zero put before its exponent is the half float of 1/256 its value, also when it is
 * subnormal. */
#define E4M3_AS_HALF 256.0F

TUNED_INLINE void e4m3_decode_16(const uint8_t *codes, __m256 *first, __m256 *second)
{
    __m256i widened = _mm256_cvtepi8_epi16(_mm_loadu_si128((const __m128i *)codes));
    __m256i halves = _mm256_andnot_si256(_mm256_set1_epi16(0x4000), _mm256_slli_epi16(widened, 7));
    *first = _mm256_cvtph_ps(_mm256_castsi256_si128(halves));
    *second = _mm256_cvtph_ps(_mm256_extracti128_si256(halves, 1));
}

TUNED_INLINE void transpose_8(__m256 rows[8])
{
    __m256 pairs[8], fours[8];
#pragma GCC unroll 4
    for (int i = 0; i < 8; i += 2) {
        pairs[i] = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
        pairs[i + 1] = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
    }
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
        int from = i / 2 * 4 + i % 2;
        fours[2 * i] = _mm256_shuffle_ps(pairs[from], pairs[from + 2], 0x44);
        fours[2 * i + 1] = _mm256_shuffle_ps(pairs[from], pairs[from + 2], 0xEE);
    }
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
        rows[i] = _mm256_permute2f128_ps(fours[i], fours[i + 4], 0x20);
        rows[i + 4] = _mm256_permute2f128_ps(fours[i], fours[i + 4], 0x31);
    }
}

size_t fak_avx2_indexer_scratch(void);
size_t fak_avx2_topk_scratch(const struct fak_dsa_problem *problem);
size_t fak_avx2_attention_scratch(void);
void fak_avx2_indexer(struct fak_dsa_call *call);
void fak_avx2_topk(struct fak_dsa_call *call);
void fak_avx2_attention(struct fak_dsa_call *call);

#endif
