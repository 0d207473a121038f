#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "core/manifest/manifest.h"
#include "core/report/report.h"
#include "core/tools/publish/publish.h"
#include "fakrun/digest.h"
#include "fakrun/file.h"

struct copying {
    const struct record *source;
    struct record *copy;
    const cJSON *redactions, *new_ids;
    struct catalog *catalog;
};

static const char *original_id(const struct copying *copying, const struct plan_rung *rung)
{
    return copying->source->plan.rungs[rung->index]->id;
}

static void withhold(const struct copying *copying, cJSON *json)
{
    rename_in_json(copying->new_ids, json);
    redact_json(copying->redactions, json);
}

static bool copy_redacted(const struct copying *copying, const char *from, const char *to,
                          char **error)
{
    FILE *in = fak_make_parents(to, NULL) ? fopen(from, "re") : NULL;
    FILE *out = in ? fopen(to, "we") : NULL;
    FAK_AUTO char *line = NULL;
    FAK_AUTO_TEXT struct fak_text text = {0};
    size_t capacity = 0;
    bool ok = out != NULL;
    for (ssize_t size; ok && (size = getline(&line, &capacity, in)) > 0;) {
        fak_text_cut(&text, 0);
        fak_text_add(&text, line, (size_t)size);
        rename_in_text(copying->new_ids, &text);
        redact_text(copying->redactions, &text);
        ok = fwrite(text.bytes, 1, text.size, out) == text.size;
    }
    ok = ok && !ferror(in);
    if (in)
        fclose(in);
    if (out && fclose(out) != 0)
        ok = false;
    return ok || fak_fail(error, "%s: can't write it: %s", to, strerror(errno));
}

/* The seal goes on listing the private files, so that whoever is shown them can check them. */
static bool copy_evidence(const struct copying *copying, const struct plan_rung *rung, char **error)
{
    const char *id = rung->id, *old_id = original_id(copying, rung);
    cJSON *seal = fak_json_clone(fak_json_get(copying->source->seals, old_id));
    fak_json_set(copying->copy->seals, id, seal);
    withhold(copying, seal);
    FAK_AUTO_JSON cJSON *binding = seal_binding(copying->copy, rung);
    fak_json_merge(seal, binding);
    FAK_EACH (unit, fak_json_get(seal, "unit_contents"))
        fak_json_remove((cJSON *)unit, "parts"); /* a public copy is never resumed */
    FAK_EACH (file, fak_json_get(seal, "files")) {
        FAK_AUTO char *from = record_path(copying->source, "%s/%s", old_id, file->string);
        FAK_AUTO char *to = record_path(copying->copy, "%s/%s", id, file->string);
        struct fak_digest digest;
        if (!fak_starts_with(file->string, "evidence/"))
            continue;
        if (!copy_redacted(copying, from, to, error) || !fak_digest_file(to, &digest, error))
            return false;
        cJSON_SetValuestring((cJSON *)file, digest.hex);
    }
    FAK_AUTO char *name = fak_format("%s/seal.json", id);
    return record_write_json(copying->copy, name, seal, error);
}

static cJSON *figures_of(const cJSON *result)
{
    cJSON *figures = fak_json("[%p]", fak_json_pick(result, FAK_LIST("status", "evidence")));
    FAK_EACH (metric, fak_json_get(result, "metrics"))
        fak_json_push(figures, fak_json_pick(metric, FAK_LIST("value", "ci95")));
    return figures;
}

/* A link lends verify the private files, until every rung is concluded. */
static bool conclude(const struct copying *copying, const struct plan_rung *rung, char **error)
{
    const char *id = rung->id, *old_id = original_id(copying, rung);
    FAK_AUTO char *lent = record_path(copying->source, "%s/private", old_id);
    FAK_AUTO char *link = record_path(copying->copy, "%s/private", id);
    if (symlink(lent, link) != 0)
        return fak_fail(error, "%s: can't write it: %s", link, strerror(errno));
    const char *plugin = copying->source->plan.rungs[rung->index]->plugin;
    AUTO_ASSESSMENT struct assessment found = assess(
        copying->copy, rung, catalog_load(copying->catalog, plugin), copying->copy->folder, NULL);
    FAK_AUTO_JSON cJSON *before = figures_of(fak_json_get(copying->source->results, old_id));
    FAK_AUTO_JSON cJSON *after = figures_of(found.result);
    if (fak_json_equal(before, after))
        return record_write_result(copying->copy, id, found.result, error);
    FAK_AUTO_TEXT struct fak_text hidden = {0};
    FAK_EACH (redaction, copying->redactions)
        fak_text_item(&hidden, ", ", "%s", fak_json_words(redaction, "shown"));
    return fak_fail(error,
                    "\"%s\" comes to another result with these hidden: %s; drop a --hide, or keep "
                    "a host or a path with --allow",
                    id, fak_text_string(&hidden));
}

