/* The authority's entries, as core/report/authority.c writes them, and the runs behind them. */
#include <ctype.h>
#include <unistd.h>

#include "core/base/tree.h"
#include "core/report/report.h"
#include "core/tools/claims/claims.h"
#include "fakrun/display.h"
#include "fakrun/file.h"
#include "fakrun/flags.h"

static char *trimmed(const char *text, const char *margin)
{
    text += strspn(text, margin);
    size_t size = strlen(text);
    while (size && strchr(margin, text[size - 1]))
        size--;
    return fak_copy_bytes(text, size);
}

/* As Markdown renderers make one of a heading. */
static char *anchor_of(const char *heading)
{
    FAK_AUTO char *words = trimmed(heading, "# \t\r");
    struct fak_text anchor = {0};
    for (const char *at = words; *at; at++)
        if (isalnum((unsigned char)*at) || strchr("-_ ", *at) || (unsigned char)*at > 127)
            fak_text_printf(&anchor, "%c", *at == ' ' ? '-' : tolower((unsigned char)*at));
    return fak_text_take(&anchor);
}

static bool keep_entry(struct authority *authority, const cJSON *entry, char **error)
{
    const char *anchor = fak_json_text(entry, "anchor");
    if (!fak_json_get(entry, "Figure"))
        return true;
    if (index_get(&authority->entries, anchor))
        return fak_fail(error, "%s:%g: another entry has the heading \"%s\"; rename one",
                        authority->path, fak_json_number(entry, "line", 0), anchor);
    index_add(&authority->entries, anchor, fak_json_clone(entry));
    return true;
}

bool authority_read(struct authority *authority, char **error)
{
    FAK_AUTO_TEXT struct fak_text text = {0};
    FAK_AUTO_JSON cJSON *entry = NULL;
    if (!fak_file_read_text(authority->path, DOCUMENT_MAX_BYTES, &text, error))
        return false;
    size_t number = 0;
    for (char *rest = text.bytes, *line; (line = strsep(&rest, "\n"));) {
        number++;
        char *colon = strchr(line, ':');
        if (*line == '#') {
            FAK_AUTO char *anchor = anchor_of(line);
            if (!keep_entry(authority, entry, error))
                return false;
            cJSON_Delete(entry);
            entry = fak_json("{anchor: %s, line: %zu}", anchor, number);
        } else if (entry && colon && (*line == '-' || *line == '*')) {
            *colon = '\0';
            FAK_AUTO char *label = trimmed(line, "-* ");
            FAK_AUTO char *value = trimmed(colon + 1, " \t\r");
            fak_json_set(entry, label, fak_json("%s", value));
        }
    }
    return keep_entry(authority, entry, error) &&
           (authority->entries.members ||
            fak_fail(error, "%s has no entry; copy some from a run's " AUTHORITY_FILE,
                     authority->path));
}

void authority_free(struct authority *authority)
{
    for (size_t i = 0; i < authority->audit_count; i++)
        audit_free(&authority->audits[i]);
    free(authority->audits);
    index_free(&authority->entries);
    index_free(&authority->searches);
}

/* The audit borrows `path`, and is valid until the next call. */
static const struct audit *audit_of(struct authority *authority, const char *path)
{
    for (size_t i = 0; i < authority->audit_count; i++)
        if (fak_equal(authority->audits[i].request.path, path))
            return &authority->audits[i];
    authority->request.path = path;
    struct audit *audit = FAK_PUSH(authority->audits, authority->audit_count);
    *audit = audit_run(&authority->request);
    return audit;
}

static void add_place(cJSON *places, const char *path, const char *run_id)
{
    FAK_AUTO char *file = fak_format("%s/" RUN_FILE, path);
    FAK_AUTO_JSON cJSON *run = fak_file_read_json(file, DOCUMENT_MAX_BYTES, NULL);
    if (fak_equal(fak_json_text(run, "run_id"), run_id) ||
        (is_archive_name(path) && strstr(path, run_id) && access(path, F_OK) == 0))
        fak_json_push_unique(places, path);
}

/* Those that the user names; or else where the artifact's path leads, and all that lies beside the
 * authority or in runs/ there. */
