#include "core/base/console.h"
#include "core/command/commands.h"
#include "core/report/report.h"
#include "fakrun/display.h"

enum {
    STATUS_WIDTH = 10,
    EVIDENCE_WIDTH = 9,
    MOST_ROWS = 24,
};

static void print_status(const char *status, int width)
{
    bool good = fak_equal(tone_of(status), "good"), bad = fak_equal(tone_of(status), "bad");
    if (console_has_colour(stdout))
        printf("\033[1;%dm%-*s\033[0m", good ? 32 : bad ? 31 : 33, width, status);
    else
        printf("%-*s", width, status);
}

static void print_safe(int width, const char *text, const char *after)
{
    FAK_AUTO_TEXT struct fak_text safe = {0};
    console_put_safe(&safe, fak_or(text, ""));
    printf("%-*s%s", width, fak_text_string(&safe), after);
}

static void print_rung(const cJSON *result, bool required, int id_width)
{
    const cJSON *checks = fak_json_get(result, "checks");
    FAK_AUTO char *detail = fak_json_text(result, "reason")
                                ? fak_copy(fak_json_text(result, "reason"))
                                : fak_format("%zu check%s", fak_json_size(checks),
                                             fak_json_size(checks) == 1 ? "" : "s");
    print_safe(id_width, result->string, "  ");
    print_status(fak_json_words(result, "status"), STATUS_WIDTH);
    printf("  ");
    print_safe(EVIDENCE_WIDTH, fak_json_text(result, "evidence"),
               required ? "  " : "  (optional) ");
    print_safe(0, detail, "\n");
}

static void print_cells(const cJSON *cells, const int *widths, size_t columns)
{
    size_t column = 0;
    FAK_EACH (cell, cells) {
        printf("  ");
        print_safe(cell->next && column < columns ? widths[column++] : 0, cell->valuestring, "");
    }
    printf("\n");
}

static void print_table(const cJSON *table)
{
    const cJSON *headings = fak_json_get(table, "headings"), *rows = fak_json_get(table, "rows");
    const cJSON *end = fak_json_at(rows, MOST_ROWS);
    size_t columns = fak_json_size(headings);
    FAK_AUTO int *widths = fak_alloc(columns, sizeof *widths);
    for (size_t column = 0; column < columns; column++) {
        widths[column] = (int)strlen(fak_or(fak_json_at(headings, column)->valuestring, ""));
        for (const cJSON *row = fak_json_first(rows); row != end; row = row->next) {
            int width = (int)strlen(fak_or(cJSON_GetStringValue(fak_json_at(row, column)), ""));
            widths[column] = width > widths[column] ? width : widths[column];
        }
    }
    print_line("  %s:", fak_json_words(table, "title"));
    print_cells(headings, widths, columns);
    for (const cJSON *row = fak_json_first(rows); row != end; row = row->next)
        print_cells(row, widths, columns);
    if (end)
        print_line("  and %zu more rows, in report.html", fak_json_size(rows) - MOST_ROWS);
}

static void print_figures(const cJSON *result)
{
    int width = 0;
    FAK_EACH (metric, fak_json_get(result, "metrics")) {
        FAK_AUTO char *title = fak_metric_title(metric);
        if (fak_json_true(metric, "headline") && (int)strlen(title) > width)
            width = (int)strlen(title);
    }
    bool has_table = false;
    FAK_EACH (table, fak_json_get(result, "tables"))
        has_table |= !fak_json_true(table, "is_detail");
    if (!width && !fak_json_first(fak_json_get(result, "notes")) && !has_table)
        return;
    printf("\n");
    print_line("%s (%s):", result->string, fak_json_text(result, "evidence"));
    FAK_EACH (table, fak_json_get(result, "tables"))
        if (!fak_json_true(table, "is_detail"))
            print_table(table);
    FAK_EACH (metric, fak_json_get(result, "metrics")) {
        FAK_AUTO char *title = fak_metric_title(metric);
        FAK_AUTO char *reading = fak_metric_reading(metric);
        if (!fak_json_true(metric, "headline"))
            continue;
        printf("  ");
        print_safe(width, title, "  ");
        bool own_class = !fak_equal(evidence_of(metric, result), fak_json_text(result, "evidence"));
        print_line(own_class ? "%s (%s)" : "%s%.0s", reading, evidence_of(metric, result));
    }
    FAK_EACH (note, fak_json_get(result, "notes")) {
        printf("  note: ");
        print_safe(0, note->valuestring, "\n");
    }
}

void summary_print(const struct record *record, const cJSON *final_check)
{
    AUTO_OVERVIEW struct overview overview = overview_of(record, final_check);
    int id_width = (int)strlen("RUNG");
    FAK_EACH (result, overview.results)
        id_width = (int)strlen(result->string) > id_width ? (int)strlen(result->string) : id_width;
    printf("\n%-*s  %-*s  %-*s  DETAIL\n", id_width, "RUNG", STATUS_WIDTH, "STATUS", EVIDENCE_WIDTH,
           "EVIDENCE");
    FAK_EACH (row, fak_json_get(overview.final_check, "rungs"))
        print_rung(fak_json_get(overview.results, fak_json_text(row, "rung")),
                   fak_json_true(row, "required"), id_width);
    FAK_EACH (result, overview.results)
        print_figures(result);
    FAK_AUTO_JSON cJSON *caveats = caveats_of(overview.final_check);
    printf("%s", caveats->child ? "\n" : "");
    FAK_EACH (caveat, caveats)
        print_line("%s.", caveat->valuestring);
    printf("\n");
}

void summary_print_verdict(const char *verdict, const char *format, ...)
{
    FAK_FORMATTED(text, format);
    print_status(verdict, 0);
    printf(": ");
    print_safe(0, text, "\n");
}

void print_line(const char *format, ...)
{
    FAK_FORMATTED(line, format);
    print_safe(0, line, "\n");
}

void print_json(const cJSON *json)
{
    FAK_AUTO char *text = fak_json_pretty(json);
    fputs(text, stdout);
}
