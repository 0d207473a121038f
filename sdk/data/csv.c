#include "fakrun/csv.h"

struct reader {
    const char *at;
    char separator;
    size_t line;
};

static bool ends_line(const char *at)
{
    return *at == '\n' || (*at == '\r' && at[1] != '\n');
}

static bool read_quoted(struct reader *reader, struct fak_text *cell)
{
    for (reader->at++; *reader->at && (*reader->at != '"' || reader->at[1] == '"'); reader->at++) {
        reader->at += *reader->at == '"';
        reader->line += ends_line(reader->at);
        fak_text_add(cell, reader->at, 1);
    }
    return *reader->at && reader->at++;
}

/* NULL when a quote is never closed. */
static cJSON *read_cell(struct reader *reader)
{
    FAK_AUTO_TEXT struct fak_text cell = {0};
    reader->at += strspn(reader->at, " ");
    if (*reader->at == '"' && !read_quoted(reader, &cell))
        return NULL;
    size_t size = strcspn(reader->at, (const char[]){reader->separator, '\r', '\n', '\0'});
    fak_text_add(&cell, reader->at, size);
    reader->at += size;
    fak_text_replace(&cell, "\xC2\xA0", " ");
    while (cell.size && strchr(" \t", cell.bytes[cell.size - 1]))
        fak_text_cut(&cell, cell.size - 1);
    return fak_json("%s", fak_text_string(&cell) + strspn(fak_text_string(&cell), " \t"));
}

cJSON *fak_csv_read(const char *text, char separator, char **error)
{
    FAK_AUTO_JSON cJSON *rows = fak_json("[]");
    for (struct reader reader = {text, separator, 1}; *reader.at; reader.line++) {
        FAK_AUTO_JSON cJSON *cells = fak_json("[]");
        size_t line = reader.line;
        bool empty = true;
        do {
            cJSON *cell = read_cell(&reader);
            if (!cell)
                return FAK_FAIL_NULL(error, "%zu: a quote in this row is never closed", line);
            empty &= !*cell->valuestring;
            fak_json_push(cells, cell);
        } while (*reader.at == separator && reader.at++);
        reader.at += fak_starts_with(reader.at, "\r\n") ? 2 : *reader.at != '\0';
        if (!empty)
            fak_json_push(rows, fak_json("{line: %zu, cells: %p}", line, FAK_TAKE(cells)));
    }
    return FAK_TAKE(rows);
}

void fak_csv_row(struct fak_text *out, const char *const *cells)
{
    for (; *cells; cells++) {
        FAK_AUTO_TEXT struct fak_text cell = {0};
        double number;
        bool is_formula =
            **cells && strchr("=+-@\t\r", **cells) && !fak_parse_number(*cells, &number);
        fak_text_printf(&cell, "%s%s", is_formula ? "'" : "", *cells);
        fak_text_replace(&cell, "\"", "\"\"");
        fak_text_printf(out, strpbrk(*cells, "\",;\r\n") ? "\"%s\"%c" : "%s%c",
                        fak_text_string(&cell), cells[1] ? ',' : '\n');
    }
}