static cJSON *places_of(const struct authority *authority, const char *lead, const char *run_id)
{
    if (authority->places)
        return fak_json_clone(authority->places);
    cJSON *places = fak_json("[]");
    const char *slash = strrchr(authority->path, '/');
    FAK_AUTO char *home =
        slash ? fak_copy_bytes(authority->path, (size_t)(slash - authority->path)) : fak_copy(".");
    FAK_AUTO char *led =
        *lead == '/' ? fak_copy(lead) : fak_format("%s%s%s", home, *lead ? "/" : "", lead);
    if (is_archive_name(led) && access(led, F_OK) == 0)
        fak_json_push_unique(places, led);
    add_place(places, led, run_id);
    for (const char *const *below = FAK_LIST("", "/runs"); *below; below++) {
        FAK_AUTO char *folder = fak_format("%s%s", home, *below);
        FAK_AUTO_JSON cJSON *names = tree_names(folder);
        FAK_EACH (name, names) {
            FAK_AUTO char *path = fak_format("%s/%s", folder, name->valuestring);
            add_place(places, path, run_id);
        }
    }
    return places;
}

static const struct audit *sound_run(struct authority *authority, const char *lead,
                                     const char *run_id, struct failure *failure)
{
    FAK_AUTO char *search = fak_format("%s\n%s", lead, run_id);
    if (!index_get(&authority->searches, search))
        index_add(&authority->searches, search, places_of(authority, lead, run_id));
    FAK_EACH (place, index_get(&authority->searches, search)) {
        const struct audit *audit = audit_of(authority, place->valuestring);
        FAK_AUTO char *problem = audit_first_problem(audit);
        if (audit->record.run && !fak_equal(fak_json_text(audit->record.run, "run_id"), run_id))
            continue;
        if (!problem)
            return audit;
        failure_set(failure, "%s does not verify: %s", place->valuestring, problem);
        return NULL;
    }
    failure_set_pending(failure, "the run %s was not found; --run names its folder or archive",
                        run_id);
    return NULL;
}

/* Whether nothing but rungs that can't be recomputed here keeps the run from being quoted. */
static bool awaits_plugins(const struct audit *audit)
{
    struct record as_stored = audit->record;
    as_stored.results = audit->stored;
    FAK_AUTO_JSON cJSON *decided = gate_decide(&as_stored);
    return audit->unverified &&
           (gate_exit_code(audit->final_check) == FAK_EXIT_PENDING || gate_allows_quoting(decided));
}

static bool artifact_holds(const struct audit *audit, const char *artifact, const char *rung,
                           const char *hash, struct failure *failure)
{
    const cJSON *result = fak_json_get(audit_figures(audit)->results, rung);
    const cJSON *originals = fak_json_get(fak_json_get(audit->record.run, "public"), "originals");
    const char *status = fak_json_words(audit->final_check, "status");
    if (!fak_equal(hash, fak_json_text(audit->listing, artifact)) &&
        !fak_equal(hash, fak_json_text(originals, artifact)))
        return failure_set(failure, "%s no longer has the entry's hash; copy the entry again",
                           artifact);
    if (fak_equal(artifact, POOLED_FILE) != (fak_json_get(result, "runs") != NULL))
        return failure_set(failure, "a repeated rung is quoted by its pooled figures, and no other "
                                    "is; copy the entry again");
    if (status_of(result) == STATUS_UNVERIFIED)
        return failure_set_pending(failure, "%s", fak_json_words(result, "reason"));
    if (!record_has_sound_figures(audit_figures(audit), rung))
        return failure_set(failure, "its rung is %s", fak_json_words(result, "status"));
    if (gate_allows_quoting(audit->final_check))
        return !gate_is_spoiled(&audit->record, rung) || failure_set(failure, SPOILED_TEXT);
    if (awaits_plugins(audit))
        return failure_set_pending(failure, "not every rung of its run can be recomputed here");
    return failure_set(failure,
                       "its run is %s, and only a COMPLETE one may be quoted, or one in which "
                       "nothing but single points failed",
                       status);
}

