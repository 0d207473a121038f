#include <stdio.h>

#include "core/command/commands.h"
#include "core/report/report.h"
#include "core/tools/diff/diff.h"
#include "fakrun/display.h"

enum {
    MOST_DIFFERENCES = 40 /* in Markdown, since a pull request's comment has a limit */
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

void diff_print_text(const cJSON *comparison)
{
    const cJSON *judgements = fak_json_get(comparison, "limits");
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

static bool has_newly_failed(const cJSON *differences)
{
    FAK_EACH (difference, differences)
        if (fak_ends_with(fak_json_words(difference, "field"), ".status") &&
            fak_equal(tone_of(fak_json_words(difference, "candidate")), "bad"))
            return true;
    return false;
}

static void put_gates(struct fak_text *out, const cJSON *judgements, const cJSON *differences)
{
    FAK_AUTO_JSON cJSON *counts = fak_json("{}");
    FAK_AUTO_TEXT struct fak_text summary = {0};
    FAK_EACH (judgement, judgements)
        fak_json_count(counts, fak_json_words(judgement, "outcome"));
    FAK_EACH (count, counts)
        fak_text_item(&summary, ", ", "%g %s", count->valuedouble, count->string);
    if (has_newly_failed(differences))
        fak_text_item(&summary, ", but ", "part of the candidate FAILED");
    fak_markdown_heading(out, 3, "fakrun diff%s%s", summary.size ? ": " : "",
                         fak_text_string(&summary));
    FAK_EACH (judgement, judgements) {
        FAK_AUTO char *line =
            fak_format("%s: %s, against %s", fak_json_text(judgement, "figure"),
                       fak_json_text(judgement, "detail"), fak_json_text(judgement, "limit"));
        if (fak_equal(fak_json_text(judgement, "outcome"), "HOLDS"))
            continue;
        fak_text_printf(out, "\n- **%s** ", fak_json_words(judgement, "outcome"));
        fak_put_markdown(out, line);
        fak_text_put(out, "\n");
    }
}

static void put_row(struct fak_text *out, const cJSON *row, const cJSON *judgements)
{
    FAK_AUTO char *title = row_title(row);
    FAK_AUTO char *baseline = value_text(row, "baseline");
    FAK_AUTO char *candidate = value_text(row, "candidate");
    FAK_AUTO char *change = row_change(row);
    FAK_AUTO char *remark = remark_on(row);
    FAK_AUTO char *verdict = fak_format("%s%s", fak_json_words(row, "verdict"), remark);
    FAK_AUTO_TEXT struct fak_text gates = {0};
    FAK_EACH (judgement, judgements)
        if (fak_equal(fak_json_text(judgement, "figure"), title))
            fak_text_item(&gates, ", ", "%s (%s)", fak_json_text(judgement, "outcome"),
                          strrchr(fak_json_text(judgement, "limit"), ':') + 1);
    fak_markdown_row(out, FAK_LIST(title, baseline, candidate, fak_json_words(row, "unit"), change,
                                   verdict, fak_json_words(row, "evidence"),
                                   judgements->child ? fak_text_string(&gates) : NULL));
}

static void put_differences(struct fak_text *out, const cJSON *differences)
{
    size_t count = 0;
    if (!differences->child) {
        fak_markdown_paragraph(out, "The runs have the same identity and settings.");
        return;
    }
    fak_markdown_table(out, FAK_LIST("The runs differ in", "Baseline", "Candidate"));
    FAK_EACH (difference, differences) {
        FAK_AUTO char *baseline = short_spelling(fak_json_get(difference, "baseline"));
        FAK_AUTO char *candidate = short_spelling(fak_json_get(difference, "candidate"));
        if (++count <= MOST_DIFFERENCES)
            fak_markdown_row(out,
                             FAK_LIST(fak_json_words(difference, "field"), baseline, candidate));
    }
    if (count > MOST_DIFFERENCES)
        fak_markdown_paragraph(out, "They differ in %zu more settings.", count - MOST_DIFFERENCES);
}

void diff_print_markdown(const cJSON *comparison)
{
    const cJSON *judgements = fak_json_get(comparison, "limits");
    FAK_AUTO_TEXT struct fak_text out = {0};
    put_gates(&out, judgements, fak_json_get(comparison, "differences"));
    FAK_EACH (difference, fak_json_get(comparison, "workload_differences")) {
        FAK_AUTO char *text = workload_difference_text(difference);
        fak_markdown_paragraph(&out, "The workloads of %s differ: %s.",
                               fak_json_text(difference, "rung"), text);
    }
    fak_markdown_table(&out,
                       FAK_LIST("Metric", "Baseline", "Candidate", "Unit", "Change [95% interval]",
                                "Verdict", "Evidence", judgements->child ? "Gate" : NULL));
    FAK_EACH (row, fak_json_get(comparison, "metrics"))
        put_row(&out, row, judgements);
    put_differences(&out, fak_json_get(comparison, "differences"));
    fputs(out.bytes, stdout);
}
