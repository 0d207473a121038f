/* One rung: its seal, and then its conclusions, drawn again from the evidence. */
#include <math.h>

#include "core/audit/audit.h"
#include "core/base/tree.h"
#include "core/report/report.h"
#include "fakrun/clock.h"
#include "fakrun/digest.h"
#include "fakrun/file.h"

struct subject {
    struct audit *audit;
    const struct plan_rung *rung;
    const cJSON *seal, *stored;
    const cJSON *files; /* the listing of its folder */
    const char *prefix, *seal_name, *result_name;
};

static bool evidence_is_intact(const struct subject *subject)
{
    cJSON *problems = subject->audit->problems;
    size_t before = fak_json_size(problems);
    FAK_AUTO_JSON cJSON *covered = seal_covered(subject->files);
    FAK_AUTO_JSON cJSON *sealed = fak_json("{}");
    const cJSON *listed = fak_json_get(subject->seal, "files");
    FAK_EACH (file, cJSON_IsObject(listed) ? listed : NULL)
        if (!record_is_public(&subject->audit->record) ||
            !fak_starts_with(file->string, "private/"))
            cJSON_AddStringToObject(sealed, file->string, fak_or(file->valuestring, ""));
    if (!listed)
        problem(problems, subject->seal_name, NULL, "is unfinished; --resume finishes the run");
    else
        compare_files(problems, subject->prefix, covered, sealed, "the seal");
    return fak_json_size(problems) == before;
}

static void check_order(const struct subject *subject)
{
    const struct audit *audit = subject->audit;
    double started_s = fak_date_seconds(fak_json_text(subject->seal, "started_at"));
    if (!(started_s >= fak_date_seconds(fak_json_text(audit->record.run, "started_at"))))
        problem(audit->problems, subject->seal_name, "started_at", "is before the run began");
    if (!(fak_date_seconds(fak_json_text(subject->seal, "finished_at")) >= started_s))
        problem(audit->problems, subject->seal_name, "finished_at", "is before the rung began");
    PLAN_EACH (need, seal_is_assessed(subject->seal) ? subject->rung->needs : NULL) {
        const char *id = need->id;
        const cJSON *seal = fak_json_get(audit->record.seals, id);
        if (status_of(fak_json_get(audit->stored, id)) != STATUS_PASS &&
            !fak_json_lists(subject->rung->gathers, id))
            problem(audit->problems, subject->seal_name, NULL,
                    "says that it ran, but \"%s\" had not passed", id);
        else if (fak_date_seconds(fak_json_text(seal, "finished_at")) > started_s)
            problem(audit->problems, subject->seal_name, "started_at",
                    "is older than \"%s\", which it needs", id);
    }
}

