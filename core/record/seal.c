#include <errno.h>
#include <limits.h>
#include <math.h>
#include <unistd.h>

#include "core/base/secrets.h"
#include "core/base/tree.h"
#include "core/record/record.h"
#include "fakrun/clock.h"
#include "fakrun/digest.h"
#include "fakrun/file.h"

cJSON *seal_binding(const struct record *record, const struct plan_rung *rung)
{
    cJSON *dependencies = fak_json("{}");
    PLAN_EACH (need, rung->needs)
        fak_json_set(dependencies, need->id,
                     fak_json("%s", fak_digest_json(fak_json_get(record->seals, need->id)).hex));
    FAK_AUTO_JSON cJSON *scope = scope_of(record->plan.stored, rung->stored);
    return fak_json(
        "{format: %d, rung: %s, run_id: %s, options: %p, pins_sha256: %s, dependencies: %p}",
        RUN_FORMAT, rung->id, fak_json_text(record->run, "run_id"), fak_json_clone(rung->options),
        fak_digest_json(scope).hex, dependencies);
}

cJSON *seal_mismatches(const struct record *record, const struct plan_rung *rung, const cJSON *seal)
{
    FAK_AUTO_JSON cJSON *binding = seal_binding(record, rung);
    cJSON *keys = fak_json("[]");
    FAK_EACH (bound, binding)
        if (!fak_json_equal(bound, cJSON_GetObjectItemCaseSensitive(seal, bound->string)))
            fak_json_push_unique(keys, bound->string);
    return keys;
}

bool is_too_old(const cJSON *dated, double max_age_s)
{
    const double clock_error_s = 86400;
    double age_s = fak_date_seconds(fak_date_now().text) -
                   fak_date_seconds(fak_json_text(dated, "finished_at"));
    bool too_old = isfinite(max_age_s) && !(age_s <= max_age_s && age_s > -clock_error_s);
    FAK_EACH (unit, fak_json_get(dated, "unit_contents"))
        too_old |= is_too_old(unit, max_age_s);
    return too_old;
}

bool seal_is_assessed(const cJSON *seal)
{
    const cJSON *stopped = fak_json_get(seal, "stopped");
    return !stopped ||
           (status_of(stopped) == STATUS_ERROR && fak_json_first(fak_json_get(seal, "units")));
}

bool seal_is_an_attempt(const cJSON *seal)
{
    return fak_json_true(seal, "measured") ||
           status_of(fak_json_get(seal, "stopped")) == STATUS_ERROR;
}

bool is_sealed_name(const char *file)
{
    return fak_starts_with(file, "evidence/") || fak_starts_with(file, "private/");
}

cJSON *seal_covered(const cJSON *listing)
{
    cJSON *covered = fak_json("{}");
    FAK_EACH (file, listing)
        if (is_sealed_name(file->string))
            cJSON_AddStringToObject(covered, file->string, file->valuestring);
    return covered;
}

cJSON *seal_uncovered(const cJSON *listing)
{
    cJSON *emitted = fak_json("{}");
    FAK_EACH (file, listing)
        if (!is_sealed_name(file->string) && !fak_equal(file->string, "seal.json") &&
            !fak_equal(file->string, "result.json"))
            cJSON_AddStringToObject(emitted, file->string, file->valuestring);
    return emitted;
}

static bool tidy(const char *path, const char *hash, bool *changed, char **error)
{
    FAK_AUTO_TEXT struct fak_text text = {0};
    if (fak_equal(hash, NOT_A_FILE)) {
        char target[PATH_MAX] = "";
        bool is_link = readlink(path, target, sizeof target - 1) > 0;
        fak_text_printf(&text, "%s%s\n", is_link ? "a link to " : NOT_A_FILE, target);
        if (unlink(path) != 0)
            return fak_fail(error, "%s: can't remove it: %s", path, strerror(errno));
    } else if (secrets_list() && !fak_file_read(path, SIZE_MAX, &text, error)) {
        return false;
    } else if (!secrets_mask_data(&text)) {
        return true;
    }
    FAK_AUTO char *cause = NULL;
    *changed = true;
    return fak_file_write(path, text.bytes, text.size, &cause) ||
           fak_fail(error, "%s, so a secret in it may not be masked; mend that, or remove the file",
                    cause);
}

cJSON *seal_tidy(const char *folder, char **error)
{
    FAK_AUTO_JSON cJSON *listing = tree_hash(folder, error);
    bool changed = false;
    FAK_EACH (file, listing) {
        FAK_AUTO char *path = fak_format("%s/%s", folder, file->string);
        if (!tidy(path, file->valuestring, &changed, error))
            return NULL;
    }
    return changed ? tree_hash(folder, error) : FAK_TAKE(listing);
}

bool seal_write(struct record *record, const struct plan_rung *rung, const cJSON *facts, bool whole,
                char **error)
{
    FAK_AUTO char *folder = record_path(record, "%s", rung->id);
    FAK_AUTO char *name = fak_format("%s/seal.json", rung->id);
    FAK_AUTO_JSON cJSON *listing = whole ? seal_tidy(folder, error) : NULL;
    /* The record's own rung has its secrets masked, and the battery's does not. */
    cJSON *seal = seal_binding(record, plan_rung(&record->plan, rung->id));
    fak_json_merge(seal, facts);
    fak_json_set(seal, "files", listing ? seal_covered(listing) : NULL);
    fak_json_set(record->seals, rung->id, seal);
    return (listing || !whole) && record_write_json(record, name, seal, error);
}
