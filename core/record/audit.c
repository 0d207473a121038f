#include "core/record/audit.h"

#include "core/record/tree.h"
#include "fakrun/digest.h"
#include "fakrun/file.h"

#define DOCUMENT_MAX_BYTES ((size_t)256 << 20)

struct inspection {
    struct audit *audit;
    struct catalog *catalog;
    cJSON *listing;        /* every file, with its hash as it is now */
    cJSON *stored_results; /* rung id: result.json */
};

static void note(struct audit *audit, const char *format, ...) FAK_PRINTF(2);

static void note(struct audit *audit, const char *format, ...)
{
    FAK_FORMATTED(text, format);
    fak_json_push(audit->notes, fak_json("%s", text));
}

static char *read_file(const struct inspection *inspection, const char *name)
{
    const char *hash = fak_json_text(inspection->listing, name);
    FAK_AUTO char *path = record_path(&inspection->audit->record, "%s", name);
    FAK_AUTO char *error = NULL;
    FAK_AUTO_TEXT struct fak_text text = {0};
    if (!hash || fak_equal(hash, NOT_A_FILE))
        problem(inspection->audit->problems, name, NULL, "is %s",
                hash ? hash : "missing: the run did not finish, or this is no run folder");
    else if (!fak_file_read_text(path, DOCUMENT_MAX_BYTES, &text, &error))
        problem(inspection->audit->problems, name, NULL, "%s", error);
    else
        return fak_text_take(&text);
    return NULL;
}

static cJSON *read_document(const struct inspection *inspection, const char *name)
{
    FAK_AUTO char *text = read_file(inspection, name);
    FAK_AUTO char *error = NULL;
    FAK_AUTO_JSON cJSON *json = text ? fak_json_parse(text, strlen(text), &error) : NULL;
    if (text && !cJSON_IsObject(json))
        problem(inspection->audit->problems, name, NULL, "is no JSON object: %s",
                fak_or(error, "it is another kind of value"));
    return cJSON_IsObject(json) ? FAK_TAKE(json) : NULL;
}

static void check_checksums(struct inspection *inspection)
{
    FAK_AUTO char *text = read_file(inspection, CHECKSUMS_FILE);
    FAK_AUTO char *error = NULL;
    FAK_AUTO_JSON cJSON *listed = text ? checksums_read(text, &error) : NULL;
    cJSON_DeleteItemFromObjectCaseSensitive(inspection->listing, CHECKSUMS_FILE);
    if (listed)
        compare_files(inspection->audit->problems, "", inspection->listing, listed, CHECKSUMS_FILE);
    else if (text)
        problem(inspection->audit->problems, CHECKSUMS_FILE, NULL, "line %s", error);
}

static bool check_run(struct inspection *inspection)
{
    struct audit *audit = inspection->audit;
    const cJSON *run = audit->record.run = read_document(inspection, "run.json");
    if (!run)
        return false;
    bool sound = cJSON_IsObject(record_rungs(&audit->record));
    FAK_EACH (rung, sound ? record_rungs(&audit->record) : NULL)
        sound &= is_plain_name(rung->string);
    if (fak_json_integer(run, "format", 0) != RUN_FORMAT) {
        problem(audit->problems, "run.json", "format",
                "is not %d; a later format needs a later fakrun", RUN_FORMAT);
        return false;
    }
    if (!sound)
        problem(audit->problems, "run.json", "pins.rungs", "does not list rungs by their ids");
    if (!fak_equal(fak_json_text(inspection->listing, "manifest.toml"),
                   fak_json_text(fak_json_get(run, "manifest"), "sha256")))
        problem(audit->problems, "manifest.toml", NULL, "is not the manifest that run.json names");
    return sound;
}

