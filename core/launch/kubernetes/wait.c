/* Waits for a Job, through any number of pods, and tells what holds it up. */
#include <math.h>
#include <unistd.h>

#include "core/base/console.h"
#include "core/launch/kubernetes/kubernetes.h"
#include "fakrun/flags.h"

#define COMMAND "fakrun submit"
#define FIRST_PAUSE_S 0.05
#define LONGEST_PAUSE_S 5.0

enum {
    MOST_FAILED_LOOKS = 20, /* in a row */
    LOOKS_WITHOUT_A_POD = 10,
};

/* By the Job's uid, since the pods of the Job that it replaced may linger. */
static cJSON *latest_pod(struct cluster cluster, const cJSON *job)
{
    FAK_AUTO char *selector = fak_format("--selector=batch.kubernetes.io/controller-uid=%s",
                                         fak_json_words(fak_json_get(job, "metadata"), "uid"));
    FAK_AUTO char *text = kubectl_text(cluster, FAK_LIST("get", "pods", selector, "--output=json",
                                                         "--sort-by=.metadata.creationTimestamp"));
    FAK_AUTO_JSON cJSON *list = fak_json_from(text);
    const cJSON *pods = fak_json_get(list, "items");
    return fak_json_first(pods) ? fak_json_clone(fak_json_at(pods, fak_json_size(pods) - 1)) : NULL;
}

static const cJSON *container_state(const cJSON *pod, const char *state)
{
    FAK_EACH (container, fak_json_get(fak_json_get(pod, "status"), "containerStatuses"))
        if (fak_equal(fak_json_text(container, "name"), "fakrun"))
            return fak_json_get(fak_json_get(container, "state"), state);
    return NULL;
}

static void tell_obstacle(const cJSON *pod, cJSON *told)
{
    const cJSON *obstacle = container_state(pod, "waiting");
    FAK_EACH (condition, fak_json_get(fak_json_get(pod, "status"), "conditions"))
        if (fak_equal(fak_json_text(condition, "reason"), "Unschedulable"))
            obstacle = condition;
    const char *reason = fak_json_words(obstacle, "reason");
    if (!fak_json_text(obstacle, "message") || fak_json_lists(told, reason))
        return;
    fak_json_push_unique(told, reason);
    console_say("the pod waits (%s): %s", reason, fak_json_text(obstacle, "message"));
}

static int conclude(struct cluster cluster, const cJSON *ending, const cJSON *pod)
{
    FAK_AUTO char *which =
        fak_format("pod/%s", fak_json_words(fak_json_get(pod, "metadata"), "name"));
    FAK_AUTO char *tail =
        pod ? kubectl_text(cluster, FAK_LIST("logs", which, "--container=fakrun", "--tail=40"))
            : NULL;
    console_quote(tail);
    if (fak_equal(fak_json_text(ending, "type"), "Complete"))
        return FAK_EXIT_OK;
    int64_t exit_code = fak_json_integer(container_state(pod, "terminated"), "exitCode", 0);
    if (exit_code >= FAK_EXIT_FAILED && exit_code <= FAK_EXIT_PENDING)
        return (int)exit_code;
    return fak_complain(FAK_EXIT_FAILED, COMMAND, "the Job failed: %s; --resume continues its run",
                        fak_json_words(ending, "message"));
}

int job_wait(struct cluster cluster, const char *name)
{
    FAK_AUTO_JSON cJSON *told = fak_json("[]");
    for (int looks = 0, failed = 0; failed < MOST_FAILED_LOOKS; looks++) {
        usleep((useconds_t)(1e6 * fmin(FIRST_PAUSE_S * pow(2, looks), LONGEST_PAUSE_S)));
        FAK_AUTO_JSON cJSON *job = NULL;
        failed = kubectl_get_job(cluster, name, &job) ? 0 : failed + 1;
        if (failed)
            continue;
        if (!job)
            return fak_complain(FAK_EXIT_PENDING, COMMAND, "the Job %s was deleted before it ended",
                                name);
        FAK_AUTO_JSON cJSON *pod = latest_pod(cluster, job);
        if (job_ending(job))
            return conclude(cluster, job_ending(job), pod);
        if (!pod && looks == LOOKS_WITHOUT_A_POD)
            console_say("the Job has no pod yet; `kubectl describe job/%s` says why", name);
        tell_obstacle(pod, told);
    }
    return fak_complain(FAK_EXIT_PENDING, COMMAND,
                        "kubectl no longer reaches the cluster; the Job %s goes on there", name);
}
