#include "fakrun/counters.h"

#include <math.h>

#include "fakrun/chat.h"
#include "fakrun/url.h"

#define SCRAPE_TIMEOUT_S 10.0
#define POSITION "position=\""
#define MOST_POSITIONS 64
#define LEAST_COUNTED 0.95
#define MOST_COUNTED 1e30 /* so that no sum overflows */

enum {
    MOST_REDIRECTS = 3,
    FURTHER_LOOKS = 5, /* at a page, to see whether replicas answer in turn */
};

/* Whole names, because a counter's `_created` sibling holds a timestamp. Routers and collectors
 * write `_` for the colon. */
static const struct {
    const char *series, *counter, *label;
} known[] = {
    {"vllm:generation_tokens_total", "generated_tokens"},
    {"sglang:generation_tokens_total", "generated_tokens"},
    {"llamacpp:tokens_predicted_total", "generated_tokens"},
    {"vllm:prompt_tokens_total", "prompt_tokens"},
    {"sglang:prompt_tokens_total", "prompt_tokens"},
    {"vllm:request_success_total", "requests"},
    {"sglang:num_requests_total", "requests"},
    {"sglang:spec_verify_calls_total", "verify_calls"},
    {"process_start_time_seconds", "started"},
    {"vllm:prefix_cache_queries_total", "cache_queries"},
    {"vllm:prefix_cache_hits_total", "cache_hits"},
    {"vllm:spec_decode_num_drafts_total", "drafts"},
    {"vllm:spec_decode_num_draft_tokens_total", "draft_tokens"},
    {"vllm:spec_decode_num_accepted_tokens_total", "accepted_tokens"},
    {"vllm:spec_decode_num_verified_tokens_total", "verified_tokens"},
    {"vllm:spec_decode_num_accepted_tokens_per_pos_total", NULL, POSITION},
    {"vllm:prompt_tokens_by_source_total", "computed_tokens", "source=\"local_compute\""},
    {"vllm:prompt_tokens_by_source_total", "transferred_tokens", "source=\"external_kv_transfer\""},
    {"vllm:external_prefix_cache_queries_total", "external_queries"},
    {"vllm:external_prefix_cache_hits_total", "external_hits"},
};

/* A label's value may hold braces, spaces and escaped quotes. */
static const char *past_labels(const char *at)
{
    if (*at != '{')
        return at;
    for (bool quoted = false; *at && (quoted || *at != '}'); at++) {
        quoted ^= *at == '"';
        at += *at == '\\' && at[1];
    }
    return *at ? at + 1 : at;
}

static bool is_named(const char *name, size_t size, const char *series)
{
    for (size_t i = 0; i < size; i++)
        if (name[i] != series[i] && !(name[i] == '_' && series[i] == ':'))
            return false;
    return !series[size];
}

/* NULL for a position that no draft has. */
static char *counter_for(const char *counter, const char *line)
{
    size_t position = counter ? 0 : strtoul(strstr(line, POSITION) + strlen(POSITION), NULL, 10);
    return counter || position >= MOST_POSITIONS ? fak_copy(counter)
                                                 : fak_format(FAK_ACCEPTED_AT, position);
}

cJSON *fak_counters_parse(const char *text)
{
    FAK_AUTO char *copy = fak_copy(text);
    char *page = copy;
    cJSON *counters = fak_json("{}");
    for (char *line; (line = strsep(&page, "\n"));) {
        line += strspn(line, " \t");
        size_t name_size = strcspn(line, "{ \t");
        for (size_t i = 0; i < FAK_COUNT(known); i++) {
            if (!is_named(line, name_size, known[i].series) ||
                (known[i].label && !strstr(line, known[i].label)))
                continue;
            const char *figure = past_labels(line + name_size + strspn(line + name_size, " \t"));
            char *end;
            double value = strtod(figure, &end);
            FAK_AUTO char *name = counter_for(known[i].counter, line);
            if (name && end > figure && value >= 0 && value <= MOST_COUNTED)
                fak_json_set(counters, name,
                             fak_json("%g", fak_json_number(counters, name, 0) + value));
        }
    }
    return counters;
}