/* The status that a rung has whatever its evidence says, or NULL if its seal holds. */
static const char *check_seal(struct inspection *inspection, const cJSON *rung, const cJSON *files)
{
    struct audit *audit = inspection->audit;
    const cJSON *seal = fak_json_get(audit->record.seals, rung->string);
    FAK_AUTO char *prefix = fak_format("%s/", rung->string);
    FAK_AUTO char *name = fak_format("%s/seal.json", rung->string);
    FAK_AUTO_JSON cJSON *covered = seal_covered(files);
    FAK_AUTO_JSON cJSON *binding = seal_binding(&audit->record, rung);
    size_t problems = fak_json_size(audit->problems);
    compare_files(audit->problems, prefix, covered, fak_json_get(seal, "files"), "the seal");
    if (fak_json_size(audit->problems) > problems)
        return "FAIL";
    FAK_EACH (bound, binding)
        if (!fak_json_equal(bound, cJSON_GetObjectItemCaseSensitive(seal, bound->string)))
            problem(audit->problems, name, bound->string, "does not belong to this run");
    FAK_EACH (need, fak_json_get(seal, "stopped") ? NULL : fak_json_get(rung, "needs")) {
        const cJSON *stored = fak_json_get(inspection->stored_results, need->valuestring);
        if (!fak_equal(fak_json_text(stored, "status"), "PASS"))
            problem(audit->problems, name, NULL, "says that it ran, but \"%s\" had not passed",
                    fak_or(need->valuestring, ""));
    }
    return fak_json_size(audit->problems) > problems ? "STALE" : NULL;
}

static char *why_unverifiable(const struct plugin *plugin, const char *name, const cJSON *seal)
{
    int64_t schema = fak_json_integer(fak_json_get(seal, "plugin"), "schema", 0);
    if (!plugin)
        return fak_format("the plugin \"%s\" is not installed; --plugin-path adds a folder", name);
    if (plugin->problem)
        return fak_copy(plugin->problem);
    if (schema > fak_json_integer(plugin->description, "schema", 0))
        return fak_format("its evidence has schema %lld, which this \"%s\" is too old to read",
                          (long long)schema, name);
    return NULL;
}

/* Another version of a plugin may word things differently, but must come to the same figures. */
static cJSON *figures_of(const cJSON *result)
{
    return fak_json("{status: %s, evidence: %s, metrics: %p}", fak_json_text(result, "status"),
                    fak_json_text(result, "evidence"),
                    fak_json_clone(fak_json_get(result, "metrics")));
}

static cJSON *recompute(struct inspection *inspection, const cJSON *rung,
                        const struct plugin *plugin, const cJSON *files)
{
    struct audit *audit = inspection->audit;
    const cJSON *stored = fak_json_get(inspection->stored_results, rung->string);
    const cJSON *seal = fak_json_get(audit->record.seals, rung->string);
    FAK_AUTO char *prefix = fak_format("%s/", rung->string);
    FAK_AUTO char *name = fak_format("%s/result.json", rung->string);
    AUTO_ASSESSMENT struct assessment found = assess(&audit->record, rung, plugin, NULL);
    const char *version = fak_or(fak_json_text(fak_json_get(seal, "plugin"), "version"), "");
    if (plugin && !fak_equal(version, fak_or(fak_json_text(plugin->description, "version"), ""))) {
        FAK_AUTO_JSON cJSON *stored_figures = figures_of(stored);
        FAK_AUTO_JSON cJSON *found_figures = figures_of(found.result);
        compare_json(audit->problems, name, stored_figures, found_figures);
        note(audit,
             "%s was written by another version of its plugin: its metrics were recomputed, "
             "and its other files only checked against their hashes",
             rung->string);
        return FAK_TAKE(found.result);
    }
    compare_json(audit->problems, name, stored, found.result);
    FAK_AUTO_JSON cJSON *emitted = fak_json("{}");
    FAK_AUTO_JSON cJSON *covered = seal_covered(files);
    FAK_EACH (file, files)
        if (!fak_json_get(covered, file->string) && !fak_equal(file->string, "seal.json") &&
            !fak_equal(file->string, "result.json"))
            fak_json_set(emitted, file->string, fak_json_clone(file));
    compare_files(audit->problems, prefix, emitted, found.emitted, "the plugin's emit");
    return FAK_TAKE(found.result);
}

