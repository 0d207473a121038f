#include <sys/stat.h>

#include "core/command/commands.h"
#include "core/console.h"
#include "core/record/audit.h"

static const struct fak_usage usage = {
    .command = "fakrun verify",
    .operand = "RUN",
    .summary = "Recomputes a run's results from its evidence, offline, and changes nothing.",
    .example = "fakrun verify runs/first",
    .flags = (const struct fak_flag[]){{"json", NULL, "print the findings as JSON"},
                                       PLUGIN_PATH_FLAG,
                                       {0}},
};

static void print_line(const char *format, ...) FAK_PRINTF(1);

static void print_line(const char *format, ...)
{
    FAK_FORMATTED(line, format);
    FAK_AUTO_TEXT struct fak_text safe = {0};
    console_put_safe(&safe, line);
    puts(fak_text_string(&safe));
}

static void print_findings(const struct audit *audit)
{
    size_t count = fak_json_size(audit->problems);
    if (audit->final_check)
        summary_print(&audit->record, audit->final_check);
    FAK_EACH (note, audit->notes)
        print_line("note: %s", note->valuestring);
    FAK_EACH (item, audit->problems) {
        const char *field = fak_json_text(item, "field");
        print_line("%s: %s%s%s", fak_json_text(item, "file"), fak_or(field, ""), field ? " " : "",
                   fak_json_text(item, "problem"));
    }
    if (count)
        summary_print_verdict("FAILED", "the run does not verify: %zu difference%s", count,
                              count == 1 ? "" : "s");
    else if (audit->unverified)
        summary_print_verdict("UNVERIFIED",
                              "the hashes hold, but not every rung could be recomputed");
    else
        summary_print_verdict(fak_json_text(audit->final_check, "status"),
                              "%s. The run verifies: its files say what its evidence says",
                              fak_json_text(audit->final_check, "reason"));
}

int command_verify(int argc, char **argv)
{
    int exit_code;
    FAK_AUTO_JSON cJSON *flags = fak_flags_read(&usage, argc, argv, &exit_code);
    if (!flags)
        return exit_code;
    const char *folder = fak_json_text(flags, "operand");
    struct stat run;
    if (stat(folder, &run) != 0 || !S_ISDIR(run.st_mode))
        return fak_complain(FAK_EXIT_USAGE, usage.command,
                            "%s is no folder; give the one that holds run.json", folder);
    AUTO_CATALOG struct catalog catalog = catalog_open(fak_json_get(flags, "plugin-path"));
    AUTO_AUDIT struct audit audit = audit_run(folder, &catalog);
    bool differs = fak_json_first(audit.problems) != NULL;
    if (fak_json_true(flags, "json")) {
        FAK_AUTO_JSON cJSON *findings =
            fak_json("{verified: %i, status: %s, problems: %p, notes: %p, rungs: %p}",
                     !differs && !audit.unverified,
                     differs ? "FAILED" : fak_json_text(audit.final_check, "status"),
                     fak_json_clone(audit.problems), fak_json_clone(audit.notes),
                     fak_json_clone(fak_json_get(audit.final_check, "rungs")));
        print_json(findings);
    } else {
        print_findings(&audit);
    }
    exit_code = differs ? FAK_EXIT_FAILED : gate_exit_code(audit.final_check);
    return exit_code == FAK_EXIT_OK && audit.unverified ? FAK_EXIT_PENDING : exit_code;
}
