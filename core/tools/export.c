#include "core/tools/export.h"

#include <math.h>

#include "core/report/report.h"
#include "fakrun/csv.h"

enum {
    ROWS_SAMPLED = 2000 /* fewer than any reader looks at to choose a column's type */
};

static const char *const first_columns[] = {"run",    "rung",    "metric", "value",  "unit",
                                            "ci_low", "ci_high", "n",      "repeat", NULL};
static const char *const last_columns[] = {"evidence", "status", "quotable", "lower_bound", NULL};

/* For each variable of the matrix and each label, the name of its column. */
struct columns {
    cJSON *variables, *labels;
};

static bool is_reserved(const char *name)
{
    return fak_is_one_of(name, first_columns) || fak_is_one_of(name, last_columns);
}

static void name_column(cJSON *columns, const char *name, const char *prefix, bool is_taken)
{
    FAK_AUTO char *column = fak_format("%s%s", is_taken ? prefix : "", name);
    if (is_taken || !fak_json_get(columns, name))
        fak_json_set(columns, name, fak_json("%s", column));
}

/* A label and a variable of one name share a column, unless some figure has a different value in
 * each. */
static void find_columns(struct columns *columns, const cJSON *result)
{
    const cJSON *matrix = fak_json_get(result, "matrix");
    FAK_EACH (variable, matrix)
        name_column(columns->variables, variable->string, "matrix_", is_reserved(variable->string));
    FAK_EACH (metric, fak_json_get(result, "metrics")) {
        FAK_EACH (label, fak_json_get(metric, "labels")) {
            const cJSON *variable = fak_json_get(matrix, label->string);
            name_column(columns->labels, label->string, "label_", is_reserved(label->string));
            if (variable && !fak_json_equal(variable, label))
                name_column(columns->variables, label->string, "matrix_", true);
        }
    }
}

static void add_cells(cJSON *row, const cJSON *values, const cJSON *names)
{
    FAK_EACH (value, values)
        fak_json_set(row, fak_json_words(names, value->string), fak_json_clone(value));
}

/* `repeat` is 0 for a figure of all repeats. */
static void add_rows(cJSON *rows, const struct columns *columns, const cJSON *result,
                     const char *rung, int64_t repeat, bool may_quote)
{
    FAK_AUTO char *number = repeat ? fak_format("%lld", (long long)repeat) : fak_copy("all");
    FAK_EACH (metric, fak_json_get(result, "metrics")) {
        const cJSON *interval = fak_json_get(metric, "ci95");
        cJSON *row = fak_json(
            "{run: %s, rung: %s, metric: %s, value: %g, unit: %s, ci_low: %g, ci_high: %g, "
            "n: %g, repeat: %s, evidence: %s, status: %s, quotable: %i, lower_bound: %i}",
            fak_json_text(result, "run_id"), rung, fak_json_text(metric, "name"),
            fak_json_number(metric, "value", NAN), fak_json_words(metric, "unit"),
            fak_json_number_at(interval, 0), fak_json_number_at(interval, 1),
            fak_json_number(metric, "n", NAN), number, evidence_of(metric, result),
            fak_json_text(result, "status"),
            may_quote && !cJSON_IsFalse(fak_json_get(metric, "quotable")),
            fak_json_true(metric, "lower_bound"));
        add_cells(row, fak_json_get(result, "matrix"), columns->variables);
        add_cells(row, fak_json_get(metric, "labels"), columns->labels);
        fak_json_push(rows, row);
    }
}

static void add_rung(cJSON *rows, const struct columns *columns, const struct record *record,
                     const struct plan_rung *first, bool may_quote)
{
    FAK_AUTO_JSON cJSON *pooled = first->repeat ? result_pooled(record, first) : NULL;
    add_rows(rows, columns, pooled, first->name, 0, may_quote);
    PLAN_EACH (rung, record->plan.rungs) {
        if (!fak_equal(rung->pooled_id, first->pooled_id))
            continue;
        FAK_AUTO_JSON cJSON *result = result_to_show(record, rung->id);
        bool is_sound = record_has_sound_figures(record, rung->id);
        add_rows(rows, columns, result, rung->name,
                 rung->repeat ? rung->repeat : record->plan.repeats == 1,
                 may_quote && is_sound && !rung->repeat);
    }
}

