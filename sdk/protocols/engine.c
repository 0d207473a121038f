/* The pages that an engine serves beside its model. */
#include <fnmatch.h>

#include "fakrun/chat.h"
#include "fakrun/query.h"
#include "fakrun/url.h"

#define DEFAULT_TAG ":latest"

struct fak_access fak_arm_access(const struct fak_arm *arm)
{
    return (struct fak_access){FAK_ARM_KEY(arm, api_key_header) ? NULL : arm->api_key, arm->proxy,
                               arm->ca_file, FAK_ARM_KEY(arm, headers)};
}

struct fak_access fak_arm_access_to(const struct fak_arm *arm, const char *url)
{
    size_t origin_size = (size_t)(fak_url_path(arm->url) - arm->url);
    if (strncmp(url, arm->url, origin_size) == 0 && url + origin_size == fak_url_path(url))
        return fak_arm_access(arm);
    return (struct fak_access){.proxy = arm->proxy, .ca_file = arm->ca_file};
}

char *fak_arm_url(const struct fak_arm *arm, const char *route)
{
    if (FAK_ARM_KEY(arm, request_url) && fak_equal(route, fak_protocol_of(arm)->route))
        return fak_copy(arm->request_url);
    const char *query = FAK_ARM_KEY(arm, query);
    return fak_format("%s%s%s%s", arm->url, route, query ? "?" : "", fak_or(query, ""));
}

struct fak_page fak_models_get(const struct fak_arm *arm, double timeout_s)
{
    FAK_AUTO char *url = fak_arm_url(arm, "/models");
    return fak_http_get(url, fak_arm_access(arm), timeout_s);
}

cJSON *fak_models_parse(const struct fak_page *page)
{
    FAK_AUTO_JSON cJSON *list = fak_json_parse_lossy(page->body.bytes, page->body.size, NULL);
    const cJSON *entries = fak_json_get(list, "data");
    return page->status == 200 && cJSON_IsArray(entries) ? fak_json_clone(entries) : NULL;
}

static size_t untagged_size(const char *model)
{
    return strlen(model) - (fak_ends_with(model, DEFAULT_TAG) ? strlen(DEFAULT_TAG) : 0);
}

bool fak_is_same_model(const char *a, const char *b)
{
    return a && b && untagged_size(a) == untagged_size(b) && strncmp(a, b, untagged_size(a)) == 0;
}

const cJSON *fak_models_find(const cJSON *models, const char *id)
{
    const cJSON *tagged = NULL, *wildcard = NULL;
    FAK_EACH (entry, id ? models : NULL) {
        const char *listed = fak_json_words(entry, "id");
        if (fak_equal(listed, id))
            return entry;
        tagged = fak_is_same_model(listed, id) ? entry : tagged;
        wildcard = strchr(listed, '*') && fnmatch(listed, id, 0) == 0 ? entry : wildcard;
    }
    return tagged ? tagged : wildcard;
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
