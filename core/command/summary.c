#include "core/base/console.h"
#include "core/command/commands.h"
#include "core/report/report.h"
#include "fakrun/display.h"

enum {
    STATUS_WIDTH = 10,
    EVIDENCE_WIDTH = 9,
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

static void print_figures(const cJSON *result)
{
    int width = 0;
    FAK_EACH (metric, fak_json_get(result, "metrics")) {
        FAK_AUTO char *title = fak_metric_title(metric);
        if (fak_json_true(metric, "headline") && (int)strlen(title) > width)
            width = (int)strlen(title);
    }
    if (!width && !fak_json_first(fak_json_get(result, "notes")))
        return;
    printf("\n");
    print_line("%s (%s):", result->string, fak_json_text(result, "evidence"));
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
    int id_width = (int)strlen("RUNG");
    FAK_EACH (result, record->results)
        id_width = (int)strlen(result->string) > id_width ? (int)strlen(result->string) : id_width;
    printf("\n%-*s  %-*s  %-*s  DETAIL\n", id_width, "RUNG", STATUS_WIDTH, "STATUS", EVIDENCE_WIDTH,
           "EVIDENCE");
    PLAN_EACH (rung, record->plan.rungs)
        print_rung(fak_json_get(record->results, rung->id), rung->required, id_width);
    FAK_EACH (result, record->results) {
        FAK_AUTO_JSON cJSON *shown = result_to_show(record, result->string);
        print_figures(shown);
    }
    FAK_AUTO_JSON cJSON *caveats = caveats_of(final_check);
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
