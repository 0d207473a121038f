#include "core/tools/export.h"

#include <stdio.h>

#include "core/command/commands.h"
#include "core/tools/rows.h"

static const struct fak_usage usage = {
    .command = "fakrun export",
    .operand = "RUN",
    .summary =
        "Verifies a run's folder or archive, and prints every metric as CSV: a row for each\n"
        "figure, and a column for each label and each variable of the matrix.",
    .example = "fakrun export runs/first > first.csv",
    .flags = (const struct fak_flag[]){{"requests", NULL, "print a row for each request instead"},
                                       {"timeline", NULL,
                                        "print a row for each second of each load point instead"},
                                       {"json", NULL, "print the rows as a JSON array"},
                                       SIZE_FLAG,
                                       PLUGIN_PATH_FLAG,
                                       {0}},
};

int command_export(int argc, char **argv)
{
    int exit_code;
    FAK_AUTO_JSON cJSON *flags = fak_flags_read(&usage, argc, argv, &exit_code);
    if (!flags)
        return exit_code;
    bool wants_requests = fak_json_true(flags, "requests"),
         wants_timeline = fak_json_true(flags, "timeline");
    if (wants_requests && wants_timeline)
        return fak_complain(FAK_EXIT_USAGE, usage.command,
                            "--requests and --timeline are different tables; give one");
    AUTO_CATALOG struct catalog catalog = catalog_open(fak_json_get(flags, "plugin-path"));
    struct audit_request request = audit_request_of(flags, &catalog);
    if (!run_exists(usage.command, request.path))
        return FAK_EXIT_USAGE;
    AUTO_AUDIT struct audit audit = audit_run(&request);
    exit_code = audit_refusal(usage.command, &audit);
    if (exit_code)
        return exit_code;
    if (audit.corrections->child)
        fak_complain(0, usage.command, "%s is exported with its corrected figures", request.path);
    FAK_AUTO char *error = NULL;
    if (wants_requests || wants_timeline)
        return rows_print(stdout, &audit.record, &catalog, wants_requests ? "requests" : "timeline",
                          fak_json_true(flags, "json"), &error)
                   ? FAK_EXIT_OK
                   : fak_complain(FAK_EXIT_FAILED, usage.command, "%s", error);
    FAK_AUTO_JSON cJSON *table = export_table(&audit.record);
    FAK_AUTO char *text = fak_json_true(flags, "json") ? export_json(table) : export_csv(table);
    fputs(text, stdout);
    return FAK_EXIT_OK;
}
