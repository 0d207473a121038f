#include <math.h>

#include "core/base/index.h"
#include "core/report/report.h"
#include "fakrun/display.h"

enum {
    MOST_FIGURE_COLUMNS = 8,
    KIND_LETTERS = 40,
};

/* A table whose columns are found as its rows are filled. */
struct grid {
    cJSON *labels, *figures; /* the names of the columns */
    struct index rows;       /* each {matrix, labels, figures} */
};

/* A label that only some of the figures have, such as a percentile, tells them apart and not their
 * rows. */
static bool names_a_column(const cJSON *result, const cJSON *metric, const cJSON *label)
{
    bool is_on_all = true;
    FAK_EACH (other, fak_json_get(result, "metrics")) {
        const cJSON *value = fak_json_get(fak_json_get(other, "labels"), label->string);
        if (fak_json_true(other, "headline") != fak_json_true(metric, "headline"))
            continue;
        if (value && !fak_json_equal(value, label))
            return fak_equal(label->string, "stat");
        is_on_all &= value != NULL;
    }
    return !is_on_all || fak_equal(label->string, "stat");
}

static void add_figure(struct grid *grid, const cJSON *result, const cJSON *metric)
{
    FAK_AUTO_JSON cJSON *labels = fak_json("{}");
    FAK_AUTO_TEXT struct fak_text heading = {0};
    fak_text_put(&heading, fak_json_words(metric, "name"));
    FAK_EACH (label, fak_json_get(metric, "labels")) {
        if (names_a_column(result, metric, label))
            fak_text_printf(&heading, " %s", fak_or(label->valuestring, ""));
        else if (label->string)
            fak_json_set(labels, label->string, fak_json_clone(label));
    }
    const char *column = fak_text_string(&heading);
    if (fak_json_size(grid->figures) == MOST_FIGURE_COLUMNS &&
        !fak_json_lists(grid->figures, column))
        return;
    fak_json_push_unique(grid->figures, column);
    FAK_AUTO char *place = matrix_text(labels);
    FAK_AUTO char *key = fak_format("%s %s", result->string, place);
    if (!index_get(&grid->rows, key))
        index_add(&grid->rows, key,
                  fak_json("{matrix: %p, labels: %p, figures: {}}",
                           fak_json_clone(fak_json_get(result, "matrix")), fak_json_clone(labels)));
    FAK_EACH (label, labels)
        if (!fak_json_equal(label, fak_json_get(fak_json_get(result, "matrix"), label->string)))
            fak_json_push_unique(grid->labels, label->string);
    FAK_AUTO char *reading = fak_metric_reading(metric);
    fak_json_set(fak_json_edit((cJSON *)index_get(&grid->rows, key), "figures"), column,
                 fak_json("%s", reading));
}

static void add_cells(cJSON *cells, const cJSON *values, const cJSON *names)
{
    FAK_EACH (name, names)
        fak_json_push(cells, fak_json("%s", fak_json_words(values, name->valuestring)));
}

static cJSON *figures_table(const cJSON *results, const cJSON *variables)
{
    struct grid grid = {fak_json("[]"), fak_json("[]")};
    bool has_headlines = false;
    FAK_EACH (result, results)
        FAK_EACH (metric, fak_json_get(result, "metrics"))
            has_headlines |= fak_json_true(metric, "headline");
    FAK_EACH (result, results)
        FAK_EACH (metric, fak_json_get(result, "metrics"))
            if (fak_json_true(metric, "headline") == has_headlines)
                add_figure(&grid, result, metric);
    cJSON *headings = fak_json_clone(variables), *rows = fak_json("[]");
    FAK_EACH (name, grid.labels)
        fak_json_push(headings, fak_json_clone(name));
    FAK_EACH (name, grid.figures)
        fak_json_push(headings, fak_json_clone(name));
    FAK_EACH (row, grid.rows.members) {
        cJSON *cells = fak_json("[]");
        add_cells(cells, fak_json_get(row, "matrix"), variables);
        add_cells(cells, fak_json_get(row, "labels"), grid.labels);
        add_cells(cells, fak_json_get(row, "figures"), grid.figures);
        fak_json_push(rows, cells);
    }
    cJSON_Delete(grid.labels);
    cJSON_Delete(grid.figures);
    index_free(&grid.rows);
    return fak_json("{title: %s, headings: %p, rows: %p}",
                    "Figures by combination, with 95% intervals", headings, rows);
}

static cJSON *failures_table(const cJSON *results, const cJSON *variables)
{
    cJSON *headings = fak_json_clone(variables), *rows = fak_json("[]");
    for (const char *const *name = FAK_LIST("rung", "status", "reason"); *name; name++)
        fak_json_push(headings, fak_json("%s", *name));
    FAK_EACH (result, results) {
        if (status_of(result) == STATUS_PASS)
            continue;
        cJSON *cells = fak_json("[]");
        FAK_AUTO_JSON cJSON *own = fak_json("['rung', 'status', 'reason']");
        add_cells(cells, fak_json_get(result, "matrix"), variables);
        add_cells(cells, result, own);
        fak_json_push(rows, cells);
    }
    return fak_json("{title: 'Combinations that did not pass', headings: %p, rows: %p}", headings,
                    rows);
}