static bool seal_is_bound(const struct subject *subject)
{
    const struct audit *audit = subject->audit;
    size_t before = fak_json_size(audit->problems);
    FAK_AUTO_JSON cJSON *mismatches = seal_mismatches(&audit->record, subject->rung, subject->seal);
    FAK_EACH (key, mismatches)
        problem(audit->problems, subject->seal_name, key->valuestring,
                "does not belong to this run");
    check_order(subject);
    if (fak_json_integer(subject->seal, "attempts", -1) !=
        record_superseded(&audit->record, subject->rung->id) + seal_is_an_attempt(subject->seal))
        problem(audit->problems, subject->seal_name, "attempts", "is not what " RUN_FILE " counts");
    return fak_json_size(audit->problems) == before;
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

/* The very same library is the same version, whatever the seal calls it. */
static bool is_same_version(const struct plugin *plugin, const cJSON *seal)
{
    const cJSON *sealed = fak_json_get(seal, "plugin");
    struct fak_digest library = {""};
    if (!plugin || fak_equal(fak_json_words(sealed, "version"),
                             fak_json_words(plugin->description, "version")))
        return true;
    fak_digest_file(plugin->path, &library, NULL);
    return fak_equal(library.hex, fak_json_text(sealed, "sha256"));
}

/* What verify had said before it ended stands, and the stored result only adds to that. */
static void keep_what_was_said(cJSON *whole, const cJSON *found)
{
    for (const char *const *key = FAK_LIST("notes", "charts", "tables"); *key; key++) {
        cJSON *items = fak_json_clone(fak_json_get(found, *key));
        size_t said = fak_json_size(items), index = 0;
        if (!items)
            continue;
        FAK_EACH (item, fak_json_get(whole, *key))
            if (index++ >= said)
                fak_json_push(items, fak_json_clone(item));
        fak_json_set(whole, *key, items);
    }
    if (fak_json_get(found, "presentation"))
        fak_json_set(whole, "presentation", fak_json_clone(fak_json_get(found, "presentation")));
}

/* Completes a result that ended at a withheld file with the rest of the stored one, and names what
 * it took on trust. */
static void take_on_trust(const struct subject *subject, struct assessment *found)
{
    cJSON *trusted = fak_json("{file: %s, checks: [], metrics: []}", found->withheld);
    cJSON *whole = fak_json_clone(subject->stored);
    for (const char *const *key = FAK_LIST("checks", "metrics"); *key; key++) {
        cJSON *items = fak_json_clone(fak_json_get(found->result, *key));
        FAK_AUTO_JSON cJSON *unpaired = fak_json("{}");
        FAK_EACH (item, items) {
            FAK_AUTO char *name = item_name(item);
            fak_json_count(unpaired, name);
        }
        FAK_EACH (item, fak_json_get(subject->stored, *key)) {
            FAK_AUTO char *name = item_name(item);
            double left = fak_json_number(unpaired, name, 0);
            fak_json_set(unpaired, name, fak_json("%g", left - 1));
            if (left > 0)
                continue;
            fak_json_push(items, fak_json_clone(item));
            fak_json_push_unique(fak_json_edit(trusted, *key), name);
        }
        fak_json_set(whole, *key, items);
    }
    FAK_AUTO_JSON cJSON *certain = fak_json_pick(
        found->result, FAK_LIST("format", "rung", "plugin", "run_id", "attempts", "identity"));
    fak_json_merge(whole, certain);
    if (found->findings)
        keep_what_was_said(whole, found->result);
    if (fak_equal(fak_json_text(found->result, "evidence"), "simulated"))
        fak_json_set(whole, "evidence", fak_json("'simulated'"));
    bool may_pass =
        !fak_json_get(subject->seal, "stopped") && fak_json_first(fak_json_get(whole, "checks"));
    FAK_EACH (check, fak_json_get(whole, "checks"))
        may_pass &= fak_json_true(check, "ok");
    if (!may_pass && status_of(whole) == STATUS_PASS)
        fak_json_set(whole, "status", fak_json("%s", status_name(STATUS_FAIL)));
    fak_json_set(subject->audit->withheld, subject->rung->id, trusted);
    cJSON_Delete(found->result);
    found->result = whole;
}

static void compare_earlier_reports(const struct subject *subject, const struct assessment *found)
{
    struct audit *audit = subject->audit;
    FAK_EACH (name, fak_json_get(subject->stored, "files")) {
        const char *file = fak_or(name->valuestring, ""),
                   *hash = fak_json_text(found->emitted, file);
        FAK_AUTO char *in_run = fak_format("%s%s", subject->prefix, file);
        FAK_AUTO char *path = fak_format("%s/%s", audit->fresh, in_run);
        FAK_AUTO_TEXT struct fak_text text = {0};
        if (hash)
            fak_file_read(path, DOCUMENT_MAX_BYTES, &text, NULL);
        if (!fak_equal(hash, fak_json_text(subject->files, file)) && (hash || !found->withheld))
            compare_figures(audit, subject->rung->id, in_run, text.bytes);
    }
}

/* A report that can't be written again byte for byte must be one that the result names. */
static void check_report_files(const struct subject *subject, const struct assessment *found,
                               bool is_earlier)
{
    FAK_AUTO_JSON cJSON *actual = seal_uncovered(subject->files);
    FAK_AUTO_JSON cJSON *expected = is_earlier ? fak_json("{}") : fak_json_clone(found->emitted);
    FAK_EACH (name, found->withheld || is_earlier ? fak_json_get(subject->stored, "files") : NULL)
        if (name->valuestring && !fak_json_get(expected, name->valuestring))
            fak_json_set(expected, name->valuestring,
                         fak_json("%s", fak_json_words(actual, name->valuestring)));
    compare_files(subject->audit->problems, subject->prefix, actual, expected, "the plugin's emit");
}

static cJSON *set_back(const struct subject *subject, enum status status, const char *reason)
{
    subject->audit->unverified |= status == STATUS_UNVERIFIED;
    return fak_json("{rung: %s, status: %s, reason: %s, evidence: %s, attempts: %g}",
                    subject->rung->id, status_name(status), reason,
                    fak_json_text(subject->stored, "evidence"),
                    fak_json_number(subject->seal, "attempts", NAN));
}

static cJSON *recompute(const struct subject *subject, const struct plugin *plugin)
{
    struct audit *audit = subject->audit;
    struct record as_stored = audit->record; /* each stored result is checked in its own turn */
    as_stored.results = audit->stored;
    bool is_earlier = !is_same_version(plugin, subject->seal) || audit->layout != REPORT_LAYOUT;
    FAK_EACH (id, subject->rung->gathers) { /* what it ranks may have been corrected */
        if (fak_json_lists(audit->earlier, id->valuestring)) {
            is_earlier = true;
            as_stored.results = audit->record.results;
        }
    }
    bool writes = is_earlier || audit->request.keeps_fresh;
    FAK_AUTO char *error = NULL;
    if (writes && !audit->fresh && !(audit->fresh = tree_scratch(&error)))
        return set_back(subject, STATUS_UNVERIFIED, error);
    AUTO_ASSESSMENT struct assessment found =
        assess(&as_stored, subject->rung, plugin, writes ? audit->fresh : NULL, NULL);
    if (found.withheld)
        take_on_trust(subject, &found);
    if (found.withheld && found.findings && !found.emitted->child) {
        assessment_emit(&found, &as_stored, subject->rung, plugin, writes ? audit->fresh : NULL);
        if (fak_json_size(found.emitted) == fak_json_size(fak_json_get(found.result, "files")))
            fak_json_set(fak_json_edit(audit->withheld, subject->rung->id), "reports_recomputed",
                         fak_json("true"));
    }
    if (is_earlier) {
        fak_json_push(audit->earlier, fak_json("%s", subject->rung->id));
        compare_result(audit, subject->rung->id, subject->result_name, subject->stored,
                       found.result);
        compare_earlier_reports(subject, &found);
        audit_note(audit,
                   "%s was written by another version of its plugin or of fakrun, so its "
                   "figures were compared, and not its wording",
                   subject->rung->id);
    } else {
        compare_json(audit->problems, subject->result_name, "", subject->stored, found.result,
                     "the evidence");
    }
    check_report_files(subject, &found, is_earlier);
    return FAK_TAKE(found.result);
}

/* Takes `result` over. A failed rung stays failed, but none of its figures is sound any more. */
static cJSON *expire(const struct subject *subject, cJSON *result)
{
    if (status_of(result) != STATUS_PASS) {
        FAK_EACH (metric, fak_json_get(result, "metrics"))
            fak_json_remove((cJSON *)metric, "measured_in");
        return result;
    }
    FAK_AUTO char *reason = fak_format("it is from %s, which is not within --max-age",
                                       fak_json_words(subject->seal, "started_at"));
    cJSON_Delete(result);
    return set_back(subject, STATUS_STALE, reason);
}

static cJSON *judge(const struct subject *subject)
{
    struct audit *audit = subject->audit;
    if (!subject->seal || !subject->stored || !evidence_is_intact(subject))
        return set_back(subject, STATUS_FAIL, "its seal does not hold");
    if (!seal_is_bound(subject))
        return set_back(subject, STATUS_STALE,
                        "its seal is for another run, or for other pins or dependencies");
    if (!seal_is_assessed(subject->seal))
        return recompute(subject, NULL);
    const char *name = subject->rung->plugin;
    const struct plugin *plugin = catalog_load(audit->request.catalog, name);
    FAK_AUTO char *obstacle = why_unverifiable(plugin, name, subject->seal);
    if (obstacle)
        return set_back(subject, STATUS_UNVERIFIED, obstacle);
    const char *version = fak_json_words(fak_json_get(subject->seal, "plugin"), "version");
    if (!is_same_version(plugin, subject->seal) && !plugin_has_had(plugin, version)) {
        problem(
            audit->problems, subject->seal_name, "plugin.version",
            "is \"%s\", and \"%s\" has had only %s; if the run is newer, install the newer plugin",
            version, name, fak_json_words(plugin->description, "versions"));
        return set_back(subject, STATUS_FAIL, "its seal names an unknown version of its plugin");
    }
    cJSON *result = recompute(subject, plugin);
    return is_too_old(subject->seal, audit->request.max_age_s) ? expire(subject, result) : result;
}

cJSON *audit_rung(struct audit *audit, const struct plan_rung *rung)
{
    const char *id = rung->id;
    FAK_AUTO char *prefix = fak_format("%s/", id);
    FAK_AUTO char *seal_name = fak_format("%s/seal.json", id);
    FAK_AUTO char *result_name = fak_format("%s/result.json", id);
    FAK_AUTO_JSON cJSON *files = tree_under(audit->listing, prefix);
    fak_json_set(audit->record.seals, id, audit_read_json(audit, seal_name));
    fak_json_set(audit->stored, id, audit_read_json(audit, result_name));
    return judge(&(struct subject){audit, rung, fak_json_get(audit->record.seals, id),
                                   fak_json_get(audit->stored, id), files, prefix, seal_name,
                                   result_name});
}
