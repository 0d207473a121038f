/* What the terminal shows of a finished run: each rung's tables, and then one screen for all. */
#include "core/base/console.h"
#include "core/command/commands.h"
#include "core/report/report.h"
#include "fakrun/display.h"

enum {
    STATUS_WIDTH = 7,
    EVIDENCE_WIDTH = 9,
    MOST_RUNGS_IN_FULL = 6,
    SHORTEST_DETAIL = 30,
};

static void print_toned(const char *text, const char *tone, int width)
{
    bool good = fak_equal(tone, "good"), bad = fak_equal(tone, "bad");
    if (console_has_colour(stdout))
        printf("\033[1;%dm", good ? 32 : bad ? 31 : 33);
    print_padded(text, width, false);
    if (console_has_colour(stdout))
        printf("\033[0m");
}

/* On a terminal, a passing rung's line is cut to fit. */
static void print_rung(const cJSON *result, bool required, int id_width, bool shows_finding)
{
    size_t checks = fak_json_size(fak_json_get(result, "checks"));
    const char *status = fak_json_words(result, "status");
    bool passed = status_of(result) == STATUS_PASS;
    FAK_AUTO char *finding = passed && shows_finding ? finding_of(result) : NULL;
    FAK_AUTO char *count = fak_format("%zu check%s", checks, checks == 1 ? "" : "s");
    FAK_AUTO_TEXT struct fak_text detail = {0};
    fak_text_printf(&detail, "%s%s", required ? "" : "(optional) ",
                    fak_or(finding, fak_or(fak_json_text(result, "reason"), count)));
    int room = console_width(stdout) - (id_width + STATUS_WIDTH + EVIDENCE_WIDTH + 6);
    if (passed && console_width(stdout))
        console_shorten(&detail, room > SHORTEST_DETAIL ? (size_t)room : SHORTEST_DETAIL);
    print_padded(result->string, id_width + 2, false);
    print_toned(status, tone_of(status), STATUS_WIDTH);
    printf("  ");
    print_padded(fak_json_words(result, "evidence"), EVIDENCE_WIDTH + 2, false);
    print_line("%s", detail.bytes);
}

/* Those that no table has. */
static cJSON *headlines_of(const cJSON *result)
{
    cJSON *rows = fak_json("[]");
    FAK_EACH (metric, fak_json_get(result, "metrics")) {
        if (!fak_json_true(metric, "headline") || is_tabulated(result, metric))
            continue;
        FAK_AUTO char *title = fak_metric_title(metric);
        FAK_AUTO char *reading = fak_metric_reading(metric);
        bool own_class = !fak_equal(evidence_of(metric, result), fak_json_text(result, "evidence"));
        FAK_AUTO char *text =
            fak_format(own_class ? "%s (%s)" : "%s%.0s", reading, evidence_of(metric, result));
        fak_json_push(rows, fak_json("[%s, %s]", title, text));
    }
    return fak_json("{rows: %p}", rows);
}

static void print_notes(const cJSON *result)
{
    FAK_AUTO_JSON cJSON *groups = notes_grouped(fak_json_get(result, "notes"));
    FAK_EACH (group, groups)
        print_line(fak_json_get(group, "others")
                       ? "  note: %s (the report has similar notes on: %s)"
                       : "  note: %s%.0s",
                   fak_json_words(group, "text"), fak_json_words(group, "other_places"));
}

static void print_details(const cJSON *result)
{
    FAK_AUTO_JSON cJSON *tables = metric_tables_of(result);
    FAK_EACH (table, fak_json_get(result, "tables"))
        if (!fak_json_true(table, "is_detail") && !fak_json_true(table, "is_superseded"))
            fak_json_push(tables, fak_json_clone(table));
    FAK_AUTO_JSON cJSON *headlines = headlines_of(result);
    if (fak_json_first(fak_json_get(headlines, "rows")))
        fak_json_push(tables, FAK_TAKE(headlines));
    if (!tables->child && !fak_json_first(fak_json_get(result, "notes")))
        return;
    printf("\n");
    print_line("%s (%s):", result->string, fak_json_text(result, "evidence"));
    bool has_unquotable = false;
    FAK_EACH (table, tables) {
        print_table(table);
        has_unquotable |= fak_json_true(table, "has_unquotable");
        printf("%s", table->next || fak_json_first(fak_json_get(result, "notes")) ? "\n" : "");
    }
    if (has_unquotable)
        print_line("  " UNQUOTABLE_TEXT);
    print_notes(result);
}

/* In a long battery, what passed without measuring a real server is left to the report. */
static bool is_shown_in_full(const struct overview *overview, const cJSON *result)
{
    return fak_json_size(overview->results) <= MOST_RUNGS_IN_FULL ||
           status_of(result) != STATUS_PASS || fak_equal(fak_json_text(result, "evidence"), "live");
}

static void print_conclusions(const struct overview *overview, const char *folder)
{
    FAK_AUTO char *finding = finding_of(leading_result(overview));
    if (finding)
        print_line("%s", finding);
    FAK_EACH (result, overview->results) {
        const cJSON *slo = fak_json_get(fak_json_get(result, "presentation"), "slo");
        FAK_AUTO char *verdict = slo_verdict(overview, result);
        if (!slo)
            continue;
        print_toned(verdict, tone_of_slo(slo), 0);
        print_line(" %s. It asks for %s.", fak_json_words(slo, "detail"),
                   fak_json_words(slo, "limits"));
    }
    FAK_AUTO_JSON cJSON *caveats = caveats_of(overview->final_check);
    FAK_EACH (caveat, caveats) {
        FAK_AUTO char *text = with_full_paths(caveat->valuestring, folder, "");
        print_line("%s.", text);
    }
}

void summary_print(const struct record *record, const cJSON *final_check, const char *folder)
{
    AUTO_OVERVIEW struct overview overview = overview_of(record, final_check, folder);
    int id_width = (int)strlen("RUNG");
    FAK_EACH (result, overview.results) {
        id_width = (int)strlen(result->string) > id_width ? (int)strlen(result->string) : id_width;
        if (is_shown_in_full(&overview, result))
            print_details(result);
    }
    printf("\n%-*s  %-*s  %-*s  RESULT\n", id_width, "RUNG", STATUS_WIDTH, "STATUS", EVIDENCE_WIDTH,
           "EVIDENCE");
    const cJSON *leader = leading_result(&overview); /* its finding follows the table */
    FAK_EACH (row, fak_json_get(overview.final_check, "rungs")) {
        const cJSON *result = fak_json_get(overview.results, fak_json_text(row, "rung"));
        print_rung(result, fak_json_true(row, "required"), id_width, result != leader);
    }
    printf("\n");
    print_conclusions(&overview, folder);
}

void summary_print_verdict(const char *verdict, const char *format, ...)
{
    FAK_FORMATTED(text, format);
    print_toned(verdict, tone_of(verdict), 0);
    print_line(": %s", text);
}
