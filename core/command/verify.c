#include <math.h>
#include <unistd.h>

#include "core/base/console.h"
#include "core/base/interrupt.h"
#include "core/base/tree.h"
#include "core/command/commands.h"

enum {
    MOST_PROBLEMS_SHOWN = 50
};

static const struct fak_usage usage = {
    .command = "fakrun verify",
    .operand = "RUN",
    .summary =
        "Recomputes a run's results from its evidence, offline, and changes nothing. RUN is a\n"
        "folder, or a tar or zip archive of one.",
    .example = "fakrun verify first.tar.zst --key publisher.pem",
    .flags =
        (const struct fak_flag[]){
            {"json", NULL, "print the findings as JSON"},
            KEY_FLAG,
            {"against", "MANIFEST", "fail unless the run has its rungs and options"},
            {"max-age", "TIME", "older rungs are STALE: 12h, 30d", .duration = true},
            {"rewrite", "DIR", "write its results and reports there, as this version does"},
            SIZE_FLAG,
            MANIFEST_FLAGS,
            {0}},
};

struct audit_request audit_request_of(const cJSON *flags, struct catalog *catalog)
{
    return (struct audit_request){
        .path = fak_json_text(flags, "operand"),
        .catalog = catalog,
        .max_age_s = fak_json_number(flags, "max-age", INFINITY),
        .max_bytes = fak_json_number(flags, "max-gib", 0) * 0x1p30,
    };
}

bool run_exists(const char *command, const char *path)
{
    if (access(path, F_OK) != 0)
        fak_complain(0, command, "there is no %s; give a run's folder or its archive", path);
    return access(path, F_OK) == 0;
}

int audit_refusal(const char *command, const struct audit *audit)
{
    FAK_AUTO char *problem = audit_first_problem(audit);
    if (interrupted())
        return FAK_EXIT_FAILED;
    if (problem)
        return fak_complain(FAK_EXIT_FAILED, command, "%s does not verify: %s", audit->request.path,
                            problem);
    if (audit->unverified)
        return fak_complain(FAK_EXIT_PENDING, command,
                            "%s can't be recomputed here; `fakrun verify` says what it lacks",
                            audit->request.path);
    return FAK_EXIT_OK;
}

static char *figure_text(const cJSON *figure)
{
    if (fak_json_get(figure, "unit"))
        return fak_format("%.12g %s", fak_json_number(figure, "value", NAN),
                          fak_json_words(figure, "unit"));
    return figure ? fak_json_spell(figure) : fak_copy("nothing");
}

static void print_correction(const cJSON *correction)
{
    const cJSON *then = fak_json_get(correction, "stored"),
                *now = fak_json_get(correction, "corrected");
    bool same_value = fak_json_get(now, "value") &&
                      fak_json_equal(fak_json_get(then, "value"), fak_json_get(now, "value"));
    FAK_AUTO char *stored = same_value ? fak_json_compact(then) : figure_text(then);
    FAK_AUTO char *corrected = same_value ? fak_json_compact(now) : figure_text(now);
    const char *file = fak_json_text(correction, "file");
    print_line("%s: %s: stored %s, corrected %s",
               fak_ends_with(file, "/result.json") ? fak_json_text(correction, "rung") : file,
               fak_json_text(correction, "figure"), stored, corrected);
}

/* Each changed value of a result gets a line. Exports repeat those, and a changed interval would
 * bury them, so of all others each file shows only its first. */
static void print_corrections(const cJSON *corrections)
{
    FAK_AUTO_JSON cJSON *counts = fak_json("{}");
    FAK_EACH (correction, corrections) {
        const char *file = fak_json_text(correction, "file");
        const cJSON *value = fak_json_get(fak_json_get(correction, "stored"), "value");
        bool matters =
            fak_ends_with(file, "/result.json") &&
            !(value &&
              fak_json_equal(value, fak_json_get(fak_json_get(correction, "corrected"), "value")));
        if (matters || !fak_json_get(counts, file))
            print_correction(correction);
        if (!matters)
            fak_json_count(counts, file);
    }
    FAK_EACH (count, counts)
        if (count->valuedouble > 1)
            print_line("%s: and %g more%s, which `fakrun verify --json` lists", count->string,
                       count->valuedouble - 1,
                       fak_ends_with(count->string, "/result.json") ? " that keep their value"
                                                                    : "");
}

