#include "core/launch/kubernetes/pods.h"

#include <ctype.h>
#include <unistd.h>

#include "fakrun/file.h"
#include "fakrun/transfer.h"

#define ACCOUNT_FOLDER "/var/run/secrets/kubernetes.io/serviceaccount"
#define API_TIMEOUT_S 20.0

enum {
    PODS_IN_A_PAGE = 100,
    MOST_PAGES = 100,
    TRIES = 3,
    RETRY_US = 500000,
    ACCOUNT_FILE_MAX_BYTES = 1 << 16,
};

bool pods_can_be_listed(void)
{
    return !fak_is_empty(getenv("KUBERNETES_SERVICE_HOST"));
}

static char *account_path(const char *name)
{
    return fak_format("%s/%s", fak_or(getenv("FAKRUN_SERVICE_ACCOUNT"), ACCOUNT_FOLDER), name);
}

static char *account_line(const char *name, char **error)
{
    FAK_AUTO char *path = account_path(name);
    FAK_AUTO char *cause = NULL;
    FAK_AUTO_TEXT struct fak_text text = {0};
    if (!fak_file_read(path, ACCOUNT_FILE_MAX_BYTES, &text, &cause))
        return FAK_FAIL_NULL(error, "%s; mount the token of this pod's service account", cause);
    return fak_copy_bytes(fak_text_string(&text), strcspn(fak_text_string(&text), "\r\n"));
}

static char *url_host(const char *address)
{
    return fak_format(strchr(address, ':') ? "[%s]" : "%s", address);
}

static void put_encoded(struct fak_text *url, const char *before, const char *text)
{
    fak_text_put(url, before);
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        fak_text_printf(url, isalnum(*at) || *at == '-' ? "%c" : "%%%02X", *at);
}

static char *page_url(const char *namespace, const char *selector, const char *resume_at)
{
    FAK_AUTO char *host = url_host(fak_or(getenv("KUBERNETES_SERVICE_HOST"), ""));
    struct fak_text url = {0};
    fak_text_printf(&url, "https://%s:%s", host, fak_or(getenv("KUBERNETES_SERVICE_PORT"), "443"));
    put_encoded(&url, "/api/v1/namespaces/", namespace);
    put_encoded(&url, "/pods?labelSelector=", selector);
    fak_text_printf(&url, "&limit=%d", PODS_IN_A_PAGE);
    if (*resume_at)
        put_encoded(&url, "&continue=", resume_at);
    return fak_text_take(&url);
}

/* The token is read each time, because the kubelet renews it during a long run. */
static cJSON *ask(const char *url, char **error)
{
    FAK_AUTO char *authority = account_path("ca.crt");
    FAK_AUTO char *token = account_line("token", error);
    for (int tries = 1; token; tries++, usleep(RETRY_US)) {
        FAK_AUTO_PAGE struct fak_page page = fak_http_get(
            url, (struct fak_access){.api_key = token, .ca_file = authority}, API_TIMEOUT_S);
        if ((page.error || page.status == 429 || page.status >= 500) && tries < TRIES)
            continue;
        if (page.error)
            return FAK_FAIL_NULL(error, "the API server can't be reached: %s", page.error);
        FAK_AUTO_JSON cJSON *reply = fak_json_from(page.body.bytes);
        if (page.status == 200 && fak_equal(fak_json_text(reply, "kind"), "PodList"))
            return FAK_TAKE(reply);
        return FAK_FAIL_NULL(error, "the API server answered HTTP %d: %s%s", page.status,
                             fak_or(fak_json_text(reply, "message"), "no list of pods"),
                             page.status == 403 ? "; give the service account a Role to list pods"
                                                : "");
    }
    return NULL;
}

static const char *fault_of(const cJSON *pod)
{
    const cJSON *status = fak_json_get(pod, "status");
    if (fak_json_get(fak_json_get(pod, "metadata"), "deletionTimestamp"))
        return "being deleted";
    if (!fak_equal(fak_json_text(status, "phase"), "Running"))
        return fak_or(fak_json_text(status, "phase"), "Pending");
    if (fak_is_empty(fak_json_text(status, "podIP")))
        return "without an address";
    FAK_EACH (condition, fak_json_get(status, "conditions"))
        if (fak_equal(fak_json_text(condition, "type"), "Ready") &&
            fak_equal(fak_json_text(condition, "status"), "True"))
            return NULL;
    return "not ready";
}

/* Readiness is left out, since a probe may time out under the very load that is measured. A sidecar
 * is listed among the init containers. */
static char *life_of(const cJSON *pod)
{
    const cJSON *status = fak_json_get(pod, "status"), *metadata = fak_json_get(pod, "metadata");
    struct fak_text life = {0};
    fak_text_printf(&life, "%s %s %s %s", fak_json_words(metadata, "uid"),
                    fak_json_words(metadata, "deletionTimestamp"), fak_json_words(status, "phase"),
                    fak_json_words(status, "podIP"));
    for (const char *const *key = FAK_LIST("containerStatuses", "initContainerStatuses"); *key;
         key++)
        FAK_EACH (container, fak_json_get(status, *key))
            fak_text_printf(&life, " %g %s", fak_json_number(container, "restartCount", 0),
                            fak_json_get(fak_json_get(container, "state"), "running") ? "up" : "-");
    return fak_text_take(&life);
}

static cJSON *describe(const cJSON *pod)
{
    FAK_AUTO char *host = url_host(fak_json_words(fak_json_get(pod, "status"), "podIP"));
    FAK_AUTO char *life = life_of(pod);
    return fak_json("{name: %s, host: %s, life: %s, fault?: %s}",
                    fak_json_words(fak_json_get(pod, "metadata"), "name"), host, life,
                    fault_of(pod));
}

cJSON *pods_list(const char *selector, char **error)
{
    FAK_AUTO char *namespace = account_line("namespace", error);
    FAK_AUTO_JSON cJSON *pods = fak_json("[]");
    FAK_AUTO char *resume_at = fak_copy("");
    if (!namespace)
        return NULL;
    for (int pages = 0; pages < MOST_PAGES; pages++) {
        FAK_AUTO char *url = page_url(namespace, selector, resume_at);
        FAK_AUTO_JSON cJSON *page = ask(url, error);
        if (!page)
            return NULL;
        FAK_EACH (pod, fak_json_get(page, "items"))
            fak_json_push(pods, describe(pod));
        free(resume_at);
        resume_at = fak_copy(fak_json_words(fak_json_get(page, "metadata"), "continue"));
        if (!*resume_at)
            return FAK_TAKE(pods);
    }
    return FAK_FAIL_NULL(error, "the list has over %d pages; narrow the selector", MOST_PAGES);
}
