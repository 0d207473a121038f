/* Units outlive their attempt: their bytes are copied out of the folder that was set aside. */
#include "core/base/console.h"
#include "core/base/tree.h"
#include "core/battery/battery.h"
#include "fakrun/digest.h"
#include "fakrun/file.h"

static bool is_whole(const char *folder, const cJSON *unit)
{
    FAK_EACH (part, fak_json_get(unit, "parts")) {
        const char *file = fak_json_words(part, "file");
        FAK_AUTO char *path = fak_format("%s/%s", folder, file);
        struct fak_digest digest;
        if (strstr(path + strlen(folder), "/../") ||
            !fak_digest_part(path, fak_json_integer(part, "from", 0),
                             fak_json_integer(part, "to", 0), &digest, NULL) ||
            !fak_equal(digest.hex, fak_json_text(part, "sha256")))
            return false;
    }
    return unit != NULL;
}

/* What verify makes of the folder as it is, though its seal may have been left unfinished. */
static cJSON *result_so_far(const struct battery *battery, const struct plan_rung *rung,
                            const cJSON *seal, const cJSON *files)
{
    struct record record = battery->record;
    FAK_AUTO_JSON cJSON *seals = record.seals = fak_json_clone(record.seals);
    cJSON *finished = fak_json_clone(seal);
    fak_json_set(finished, "files", seal_covered(files));
    fak_json_remove(finished, "stopped");
    fak_json_set(seals, rung->id, finished);
    AUTO_ASSESSMENT struct assessment found =
        assess(&record, rung, battery_plugin(battery, rung), NULL, NULL);
    return FAK_TAKE(found.result);
}

/* An unfinished or pending rung fails some checks merely for being so. In a finished one, a failure
 * that names no unit may lie in any. */
static bool spoils_all(const struct battery *battery, const cJSON *seal, const cJSON *result)
{
    bool finished = !fak_json_get(seal, "stopped") && status_of(result) != STATUS_PENDING;
    FAK_AUTO_JSON cJSON *checks =
        finished ? fak_json_clone(fak_json_get(result, "checks")) : fak_json("[]");
    arm_observations_check(&battery->record, fak_json_get(seal, "arms"), checks);
    FAK_AUTO_JSON cJSON *blamed = units_to_blame(checks, seal);
    return !blamed || (finished && status_of(result) == STATUS_ERROR);
}

cJSON *units_that_passed(const struct battery *battery, const struct plan_rung *rung,
                         const cJSON *seal, const cJSON *files)
{
    cJSON *names = fak_json("[]");
    const cJSON *contents = fak_json_get(seal, "unit_contents");
    FAK_AUTO char *folder = record_path(&battery->record, "%s", rung->id);
    FAK_AUTO_JSON cJSON *result =
        fak_json_first(contents) ? result_so_far(battery, rung, seal, files) : NULL;
    FAK_EACH (unit,
              cJSON_IsObject(contents) && !spoils_all(battery, seal, result) ? contents : NULL) {
        bool passed = is_whole(folder, unit);
        FAK_EACH (check, fak_json_get(result, "checks"))
            passed &= !check_blames(check, unit->string);
        fak_json_push_unique(names, passed ? unit->string : NULL);
    }
    return names;
}

/* `sizes` has how much each file of the new folder holds so far. */
static bool keep_unit(const char *from, const char *to, cJSON *unit, cJSON *sizes, char **error)
{
    for (cJSON *part = (cJSON *)fak_json_first(fak_json_get(unit, "parts")); part;
         part = part->next) {
        const char *file = fak_json_words(part, "file");
        FAK_AUTO char *source = fak_format("%s/%s", from, file);
        FAK_AUTO char *target = fak_format("%s/%s", to, file);
        int64_t start = fak_json_integer(part, "from", 0), end = fak_json_integer(part, "to", 0);
        double offset = fak_json_number(sizes, file, 0), size = offset + (double)(end - start);
        if (!tree_copy_part(source, start, end, target, error))
            return false;
        fak_json_set(part, "from", fak_json("%g", offset));
        fak_json_set(part, "to", fak_json("%g", size));
        fak_json_set(sizes, file, fak_json("%g", size));
    }
    return true;
}

/* An attempt that was killed before it had a seal names no units, and the one before it counts. */
static const cJSON *last_attempt(const struct record *record, const char *rung)
{
    const cJSON *last = NULL;
    FAK_EACH (entry, fak_json_get(record->run, "superseded"))
        if (fak_equal(fak_json_text(entry, "rung"), rung) && fak_json_get(entry, "units"))
            last = entry;
    return fak_json_first(fak_json_get(last, "units")) ? last : NULL;
}

bool units_keep(struct battery *battery, const struct plan_rung *rung, cJSON *facts, char **error)
{
    const cJSON *attempt = last_attempt(&battery->record, rung->id);
    FAK_AUTO char *from = record_path(&battery->record, "%s", fak_json_words(attempt, "folder"));
    FAK_AUTO char *to = record_path(&battery->record, "%s", rung->id);
    FAK_AUTO char *path = fak_format("%s/seal.json", from);
    FAK_AUTO_JSON cJSON *seal = attempt ? fak_file_read_json(path, DOCUMENT_MAX_BYTES, NULL) : NULL;
    bool stale = seal && units_are_stale(battery, rung, seal, NULL);
    FAK_AUTO_JSON cJSON *sizes = fak_json("{}");
    bool same_machine =
        fak_json_equal(fak_json_get(seal, "hardware"), fak_json_get(facts, "hardware"));
    if (seal && !same_machine)
        console_say("%s: its finished units are from another kind of machine, so none is kept",
                    rung->id);
    FAK_EACH (name, same_machine && !stale ? fak_json_get(attempt, "units") : NULL) {
        cJSON *unit = fak_json_edit(fak_json_edit(seal, "unit_contents"), name->valuestring);
        if (is_too_old(unit, battery->max_age_s) || !is_whole(from, unit))
            continue;
        if (!keep_unit(from, to, unit, sizes, error))
            return false;
        fak_json_push(fak_json_edit(facts, "units"), fak_json_clone(name));
        fak_json_set(fak_json_edit(facts, "unit_contents"), name->valuestring,
                     fak_json_clone(unit));
    }
    size_t count = fak_json_size(fak_json_get(facts, "units"));
    if (count) {
        FAK_AUTO_JSON cJSON *inherited = fak_json_pick(seal, FAK_LIST("started_at", "arms"));
        fak_json_merge(facts, inherited);
        console_say("%s: kept %zu finished unit%s", rung->id, count, count == 1 ? "" : "s");
    }
    return true;
}