void print_findings(const struct audit *audit)
{
    FAK_EACH (note, audit->notes)
        print_line("note: %s", note->valuestring);
    FAK_EACH (rung, audit->withheld) {
        FAK_AUTO_TEXT struct fak_text trusted = {0};
        for (const char *const *key = FAK_LIST("checks", "metrics"); *key; key++)
            FAK_EACH (name, fak_json_get(rung, *key))
                fak_text_item(&trusted, ", ", "%s", name->valuestring);
        if (!fak_json_true(rung, "reports_recomputed") || !trusted.size)
            fak_text_item(&trusted, ", ", "its reports");
        print_line("%s: not recomputed, since %s is withheld: %s", rung->string,
                   fak_json_text(rung, "file"), trusted.bytes);
    }
    print_corrections(audit->corrections);
    size_t count = 0;
    FAK_EACH (item, audit->problems) {
        FAK_AUTO char *text = problem_text(item);
        if (++count <= MOST_PROBLEMS_SHOWN)
            print_line("%s", text);
    }
    if (count > MOST_PROBLEMS_SHOWN)
        print_line("and %zu more, which `fakrun verify --json` lists", count - MOST_PROBLEMS_SHOWN);
}

const char *verdict_of(const struct audit *audit)
{
    if (audit->problems->child)
        return "FAILED";
    if (audit->unverified)
        return "UNVERIFIED";
    return audit->corrections->child ? "CORRECTED" : fak_json_text(audit->final_check, "status");
}

char *unchecked_remark(const struct audit *audit)
{
    FAK_AUTO char *files = fak_json_join(audit->not_checked, ", ");
    return *files ? fak_format(". The figures in JSON and CSV were checked. The rest of these "
                               "files was not, since another version wrote them: %s. `verify "
                               "--rewrite DIR` writes fresh ones",
                               files)
                  : fak_copy("");
}

static void print_verdict(const struct audit *audit)
{
    const char *verdict = verdict_of(audit), *reason = fak_json_text(audit->final_check, "reason");
    size_t count = fak_json_size(audit->problems);
    FAK_AUTO char *unchecked = unchecked_remark(audit);
    if (audit->signer && !count)
        print_line("Signed with the key %s%s", audit->signer,
                   audit->request.key ? ", as required" : "; only --key shows whose that is");
    if (count && !audit->listing)
        summary_print_verdict(verdict, "it could not be opened");
    else if (count)
        summary_print_verdict(verdict, "the run does not verify: %zu difference%s", count,
                              count == 1 ? "" : "s");
    else if (audit->unverified)
        summary_print_verdict(verdict, "the hashes hold, but not everything could be recomputed%s",
                              unchecked);
    else if (audit->corrections->child)
        summary_print_verdict(verdict,
                              "the run is whole, but the installed plugins come to other figures, "
                              "by which it is %s%s",
                              fak_json_text(audit->final_check, "status"), unchecked);
    else
        summary_print_verdict(
            verdict, "%s. The run verifies: its %s say what its evidence says%s%s", reason,
            audit->earlier->child ? "figures" : "files",
            audit->withheld->child ? ", as far as that is public" : "", unchecked);
}

