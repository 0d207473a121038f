/* Vectors of 512 bits, for operands of either type. See tile.h. */
#ifndef KERNELS_DSA_X86_AVX512_H
#define KERNELS_DSA_X86_AVX512_H

#include "kernels/dsa/x86/x86.h"

#define AVX512_FEATURES AVX2_FEATURES ",avx512f,avx512bw,avx512dq"

enum {
    LANES = 16,
    TILE_ROWS = 8,
};

typedef __m512 vector;
typedef int32_t vector_bits __attribute__((vector_size(sizeof(vector))));

#define splat _mm512_set1_ps
#define larger _mm512_max_ps
#define multiply_add _mm512_fmadd_ps
#define nearest_whole(a) _mm512_roundscale_ps(a, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC)

static bool has_avx512(void)
{
    return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
}

TUNED_INLINE __m256 folded(vector a)
{
    return _mm512_castps512_ps256(a) + (__m256)_mm512_extracti64x4_epi64((__m512i)a, 1);
}

TUNED_INLINE void decode_e4m3(const uint8_t *codes, vector values[2])
{
    __m512i widened = _mm512_cvtepi8_epi16(_mm256_loadu_si256((const __m256i *)codes));
    __m512i halves = _mm512_andnot_si512(_mm512_set1_epi16(0x4000), _mm512_slli_epi16(widened, 7));
    values[0] = _mm512_cvtph_ps(_mm512_castsi512_si256(halves));
    values[1] = _mm512_cvtph_ps(_mm512_extracti64x4_epi64(halves, 1));
}

#endif
