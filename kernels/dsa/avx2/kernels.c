#include "kernels/dsa/cpu.h"

#ifdef __x86_64__
#include "kernels/dsa/avx2/tile.h"

enum {
    BURN_STEPS = 1 << 17
};

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

static size_t scratch_bytes(const struct fak_dsa_problem *problem)
{
    return larger(larger(fak_avx2_indexer_scratch(), fak_avx2_attention_scratch()),
                  fak_avx2_topk_scratch(problem));
}

/* Independent FMAs on registers alone. */
TUNED static double burn(void)
{
    volatile float opaque = 0.5F;
    __m256 factor = _mm256_set1_ps(opaque);
    struct tile sums;
    EACH_ROW(row)
    {
        sums.low[row] = _mm256_set1_ps(opaque);
        sums.high[row] = _mm256_set1_ps(opaque);
    }
    for (int step = 0; step < BURN_STEPS; step++) {
        EACH_ROW(row)
        {
            sums.low[row] = _mm256_fmadd_ps(factor, factor, sums.low[row]);
            sums.high[row] = _mm256_fmadd_ps(factor, factor, sums.high[row]);
        }
    }
    EACH_ROW(row)
    opaque = _mm256_cvtss_f32(_mm256_add_ps(sums.low[row], sums.high[row]));
    return 2.0 * TILE_ROWS * PANEL * BURN_STEPS;
}

/* Every processor with these two has F16C and POPCNT. */
const struct fak_dsa_kernels *fak_dsa_avx2_kernels(void)
{
    static const struct fak_dsa_kernels kernels = {
        "avx2", scratch_bytes, {fak_avx2_indexer, fak_avx2_topk, fak_avx2_attention}, burn};
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? &kernels : NULL;
}
#else
const struct fak_dsa_kernels *fak_dsa_avx2_kernels(void)
{
    return NULL;
}
#endif