static int conclude(const struct audit *audit, bool as_json)
{
    bool sound = !audit->problems->child && !audit->unverified && !audit->corrections->child;
    if (as_json) {
        FAK_AUTO_JSON cJSON *findings =
            fak_json("{verified: %i, status: %s, signer: %s, problems: %p, corrections: %p, "
                     "not_recomputed: %p, not_checked: %p, notes: %p, attempts: %g, rungs: %p}",
                     sound, verdict_of(audit), audit->signer, fak_json_clone(audit->problems),
                     fak_json_clone(audit->corrections), fak_json_clone(audit->withheld),
                     fak_json_clone(audit->not_checked), fak_json_clone(audit->notes),
                     fak_json_number(audit->final_check, "attempts", NAN),
                     fak_json_clone(fak_json_get(audit->final_check, "rungs")));
        print_json(findings);
    } else {
        if (audit->final_check)
            summary_print(&audit->record, audit->final_check,
                          audit->scratch ? "" : audit->request.path);
        print_findings(audit);
        print_verdict(audit);
    }
    int exit_code = audit->problems->child ? FAK_EXIT_FAILED : gate_exit_code(audit->final_check);
    return exit_code == FAK_EXIT_OK && !sound ? FAK_EXIT_PENDING : exit_code;
}

static bool may_rewrite_into(const char *folder, const char *run)
{
    FAK_AUTO char *source = realpath(run, NULL);
    FAK_AUTO char *inner = fak_format("%s/x", folder);
    FAK_AUTO_JSON cJSON *names = tree_names(folder);
    if (*folder && !fak_json_first(names) && !tree_holds_path(inner, source))
        return true;
    return fak_complain(false, usage.command,
                        "--rewrite takes a new or empty folder outside the run");
}

static bool rewrite(const struct audit *audit, const char *folder)
{
    FAK_AUTO char *error = NULL;
    if (audit->problems->child || audit->unverified)
        console_say("nothing was written to %s, since the run does not verify", folder);
    else if (audit_rewrite(audit, folder, &error))
        console_say("fresh results and reports are in %s", folder);
    else
        console_say("%s: %s", usage.command, error);
    return !error;
}

int command_verify(int argc, char **argv)
{
    int exit_code;
    FAK_AUTO_JSON cJSON *flags = fak_flags_read(&usage, argc, argv, &exit_code);
    if (!flags)
        return exit_code;
    const char *against = fak_json_text(flags, "against"), *key_path = fak_json_text(flags, "key");
    FAK_AUTO char *error = NULL;
    AUTO_KEY struct key *key = key_path ? key_read(key_path, false, &error) : NULL;
    if (!against && (fak_json_get(flags, "set") || fak_json_get(flags, "profile")))
        return fak_complain(FAK_EXIT_USAGE, usage.command, "--set and --profile go with --against");
    if (!against && (fak_json_get(flags, "matrix") || fak_json_get(flags, "repeats")))
        return fak_complain(FAK_EXIT_USAGE, usage.command,
                            "--matrix and --repeats go with --against");
    if (error)
        return fak_complain(FAK_EXIT_USAGE, usage.command, "%s", error);
    const char *run = fak_json_text(flags, "operand"), *fresh = fak_json_text(flags, "rewrite");
    if (!run_exists(usage.command, run) || (fresh && !may_rewrite_into(fresh, run)))
        return FAK_EXIT_USAGE;
    AUTO_CATALOG struct catalog catalog = catalog_open(fak_json_get(flags, "plugin-path"));
    struct audit_request request = audit_request_of(flags, &catalog);
    request.key = key;
    request.keeps_fresh = fresh != NULL;
    AUTO_AUDIT struct audit audit = audit_run(&request);
    AUTO_MANIFEST struct manifest manifest = {0};
    if (against && audit.final_check) {
        if (!manifest_load(&manifest,
                           &(struct manifest_request){.path = against,
                                                      .settings = fak_json_get(flags, "set"),
                                                      .profiles = fak_json_get(flags, "profile"),
                                                      .matrix = fak_json_get(flags, "matrix"),
                                                      .repeats = fak_json_get(flags, "repeats"),
                                                      .purpose = COMPARING,
                                                      .run = audit.record.run},
                           &catalog))
            return FAK_EXIT_USAGE;
        audit_against(&audit, &manifest);
    }
    if (interrupted() || (fresh && !rewrite(&audit, fresh)))
        return FAK_EXIT_FAILED;
    return conclude(&audit, fak_json_true(flags, "json"));
}