static bool is_its_combination(const cJSON *entry, const cJSON *result)
{
    FAK_AUTO char *values = matrix_text(fak_json_get(result, "matrix"));
    FAK_AUTO_TEXT struct fak_text escaped = {0};
    fak_put_markdown(&escaped, values);
    return !*values || fak_equal(escaped.bytes, fak_json_text(entry, "Combination"));
}

static const cJSON *figure_in(const struct audit *audit, const char *rung, const cJSON *entry,
                              struct failure *failure)
{
    const cJSON *result = fak_json_get(audit_figures(audit)->results, rung);
    const char *measured =
        fak_or(cJSON_GetStringValue(fak_json_first(fak_json_get(result, "runs"))), rung);
    const cJSON *trusted = fak_json_get(fak_json_get(audit->withheld, measured), "metrics");
    FAK_EACH (metric, fak_json_get(result, "metrics")) {
        FAK_AUTO char *title = fak_metric_title(metric);
        FAK_AUTO char *reading = fak_metric_reading(metric);
        FAK_AUTO_TEXT struct fak_text escaped = {0};
        fak_put_markdown(&escaped, title);
        if (!fak_equal(escaped.bytes, fak_json_text(entry, "Figure")))
            continue;
        fak_text_cut(&escaped, 0);
        fak_put_markdown(&escaped, reading);
        if (!metric_is_sound(audit_figures(audit), rung, metric))
            failure_set(failure, "its rung is FAIL, and it is not from a part that passed");
        else if (cJSON_IsFalse(fak_json_get(metric, "quotable")))
            failure_set(failure, "its rung says that this figure may not be quoted");
        else if (!fak_equal(escaped.bytes, fak_json_text(entry, "Value")))
            failure_set(failure, "the entry says %s, but the evidence gives %s",
                        fak_json_words(entry, "Value"), reading);
        else if (!fak_equal(evidence_of(metric, result), fak_json_text(entry, "Evidence")))
            failure_set(failure, "the entry's class of evidence should be %s",
                        evidence_of(metric, result));
        else if (!is_its_combination(entry, result))
            failure_set(failure,
                        "the entry names another combination than its rung's; copy it again");
        else if (fak_json_lists(trusted, title))
            failure_set_pending(failure, "it rests on a file that this public copy withholds");
        return failure->reason ? NULL : metric;
    }
    failure_set(failure, "its artifact has no figure %s", fak_json_words(entry, "Figure"));
    return NULL;
}

const cJSON *authority_metric(struct authority *authority, const cJSON *entry,
                              struct failure *failure)
{
    for (const char *const *label = FAK_LIST("Value", "Evidence", "Run", "Artifact", "SHA-256");
         *label; label++) {
        if (fak_is_empty(fak_json_text(entry, *label))) {
            failure_set(failure, "the entry at %s:%g lacks its line \"%s\"; copy it again",
                        authority->path, fak_json_number(entry, "line", 0), *label);
            return NULL;
        }
    }
    /* The artifact is LEAD/RUNG/result.json or LEAD/pooled.json, where a lead to the run may have
     * been put in front. */
    FAK_AUTO char *lead = trimmed(fak_json_text(entry, "Artifact"), "`");
    FAK_AUTO char *hash = trimmed(fak_json_text(entry, "SHA-256"), "`");
    bool is_pooled = fak_ends_with(lead, POOLED_FILE);
    char *slash = strrchr(lead, '/');
    if (slash && !is_pooled)
        *slash = '\0';
    slash = strrchr(lead, '/');
    FAK_AUTO char *rung = is_pooled ? trimmed(fak_json_words(entry, "Rung"), "`")
                                    : fak_copy(slash ? slash + 1 : lead);
    FAK_AUTO char *artifact =
        is_pooled ? fak_copy(POOLED_FILE) : fak_format("%s/result.json", rung);
    *(slash ? slash : lead) = '\0';
    const struct audit *audit = sound_run(authority, lead, fak_json_text(entry, "Run"), failure);
    return audit && artifact_holds(audit, artifact, rung, hash, failure)
               ? figure_in(audit, rung, entry, failure)
               : NULL;
}
