/* A GPU through the CUDA driver API, which is opened at run time. Each call returns false after
 * leaving the driver's complaint in the backend. */
#ifndef KERNELS_DSA_CUDA_DRIVER_H
#define KERNELS_DSA_CUDA_DRIVER_H

#include "kernels/dsa/cuda/launch.h"
#include "kernels/dsa/dsa.h"

struct fak_gpu {
    struct fak_dsa_backend *backend;
    int processors, l2_bytes, shared_bytes; /* the last is the most for a block */
    int device;
    void *context, *module, *start, *end;
};

struct fak_gpu_kernel {
    const char *name;
    size_t blocks;
    unsigned threads, shared_bytes;
};

/* Fills in the backend's device and memory. Close it even if the backend then has an error. */
void fak_gpu_open(struct fak_gpu *gpu, struct fak_dsa_backend *backend, int device);
void fak_gpu_close(struct fak_gpu *gpu);

bool fak_gpu_allocate(struct fak_gpu *gpu, size_t bytes, void **memory); /* zeroed */
bool fak_gpu_release(struct fak_gpu *gpu, void *memory);                 /* which may be NULL */
bool fak_gpu_upload(struct fak_gpu *gpu, void *to, const void *from, size_t bytes);
bool fak_gpu_download(struct fak_gpu *gpu, void *to, const void *from, size_t bytes);

/* Runs the kernels in turn, and times all but the first `untimed` between two events. */
bool fak_gpu_run(struct fak_gpu *gpu, const struct fak_gpu_kernel *kernels, size_t count,
                 size_t untimed, const struct fak_dsa_launch *launch, double *ms);

#endif
