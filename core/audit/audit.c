/* The run as a whole: its checksums, its signature, run.json and the files that close it. */
#include "core/audit/audit.h"

#include <sys/stat.h>

#include "core/base/interrupt.h"
#include "core/base/tree.h"
#include "core/report/report.h"
#include "fakrun/digest.h"
#include "fakrun/file.h"

void audit_note(struct audit *audit, const char *format, ...)
{
    FAK_FORMATTED(text, format);
    fak_json_push_unique(audit->notes, text);
}

bool audit_read(struct audit *audit, const char *name, struct fak_text *bytes)
{
    const char *hash = fak_json_text(audit->listing, name);
    FAK_AUTO char *path = record_path(&audit->record, "%s", name);
    if (!hash || fak_equal(hash, NOT_A_FILE))
        problem(audit->problems, name, NULL, "is %s",
                fak_or(hash, "missing: the run did not finish (--resume finishes one), or this is "
                             "no run"));
    else if (!fak_file_read(path, DOCUMENT_MAX_BYTES, bytes, NULL))
        problem(audit->problems, name, NULL, "is unreadable, or larger than %zu MiB",
                DOCUMENT_MAX_BYTES >> 20);
    else
        return true;
    return false;
}

cJSON *audit_read_json(struct audit *audit, const char *name)
{
    FAK_AUTO_TEXT struct fak_text text = {0};
    FAK_AUTO char *error = NULL;
    if (!audit_read(audit, name, &text))
        return NULL;
    FAK_AUTO_JSON cJSON *json = fak_json_parse(text.bytes, text.size, &error);
    if (!cJSON_IsObject(json))
        problem(audit->problems, name, NULL, "is no JSON object: %s",
                fak_or(error, "it is another kind of value"));
    return cJSON_IsObject(json) ? FAK_TAKE(json) : NULL;
}

static void check_signature(struct audit *audit, const struct fak_text *checksums)
{
    const struct key *required = audit->request.key;
    FAK_AUTO_TEXT struct fak_text signature = {0};
    FAK_AUTO_TEXT struct fak_text pem = {0};
    if (!fak_json_get(audit->listing, SIGNATURE_FILE) &&
        !fak_json_get(audit->listing, SIGNER_FILE)) {
        if (required)
            problem(audit->problems, SIGNATURE_FILE, NULL, "is missing: the run is not signed");
        return;
    }
    if (!audit_read(audit, SIGNATURE_FILE, &signature) || !audit_read(audit, SIGNER_FILE, &pem))
        return;
    FAK_AUTO char *path = record_path(&audit->record, SIGNER_FILE);
    AUTO_KEY struct key *signer = key_read(path, false, NULL);
    if (!signer || !key_has_signed(signer, checksums, &signature)) {
        problem(audit->problems, SIGNATURE_FILE, NULL,
                "is not the signature of " SIGNER_FILE " on this " CHECKSUMS_FILE);
        return;
    }
    audit->signer = key_fingerprint(signer);
    if (required && !key_has_signed(required, checksums, &signature))
        problem(audit->problems, SIGNATURE_FILE, NULL, "was made with another key, %s",
                audit->signer);
}

static void check_checksums(struct audit *audit)
{
    FAK_AUTO_TEXT struct fak_text text = {0};
    FAK_AUTO char *error = NULL;
    bool present = audit_read(audit, CHECKSUMS_FILE, &text);
    FAK_AUTO_JSON cJSON *listed = present ? checksums_read(&text, &error) : NULL;
    check_signature(audit, &text);
    fak_json_remove(audit->listing, CHECKSUMS_FILE);
    fak_json_remove(audit->listing, SIGNATURE_FILE);
    if (listed)
        compare_files(audit->problems, "", audit->listing, listed, CHECKSUMS_FILE);
    else if (present)
        problem(audit->problems, CHECKSUMS_FILE, NULL, "line %s", error);
}

static void check_attempts(struct audit *audit)
{
    const cJSON *run = audit->record.run;
    FAK_AUTO_JSON cJSON *kept = record_kept_files(audit->listing);
    compare_files(audit->problems, "", kept, fak_json_get(run, "files"), RUN_FILE);
    if (fak_json_integer(run, "attempts", 0) !=
        (int64_t)fak_json_size(fak_json_get(run, "history")) + 1)
        problem(audit->problems, RUN_FILE, "attempts", "is not what its history gives");
    FAK_EACH (file, kept) {
        bool counted = !fak_starts_with(file->string, SUPERSEDED_FOLDER "/") ||
                       !fak_ends_with(file->string, "/seal.json") ||
                       strstr(file->string, "/private/");
        FAK_EACH (entry, counted ? NULL : fak_json_get(run, "superseded"))
            counted |= fak_starts_with(file->string, fak_json_text(entry, "folder"));
        if (!counted)
            problem(audit->problems, RUN_FILE, "superseded", "does not count %s", file->string);
    }
}

