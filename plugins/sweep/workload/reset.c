/* Empties the prefix cache of every engine behind an arm, or says why it did not. */
#include "fakrun/url.h"
#include "plugins/sweep/workload/point.h"

#define RESET_TIMEOUT_S 60.0
#define LOOK_TIMEOUT_S 10.0
#define SGLANG_ROUTE "/flush_cache"
#define START_SERIES "\nprocess_start_time_seconds"

enum {
    LOOKS = 6 /* at one metrics page, to see whether different processes answer */
};

/* Returns the route that worked, or NULL. vLLM's exists in its development mode only. */
static const char *reset_at(const struct fak_arm *arm, const char *base)
{
    static const char *const routes[] = {"/reset_prefix_cache", SGLANG_ROUTE};
    for (size_t i = 0; i < FAK_COUNT(routes); i++) {
        FAK_AUTO char *url = fak_url_beside(base, routes[i]);
        FAK_AUTO_PAGE struct fak_page page =
            fak_http_post(url, fak_arm_access_to(arm, url), RESET_TIMEOUT_S);
        if (fak_cache_was_reset(page.status, &page.body))
            return routes[i];
    }
    return NULL;
}

/* The base URL of each engine whose page is among the arm's metrics_urls. */
static cJSON *engines_of(const struct fak_arm *arm)
{
    cJSON *bases = fak_json("[]");
    for (const char *const *entry = arm->metrics_urls; *entry; entry++) {
        const char *url = fak_metrics_url(*entry, NULL);
        FAK_AUTO_PAGE struct fak_page page =
            arm->metrics_urls[1] ? fak_http_get(url, fak_arm_access_to(arm, url), LOOK_TIMEOUT_S)
                                 : (struct fak_page){0};
        if (fak_is_meter_page(fak_text_string(&page.body)))
            continue;
        const char *end = fak_ends_with(url, "/metrics") ? strrchr(url, '/') : fak_url_path(url);
        FAK_AUTO char *base = fak_format("%.*s/v1", (int)(end - url), url);
        fak_json_push_unique(bases, base);
    }
    return bases;
}

static struct fak_page look_at(const struct fak_arm *arm, const char *route)
{
    FAK_AUTO char *url = fak_url_beside(arm->url, route);
    return fak_http_get(url, fak_arm_access(arm), LOOK_TIMEOUT_S);
}

/* The routers of vLLM and SGLang list their engines. */
static size_t engines_listed(const struct fak_arm *arm)
{
    FAK_AUTO_PAGE struct fak_page page = look_at(arm, "/workers");
    FAK_AUTO_JSON cJSON *list = page.status == 200 ? fak_json_from(page.body.bytes) : NULL;
    return fak_json_size(fak_json_get(list, "workers"));
}

/* Any other balancer shows in pages that come from processes with different starts. */
static size_t engines_seen(const struct fak_arm *arm)
{
    FAK_AUTO_JSON cJSON *starts = fak_json("[]");
    for (int look = 0; look < LOOKS; look++) {
        FAK_AUTO_PAGE struct fak_page page = look_at(arm, "/metrics");
        FAK_AUTO char *lines = fak_format("\n%s", fak_text_string(&page.body));
        const char *line = strstr(lines, START_SERIES);
        if (!line)
            break;
        FAK_AUTO char *start = fak_copy_bytes(line, 1 + strcspn(line + 1, "\n"));
        fak_json_push_unique(starts, start);
    }
    return fak_json_size(starts);
}

static bool reset_each(const struct fak_arm *arm, const cJSON *engines, char **shortfall)
{
    size_t done = 0, count = fak_json_size(engines);
    FAK_EACH (base, engines)
        done += reset_at(arm, base->valuestring) != NULL;
    if (!done && reset_at(arm, arm->url))
        *shortfall =
            fak_format("the cache was reset through the arm's URL alone, which may not have "
                       "reached all %zu engines in metrics_urls",
                       count);
    else if (done && done < count)
        *shortfall = fak_format("only %zu of the %zu engines in metrics_urls reset their caches",
                                done, count);
    return done == count;
}

bool caches_reset(const struct fak_arm *arm, char **shortfall)
{
    FAK_AUTO_JSON cJSON *engines = engines_of(arm);
    size_t listed = engines_listed(arm), named = fak_json_size(engines);
    if (named > 1 && named >= listed)
        return reset_each(arm, engines, shortfall);
    const char *route = reset_at(arm, arm->url);
    if (listed > 1 && fak_equal(route, SGLANG_ROUTE)) /* a router sends this one to every engine */
        return true;
    size_t replicas = listed > 1 || !route ? listed : engines_seen(arm);
    if (replicas > 1)
        *shortfall =
            fak_format("the cache was not reset: at least %zu engines stand behind the "
                       "arm's URL, and a reset reaches one at most; name each in metrics_urls",
                       replicas);
    return route && replicas <= 1;
}
