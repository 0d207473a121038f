#include "core/record/audit.h"
#include "core/record/tree.h"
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

static char *short_form(const cJSON *value)
{
    FAK_AUTO char *text = value ? fak_json_compact(value) : fak_copy("nothing");
    return fak_format("%.*s%s", LONGEST_VALUE, text, strlen(text) > LONGEST_VALUE ? "..." : "");
}

/* An item of a list is named for what it is, where it says so. */
static char *item_path(const char *path, const cJSON *item, size_t index)
{
    FAK_AUTO char *name =
        fak_json_text(item, "name")
            ? fak_metric_title(item)
            : fak_copy(fak_or(fak_json_text(item, "id"), fak_or(fak_json_text(item, "rung"), "")));
    return *name ? fak_format("%s[%s]", path, name) : fak_format("%s[%zu]", path, index);
}

static void compare_at(cJSON *problems, const char *file, const char *path, const cJSON *stored,
                       const cJSON *recomputed)
{
    if (fak_json_equal(stored, recomputed))
        return;
    if (cJSON_IsObject(stored) && cJSON_IsObject(recomputed)) {
        FAK_AUTO_JSON cJSON *keys = fak_json_clone(recomputed);
        fak_json_merge(keys, stored);
        FAK_EACH (key, keys) {
            FAK_AUTO char *inner = fak_format("%s%s%s", path, *path ? "." : "", key->string);
            compare_at(problems, file, inner, cJSON_GetObjectItemCaseSensitive(stored, key->string),
                       cJSON_GetObjectItemCaseSensitive(recomputed, key->string));
        }
    } else if (cJSON_IsArray(stored) && cJSON_IsArray(recomputed)) {
        const cJSON *a = fak_json_first(stored), *b = fak_json_first(recomputed);
        for (size_t index = 0; a || b; index++, a = a ? a->next : NULL, b = b ? b->next : NULL) {
            FAK_AUTO char *inner = item_path(path, b ? b : a, index);
            compare_at(problems, file, inner, a, b);
        }
    } else {
        FAK_AUTO char *said = short_form(stored);
        FAK_AUTO char *found = short_form(recomputed);
        problem(problems, file, path, "holds %s, but the evidence gives %s", said, found);
    }
}

void compare_json(cJSON *problems, const char *file, const cJSON *stored, const cJSON *recomputed)
{
    compare_at(problems, file, "", stored, recomputed);
}

void compare_files(cJSON *problems, const char *prefix, const cJSON *actual, const cJSON *expected,
                   const char *authority)
{
    if (fak_json_equal(actual, expected))
        return;
    FAK_EACH (file, cJSON_IsObject(expected) ? expected : NULL) {
        FAK_AUTO char *name = fak_format("%s%s", prefix, file->string);
        const char *hash = fak_json_text(actual, file->string);
        if (!hash)
            problem(problems, name, NULL, "is missing, though %s lists it", authority);
        else if (fak_equal(hash, NOT_A_FILE))
            problem(problems, name, NULL, "is " NOT_A_FILE);
        else if (!fak_equal(hash, file->valuestring))
            problem(problems, name, NULL, "differs from what %s gives", authority);
    }
    FAK_EACH (file, actual) {
        FAK_AUTO char *name = fak_format("%s%s", prefix, file->string);
        if (!fak_json_get(expected, file->string))
            problem(problems, name, NULL, "is there, though %s does not list it", authority);
    }
}
