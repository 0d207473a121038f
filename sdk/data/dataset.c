#include "fakrun/dataset.h"

#include <ctype.h>

#include "fakrun/csv.h"
#include "fakrun/file.h"

#define DATASET_MAX_BYTES ((size_t)1 << 30)

enum {
    TITLE_ROWS = 10, /* that may stand above a table's header */
    HEAD_BYTES = 256 << 10,
};

const char *fak_difficulty_bucket(const char *label)
{
    static const char *const spellings[][2] = {{"<15min", "<15minfix"},
                                               {"15min-1hr", "15min-1hour"},
                                               {"1-4hr", "1-4hours"},
                                               {">4hr", ">4hours"}};
    FAK_AUTO_TEXT struct fak_text plain = {0};
    for (; label && *label; label++)
        if (!isspace((unsigned char)*label))
            fak_text_add(&plain, &(char){(char)tolower((unsigned char)*label)}, 1);
    fak_text_replace(&plain, "\xC2\xA0", "");
    fak_text_replace(&plain, "\xE2\x80\x93", "-"); /* the dash that autocorrection makes */
    for (size_t i = 0; i < FAK_COUNT(spellings); i++)
        if (fak_equal(plain.bytes, spellings[i][0]) || fak_equal(plain.bytes, spellings[i][1]))
            return spellings[i][0];
    return NULL;
}

/* `entry` is a row, or just a label under its `key`. */
static void add_entry(struct fak_dataset *dataset, struct fak_span key, struct fak_span entry,
                      size_t line)
{
    struct fak_span own_id = fak_span_get(entry, "instance_id"), id = key.at ? key : own_id;
    struct fak_span meta = fak_span_equals(id, "_meta") ? entry : fak_span_get(entry, "_meta");
    if (meta.at == entry.at || (meta.at && !id.at)) {
        struct fak_span mark = fak_span_get(meta, "invented");
        FAK_AUTO char *word = fak_span_text(mark);
        dataset->invented |= fak_span_is_true(mark) || strcasecmp(fak_or(word, ""), "true") == 0;
        return;
    }
    *FAK_PUSH(dataset->rows, dataset->count) = (struct fak_row){
        fak_span_text(id),
        fak_span_text(fak_span_get(entry, "repo")),
        fak_span_text(fak_span_is_object(entry) ? fak_span_get(entry, "difficulty") : entry),
        fak_span_text(fak_span_get(entry, "problem_statement")),
        line,
        own_id.at ? entry : (struct fak_span){0}};
}

static bool read_json_lines(struct fak_dataset *dataset, char **error)
{
    size_t number = 1;
    for (const char *line = dataset->text.bytes, *end; *line; line = end + !!*end, number++) {
        FAK_AUTO char *problem = NULL;
        end = strchrnul(line, '\n');
        if (line + strspn(line, " \t\r") >= end)
            continue;
        struct fak_span row = fak_span_check(line, (size_t)(end - line), &problem);
        if (!row.at)
            return fak_fail(error, "%zu%s; write one row to a line, or all in one array", number,
                            strchr(problem, ':'));
        add_entry(dataset, (struct fak_span){0}, row, number);
    }
    return true;
}

