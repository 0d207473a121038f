/* The digest of what SWE-bench's harness wrote for one arm: its summary, reports and logs. */
#include "compare.h"

/* Why a patch has no report, if the fault is its own. The last is a patch that is not UTF-8. */
static const char *fault_of_patch(struct source *source, const char *folder)
{
    FAK_AUTO_TEXT struct fak_text log = {0};
    source_bytes(source, folder, "run_instance.log", &log);
    for (const char *const *sign =
             FAK_LIST("Patch Apply Failed", "Test timed out after", "UnicodeDecodeError");
         *sign; sign++)
        if (memmem(fak_text_string(&log), log.size, *sign, strlen(*sign)))
            return *sign;
    return NULL;
}

static cJSON *graded_task(struct source *source, const cJSON *summary, const char *logs,
                          const char *id)
{
    if (fak_json_lists(fak_json_get(summary, "empty_patch_ids"), id))
        return fak_json("{}");
    FAK_AUTO char *folder = fak_format("%s/%s", logs, id);
    FAK_AUTO_TEXT struct fak_text patch = {0};
    bool saved = source_bytes(source, folder, "patch.diff", &patch);
    cJSON *hash = hash_of(saved ? fak_text_string(&patch) : NULL, patch.size);
    if (fak_json_lists(fak_json_get(summary, "error_ids"), id))
        return fak_json("{patch: %p, fault: %s}", hash, fault_of_patch(source, folder));
    FAK_AUTO_JSON cJSON *report = source_json(source, "%s/report.json", folder);
    return fak_json("{patch: %p, resolved: %p}", hash,
                    fak_json_clone(fak_json_get(fak_json_get(report, id), "resolved")));
}

cJSON *grade_digest(struct source *source, const cJSON *selection, const char *arm,
                    const char *run_id)
{
    FAK_AUTO_JSON cJSON *summary = source_json(source, SUMMARY_FILE, arm, arm, run_id);
    FAK_AUTO char *logs = fak_format(GRADE_FOLDER "/logs/run_evaluation/%s/%s", arm, run_id, arm);
    cJSON *digest =
        fak_json_pick(summary, FAK_LIST("submitted_ids", "resolved_ids", "empty_patch_ids",
                                        "error_ids", "infra_failure_ids"));
    cJSON *tasks = fak_json("{}");
    FAK_EACH (id, selection)
        cJSON_AddItemToObject(tasks, id->valuestring,
                              graded_task(source, summary, logs, id->valuestring));
    fak_json_set(digest, "tasks", tasks);
    return digest;
}
