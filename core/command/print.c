/* Lines and tables on standard output, as plain text whatever they hold. */
#include "core/base/console.h"
#include "core/command/commands.h"

enum {
    MOST_ROWS = 40
};

void print_line(const char *format, ...)
{
    FAK_FORMATTED(line, format);
    print_padded(line, 0, false);
    printf("\n");
}

void print_json(const cJSON *json)
{
    FAK_AUTO char *text = fak_json_pretty(json);
    fputs(text, stdout);
}

static int width_of(const char *text)
{
    int width = 0;
    for (; *text; text++)
        width += (*text & 0xC0) != 0x80;
    return width;
}

void print_padded(const char *text, int width, bool to_the_right)
{
    FAK_AUTO_TEXT struct fak_text safe = {0};
    console_put_safe(&safe, text);
    int gap = width - width_of(fak_text_string(&safe));
    gap = gap > 0 ? gap : 0;
    printf("%*s%s%*s", to_the_right ? gap : 0, "", fak_text_string(&safe), to_the_right ? 0 : gap,
           "");
}

static const char *text_of(const cJSON *cell)
{
    return fak_or(cJSON_GetStringValue(cell), fak_json_words(cell, "text"));
}

/* The headings, their units if there are any, and the first rows. */
static cJSON *lines_of(const cJSON *table)
{
    cJSON *lines = fak_json("[]");
    FAK_AUTO char *units = fak_json_join(fak_json_get(table, "units"), "");
    size_t rows = 0;
    if (fak_json_get(table, "headings"))
        fak_json_push(lines, fak_json_clone(fak_json_get(table, "headings")));
    if (*units)
        fak_json_push(lines, fak_json_clone(fak_json_get(table, "units")));
    FAK_EACH (row, fak_json_get(table, "rows"))
        if (rows++ < MOST_ROWS)
            fak_json_push(lines, fak_json_clone(row));
    return lines;
}

void print_table(const cJSON *table)
{
    FAK_AUTO_JSON cJSON *lines = lines_of(table);
    size_t columns = fak_json_size(lines->child), rows = fak_json_size(fak_json_get(table, "rows"));
    size_t first_figure = (size_t)fak_json_integer(table, "label_count", (int64_t)columns);
    FAK_AUTO int *widths = fak_alloc(columns, sizeof *widths);
    FAK_EACH (line, lines)
        for (size_t i = 0; i < columns; i++)
            if (width_of(text_of(fak_json_at(line, i))) > widths[i])
                widths[i] = width_of(text_of(fak_json_at(line, i)));
    if (fak_json_text(table, "title"))
        print_line("  %s:", fak_json_words(table, "title"));
    FAK_EACH (line, lines) {
        size_t count = fak_json_size(line);
        while (count && !*text_of(fak_json_at(line, count - 1)))
            count--;
        for (size_t i = 0; i < count; i++) {
            bool is_padded = i < columns && (i + 1 < count || i >= first_figure);
            printf("  ");
            print_padded(text_of(fak_json_at(line, i)), is_padded ? widths[i] : 0,
                         i >= first_figure);
        }
        printf("\n");
    }
    if (rows > MOST_ROWS)
        print_line("  The report has %zu more rows.", rows - MOST_ROWS);
}