static bool read_json(struct fak_dataset *dataset, const char *start, char **error)
{
    const char *rest = strchrnul(start, '\n'), *counted = dataset->text.bytes;
    struct fak_span first_line = fak_span_check(start, (size_t)(rest - start), NULL);
    if (fak_span_get(first_line, "instance_id").at ||
        (first_line.at && rest[strspn(rest, " \t\r\n")]))
        return read_json_lines(dataset, error);
    struct fak_span whole = fak_span_check(dataset->text.bytes, dataset->text.size, error);
    size_t line = 1;
    for (struct fak_cursor cursor = {0}; fak_span_next(whole, &cursor);) {
        for (; counted < cursor.value.at; counted++)
            line += *counted == '\n';
        add_entry(dataset, cursor.key, cursor.value, line);
    }
    return whole.at != NULL;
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

struct columns {
    size_t first_row, id, repo, difficulty, statement;
};

/* Without a header, a row starts with an id and ends with a label. `id` is SIZE_MAX if this is no
 * table of instances. */
static struct columns find_columns(const cJSON *table, bool ids_suffice)
{
    const cJSON *top = fak_json_first(table);
    size_t last = fak_json_size(fak_json_get(top, "cells")) - 1;
    if (last && fak_difficulty_bucket(cell_at(top, last)))
        return (struct columns){0, 0, SIZE_MAX, last, SIZE_MAX};
    for (size_t i = 0; i <= TITLE_ROWS; i++) {
        const cJSON *row = fak_json_at(table, i);
        struct columns found = {i + 1, column_named(row, FAK_LIST("instance_id", "instance", "id")),
                                column_named(row, FAK_LIST("repo")),
                                column_named(row, FAK_LIST("difficulty", "bucket", "label")),
                                column_named(row, FAK_LIST("problem_statement"))};
        if (found.id != SIZE_MAX &&
            (ids_suffice || found.difficulty != SIZE_MAX || found.statement != SIZE_MAX))
            return found;
    }
    return (struct columns){.id = SIZE_MAX};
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

/* A row that names only the ids could be a title, so it counts as the header in a second round. */
static bool read_csv(struct fak_dataset *dataset, const char *text, char **error)
{
    static const char separators[] = {',', ';', '\t', '|'};
    FAK_AUTO char *problem = NULL;
    FAK_AUTO char *head = head_of(text);
    for (size_t i = 0; i < 2 * sizeof separators; i++) {
        char separator = separators[i % sizeof separators];
        FAK_AUTO_JSON cJSON *first_rows = fak_csv_read(head, separator, problem ? NULL : &problem);
        struct columns at = find_columns(first_rows, i >= sizeof separators);
        if (at.id == SIZE_MAX)
            continue;
        FAK_AUTO_JSON cJSON *table = fak_csv_read(text, separator, error);
        for (const cJSON *row = fak_json_at(table, at.first_row); row; row = row->next)
            *FAK_PUSH(dataset->rows, dataset->count) = (struct fak_row){
                fak_copy(cell_at(row, at.id)), fak_copy(cell_at(row, at.repo)),
                fak_copy(cell_at(row, at.difficulty)), fak_copy(cell_at(row, at.statement)),
                (size_t)fak_json_integer(row, "line", 0)};
        return table != NULL;
    }
    return fak_fail(error, "%s",
                    fak_or(problem, "1: this is no JSON, and no CSV with the column instance_id"));
}

static bool is_id(const char *text)
{
    for (const char *at = text; at && *at; at++)
        if ((unsigned char)*at <= ' ' || *at == '/' || (unsigned char)*at > '~')
            return false;
    return text && *text && *text != '.';
}

static int by_id(const void *a, const void *b)
{
    return strcmp((*(struct fak_row *const *)a)->id, (*(struct fak_row *const *)b)->id);
}

static bool index_rows(struct fak_dataset *dataset, char **error)
{
    struct fak_row **sorted = dataset->by_id = fak_alloc(dataset->count, sizeof(struct fak_row *));
    for (size_t i = 0; i < dataset->count; i++) {
        sorted[i] = &dataset->rows[i];
        if (!is_id(sorted[i]->id))
            return fak_fail(error,
                            "%zu: this row has no instance_id such as astropy__astropy-12907; from "
                            "pandas, export with orient=\"records\"",
                            sorted[i]->line);
    }
    qsort(sorted, dataset->count, sizeof(struct fak_row *), by_id);
    for (size_t i = 1; i < dataset->count; i++)
        if (by_id(&sorted[i - 1], &sorted[i]) == 0)
            return fak_fail(error, "%zu: %s is also on line %zu; keep one", sorted[i]->line,
                            sorted[i]->id, sorted[i - 1]->line);
    return dataset->count || fak_fail(error, "1: it lists no instance");
}

bool fak_dataset_parse(struct fak_dataset *dataset, const char *path, char **error)
{
    FAK_AUTO char *problem = NULL;
    const char *text = fak_text_string(&dataset->text), *start = text + strspn(text, " \t\r\n");
    bool read = *start == '{' || *start == '[' ? read_json(dataset, start, &problem)
                                               : read_csv(dataset, text, &problem);
    return (read && index_rows(dataset, &problem)) || fak_fail(error, "%s:%s", path, problem);
}

bool fak_dataset_read(struct fak_dataset *dataset, const char *path, char **error)
{
    return fak_file_read_text(path, DATASET_MAX_BYTES, &dataset->text, error) &&
           fak_dataset_parse(dataset, path, error);
}

const struct fak_row *fak_dataset_find(const struct fak_dataset *dataset, const char *id)
{
    struct fak_row *key = &(struct fak_row){(char *)id};
    struct fak_row **found = dataset->by_id ? bsearch(&key, dataset->by_id, dataset->count,
                                                      sizeof(struct fak_row *), by_id)
                                            : NULL;
    return found ? *found : NULL;
}

void fak_dataset_free(struct fak_dataset *dataset)
{
    for (size_t i = 0; i < dataset->count; i++) {
        free(dataset->rows[i].id);
        free(dataset->rows[i].repo);
        free(dataset->rows[i].difficulty);
        free(dataset->rows[i].statement);
    }
    free(dataset->rows);
    free(dataset->by_id);
    fak_text_free(&dataset->text);
}
