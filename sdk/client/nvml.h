/* The energy counters of this machine's GPUs, from NVIDIA's library, which is loaded at run time.
 */
#ifndef SDK_CLIENT_NVML_H
#define SDK_CLIENT_NVML_H

#include "fakrun/json.h"

struct nvml;

struct nvml *fak_nvml_open(void); /* NULL without the library or a GPU */
/* {gpus, joules}, or for GPUs without that counter {gpus, watts}. NULL if one can't be read. */
cJSON *fak_nvml_read(const struct nvml *nvml);
void fak_nvml_close(struct nvml *nvml);

#endif
