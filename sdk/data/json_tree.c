#include <math.h>

#include "fakrun/json.h"

const cJSON *fak_json_get(const cJSON *object, const char *key)
{
    FAK_EACH (member, object && (object->type & cJSON_Object) ? object : NULL)
        if (fak_equal(member->string, key))
            return (member->type & cJSON_NULL) ? NULL : member;
    return NULL;
}

cJSON *fak_json_edit(cJSON *object, const char *key)
{
    return (cJSON *)fak_json_get(object, key);
}

const cJSON *fak_json_first(const cJSON *container)
{
    return container ? container->child : NULL;
}

const cJSON *fak_json_at(const cJSON *array, size_t index)
{
    FAK_EACH (item, array)
        if (index-- == 0)
            return item;
    return NULL;
}

size_t fak_json_size(const cJSON *container)
{
    return (size_t)cJSON_GetArraySize(container);
}

const char *fak_json_text(const cJSON *object, const char *key)
{
    const cJSON *member = fak_json_get(object, key);
    return member ? member->valuestring : NULL;
}

const char *fak_json_words(const cJSON *object, const char *key)
{
    return fak_or(fak_json_text(object, key), "");
}

double fak_json_number(const cJSON *object, const char *key, double fallback)
{
    const cJSON *member = fak_json_get(object, key);
    return member && cJSON_IsNumber(member) ? member->valuedouble : fallback;
}

int64_t fak_json_integer(const cJSON *object, const char *key, int64_t fallback)
{
    double number = fak_json_number(object, key, NAN);
    return fabs(number) <= 0x1p53 && number == floor(number) ? (int64_t)number : fallback;
}

bool fak_json_true(const cJSON *object, const char *key)
{
    return cJSON_IsTrue(fak_json_get(object, key));
}

bool fak_json_lists(const cJSON *array, const char *string)
{
    FAK_EACH (item, array)
        if (fak_equal(item->valuestring, string))
            return true;
    return false;
}

/* cJSON_Compare lets numbers differ in their last bits, which a verifier must not. */
bool fak_json_equal(const cJSON *a, const cJSON *b)
{
    if (!a || !b)
        return a == b;
    if ((a->type & 0xFF) != (b->type & 0xFF) || fak_json_size(a) != fak_json_size(b))
        return false;
    if (cJSON_IsNumber(a))
        return a->valuedouble == b->valuedouble;
    if (cJSON_IsString(a))
        return fak_equal(a->valuestring, b->valuestring);
    const cJSON *in_step = b->child;
    FAK_EACH (item, a) {
        bool aligned = cJSON_IsArray(a) || fak_equal(item->string, in_step->string);
        if (!fak_json_equal(item,
                            aligned ? in_step : cJSON_GetObjectItemCaseSensitive(b, item->string)))
            return false;
        in_step = in_step->next;
    }
    return true;
}

char *fak_json_spell(const cJSON *json)
{
    const char *string = cJSON_GetStringValue(json);
    return string ? fak_format("%s", string) : fak_json_compact(json);
}

char *fak_json_join(const cJSON *array, const char *separator)
{
    struct fak_text joined = {0};
    FAK_EACH (item, array) {
        FAK_AUTO char *spelled = fak_json_spell(item);
        fak_text_item(&joined, separator, "%s", spelled);
    }
    return fak_text_take(&joined);
}

cJSON *fak_json_clone(const cJSON *json)
{
    return cJSON_Duplicate(json, true);
}

void fak_json_set(cJSON *object, const char *key, cJSON *value)
{
    value = value ? value : cJSON_CreateNull();
    if (cJSON_GetObjectItemCaseSensitive(object, key))
        cJSON_ReplaceItemInObjectCaseSensitive(object, key, value);
    else if (!cJSON_AddItemToObject(object, key, value))
        cJSON_Delete(value);
}

void fak_json_push(cJSON *array, cJSON *value)
{
    value = value ? value : cJSON_CreateNull();
    if (!cJSON_AddItemToArray(array, value))
        cJSON_Delete(value);
}

void fak_json_push_format(cJSON *array, const char *format, ...)
{
    FAK_FORMATTED(text, format);
    fak_json_push(array, cJSON_CreateString(text));
}

void fak_json_merge(cJSON *object, const cJSON *from)
{
    FAK_EACH (member, cJSON_IsObject(from) ? from : NULL)
        fak_json_set(object, member->string, fak_json_clone(member));
}

cJSON *fak_json_pick(const cJSON *object, const char *const *keys)
{
    cJSON *picked = fak_json("{}");
    for (; *keys; keys++)
        if (fak_json_get(object, *keys))
            fak_json_set(picked, *keys, fak_json_clone(fak_json_get(object, *keys)));
    return picked;
}

void fak_json_remove(cJSON *object, const char *key)
{
    cJSON_DeleteItemFromObjectCaseSensitive(cJSON_IsObject(object) ? object : NULL, key);
}

void fak_json_push_unique(cJSON *array, const char *string)
{
    if (string && !fak_json_lists(array, string))
        fak_json_push(array, cJSON_CreateString(string));
}

void fak_json_free_variable(cJSON **json)
{
    cJSON_Delete(*json);
    *json = NULL;
}

double fak_json_number_at(const cJSON *array, size_t index)
{
    return cJSON_GetNumberValue(fak_json_at(array, index));
}

void fak_json_count(cJSON *object, const char *key)
{
    fak_json_set(object, key, fak_json("%g", fak_json_number(object, key, 0) + 1));
}

const char **fak_json_argv(const cJSON *array)
{
    const char **words = fak_alloc(fak_json_size(array) + 1, sizeof *words), **next = words;
    FAK_EACH (word, array)
        *next++ = word->valuestring;
    return words;
}
