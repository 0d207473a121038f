#include "core/plan/deferred.h"

void deferred_add_literal(struct fak_text *out, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '{' && out->size && out->bytes[out->size - 1] == '$')
            fak_text_put(out, "{$}");
        fak_text_add(out, &bytes[i], 1);
    }
}

void deferred_add(struct fak_text *out, const char *deferred)
{
    size_t first = *deferred == '{'; /* it must not open a reference with a "$" before it */
    deferred_add_literal(out, deferred, first);
    fak_text_put(out, deferred + first);
}

static char *resolve_text(const char *text, const cJSON *bindings)
{
    struct fak_text out = {0};
    for (const char *open, *close; (open = strstr(text, "${")) && (close = strchr(open, '}'));) {
        FAK_AUTO char *name = fak_copy_bytes(open + 2, (size_t)(close - open) - 2);
        const char *value = fak_equal(name, "$") ? "$" : fak_json_text(bindings, name);
        fak_text_add(&out, text, (size_t)((value ? open : close + 1) - text));
        fak_text_put(&out, value ? value : "");
        text = close + 1;
    }
    fak_text_put(&out, text);
    return fak_text_take(&out);
}

cJSON *deferred_resolve(const cJSON *json, const cJSON *bindings)
{
    if (cJSON_IsString(json)) {
        FAK_AUTO char *text = resolve_text(json->valuestring, bindings);
        return fak_json("%s", text);
    }
    if (!fak_json_first(json))
        return fak_json_clone(json);
    cJSON *copy = cJSON_IsArray(json) ? fak_json("[]") : fak_json("{}");
    FAK_EACH (item, json) {
        if (cJSON_IsArray(json))
            fak_json_push(copy, deferred_resolve(item, bindings));
        else
            fak_json_set(copy, item->string, deferred_resolve(item, bindings));
    }
    return copy;
}

bool deferred_mentions(const cJSON *json, const char *name)
{
    FAK_AUTO char *text = fak_json_compact(json);
    FAK_AUTO char *reference = fak_format("${%s}", name);
    return strstr(text, reference) != NULL;
}
