/* The reference, shared out among threads, for processors without AVX2. */
#include "kernels/dsa/cpu.h"

enum {
    STRETCH = 1024, /* keys in a task */
    CHAINS = 32,
    BURN_STEPS = 1 << 16,
};

static size_t stretches_of(const struct fak_dsa_problem *problem)
{
    return (dsa_score_stride(problem) + STRETCH - 1) / STRETCH;
}

static void score_stretch(void *context, size_t task, int worker)
{
    const struct fak_dsa_call *call = context;
    size_t stride = dsa_score_stride(call->problem), row = task / stretches_of(call->problem);
    size_t from = task % stretches_of(call->problem) * STRETCH,
           to = from + STRETCH < stride ? from + STRETCH : stride;
    fak_dsa_reference_scores(call->problem, call->buffers, row, (int)from, (int)to,
                             call->buffers->scores + row * stride + from);
}

static void select_row(void *context, size_t row, int worker)
{
    const struct fak_dsa_call *call = context;
    const struct fak_dsa_problem *problem = call->problem;
    fak_dsa_reference_select(call->buffers->scores + row * dsa_score_stride(problem),
                             dsa_visible(problem, row), problem->topk,
                             call->buffers->indices + row * (size_t)problem->topk);
}

static void attend_heads(void *context, size_t task, int worker)
{
    const struct fak_dsa_call *call = context;
    size_t first = task * DSA_REFERENCE_HEADS, heads = (size_t)call->problem->heads;
    double out[DSA_REFERENCE_HEADS][DSA_LATENT], lse[DSA_REFERENCE_HEADS];
    fak_dsa_reference_attend(call->problem, call->buffers, first / heads, (int)(first % heads), out,
                             lse);
    for (size_t i = 0; i < DSA_REFERENCE_HEADS; i++) {
        call->buffers->lse[first + i] = (float)lse[i];
        for (size_t dim = 0; dim < DSA_LATENT; dim++)
            call->buffers->out[(first + i) * DSA_LATENT + dim] = dsa_to_bf16((float)out[i][dim]);
    }
}

static void indexer(struct fak_dsa_call *call)
{
    fak_pool_run(call->pool, dsa_rows(call->problem) * stretches_of(call->problem), score_stretch,
                 call);
}

static void topk(struct fak_dsa_call *call)
{
    fak_pool_run(call->pool, dsa_rows(call->problem), select_row, call);
}

static void attention(struct fak_dsa_call *call)
{
    fak_pool_run(call->pool,
                 dsa_rows(call->problem) * (size_t)call->problem->heads / DSA_REFERENCE_HEADS,
                 attend_heads, call);
}

static size_t scratch_bytes(const struct fak_dsa_problem *problem)
{
    return 1;
}

static double burn(void)
{
    volatile float opaque = 0.5F;
    float chains[CHAINS], factor = opaque;
    for (int i = 0; i < CHAINS; i++)
        chains[i] = opaque;
    for (int step = 0; step < BURN_STEPS; step++)
#pragma GCC unroll 32
        for (int i = 0; i < CHAINS; i++)
            chains[i] = chains[i] * factor + factor;
    for (int i = 0; i < CHAINS; i++)
        opaque = chains[i];
    return 2.0 * CHAINS * BURN_STEPS;
}

static bool usable(void)
{
    return true;
}

const struct fak_dsa_kernels fak_dsa_portable_kernels = {"reference",
                                                         "the compiler's default instructions",
                                                         usable,
                                                         scratch_bytes,
                                                         {indexer, topk, attention},
                                                         burn};
