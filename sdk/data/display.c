#include "fakrun/display.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>

void fak_put_plain(struct fak_text *out, const char *string)
{
    for (const char *at = string, *end = at + strlen(at); at < end;) {
        const unsigned char *bytes = (const unsigned char *)at;
        size_t length = fak_utf8_length(at, (size_t)(end - at));
        bool control = bytes[0] < 0x20 || bytes[0] == 0x7F ||
                       (length == 2 && bytes[0] == 0xC2 && bytes[1] < 0xA0);
        if (isspace(bytes[0]))
            fak_text_put(out, " ");
        else if (!length || control)
            fak_text_add_utf8(out, 0xFFFD);
        else
            fak_text_add(out, at, length);
        at += length ? length : 1;
    }
}

void fak_put_markdown(struct fak_text *out, const char *string)
{
    FAK_AUTO_TEXT struct fak_text plain = {0};
    fak_put_plain(&plain, string);
    const char *start = fak_text_string(&plain);
    for (const char *at = start; *at; at++) {
        bool inside_word =
            at > start && isalnum((unsigned char)at[-1]) && isalnum((unsigned char)at[1]);
        bool makes_link = *at == ']' && (at[1] == '(' || at[1] == '[' || at[1] == ':');
        if (*at == '<')
            fak_text_put(out, "&lt;");
        else if (*at == '&')
            fak_text_put(out, "&amp;");
        else if (strchr("\\`*|~$#", *at) || makes_link || (*at == '_' && !inside_word) ||
                 (at == start && strchr(">=+", *at)))
            fak_text_printf(out, "\\%c", *at);
        else
            fak_text_add(out, at, 1);
    }
}

void fak_put_html(struct fak_text *out, const char *string)
{
    FAK_AUTO_TEXT struct fak_text plain = {0};
    fak_put_plain(&plain, string);
    fak_text_replace(&plain, "\xEF\xBF\xBE", "\xEF\xBF\xBD"); /* XML has no U+FFFE or U+FFFF */
    fak_text_replace(&plain, "\xEF\xBF\xBF", "\xEF\xBF\xBD");
    for (const char *at = fak_text_string(&plain); *at; at++) {
        if (strchr("<>&\"'", *at))
            fak_text_printf(out, "&#%d;", *at);
        else
            fak_text_add(out, at, 1);
    }
}

void fak_put_shell(struct fak_text *out, const char *string)
{
    bool bare = *string != '\0';
    for (const char *at = string; *at; at++)
        bare = bare && (isalnum((unsigned char)*at) || strchr("_-+=.,/:@%", *at));
    FAK_AUTO_TEXT struct fak_text word = {0};
    fak_text_put(&word, string);
    fak_text_replace(&word, "'", "'\\''");
    fak_text_printf(out, bare ? "%s" : "'%s'", word.bytes);
}

static void start_block(struct fak_text *out)
{
    if (out->size)
        fak_text_put(out, "\n");
}

void fak_markdown_heading(struct fak_text *out, int level, const char *format, ...)
{
    FAK_FORMATTED(heading, format);
    start_block(out);
    fak_text_printf(out, "%.*s ", level, "######");
    fak_put_markdown(out, heading);
    fak_text_put(out, "\n");
}

void fak_markdown_paragraph(struct fak_text *out, const char *format, ...)
{
    FAK_FORMATTED(paragraph, format);
    start_block(out);
    fak_put_markdown(out, paragraph);
    fak_text_put(out, "\n");
}

void fak_markdown_table(struct fak_text *out, const char *const *headings)
{
    start_block(out);
    fak_markdown_row(out, headings);
    for (; *headings; headings++)
        fak_text_put(out, "|---");
    fak_text_put(out, "|\n");
}

void fak_markdown_row(struct fak_text *out, const char *const *cells)
{
    for (; *cells; cells++) {
        fak_text_put(out, "| ");
        fak_put_markdown(out, *cells);
        fak_text_put(out, " ");
    }
    fak_text_put(out, "|\n");
}

struct fak_figure fak_figure(double value)
{
    struct fak_figure figure = {"n/a"};
    bool whole = fabs(value) < 1e15 && (value == floor(value) || fabs(value) >= 1000);
    if (isfinite(value))
        snprintf(figure.text, sizeof figure.text, whole ? "%.0f" : "%#.4g", value);
    return figure;
}

