#include "compare.h"

/* Each of these gives what is wrong with one arm, or NULL. */
typedef char *fault_finder(const struct comparison *comparison, const struct side *side);

static char *other_tasks(const struct comparison *comparison, const struct side *side)
{
    const cJSON *submitted = fak_json_get(side->digest, "submitted_ids");
    for (const struct outcome *task = side->outcomes; task->id; task++)
        if (!task->record || !fak_json_lists(submitted, task->id))
            return fak_format("%s was not %s", task->id, task->record ? "submitted" : "run");
    if (side->records == comparison->count && fak_json_size(submitted) == comparison->count)
        return NULL;
    return fak_format("%zu tasks were run and %zu submitted, of %zu selected", side->records,
                      fak_json_size(submitted), comparison->count);
}

static char *not_graded(const struct comparison *comparison, const struct side *side)
{
    bool graded = fak_json_integer(side->grade, "exit_code", -1) == 0 &&
                  fak_json_get(side->digest, "resolved_ids");
    return graded ? NULL : fak_copy("the harness did not finish");
}

static char *stray_resolved(const struct comparison *comparison, const struct side *side)
{
    FAK_EACH (id, fak_json_get(side->digest, "resolved_ids"))
        if (!fak_json_lists(comparison->selection, id->valuestring))
            return fak_format("%s is resolved, but was not selected", id->valuestring);
    return NULL;
}

static char *summary_differs(const struct comparison *comparison, const struct side *side)
{
    for (const struct outcome *task = side->outcomes; task->id; task++)
        if (task->resolved != fak_json_lists(fak_json_get(side->digest, "resolved_ids"), task->id))
            return fak_format("the summary and the report of %s differ", task->id);
    return NULL;
}

static char *other_patch(const struct comparison *comparison, const struct side *side)
{
    for (const struct outcome *task = side->outcomes; task->id; task++) {
        const char *graded = fak_json_text(task->graded, "patch");
        bool empty = fak_json_integer(task->digest, "patch_bytes", 0) == 0;
        if (empty ? graded || task->resolved
                  : !fak_equal(graded, fak_json_text(task->digest, "patch")))
            return fak_format("the grade of %s is not of the patch that was submitted", task->id);
    }
    return NULL;
}

static char *shared_run_id(const struct comparison *comparison, const struct side *side)
{
    const char *run_id = fak_json_text(side->grade, "run_id");
    return side != comparison->sides &&
                   fak_equal(run_id, fak_json_text(comparison->sides->grade, "run_id"))
               ? fak_format("its run id, %s, is the other arm's, whose grades the harness reuses",
                            run_id)
               : NULL;
}

static const struct {
    const char *id;
    fault_finder *find;
    const char *when_sound;
} arm_checks[] = {
    {GRADING_UNIT ".same_tasks", other_tasks, "both arms ran and submitted the selection"},
    {GRADING_UNIT ".graded", not_graded, "the harness exited 0 with a summary for both arms"},
    {GRADING_UNIT ".own_run_ids", shared_run_id, "each arm was graded under an id of its own"},
    {GRADING_UNIT ".resolved_within_selection", stray_resolved, "no other task is resolved"},
    {GRADING_UNIT ".summary_matches_reports", summary_differs,
     "each summary says what its tasks' reports say"},
    {GRADING_UNIT ".graded_submitted_patches", other_patch,
     "each graded patch is the submitted one"},
};

/* The agent exits 0 even when every request failed. Such a task says nothing about the model. */
static const char *task_fault(const struct fak_given *given, const struct outcome *task,
                              const struct outcome *other_arm, const char *agent_version)
{
    if (!fak_json_text(task->digest, "exit_status") || !fak_json_text(task->digest, "patch"))
        return "the agent left no trajectory or no prediction";
    if (fak_json_integer(task->digest, "replies", 0) == 0)
        return "the agent got no reply from the model";
    if (is_cut_short(task) && fak_equal(given->text("on_error"), "fail"))
        return "a server or the container failed: --resume repeats the task, and on_error = "
               "\"unresolved\" counts it as it is";
    if (!fak_equal(fak_json_text(task->digest, "agent_version"), agent_version))
        return "the task is from another version of the agent";
    if (!fak_equal(fak_json_text(task->digest, "patch"), fak_json_text(task->digest, "submission")))
        return "the prediction is not what the trajectory submitted";
    if (fak_json_text(other_arm->digest, "exit_status") &&
        !fak_equal(fak_json_text(task->digest, "settings"),
                   fak_json_text(other_arm->digest, "settings")))
        return "the two arms had different settings";
    return NULL;
}

