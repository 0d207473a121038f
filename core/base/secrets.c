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

bool is_credential_name(const char *name)
{
    for (const char *const *word = FAK_LIST("key", "token", "secret", "auth", "password", "cookie",
                                            "credential", "signature", "jwt");
         *word; word++)
        if (strcasestr(name, *word))
            return true;
    return strcasecmp(name, "sig") == 0 || strcasecmp(name, "code") == 0;
}

const cJSON *secrets_list(void)
{
    return secrets;
}

void secrets_forget(void)
{
    cJSON_Delete(FAK_TAKE(secrets));
}

bool secrets_mask(struct fak_text *text, enum secret_floor floor)
{
    size_t size = text->size;
    FAK_EACH (secret, secrets)
        if (strlen(secret->valuestring) >= floor)
            fak_text_replace(text, secret->valuestring, "***");
    return text->size != size;
}

static bool is_json(const char *text, size_t size)
{
    FAK_AUTO_JSON cJSON *json = fak_json_parse_lossy(text, size, NULL);
    return cJSON_IsObject(json) || cJSON_IsArray(json);
}

static void mask_but_for_numbers(struct fak_text *text, const char *secret)
{
    struct fak_text out = {0};
    size_t length = strlen(secret);
    bool is_document = is_json(text->bytes, text->size);
    for (const char *at = text->bytes, *last = at + text->size; at < last;) {
        const char *newline = memchr(at, '\n', (size_t)(last - at)),
                   *end = newline ? newline + 1 : last;
        bool json = is_document || is_json(at, (size_t)(end - at)), quoted = false;
        while (at < end) {
            bool found = (quoted || !json) && strncmp(at, secret, length) == 0;
            size_t size = found ? length : json && *at == '\\' ? 2 : 1;
            quoted ^= *at == '"';
            fak_text_add(&out, found ? "***" : at, found ? 3 : size);
            at += size;
        }
    }
    fak_text_free(text);
    *text = out;
}

bool secrets_mask_data(struct fak_text *text)
{
    size_t size = text->size;
    FAK_EACH (item, size ? secrets : NULL) {
        const char *secret = item->valuestring;
        if (strlen(secret) < SECRET_IN_DATA ||
            !memmem(text->bytes, text->size, secret, strlen(secret)))
            continue;
        if (secret[strspn(secret, "0123456789.+-eE")])
            fak_text_replace(text, secret, "***");
        else
            mask_but_for_numbers(text, secret);
    }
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
