/* A dataset's export. Each row keeps its own bytes, which the harness gets unchanged. */
#include <ctype.h>

#include <fakrun/csv.h>
#include <fakrun/file.h>
#include <fakrun/span.h>

#include "compare.h"

#define DATASET_MAX_BYTES ((size_t)1 << 30)

enum {
    LONGEST_ID = 120
};

bool is_instance_id(const char *text)
{
    size_t size = 0;
    while (isalnum((unsigned char)text[size]) || (size && text[size] && strchr("._-", text[size])))
        size++;
    return size && size <= LONGEST_ID && !text[size] && !fak_equal(text, GRADING_UNIT);
}

static bool add_row(cJSON *rows, cJSON *row, char **error)
{
    fak_json_push(rows, row);
    return is_instance_id(fak_json_words(row, "id")) ||
           fak_fail(error,
                    "%g: this row has no instance_id such as astropy__astropy-12907; from pandas, "
                    "export with orient=\"records\"",
                    fak_json_number(row, "line", 0));
}

static bool add_json_row(cJSON *rows, struct fak_span row, size_t line, char **error)
{
    FAK_AUTO char *id = fak_span_text(fak_span_get(row, "instance_id"));
    FAK_AUTO char *repo = fak_span_text(fak_span_get(row, "repo"));
    FAK_AUTO char *difficulty = fak_span_text(fak_span_get(row, "difficulty"));
    FAK_AUTO char *source = fak_copy_bytes(row.at, row.size);
    return add_row(rows,
                   fak_json("{id: %s, repo: %s, difficulty: %s, line: %zu, source: %s}", id, repo,
                            difficulty, line, source),
                   error);
}

static bool read_lines(cJSON *rows, const char *text, char **error)
{
    size_t number = 1;
    for (const char *line = text, *end; *line; line = end + (*end != '\0'), number++) {
        FAK_AUTO char *problem = NULL;
        end = line + strcspn(line, "\n");
        if (line + strspn(line, " \t\r") >= end)
            continue;
        struct fak_span row = fak_span_check(line, (size_t)(end - line), &problem);
        if (!row.at)
            return fak_fail(error, "%zu%s; write one task to a line, or all in one array", number,
                            strchr(problem, ':'));
        if (!add_json_row(rows, row, number, error))
            return false;
    }
    return true;
}

static bool read_array(cJSON *rows, const struct fak_text *text, char **error)
{
    struct fak_span array = fak_span_check(text->bytes, text->size, error);
    const char *counted = text->bytes;
    size_t line = 1;
    for (struct fak_cursor cursor = {0}; fak_span_next(array, &cursor);) {
        for (; counted < cursor.value.at; counted++)
            line += *counted == '\n';
        if (!add_json_row(rows, cursor.value, line, error))
            return false;
    }
    return array.at != NULL;
}

static const char *cell_under(const cJSON *header, const cJSON *row, const char *name)
{
    const cJSON *cell = fak_json_first(fak_json_get(row, "cells"));
    FAK_EACH (heading, fak_json_get(header, "cells")) {
        if (cell && strcasecmp(heading->valuestring, name) == 0)
            return cell->valuestring;
        cell = cell ? cell->next : NULL;
    }
    return NULL;
}

static bool read_csv(cJSON *rows, const char *text, char **error)
{
    char separator = text[strcspn(text, ",;\t\r\n")];
    FAK_AUTO_JSON cJSON *table =
        fak_csv_read(text, (char)(separator == ';' || separator == '\t' ? separator : ','), error);
    const cJSON *header = fak_json_first(table);
    if (table && !cell_under(header, header, "instance_id"))
        return fak_fail(error, "1: this is no export of SWE-bench; make one with: " HOW_TO_EXPORT);
    for (const cJSON *row = header ? header->next : NULL; row; row = row->next)
        if (!add_row(
                rows,
                fak_json("{id: %s, repo: %s, difficulty: %s, line: %g}",
                         cell_under(header, row, "instance_id"), cell_under(header, row, "repo"),
                         cell_under(header, row, "difficulty"), fak_json_number(row, "line", 0)),
                error))
            return false;
    return table != NULL;
}

static int by_id(const void *a, const void *b)
{
    const cJSON *x = *(const cJSON *const *)a, *y = *(const cJSON *const *)b;
    int order = strcmp(fak_json_words(x, "id"), fak_json_words(y, "id"));
    return order ? order : (int)(fak_json_integer(x, "line", 0) - fak_json_integer(y, "line", 0));
}

static bool are_distinct(const cJSON *rows, char **error)
{
    FAK_AUTO const cJSON **sorted = NULL;
    size_t count = 0;
    FAK_EACH (row, rows)
        *FAK_PUSH(sorted, count) = row;
    if (!sorted)
        return fak_fail(error, "1: it lists no task");
    qsort(sorted, count, sizeof(cJSON *), by_id);
    for (size_t i = 1; i < count; i++)
        if (fak_equal(fak_json_text(sorted[i - 1], "id"), fak_json_text(sorted[i], "id")))
            return fak_fail(error, "%g: %s is also on line %g; keep one",
                            fak_json_number(sorted[i], "line", 0), fak_json_words(sorted[i], "id"),
                            fak_json_number(sorted[i - 1], "line", 0));
    return true;
}

static bool read_any(cJSON *rows, const struct fak_text *text, char **error)
{
    const char *bytes = fak_text_string(text), *start = bytes + strspn(bytes, " \t\r\n");
    if (*start == '[')
        return read_array(rows, text, error);
    return *start == '{' ? read_lines(rows, bytes, error) : read_csv(rows, bytes, error);
}

cJSON *rows_load(const struct fak_given *given, char **error)
{
    const char *path = given->text("dataset");
    FAK_AUTO_JSON cJSON *rows = fak_json("[]");
    FAK_AUTO_TEXT struct fak_text text = {0};
    FAK_AUTO char *problem = NULL;
    if (given->flag("fixture")) {
        FAK_AUTO char *invented = fixture_rows();
        fak_text_put(&text, invented);
    } else if (!path) {
        return FAK_TAKE(rows);
    } else if (!fak_file_read_text(path, DATASET_MAX_BYTES, &text, &problem)) {
        fak_fail(error,
                 "%s. A dataset is one plain file of JSON Lines, and no Parquet, archive or "
                 "folder; make it with: " HOW_TO_EXPORT,
                 problem);
        return NULL;
    }
    if (read_any(rows, &text, &problem) && are_distinct(rows, &problem))
        return FAK_TAKE(rows);
    fak_fail(error, "%s:%s", fak_or(path, "fixture"), problem);
    return NULL;
}

const cJSON *row_find(const cJSON *rows, const char *id)
{
    FAK_EACH (row, rows)
        if (fak_equal(fak_json_text(row, "id"), id))
            return row;
    return NULL;
}

static struct fak_span column_of(const cJSON *row, const char *column)
{
    const char *source = fak_json_text(row, "source");
    return fak_span_get((struct fak_span){source, source ? strlen(source) : 0}, column);
}

const char *row_lacks(const cJSON *row)
{
    static const char *const needed[] = {"problem_statement", "repo",         "version",
                                         "FAIL_TO_PASS",      "PASS_TO_PASS", "image",
                                         "eval_script",       "log_parser",   "eval_type"};
    for (size_t i = 0; i < FAK_COUNT(needed); i++)
        if (!column_of(row, needed[i]).at)
            return needed[i];
    return NULL;
}

char *row_text(const cJSON *row, const char *column)
{
    return fak_span_text(column_of(row, column));
}
