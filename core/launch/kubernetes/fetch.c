/* Nothing can be copied from a pod that has ended, so another one holds the claim for a moment. */
#include "core/base/console.h"
#include "core/base/interrupt.h"
#include "core/launch/kubernetes/kubernetes.h"
#include "fakrun/flags.h"
#include "fakrun/random.h"

#define COMMAND "fakrun fetch"

static int copy_run(struct cluster cluster, const cJSON *job, int tar_fd)
{
    char digits[9];
    fak_random_hex(&(struct fak_random){fak_random_seed()}, digits, sizeof digits - 1);
    FAK_AUTO char *name = fak_format("fakrun-fetch-%s", digits);
    FAK_AUTO char *which = fak_format("pod/%s", name);
    FAK_AUTO_JSON cJSON *pod = reader_pod(job, name);
    if (!kubectl(cluster, FAK_LIST("create", "--filename=-"), pod, -1))
        return fak_complain(FAK_EXIT_FAILED, COMMAND,
                            "kubectl did not create a pod to read the run");
    console_say("waiting for %s, which reads the claim", which);
    bool is_ready =
        !interrupted() &&
        kubectl(cluster, FAK_LIST("wait", which, "--for=condition=Ready", "--timeout=10m"), NULL,
                -1);
    bool is_copied = is_ready && !interrupted() &&
                     kubectl(cluster,
                             FAK_LIST("exec", which, "--container=fakrun", "--", "tar", "-C",
                                      RUNS_MOUNT, "-czf", "-", "--", job_folder(job)),
                             NULL, tar_fd);
    kubectl(cluster, FAK_LIST("delete", which, "--wait=false"), NULL, -1);
    if (is_copied)
        return FAK_EXIT_OK;
    return fak_complain(FAK_EXIT_FAILED, COMMAND, "%s",
                        is_ready ? "the run was not copied; if the Job began none, its log says why"
                                 : "that pod did not start; `kubectl events` says why");
}

int job_fetch(struct cluster cluster, const char *name, int tar_fd)
{
    FAK_AUTO_JSON cJSON *job = NULL;
    if (!kubectl_is_installed(COMMAND))
        return FAK_EXIT_PENDING;
    if (!kubectl_recall_job(cluster, name, &job))
        return fak_complain(FAK_EXIT_FAILED, COMMAND, "kubectl could not look for the Job %s",
                            name);
    if (!job_folder(job))
        return fak_complain(FAK_EXIT_USAGE, COMMAND,
                            "fakrun has no Job %s there; check --namespace and --context", name);
    if (!job_ending(job))
        return fak_complain(FAK_EXIT_PENDING, COMMAND,
                            "the Job %s has not ended; fetch its run when it has", name);
    return copy_run(cluster, job, tar_fd);
}