/* A failure is named for its task, so that a resumed run repeats that one alone. */
static bool check_tasks(const struct fak_verify *host, const struct comparison *comparison,
                        const char *agent_version)
{
    bool sound = true;
    for (size_t i = 0; i < comparison->count; i++) {
        for (size_t arm = 0; arm < ARM_COUNT; arm++) {
            const struct side *side = &comparison->sides[arm];
            const struct outcome *task = &side->outcomes[i];
            const char *fault =
                task->record ? task_fault(host->given, task, &comparison->sides[!arm].outcomes[i],
                                          agent_version)
                             : NULL;
            if (!fault)
                continue;
            FAK_AUTO char *id = fak_format("%s.agent_ran", task->id);
            sound = host->check(
                id, false, "on %s, %s (%s); see " TASK_FOLDER "/%s/agent.log", side->arm, fault,
                fak_or(fak_json_text(task->digest, "exit_status"), "no exit status"), task->id,
                side->arm);
            break;
        }
    }
    return sound && host->check("agent_ran", comparison->count > 0,
                                "the model answered in every task, under equal settings");
}

bool check_comparison(const struct fak_verify *host, const struct comparison *comparison,
                      const char *agent_version)
{
    bool sound = check_tasks(host, comparison, agent_version);
    for (size_t i = 0; i < FAK_COUNT(arm_checks); i++) {
        FAK_AUTO_TEXT struct fak_text faults = {0};
        for (const struct side *side = comparison->sides; side < comparison->sides + ARM_COUNT;
             side++) {
            FAK_AUTO char *fault = arm_checks[i].find(comparison, side);
            if (fault)
                fak_text_item(&faults, "; ", "%s: %s", side->arm, fault);
        }
        sound &= host->check(arm_checks[i].id, !faults.size, "%s",
                             fak_or(faults.bytes, arm_checks[i].when_sound));
    }
    return sound;
}

/* Through text, as the recorded one went: a NaN is then null in both. */
static bool is_digest_of(const cJSON *record, cJSON *again)
{
    FAK_AUTO char *text = fak_json_compact(again);
    FAK_AUTO_JSON cJSON *stored_form = fak_json_from(text);
    cJSON_Delete(again);
    return fak_json_equal(fak_json_get(record, "digest"), stored_form);
}

/* Files that differ from their digest don't count as found. */
static void reread_side(const struct fak_verify *host, const struct comparison *comparison,
                        const struct side *side, const struct unsafe *unsafe,
                        struct fak_text *differing)
{
    struct source source = {.sealed = host->sealed};
    for (const struct outcome *task = side->outcomes; task->id; task++) {
        size_t found = source.found;
        if (!is_digest_of(task->record, task_digest(&source, unsafe, task->id, side->arm)) &&
            task->record) {
            fak_text_item(differing, ", ", "%s on %s", task->id, side->arm);
            source.found = found;
        }
    }
    size_t found = source.found;
    if (!is_digest_of(side->grade, grade_digest(&source, comparison->selection, side->arm,
                                                fak_json_words(side->grade, "run_id"))) &&
        side->grade) {
        fak_text_item(differing, ", ", "the grade of %s", side->arm);
        source.found = found;
    }
    host->metric(FAK_METRIC(.name = "evidence_completeness", .labels = FAK_LIST("arm", side->arm),
                            .value = (double)source.found / (double)source.wanted,
                            .better = FAK_HIGHER, .n = (int64_t)source.wanted));
}

void check_sources(const struct fak_verify *host, const struct comparison *comparison)
{
    FAK_AUTO_JSON cJSON *patterns = pinned(host->given, "unsafe_patterns");
    AUTO_UNSAFE struct unsafe *unsafe = unsafe_new(patterns, NULL);
    FAK_AUTO_TEXT struct fak_text differing = {0};
    for (size_t i = 0; i < ARM_COUNT; i++)
        reread_side(host, comparison, &comparison->sides[i], unsafe, &differing);
    host->check("digests_match_sources", !differing.size, "%s%.400s",
                differing.size ? "the files say otherwise for "
                               : "the predictions, trajectories and reports give the same figures",
                fak_text_string(&differing));
}
