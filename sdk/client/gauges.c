/* What a metrics page says of this moment: each rank's state, and the GPUs' energy. */
#include <math.h>

#include "fakrun/counters.h"
#include "sdk/client/prometheus.h"

enum {
    MOST_RANKS = 1024, /* of one page */
};

enum combining {
    COUNTER, /* its lines add up, and so do the series of one field */
    GAUGE,   /* each worker of a rank may repeat it, so the highest line counts */
    SHARE,   /* and of these, the highest series too */
};

static const struct {
    const char *series, *field;
    enum combining combining;
} known[] = {
    {"vllm:num_requests_waiting", "waiting", GAUGE},
    {"sglang:num_queue_reqs", "waiting", GAUGE},
    {"sglang:num_prefill_bootstrap_queue_reqs", "waiting", GAUGE},
    {"sglang:num_prefill_inflight_queue_reqs", "waiting", GAUGE},
    {"sglang:num_decode_prealloc_queue_reqs", "waiting", GAUGE},
    {"sglang:num_decode_transfer_queue_reqs", "waiting", GAUGE},
    {"llamacpp:requests_deferred", "waiting", GAUGE},
    {"vllm:num_requests_running", "running", GAUGE},
    {"sglang:num_running_reqs", "running", GAUGE},
    {"llamacpp:requests_processing", "running", GAUGE},
    {"vllm:kv_cache_usage_perc", "kv_usage", SHARE},
    {"vllm:gpu_cache_usage_perc", "kv_usage", SHARE},
    {"sglang:token_usage", "kv_usage", SHARE},
    {"llamacpp:kv_cache_usage_ratio", "kv_usage", SHARE},
    {"vllm:num_preemptions_total", "preemptions"},
    {"sglang:num_retracted_requests_total", "preemptions"},
    {"vllm:prefix_cache_hits_total", "cache_hits"},
    {"sglang:cached_tokens_total", "cache_hits"},
    {"vllm:prefix_cache_queries_total", "cache_queries"},
    {"sglang:prompt_tokens_total", "cache_queries"},
    {"vllm:request_success_total", "requests"},
    {"sglang:num_requests_total", "requests"},
    {"vllm:cache_config_info", "block_size", SHARE},
    {"sglang:page_size", "block_size", SHARE},
};

struct rank {
    double number; /* -1 for the lines that name none */
    double values[FAK_COUNT(known)];
};

struct ranks {
    struct rank *items;
    size_t count;
};

static double number_in(const struct metric_line *line, const char *label, double otherwise)
{
    FAK_AUTO char *text = fak_line_label(line, label);
    double number;
    return text && fak_parse_number(text, &number) && number >= 0 ? number : otherwise;
}

static struct rank *rank_of(struct ranks *ranks, const struct metric_line *line)
{
    double number = number_in(line, "engine", number_in(line, "dp_rank", -1));
    for (size_t i = 0; i < ranks->count; i++)
        if (ranks->items[i].number == number)
            return &ranks->items[i];
    if (ranks->count == MOST_RANKS)
        return NULL;
    struct rank *rank = FAK_PUSH(ranks->items, ranks->count);
    rank->number = number;
    for (size_t i = 0; i < FAK_COUNT(known); i++)
        rank->values[i] = NAN;
    return rank;
}

static cJSON *state_of(const struct rank *rank)
{
    cJSON *state = fak_json("{rank?: %g}", rank->number < 0 ? NAN : rank->number);
    for (size_t i = 0; i < FAK_COUNT(known); i++) {
        double value = rank->values[i], before = fak_json_number(state, known[i].field, 0);
        if (!isnan(value))
            fak_json_set(
                state, known[i].field,
                fak_json("%g", known[i].combining == SHARE ? fmax(before, value) : before + value));
    }
    return state;
}

cJSON *fak_ranks_parse(const char *page)
{
    struct ranks ranks = {0};
    for (struct metric_line line; fak_line_next(&page, &line);) {
        for (size_t i = 0; i < FAK_COUNT(known); i++) {
            struct rank *rank = fak_line_is(&line, known[i].series) ? rank_of(&ranks, &line) : NULL;
            if (!rank)
                continue;
            double value = fak_ends_with(known[i].series, "_info")
                               ? number_in(&line, known[i].field, NAN)
                               : line.value;
            rank->values[i] = known[i].combining == COUNTER ? fmax(rank->values[i], 0) + value
                                                            : fmax(rank->values[i], value);
        }
    }
    cJSON *states = fak_json("[]");
    for (size_t i = 0; i < ranks.count; i++)
        fak_json_push(states, state_of(&ranks.items[i]));
    free(ranks.items);
    if (ranks.count == 2 &&
        !(fak_json_get(states->child, "rank") && fak_json_get(states->child->next, "rank"))) {
        fak_json_merge(states->child, states->child->next); /* the unnamed lines are its own */
        cJSON_DeleteItemFromArray(states, 1);
    }
    return states;
}

/* A GPU has a line for each of its partitions and pods, and each tells of all of it. */
static cJSON *sum_over_gpus(const char *page, const char *series, const char *field, double scale)
{
    FAK_AUTO_JSON cJSON *gpus = fak_json("[]");
    FAK_AUTO_JSON cJSON *each = fak_json("[]");
    double sum = 0;
    for (struct metric_line line; fak_line_next(&page, &line);) {
        if (!fak_line_is(&line, series) || fak_json_size(gpus) == MOST_RANKS)
            continue;
        FAK_AUTO char *uuid = fak_line_label(&line, "UUID");
        FAK_AUTO char *index = fak_line_label(&line, "gpu");
        FAK_AUTO char *host = fak_line_label(&line, "Hostname");
        FAK_AUTO char *gpu =
            fak_format("%s %s %s", fak_or(uuid, ""), fak_or(index, ""), fak_or(host, ""));
        if (fak_json_lists(gpus, gpu))
            continue;
        sum += line.value;
        fak_json_push(each, fak_json("%g", line.value));
        fak_json_push(gpus, fak_json("%s", gpu));
    }
    if (!gpus->child)
        return NULL;
    cJSON *reading =
        fak_json("{gpus: %zu, names: %p, each?: %p}", fak_json_size(gpus), fak_json_clone(gpus),
                 fak_equal(field, "joules") ? FAK_TAKE(each) : NULL);
    fak_json_set(reading, field, fak_json("%g", sum / scale));
    return reading;
}

cJSON *fak_meter_parse(const char *page)
{
    if (!strstr(page, "DCGM_FI_"))
        return NULL;
    cJSON *energy = sum_over_gpus(page, "DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION", "joules", 1000);
    return energy ? energy : sum_over_gpus(page, "DCGM_FI_DEV_POWER_USAGE", "watts", 1);
}

bool fak_is_meter_page(const char *text)
{
    FAK_AUTO_JSON cJSON *ranks = strstr(text, "DCGM_FI_") ? fak_ranks_parse(text) : NULL;
    return ranks && !ranks->child;
}
