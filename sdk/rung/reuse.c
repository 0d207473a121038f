#include "fakrun/reuse.h"

#include <math.h>
#include <unistd.h>

#include "fakrun/clock.h"
#include "fakrun/counters.h"
#include "fakrun/load.h"
#include "fakrun/random.h"
#include "fakrun/steps.h"
#include "fakrun/timing.h"

#define UNIT "live-%s"
#define REQUESTS_FILE "evidence/" UNIT "/requests.jsonl"
#define COUNTERS_FILE "evidence/" UNIT "/counters.json" /* in older evidence only */
#define ERRORS_FILE "private/errors.jsonl"

enum {
    OPENING_WORDS = 8,
    PROBES = 2, /* the opening and one word, twice: the second shows what the template takes */
    GIVE_UP_AFTER = 5,
    ENOUGH_TOKENS = 64, /* for any server's floor on a reply's limit */
    SETTLE_US = 100000, /* an engine counts a request a moment after answering it */
};

struct fak_reuse {
    const struct fak_run *host;
    const struct fak_arm *arm;
    struct fak_http *http;
    char *name, *opening;
    int64_t start_ns, least_limit;
    uint64_t session; /* a workload is one, so that a router keeps it on one cache */
    char *session_token;
    cJSON *counters;     /* the latest reading */
    bool reports_cached; /* a reply has told its cached tokens, so the counters are not needed */
    size_t sent, requests, failures;
};

/* The engine's cache hits since the last reading, or NaN. */
static double count_hits(struct fak_reuse *reuse)
{
    bool counts =
        !isnan(fak_counters_rise(reuse->counters, reuse->counters, "cache_hits", "prefill"));
    if (reuse->reports_cached || (!counts && reuse->sent))
        return NAN;
    usleep(SETTLE_US);
    FAK_AUTO_JSON cJSON *before = reuse->counters;
    reuse->counters = fak_counters_read(reuse->arm);
    return fak_counters_rise(before, reuse->counters, "cache_hits", "prefill");
}

static void ask(struct fak_reuse *reuse, const char *text, size_t words, size_t possible)
{
    const struct fak_run *host = reuse->host;
    const struct fak_part parts[] = {{FAK_USER, {reuse->opening, strlen(reuse->opening)}},
                                     {FAK_USER, {text, strlen(text)}}};
    FAK_AUTO_JSON cJSON *extra = fak_json_from(host->given->text("extra_body"));
    struct fak_query query = {parts,
                              FAK_COUNT(parts),
                              .max_tokens = reuse->least_limit,
                              .session = reuse->session,
                              .session_token = reuse->session_token,
                              .stream = true,
                              .extra = extra,
                              .timeout_s = host->given->number("request_timeout_s")};
    FAK_AUTO_REPLY struct fak_reply reply = fak_query_ask_briefly(
        host, reuse->http, reuse->arm, &query, reuse->sent ? 0 : ENOUGH_TOKENS);
    reuse->least_limit = query.max_tokens;
    if (reply.session_token) {
        free(reuse->session_token);
        reuse->session_token = FAK_TAKE(reply.session_token);
    }
    struct fak_timing timing = fak_timing_of(&reply, reuse->start_ns, 0);
    FAK_AUTO char *file = fak_format(REQUESTS_FILE, reuse->name);
    fak_met(host, reuse->arm, &reply);
    reuse->reports_cached |= reply.cached_tokens != FAK_NONE;
    cJSON *own = fak_json("{words: %zu, possible: %zu, counted_hits?: %g}", words, possible,
                          count_hits(reuse));
    fak_record(host, file, fak_timing_write(&timing, own));
    if (reply.outcome == FAK_OK || reply.outcome == FAK_EMPTY)
        return;
    reuse->failures++;
    fak_record(host, ERRORS_FILE, fak_json("{workload: %s, error: %s}", reuse->name, reply.error));
}

struct fak_reuse *fak_reuse_begin(const struct fak_run *host, const struct fak_arm *arm,
                                  const char *name, size_t requests)
{
    FAK_AUTO char *unit = fak_format(UNIT, name);
    if (host->committed(unit))
        return NULL;
    struct fak_reuse *reuse = fak_alloc(1, sizeof *reuse);
    struct fak_random random = {fak_random_seed()};
    *reuse = (struct fak_reuse){host,
                                arm,
                                fak_http_new(NULL),
                                fak_copy(name),
                                fak_random_words(&random, OPENING_WORDS),
                                fak_now_ns(),
                                .least_limit = 1,
                                .session = fak_random_seed(),
                                .requests = requests};
    for (int i = 0; i < PROBES; i++)
        ask(reuse, i ? " two" : " one", 1, 0);
    return reuse;
}

