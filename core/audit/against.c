/* Whether the run's pins are what a manifest asks for. */
#include "core/audit/audit.h"
#include "core/base/tree.h"
#include "core/manifest/document.h"
#include "core/plan/deferred.h"
#include "core/report/report.h"

struct comparison {
    struct audit *audit;
    const struct manifest *manifest;
    const char *authority;
    bool own; /* it is the run's own copy */
};

/* A masked secret, a withheld name or a variable without a value might stand for anything. */
static bool is_opaque(const struct comparison *comparison, const cJSON *pinned, const cJSON *asked)
{
    FAK_AUTO char *ours = fak_json_compact(pinned);
    FAK_AUTO char *theirs = fak_json_compact(asked);
    if (comparison->own)
        return strstr(theirs, "***") != NULL;
    FAK_EACH (variable, comparison->manifest->variables.unset)
        if (deferred_mentions(asked, fak_json_text(variable, "name")))
            return true;
    return record_is_public(&comparison->audit->record) && strstr(ours, WITHHELD_MARK);
}

static void compare_key(const struct comparison *comparison, cJSON *problems, const char *path,
                        const cJSON *pinned, const cJSON *asked, const char *key)
{
    FAK_AUTO char *field = fak_format("%s.%s", path, key);
    const cJSON *ours = fak_json_get(pinned, key), *theirs = fak_json_get(asked, key);
    if (fak_json_equal(ours, theirs))
        return;
    if (!is_opaque(comparison, ours, theirs)) {
        compare_json(problems, RUN_FILE, field, ours, theirs, comparison->authority);
    } else if (!comparison->own) {
        comparison->audit->unverified |= problems == comparison->audit->problems;
        audit_note(comparison->audit,
                   "%s was not compared: it is withheld, or rests on a variable that is not set",
                   field);
    }
}

static void compare_keys(const struct comparison *comparison, cJSON *problems, const char *path,
                         const cJSON *pinned, const cJSON *asked)
{
    FAK_AUTO_JSON cJSON *keys = fak_json("{}");
    fak_json_merge(keys, asked);
    fak_json_merge(keys, pinned);
    FAK_EACH (key, keys)
        compare_key(comparison, problems, path, pinned, asked, key->string);
}

/* The auditor's copy of an input may lie anywhere, so where there is one its contents decide. */
static void compare_inputs(const struct comparison *comparison, const cJSON *rung, cJSON *pinned,
                           cJSON *asked)
{
    struct audit *audit = comparison->audit;
    const cJSON *seal = fak_json_get(audit->record.seals, rung->string);
    AUTO_FAILURE struct failure failure = {0};
    FAK_AUTO char *prefix = fak_format("%s/", rung->string);
    FAK_AUTO char *name = fak_format("%s/seal.json", rung->string);
    FAK_AUTO_JSON cJSON *files = tree_under(audit->listing, prefix);
    FAK_AUTO_JSON cJSON *paths = manifest_inputs(comparison->manifest, rung, NULL);
    FAK_AUTO_JSON cJSON *inputs = inputs_hash(paths, &failure);
    FAK_EACH (hashes, fak_json_true(seal, "measured") ? inputs : NULL) {
        FAK_AUTO char *field = fak_format("inputs.%s", hashes->string);
        if (cJSON_IsNull(hashes->child)) {
            audit_note(audit, "%s: the file of \"%s\" is not here, so only its name was compared",
                       rung->string, hashes->string);
            continue;
        }
        if (!input_is_unchanged(hashes, seal, files))
            problem(audit->problems, name, field, "is another file than %s names",
                    comparison->authority);
        fak_json_remove(pinned, hashes->string);
        fak_json_remove(asked, hashes->string);
    }
}

/* Another version of a plugin may have more options, and other defaults. */
static void drop_unwritten(const struct comparison *comparison, const cJSON *rung, cJSON *pinned,
                           cJSON *asked)
{
    const struct manifest *manifest = comparison->manifest;
    const struct plugin *plugin = manifest_plugin(manifest, rung);
    const cJSON *sealed =
        fak_json_get(fak_json_get(comparison->audit->record.seals, rung->string), "plugin");
    bool other_version = !fak_equal(fak_json_words(sealed, "version"),
                                    fak_json_words(plugin->description, "version"));
    const struct node *source = manifest_entry(manifest, "rung", entry_name(rung));
    for (const struct fak_option *row = plugin->options; row->name; row++) {
        if (node_get(source, row->name) ||
            (fak_json_get(pinned, row->name) && !(comparison->own && other_version)))
            continue;
        fak_json_remove(pinned, row->name);
        fak_json_remove(asked, row->name);
    }
}