static cJSON *check_rung(struct inspection *inspection, const cJSON *rung)
{
    struct audit *audit = inspection->audit;
    FAK_AUTO char *prefix = fak_format("%s/", rung->string);
    FAK_AUTO char *seal_name = fak_format("%s/seal.json", rung->string);
    FAK_AUTO char *result_name = fak_format("%s/result.json", rung->string);
    FAK_AUTO_JSON cJSON *files = tree_under(inspection->listing, prefix);
    fak_json_set(audit->record.seals, rung->string, read_document(inspection, seal_name));
    fak_json_set(inspection->stored_results, rung->string, read_document(inspection, result_name));
    const cJSON *seal = fak_json_get(audit->record.seals, rung->string);
    const cJSON *stored = fak_json_get(inspection->stored_results, rung->string);

    const char *status = seal && stored ? check_seal(inspection, rung, files) : "FAIL";
    FAK_AUTO char *reason = status ? fak_copy("its seal does not hold") : NULL;
    const struct plugin *plugin = NULL;
    if (!status && seal_is_assessed(seal)) {
        const char *name = fak_or(fak_json_text(rung, "plugin"), "");
        plugin = catalog_load(inspection->catalog, name);
        reason = why_unverifiable(plugin, name, seal);
        status = reason ? "UNVERIFIED" : NULL;
        audit->unverified |= reason != NULL;
    }
    if (!status)
        return recompute(inspection, rung, plugin, files);
    return fak_json("{rung: %s, status: %s, reason: %s, evidence: %s}", rung->string, status,
                    reason, fak_json_text(stored, "evidence"));
}

/* The gate's files are held against the stored results, so that a result that does not verify is
 * named once, not again in every file that repeats it. */
static void check_gate(struct inspection *inspection)
{
    struct audit *audit = inspection->audit;
    struct record as_stored = audit->record;
    as_stored.results = inspection->stored_results;
    FAK_AUTO_JSON cJSON *decided = gate_decide(&as_stored);
    FAK_AUTO_JSON cJSON *texts = gate_files(&as_stored, decided);
    FAK_AUTO_JSON cJSON *stored = read_document(inspection, FINAL_CHECK_FILE);
    FAK_AUTO_JSON cJSON *actual = fak_json("{}");
    FAK_AUTO_JSON cJSON *expected = fak_json("{}");
    FAK_EACH (file, inspection->listing) {
        FAK_AUTO char *top = fak_copy_bytes(file->string, strcspn(file->string, "/"));
        if (!fak_json_get(record_rungs(&audit->record), top) && !fak_equal(top, "private") &&
            !fak_equal(top, "run.json") && !fak_equal(top, "manifest.toml"))
            cJSON_AddStringToObject(actual, file->string, file->valuestring);
    }
    FAK_EACH (text, texts)
        fak_json_set(expected, text->string,
                     fak_json("%s", fak_digest(text->valuestring, strlen(text->valuestring)).hex));
    if (stored)
        compare_json(audit->problems, FINAL_CHECK_FILE, stored, decided);
    compare_files(audit->problems, "", actual, expected, "the final gate");
}

struct audit audit_run(const char *folder, struct catalog *catalog)
{
    struct audit audit = {
        .record = {realpath(folder, NULL), NULL, fak_json("{}"), fak_json("{}")},
        .problems = fak_json("[]"),
        .notes = fak_json("[]"),
    };
    FAK_AUTO char *error = NULL;
    FAK_AUTO_JSON cJSON *listing =
        audit.record.folder ? tree_hash(audit.record.folder, &error) : NULL;
    FAK_AUTO_JSON cJSON *stored_results = fak_json("{}");
    struct inspection inspection = {&audit, catalog, listing, stored_results};
    if (!listing) {
        problem(audit.problems, folder, NULL, "%s", fak_or(error, "can't be found"));
        return audit;
    }
    check_checksums(&inspection);
    if (!check_run(&inspection))
        return audit;
    FAK_EACH (rung, record_rungs(&audit.record))
        fak_json_set(audit.record.results, rung->string, check_rung(&inspection, rung));
    check_gate(&inspection);
    audit.final_check = gate_decide(&audit.record);
    return audit;
}

void audit_free(struct audit *audit)
{
    record_free(&audit->record);
    cJSON_Delete(audit->final_check);
    cJSON_Delete(audit->problems);
    cJSON_Delete(audit->notes);
}
