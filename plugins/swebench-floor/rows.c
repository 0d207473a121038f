/* A difficulty map or a dataset's export: a JSON map, a JSON array, JSON Lines or CSV. */
#include "fakrun/csv.h"
#include "fakrun/file.h"
#include "fakrun/span.h"
#include "plugins/swebench-floor/floor.h"

#define ROWS_MAX_BYTES ((size_t)512 << 20)

enum {
    TITLE_ROWS = 10, /* that may stand above a table's header */
    HEAD_BYTES = 256 << 10,
};

struct reading {
    cJSON *rows;
    bool invented;
    const char *counted; /* the lines up to here are */
    size_t line;
};

static void add_row(struct reading *reading, size_t line, const char *id, const char *label,
                    const char *statement)
{
    fak_json_push(reading->rows, fak_json("{line: %zu, id: %s, label: %s, statement_tokens: %zu}",
                                          line, id, label, statement_tokens(statement)));
}

static void read_meta(struct reading *reading, struct fak_span meta)
{
    struct fak_span mark = fak_span_get(meta, "invented");
    FAK_AUTO char *text = fak_span_text(mark);
    reading->invented |= fak_span_is_true(mark) || (text && strcasecmp(text, "true") == 0);
}

/* `entry` is a row of a dataset, or just a label. */
static void add_entry(struct reading *reading, struct fak_span key, struct fak_span entry)
{
    struct fak_span label = fak_span_is_object(entry) ? fak_span_get(entry, "difficulty") : entry;
    FAK_AUTO char *id = fak_span_text(key.at ? key : fak_span_get(entry, "instance_id"));
    FAK_AUTO char *text = fak_span_text(label);
    FAK_AUTO char *statement = fak_span_text(fak_span_get(entry, "problem_statement"));
    for (; reading->counted < entry.at; reading->counted++)
        reading->line += *reading->counted == '\n';
    if (fak_equal(id, "_meta"))
        read_meta(reading, entry);
    else if (!id && fak_span_get(entry, "_meta").at)
        read_meta(reading, fak_span_get(entry, "_meta"));
    else
        add_row(reading, reading->line, id, text, statement);
}

static bool read_json_lines(struct reading *reading, const char *text, char **error)
{
    size_t number = 1;
    for (const char *line = text, *end; *line; line = end + (*end != '\0'), number++) {
        FAK_AUTO char *problem = NULL;
        end = strchrnul(line, '\n');
        if (line + strspn(line, " \t\r") >= end)
            continue;
        struct fak_span row = fak_span_check(line, (size_t)(end - line), &problem);
        if (!row.at)
            return fak_fail(error, "%zu%s", number, strchr(problem, ':'));
        add_entry(reading, (struct fak_span){0}, row);
    }
    return true;
}

static bool read_json(struct reading *reading, const struct fak_text *text, const char *start,
                      char **error)
{
    FAK_AUTO char *problem = NULL;
    struct fak_span first_line = fak_span_check(start, strcspn(start, "\n"), NULL);
    const char *rest = strchrnul(start, '\n');
    if (fak_span_get(first_line, "instance_id").at ||
        (first_line.at && rest[strspn(rest, " \t\r\n")]))
        return read_json_lines(reading, text->bytes, error);
    struct fak_span whole = fak_span_check(text->bytes, text->size, &problem);
    for (struct fak_cursor cursor = {0}; fak_span_next(whole, &cursor);)
        add_entry(reading, cursor.key, cursor.value);
    return !problem || fak_fail(error, "%s", problem);
}

/* SIZE_MAX if no cell is one of the names, in any letter case and with a space for "_". */
static size_t column_named(const cJSON *row, const char *const *names)
{
    for (; *names; names++) {
        size_t index = 0;
        FAK_EACH (cell, fak_json_get(row, "cells")) {
            FAK_AUTO_TEXT struct fak_text name = {0};
            fak_text_put(&name, cell->valuestring);
            fak_text_replace(&name, " ", "_");
            if (strcasecmp(fak_text_string(&name), *names) == 0)
                return index;
            index++;
        }
    }
    return SIZE_MAX;
}

static const char *cell_at(const cJSON *row, size_t index)
{
    return cJSON_GetStringValue(fak_json_at(fak_json_get(row, "cells"), index));
}

/* Without a header, a table starts with an id and ends with a label. */
static bool read_table(struct reading *reading, const cJSON *rows)
{
    const cJSON *row = fak_json_first(rows);
    for (int tried = 0; row && tried <= TITLE_ROWS; tried++, row = row->next) {
        size_t last = fak_json_size(fak_json_get(row, "cells")) - 1;
        size_t id = column_named(row, FAK_LIST("instance_id", "instance", "id")),
               label = column_named(row, FAK_LIST("difficulty", "bucket", "label"));
        size_t statement = column_named(row, FAK_LIST("problem_statement"));
        bool headed = id != SIZE_MAX && (label != SIZE_MAX || statement != SIZE_MAX);
        if (!headed && !(!tried && last && bucket_of(cell_at(row, last))))
            continue;
        for (row = headed ? row->next : row; row; row = row->next)
            add_row(reading, (size_t)fak_json_integer(row, "line", 0),
                    cell_at(row, headed ? id : 0), cell_at(row, headed ? label : last),
                    cell_at(row, statement));
        return true;
    }
    return false;
}

/* The rows that start a text, so that a wrong file or separator is found without reading it all. */
static char *head_of(const char *text)
{
    const char *at = text;
    for (bool quoted = false; *at && (quoted || at - text < HEAD_BYTES || !strchr("\r\n", *at));
         at++)
        quoted ^= *at == '"';
    return fak_copy_bytes(text, (size_t)(at - text));
}

static bool read_csv(struct reading *reading, const char *text, char **error)
{
    FAK_AUTO char *first_problem = NULL;
    FAK_AUTO char *head = head_of(text);
    for (const char *separator = ",;\t|"; *separator; separator++) {
        FAK_AUTO_JSON cJSON *tried = fak_json("[]");
        FAK_AUTO_JSON cJSON *first =
            fak_csv_read(head, *separator, first_problem ? NULL : &first_problem);
        if (!read_table(&(struct reading){tried}, first))
            continue;
        FAK_AUTO_JSON cJSON *rows = fak_csv_read(text, *separator, error);
        return read_table(reading, rows);
    }
    return fak_fail(
        error, "%s",
        fak_or(first_problem,
               "1: this is no JSON, and no CSV with the columns instance_id and difficulty"));
}

cJSON *rows_read(const char *path, char **error)
{
    FAK_AUTO_TEXT struct fak_text text = {0};
    FAK_AUTO char *problem = NULL;
    if (!fak_file_read_text(path, ROWS_MAX_BYTES, &text, error))
        return NULL;
    FAK_AUTO_JSON cJSON *rows = fak_json("[]");
    struct reading reading = {rows, false, text.bytes, 1};
    const char *start = text.bytes + strspn(text.bytes, " \t\r\n");
    if (*start == '{' || *start == '[' ? read_json(&reading, &text, start, &problem)
                                       : read_csv(&reading, text.bytes, &problem))
        return fak_json("{invented: %i, rows: %p}", reading.invented, FAK_TAKE(rows));
    fak_fail(error, "%s:%s", path, problem);
    return NULL;
}
