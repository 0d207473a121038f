/* A gateway's cost beyond the median: tails, drift, CPU and memory. */
#include <math.h>

#include "fakrun/evidence.h"
#include "plugins/tax/tax.h"

#define MEBIBYTE 1048576.0

enum {
    FEWEST_IN_TAIL = 2
};

static void report_tails(struct trial *trial, const struct pairs *pairs)
{
    static const double fractions[] = {0.9, 0.99};
    static const char *const names[] = {"added_latency_p90", "added_latency_p99"};
    for (size_t i = 0; i < FAK_COUNT(fractions); i++) {
        struct fak_statistic gateway = fak_series_quantile(pairs->a, pairs->n, fractions[i]),
                             raw = fak_series_quantile(pairs->b, pairs->n, fractions[i]);
        if (round((double)pairs->n * (1 - fractions[i])) >= FEWEST_IN_TAIL)
            trial_report(trial, FAK_METRIC(.name = names[i], .unit = "ms", .better = FAK_LOWER),
                         fak_statistic_subtract(&gateway, &raw));
    }
}

/* What it adds in the last quarter of the rounds, less what it added in the first. */
static void report_drift(struct trial *trial, const struct pairs *pairs)
{
    size_t quarter = pairs->n / 4;
    if (quarter < FAK_FEWEST_FOR_INTERVAL)
        return;
    FAK_AUTO double *added = fak_alloc(pairs->n, sizeof *added);
    for (size_t i = 0; i < pairs->n; i++)
        added[i] = pairs->a[i] - pairs->b[i];
    struct fak_statistic drift = fak_series_difference(added + pairs->n - quarter, added, quarter);
    trial_report(trial, FAK_METRIC(.name = "latency_drift", .unit = "ms", .better = FAK_LOWER),
                 drift);
    if (drift.estimate.low > fabs(trial->added.value) / 4)
        trial->host->note("%s: the gateway slows with use, so its figures depend on the count",
                          trial->name);
}

static double rise(const cJSON *from, const cJSON *to, const char *key)
{
    return fak_json_number(to, key, NAN) - fak_json_number(from, key, NAN);
}

static void report_exactly(struct trial *trial, const char *name, const char *unit, double value,
                           size_t n)
{
    if (!isnan(value))
        trial_report(trial, FAK_METRIC(.name = name, .unit = unit, .better = FAK_LOWER),
                     (struct fak_statistic){{value, NAN, NAN, n}});
}

static void report_footprint(struct trial *trial)
{
    FAK_AUTO char *file = fak_format(FOOTPRINT_FILE, trial->case_name);
    if (!case_has(trial->host, trial->case_name, file))
        return;
    FAK_AUTO_JSON cJSON *all =
        fak_evidence_json(trial->host, file,
                          "{*: {*: {cpu_ns: number, resident_bytes: number, peak_bytes: number}}}");
    const cJSON *own = fak_json_get(all, leg_name(trial->leg).text),
                *end = fak_json_get(own, "end");
    size_t requests = trial->samples.legs[GATEWAY].attempted;
    report_exactly(trial, "cpu_per_request", "ms",
                   rise(fak_json_get(own, "start"), end, "cpu_ns") / 1e6 / (double)requests,
                   requests);
    report_exactly(trial, "memory_drift", "MiB",
                   rise(fak_json_get(own, "quarter"), end, "resident_bytes") / MEBIBYTE, requests);
    report_exactly(trial, "peak_memory", "MiB",
                   fak_json_number(fak_json_get(own, "loaded"), "peak_bytes", NAN) / MEBIBYTE,
                   requests);
}

static bool check_calls(const struct trial *trial, const char *id)
{
    const struct leg_samples *legs = trial->samples.legs;
    double raw = trial_median(trial, CALLS, RAW), gateway = trial_median(trial, CALLS, GATEWAY);
    bool ok = raw >= 1 && gateway >= 1;
    FAK_AUTO_TEXT struct fak_text cause = {0};
    if (!ok && legs[RAW].cut_before_call + legs[GATEWAY].cut_before_call)
        fak_text_printf(&cause,
                        "; %zu raw replies and %zu of the gateway's were truncated at %lld tokens, "
                        "before any call: raise call_tokens",
                        legs[RAW].cut_before_call, legs[GATEWAY].cut_before_call,
                        (long long)tokens_for(trial->host->given, trial->case_name));
    return trial->host->check(id, ok, "a median of %g tool calls raw, and %g through the gateway%s",
                              raw, gateway, fak_text_string(&cause));
}

/* A gateway that forwards less than it was sent would look cheap. */
static bool check_work(const struct trial *trial)
{
    const struct fak_verify *host = trial->host;
    FAK_AUTO char *id = fak_format("%s/same_work", trial->name);
    if (calls_a_tool(trial->case_name))
        return check_calls(trial, id);
    double raw = trial_median(trial, PROMPT_TOKENS, RAW),
           gateway = trial_median(trial, PROMPT_TOKENS, GATEWAY);
    if (has_history(trial->case_name) && isnan(raw + gateway))
        host->note("%s: an arm reports no usage, so only the fidelity rung can show that the whole "
                   "history arrived",
                   trial->name);
    return !has_history(trial->case_name) || isnan(raw + gateway) ||
           host->check(id, gateway >= 0.95 * raw,
                       "prompts of %g tokens raw, and %g through the gateway", raw, gateway);
}

bool judge_costs(struct trial *trial)
{
    AUTO_PAIRS struct pairs pairs = pairs_of(&trial->samples, LATENCY_MS, GATEWAY, RAW);
    report_tails(trial, &pairs);
    report_drift(trial, &pairs);
    report_footprint(trial);
    bool ok = check_work(trial);
    return (!trial->host->given->count("concurrency") || judge_load(trial)) && ok;
}
