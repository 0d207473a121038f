#include <limits.h>
#include <unistd.h>

#include "core/process/secrets.h"
#include "core/record/record.h"
#include "core/record/tree.h"
#include "fakrun/digest.h"
#include "fakrun/file.h"

cJSON *seal_binding(const struct record *record, const cJSON *rung)
{
    cJSON *dependencies = fak_json("{}");
    FAK_EACH (need, fak_json_get(rung, "needs")) {
        const char *id = fak_or(need->valuestring, "");
        fak_json_set(dependencies, id,
                     fak_json("%s", fak_digest_json(fak_json_get(record->seals, id)).hex));
    }
    return fak_json("{format: %d, rung: %s, run_id: %s, manifest_sha256: %s, pins_sha256: %s, "
                    "options: %p, dependencies: %p}",
                    RUN_FORMAT, rung->string, fak_json_text(record->run, "run_id"),
                    fak_json_text(fak_json_get(record->run, "manifest"), "sha256"),
                    fak_digest_json(record_pins(record)).hex,
                    fak_json_clone(fak_json_get(rung, "options")), dependencies);
}

bool seal_is_assessed(const cJSON *seal)
{
    const cJSON *stopped = fak_json_get(seal, "stopped");
    return !stopped || (fak_equal(fak_json_text(stopped, "status"), "ERROR") &&
                        fak_json_first(fak_json_get(seal, "units")));
}

cJSON *seal_covered(const cJSON *listing)
{
    cJSON *covered = fak_json("{}");
    FAK_EACH (file, listing)
        if (fak_starts_with(file->string, "evidence/") || fak_starts_with(file->string, "private/"))
            cJSON_AddStringToObject(covered, file->string, file->valuestring);
    return covered;
}

/* Programs that a plugin ran write past the host. Their links become notes of where they led, and
 * their files are masked like any other. Returns whether the file changed. */
static bool tidy(const char *path, const char *hash)
{
    FAK_AUTO_TEXT struct fak_text text = {0};
    if (fak_equal(hash, NOT_A_FILE)) {
        char target[PATH_MAX] = "";
        bool is_link = readlink(path, target, sizeof target - 1) > 0;
        fak_text_printf(&text, "%s%s\n", is_link ? "a link to " : NOT_A_FILE, target);
        unlink(path);
    } else if (!secrets_list() || !fak_file_read(path, SIZE_MAX, &text, NULL) ||
               !secrets_mask(&text, SECRET_IN_DATA)) {
        return false;
    }
    fak_file_write(path, text.bytes, text.size, NULL);
    return true;
}

static cJSON *hash_evidence(const char *folder, char **error)
{
    FAK_AUTO_JSON cJSON *listing = tree_hash(folder, error);
    bool changed = false;
    FAK_EACH (file, listing) {
        FAK_AUTO char *path = fak_format("%s/%s", folder, file->string);
        changed |= tidy(path, file->valuestring);
    }
    FAK_AUTO_JSON cJSON *again = changed ? tree_hash(folder, error) : FAK_TAKE(listing);
    return again ? seal_covered(again) : NULL;
}

bool seal_write(struct record *record, const cJSON *rung, cJSON *facts, char **error)
{
    FAK_AUTO char *folder = record_path(record, "%s", rung->string);
    FAK_AUTO char *path = record_path(record, "%s/seal.json", rung->string);
    cJSON *seal = seal_binding(record, rung), *files = hash_evidence(folder, error);
    bool hashed = files != NULL;
    fak_json_merge(seal, facts);
    cJSON_Delete(facts);
    fak_json_set(seal, "files", files);
    fak_json_set(record->seals, rung->string, seal);
    return hashed && fak_make_parents(path, error) && fak_file_write_json(path, seal, error);
}