static bool check_run(struct audit *audit)
{
    FAK_AUTO char *field = NULL;
    record_set_run(&audit->record, audit_read_json(audit, RUN_FILE), &field);
    const cJSON *run = audit->record.run;
    if (!run)
        return false;
    if (fak_json_integer(run, "format", 0) != RUN_FORMAT) {
        problem(audit->problems, RUN_FILE, "format",
                "is not %d; a later format needs a later fakrun", RUN_FORMAT);
        return false;
    }
    PLAN_EACH (rung, audit->record.plan.rungs)
        if (!field && (!is_plain_name(rung->id) || is_folder_own(rung->id)))
            field = fak_copy("pins.rungs");
    if (field || !is_plain_name(fak_json_words(run, "run_id"))) {
        problem(audit->problems, RUN_FILE, fak_or(field, "run_id"),
                "is missing, or holds what no run has there");
        return false;
    }
    int64_t layout = fak_json_integer(fak_json_get(run, "versions"), "reports", 0);
    audit->layout = layout < 1 ? REPORT_LAYOUT : layout;
    check_attempts(audit);
    return true;
}

bool audit_has_our_pages(const struct audit *audit)
{
    return audit->layout >= SAME_PAGES_SINCE_LAYOUT && audit->layout <= REPORT_LAYOUT;
}

static bool is_no_report(const char *name)
{
    return fak_is_one_of(name, FAK_LIST(RUN_FILE, MANIFEST_FILE, SIGNER_FILE));
}

/* The closing files repeat the stored results, and so the wording of an earlier version. */
static void compare_fresh_pages(struct audit *audit)
{
    FAK_AUTO_JSON cJSON *texts = reports_render(&audit->record, audit->final_check);
    FAK_EACH (file, audit->listing) {
        const char *name = file->string, *fresh = fak_json_text(texts, name);
        if (strchr(name, '/') || is_no_report(name) ||
            (fresh && fak_equal(file->valuestring, fak_digest(fresh, strlen(fresh)).hex)))
            continue;
        compare_figures(audit, NULL, name, fresh);
    }
}

static void check_other_layout(struct audit *audit, const cJSON *stored, const cJSON *decided)
{
    if (audit->layout > REPORT_LAYOUT) {
        audit->unverified = true;
        audit_note(
            audit,
            "the reports are from a later fakrun, which may hold figures that this one lacks");
    }
    compare_json(audit->problems, FINAL_CHECK_FILE, "status", fak_json_get(stored, "status"),
                 fak_json_get(decided, "status"), "the evidence");
    if (fak_json_get(audit->listing, AUTHORITY_FILE) && !gate_allows_quoting(decided))
        problem(audit->problems, AUTHORITY_FILE, NULL, "is there, though nothing may be quoted");
}

/* The reports are held against the stored results, so that a result that does not verify is named
 * once, not again in every file that repeats it. */
static void check_reports(struct audit *audit)
{
    struct record as_stored = audit->record;
    as_stored.results = audit->stored;
    FAK_AUTO_JSON cJSON *decided = gate_decide(&as_stored);
    FAK_AUTO_JSON cJSON *texts = reports_render(&as_stored, decided);
    FAK_AUTO_JSON cJSON *stored = audit_read_json(audit, FINAL_CHECK_FILE);
    FAK_AUTO_JSON cJSON *actual = fak_json("{}");
    FAK_AUTO_JSON cJSON *expected = fak_json("{}");
    bool our_layout = audit_has_our_pages(audit);
    bool our_html = audit->layout >= SAME_HTML_SINCE_LAYOUT;
    if (!our_html)
        fak_json_remove(texts, HTML_FILE);
    FAK_EACH (file, audit->listing) {
        FAK_AUTO char *top = fak_copy_bytes(file->string, strcspn(file->string, "/"));
        bool nested = !fak_equal(top, file->string);
        bool accounted =
            nested ? plan_rung(&audit->record.plan, top) || fak_equal(top, "private") ||
                         fak_equal(top, SUPERSEDED_FOLDER)
                   : is_no_report(top) || !our_layout || (!our_html && fak_equal(top, HTML_FILE));
        if (!accounted)
            cJSON_AddStringToObject(actual, file->string, file->valuestring);
    }
    FAK_EACH (text, our_layout ? texts : NULL)
        fak_json_set(expected, text->string,
                     fak_json("%s", fak_digest(text->valuestring, strlen(text->valuestring)).hex));
    if (stored && our_layout)
        compare_json(audit->problems, FINAL_CHECK_FILE, "", stored, decided, "the evidence");
    else if (stored)
        check_other_layout(audit, stored, decided);
    compare_files(audit->problems, "", actual, expected, "recomputing the run");
}

