#include <math.h>

#include "core/base/console.h"
#include "core/base/interrupt.h"
#include "core/base/tree.h"
#include "core/command/commands.h"
#include "core/tools/publish/publish.h"
#include "fakrun/clock.h"
#include "fakrun/digest.h"

static const struct fak_usage usage = {
    .command = "fakrun pack",
    .operand = "RUN",
    .summary = "Verifies a run and writes it as one file. The same run gives the same bytes.",
    .example = "fakrun pack runs/first -o first.tar.zst --public --sign private.pem",
    .flags =
        (const struct fak_flag[]){
            {"out", "FILE", "also -o; its name ends in .tar.zst, .tar.gz or .zip", .required = true,
             .letter = 'o'},
            {"sign", "PRIVATE.pem", "sign it with an Ed25519 key"},
            {"public", NULL, "leave out prompts, replies, logs, host names and paths"},
            {"hide", "TEXT", "with --public: replace this too, wherever it stands",
             .repeats = true},
            {"allow", "TEXT", "with --public: this is neither private nor secret", .repeats = true},
            SIZE_FLAG,
            PLUGIN_PATH_FLAG,
            {0}},
};

static bool write_archive(const struct audit *audit, const char *path, const struct key *key,
                          char **error)
{
    FAK_AUTO_JSON cJSON *listing = fak_json_clone(audit->listing);
    FAK_AUTO_TEXT struct fak_text pem = {0};
    FAK_AUTO_TEXT struct fak_text checksums = {0};
    FAK_AUTO_TEXT struct fak_text signature = {0};
    if (key) {
        pem = key_public_pem(key);
        fak_json_set(listing, SIGNER_FILE, fak_json("%s", fak_digest(pem.bytes, pem.size).hex));
        FAK_AUTO char *lines = checksums_write(listing);
        fak_text_put(&checksums, lines);
        signature = key_sign(key, &checksums);
    }
    fak_json_set(listing, CHECKSUMS_FILE, NULL);
    if (key || audit->signer)
        fak_json_set(listing, SIGNATURE_FILE, NULL);
    const struct extra_file signing[] = {
        {SIGNER_FILE, &pem}, {CHECKSUMS_FILE, &checksums}, {SIGNATURE_FILE, &signature}, {0}};
    return archive_create(
        &(struct archive_request){
            .path = path,
            .top = fak_json_text(audit->record.run, "run_id"),
            .time_s = fmax(fak_date_seconds(fak_json_text(audit->record.run, "finished_at")), 0),
            .folder = audit->record.folder,
            .listing = listing,
            .extra = key ? signing : &signing[FAK_COUNT(signing) - 1],
        },
        error);
}

static int pack(const struct audit *audit, const cJSON *flags, const struct key *key)
{
    const char *path = fak_json_text(flags, "out");
    FAK_AUTO char *error = NULL;
    struct fak_digest digest;
    if (interrupted())
        return FAK_EXIT_FAILED;
    print_findings(audit);
    if (audit->problems->child)
        return fak_complain(FAK_EXIT_FAILED, usage.command,
                            "the run does not verify, so nothing was written");
    if (!write_archive(audit, path, key, &error) || !fak_digest_file(path, &digest, &error))
        return fak_complain(FAK_EXIT_FAILED, usage.command, "%s", error);
    FAK_AUTO char *unchecked = unchecked_remark(audit);
    print_line("Wrote %s: a %s%srun, %s%s. Its SHA-256 is %s", path,
               key || audit->signer ? "signed " : "",
               record_is_public(&audit->record) ? "public " : "", verdict_of(audit), unchecked,
               digest.hex);
    return FAK_EXIT_OK;
}

static bool is_fit_to_publish(const char *folder, const cJSON *redactions, const cJSON *flags)
{
    FAK_AUTO_JSON cJSON *findings =
        scan_for_secrets(folder, redactions, fak_json_get(flags, "allow"));
    FAK_EACH (finding, findings)
        console_say("%s", finding->valuestring);
    if (findings->child)
        fak_complain(0, usage.command,
                     "these look private, so nothing was written; --hide TEXT replaces one, and "
                     "--allow TEXT lets it stand");
    return !findings->child;
}

/* An earlier version withheld less, and may have come to other figures. */
static bool is_sound_public_copy(const struct audit *source, const cJSON *redactions,
                                 const cJSON *flags)
{
    if (!record_is_public(&source->record) || source->corrections->child)
        return false;
    FAK_AUTO_JSON cJSON *findings =
        scan_for_secrets(source->record.folder, redactions, fak_json_get(flags, "allow"));
    return !findings->child;
}

/* Ids name folders, and a plugin is found by its name. */
static const char *name_holding(const struct record *record, const char *text)
{
    for (const char *const *kind = FAK_LIST("rungs", "arms", "services"); *kind; kind++) {
        FAK_EACH (entry, fak_json_get(record->plan.stored, *kind)) {
            if (strstr(fak_json_words(entry, "plugin"), text))
                return fak_json_words(entry, "plugin");
            if (entry_name(entry) && strstr(entry_name(entry), text))
                return entry_name(entry);
        }
    }
    return NULL;
}

