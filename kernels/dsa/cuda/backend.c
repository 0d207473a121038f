/* Which kernels make a stage, and on which buffers. No timed call finds its data in L2: the inputs
 * rotate among copies, and a sweep of other memory goes first. That also keeps the GPU busy while
 * the host queues the call, so that its time has no launch latency. */
#include <math.h>
#include <stdlib.h>

#include "kernels/dsa/cuda/driver.h"

enum {
    MOST_COPIES = 8,
    SWEEP_L2S = 2,
    COPY_L2S = 16,
    STREAM_BLOCKS = 8, /* for each processor */
    CEILING_ROUNDS = 5,
    BURN_MS = 5,
    MMA_FLOPS = 2 * 16 * 8 * 16,
};

struct cuda {
    struct fak_dsa_backend backend;
    struct fak_gpu gpu;
    bool plain;
    struct fak_dsa_buffers *host;
    struct fak_dsa_launch launch;
    void *inputs[MOST_COPIES][DSA_INPUTS];
    int copies, calls[DSA_STAGES];
};

static int clamp(double value, double most)
{
    return (int)fmax(1, fmin(value, most));
}

static int attention_parts(const struct cuda *cuda)
{
    const struct fak_dsa_problem *problem = &cuda->launch.problem;
    double blocks = (double)dsa_rows(problem) * problem->heads / DSA_TILE;
    return cuda->plain || cuda->backend.undivided
               ? 1
               : clamp(cuda->gpu.processors / blocks, ceil((double)problem->topk / DSA_TILE));
}

static bool place(struct cuda *cuda, int number, void **memory)
{
    size_t bytes = fak_dsa_buffer_bytes(&cuda->launch.problem, number);
    return fak_gpu_allocate(&cuda->gpu, bytes, memory) &&
           fak_gpu_upload(&cuda->gpu, *memory, fak_dsa_buffer(cuda->host, number), bytes);
}

static bool load(struct fak_dsa_backend *self, const struct fak_dsa_problem *problem,
                 struct fak_dsa_buffers *buffers)
{
    struct cuda *cuda = (struct cuda *)self;
    struct fak_dsa_launch *launch = &cuda->launch;
    double bytes = fak_dsa_bytes(problem), sweep_bytes = (double)SWEEP_L2S * cuda->gpu.l2_bytes;
    cuda->host = buffers;
    *launch = (struct fak_dsa_launch){*problem, .count = (size_t)sweep_bytes / 16};
    cuda->copies =
        clamp(1 + ceil(sweep_bytes / bytes), fmin(self->free_bytes / 2 / bytes, MOST_COPIES));
    bool ok = fak_gpu_allocate(&cuda->gpu, (size_t)sweep_bytes, &launch->from);
    for (int copy = 0; copy < cuda->copies; copy++)
        for (int number = 0; ok && number < DSA_INPUTS; number++)
            ok = place(cuda, number, &cuda->inputs[copy][number]);
    for (int number = DSA_INPUTS; ok && number < DSA_BUFFERS; number++) {
        void *memory = NULL;
        ok = place(cuda, number, &memory);
        fak_dsa_buffer_set(&launch->buffers, number, memory);
    }
    if (!ok || attention_parts(cuda) == 1)
        return ok;
    size_t partials = dsa_rows(problem) * (size_t)problem->heads * (size_t)attention_parts(cuda);
    void *memory = NULL;
    ok = fak_gpu_allocate(&cuda->gpu, partials * (DSA_LATENT + 1) * sizeof(float), &memory);
    launch->partial_out = memory;
    launch->partial_lse = ok ? launch->partial_out + partials * DSA_LATENT : NULL;
    return ok;
}

static void unload(struct fak_dsa_backend *self)
{
    struct cuda *cuda = (struct cuda *)self;
    for (int copy = 0; copy < MOST_COPIES; copy++) {
        for (int number = 0; number < DSA_INPUTS; number++) {
            fak_gpu_release(&cuda->gpu, cuda->inputs[copy][number]);
            cuda->inputs[copy][number] = NULL;
        }
    }
    for (int number = DSA_INPUTS; number < DSA_BUFFERS; number++)
        fak_gpu_release(&cuda->gpu, fak_dsa_buffer(&cuda->launch.buffers, number));
    fak_gpu_release(&cuda->gpu, cuda->launch.partial_out);
    fak_gpu_release(&cuda->gpu, cuda->launch.from);
    cuda->launch = (struct fak_dsa_launch){0};
}

static struct fak_gpu_kernel streaming(const struct cuda *cuda, const char *name)
{
    return (struct fak_gpu_kernel){name, (size_t)cuda->gpu.processors * STREAM_BLOCKS,
                                   DSA_STREAM_THREADS};
}

/* Enough blocks for several waves, each with enough keys to repay loading the query. */
static struct fak_gpu_kernel indexer_kernel(struct cuda *cuda)
{
    const struct fak_dsa_problem *problem = &cuda->launch.problem;
    cuda->launch.parts = clamp(ceil(16.0 * cuda->gpu.processors / (double)dsa_rows(problem)),
                               cuda->backend.undivided ? 1 : ceil(problem->context / 256.0));
    size_t blocks = dsa_rows(problem) * (size_t)cuda->launch.parts;
    if (cuda->plain)
        return (struct fak_gpu_kernel){"indexer_plain", blocks, DSA_PLAIN_THREADS,
                                       (unsigned)problem->index_heads * DSA_INDEX_DIM * 4};
    return (struct fak_gpu_kernel){problem->index_heads == 32 ? "indexer_mma_32" : "indexer_mma_64",
                                   blocks, DSA_INDEXER_THREADS};
}