static cJSON *scrape(const struct fak_arm *arm, const char *url, int redirects)
{
    FAK_AUTO_PAGE struct fak_page page =
        fak_http_get(url, fak_arm_access_to(arm, url), SCRAPE_TIMEOUT_S);
    FAK_AUTO char *target = page.status / 100 == 3 && page.location && redirects < MOST_REDIRECTS
                                ? fak_url_redirected(url, page.location)
                                : NULL;
    if (target)
        return scrape(arm, target, redirects + 1);
    return page.status == 200 && !page.error ? fak_counters_parse(page.body.bytes) : NULL;
}

/* One server's counters never fall, and it has one start. */
static bool has_replicas(const struct fak_arm *arm, const char *url, const cJSON *counters)
{
    double total = 0;
    FAK_EACH (counter, counters)
        total += counter->valuedouble;
    FAK_AUTO_JSON cJSON *latest = fak_json_clone(counters);
    for (int look = 0; look < FURTHER_LOOKS && total > 0; look++) {
        cJSON *next = scrape(arm, url, 0);
        bool differs =
            next && !fak_json_equal(fak_json_get(latest, "started"), fak_json_get(next, "started"));
        FAK_EACH (counter, next)
            differs |= counter->valuedouble < fak_json_number(latest, counter->string, 0);
        cJSON_Delete(latest);
        latest = next;
        if (differs || !next)
            return differs;
    }
    return false;
}

cJSON *fak_counters_read(const struct fak_arm *arm)
{
    cJSON *pages = fak_json("[]");
    for (const char *const *entry = arm->metrics_urls; *entry; entry++) {
        size_t role_size = fak_starts_with(*entry, "http") ? 0 : strcspn(*entry, "=");
        FAK_AUTO char *role = role_size ? fak_copy_bytes(*entry, role_size) : NULL;
        const char *url = *entry + role_size + !!role;
        cJSON *counters = scrape(arm, url, 0);
        cJSON *replicas = has_replicas(arm, url, counters) ? fak_json("true") : NULL;
        fak_json_push(
            pages, fak_json("{role: %s, counters: %p, replicas?: %p}", role, counters, replicas));
    }
    return pages;
}

double fak_counters_rise(const cJSON *before, const cJSON *after, const char *counter,
                         const char *role)
{
    double rise = NAN;
    const cJSON *earlier = fak_json_first(before);
    FAK_EACH (page, after) {
        const cJSON *then = fak_json_get(earlier, "counters"),
                    *now = fak_json_get(page, "counters");
        bool replicas = fak_json_true(earlier, "replicas") || fak_json_true(page, "replicas");
        earlier = earlier ? earlier->next : NULL;
        if (fak_json_get(page, "role") && !fak_equal(fak_json_text(page, "role"), role))
            continue;
        if (!then || !now || replicas)
            return NAN;
        if (fak_json_get(now, counter)) /* some series appear only with their first request */
            rise = (isnan(rise) ? 0 : rise) + fak_json_number(now, counter, 0) -
                   fak_json_number(then, counter, 0);
    }
    return rise;
}

bool fak_counters_have_replicas(const cJSON *pages)
{
    FAK_EACH (page, pages)
        if (fak_json_true(page, "replicas"))
            return true;
    return false;
}

bool fak_counters_undercount(const cJSON *before, const cJSON *after, double tokens,
                             double requests)
{
    double rise = fak_counters_rise(before, after, "generated_tokens", "decode");
    double counted = fak_counters_rise(before, after, "requests", "decode");
    /* Some engines leave each request's first token out. */
    return (rise >= 0 && rise < LEAST_COUNTED * tokens - requests) ||
           (counted >= 0 && counted < LEAST_COUNTED * requests);
}
