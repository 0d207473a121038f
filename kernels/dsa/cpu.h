/* What the CPU backend asks of a set of kernels. */
#ifndef KERNELS_DSA_CPU_H
#define KERNELS_DSA_CPU_H

#include "kernels/dsa/dsa.h"
#include "kernels/dsa/pool.h"

struct fak_dsa_call {
    const struct fak_dsa_problem *problem;
    struct fak_dsa_buffers *buffers;
    struct fak_pool *pool;
    int threads;
    void **scratch; /* for each thread, aligned to 64 */
};

struct fak_dsa_kernels {
    const char *name, *instructions; /* for the option, and for a reader */
    bool (*usable)(void);            /* on this processor */
    size_t (*scratch_bytes)(const struct fak_dsa_problem *problem);
    void (*stages[DSA_STAGES])(struct fak_dsa_call *call);
    /* Keeps one core's arithmetic as busy as these kernels could, and returns the FLOPs done. */
    double (*burn)(void);
};

extern const struct fak_dsa_kernels fak_dsa_portable_kernels, fak_dsa_avx2_kernels,
    fak_dsa_avx512_kernels, fak_dsa_avx512_bf16_kernels;

#endif
