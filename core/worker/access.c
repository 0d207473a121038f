/* An arm's URL, headers and request keys, as a plugin is given them. */
#include "core/worker/worker.h"
#include "fakrun/chat.h"
#include "fakrun/query.h"
#include "fakrun/url.h"

const char *const *kept_list(const cJSON *texts)
{
    const char **list = fak_json_first(texts) ? fak_json_argv(texts) : NULL;
    for (const char **text = list; text && *text; text++)
        *text = worker_keep(fak_copy(*text));
    return list ? (const char *const *)worker_keep((char *)list) : NULL;
}

/* libcurl takes "Name;" for an empty value. */
static const char *const *header_lines(const struct fak_arm *arm, const cJSON *headers)
{
    FAK_AUTO_JSON cJSON *lines = fak_json("[]");
    const char *key_header =
        arm->api_key_header ? arm->api_key_header : fak_protocol_of(arm)->key_header;
    FAK_EACH (header, headers) {
        FAK_AUTO char *value = fak_json_spell(header);
        fak_json_push_format(lines, *value ? "%s: %s" : "%s;%s", header->string, value);
        key_header = key_header && strcasecmp(key_header, header->string) == 0 ? NULL : key_header;
    }
    if (key_header && !fak_is_empty(arm->api_key))
        fak_json_push_format(lines, "%s: %.*s", key_header, (int)strcspn(arm->api_key, "\r\n"),
                             arm->api_key);
    return kept_list(lines);
}

/* Earlier releases put /v1 into every path that had no version. Such a URL still works if the
 * server has its models under /v1, and nothing at the path as it is written. */
static bool means_usual_base(const struct fak_arm *arm, const struct fak_address *address)
{
    if (!address->usual_base || !address->protocol || address->query || arm->started)
        return address->usual_base && address->protocol && !address->query;
    FAK_AUTO char *models = fak_format("%s/models", address->usual_base);
    FAK_AUTO char *written = fak_format("%s%s", address->base, address->route);
    FAK_AUTO_PAGE struct fak_page list = fak_http_get(models, fak_arm_access(arm), PROBE_TIMEOUT_S);
    if (list.status != 200)
        return false;
    FAK_AUTO_PAGE struct fak_page page =
        fak_http_post(written, fak_arm_access(arm), PROBE_TIMEOUT_S);
    if (page.status != 404)
        return false;
    FAK_AUTO char *message = fak_format("arm \"%s\" has no route %s, so /v1%s is used", arm->id,
                                        address->route, address->route);
    worker_send("say", fak_json("%s", message));
    return true;
}

bool access_read(struct fak_arm *arm, const cJSON *keys, const char *url, int port,
                 struct failure *failure)
{
    FAK_AUTO char *error = NULL;
    FAK_AUTO char *number = fak_format("%d", port);
    FAK_AUTO_TEXT struct fak_text filled = {0};
    fak_text_put(&filled, url);
    fak_text_replace(&filled, "@PORT@", number);
    FAK_AUTO_ADDRESS struct fak_address address;
    if (!fak_url_split(filled.bytes, &address, &error))
        return failure_set(failure, "the URL of arm \"%s\" won't do: %s", arm->id, error);
    arm->protocol = fak_or(fak_json_text(keys, "protocol"), fak_protocol_of(NULL)->name);
    arm->api_key_header = fak_json_text(keys, "api_key_header");
    arm->headers = header_lines(arm, fak_json_get(keys, "headers"));
    arm->session_headers = kept_list(fak_json_get(keys, "session_header"));
    arm->omit = kept_list(fak_json_get(keys, "omit"));
    arm->max_tokens_field = fak_json_text(keys, "max_tokens_field");
    arm->url =
        worker_keep(fak_copy(means_usual_base(arm, &address) ? address.usual_base : address.base));
    arm->query = address.query ? worker_keep(fak_copy(address.query)) : arm->query;
    arm->request_url =
        worker_keep(fak_arm_url(arm, fak_or(address.route, fak_protocol_of(arm)->route)));
    return true;
}
