#include "core/audit/audit.h"
#include "core/base/tree.h"
#include "fakrun/display.h"

enum {
    LONGEST_VALUE = 120
};

void problem(cJSON *problems, const char *file, const char *field, const char *format, ...)
{
    FAK_FORMATTED(text, format);
    fak_json_push(problems, fak_json("{file: %s, field?: %s, problem: %s}", file,
                                     fak_is_empty(field) ? NULL : field, text));
}

char *problem_text(const cJSON *problem)
{
    const char *field = fak_json_words(problem, "field");
    return fak_format("%s: %s%s%s", fak_json_words(problem, "file"), field, *field ? " " : "",
                      fak_json_words(problem, "problem"));
}

static char *short_form(const cJSON *value)
{
    FAK_AUTO char *text = value ? fak_json_compact(value) : fak_copy("nothing");
    return fak_format("%.*s%s", LONGEST_VALUE, text, strlen(text) > LONGEST_VALUE ? "..." : "");
}

char *item_name(const cJSON *item)
{
    return fak_json_text(item, "name")
               ? fak_metric_title(item)
               : fak_copy(fak_or(fak_json_text(item, "id"), fak_json_words(item, "rung")));
}

char *item_path(const char *list, const cJSON *item, size_t index)
{
    FAK_AUTO char *name = item_name(item);
    return *name ? fak_format("%s[%s]", list, name) : fak_format("%s[%zu]", list, index);
}

void compare_json(cJSON *problems, const char *file, const char *field, const cJSON *stored,
                  const cJSON *expected, const char *authority)
{
    if (fak_json_equal(stored, expected))
        return;
    if (cJSON_IsObject(stored) && cJSON_IsObject(expected)) {
        FAK_AUTO_JSON cJSON *keys = fak_json_clone(expected);
        fak_json_merge(keys, stored);
        FAK_EACH (key, keys) {
            const char *name = key->string;
            FAK_AUTO char *inner = fak_format("%s%s%s", field, *field ? "." : "", name);
            compare_json(problems, file, inner, cJSON_GetObjectItemCaseSensitive(stored, name),
                         cJSON_GetObjectItemCaseSensitive(expected, name), authority);
        }
    } else if (cJSON_IsArray(stored) && cJSON_IsArray(expected)) {
        const cJSON *a = fak_json_first(stored), *b = fak_json_first(expected);
        for (size_t index = 0; a || b; index++, a = a ? a->next : NULL, b = b ? b->next : NULL) {
            FAK_AUTO char *inner = item_path(field, b ? b : a, index);
            compare_json(problems, file, inner, a, b, authority);
        }
    } else {
        FAK_AUTO char *said = short_form(stored);
        FAK_AUTO char *found = short_form(expected);
        problem(problems, file, field, "holds %s, but %s gives %s", said, authority, found);
    }
}

void compare_files(cJSON *problems, const char *prefix, const cJSON *actual, const cJSON *expected,
                   const char *authority)
{
    FAK_AUTO const cJSON **present = tree_sorted(actual);
    FAK_AUTO const cJSON **listed = tree_sorted(expected);
    for (const cJSON **a = present, **b = listed; *a || *b;) {
        int order = !*a ? 1 : !*b ? -1 : strcmp((*a)->string, (*b)->string);
        FAK_AUTO char *name = fak_format("%s%s", prefix, (order < 0 ? *a : *b)->string);
        if (order < 0)
            problem(problems, name, NULL, "is there, though %s does not list it", authority);
        else if (order > 0)
            problem(problems, name, NULL, "is missing, though %s lists it", authority);
        else if (fak_equal((*a)->valuestring, NOT_A_FILE))
            problem(problems, name, NULL, "is " NOT_A_FILE);
        else if (!fak_equal((*a)->valuestring, (*b)->valuestring))
            problem(problems, name, NULL, "differs from what %s gives", authority);
        a += order <= 0;
        b += order >= 0;
    }
}
