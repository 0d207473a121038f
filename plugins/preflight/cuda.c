/* The CUDA driver API, opened at run time so that one build serves machines without a GPU too. */
#include <dlfcn.h>
#include <math.h>

#include "plugins/preflight/preflight.h"

enum {
    CAPABILITY_MAJOR = 75, /* CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR */
    CAPABILITY_MINOR = 76,
    OUT_OF_MEMORY = 2, /* CUDA_ERROR_OUT_OF_MEMORY */
    MIB = 1 << 20,
};

/* Each returns a CUresult, 0 for success. A CUdevice is an int and a CUcontext a pointer. */
struct driver {
    int (*init)(unsigned flags);
    int (*count)(int *count);
    int (*get)(int *device, int ordinal);
    int (*name)(char *name, int size, int device);
    int (*total)(size_t *bytes, int device);
    int (*attribute)(int *value, int attribute, int device);
    int (*retain)(void **context, int device);
    int (*release)(int device);
    int (*make_current)(void *context);
    int (*memory)(size_t *free_bytes, size_t *total_bytes);
};

static bool open_driver(struct driver *driver, char **error)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return fak_fail(error, "there is no CUDA driver");
    *driver = (struct driver){
        dlsym(library, "cuInit"),
        dlsym(library, "cuDeviceGetCount"),
        dlsym(library, "cuDeviceGet"),
        dlsym(library, "cuDeviceGetName"),
        dlsym(library, "cuDeviceTotalMem_v2"),
        dlsym(library, "cuDeviceGetAttribute"),
        dlsym(library, "cuDevicePrimaryCtxRetain"),
        dlsym(library, "cuDevicePrimaryCtxRelease_v2"),
        dlsym(library, "cuCtxSetCurrent"),
        dlsym(library, "cuMemGetInfo_v2"),
    };
    if (!driver->init || !driver->count || !driver->get || !driver->name || !driver->total ||
        !driver->attribute)
        return fak_fail(error, "the CUDA driver lacks a basic function");
    int code = driver->init(0);
    return code == 0 || fak_fail(error, "cuInit returned %d", code);
}

/* Asking takes a context. A card too full to give one has nothing free. */
static double free_mib(const struct driver *driver, int device)
{
    void *context = NULL;
    size_t free_bytes = 0, total_bytes = 0;
    if (!driver->retain || !driver->release || !driver->make_current || !driver->memory)
        return NAN;
    int code = driver->retain(&context, device);
    if (code != 0)
        return code == OUT_OF_MEMORY ? 0 : NAN;
    bool known =
        driver->make_current(context) == 0 && driver->memory(&free_bytes, &total_bytes) == 0;
    driver->make_current(NULL);
    driver->release(device);
    return known ? floor((double)free_bytes / MIB) : NAN;
}

static cJSON *describe(const struct driver *driver, int ordinal)
{
    int device = 0, major = 0, minor = 0;
    char name[256] = "";
    size_t bytes = 0;
    if (driver->get(&device, ordinal) || driver->name(name, sizeof name - 1, device) ||
        driver->total(&bytes, device) || driver->attribute(&major, CAPABILITY_MAJOR, device) ||
        driver->attribute(&minor, CAPABILITY_MINOR, device))
        return NULL;
    return fak_json("{index: %d, name: %s, memory_total_mib: %zu, memory_free_mib: %g, "
                    "compute_cap: %g}",
                    ordinal, name, bytes / MIB, free_mib(driver, device),
                    (major * 10 + minor) / 10.0);
}

char *cuda_of_driver(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    int (*ask)(int *version) = library ? dlsym(library, "cuDriverGetVersion") : NULL;
    int version = 0; /* 12090 for 12.9 */
    return ask && ask(&version) == 0 && version > 0
               ? fak_format("%d.%d", version / 1000, version % 1000 / 10)
               : NULL;
}

cJSON *cuda_gpus(char **error)
{
    struct driver driver = {0};
    int count = 0;
    if (!open_driver(&driver, error) || !driver.count)
        return NULL;
    FAK_AUTO_JSON cJSON *gpus = fak_json("[]");
    bool answered = driver.count(&count) == 0;
    for (int ordinal = 0; answered && ordinal < count; ordinal++) {
        cJSON *gpu = describe(&driver, ordinal);
        answered = gpu != NULL;
        fak_json_push(gpus, gpu);
    }
    if (!answered)
        fak_fail(error, "the CUDA driver failed to describe its devices");
    return answered ? FAK_TAKE(gpus) : NULL;
}
