#include <unistd.h>

#include "core/base/tree.h"
#include "core/report/report.h"
#include "fakrun/clock.h"
#include "fakrun/file.h"

static char *final_check_json(const struct record *record, const cJSON *final_check)
{
    return fak_json_pretty(final_check);
}

char *pooled_json(const struct record *record, const cJSON *final_check)
{
    if (record->plan.repeats == 1)
        return NULL;
    FAK_AUTO_JSON cJSON *pooled = fak_json("{format: %d, run_id: %s, results: []}", RUN_FORMAT,
                                           fak_json_text(record->run, "run_id"));
    PLAN_EACH (rung, record->plan.rungs)
        if (rung->repeat == 1)
            fak_json_push(fak_json_edit(pooled, "results"), result_pooled(record, rung));
    return fak_json_pretty(pooled);
}

static const struct {
    const char *name;
    char *(*render)(const struct record *record, const cJSON *final_check); /* NULL: no such file */
} reports[] = {
    {AUTHORITY_FILE, authority_draft}, {FINAL_CHECK_FILE, final_check_json},
    {POOLED_FILE, pooled_json},        {"FINAL-CHECK.md", final_check_markdown},
    {HTML_FILE, report_html},          {"junit.xml", report_junit},
};

cJSON *reports_render(const struct record *record, const cJSON *final_check)
{
    cJSON *files = fak_json("{}");
    for (size_t i = 0; i < FAK_COUNT(reports); i++) {
        FAK_AUTO char *text = reports[i].render(record, final_check);
        if (text)
            fak_json_set(files, reports[i].name, fak_json("%s", text));
    }
    return files;
}

bool reports_store(const char *folder, const cJSON *texts, char **error)
{
    FAK_EACH (text, texts) {
        FAK_AUTO char *path = fak_format("%s/%s", folder, text->string);
        if (!fak_make_parents(path, error) ||
            !fak_file_write(path, text->valuestring, strlen(text->valuestring), error))
            return false;
    }
    return true;
}

static bool write_run(struct record *record, char **error)
{
    FAK_AUTO char *superseded = record_path(record, SUPERSEDED_FOLDER);
    FAK_AUTO_JSON cJSON *tidied = seal_tidy(superseded, error); /* a killed rung was never sealed */
    FAK_AUTO_JSON cJSON *listing = tidied ? tree_hash(record->folder, error) : NULL;
    if (!fak_json_get(record->run, "finished_at"))
        fak_json_set(record->run, "finished_at", fak_json("%s", fak_date_now().text));
    fak_json_set(record->run, "files", record_kept_files(listing));
    return listing && record_write_json(record, RUN_FILE, record->run, error);
}

/* A resumed run has the results of its kept rungs first. */
static void put_in_order(struct record *record)
{
    cJSON *results = fak_json("{}");
    PLAN_EACH (rung, record->plan.rungs)
        fak_json_set(results, rung->id,
                     cJSON_DetachItemFromObjectCaseSensitive(record->results, rung->id));
    cJSON_Delete(record->results);
    record->results = results;
}

cJSON *reports_write(struct record *record, char **error)
{
    put_in_order(record);
    if (!write_run(record, error))
        return NULL;
    FAK_AUTO_JSON cJSON *final_check = gate_decide(record);
    FAK_AUTO_JSON cJSON *files = reports_render(record, final_check);
    FAK_AUTO_JSON cJSON *listing =
        reports_store(record->folder, files, error) ? tree_hash(record->folder, error) : NULL;
    FAK_AUTO char *checksums = checksums_write(listing);
    FAK_AUTO char *path = record_path(record, CHECKSUMS_FILE);
    bool written = listing && fak_file_write(path, checksums, strlen(checksums), error);
    return written ? FAK_TAKE(final_check) : NULL;
}

void reports_remove(const struct record *record)
{
    for (size_t i = 0; i <= FAK_COUNT(reports); i++) {
        FAK_AUTO char *path = record_path(record, "%s", i ? reports[i - 1].name : CHECKSUMS_FILE);
        unlink(path);
    }
}

bool is_folder_own(const char *name)
{
    for (size_t i = 0; i < FAK_COUNT(reports); i++)
        if (fak_equal(name, reports[i].name))
            return true;
    return fak_is_one_of(
        name, FAK_LIST(RUN_FILE, MANIFEST_FILE, CHECKSUMS_FILE, SUPERSEDED_FOLDER, "private"));
}
