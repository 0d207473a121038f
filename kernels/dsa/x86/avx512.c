#include "kernels/dsa/cpu.h"

#ifdef __x86_64__
#define FEATURES AVX512_FEATURES
#include "kernels/dsa/x86/avx512.h"

TUNED_INLINE vector decode_bf16(const uint16_t *values)
{
    return (vector)_mm512_slli_epi32(
        _mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)values)), 16);
}

#include "kernels/dsa/x86/floats.h"
#include "kernels/dsa/x86/kernels.h"

const struct fak_dsa_kernels fak_dsa_avx512_kernels = {"avx512", "AVX-512 FMA", has_avx512,
                                                       KERNELS};
#endif