/* A note of every combination stands as it is. Of the others, each kind has one example. */
static cJSON *notes_of(const cJSON *results)
{
    AUTO_INDEX struct index holders = {0};
    AUTO_INDEX struct index kinds = {0};
    FAK_EACH (result, results) {
        FAK_AUTO char *values = matrix_text(fak_json_get(result, "matrix"));
        FAK_EACH (note, fak_json_get(result, "notes"))
            fak_json_push(index_list(&holders, note->valuestring), fak_json("%s", values));
    }
    cJSON *notes = fak_json("[]");
    FAK_EACH (note, holders.members) {
        FAK_AUTO char *kind = note_kind(note->string, KIND_LETTERS);
        if (fak_json_size(note) == fak_json_size(results))
            fak_json_push_unique(notes, note->string);
        else
            FAK_EACH (values, note)
                fak_json_push_format(index_list(&kinds, kind), "with %s: %s", values->valuestring,
                                     note->string);
    }
    FAK_EACH (kind, kinds.members) {
        size_t others = fak_json_size(kind) - 1;
        FAK_AUTO char *more =
            others ? fak_format(" (and %zu like it, in the combinations' own results)", others)
                   : NULL;
        fak_json_push_format(notes, "%s%s", kind->child->valuestring, fak_or(more, ""));
    }
    return notes;
}

static void add_if_filled(cJSON *tables, cJSON *table)
{
    if (fak_json_first(fak_json_get(table, "rows")))
        fak_json_push(tables, table);
    else
        cJSON_Delete(table);
}

/* `results` has the pooled result of each combination. */
static cJSON *result_of_combinations(const cJSON *results)
{
    FAK_AUTO_JSON cJSON *variables = fak_json("[]");
    FAK_EACH (variable, fak_json_get(results->child, "matrix"))
        fak_json_push_unique(variables, variable->string);
    const cJSON *worst = NULL, *example = results->child;
    AUTO_INDEX struct index waivers = {0};
    size_t passed = 0;
    double attempts = 0;
    cJSON *waived = fak_json("[]"), *tables = fak_json("[]");
    FAK_EACH (result, results) {
        bool is_simulated = fak_equal(fak_json_text(result, "evidence"), "simulated");
        worst = result_is_worse(result, worst) ? result : worst;
        example = is_simulated || fak_equal(fak_json_text(example, "evidence"), "plan") ? result
                                                                                        : example;
        passed += status_of(result) == STATUS_PASS;
        attempts = fmax(attempts, fak_json_number(result, "attempts", 0));
        FAK_EACH (waiver, fak_json_get(result, "waivers")) {
            if (index_get(&waivers, fak_json_words(waiver, "id")))
                continue;
            index_add(&waivers, fak_json_words(waiver, "id"), fak_json("true"));
            fak_json_push(waived, fak_json_clone(waiver));
        }
    }
    add_if_filled(tables, failures_table(results, variables));
    double repeats = fak_json_number(worst, "repeats", 1);
    FAK_AUTO char *each = repeats > 1 ? fak_format(", in all %g repeats", repeats) : NULL;
    FAK_AUTO char *reason = fak_format("%zu of %zu combinations passed%s", passed,
                                       fak_json_size(results), fak_or(each, ""));
    cJSON *whole = fak_json(
        "{status: %s, reason: %s, evidence: %s, attempts: %g, notes: %p, waivers: %p, tables: %p}",
        fak_json_words(worst, "status"), reason, fak_json_words(example, "evidence"), attempts,
        notes_of(results), waived, tables);
    present_combinations(whole, results);
    cJSON *figures = figures_table(results, variables);
    fak_json_set(figures, "is_superseded",
                 fak_json("%i", fak_json_first(fak_json_get(whole, "table_metrics")) != NULL));
    add_if_filled(tables, figures);
    return whole;
}

/* Charts can't be pooled, so they are the first repeat's. */
static cJSON *result_of_repeats(const struct record *record, const struct plan_rung *first)
{
    cJSON *pooled = result_pooled(record, first);
    FAK_AUTO_JSON cJSON *repeats = fak_json("[]");
    PLAN_EACH (rung, record->plan.rungs) {
        if (!fak_equal(rung->pooled_id, first->pooled_id))
            continue;
        cJSON *repeat =
            fak_json_pick(fak_json_get(record->results, rung->id), FAK_LIST("presentation"));
        if (!record_has_sound_figures(record, rung->id))
            withhold_met_slo(repeat);
        fak_json_push(repeats, repeat);
    }
    cJSON *charts =
        first->combination || !record_passed(record, first->id)
            ? NULL
            : fak_json_clone(fak_json_get(fak_json_get(record->results, first->id), "charts"));
    for (cJSON *chart = charts ? charts->child : NULL; chart; chart = chart->next) {
        FAK_AUTO char *title = fak_format("%s (first repeat)", fak_json_words(chart, "title"));
        fak_json_set(chart, "title", fak_json("%s", title));
    }
    FAK_AUTO_JSON cJSON *shown = fak_json("{presentation?: %p, charts?: %p, has_sound_figures: %i}",
                                          presentation_of_repeats(repeats), charts,
                                          fak_json_first(fak_json_get(pooled, "metrics")) != NULL);
    fak_json_merge(pooled, shown);
    return pooled;
}

