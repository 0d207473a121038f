#include "sdk/client/nvml.h"

#include <dlfcn.h>

/* Each function returns 0 for success. */
struct nvml {
    int (*shutdown)(void);
    int (*device_at)(unsigned index, void **device);
    int (*millijoules)(void *device, unsigned long long *energy);
    int (*milliwatts)(void *device, unsigned *power);
    unsigned count;
};

/* The library stays loaded, since it leaves threads behind. */
struct nvml *fak_nvml_open(void)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return NULL;
    int (*init)(void) = dlsym(library, "nvmlInit_v2");
    int (*count)(unsigned *) = dlsym(library, "nvmlDeviceGetCount_v2");
    FAK_AUTO struct nvml *nvml = fak_alloc(1, sizeof *nvml);
    *nvml = (struct nvml){dlsym(library, "nvmlShutdown"),
                          dlsym(library, "nvmlDeviceGetHandleByIndex_v2"),
                          dlsym(library, "nvmlDeviceGetTotalEnergyConsumption"),
                          dlsym(library, "nvmlDeviceGetPowerUsage")};
    if (!init || !count || !nvml->device_at || init() != 0)
        return NULL;
    if (count(&nvml->count) != 0 || !nvml->count)
        fak_nvml_close(FAK_TAKE(nvml));
    return FAK_TAKE(nvml);
}

static cJSON *read_all(const struct nvml *nvml, bool counts_energy)
{
    double sum = 0;
    for (unsigned i = 0; i < nvml->count; i++) {
        void *device;
        unsigned long long energy = 0;
        unsigned power = 0;
        if (nvml->device_at(i, &device) != 0 ||
            (counts_energy ? !nvml->millijoules || nvml->millijoules(device, &energy) != 0
                           : !nvml->milliwatts || nvml->milliwatts(device, &power) != 0))
            return NULL;
        sum += (double)energy + power;
    }
    cJSON *reading = fak_json("{gpus: %zu}", (size_t)nvml->count);
    fak_json_set(reading, counts_energy ? "joules" : "watts", fak_json("%g", sum / 1000));
    return reading;
}

cJSON *fak_nvml_read(const struct nvml *nvml)
{
    cJSON *energy = read_all(nvml, true);
    return energy ? energy : read_all(nvml, false);
}

void fak_nvml_close(struct nvml *nvml)
{
    if (nvml && nvml->shutdown)
        nvml->shutdown();
    free(nvml);
}
