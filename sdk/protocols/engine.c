/* The pages that an engine serves beside its model. */
#include "fakrun/chat.h"
#include "fakrun/url.h"

struct fak_access fak_arm_access(const struct fak_arm *arm)
{
    return (struct fak_access){arm->api_key, arm->proxy, arm->ca_file};
}

struct fak_page fak_models_get(const struct fak_arm *arm, double timeout_s)
{
    FAK_AUTO char *url = fak_format("%s/models", arm->url);
    return fak_http_get(url, fak_arm_access(arm), timeout_s);
}

cJSON *fak_models_parse(const struct fak_page *page)
{
    FAK_AUTO_JSON cJSON *list = fak_json_parse_lossy(page->body.bytes, page->body.size, NULL);
    const cJSON *entries = fak_json_get(list, "data");
    return page->status == 200 && cJSON_IsArray(entries) ? fak_json_clone(entries) : NULL;
}

const cJSON *fak_models_find(const cJSON *models, const char *id)
{
    FAK_EACH (entry, models)
        if (fak_equal(fak_json_text(entry, "id"), id))
            return entry;
    return NULL;
}

char *fak_engine_version(const struct fak_arm *arm, double timeout_s)
{
    FAK_AUTO char *url = fak_url_beside(arm->url, "/version");
    FAK_AUTO_PAGE struct fak_page page = fak_http_get(url, fak_arm_access(arm), timeout_s);
    FAK_AUTO_JSON cJSON *answer = page.status == 200 ? fak_json_from(page.body.bytes) : NULL;
    return fak_copy(fak_json_text(answer, "version"));
}

bool fak_cache_was_reset(int status, const struct fak_text *body)
{
    FAK_AUTO_JSON cJSON *reply = fak_json_from(body->bytes);
    bool partly = status == 206; /* a router's answer when some or all of its engines refused */
    return status / 100 == 2 && !partly && !cJSON_IsFalse(fak_json_get(reply, "success"));
}