void fak_reuse_spell(const uint32_t *tokens, size_t count, uint32_t *words)
{
    for (size_t i = 0; i < count; i++)
        words[i] = (uint32_t)fak_random_below(&(struct fak_random){tokens[i]}, FAK_WORD_COUNT);
}

void fak_reuse_send(struct fak_reuse *reuse, const uint32_t *words, size_t count, size_t possible)
{
    FAK_AUTO_TEXT struct fak_text text = {0};
    if (reuse->failures >= GIVE_UP_AFTER)
        return;
    for (size_t i = 0; i < count; i++) {
        fak_text_put(&text, " ");
        fak_text_put(&text, fak_words[words[i] % FAK_WORD_COUNT]);
    }
    reuse->host->progress(reuse->sent++, reuse->requests, "%s to %s", reuse->name, reuse->arm->id);
    ask(reuse, fak_text_string(&text), count, possible);
}

void fak_reuse_end(struct fak_reuse *reuse)
{
    FAK_AUTO char *unit = fak_format(UNIT, reuse->name);
    reuse->host->commit(unit);
    cJSON_Delete(reuse->counters);
    fak_http_free(reuse->http);
    free(reuse->opening);
    free(reuse->session_token);
    free(reuse->name);
    free(reuse);
}

/* A request's cached tokens, from two sources. Each is NaN if it does not tell. */
struct hits {
    double usage, counters;
};

struct reuse_totals {
    struct {
        double words, possible, counted_hits;
    } line; /* the one that is being read */
    size_t seen, answered, reporting;
    double words, possible, prompt_tokens, busy_ms, *ttft_ms;
    double template_tokens; /* in each request, besides the workload's */
    struct hits probe, *hits;
    bool only_totals; /* `hits` has the counters' mean, and not each request's own */
    bool simulated;
};

static const char *add_line(void *context, const struct fak_timing *timing)
{
    struct reuse_totals *totals = context;
    struct hits hits = {timing->cached_tokens, totals->line.counted_hits};
    totals->simulated |= timing->simulated;
    if (++totals->seen <= PROBES) {
        totals->template_tokens = timing->prompt_tokens - 1;
        totals->probe = hits;
    } else if (timing->outcome == FAK_OK || timing->outcome == FAK_EMPTY) {
        totals->hits = fak_grow(totals->hits, totals->answered, sizeof hits);
        totals->hits[totals->answered] = hits;
        *FAK_PUSH(totals->ttft_ms, totals->answered) =
            timing->outcome == FAK_OK ? fak_ttft_ms(timing) : fak_latency_ms(timing);
        totals->busy_ms += fak_latency_ms(timing);
        totals->words += totals->line.words;
        totals->possible += totals->line.possible;
        totals->prompt_tokens += timing->prompt_tokens;
        totals->reporting += !isnan(hits.usage);
    }
    return NULL;
}

/* Older evidence has the counters after each probe and at the end. */
static void add_totals(const struct fak_verify *host, const char *name, struct reuse_totals *totals)
{
    FAK_AUTO char *file = fak_format(COUNTERS_FILE, name);
    FAK_AUTO_JSON cJSON *readings = totals->reporting ? NULL : fak_sealed_json(host->sealed, file);
    const cJSON *probed = fak_json_at(readings, 1);
    if (!readings)
        return;
    totals->only_totals = true;
    totals->probe.counters =
        fak_counters_rise(fak_json_first(readings), probed, "cache_hits", "prefill");
    double total = fak_counters_rise(probed, fak_json_at(readings, 2), "cache_hits", "prefill");
    for (size_t i = 0; i < totals->answered; i++)
        totals->hits[i].counters = total / (double)totals->answered;
}

/* Where no reply tells its cached tokens, the engine's counters may. Some engines leave a zero out
 * of their usage. */
static double cached_in(const struct reuse_totals *totals, struct hits hits)
{
    if (!totals->reporting)
        return hits.counters;
    return isnan(hits.usage) ? 0 : hits.usage;
}

static double cached_total(const struct reuse_totals *totals)
{
    double total = 0;
    for (size_t i = 0; i < totals->answered; i++)
        total += cached_in(totals, totals->hits[i]);
    return total;
}

/* The engine caches whole blocks, so their size divides every count. */
static double block_tokens(const struct reuse_totals *totals)
{
    double divisor = cached_in(totals, totals->probe);
    for (size_t i = 0; i < totals->answered; i++) {
        for (double count = cached_in(totals, totals->hits[i]); count > 0;) {
            double rest = fmod(divisor, count);
            divisor = count;
            count = rest;
        }
    }
    return fmax(divisor, 1);
}

/* Whether the second probe's hit reached into the opening words. It falls short if the blocks are
 * long, or if it met another replica than the first. */
static bool probe_shows_opening(const struct reuse_totals *totals)
{
    return totals->template_tokens - cached_in(totals, totals->probe) <= OPENING_WORDS;
}

