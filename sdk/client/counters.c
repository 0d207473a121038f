#include "fakrun/counters.h"

#include <math.h>

#include "sdk/client/prometheus.h"

#define MOST_POSITIONS 64
#define LEAST_COUNTED 0.95

enum {
    FURTHER_LOOKS = 5, /* at a page, to see whether replicas answer in turn */
};

/* Whole names, because a counter's `_created` sibling holds a timestamp. */
static const struct {
    const char *series, *counter, *source;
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
    {"vllm:spec_decode_num_accepted_tokens_per_pos_total"},
    {"vllm:prompt_tokens_by_source_total", "computed_tokens", "local_compute"},
    {"vllm:prompt_tokens_by_source_total", "transferred_tokens", "external_kv_transfer"},
    {"vllm:external_prefix_cache_queries_total", "external_queries"},
    {"vllm:external_prefix_cache_hits_total", "external_hits"},
};

/* NULL if the line has other labels, or a position that no draft has. */
static char *counter_for(size_t row, const struct metric_line *line)
{
    const char *counter = known[row].counter, *source = known[row].source;
    FAK_AUTO char *label =
        counter && !source ? NULL : fak_line_label(line, source ? "source" : "position");
    if (counter)
        return !source || fak_equal(label, source) ? fak_copy(counter) : NULL;
    size_t position = label ? strtoul(label, NULL, 10) : MOST_POSITIONS;
    return position < MOST_POSITIONS ? fak_format(FAK_ACCEPTED_AT, position) : NULL;
}

cJSON *fak_counters_parse(const char *text)
{
    cJSON *counters = fak_json("{}");
    for (struct metric_line line; text && fak_line_next(&text, &line);) {
        for (size_t i = 0; i < FAK_COUNT(known); i++) {
            FAK_AUTO char *name =
                fak_line_is(&line, known[i].series) ? counter_for(i, &line) : NULL;
            if (name)
                fak_json_set(counters, name,
                             fak_json("%g", fak_json_number(counters, name, 0) + line.value));
        }
    }
    return counters;
}

/* A power meter's process is no engine, so its start says nothing. */
static cJSON *scrape(const struct fak_arm *arm, const char *url)
{
    FAK_AUTO char *place = fak_copy(url);
    FAK_AUTO char *page = fak_scrape(arm, &place);
    cJSON *counters = page ? fak_counters_parse(page) : NULL;
    if (counters && fak_is_meter_page(page))
        fak_json_remove(counters, "started");
    return counters;
}

const char *fak_metrics_url(const char *entry, char **role)
{
    size_t role_size = fak_starts_with(entry, "http") ? 0 : strcspn(entry, "=");
    if (role)
        *role = role_size ? fak_copy_bytes(entry, role_size) : NULL;
    return entry + role_size + (role_size && entry[role_size]);
}

/* One server's counters never fall, and it has one start. */
static bool has_replicas(const struct fak_arm *arm, const char *url, const cJSON *counters)
{
    double total = 0;
    FAK_EACH (counter, counters)
        total += counter->valuedouble;
    FAK_AUTO_JSON cJSON *latest = fak_json_clone(counters);
    for (int look = 0; look < FURTHER_LOOKS && total > 0; look++) {
        cJSON *next = scrape(arm, url);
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
        FAK_AUTO char *role = NULL;
        const char *url = fak_metrics_url(*entry, &role);
        cJSON *counters = scrape(arm, url);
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
