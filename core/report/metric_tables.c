#include <math.h>

#include "core/report/report.h"

/* The metrics that agree in the table's labels, as far as they have them. */
struct row {
    const cJSON *matrix;
    cJSON *labels;
    const cJSON **metrics; /* for each column */
    bool is_judged, has_failed, lost_a_repeat;
};

struct filling {
    const cJSON *result, *labels, *columns;
    struct row *rows;
    size_t count;
};

static const cJSON *tables_in(const cJSON *result)
{
    return fak_json_get(fak_json_get(result, "presentation"), "tables");
}

bool is_tabulated(const cJSON *result, const cJSON *metric)
{
    FAK_EACH (table, tables_in(result))
        FAK_EACH (column, fak_json_get(table, "columns"))
            if (metric_has_name(metric, fak_json_words(column, "metric")))
                return true;
    return false;
}

bool lost_a_repeat(const cJSON *pooled, const cJSON *metric)
{
    return fak_json_get(metric, "missing_repeats") &&
           fak_equal(tone_of(fak_json_text(pooled, "status")), "bad");
}

static bool belongs_in(const struct row *row, const cJSON *metric)
{
    FAK_EACH (label, row->labels) {
        const cJSON *own = fak_json_get(fak_json_get(metric, "labels"), label->string);
        if (own && !fak_json_equal(own, label))
            return false;
    }
    return true;
}

/* A combination's metrics come together, and a row's usually do. */
static struct row *row_for(struct filling *filling, const cJSON *metric)
{
    const cJSON *matrix = fak_json_get(metric, "matrix");
    for (size_t i = filling->count;
         i-- && (!matrix || fak_json_equal(filling->rows[i].matrix, matrix));)
        if (belongs_in(&filling->rows[i], metric))
            return &filling->rows[i];
    struct row *row = FAK_PUSH(filling->rows, filling->count);
    *row = (struct row){matrix, fak_json("{}"),
                        fak_alloc(fak_json_size(filling->columns), sizeof(cJSON *))};
    return row;
}

static void place(struct filling *filling, const cJSON *metric, size_t column)
{
    struct row *row = row_for(filling, metric);
    const char *unit = fak_json_text(metric, "measured_in");
    FAK_EACH (label, fak_json_get(metric, "labels"))
        if (fak_json_get(filling->labels, label->string))
            fak_json_set(row->labels, label->string, fak_json_clone(label));
    if (row->metrics[column])
        return;
    row->metrics[column] = metric;
    FAK_EACH (check, unit && !row->is_judged ? fak_json_get(filling->result, "checks") : NULL)
        row->has_failed |= check_blames(check, unit);
    if (!row->is_judged)
        row->lost_a_repeat |= row->matrix ? fak_json_true(metric, "lost_a_repeat")
                                          : lost_a_repeat(filling->result, metric);
    row->is_judged |= unit != NULL;
}

/* A row that failed is held to no limit, and a zero in it may only mean that nothing was sent. */
static cJSON *cell_of(const cJSON *metric, const cJSON *column, bool has_failed)
{
    if (!metric || (has_failed && fak_json_number(metric, "value", NAN) == 0))
        return fak_json("{text: '-'}");
    bool is_share = fak_json_true(column, "is_share");
    double value = fak_json_number(metric, "value", NAN),
           met_from = has_failed ? NAN : fak_json_number(column, "met_from", NAN);
    const cJSON *ends = fak_json_get(metric, "ci95");
    const char *tone = value >= met_from ? "good" : value < met_from ? "bad" : NULL;
    FAK_AUTO char *number = readable_number(value, is_share);
    FAK_AUTO char *low = readable_number(fak_json_number_at(ends, 0), is_share);
    FAK_AUTO char *high = readable_number(fak_json_number_at(ends, 1), is_share);
    FAK_AUTO char *interval = fak_json_number_at(ends, 0) < fak_json_number_at(ends, 1)
                                  ? fak_format("%s to %s", low, high)
                                  : NULL;
    FAK_AUTO char *text = fak_format("%s%s%s%s",
                                     !tone               ? ""
                                     : value >= met_from ? "met, "
                                                         : "missed, ",
                                     fak_json_true(metric, "lower_bound") ? "≥" : "", number,
                                     cJSON_IsFalse(fak_json_get(metric, "quotable")) ? "*" : "");
    return fak_json("{text: %s, interval?: %s, tone?: %s}", text, interval, tone);
}