static struct fak_gpu_kernel topk_kernel(struct cuda *cuda)
{
    const struct fak_dsa_problem *problem = &cuda->launch.problem;
    cuda->launch.holds_row = problem->context <= DSA_TOPK_MOST_HELD &&
                             4 * (DSA_TOPK_WORDS + problem->context) <= cuda->gpu.shared_bytes;
    unsigned words = DSA_TOPK_WORDS + (cuda->launch.holds_row ? (unsigned)problem->context : 0);
    return (struct fak_gpu_kernel){"topk_select", dsa_rows(problem), DSA_TOPK_THREADS, 4 * words};
}

static size_t attention_kernels(struct cuda *cuda, struct fak_gpu_kernel *kernels)
{
    const struct fak_dsa_problem *problem = &cuda->launch.problem;
    size_t heads = dsa_rows(problem) * (size_t)problem->heads;
    cuda->launch.parts = attention_parts(cuda);
    kernels[0] = cuda->plain
                     ? (struct fak_gpu_kernel){"attention_plain", heads, DSA_PLAIN_THREADS,
                                               4 * DSA_PLAIN_THREADS}
                     : (struct fak_gpu_kernel){problem->prefill ? "attention_mma_prefill"
                                                                : "attention_mma_decode",
                                               heads / DSA_TILE * (size_t)cuda->launch.parts,
                                               DSA_ATTENTION_THREADS, DSA_ATTENTION_SHARED_BYTES};
    kernels[1] = (struct fak_gpu_kernel){"attention_merge", heads, DSA_PLAIN_THREADS};
    return cuda->launch.parts > 1 ? 2 : 1;
}

static bool run(struct fak_dsa_backend *self, enum fak_dsa_stage stage, double *ms)
{
    struct cuda *cuda = (struct cuda *)self;
    struct fak_gpu_kernel kernels[3] = {streaming(cuda, "stream_read")};
    size_t count = 1;
    int copy = cuda->calls[stage]++ % cuda->copies;
    for (int number = 0; number < DSA_INPUTS; number++)
        fak_dsa_buffer_set(&cuda->launch.buffers, number, cuda->inputs[copy][number]);
    if (stage == DSA_ATTENTION)
        count = attention_kernels(cuda, kernels + 1);
    else
        kernels[1] = stage == DSA_INDEXER ? indexer_kernel(cuda) : topk_kernel(cuda);
    return fak_gpu_run(&cuda->gpu, kernels, 1 + count, 1, &cuda->launch, ms);
}

static bool fetch(struct fak_dsa_backend *self)
{
    struct cuda *cuda = (struct cuda *)self;
    bool ok = true;
    for (int number = DSA_INPUTS; ok && number < DSA_BUFFERS; number++)
        ok = fak_gpu_download(&cuda->gpu, fak_dsa_buffer(cuda->host, number),
                              fak_dsa_buffer(&cuda->launch.buffers, number),
                              fak_dsa_buffer_bytes(&cuda->launch.problem, number));
    return ok;
}

static bool least_ms(struct cuda *cuda, struct fak_gpu_kernel kernel,
                     const struct fak_dsa_launch *launch, double *least)
{
    *least = INFINITY;
    for (int round = 0; round < CEILING_ROUNDS; round++) {
        double ms;
        if (!fak_gpu_run(&cuda->gpu, &kernel, 1, 0, launch, &ms))
            return false;
        *least = fmin(*least, ms);
    }
    return true;
}

static bool measure_ceilings(struct fak_dsa_backend *self, struct fak_dsa_ceilings *ceilings)
{
    struct cuda *cuda = (struct cuda *)self;
    size_t bytes = (size_t)COPY_L2S * (size_t)cuda->gpu.l2_bytes;
    struct fak_dsa_launch launch = {.count = bytes / 16};
    struct fak_gpu_kernel burn = streaming(cuda, "burn_mma");
    double ms = NAN, lane_flops = (double)MMA_FLOPS / DSA_WARP;
    bool ok = fak_gpu_allocate(&cuda->gpu, bytes, &launch.from) &&
              fak_gpu_allocate(&cuda->gpu, bytes, &launch.to) &&
              least_ms(cuda, streaming(cuda, "stream_copy"), &launch, &ms);
    *ceilings = (struct fak_dsa_ceilings){.bytes_per_s = 2 * (double)bytes / ms * 1000,
                                          .instructions = "mma.sync in bf16",
                                          .unmeasured = "wgmma and FP8"};
    for (launch.count = 1; ok && (ok = least_ms(cuda, burn, &launch, &ms)) && ms < BURN_MS;)
        launch.count *= 4;
    ceilings->flops_per_s = (double)burn.blocks * burn.threads * (double)launch.count *
                            DSA_BURN_CHAINS * lane_flops / ms * 1000;
    ok &= fak_gpu_release(&cuda->gpu, launch.from);
    return fak_gpu_release(&cuda->gpu, launch.to) && ok;
}

static void close_cuda(struct fak_dsa_backend *self)
{
    fak_gpu_close(&((struct cuda *)self)->gpu);
    free(self);
}

struct fak_dsa_backend *fak_dsa_cuda(int device, bool plain)
{
    struct cuda *cuda = calloc(1, sizeof *cuda);
    if (!cuda)
        return NULL;
    cuda->backend = (struct fak_dsa_backend){.variant = plain ? "plain" : "mma",
                                             .on_gpu = true,
                                             .load = load,
                                             .run = run,
                                             .fetch = fetch,
                                             .unload = unload,
                                             .measure_ceilings = measure_ceilings,
                                             .close = close_cuda};
    cuda->plain = plain;
    fak_gpu_open(&cuda->gpu, &cuda->backend, device);
    return &cuda->backend;
}
