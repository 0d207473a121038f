#include "core/tools/diff/diff.h"

#include "core/command/commands.h"

static const struct fak_usage usage = {
    .command = "fakrun diff",
    .operand = "BASELINE",
    .others = "RUN",
    .summary =
        "Verifies runs, and compares the last with the one before it. Several baselines before it\n"
        "also give the run-to-run noise.",
    .example = "fakrun diff runs/before runs/after --fail-on 'latency{stat=p90}:5%'",
    .flags =
        (const struct fak_flag[]){
            {"fail-on", "METRIC:LIMIT",
             "exit 1 if it got worse by more or is gone, 3 if that is unclear", .repeats = true},
            {"allow-different-workloads", NULL, "judge those limits even if the workloads differ"},
            {"json", NULL, "print the comparison as JSON"},
            {"markdown", NULL, "print it as Markdown, for a pull request"},
            {"gated-only", NULL, "show only the metrics that --fail-on names"},
            SIZE_FLAG,
            PLUGIN_PATH_FLAG,
            {0}},
};

static int conclude(const cJSON *comparison, const cJSON *flags)
{
    const cJSON *judgements = fak_json_get(comparison, "limits");
    size_t failed = 0, unclear = 0;
    FAK_EACH (judgement, judgements) {
        const char *outcome = fak_json_text(judgement, "outcome");
        unclear += fak_is_one_of(outcome, FAK_LIST("INCONCLUSIVE", "INCOMPARABLE"));
        failed += fak_is_one_of(outcome, FAK_LIST("REGRESSED", "VANISHED"));
    }
    if (fak_json_true(flags, "json"))
        print_json(comparison);
    else if (fak_json_true(flags, "markdown"))
        diff_print_markdown(comparison);
    else
        diff_print_text(comparison);
    return failed ? FAK_EXIT_FAILED : unclear ? FAK_EXIT_PENDING : FAK_EXIT_OK;
}

static void keep_gated_rows(cJSON *comparison, const cJSON *limits)
{
    cJSON *rows = fak_json("[]");
    FAK_EACH (row, fak_json_get(comparison, "metrics")) {
        bool is_gated = false;
        FAK_EACH (limit, limits)
            is_gated |= limit_matches(limit, row);
        if (is_gated)
            fak_json_push(rows, fak_json_clone(row));
    }
    fak_json_set(comparison, "metrics", rows);
}

static int compare(const struct runs *runs, struct catalog *catalog, const cJSON *limits,
                   const cJSON *flags)
{
    FAK_AUTO char *error = NULL;
    FAK_AUTO_JSON cJSON *comparison = fak_json(
        "{differences: %p, workload_differences: %p, metrics: %p, limits: []}",
        setup_differences(runs), workload_differences(runs, catalog), metric_changes(runs, &error));
    if (error)
        return fak_complain(FAK_EXIT_USAGE, usage.command, "%s", error);
    const cJSON *workloads = fak_json_true(flags, "allow-different-workloads")
                                 ? NULL
                                 : fak_json_get(comparison, "workload_differences");
    FAK_EACH (limit, limits) {
        FAK_AUTO_JSON cJSON *judgements =
            limit_judge(limit, fak_json_get(comparison, "metrics"), workloads);
        if (!judgements->child)
            return fak_complain(
                FAK_EXIT_USAGE, usage.command,
                "--fail-on \"%s\" matches no metric of the baseline; leave it out to list them",
                fak_json_text(limit, "text"));
        FAK_EACH (judgement, judgements)
            fak_json_push(fak_json_edit(comparison, "limits"), fak_json_clone(judgement));
    }
    if (fak_json_true(flags, "gated-only"))
        keep_gated_rows(comparison, limits);
    return conclude(comparison, flags);
}

static int why_unusable(const struct audit *audits, size_t index, size_t baselines)
{
    const struct audit *audit = &audits[index];
    int exit_code = audit_refusal(usage.command, audit);
    if (exit_code)
        return exit_code;
    for (size_t earlier = 0; earlier < index && baselines > 1; earlier++)
        if (fak_equal(fak_json_text(audits[earlier].record.run, "run_id"),
                      fak_json_text(audit->record.run, "run_id")))
            return fak_complain(FAK_EXIT_USAGE, usage.command,
                                "%s and %s are one run, which would hide the noise; give it once",
                                audits[earlier].request.path, audit->request.path);
    if (audit->corrections->child)
        fak_complain(0, usage.command, "%s is compared by its corrected figures",
                     audit->request.path);
    return FAK_EXIT_OK;
}

int command_diff(int argc, char **argv)
{
    int exit_code;
    FAK_AUTO_JSON cJSON *flags = fak_flags_read(&usage, argc, argv, &exit_code);
    if (!flags)
        return exit_code;
    FAK_AUTO_JSON cJSON *limits = fak_json("[]");
    FAK_EACH (text, fak_json_get(flags, "fail-on")) {
        FAK_AUTO char *error = NULL;
        fak_json_push(limits, limit_parse(text->valuestring, &error));
        if (error)
            return fak_complain(FAK_EXIT_USAGE, usage.command, "%s", error);
    }
    if (fak_json_true(flags, "gated-only") && !limits->child)
        return fak_complain(FAK_EXIT_USAGE, usage.command, "--gated-only goes with --fail-on");
    if (fak_json_true(flags, "markdown") && fak_json_true(flags, "json"))
        return fak_complain(FAK_EXIT_USAGE, usage.command, "give --markdown or --json, not both");
    AUTO_CATALOG struct catalog catalog = catalog_open(fak_json_get(flags, "plugin-path"));
    struct audit_request request = audit_request_of(flags, &catalog);
    size_t baselines = fak_json_size(fak_json_get(flags, "others")), count = 0;
    FAK_AUTO struct audit *audits = fak_alloc(baselines + 1, sizeof *audits);
    FAK_AUTO const struct record **records = fak_alloc(baselines + 1, sizeof(struct record *));
    for (; count <= baselines && !exit_code; count++) {
        if (count)
            request.path = fak_json_at(fak_json_get(flags, "others"), count - 1)->valuestring;
        if (run_exists(usage.command, request.path))
            audits[count] = audit_run(&request);
        records[count] = audit_figures(&audits[count]);
        exit_code =
            audits[count].problems ? why_unusable(audits, count, baselines) : FAK_EXIT_USAGE;
    }
    if (!exit_code)
        exit_code = compare(&(struct runs){records, baselines}, &catalog, limits, flags);
    while (count--)
        audit_free(&audits[count]);
    return exit_code;
}