static void compare_rung(const struct comparison *comparison, const cJSON *pinned,
                         const cJSON *asked)
{
    struct audit *audit = comparison->audit;
    const struct plugin *plugin = manifest_plugin(comparison->manifest, asked);
    enum status status = status_of(fak_json_get(audit->record.results, asked->string));
    FAK_AUTO char *path = fak_format("pins.rungs.%s", asked->string);
    for (const char *const *key =
             FAK_LIST("plugin", "required", "of", "combination", "matrix", "repeat", "identity");
         *key; key++)
        compare_key(comparison, audit->problems, path, pinned, asked, *key);
    if (!plugin || plugin->problem || status == STATUS_UNVERIFIED) {
        audit->unverified |= !comparison->own;
        if (!comparison->own)
            audit_note(audit, "%s: without its plugin, its options were not compared",
                       asked->string);
        return;
    }
    for (const char *const *key =
             FAK_LIST("needs", "gathers", "arms", comparison->own ? "services" : NULL);
         *key; key++)
        compare_key(comparison, audit->problems, path, pinned, asked, *key);
    FAK_AUTO_JSON cJSON *ours = fak_json_clone(fak_json_get(pinned, "options"));
    FAK_AUTO_JSON cJSON *theirs = fak_json_clone(fak_json_get(asked, "options"));
    FAK_AUTO char *options = fak_format("%s.options", path);
    drop_unwritten(comparison, asked, ours, theirs);
    if (!comparison->own)
        compare_inputs(comparison, asked, ours, theirs);
    compare_keys(comparison, audit->problems, options, ours, theirs);
}

void audit_against(struct audit *audit, const struct manifest *manifest)
{
    struct comparison comparison = {audit, manifest, manifest->mistakes.file,
                                    manifest->purpose == REPLAYING};
    const cJSON *pinned = audit->record.plan.stored, *asked = manifest->pins;
    FAK_EACH (rung, fak_json_get(pinned, "rungs"))
        if (!fak_json_get(fak_json_get(asked, "rungs"), rung->string))
            problem(audit->problems, RUN_FILE, "pins.rungs", "has \"%s\", which %s lacks",
                    rung->string, comparison.authority);
    FAK_EACH (rung, fak_json_get(asked, "rungs")) {
        const cJSON *ours = fak_json_get(fak_json_get(pinned, "rungs"), rung->string);
        if (ours)
            compare_rung(&comparison, ours, rung);
        else
            problem(audit->problems, RUN_FILE, "pins.rungs", "lacks \"%s\", which %s has",
                    rung->string, comparison.authority);
    }
    compare_keys(&comparison, audit->problems, "pins.identity", fak_json_get(pinned, "identity"),
                 fak_json_get(asked, "identity"));
    compare_key(&comparison, audit->problems, "pins", pinned, asked, "repeats");
    /* An auditor's servers stand elsewhere, so those differences are shown and fail nothing. */
    FAK_AUTO_JSON cJSON *remarks = fak_json("[]");
    for (const char *const *key = FAK_LIST("name", "services", "arms"); *key; key++) {
        FAK_AUTO char *path = fak_format("pins.%s", *key);
        cJSON *problems = comparison.own ? audit->problems : remarks;
        if (cJSON_IsObject(fak_json_get(asked, *key)))
            compare_keys(&comparison, problems, path, fak_json_get(pinned, *key),
                         fak_json_get(asked, *key));
        else
            compare_key(&comparison, problems, "pins", pinned, asked, *key);
    }
    FAK_EACH (remark, remarks)
        audit_note(audit, "%s %s", fak_json_text(remark, "field"),
                   fak_json_text(remark, "problem"));
}

void audit_own_manifest(struct audit *audit)
{
    const cJSON *run = audit->record.run;
    FAK_AUTO_TEXT struct fak_text text = {0};
    if (!audit_read(audit, MANIFEST_FILE, &text))
        return;
    if (!fak_equal(fak_json_text(audit->listing, MANIFEST_FILE),
                   fak_json_text(fak_json_get(run, "manifest"), "sha256"))) {
        problem(audit->problems, MANIFEST_FILE, NULL, "is not the manifest that run.json names");
        return;
    }
    if (record_is_public(&audit->record)) {
        FAK_AUTO char *flat = flat_manifest(&audit->record.plan);
        if (audit_has_our_pages(audit) && !fak_equal(flat, text.bytes))
            problem(audit->problems, MANIFEST_FILE, NULL, "is not what the pins of run.json give");
        return;
    }
    AUTO_MANIFEST struct manifest manifest = {0};
    if (text.size <= MANIFEST_MAX_BYTES)
        manifest_load(
            &manifest,
            &(struct manifest_request){
                .path = MANIFEST_FILE, .text = text.bytes, .purpose = REPLAYING, .run = run},
            audit->request.catalog);
    if (manifest.pins)
        audit_against(audit, &manifest);
    else if (!strstr(text.bytes, "***")) /* masking a secret may have broken its syntax */
        problem(audit->problems, MANIFEST_FILE, NULL, "is no manifest");
}
