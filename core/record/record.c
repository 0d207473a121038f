#include "core/record/record.h"

void record_free(struct record *record)
{
    free(record->folder);
    cJSON_Delete(record->run);
    cJSON_Delete(record->seals);
    cJSON_Delete(record->results);
}

char *record_path(const struct record *record, const char *format, ...)
{
    FAK_FORMATTED(name, format);
    return fak_format("%s/%s", record->folder, name);
}

const cJSON *record_pins(const struct record *record)
{
    return fak_json_get(record->run, "pins");
}

const cJSON *record_rungs(const struct record *record)
{
    return fak_json_get(record_pins(record), "rungs");
}

bool record_passed(const struct record *record, const char *rung)
{
    return fak_equal(fak_json_text(fak_json_get(record->results, rung), "status"), "PASS");
}