char *fak_metric_title(const cJSON *metric)
{
    FAK_AUTO_TEXT struct fak_text labels = {0};
    FAK_EACH (label, fak_json_get(metric, "labels"))
        fak_text_item(&labels, ",", "%s=%s", label->string, fak_or(label->valuestring, ""));
    const char *name = fak_or(fak_json_text(metric, "name"), "?");
    return labels.size ? fak_format("%s{%s}", name, labels.bytes) : fak_copy(name);
}

char *fak_metric_reading(const cJSON *metric)
{
    struct fak_text reading = {0};
    fak_text_put(&reading, fak_json_true(metric, "lower_bound") ? "at least " : "");
    fak_text_put(&reading, fak_figure(fak_json_number(metric, "value", NAN)).text);
    if (!fak_is_empty(fak_json_text(metric, "unit")))
        fak_text_printf(&reading, " %s", fak_json_text(metric, "unit"));
    const cJSON *interval = fak_json_get(metric, "ci95");
    if (interval)
        fak_text_printf(&reading, " [%s, %s]", fak_figure(fak_json_number_at(interval, 0)).text,
                        fak_figure(fak_json_number_at(interval, 1)).text);
    if (cJSON_IsFalse(fak_json_get(metric, "quotable")))
        fak_text_put(&reading, " (not quotable)");
    return fak_text_take(&reading);
}

static void put_metrics(struct fak_text *out, const cJSON *result, int level)
{
    fak_markdown_heading(out, level, "Metrics");
    fak_markdown_table(out, FAK_LIST("Metric", "Value [95% interval]", "Samples", "Evidence"));
    FAK_EACH (metric, fak_json_get(result, "metrics")) {
        FAK_AUTO char *title = fak_metric_title(metric);
        FAK_AUTO char *reading = fak_metric_reading(metric);
        double samples = fak_json_number(metric, "n", 0);
        fak_markdown_row(out, FAK_LIST(title, reading, samples > 0 ? fak_figure(samples).text : "",
                                       fak_or(fak_json_words(metric, "evidence"),
                                              fak_json_words(result, "evidence"))));
    }
}

static void put_table(struct fak_text *out, const cJSON *table, int level)
{
    FAK_AUTO const char **headings = fak_json_argv(fak_json_get(table, "headings"));
    fak_markdown_heading(out, level, "%s", fak_json_words(table, "title"));
    fak_markdown_table(out, headings);
    FAK_EACH (row, fak_json_get(table, "rows")) {
        FAK_AUTO const char **cells = fak_json_argv(row);
        fak_markdown_row(out, cells);
    }
}

void fak_markdown_result(struct fak_text *out, const cJSON *result, int level)
{
    fak_markdown_paragraph(out, "Status: %s. Evidence: %s. Attempts: %g.",
                           fak_json_words(result, "status"), fak_json_words(result, "evidence"),
                           fak_json_number(result, "attempts", 1));
    if (fak_json_text(result, "reason"))
        fak_markdown_paragraph(out, "Reason: %s", fak_json_words(result, "reason"));
    FAK_EACH (waiver, fak_json_get(result, "waivers"))
        fak_markdown_paragraph(out, "WAIVED %s: %s", fak_json_words(waiver, "id"),
                               fak_json_words(waiver, "detail"));
    FAK_EACH (note, fak_json_get(result, "notes"))
        fak_markdown_paragraph(out, "Note: %s", fak_or(note->valuestring, ""));
    FAK_EACH (table, fak_json_get(result, "tables"))
        put_table(out, table, level);
    if (fak_json_size(fak_json_get(result, "metrics")))
        put_metrics(out, result, level);
    if (!fak_json_size(fak_json_get(result, "checks")))
        return;
    fak_markdown_heading(out, level, "Checks");
    fak_markdown_table(out, FAK_LIST("Check", "Holds", "Detail"));
    FAK_EACH (check, fak_json_get(result, "checks"))
        fak_markdown_row(out, FAK_LIST(fak_json_words(check, "id"),
                                       fak_json_true(check, "ok") ? "yes" : "NO",
                                       fak_json_words(check, "detail")));
}

struct fak_figure fak_figure_of(const cJSON *object, const char *key)
{
    return fak_figure(fak_json_number(object, key, NAN));
}
