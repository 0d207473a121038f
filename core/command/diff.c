#include "core/tools/diff/diff.h"

#include "core/base/interrupt.h"
#include "core/command/commands.h"
#include "fakrun/display.h"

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
            SIZE_FLAG,
            PLUGIN_PATH_FLAG,
            {0}},
};

static char *short_spelling(const cJSON *value)
{
    FAK_AUTO char *text = value ? fak_json_spell(value) : fak_copy("nothing");
    return fak_format("%.100s%s", text, strlen(text) > 100 ? "..." : "");
}

static void print_differences(const cJSON *differences)
{
    print_line("%s", differences->child ? "The runs differ in:"
                                        : "The runs have the same identity and settings.");
    FAK_EACH (difference, differences) {
        FAK_AUTO char *baseline = short_spelling(fak_json_get(difference, "baseline"));
        FAK_AUTO char *candidate = short_spelling(fak_json_get(difference, "candidate"));
        print_line("  %s: %s -> %s", fak_json_text(difference, "field"), baseline, candidate);
    }
}

static void print_workloads(const cJSON *workloads)
{
    if (!workloads->child)
        return;
    print_line("%s", "");
    print_line("The workloads differ, so these rungs' figures do not compare like with like:");
    FAK_EACH (difference, workloads) {
        FAK_AUTO char *text = workload_difference_text(difference);
        print_line("  %s: %s", fak_json_text(difference, "rung"), text);
    }
}

/* `side` is "baseline" or "candidate". */
static char *value_text(const cJSON *row, const char *side)
{
    FAK_AUTO char *key = fak_format("%s_lower_bound", side);
    return fak_format("%s%s", fak_json_true(row, key) ? "at least " : "",
                      fak_figure_of(row, side).text);
}

static char *remark_on(const cJSON *row)
{
    if (fak_json_get(row, "needs_longer"))
        return fak_format("; an interval needs %.3g times as long a run",
                          fak_json_number(row, "needs_longer", 0));
    if (fak_json_get(row, "run_to_run_noise"))
        return fak_format("; run-to-run noise %s", fak_figure_of(row, "run_to_run_noise").text);
    return fak_copy("");
}

static int wider(int width, const char *text)
{
    return (int)strlen(text) > width ? (int)strlen(text) : width;
}

static void print_rows(const cJSON *rows)
{
    int width = 0, value_width = 10;
    FAK_EACH (row, rows) {
        FAK_AUTO char *title = row_title(row);
        FAK_AUTO char *baseline = value_text(row, "baseline");
        FAK_AUTO char *candidate = value_text(row, "candidate");
        width = wider(width, title);
        value_width = wider(wider(value_width, baseline), candidate);
    }
    print_line("%s", "");
    print_line("%-*s  %*s  %*s  %-6s  %-26s  %-11s  EVIDENCE", width, "METRIC", value_width,
               "BASELINE", value_width, "CANDIDATE", "UNIT", "CHANGE [95% INTERVAL]", "VERDICT");
    FAK_EACH (row, rows) {
        FAK_AUTO char *title = row_title(row);
        FAK_AUTO char *baseline = value_text(row, "baseline");
        FAK_AUTO char *candidate = value_text(row, "candidate");
        FAK_AUTO char *change = row_change(row);
        FAK_AUTO char *remark = remark_on(row);
        print_line("%-*s  %*s  %*s  %-6s  %-26s  %-11s  %s%s", width, title, value_width, baseline,
                   value_width, candidate, fak_json_words(row, "unit"), change,
                   fak_json_text(row, "verdict"), fak_json_text(row, "evidence"), remark);
    }
}

static int conclude(const cJSON *comparison, bool as_json)
{
    const cJSON *judgements = fak_json_get(comparison, "limits");
    size_t failed = 0, unclear = 0;
    FAK_EACH (judgement, judgements) {
        const char *outcome = fak_json_text(judgement, "outcome");
        unclear += fak_is_one_of(outcome, FAK_LIST("INCONCLUSIVE", "INCOMPARABLE"));
        failed += fak_is_one_of(outcome, FAK_LIST("REGRESSED", "VANISHED"));
    }
    if (as_json) {
        print_json(comparison);
    } else {
        print_differences(fak_json_get(comparison, "differences"));
        print_workloads(fak_json_get(comparison, "workload_differences"));
        print_rows(fak_json_get(comparison, "metrics"));
        if (judgements->child)
            print_line("%s", "");
        FAK_EACH (judgement, judgements)
            summary_print_verdict(fak_json_text(judgement, "outcome"), "%s: %s, against %s",
                                  fak_json_text(judgement, "figure"),
                                  fak_json_text(judgement, "detail"),
                                  fak_json_text(judgement, "limit"));
    }
    return failed ? FAK_EXIT_FAILED : unclear ? FAK_EXIT_PENDING : FAK_EXIT_OK;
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
    return conclude(comparison, fak_json_true(flags, "json"));
}

static int why_unusable(const struct audit *audits, size_t index, size_t baselines)
{
    const struct audit *audit = &audits[index];
    FAK_AUTO char *problem = audit_first_problem(audit);
    if (interrupted())
        return FAK_EXIT_FAILED;
    if (problem)
        return fak_complain(FAK_EXIT_FAILED, usage.command, "%s does not verify: %s",
                            audit->request.path, problem);
    if (audit->unverified)
        return fak_complain(FAK_EXIT_PENDING, usage.command,
                            "%s can't be recomputed here; `fakrun verify` says what it lacks",
                            audit->request.path);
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
        records[count] = &audits[count].record;
        exit_code =
            audits[count].problems ? why_unusable(audits, count, baselines) : FAK_EXIT_USAGE;
    }
    if (!exit_code)
        exit_code = compare(&(struct runs){records, baselines}, &catalog, limits, flags);
    while (count--)
        audit_free(&audits[count]);
    return exit_code;
}
