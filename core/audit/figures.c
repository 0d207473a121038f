/* Wording is not format. A later version may word things differently and report more, so a file of
 * an earlier one is compared by its figures: numbers, booleans and one-word texts such as a status.
 * A stored figure that the evidence no longer gives is a correction. Any other difference may be
 * wording or an edit, so the file is named as not checked. */
#include "core/audit/audit.h"
#include "fakrun/csv.h"
#include "fakrun/display.h"

struct comparison {
    struct audit *audit;
    const char *rung, *file;
};

static void correct(const struct comparison *comparison, const char *figure, const cJSON *stored,
                    const cJSON *fresh)
{
    if (!fak_json_equal(stored, fresh))
        fak_json_push(comparison->audit->corrections,
                      fak_json("{rung: %s, file: %s, figure: %s, stored: %p, corrected: %p}",
                               comparison->rung, comparison->file, figure, fak_json_clone(stored),
                               fak_json_clone(fresh)));
}

static bool holds_a_number(const cJSON *json)
{
    FAK_EACH (item, json)
        if (holds_a_number(item))
            return true;
    return cJSON_IsNumber(json) || cJSON_IsBool(json);
}

static bool is_one_word(const cJSON *json)
{
    const char *text = cJSON_GetStringValue(json);
    return text && *text && !strchr(text, ' ');
}

static void compare_value(const struct comparison *comparison, const char *path,
                          const cJSON *stored, const cJSON *fresh);

/* An item is paired with the first unpaired one of its name. Items without one go in order. */
static void compare_items(const struct comparison *comparison, const char *path,
                          const cJSON *stored, const cJSON *fresh)
{
    FAK_AUTO_JSON cJSON *unpaired = fak_json_clone(fresh);
    size_t index = 0;
    FAK_EACH (item, stored) {
        FAK_AUTO char *name = item_name(item);
        cJSON *twin = unpaired->child;
        for (; twin; twin = twin->next) {
            FAK_AUTO char *other = item_name(twin);
            if (fak_equal(name, other))
                break;
        }
        FAK_AUTO char *inner = item_path(path, item, index++);
        if (!cJSON_IsString(item) || cJSON_IsNumber(twin)) /* not a note, or a file's name */
            compare_value(comparison, inner, item, twin);
        cJSON_Delete(cJSON_DetachItemViaPointer(unpaired, twin));
    }
}

static void compare_value(const struct comparison *comparison, const char *path,
                          const cJSON *stored, const cJSON *fresh)
{
    if (cJSON_IsNull(stored) || fak_json_equal(stored, fresh))
        return;
    if (cJSON_IsArray(stored) && cJSON_IsArray(fresh)) {
        compare_items(comparison, path, stored, fresh);
    } else if (cJSON_IsObject(stored) && cJSON_IsObject(fresh)) {
        FAK_EACH (member, stored) {
            FAK_AUTO char *inner = fak_format("%s%s%s", path, *path ? "." : "", member->string);
            if (!fak_equal(member->string, "headline")) /* it only says where a figure is shown */
                compare_value(comparison, inner, member, fak_json_get(fresh, member->string));
        }
    } else if (holds_a_number(stored) || holds_a_number(fresh) || is_one_word(fresh) ||
               (is_one_word(stored) && !fresh)) {
        correct(comparison, *path ? path : "the whole file", stored, fresh);
    }
}

static cJSON *cell_value(const char *cell)
{
    FAK_AUTO_JSON cJSON *number = fak_json_from(cell);
    return cJSON_IsNumber(number) ? FAK_TAKE(number) : fak_json("%s", *cell ? cell : NULL);
}

/* [{column: value}], or NULL if it is no CSV. A column without a title of its own has its place. */
static cJSON *table_of(const char *text)
{
    FAK_AUTO_JSON cJSON *rows = fak_csv_read(text, ',', NULL);
    const cJSON *header = fak_json_first(rows);
    cJSON *table = rows ? fak_json("[]") : NULL;
    for (const cJSON *row = header ? header->next : NULL; row; row = row->next) {
        cJSON *values = fak_json("{}");
        FAK_EACH (cell, fak_json_get(row, "cells")) {
            size_t column = fak_json_size(values);
            const char *title =
                cJSON_GetStringValue(fak_json_at(fak_json_get(header, "cells"), column));
            FAK_AUTO char *key = title && !cJSON_GetObjectItemCaseSensitive(values, title)
                                     ? fak_copy(title)
                                     : fak_format("column %zu", column + 1);
            cJSON_AddItemToObject(values, key, cell_value(cell->valuestring));
        }
        fak_json_push(table, values);
    }
    return table;
}