static cJSON *result_of_instances(const struct record *record, const struct plan_rung *first)
{
    if (!first->combination)
        return result_of_repeats(record, first);
    FAK_AUTO_JSON cJSON *results = fak_json("{}");
    PLAN_EACH (rung, record->plan.rungs)
        if (rung->repeat <= 1 && fak_equal(rung->name, first->name))
            cJSON_AddItemToObject(results, rung->pooled_id, result_of_repeats(record, rung));
    return results->child ? result_of_combinations(results) : fak_json("{}");
}

static cJSON *row_of_instances(const struct plan_rung *first, const cJSON *first_row,
                               const cJSON *result)
{
    cJSON *row = fak_json_pick(first_row, FAK_LIST("plugin", "required", "hardware")),
          *needs = fak_json("[]");
    FAK_AUTO_JSON cJSON *own = fak_json_pick(result, FAK_LIST("status", "evidence", "attempts"));
    PLAN_EACH (need, first->needs)
        fak_json_push_unique(needs, need->name);
    fak_json_set(row, "rung", fak_json("%s", first->name));
    fak_json_set(row, "needs", needs);
    fak_json_merge(row, own);
    if (fak_json_first(fak_json_get(result, "waivers")))
        fak_json_set(row, "waivers", fak_json_clone(fak_json_get(result, "waivers")));
    if (!first->combination && !first->repeat)
        fak_json_set(row, "failed_units", fak_json_clone(fak_json_get(first_row, "failed_units")));
    return row;
}

static void complete_path(cJSON *message, const char *folder, const char *rung)
{
    FAK_AUTO char *text =
        cJSON_IsString(message) ? with_full_paths(message->valuestring, folder, rung) : NULL;
    if (text)
        cJSON_SetValuestring(message, text);
}

static cJSON *results_with_full_paths(const cJSON *stored, const char *folder)
{
    cJSON *results = fak_json_clone(stored);
    for (cJSON *result = results->child; result; result = result->next) {
        complete_path(fak_json_edit(result, "reason"), folder, result->string);
        FAK_EACH (note, fak_json_get(result, "notes"))
            complete_path((cJSON *)note, folder, result->string);
        FAK_EACH (check, fak_json_get(result, "checks"))
            complete_path(fak_json_edit((cJSON *)check, "detail"), folder, result->string);
    }
    return results;
}

/* A rung that only ranks others rests on what the first of those measured. */
static cJSON *measured_by(const struct record *record, const struct plan_rung *rung,
                          const cJSON *result, const cJSON *earlier)
{
    PLAN_EACH (need, *rung->arms ? NULL : rung->needs)
        if (fak_json_lists(rung->gathers, need->id))
            return fak_json_clone(fak_json_get(fak_json_get(earlier, need->name), "measured"));
    return what_was_measured(record, rung, result);
}

struct overview overview_of(const struct record *stored, const cJSON *final_check,
                            const char *folder)
{
    FAK_AUTO_JSON cJSON *results = folder ? results_with_full_paths(stored->results, folder) : NULL;
    struct record copy = *stored;
    const struct record *record = &copy;
    copy.results = folder ? results : stored->results;
    struct overview overview = {fak_json_clone(final_check), fak_json("{}")};
    FAK_AUTO_JSON cJSON *rows = fak_json("[]");
    PLAN_EACH (rung, record->plan.rungs) {
        if (fak_json_get(overview.results, rung->name))
            continue;
        cJSON *result = rung->combination || rung->repeat ? result_of_instances(record, rung)
                                                          : result_to_show(record, rung->id);
        fak_json_push(
            rows, row_of_instances(
                      rung, fak_json_at(fak_json_get(final_check, "rungs"), rung->index), result));
        const cJSON *plugin = fak_json_get(fak_json_get(record->seals, rung->id), "plugin");
        FAK_AUTO_JSON cJSON *context =
            fak_json("{about?: %s, measured: %p}", fak_json_text(plugin, "summary"),
                     measured_by(record, rung, result, overview.results));
        fak_json_merge(result, context);
        fak_json_set(overview.results, rung->name, result);
    }
    if (record->plan.has_instances)
        fak_json_set(overview.final_check, "rungs", FAK_TAKE(rows));
    return overview;
}

void overview_free(struct overview *overview)
{
    cJSON_Delete(overview->final_check);
    cJSON_Delete(overview->results);
}
