/* Finds the Prometheus pages that an arm's `metrics_urls` stand for. */
#include "core/plan/pages.h"

#include "core/launch/kubernetes/pods.h"
#include "core/worker/worker.h"
#include "fakrun/digest.h"
#include "fakrun/random.h"

/* The salt keeps a pod's name and address from being guessed from public evidence. */
static void add_mark(cJSON *marks, const cJSON *pod)
{
    static uint64_t salt;
    salt = salt ? salt : fak_random_seed();
    FAK_AUTO char *salted =
        fak_format("%llu %s", (unsigned long long)salt, fak_json_words(pod, "life"));
    FAK_AUTO char *mark = fak_format("%.16s", fak_digest(salted, strlen(salted)).hex);
    fak_json_push_unique(marks, mark);
}

/* Names and addresses are private, so they are said and not stored. */
static void say(const char *format, ...) FAK_PRINTF(1);

static void say(const char *format, ...)
{
    FAK_FORMATTED(message, format);
    worker_send("say", fak_json("%s", message));
}

static void add_pods(struct found_pages *found, const struct pages *pages, const char *arm,
                     struct failure *failure)
{
    if (!pods_can_be_listed()) {
        failure_set_pending(failure,
                            "arm \"%s\" names pods in metrics_urls, which only another pod can "
                            "reach; start the run with `fakrun submit --on kubernetes`",
                            arm);
        return;
    }
    FAK_AUTO char *error = NULL;
    FAK_AUTO_JSON cJSON *pods = pods_list(pages->selector, &error);
    if (!pods) {
        say("%s", error);
        failure_set(failure, "the pods of arm \"%s\" can't be listed; the run's output says why",
                    arm);
        cJSON_Delete(FAK_TAKE(found->marks));
    } else if (!pods->child) {
        failure_set(failure,
                    "arm \"%s\": no pod in this namespace has the labels %s; compare `kubectl get "
                    "pods --show-labels`",
                    arm, pages->selector);
    }
    FAK_EACH (pod, pods) {
        if (found->marks)
            add_mark(found->marks, pod);
        pages_list(pages, fak_json_text(pod, "host"), found->urls);
        if (!fak_json_get(pod, "fault") || failure->reason)
            continue;
        say("pod %s is %s", fak_json_text(pod, "name"), fak_json_text(pod, "fault"));
        failure_set(failure,
                    "arm \"%s\": a pod with the labels %s is %s; wait until all are running and "
                    "ready, and delete any that has ended",
                    arm, pages->selector, fak_json_text(pod, "fault"));
    }
}

bool pages_find(struct found_pages *found, const char *arm, const cJSON *stated,
                struct failure *failure)
{
    *found = (struct found_pages){fak_json("[]"), fak_json("[]")};
    FAK_EACH (entry, stated) {
        FAK_AUTO char *error = NULL;
        AUTO_PAGES struct pages pages;
        if (!pages_read(entry->valuestring, &pages, &error))
            return failure_set(failure, "arm \"%s\": %s", arm, error);
        if (pages.selector)
            add_pods(found, &pages, arm, failure);
        else
            pages_list(&pages, pages.host, found->urls);
    }
    return !failure->reason;
}

void found_pages_free(struct found_pages *found)
{
    cJSON_Delete(found->urls);
    cJSON_Delete(found->marks);
}
