#include <math.h>
#include <stdio.h>

#include "fakrun/json.h"

struct pattern {
    const char *whole, *at;
    va_list arguments;
};

static cJSON *build_value(struct pattern *pattern);

/* Templates are literals in the source, so a bad one is a bug that any test of its line shows. */
static _Noreturn void reject(const struct pattern *pattern)
{
    fprintf(stderr, "fak_json: bad template at \"%s\" in \"%s\"\n", pattern->at, pattern->whole);
    abort();
}

static bool accept(struct pattern *pattern, const char *token)
{
    pattern->at += strspn(pattern->at, " ");
    if (!fak_starts_with(pattern->at, token))
        return false;
    pattern->at += strlen(token);
    return true;
}

static char *read_until(struct pattern *pattern, const char *ends)
{
    size_t size = strcspn(pattern->at, ends);
    pattern->at += size;
    return fak_copy_bytes(pattern->at - size, size);
}

static cJSON *build_argument(struct pattern *pattern)
{
    if (accept(pattern, "s")) {
        const char *string = va_arg(pattern->arguments, const char *);
        return string ? cJSON_CreateString(string) : cJSON_CreateNull();
    }
    if (accept(pattern, "p")) {
        cJSON *tree = va_arg(pattern->arguments, cJSON *);
        return tree ? tree : cJSON_CreateNull();
    }
    if (accept(pattern, "g")) {
        double number = va_arg(pattern->arguments, double);
        return isfinite(number) ? cJSON_CreateNumber(number) : cJSON_CreateNull();
    }
    if (accept(pattern, "i"))
        return cJSON_CreateBool(va_arg(pattern->arguments, int));
    if (accept(pattern, "d"))
        return cJSON_CreateNumber(va_arg(pattern->arguments, int));
    if (accept(pattern, "ld"))
        return cJSON_CreateNumber((double)va_arg(pattern->arguments, long));
    if (accept(pattern, "lld"))
        return cJSON_CreateNumber((double)va_arg(pattern->arguments, long long));
    if (accept(pattern, "zu"))
        return cJSON_CreateNumber((double)va_arg(pattern->arguments, size_t));
    reject(pattern);
}

static cJSON *build_object(struct pattern *pattern)
{
    cJSON *object = cJSON_CreateObject();
    while (!accept(pattern, "}")) {
        FAK_AUTO char *key = read_until(pattern, "?:");
        bool optional = accept(pattern, "?");
        if (!accept(pattern, ":"))
            reject(pattern);
        cJSON *value = build_value(pattern);
        if (optional && cJSON_IsNull(value))
            cJSON_Delete(value);
        else
            cJSON_AddItemToObject(object, key, value);
        accept(pattern, ",");
    }
    return object;
}

static cJSON *build_value(struct pattern *pattern)
{
    if (accept(pattern, "%"))
        return build_argument(pattern);
    if (accept(pattern, "{"))
        return build_object(pattern);
    if (accept(pattern, "[")) {
        cJSON *array = cJSON_CreateArray();
        for (; !accept(pattern, "]"); accept(pattern, ","))
            cJSON_AddItemToArray(array, build_value(pattern));
        return array;
    }
    bool quoted = accept(pattern, "'");
    FAK_AUTO char *literal = read_until(pattern, quoted ? "'" : ",]} ");
    cJSON *value = quoted ? cJSON_CreateString(literal) : cJSON_Parse(literal);
    if (!value || (quoted && !accept(pattern, "'")))
        reject(pattern);
    return value;
}

cJSON *fak_json(const char *text, ...)
{
    struct pattern pattern = {.whole = text, .at = text};
    va_start(pattern.arguments, text);
    cJSON *json = build_value(&pattern);
    va_end(pattern.arguments);
    if (!json || *pattern.at)
        reject(&pattern);
    return json;
}
