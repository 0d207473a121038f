/* What all kernels for x86-64 share. Each instruction set's file runs only on a processor that was
 * asked, and every one of those has AVX2. */
#ifndef KERNELS_DSA_X86_X86_H
#define KERNELS_DSA_X86_X86_H

#include <immintrin.h>

#include "kernels/dsa/cpu.h"

#define AVX2_FEATURES "avx2,fma,f16c,popcnt"
#define AVX2 __attribute__((target(AVX2_FEATURES)))
#define AVX2_INLINE static inline __attribute__((always_inline)) AVX2

/* For a file that names its FEATURES. */
#define TUNED __attribute__((target(FEATURES)))
#define TUNED_INLINE static inline __attribute__((always_inline)) TUNED

/* An e4m3 with a zero put before its exponent is the half float of 1/256 its value, also when it is
 * subnormal. */
#define E4M3_AS_HALF 256.0F

AVX2_INLINE void transpose_8(__m256 rows[8])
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

/* topk.c. It is a small part of the time, so every instruction set takes it as it is. */
size_t fak_x86_topk_scratch(const struct fak_dsa_problem *problem);
void fak_x86_topk(struct fak_dsa_call *call);

#endif