/* 0 for none, then whole numbers, fractions, and text: each holds those before it. */
static int breadth_of(const cJSON *value)
{
    double number = value->valuedouble;
    if (cJSON_IsNull(value) || (cJSON_IsString(value) && !*value->valuestring))
        return 0;
    if (cJSON_IsString(value) && !fak_parse_number(value->valuestring, &number))
        return 3;
    return number == floor(number) ? 1 : 2;
}

/* Readers such as DuckDB choose a column's type from the first rows. So a late row that needs a
 * wider type comes first. */
static void show_types_early(cJSON *rows)
{
    FAK_AUTO_JSON cJSON *widest = fak_json("{}");
    size_t number = 0;
    for (cJSON *row = rows->child, *next; row; row = next) {
        bool widens = false;
        FAK_EACH (value, row) {
            if (breadth_of(value) <= fak_json_integer(widest, value->string, 0))
                continue;
            fak_json_set(widest, value->string, fak_json("%d", breadth_of(value)));
            widens = true;
        }
        next = row->next;
        if (++number > ROWS_SAMPLED && widens)
            cJSON_InsertItemInArray(rows, 0, cJSON_DetachItemViaPointer(rows, row));
    }
}

cJSON *export_table(const struct record *record)
{
    FAK_AUTO_JSON cJSON *variables = fak_json("{}");
    FAK_AUTO_JSON cJSON *labels = fak_json("{}");
    FAK_AUTO_JSON cJSON *final_check = gate_decide(record);
    struct columns columns = {variables, labels};
    FAK_EACH (result, record->results)
        find_columns(&columns, result);
    cJSON *names = fak_json("[]"), *rows = fak_json("[]");
    for (const char *const *name = first_columns; *name; name++)
        fak_json_push_unique(names, *name);
    FAK_EACH (name, variables)
        fak_json_push_unique(names, name->valuestring);
    FAK_EACH (name, labels)
        fak_json_push_unique(names, name->valuestring);
    for (const char *const *name = last_columns; *name; name++)
        fak_json_push_unique(names, *name);
    PLAN_EACH (rung, record->plan.rungs)
        if (rung->repeat <= 1)
            add_rung(rows, &columns, record, rung,
                     gate_allows_quoting(final_check) && !gate_is_spoiled(record, rung->pooled_id));
    show_types_early(rows);
    return fak_json("{columns: %p, rows: %p}", names, rows);
}

void export_csv_header(struct fak_text *out, const cJSON *columns)
{
    FAK_AUTO const char **header = fak_json_argv(columns);
    fak_csv_row(out, header);
}

void export_csv_row(struct fak_text *out, const cJSON *columns, const cJSON *row)
{
    FAK_AUTO_JSON cJSON *texts = fak_json("[]");
    FAK_EACH (column, columns) {
        const cJSON *value = fak_json_get(row, column->valuestring);
        FAK_AUTO char *text = value ? fak_json_spell(value) : NULL;
        fak_json_push(texts, cJSON_CreateString(fak_or(text, "")));
    }
    FAK_AUTO const char **cells = fak_json_argv(texts);
    fak_csv_row(out, cells);
}

void export_json_row(struct fak_text *out, const cJSON *columns, const cJSON *row)
{
    FAK_AUTO_JSON cJSON *whole = fak_json("{}");
    FAK_EACH (column, columns)
        fak_json_set(whole, column->valuestring,
                     fak_json_clone(fak_json_get(row, column->valuestring)));
    fak_json_write(out, whole);
}

char *export_csv(const cJSON *table)
{
    struct fak_text csv = {0};
    export_csv_header(&csv, fak_json_get(table, "columns"));
    FAK_EACH (row, fak_json_get(table, "rows"))
        export_csv_row(&csv, fak_json_get(table, "columns"), row);
    return fak_text_take(&csv);
}

char *export_json(const cJSON *table)
{
    struct fak_text json = {0};
    fak_text_put(&json, "[");
    FAK_EACH (row, fak_json_get(table, "rows")) {
        fak_text_put(&json, "\n");
        export_json_row(&json, fak_json_get(table, "columns"), row);
        fak_text_put(&json, row->next ? "," : "\n");
    }
    fak_text_put(&json, "]\n");
    return fak_text_take(&json);
}
