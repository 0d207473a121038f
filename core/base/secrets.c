#include "core/base/secrets.h"

static cJSON *secrets; /* longest first, so that one that holds another is masked whole */

static void add_form(const char *form)
{
    if (strlen(form) < SECRET_IN_LOGS || fak_json_lists(secrets, form))
        return;
    cJSON *sorted = fak_json("[]");
    FAK_EACH (other, secrets) {
        if (strlen(other->valuestring) < strlen(form))
            fak_json_push_unique(sorted, form);
        fak_json_push(sorted, fak_json_clone(other));
    }
    fak_json_push_unique(sorted, form);
    cJSON_Delete(secrets);
    secrets = sorted;
}

void secrets_add(const char *secret)
{
    if (fak_is_empty(secret))
        return;
    FAK_AUTO char *first_line = fak_copy_bytes(secret, strcspn(secret, "\r\n"));
    FAK_AUTO_TEXT struct fak_text quoted = {0};
    fak_json_write_string(&quoted, secret, strlen(secret));
    fak_text_cut(&quoted, quoted.size - 1);
    add_form(secret);
    add_form(first_line);
    add_form(quoted.bytes + 1);
}

const cJSON *secrets_list(void)
{
    return secrets;
}

bool secrets_mask(struct fak_text *text, enum secret_floor floor)
{
    size_t size = text->size;
    FAK_EACH (secret, secrets)
        if (strlen(secret->valuestring) >= floor)
            fak_text_replace(text, secret->valuestring, "***");
    return text->size != size;
}

void secrets_mask_json(cJSON *json)
{
    if (!secrets)
        return;
    for (cJSON *item = json->child; item; item = item->next)
        secrets_mask_json(item);
    FAK_AUTO_TEXT struct fak_text text = {0};
    fak_text_put(&text, fak_or(json->valuestring, ""));
    if (secrets_mask(&text, SECRET_IN_DATA))
        cJSON_SetValuestring(json, text.bytes);
}

size_t secrets_unfinished(const struct fak_text *text)
{
    size_t longest = 0;
    FAK_EACH (secret, secrets)
        for (size_t size = longest + 1; size < strlen(secret->valuestring) && size <= text->size;
             size++)
            if (memcmp(text->bytes + text->size - size, secret->valuestring, size) == 0)
                longest = size;
    return longest;
}