static void name_if_unexplained(const struct comparison *comparison, const cJSON *stored,
                                const cJSON *fresh)
{
    bool explained = fak_json_equal(stored, fresh);
    FAK_EACH (correction, comparison->audit->corrections)
        explained |= fak_equal(fak_json_text(correction, "file"), comparison->file);
    fak_json_push_unique(comparison->audit->not_checked, explained ? NULL : comparison->file);
}

void compare_figures(struct audit *audit, const char *rung, const char *file, const char *fresh)
{
    cJSON *(*parse)(const char *) = fak_ends_with(file, ".csv")    ? table_of
                                    : fak_ends_with(file, ".json") ? fak_json_from
                                                                   : NULL;
    FAK_AUTO_JSON cJSON *now = parse && fresh ? parse(fresh) : NULL;
    FAK_AUTO_TEXT struct fak_text text = {0};
    if (!now) {
        fak_json_push_unique(audit->not_checked, file);
    } else if (audit_read(audit, file, &text)) {
        FAK_AUTO_JSON cJSON *then =
            strlen(fak_text_string(&text)) == text.size ? parse(fak_text_string(&text)) : NULL;
        struct comparison comparison = {audit, rung, file};
        compare_value(&comparison, "", then, now);
        name_if_unexplained(&comparison, then, now);
    }
}

static cJSON *waived_in(const cJSON *result)
{
    cJSON *ids = fak_json("[]");
    FAK_EACH (waiver, fak_json_get(result, "waivers"))
        fak_json_push_unique(ids, fak_json_text(waiver, "id"));
    return ids;
}

static void name_new_failures(const struct comparison *comparison, const cJSON *stored,
                              const cJSON *fresh)
{
    FAK_EACH (check, fresh) {
        bool told = fak_json_true(check, "ok");
        FAK_EACH (earlier, stored)
            told |= fak_equal(fak_json_text(earlier, "id"), fak_json_text(check, "id"));
        FAK_AUTO char *figure = fak_format("checks[%s].ok", fak_json_words(check, "id"));
        if (!told)
            correct(comparison, figure, NULL, fak_json_get(check, "ok"));
    }
}

void compare_result(struct audit *audit, const char *rung, const char *file, const cJSON *stored,
                    const cJSON *fresh)
{
    struct comparison comparison = {audit, rung, file};
    for (const char *const *key = FAK_LIST("status", "evidence", "format", "rung", "plugin",
                                           "run_id", "attempts", "identity");
         *key; key++)
        correct(&comparison, *key, fak_json_get(stored, *key), fak_json_get(fresh, *key));
    const char *const *parts =
        FAK_LIST("value", "unit", "ci95", "n", "evidence", "quotable", "lower_bound");
    FAK_EACH (metric, fak_json_get(stored, "metrics")) {
        FAK_AUTO char *title = fak_metric_title(metric);
        const cJSON *again = result_metric(fresh, title);
        FAK_AUTO_JSON cJSON *then = fak_json_pick(metric, parts);
        FAK_AUTO_JSON cJSON *now = again ? fak_json_pick(again, parts) : NULL;
        correct(&comparison, title, then, now);
        FAK_AUTO char *place = fak_format("%s.measured_in", title);
        if (again && fak_json_get(metric, "measured_in")) /* an earlier version may not say */
            correct(&comparison, place, fak_json_get(metric, "measured_in"),
                    fak_json_get(again, "measured_in"));
    }
    compare_value(&comparison, "checks", fak_json_get(stored, "checks"),
                  fak_json_get(fresh, "checks"));
    name_new_failures(&comparison, fak_json_get(stored, "checks"), fak_json_get(fresh, "checks"));
    FAK_AUTO_JSON cJSON *waived = waived_in(stored);
    FAK_AUTO_JSON cJSON *waived_now = waived_in(fresh);
    correct(&comparison, "waivers", waived, waived_now);
    name_if_unexplained(&comparison, stored, fresh);
}
