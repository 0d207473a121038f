/* What the host and the kernels agree on. Every kernel takes one fak_dsa_launch, by value. */
#ifndef KERNELS_DSA_CUDA_LAUNCH_H
#define KERNELS_DSA_CUDA_LAUNCH_H

#include "kernels/dsa/layout.h"

struct fak_dsa_launch {
    struct fak_dsa_problem problem;
    struct fak_dsa_buffers buffers;
    int parts;          /* blocks that share a row's keys */
    bool holds_row;     /* top-k keeps the row in shared memory */
    float *partial_out; /* [row][head][part][512], when attention has several parts */
    float *partial_lse; /* [row][head][part], in base 2; -inf for an empty part */

    void *from, *to; /* for the ceilings */
    size_t count;
};

enum {
    DSA_WARP = 32,
    DSA_PLAIN_THREADS = 128,
    DSA_INDEXER_THREADS = 128,
    DSA_STREAM_THREADS = 256,

    DSA_TOPK_THREADS = 512,
    DSA_TOPK_BINS = 2048,
    DSA_TOPK_WORDS = DSA_TOPK_BINS + 4 * DSA_TOPK_THREADS / DSA_WARP, /* shared, before the ranks */
    DSA_TOPK_MOST_HELD = 49152, /* a row up to this long is read from memory only once */

    DSA_ATTENTION_THREADS = 256,
    DSA_TILE = 64,                     /* heads in a block, and keys in a step */
    DSA_TILE_STRIDE = DSA_KEY_DIM + 8, /* so that eight rows cover all banks */
    DSA_ATTENTION_SHARED_BYTES = 3 * DSA_TILE * DSA_TILE_STRIDE * 2 + 5 * DSA_TILE * 4,

    DSA_BURN_CHAINS = 8,
};

#endif
