/* Operands are bf16, two to a word. That is exact for the indexer. Attention rounds its scaled
 * cache and its weights, as FlashMLA does. */
#include "kernels/dsa/cpu.h"

#ifdef __x86_64__
#define FEATURES AVX512_FEATURES ",avx512bf16"
#include "kernels/dsa/x86/avx512.h"

#define DEPTH 2

/* For a permutation that puts each bf16 from `first` on beside the one `apart` places later. */
TUNED_INLINE __m512i side_by_side(int first, int apart)
{
    vector_bits places =
        (vector_bits){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} + first;
    return (__m512i)(places | (places + apart) << 16);
}

TUNED_INLINE vector dot(vector sums, vector a, vector b)
{
    return _mm512_dpbf16_ps(sums, (__m512bh)a, (__m512bh)b);
}

TUNED_INLINE void store_words(float *words, const vector values[2])
{
    *(vector *)words = (vector)_mm512_cvtne2ps_pbh(values[1], values[0]);
}

TUNED_INLINE void copy_bf16(float *words, const uint16_t *values)
{
    *(vector *)words = (vector)_mm512_loadu_si512(values);
}

TUNED_INLINE vector word_across(const vector rows[2])
{
    return (vector)_mm512_permutexvar_epi16(side_by_side(0, LANES),
                                            (__m512i)_mm512_cvtne2ps_pbh(rows[1], rows[0]));
}

TUNED_INLINE void transpose_words(float *to, const float *from, const float *next)
{
    __m512i first = _mm512_load_si512(from), second = _mm512_load_si512(next);
    *(vector *)to = (vector)_mm512_permutex2var_epi16(first, side_by_side(0, 2 * LANES), second);
    *(vector *)(to + LANES) =
        (vector)_mm512_permutex2var_epi16(first, side_by_side(LANES, 2 * LANES), second);
}

#include "kernels/dsa/x86/kernels.h"

static bool usable(void)
{
    return has_avx512() && __builtin_cpu_supports("avx512bf16");
}

const struct fak_dsa_kernels fak_dsa_avx512_bf16_kernels = {"avx512-bf16", "AVX-512 BF16", usable,
                                                            KERNELS};
#endif
