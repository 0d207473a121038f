/* Whether an engine speculates, by its counters and its streams; and from the manifest, whether its
 * acceptance length is forced. */
#include <math.h>
#include <regex.h>

#include "plugins/sweep/judge/samples.h"

static bool matches(const char *text, const char *pattern)
{
    regex_t compiled;
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        abort();
    bool found = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

/* The URL refers to the service's port or host, or has its fixed port on this machine. */
static bool leads_to(const char *url, const cJSON *service)
{
    FAK_AUTO char *reference = fak_format("${%s.", service->string);
    FAK_AUTO char *local = fak_format("^https?://(localhost|127\\.0\\.0\\.1|\\[::1\\]):%lld(/|$)",
                                      (long long)fak_json_integer(service, "port", 0));
    return strstr(url, reference) || matches(url, local);
}

bool is_acceptance_forced(const struct fak_given *given, const char *rung)
{
    FAK_AUTO_JSON cJSON *pins = fak_json_from(given->pins);
    const cJSON *entry = fak_json_get(fak_json_get(pins, "rungs"), rung),
                *options = fak_json_get(entry, "options"), *arms = fak_json_get(pins, "arms"),
                *arm = fak_json_get(arms, fak_json_text(options, "arm"));
    for (size_t hops = fak_json_size(arms); hops && fak_json_text(arm, "fronts"); hops--)
        arm = fak_json_get(arms, fak_json_text(arm, "fronts"));
    bool forced = fak_json_true(options, "forced_acceptance");
    FAK_EACH (id, fak_json_get(entry, "services")) {
        const cJSON *service = fak_json_get(fak_json_get(pins, "services"), id->valuestring);
        FAK_AUTO char *command = fak_json_join(fak_json_get(service, "command"), " ");
        FAK_AUTO char *env = fak_json_join(fak_json_get(service, "env"), " ");
        forced |= service && leads_to(fak_json_words(arm, "url"), service) &&
                  (matches(env, "\"synthetic_acceptance_(length|rates?)\"[ :[]+[0-9]") ||
                   matches(command, "synthetic_acceptance_(length|rates?)[\\\"' :=[]+[0-9]"));
    }
    return forced;
}

double acceptance_length(const struct point_samples *samples)
{
    double drafts = counter_rise(samples, "drafts", "decode"),
           steps = counter_rise(samples, "verify_calls", "decode");
    return drafts > 0  ? 1 + counter_rise(samples, "accepted_tokens", "decode") / drafts
           : steps > 0 ? counter_rise(samples, "generated_tokens", "decode") / steps
                       : NAN;
}

bool speculates(const struct fak_given *given, const char *rung,
                const struct point_samples *samples)
{
    return counter_rise(samples, "drafts", "decode") > 0 || !isnan(acceptance_length(samples)) ||
           is_acceptance_forced(given, rung);
}

/* A set acceptance length does not depend on the text. A real one does, and filler is no real text.
 */
const char *acceptance_of(const struct fak_given *given, const char *rung, const cJSON *setup)
{
    if (is_acceptance_forced(given, rung))
        return "forced";
    return fak_equal(fak_json_text(fak_json_get(setup, "workload"), "kind"), "prompts") ? "natural"
                                                                                        : "filler";
}

/* A step's tokens come in one chunk, or in a burst of chunks. vLLM, which has these counters of its
 * cache, would also have counted any draft. */
bool may_speculate_unseen(const struct point_samples *samples)
{
    double chunks = 0, mean_gap_ms = samples->gaps.sum / (double)samples->gaps.n / 1000;
    for (size_t i = 0; i < samples->ok; i++)
        chunks += samples->rows[i].timing.chunks + 1; /* a natural end is a token without one */
    bool in_bursts = mean_gap_ms > 1 && gaps_quantile_ms(&samples->gaps, 0.25) < mean_gap_ms / 10;
    return isnan(counter_rise(samples, "cache_queries", "prefill")) &&
           (!(samples->out - samples->hidden_out <= 1.1 * chunks) || in_bursts);
}
