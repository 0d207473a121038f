/* The id of a combination holds its values, or a hash that a guess would match. So a combination
 * with a withheld value gets the id of what stands for it. */
#include <ctype.h>

#include "core/manifest/matrix.h"
#include "core/tools/publish/publish.h"

cJSON *new_ids_for(const struct plan *plan, const cJSON *redactions)
{
    cJSON *new_ids = fak_json("{}");
    PLAN_EACH (rung, plan->rungs) {
        if (!rung->combination || !rung->matrix || fak_json_get(new_ids, rung->combination))
            continue;
        FAK_AUTO_JSON cJSON *labels = fak_json_clone(rung->matrix);
        redact_json(redactions, labels);
        FAK_AUTO char *id = combination_id(labels);
        if (!fak_json_equal(labels, rung->matrix))
            fak_json_set(new_ids, rung->combination, fak_json("%s", id));
    }
    return new_ids;
}

static bool is_end_of_combination(const char *at)
{
    bool is_repeat = fak_starts_with(at, "--r") && isdigit((unsigned char)at[3]);
    return is_repeat || !(isalnum((unsigned char)*at) || *at == '-' || *at == '_');
}

static const cJSON *new_id_at(const cJSON *new_ids, const char *at)
{
    FAK_EACH (id, new_ids)
        if (fak_starts_with(at, id->string) && is_end_of_combination(at + strlen(id->string)))
            return id;
    return NULL;
}

void rename_in_text(const cJSON *new_ids, struct fak_text *text)
{
    const char *copied = fak_text_string(text), *end = copied + text->size;
    struct fak_text out = {0};
    for (const char *at = copied; new_ids->child && (at = strstr(at, "--"));) {
        const cJSON *id = new_id_at(new_ids, at += 2);
        if (!id)
            continue;
        fak_text_add(&out, copied, (size_t)(at - copied));
        fak_text_put(&out, id->valuestring);
        copied = at += strlen(id->string);
    }
    if (!out.size)
        return;
    fak_text_add(&out, copied, (size_t)(end - copied));
    fak_text_free(text);
    *text = out;
}

static void rename_in_string(const cJSON *new_ids, char **string)
{
    FAK_AUTO_TEXT struct fak_text text = {0};
    if (!*string || !strstr(*string, "--"))
        return;
    fak_text_put(&text, *string);
    rename_in_text(new_ids, &text);
    free(*string);
    *string = fak_text_take(&text);
}

void rename_in_json(const cJSON *new_ids, cJSON *json)
{
    for (cJSON *item = json->child; item; item = item->next)
        rename_in_json(new_ids, item);
    const char *whole = fak_is_one_of(json->string, FAK_LIST("combination", "saw_combination"))
                            ? fak_json_text(new_ids, json->valuestring)
                            : NULL;
    if (whole)
        cJSON_SetValuestring(json, whole);
    else
        rename_in_string(new_ids, &json->valuestring);
    rename_in_string(new_ids, &json->string);
}
