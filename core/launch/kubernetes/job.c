/* Creates the Job, or with --resume replaces one that has ended. */
#include "core/base/console.h"
#include "core/base/tree.h"
#include "core/launch/kubernetes/kubernetes.h"
#include "fakrun/flags.h"
#include "fakrun/random.h"

#define COMMAND "fakrun submit"

const cJSON *job_ending(const cJSON *job)
{
    FAK_EACH (condition, fak_json_get(fak_json_get(job, "status"), "conditions"))
        if (fak_is_among(fak_json_text(condition, "type"), "Complete,Failed") &&
            fak_equal(fak_json_text(condition, "status"), "True"))
            return condition;
    return NULL;
}

const char *job_folder(const cJSON *job)
{
    return fak_json_text(fak_json_get(fak_json_get(job, "metadata"), "annotations"),
                         FOLDER_ANNOTATION);
}

static bool has_flag(const struct submission *submission, const char *name)
{
    FAK_EACH (flag, submission->flags)
        if (fak_equal(flag->child->valuestring, name))
            return true;
    return false;
}

/* A pod resumes what it finds, so a new Job must not meet the run of a deleted one of its name. */
static char *new_folder(const char *name)
{
    char digits[9];
    fak_random_hex(&(struct fak_random){fak_random_seed()}, digits, sizeof digits - 1);
    return fak_format("%s-%s", name, digits);
}

static int find_earlier(struct cluster cluster, const char *name, bool resumes, cJSON **earlier)
{
    if (!kubectl_is_installed(COMMAND))
        return FAK_EXIT_PENDING;
    if (!kubectl_recall_job(cluster, name, earlier))
        return fak_complain(FAK_EXIT_FAILED, COMMAND, "kubectl could not look for the Job %s",
                            name);
    if (*earlier && (!resumes || !job_folder(*earlier)))
        return fak_complain(
            FAK_EXIT_USAGE, COMMAND,
            "the Job %s, or its run, exists already; give --out another name, or --resume to "
            "continue its run",
            name);
    if (resumes && !*earlier)
        return fak_complain(FAK_EXIT_USAGE, COMMAND,
                            "there is no Job %s to resume; give --out the name of one", name);
    if (resumes && !job_ending(*earlier))
        return fak_complain(FAK_EXIT_USAGE, COMMAND,
                            "the Job %s has not ended; wait for it, and then resume", name);
    return FAK_EXIT_OK;
}

static cJSON *as_list(const cJSON *objects)
{
    return fak_json("{apiVersion: 'v1', kind: 'List', items: %p}", fak_json_clone(objects));
}

/* The Job is tried first, under a free name, so that a mistake in it changes nothing. The server
 * applies the rest, since kubectl would copy a ConfigMap into an annotation, which holds 256 KiB.
 */
static bool create(struct cluster cluster, const cJSON *objects, const char *name, bool replaces)
{
    FAK_AUTO_JSON cJSON *others = as_list(objects);
    FAK_AUTO_JSON cJSON *job =
        cJSON_DetachItemFromArray(fak_json_edit(others, "items"), (int)fak_json_size(objects) - 1);
    FAK_AUTO_JSON cJSON *trial = fak_json_clone(job);
    FAK_AUTO char *free_name = new_folder("fakrun-trial");
    FAK_AUTO char *which = fak_format("job/%s", name);
    fak_json_set(fak_json_edit(trial, "metadata"), "name", fak_json("%s", free_name));
    return kubectl(cluster, FAK_LIST("create", "--dry-run=server", "--filename=-"), trial, -1) &&
           kubectl(cluster, FAK_LIST("apply", "--server-side", "--filename=-"), others, -1) &&
           (!replaces ||
            kubectl(cluster, FAK_LIST("delete", which, "--ignore-not-found"), NULL, -1)) &&
           kubectl(cluster, FAK_LIST("create", "--filename=-"), job, -1);
}

static int print_objects(const cJSON *objects)
{
    FAK_AUTO_JSON cJSON *list = as_list(objects);
    FAK_AUTO char *text = fak_json_pretty(list);
    fputs(text, stdout);
    return FAK_EXIT_OK;
}

static int follow(const struct submission *submission, struct cluster cluster, const char *name)
{
    FAK_AUTO char *which = fak_format("job/%s", name);
    FAK_AUTO char *logs = cluster_command(cluster, FAK_LIST("kubectl", "logs", "--follow", which));
    FAK_AUTO_JSON cJSON *fetched = tree_names(submission->out); /* no fetch overwrites a run */
    FAK_AUTO char *out = fak_format("%s%s", submission->out, fetched->child ? "-resumed" : "");
    FAK_AUTO char *fetch =
        cluster_command(cluster, FAK_LIST("fakrun", "fetch", name, "--out", out));
    puts(name);
    fflush(stdout);
    console_say("to watch the Job: %s", logs);
    int exit_code = submission->waits ? job_wait(cluster, name) : FAK_EXIT_OK;
    console_say("to fetch its run: %s", fetch);
    return exit_code;
}

int kubernetes_submit(const struct submission *submission)
{
    const cJSON *table = submission->settings->values;
    struct cluster cluster = {fak_json_text(table, "context"), fak_json_text(table, "namespace")};
    bool resumes = has_flag(submission, "resume");
    FAK_AUTO char *name = job_name_for(submission->out);
    FAK_AUTO_JSON cJSON *earlier = NULL;
    int refusal = submission->is_dry_run && !resumes
                      ? FAK_EXIT_OK
                      : find_earlier(cluster, name, resumes, &earlier);
    if (refusal)
        return refusal;
    AUTO_CARGO struct cargo cargo;
    FAK_AUTO char *error = NULL;
    if (!cargo_load(&cargo, submission, &error))
        return fak_complain(FAK_EXIT_USAGE, COMMAND, "%s", error);
    if (has_flag(submission, "plugin-path"))
        console_say("plugins do not travel with the Job, so the image must have those it needs");
    FAK_AUTO char *folder = earlier ? fak_copy(job_folder(earlier)) : new_folder(name);
    FAK_AUTO_JSON cJSON *objects = job_objects(submission, &cargo, name, folder);
    if (submission->is_dry_run)
        return print_objects(objects);
    if (!create(cluster, objects, name, resumes))
        return fak_complain(FAK_EXIT_FAILED, COMMAND,
                            "kubectl did not create the Job %s; --dry-run prints what it was given",
                            name);
    return follow(submission, cluster, name);
}
