#include "kernels/dsa/cpu.h"

#ifdef __x86_64__
#include "kernels/dsa/x86/x86.h"

#define FEATURES AVX2_FEATURES

enum {
    LANES = 8,
    TILE_ROWS = 6, /* twelve sums leave four registers for operands */
};

typedef __m256 vector;
typedef int32_t vector_bits __attribute__((vector_size(sizeof(vector))));

#define splat _mm256_set1_ps
#define larger _mm256_max_ps
#define multiply_add _mm256_fmadd_ps
#define nearest_whole(a) _mm256_round_ps(a, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC)
#define folded(a) (a)

TUNED_INLINE void decode_e4m3(const uint8_t *codes, vector values[2])
{
    __m256i widened = _mm256_cvtepi8_epi16(_mm_loadu_si128((const __m128i *)codes));
    __m256i halves = _mm256_andnot_si256(_mm256_set1_epi16(0x4000), _mm256_slli_epi16(widened, 7));
    values[0] = _mm256_cvtph_ps(_mm256_castsi256_si128(halves));
    values[1] = _mm256_cvtph_ps(_mm256_extracti128_si256(halves, 1));
}

TUNED_INLINE vector decode_bf16(const uint16_t *values)
{
    return (vector)_mm256_slli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)values)),
                                     16);
}

#include "kernels/dsa/x86/floats.h"
#include "kernels/dsa/x86/kernels.h"

/* Every processor with these two has F16C and POPCNT. */
static bool usable(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

const struct fak_dsa_kernels fak_dsa_avx2_kernels = {"avx2", "AVX2 FMA", usable, KERNELS};
#endif
