#include "kernels/dsa/cuda/driver.h"

#include <dlfcn.h>
#include <limits.h>
#include <string.h>

/* DSA_FATBIN names what nvcc made of kernels.cu. */
#ifdef DSA_FATBIN
__asm__(".pushsection .rodata\n.balign 16\ndsa_fatbin:\n.incbin \"" DSA_FATBIN "\"\n.popsection");
extern __attribute__((visibility("hidden"))) const char dsa_fatbin[];
static const void *const image = dsa_fatbin;
#else
static const void *const image = NULL;
#endif

#define STAND_IN_NAME "fakrun stand-in"

enum {
    ATTRIBUTE_PROCESSORS = 16,
    ATTRIBUTE_L2_BYTES = 38,
    ATTRIBUTE_MAJOR = 75,
    ATTRIBUTE_MINOR = 76,
    ATTRIBUTE_SHARED_BYTES = 97,
    FUNCTION_MOST_SHARED_BYTES = 8,
    SHARED_BYTES_UNASKED = 48 << 10,
    HOPPER = 9,
    MOST_KERNELS = 3,
};

/* Each returns a CUresult. Handles are pointers, and a CUdeviceptr is passed as one. */
#define DRIVER_API(X)                                                                              \
    X(cuGetErrorName, (int, const char **))                                                        \
    X(cuInit, (unsigned))                                                                          \
    X(cuDeviceGet, (int *, int))                                                                   \
    X(cuDeviceGetName, (char *, int, int))                                                         \
    X(cuDeviceGetAttribute, (int *, int, int))                                                     \
    X(cuDevicePrimaryCtxRetain, (void **, int))                                                    \
    X(cuDevicePrimaryCtxRelease_v2, (int))                                                         \
    X(cuCtxSetCurrent, (void *))                                                                   \
    X(cuMemGetInfo_v2, (size_t *, size_t *))                                                       \
    X(cuModuleLoadData, (void **, const void *))                                                   \
    X(cuModuleUnload, (void *))                                                                    \
    X(cuModuleGetFunction, (void **, void *, const char *))                                        \
    X(cuFuncSetAttribute, (void *, int, int))                                                      \
    X(cuMemAlloc_v2, (void **, size_t))                                                            \
    X(cuMemFree_v2, (void *))                                                                      \
    X(cuMemsetD8_v2, (void *, unsigned char, size_t))                                              \
    X(cuMemcpyHtoD_v2, (void *, const void *, size_t))                                             \
    X(cuMemcpyDtoH_v2, (void *, const void *, size_t))                                             \
    X(cuEventCreate, (void **, unsigned))                                                          \
    X(cuEventDestroy_v2, (void *))                                                                 \
    X(cuEventRecord, (void *, void *))                                                             \
    X(cuEventSynchronize, (void *))                                                                \
    X(cuEventElapsedTime, (float *, void *, void *))                                               \
    X(cuLaunchKernel, (void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,         \
                       unsigned, void *, void **, void **))

static struct {
#define DECLARE(name, parameters) int(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    DRIVER_API(DECLARE)
} driver;

#define CALL(name, ...) succeeded(gpu, #name, driver.name(__VA_ARGS__))

static bool succeeded(struct fak_gpu *gpu, const char *call, int result)
{
    const char *name = NULL;
    if (result == 0)
        return true;
    return fak_dsa_fail(gpu->backend, "%s returned %d (%s)", call, result,
                        driver.cuGetErrorName(result, &name) == 0 ? name : "unknown");
}

static void *find_call(void *library, const char *name, const char **lacking)
{
    void *call = dlsym(library, name);
    if (!call)
        *lacking = name;
    return call;
}

static bool open_library(struct fak_gpu *gpu)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    const char *lacking = NULL;
    if (!library) {
        fak_dsa_fail(gpu->backend, "there is no CUDA driver (libcuda.so.1)");
        return false;
    }
#define FIND(name, parameters) driver.name = find_call(library, #name, &lacking);
    DRIVER_API(FIND)
    if (lacking)
        fak_dsa_fail(gpu->backend, "the CUDA driver lacks %s; install a newer one", lacking);
    return !lacking;
}

