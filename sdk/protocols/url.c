#include "fakrun/url.h"

#include <ctype.h>
#include <curl/curl.h>

#include "fakrun/chat.h"
#include "fakrun/query.h"

const char *fak_url_path(const char *url)
{
    const char *scheme_end = strstr(url, "://");
    return strchrnul(scheme_end ? scheme_end + 3 : url, '/');
}

static bool check(const char *url, char **error)
{
    if (strncasecmp(url, "http://", 7) != 0 && strncasecmp(url, "https://", 8) != 0)
        return fak_fail(error, "it must start with http:// or https://");
    if (memchr(url, '@', (size_t)(fak_url_path(url) - url)))
        return fak_fail(error, "it holds a password, which would be stored with the results; "
                               "give a key through an environment variable instead");
    if (strpbrk(url, "?#"))
        return fak_fail(error, "routes are appended to it, so it can't have a ? or # part");
    CURLU *parsed = curl_url();
    CURLUcode code = curl_url_set(parsed, CURLUPART_URL, url, 0);
    curl_url_cleanup(parsed);
    return code == CURLUE_OK || fak_fail(error, "%s", curl_url_strerror(code));
}

static bool cut_suffix(struct fak_text *base, const char *suffix)
{
    bool present = fak_ends_with(fak_url_path(base->bytes), suffix);
    if (present)
        fak_text_cut(base, base->size - strlen(suffix));
    return present;
}

/* Azure gives the version in the query. */
static bool names_a_version(const char *path)
{
    if (strstr(path, "/openai/deployments/"))
        return true;
    for (; (path = strstr(path, "/v")); path++)
        if (isdigit((unsigned char)path[2]))
            return true;
    return false;
}

char *fak_url_base(const char *url, char **error)
{
    if (!check(url, error))
        return NULL;
    FAK_AUTO_TEXT struct fak_text base = {0};
    fak_text_put(&base, url);
    while (cut_suffix(&base, "/") || cut_suffix(&base, FAK_CHAT_ROUTE))
        continue;
    if (fak_ends_with(base.bytes, "/completions")) {
        fak_fail(error, "raw completions skip the chat template and can't be compared with chat; "
                        "give the base, which ends in /v1");
        return NULL;
    }
    while (fak_ends_with(base.bytes, "/v1/v1"))
        cut_suffix(&base, "/v1");
    if (!names_a_version(fak_url_path(base.bytes)))
        fak_text_put(&base, "/v1");
    return fak_text_take(&base);
}

/* Databricks and SageMaker take every protocol at "/invocations". */
static void cut_route(struct fak_text *path, struct fak_address *address)
{
    for (const struct fak_protocol *const *protocol = fak_protocols; *protocol; protocol++) {
        if (cut_suffix(path, (*protocol)->route)) {
            address->protocol = (*protocol)->name;
            address->route = fak_copy((*protocol)->route);
            return;
        }
    }
    address->route = cut_suffix(path, "/invocations") ? fak_copy("/invocations") : NULL;
}

bool fak_url_split(const char *url, struct fak_address *address, char **error)
{
    const char *mark = strchrnul(url, '?');
    *address = (struct fak_address){.query = *mark && mark[1] ? fak_copy(mark + 1) : NULL};
    for (const char *at = mark; *at; at++)
        if (!isgraph((unsigned char)*at) || *at == '#')
            return fak_fail(error, "its query has a space, a # or another character that must be "
                                   "written as %%XX");
    FAK_AUTO_TEXT struct fak_text path = {0};
    fak_text_add(&path, url, (size_t)(mark - url));
    if (!check(fak_text_string(&path), error))
        return false;
    while (cut_suffix(&path, "/"))
        continue;
    cut_route(&path, address);
    address->base = fak_url_base(path.bytes, error);
    if (address->base && address->route && !names_a_version(fak_url_path(path.bytes))) {
        address->usual_base = address->base;
        address->base = fak_text_take(&path);
    }
    return address->base != NULL;
}

void fak_address_free(struct fak_address *address)
{
    free(address->base);
    free(address->route);
    free(address->query);
    free(address->usual_base);
}

char *fak_url_beside(const char *base, const char *route)
{
    size_t root_size = strlen(base) - (fak_ends_with(base, "/v1") ? strlen("/v1") : 0);
    return fak_format("%.*s%s", (int)root_size, base, route);
}

static char *part_of(CURLU *parsed, CURLUPart which)
{
    char *part = NULL;
    curl_url_get(parsed, which, &part, 0);
    char *copy = fak_copy(part);
    curl_free(part);
    return copy;
}

char *fak_url_redirected(const char *url, const char *location)
{
    CURLU *parsed = curl_url();
    curl_url_set(parsed, CURLUPART_URL, url, 0);
    FAK_AUTO char *from = part_of(parsed, CURLUPART_HOST);
    bool is_url = curl_url_set(parsed, CURLUPART_URL, location, 0) == CURLUE_OK;
    FAK_AUTO char *to = part_of(parsed, CURLUPART_HOST);
    char *target =
        is_url && from && to && strcasecmp(from, to) == 0 ? part_of(parsed, CURLUPART_URL) : NULL;
    curl_url_cleanup(parsed);
    return target;
}
