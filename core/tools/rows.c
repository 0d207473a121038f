#include "core/tools/rows.h"

#include "core/base/tree.h"
#include "core/tools/export.h"

struct table {
    const struct record *record;
    const char *folder; /* has a file of JSON Lines for each rung that has rows */
    cJSON *columns;
    FILE *out;
    bool as_json;
    size_t printed;
};

static char *file_of(const struct table *table, const struct plan_rung *rung)
{
    return fak_format("%s/%zu", table->folder, rung->index);
}

/* What says where a rung's row is from. A variable of the matrix gives way to a column's name. */
static cJSON *with_origin(const struct table *table, const struct plan_rung *rung, const cJSON *own)
{
    const cJSON *result = fak_json_get(table->record->results, rung->id);
    cJSON *row = fak_json("{run: %s, rung: %s, repeat: %g, evidence: %s, status: %s}",
                          fak_json_text(result, "run_id"), rung->name,
                          rung->repeat ? (double)rung->repeat : 1,
                          fak_json_text(result, "evidence"), fak_json_text(result, "status"));
    FAK_EACH (variable, rung->matrix) {
        bool is_taken = cJSON_HasObjectItem(own, variable->string) ||
                        cJSON_HasObjectItem(row, variable->string);
        FAK_AUTO char *name = fak_format("%s%s", is_taken ? "matrix_" : "", variable->string);
        fak_json_set(row, name, fak_json_clone(variable));
    }
    fak_json_merge(row, own);
    return row;
}

static void each_row(struct table *table, void (*each)(struct table *table, const cJSON *row))
{
    FAK_AUTO char *line = NULL;
    size_t capacity = 0;
    PLAN_EACH (rung, table->record->plan.rungs) {
        FAK_AUTO char *path = file_of(table, rung);
        FILE *file = fopen(path, "re");
        while (file && getline(&line, &capacity, file) > 0) {
            FAK_AUTO_JSON cJSON *own = fak_json_from(line);
            FAK_AUTO_JSON cJSON *row = cJSON_IsObject(own) ? with_origin(table, rung, own) : NULL;
            if (row)
                each(table, row);
        }
        if (file)
            fclose(file);
    }
}

/* Most rows have the columns in the same order, so each search starts after the last match. */
static void add_columns(struct table *table, const cJSON *row)
{
    const cJSON *column = table->columns->child;
    FAK_EACH (cell, row) {
        while (column && !fak_equal(column->valuestring, cell->string))
            column = column->next;
        if (!column)
            fak_json_push_unique(table->columns, cell->string);
    }
}

static void print_row(struct table *table, const cJSON *row)
{
    FAK_AUTO_TEXT struct fak_text text = {0};
    if (table->as_json)
        fak_text_put(&text, table->printed++ ? ",\n" : "[\n");
    (table->as_json ? export_json_row : export_csv_row)(&text, table->columns, row);
    fputs(text.bytes, table->out);
}

static bool collect(const struct table *table, struct catalog *catalog, const char *kind,
                    char **error)
{
    PLAN_EACH (rung, table->record->plan.rungs) {
        const cJSON *result = fak_json_get(table->record->results, rung->id);
        if (!fak_json_first(fak_json_get(result, "checks")))
            continue;
        const struct plugin *plugin = catalog_load(catalog, rung->plugin);
        FAK_AUTO char *file = file_of(table, rung);
        if (plugin && fak_json_true(plugin->description, "lists_rows") &&
            !rows_write(table->record, rung, plugin, kind, file, error))
            return false;
    }
    return true;
}

static bool print_table(struct table *table, const char *kind, char **error)
{
    each_row(table, add_columns);
    if (!table->columns->child)
        return fak_fail(error, "no rung of this run has rows for --%s", kind);
    FAK_AUTO_TEXT struct fak_text header = {0};
    export_csv_header(&header, table->columns);
    fputs(table->as_json ? "" : header.bytes, table->out);
    each_row(table, print_row);
    fputs(table->as_json ? "\n]\n" : "", table->out);
    return true;
}

bool rows_print(FILE *out, const struct record *record, struct catalog *catalog, const char *kind,
                bool as_json, char **error)
{
    AUTO_SCRATCH char *folder = tree_scratch(error);
    FAK_AUTO_JSON cJSON *columns = fak_json("[]");
    struct table table = {record, folder, columns, out, as_json};
    return folder && collect(&table, catalog, kind, error) && print_table(&table, kind, error);
}
