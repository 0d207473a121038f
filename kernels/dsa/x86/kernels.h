/* The kernels, for the instruction set that the including file has described. See tile.h. */
#ifndef KERNELS_DSA_X86_KERNELS_H
#define KERNELS_DSA_X86_KERNELS_H

#include "kernels/dsa/x86/attention.h"
#include "kernels/dsa/x86/indexer.h"

enum {
    BURN_STEPS = 1 << 17
};

static size_t scratch_bytes(const struct fak_dsa_problem *problem)
{
    size_t topk = fak_x86_topk_scratch(problem);
    size_t others = sizeof(union {
        struct indexer_scratch indexer;
        struct attention_scratch attention;
    });
    return topk > others ? topk : others;
}

/* Independent products on registers alone. */
TUNED static double burn(void)
{
    volatile float opaque = 0.7F;
    vector word = splat(opaque);
    struct tile sums;
    EACH_ROW(row)
    {
        sums.low[row] = splat(opaque);
        sums.high[row] = splat(opaque);
    }
    for (int step = 0; step < BURN_STEPS; step++) {
        EACH_ROW(row)
        {
            sums.low[row] = dot(sums.low[row], word, word);
            sums.high[row] = dot(sums.high[row], word, word);
        }
    }
    EACH_ROW(row)
    opaque = (sums.low[row] + sums.high[row])[0];
    return 2.0 * DEPTH * TILE_ROWS * PANEL * BURN_STEPS;
}

#define KERNELS                                                                                    \
    .scratch_bytes = scratch_bytes, .stages = {indexer, fak_x86_topk, attention}, .burn = burn

#endif