static bool keep_conclusions(const struct copying *copying, const struct plan_rung *rung,
                             char **error)
{
    const char *id = rung->id, *old_id = original_id(copying, rung);
    FAK_AUTO_JSON cJSON *result = fak_json_clone(fak_json_get(copying->source->results, old_id));
    FAK_EACH (name, fak_json_get(result, "files")) {
        FAK_AUTO char *from = record_path(copying->source, "%s/%s", old_id, name->valuestring);
        FAK_AUTO char *to = record_path(copying->copy, "%s/%s", id, name->valuestring);
        if (name->valuestring && !copy_redacted(copying, from, to, error))
            return false;
    }
    withhold(copying, result);
    return record_write_result(copying->copy, id, result, error);
}

/* An authority entry may carry the hash that a result had before it was redacted. A source that is
 * public itself has these facts already. */
static cJSON *public_facts(const struct audit *source)
{
    cJSON *facts = fak_json("{originals: {}, corrected: []}");
    PLAN_EACH (rung, source->record.plan.rungs) {
        FAK_AUTO char *name = fak_format("%s/result.json", rung->id);
        fak_json_set(fak_json_edit(facts, "originals"), name,
                     fak_json_clone(fak_json_get(source->listing, name)));
    }
    if (fak_json_get(source->listing, POOLED_FILE))
        fak_json_set(fak_json_edit(facts, "originals"), POOLED_FILE,
                     fak_json_clone(fak_json_get(source->listing, POOLED_FILE)));
    fak_json_merge(facts, fak_json_get(source->record.run, "public"));
    FAK_EACH (correction, source->corrections)
        fak_json_push_unique(fak_json_edit(facts, "corrected"), fak_json_text(correction, "file"));
    if (!fak_json_size(fak_json_get(facts, "corrected")))
        fak_json_remove(facts, "corrected");
    return facts;
}

bool public_copy(const struct audit *source, const cJSON *redactions, const char *folder,
                 char **error)
{
    AUTO_RECORD struct record copy = {fak_copy(folder), NULL, fak_json("{}"), fak_json("{}")};
    FAK_AUTO_JSON cJSON *new_ids = new_ids_for(&source->record.plan, redactions);
    struct copying copying = {&source->record, &copy, redactions, new_ids, source->request.catalog};
    cJSON *run = fak_json_clone(source->record.run);
    FAK_AUTO char *field = NULL;
    withhold(&copying, run);
    if (!record_set_run(&copy, run, &field))
        return fak_fail(
            error,
            "what is withheld spoils %s; drop a --hide, or keep a host or a path with --allow",
            field);
    FAK_AUTO char *manifest = flat_manifest(&copy.plan);
    FAK_AUTO char *path = record_path(&copy, MANIFEST_FILE);
    fak_json_set(copy.run, "manifest",
                 fak_json("{path: %s, sha256: %s}", MANIFEST_FILE,
                          fak_digest(manifest, strlen(manifest)).hex));
    fak_json_set(fak_json_edit(copy.run, "versions"), "reports", fak_json("%d", REPORT_LAYOUT));
    PLAN_EACH (rung, copy.plan.rungs)
        if (!copy_evidence(&copying, rung, error) ||
            !(fak_json_get(source->withheld, original_id(&copying, rung))
                  ? keep_conclusions(&copying, rung, error)
                  : conclude(&copying, rung, error)))
            return false;
    PLAN_EACH (rung, copy.plan.rungs) {
        FAK_AUTO char *link = record_path(&copy, "%s/private", rung->id);
        unlink(link);
    }
    fak_json_set(copy.run, "public", public_facts(source));
    rename_in_json(new_ids, fak_json_edit(copy.run, "public"));
    FAK_AUTO_JSON cJSON *final_check = fak_file_write(path, manifest, strlen(manifest), error)
                                           ? reports_write(&copy, error)
                                           : NULL;
    return final_check != NULL;
}