static bool open_run(struct audit *audit)
{
    const char *path = audit->request.path;
    FAK_AUTO char *error = NULL;
    struct stat file;
    if (stat(path, &file) == 0 && S_ISDIR(file.st_mode))
        audit->record.folder = realpath(path, NULL);
    else if ((audit->scratch = tree_scratch(&error)))
        audit->record.folder =
            archive_unpack(path, audit->scratch, audit->request.max_bytes, &error);
    if (audit->record.folder)
        audit->listing = tree_hash(audit->record.folder, &error);
    if (!audit->listing)
        problem(audit->problems, path, NULL, "%s", fak_or(error, "can't be found"));
    return audit->listing != NULL;
}

struct audit audit_run(const struct audit_request *request)
{
    struct audit audit = {
        .request = *request,
        .record = {NULL, NULL, fak_json("{}"), fak_json("{}")},
        .stored = fak_json("{}"),
        .problems = fak_json("[]"),
        .corrections = fak_json("[]"),
        .not_checked = fak_json("[]"),
        .withheld = fak_json("{}"),
        .notes = fak_json("[]"),
        .earlier = fak_json("[]"),
    };
    interrupt_watch(); /* so that the scratch folder is removed */
    if (!open_run(&audit))
        return audit;
    check_checksums(&audit);
    if (!check_run(&audit))
        return audit;
    PLAN_EACH (rung, audit.record.plan.rungs)
        fak_json_set(audit.record.results, rung->id, audit_rung(&audit, rung));
    audit_own_manifest(&audit);
    check_reports(&audit);
    audit.final_check = gate_decide(&audit.record);
    record_pooled(&audit.record, &audit.pooled);
    if (audit.earlier->child && !audit.problems->child && !audit.unverified)
        compare_fresh_pages(&audit);
    return audit;
}

const struct record *audit_figures(const struct audit *audit)
{
    return audit->pooled.run ? &audit->pooled : &audit->record;
}

bool audit_rewrite(const struct audit *audit, const char *folder, char **error)
{
    FAK_AUTO_JSON cJSON *sizes = audit->fresh ? tree_sizes(audit->fresh, error) : fak_json("{}");
    FAK_AUTO_JSON cJSON *texts = reports_render(&audit->record, audit->final_check);
    FAK_EACH (result, audit->record.results) {
        FAK_AUTO char *name = fak_format("%s/result.json", result->string);
        FAK_AUTO char *text = fak_json_pretty(result);
        fak_json_set(texts, name, fak_json("%s", text));
    }
    if (!reports_store(folder, texts, error))
        return false;
    FAK_EACH (size, sizes) {
        FAK_AUTO char *from = fak_format("%s/%s", audit->fresh, size->string);
        FAK_AUTO char *to = fak_format("%s/%s", folder, size->string);
        if (!tree_copy_part(from, 0, (int64_t)size->valuedouble, to, error))
            return false;
    }
    return sizes != NULL;
}

char *audit_first_problem(const struct audit *audit)
{
    return audit->problems->child ? problem_text(audit->problems->child) : NULL;
}

void audit_free(struct audit *audit)
{
    tree_remove_variable(&audit->scratch);
    tree_remove_variable(&audit->fresh);
    record_free(&audit->record);
    record_free(&audit->pooled);
    free(audit->signer);
    cJSON_Delete(audit->listing);
    cJSON_Delete(audit->stored);
    cJSON_Delete(audit->final_check);
    cJSON_Delete(audit->problems);
    cJSON_Delete(audit->corrections);
    cJSON_Delete(audit->not_checked);
    cJSON_Delete(audit->withheld);
    cJSON_Delete(audit->notes);
    cJSON_Delete(audit->earlier);
}
