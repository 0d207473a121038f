#include "core/launch/kubernetes/kubernetes.h"
#include "core/launch/launcher.h"
#include "core/launch/slurm/slurm.h"

static const struct launcher local_launcher = {
    .name = "local",
    .start = service_start,
    .alive = service_is_alive,
    .stop = service_stop,
};

const struct launcher *const launchers[] = {&local_launcher, &slurm_launcher, &kubernetes_launcher,
                                            NULL};

const struct launcher *launcher_of(const cJSON *service)
{
    for (const struct launcher *const *launcher = launchers; *launcher; launcher++)
        if ((*launcher)->service_key && fak_json_get(service, (*launcher)->service_key))
            return *launcher;
    return &local_launcher;
}
