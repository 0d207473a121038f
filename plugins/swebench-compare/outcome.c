#include "compare.h"

static const cJSON *find_record(const cJSON *records, const char *arm, const char *id)
{
    FAK_EACH (record, records)
        if ((!id || fak_equal(fak_json_text(record, "id"), id)) &&
            fak_equal(fak_json_text(record, "arm"), arm))
            return record;
    return NULL;
}

static struct side side_of(const struct comparison *comparison, const char *arm)
{
    const cJSON *grade = find_record(comparison->grades, arm, NULL);
    struct side side = {arm, grade, fak_json_get(grade, "digest"),
                        fak_alloc(comparison->count + 1, sizeof *side.outcomes)};
    struct outcome *outcome = side.outcomes;
    FAK_EACH (record, comparison->tasks)
        side.records += fak_equal(fak_json_text(record, "arm"), arm);
    FAK_EACH (id, comparison->selection) {
        outcome->id = fak_or(id->valuestring, "");
        outcome->record = find_record(comparison->tasks, arm, outcome->id);
        outcome->digest = fak_json_get(outcome->record, "digest");
        outcome->graded = fak_json_get(fak_json_get(side.digest, "tasks"), outcome->id);
        outcome->resolved = fak_json_true(outcome->graded, "resolved");
        outcome++;
    }
    return side;
}

struct comparison comparison_load(const struct fak_verify *host)
{
    struct comparison comparison = {pinned(host->given, "selection"),
                                    fak_evidence_records(host, TASKS_FILE, TASK_SHAPE),
                                    fak_evidence_records(host, GRADES_FILE, GRADE_SHAPE)};
    comparison.count = fak_json_size(comparison.selection);
    for (size_t i = 0; i < ARM_COUNT; i++)
        comparison.sides[i] = side_of(&comparison, host->given->text_at("arms", i));
    return comparison;
}

void comparison_free(struct comparison *comparison)
{
    cJSON_Delete(comparison->selection);
    cJSON_Delete(comparison->tasks);
    cJSON_Delete(comparison->grades);
    for (size_t i = 0; i < ARM_COUNT; i++)
        free(comparison->sides[i].outcomes);
}

/* Any other exit status is the name of an exception that a server or a container caused. */
bool is_cut_short(const struct outcome *task)
{
    const char *const *by_model_or_budget =
        FAK_LIST("Submitted", "LimitsExceeded", "TimeExceeded", "RepeatedFormatError",
                 "ContextWindowExceededError");
    return !fak_is_one_of(fak_json_text(task->digest, "exit_status"), by_model_or_budget) ||
           fak_json_integer(task->digest, "container_errors", 0) > 0;
}
