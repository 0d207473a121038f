/* Which figures can be relied on. A failed unit, such as one load point, spoils only its own. */
#include "core/record/record.h"

bool check_blames(const cJSON *check, const char *unit)
{
    const char *id = fak_json_words(check, "id");
    return !fak_json_true(check, "ok") && fak_starts_with(id, unit) &&
           (id[strlen(unit)] == '.' || id[strlen(unit)] == '/');
}

cJSON *units_to_blame(const cJSON *checks, const cJSON *seal)
{
    FAK_AUTO_JSON cJSON *blamed = fak_json("[]");
    FAK_EACH (check, checks) {
        bool explained = fak_json_true(check, "ok");
        FAK_EACH (unit, explained ? NULL : fak_json_get(seal, "units")) {
            if (unit->valuestring && check_blames(check, unit->valuestring)) {
                fak_json_push_unique(blamed, unit->valuestring);
                explained = true;
            }
        }
        if (!explained)
            return NULL;
    }
    return FAK_TAKE(blamed);
}

static bool is_spared(const cJSON *metric, const cJSON *seal, const cJSON *failed_units)
{
    const char *unit = fak_json_text(metric, "measured_in");
    return unit && fak_json_lists(fak_json_get(seal, "units"), unit) &&
           !fak_json_lists(failed_units, unit);
}

cJSON *record_failed_units(const struct record *record, const char *rung)
{
    const cJSON *result = fak_json_get(record->results, rung);
    const cJSON *seal = fak_json_get(record->seals, rung);
    if (status_of(result) != STATUS_FAIL || fak_json_get(seal, "stopped"))
        return NULL;
    FAK_AUTO_JSON cJSON *failed = units_to_blame(fak_json_get(result, "checks"), seal);
    FAK_EACH (metric, fak_json_first(failed) ? fak_json_get(result, "metrics") : NULL)
        if (is_spared(metric, seal, failed))
            return FAK_TAKE(failed);
    return NULL;
}

bool record_failed_in_part(const struct record *record, const char *rung)
{
    const cJSON *result = fak_json_get(record->results, rung);
    FAK_AUTO_JSON cJSON *failed = record_failed_units(record, rung);
    return failed ||
           (status_of(result) != STATUS_PASS && fak_json_first(fak_json_get(result, "runs")));
}

bool record_has_sound_figures(const struct record *record, const char *rung)
{
    return record_passed(record, rung) || record_failed_in_part(record, rung);
}

bool metric_is_sound(const struct record *record, const char *rung, const cJSON *metric)
{
    if (fak_json_get(fak_json_get(record->results, rung),
                     "runs")) /* a pooled result has no others */
        return true;
    FAK_AUTO_JSON cJSON *failed = record_failed_units(record, rung);
    return failed ? is_spared(metric, fak_json_get(record->seals, rung), failed)
                  : record_passed(record, rung);
}
