#include "core/record/record.h"

#include "fakrun/display.h"
#include "fakrun/file.h"

void record_free(struct record *record)
{
    free(record->folder);
    plan_free(&record->plan);
    cJSON_Delete(record->run);
    cJSON_Delete(record->seals);
    cJSON_Delete(record->results);
}

char *record_path(const struct record *record, const char *format, ...)
{
    FAK_FORMATTED(name, format);
    return fak_format("%s/%s", record->folder, name);
}

bool record_set_run(struct record *record, cJSON *run, char **field)
{
    plan_free(&record->plan);
    cJSON_Delete(record->run);
    record->run = run;
    return plan_read(&record->plan, fak_json_get(run, "pins"), field);
}

bool record_passed(const struct record *record, const char *rung)
{
    return status_of(fak_json_get(record->results, rung)) == STATUS_PASS;
}

const cJSON *result_metric(const cJSON *result, const char *title)
{
    FAK_EACH (metric, fak_json_get(result, "metrics")) {
        FAK_AUTO char *candidate =
            fak_starts_with(title, fak_json_text(metric, "name")) ? fak_metric_title(metric) : NULL;
        if (fak_equal(candidate, title))
            return metric;
    }
    return NULL;
}

bool record_is_public(const struct record *record)
{
    return fak_json_get(record->run, "public") != NULL;
}

int64_t record_superseded(const struct record *record, const char *rung)
{
    int64_t count = 0;
    FAK_EACH (entry, fak_json_get(record->run, "superseded"))
        count += fak_equal(fak_json_text(entry, "rung"), rung);
    return count;
}

cJSON *record_kept_files(const cJSON *listing)
{
    cJSON *kept = fak_json("{}");
    FAK_EACH (file, listing)
        if (fak_starts_with(file->string, "private/") ||
            fak_starts_with(file->string, SUPERSEDED_FOLDER "/"))
            cJSON_AddStringToObject(kept, file->string, file->valuestring);
    return kept;
}

bool record_write_json(const struct record *record, const char *name, const cJSON *json,
                       char **error)
{
    FAK_AUTO char *path = record_path(record, "%s", name);
    return fak_make_parents(path, error) && fak_file_write_json(path, json, error);
}

bool record_write_result(struct record *record, const char *rung, const cJSON *result, char **error)
{
    FAK_AUTO char *name = fak_format("%s/result.json", rung);
    fak_json_set(record->results, rung, fak_json_clone(result));
    return record_write_json(record, name, result, error);
}