/* Why conclusions that are drawn again would not make a copy that verifies, or NULL. */
static char *obstacle_to_concluding(const struct audit *source)
{
    if (source->unverified)
        return fak_copy(
            "it needs every plugin, in a version that can read the run; see `fakrun verify`");
    FAK_EACH (correction, source->corrections)
        if (fak_json_get(source->withheld, fak_json_words(correction, "rung")))
            return fak_format(
                "it needs the private files of \"%s\", whose figures have changed; give it the "
                "original run, or pack this public copy as it is, without --public",
                fak_json_words(correction, "rung"));
    PLAN_EACH (rung, source->record.plan.rungs)
        PLAN_EACH (need, seal_is_assessed(fak_json_get(source->record.seals, rung->id))
                             ? rung->needs
                             : NULL)
            if (!record_passed(&source->record, need->id) &&
                !fak_json_lists(rung->gathers, need->id))
                return fak_format(
                    "\"%s\" would rest on \"%s\", which no longer passes; measure again, pack the "
                    "whole run without --public, or share the reports of `fakrun verify --rewrite "
                    "DIR`, in which nothing is withheld",
                    rung->id, need->id);
    return NULL;
}

static int pack_public(const struct audit *source, const cJSON *flags, const struct key *key)
{
    FAK_AUTO char *obstacle = obstacle_to_concluding(source);
    if (obstacle) {
        print_findings(source);
        return fak_complain(FAK_EXIT_PENDING, usage.command,
                            "--public draws the run's conclusions again, so %s", obstacle);
    }
    FAK_EACH (text, fak_json_get(flags, "hide"))
        if (name_holding(&source->record, text->valuestring))
            return fak_complain(FAK_EXIT_USAGE, usage.command,
                                "--hide can't change the name \"%s\"; give a longer text, or "
                                "rename it and run again",
                                name_holding(&source->record, text->valuestring));
    FAK_AUTO char *error = NULL;
    FAK_AUTO_JSON cJSON *redactions =
        redactions_for(&source->record, fak_json_get(flags, "hide"), fak_json_get(flags, "allow"));
    if (is_sound_public_copy(source, redactions, flags))
        return pack(source, flags, key);
    AUTO_SCRATCH char *scratch = tree_scratch(&error);
    if (!scratch || !public_copy(source, redactions, scratch, &error))
        return fak_complain(FAK_EXIT_FAILED, usage.command, "%s",
                            interrupted() ? "interrupted" : error);
    if (!is_fit_to_publish(scratch, redactions, flags))
        return FAK_EXIT_FAILED;
    FAK_EACH (redaction, redactions)
        console_say("%s stands for %s", fak_json_words(redaction, "stand_in"),
                    fak_json_words(redaction, "shown"));
    if (source->corrections->child) {
        print_findings(source);
        print_line("The run is CORRECTED, so its public copy has the corrected figures only");
    }
    struct audit_request request = source->request;
    request.path = scratch;
    AUTO_AUDIT struct audit copy = audit_run(&request);
    return pack(&copy, flags, key);
}

int command_pack(int argc, char **argv)
{
    int exit_code;
    FAK_AUTO_JSON cJSON *flags = fak_flags_read(&usage, argc, argv, &exit_code);
    if (!flags)
        return exit_code;
    const char *out = fak_json_text(flags, "out"), *run = fak_json_text(flags, "operand");
    bool is_public = fak_json_true(flags, "public");
    if (!run_exists(usage.command, run))
        return FAK_EXIT_USAGE;
    FAK_AUTO char *error = NULL;
    FAK_AUTO char *source = realpath(run, NULL);
    FAK_AUTO char *target = realpath(out, NULL);
    AUTO_KEY struct key *key = NULL;
    if (!is_archive_name(out))
        fak_fail(&error, "end the name %s with .tar.zst, .tar.gz or .zip", out);
    else if (tree_holds_path(out, source) || fak_equal(source, target))
        fak_fail(&error, "%s would change the run itself; write it elsewhere", out);
    else if (!is_public && (fak_json_get(flags, "hide") || fak_json_get(flags, "allow")))
        fak_fail(&error, "--hide and --allow go with --public");
    else if (fak_json_text(flags, "sign"))
        key = key_read(fak_json_text(flags, "sign"), true, &error);
    if (error)
        return fak_complain(FAK_EXIT_USAGE, usage.command, "%s", error);
    AUTO_CATALOG struct catalog catalog = catalog_open(fak_json_get(flags, "plugin-path"));
    struct audit_request request = audit_request_of(flags, &catalog);
    AUTO_AUDIT struct audit audit = audit_run(&request);
    return is_public && !audit.problems->child ? pack_public(&audit, flags, key)
                                               : pack(&audit, flags, key);
}