/* A hit covers the template's opening before it reaches the workload. Take the longest that the
 * opening can be: the rate is then never too high, and at most the template's ending too low in
 * each request. */
static double workload_hit_rate(const struct reuse_totals *totals)
{
    double probed = cached_in(totals, totals->probe), opening = totals->template_tokens, hits = 0;
    if (isnan(probed + cached_total(totals)) ||
        (totals->only_totals && !probe_shows_opening(totals)))
        return NAN;
    if (probe_shows_opening(totals))
        opening = totals->only_totals ? probed : fmin(opening, probed + block_tokens(totals) - 1);
    for (size_t i = 0; i < totals->answered; i++)
        hits += fmax(cached_in(totals, totals->hits[i]) - opening, 0);
    return hits / (totals->prompt_tokens - (double)totals->answered * totals->template_tokens);
}

static const char *name_source(const struct fak_verify *host, const char *name,
                               const struct reuse_totals *totals)
{
    if (totals->reporting)
        return "usage";
    if (isnan(cached_total(totals))) {
        host->note(
            "%s: the engine reported no cached tokens for each request, in its replies or its "
            "counters, so only the times are known; vLLM needs --enable-prompt-tokens-details",
            name);
        return NULL;
    }
    host->note(
        "%s: the cached tokens are from the engine's counters, which other traffic also moves",
        name);
    if (totals->only_totals && !probe_shows_opening(totals))
        host->note("%s: the stored totals do not show how many of them were the template's, so "
                   "there is no live hit rate",
                   name);
    return "counters";
}

static void report(const struct fak_verify *host, const struct reuse_totals *totals,
                   const char *const *labels, cJSON *figures)
{
    double possible = totals->possible / totals->words, rate = workload_hit_rate(totals);
    if (isnan(totals->prompt_tokens))
        host->note("some replies had no usage, so there is no live hit rate");
    if (rate > possible)
        host->note(
            "a share above 1 means that the engine's tokenizer splits some words, or that it "
            "also reuses text that is no prefix");
    const struct fak_metric metrics[] = {
        {.name = "possible_cache_hit_rate", .value = possible, .evidence = FAK_FLOOR},
        {.name = "live_cache_hit_rate", .value = rate, .better = FAK_HIGHER},
        {.name = "live_share_of_possible",
         .value = rate / possible,
         .better = FAK_HIGHER,
         .headline = true},
        {.name = "live_prompt_tokens", .value = totals->prompt_tokens},
        {.name = "live_cached_tokens", .value = cached_total(totals), .better = FAK_HIGHER},
        {.name = "live_time", .value = totals->busy_ms, .unit = "ms", .better = FAK_LOWER},
    };
    for (size_t i = 0; i < FAK_COUNT(metrics); i++) {
        struct fak_metric metric = metrics[i];
        metric.size = sizeof metric;
        metric.labels = labels;
        metric.evidence = metric.evidence ? metric.evidence : FAK_LIVE;
        fak_json_set(figures, metric.name, fak_json("%g", metric.value));
        if (isfinite(metric.value))
            host->metric(&metric);
    }
    struct fak_estimate ttft = fak_series_median(totals->ttft_ms, totals->answered);
    fak_json_set(figures, "live_ttft", fak_json("%g", ttft.value));
    fak_report(host,
               FAK_METRIC(.name = "live_ttft", .labels = labels, .unit = "ms", .better = FAK_LOWER,
                          .evidence = FAK_LIVE),
               ttft);
}

cJSON *fak_reuse_judge(const struct fak_verify *host, const char *name, const char *const *labels,
                       size_t requests)
{
    struct reuse_totals totals = {0};
    FAK_AUTO char *file = fak_format(REQUESTS_FILE, name);
    FAK_AUTO char *id = fak_format(UNIT ".answered", name);
    const struct fak_member own[] = {{"words", &totals.line.words},
                                     {"possible", &totals.line.possible},
                                     {"counted_hits", &totals.line.counted_hits, .optional = true},
                                     {0}};
    fak_timings_read(host, NULL, file, &(struct fak_timing_reader){own, false, add_line, &totals});
    bool whole = totals.answered == requests;
    cJSON *figures = fak_json("{evidence: %s}",
                              totals.simulated || host->sealed->simulated ? "simulated" : "live");
    if (totals.simulated)
        host->classify(FAK_SIMULATED);
    if (host->check(id, whole, "%zu of %zu requests%s", totals.answered, requests,
                    whole ? "" : "; see " ERRORS_FILE)) {
        add_totals(host, name, &totals);
        fak_json_set(figures, "cached_tokens_source",
                     fak_json("%s", name_source(host, name, &totals)));
        report(host, &totals, labels, figures);
    }
    free(totals.ttft_ms);
    free(totals.hits);
    return figures;
}