static bool find_device(struct fak_gpu *gpu, int ordinal)
{
    char *name = gpu->backend->device;
    int major = 0, minor = 0;
    if (!CALL(cuInit, 0) || !CALL(cuDeviceGet, &gpu->device, ordinal) ||
        !CALL(cuDeviceGetName, name, sizeof gpu->backend->device - 1, gpu->device) ||
        !CALL(cuDeviceGetAttribute, &major, ATTRIBUTE_MAJOR, gpu->device) ||
        !CALL(cuDeviceGetAttribute, &minor, ATTRIBUTE_MINOR, gpu->device) ||
        !CALL(cuDeviceGetAttribute, &gpu->processors, ATTRIBUTE_PROCESSORS, gpu->device) ||
        !CALL(cuDeviceGetAttribute, &gpu->l2_bytes, ATTRIBUTE_L2_BYTES, gpu->device) ||
        !CALL(cuDeviceGetAttribute, &gpu->shared_bytes, ATTRIBUTE_SHARED_BYTES, gpu->device))
        return false;
    gpu->backend->emulated = strncmp(name, STAND_IN_NAME, strlen(STAND_IN_NAME)) == 0;
    if (major < HOPPER)
        return fak_dsa_fail(gpu->backend, "%s is sm_%d%d, and the kernels need sm_90", name, major,
                            minor);
    return image ||
           fak_dsa_fail(gpu->backend,
                        "this build has no CUDA kernels; build again with nvcc on the PATH");
}

void fak_gpu_open(struct fak_gpu *gpu, struct fak_dsa_backend *backend, int device)
{
    size_t free_bytes = 0, total_bytes = 0;
    *gpu = (struct fak_gpu){backend};
    if (open_library(gpu) && find_device(gpu, device) &&
        CALL(cuDevicePrimaryCtxRetain, &gpu->context, gpu->device) &&
        CALL(cuCtxSetCurrent, gpu->context) && CALL(cuModuleLoadData, &gpu->module, image) &&
        CALL(cuEventCreate, &gpu->start, 0) && CALL(cuEventCreate, &gpu->end, 0) &&
        CALL(cuMemGetInfo_v2, &free_bytes, &total_bytes)) {
        backend->free_bytes = (double)free_bytes;
        backend->busy_share = 1 - (double)free_bytes / (double)total_bytes;
    }
}

/* Letting go of the context also clears a fault that a kernel left in it. */
void fak_gpu_close(struct fak_gpu *gpu)
{
    if (gpu->start)
        CALL(cuEventDestroy_v2, gpu->start);
    if (gpu->end)
        CALL(cuEventDestroy_v2, gpu->end);
    if (gpu->module)
        CALL(cuModuleUnload, gpu->module);
    if (gpu->context)
        CALL(cuDevicePrimaryCtxRelease_v2, gpu->device);
}

bool fak_gpu_allocate(struct fak_gpu *gpu, size_t bytes, void **memory)
{
    return CALL(cuMemAlloc_v2, memory, bytes) && CALL(cuMemsetD8_v2, *memory, 0, bytes);
}

bool fak_gpu_release(struct fak_gpu *gpu, void *memory)
{
    return !memory || CALL(cuMemFree_v2, memory);
}

bool fak_gpu_upload(struct fak_gpu *gpu, void *to, const void *from, size_t bytes)
{
    return CALL(cuMemcpyHtoD_v2, to, from, bytes);
}

bool fak_gpu_download(struct fak_gpu *gpu, void *to, const void *from, size_t bytes)
{
    return CALL(cuMemcpyDtoH_v2, to, from, bytes);
}

static bool find_kernel(struct fak_gpu *gpu, const struct fak_gpu_kernel *kernel, void **function)
{
    if (kernel->shared_bytes > (unsigned)gpu->shared_bytes)
        return fak_dsa_fail(gpu->backend, "%s needs more shared memory than this GPU has",
                            kernel->name);
    if (kernel->blocks > INT_MAX)
        return fak_dsa_fail(gpu->backend, "%s would take too many blocks; lower the batch",
                            kernel->name);
    return CALL(cuModuleGetFunction, function, gpu->module, kernel->name) &&
           (kernel->shared_bytes <= SHARED_BYTES_UNASKED ||
            CALL(cuFuncSetAttribute, *function, FUNCTION_MOST_SHARED_BYTES,
                 (int)kernel->shared_bytes));
}

bool fak_gpu_run(struct fak_gpu *gpu, const struct fak_gpu_kernel *kernels, size_t count,
                 size_t untimed, const struct fak_dsa_launch *launch, double *ms)
{
    void *functions[MOST_KERNELS] = {0}, *arguments[] = {(void *)launch};
    float elapsed_ms = 0;
    for (size_t i = 0; i < count; i++)
        if (!find_kernel(gpu, &kernels[i], &functions[i]))
            return false;
    for (size_t i = 0; i < count; i++)
        if ((i == untimed && !CALL(cuEventRecord, gpu->start, NULL)) ||
            !CALL(cuLaunchKernel, functions[i], (unsigned)kernels[i].blocks, 1, 1,
                  kernels[i].threads, 1, 1, kernels[i].shared_bytes, NULL, arguments, NULL))
            return false;
    bool ok = CALL(cuEventRecord, gpu->end, NULL) && CALL(cuEventSynchronize, gpu->end) &&
              CALL(cuEventElapsedTime, &elapsed_ms, gpu->start, gpu->end);
    *ms = elapsed_ms;
    return ok;
}
