#include "core/tools/diff/diff.h"

#include <math.h>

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

static void print_rows(const cJSON *rows)
{
    int width = 0;
    FAK_EACH (row, rows) {
        FAK_AUTO char *title = row_title(row);
        width = (int)strlen(title) > width ? (int)strlen(title) : width;
    }
    print_line("%s", "");
    print_line("%-*s  %10s  %10s  %-6s  %-26s  %-11s  EVIDENCE", width, "METRIC", "BASELINE",
               "CANDIDATE", "UNIT", "CHANGE [95% INTERVAL]", "VERDICT");
    FAK_EACH (row, rows) {
        FAK_AUTO char *title = row_title(row);
        FAK_AUTO char *change = row_change(row);
        double noise = fak_json_number(row, "run_to_run_noise", NAN);
        print_line("%-*s  %10s  %10s  %-6s  %-26s  %-11s  %s%s%s", width, title,
                   fak_figure_of(row, "baseline").text, fak_figure_of(row, "candidate").text,
                   fak_json_words(row, "unit"), change, fak_json_text(row, "verdict"),
                   fak_json_text(row, "evidence"), isnan(noise) ? "" : "; run-to-run noise ",
                   isnan(noise) ? "" : fak_figure(noise).text);
    }
}

static int conclude(const cJSON *comparison, bool as_json)
{
    const cJSON *judgements = fak_json_get(comparison, "limits");
    size_t failed = 0, unclear = 0;
    FAK_EACH (judgement, judgements) {
        const char *outcome = fak_json_text(judgement, "outcome");
        unclear += fak_equal(outcome, "INCONCLUSIVE");
        failed += !fak_equal(outcome, "INCONCLUSIVE") && !fak_equal(outcome, "HOLDS");
    }
    if (as_json) {
        print_json(comparison);
    } else {
        print_differences(fak_json_get(comparison, "differences"));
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

static int compare(const struct runs *runs, const cJSON *limits, bool as_json)
{
    FAK_AUTO char *error = NULL;
    FAK_AUTO_JSON cJSON *comparison =
        fak_json("{differences: %p, metrics: %p, limits: []}", setup_differences(runs),
                 metric_changes(runs, &error));
    if (error)
        return fak_complain(FAK_EXIT_USAGE, usage.command, "%s", error);
    FAK_EACH (limit, limits) {
        FAK_AUTO_JSON cJSON *judgements = limit_judge(limit, fak_json_get(comparison, "metrics"));
        if (!judgements->child)
            return fak_complain(
                FAK_EXIT_USAGE, usage.command,
                "--fail-on \"%s\" matches no metric of the baseline; leave it out to list them",
                fak_json_text(limit, "text"));
        FAK_EACH (judgement, judgements)
            fak_json_push(fak_json_edit(comparison, "limits"), fak_json_clone(judgement));
    }
    return conclude(comparison, as_json);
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
        exit_code =
            compare(&(struct runs){records, baselines}, limits, fak_json_true(flags, "json"));
    while (count--)
        audit_free(&audits[count]);
    return exit_code;
}