/* Takes `cells` over, which has one for each row. */
static void add_column(cJSON *table, const char *heading, const char *unit, cJSON *cells)
{
    fak_json_push_format(fak_json_edit(table, "headings"), "%s", heading);
    fak_json_push_format(fak_json_edit(table, "units"), "%s", unit);
    for (cJSON *row = fak_json_edit(table, "rows")->child; row; row = row->next) {
        if (fak_ends_with(fak_json_text(cells->child, "text"), "*"))
            fak_json_set(table, "has_unquotable", fak_json("true"));
        fak_json_push(row, cJSON_DetachItemViaPointer(cells, cells->child));
    }
    cJSON_Delete(cells);
}

/* A variable of the matrix that only repeats a label gets no column. */
static void add_labels(cJSON *table, const struct filling *filling, const cJSON *names,
                       bool is_matrix)
{
    FAK_EACH (name, names) {
        FAK_AUTO_JSON cJSON *cells = fak_json("[]");
        bool tells_more = false;
        for (const struct row *row = filling->rows; row < filling->rows + filling->count; row++) {
            const char *label = fak_json_text(row->labels, name->string),
                       *value = is_matrix ? fak_json_text(row->matrix, name->string) : label;
            tells_more |= value && !(is_matrix && fak_equal(value, label));
            fak_json_push(cells, fak_json("{text: %s}", fak_or(value, "-")));
        }
        if (tells_more)
            add_column(table, fak_or(is_matrix ? name->string : name->valuestring, ""), "",
                       FAK_TAKE(cells));
    }
}

static void add_figures(cJSON *table, const struct filling *filling)
{
    size_t index = 0;
    FAK_EACH (column, filling->columns) {
        FAK_AUTO_JSON cJSON *cells = fak_json("[]");
        const char *unit = NULL;
        for (const struct row *row = filling->rows; row < filling->rows + filling->count; row++) {
            unit = row->metrics[index] ? fak_json_words(row->metrics[index], "unit") : unit;
            fak_json_push(
                cells, cell_of(row->metrics[index], column, row->has_failed || row->lost_a_repeat));
        }
        if (unit)
            add_column(table, fak_json_words(column, "heading"), unit, FAK_TAKE(cells));
        index++;
    }
}

static void add_failures(cJSON *table, const struct filling *filling)
{
    FAK_AUTO_JSON cJSON *cells = fak_json("[]");
    bool any = false;
    for (const struct row *row = filling->rows; row < filling->rows + filling->count; row++) {
        any |= row->has_failed || row->lost_a_repeat;
        fak_json_push(cells, row->has_failed ? fak_json("{text: 'FAILED', tone: 'bad'}")
                             : row->lost_a_repeat
                                 ? fak_json("{text: 'FAILED in a repeat', tone: 'bad'}")
                                 : fak_json("{text: 'passed'}"));
    }
    if (any)
        add_column(table, "Checks", "", FAK_TAKE(cells));
}

static cJSON *filled(const cJSON *result, const cJSON *form, const cJSON *metrics)
{
    struct filling filling = {result, fak_json_get(form, "labels"), fak_json_get(form, "columns")};
    FAK_EACH (metric, metrics) {
        size_t index = 0;
        FAK_EACH (column, filling.columns) {
            if (metric_has_name(metric, fak_json_words(column, "metric")))
                place(&filling, metric, index);
            index++;
        }
    }
    if (!filling.count)
        return NULL;
    cJSON *table =
        fak_json("{title: %s, headings: [], units: [], rows: []}", fak_json_words(form, "title"));
    for (size_t i = 0; i < filling.count; i++)
        fak_json_push(fak_json_edit(table, "rows"), fak_json("[]"));
    add_labels(table, &filling, filling.rows->matrix, true);
    add_labels(table, &filling, filling.labels, false);
    fak_json_set(table, "label_count",
                 fak_json("%zu", fak_json_size(fak_json_get(table, "headings"))));
    add_figures(table, &filling);
    add_failures(table, &filling);
    for (size_t i = 0; i < filling.count; i++) {
        cJSON_Delete(filling.rows[i].labels);
        free(filling.rows[i].metrics);
    }
    free(filling.rows);
    return table;
}

cJSON *metric_tables_of(const cJSON *result)
{
    const cJSON *metrics = fak_json_get(result, "table_metrics");
    cJSON *tables = fak_json("[]");
    FAK_EACH (form, tables_in(result)) {
        cJSON *table = filled(result, form, metrics ? metrics : fak_json_get(result, "metrics"));
        if (table)
            fak_json_push(tables, table);
    }
    return tables;
}
