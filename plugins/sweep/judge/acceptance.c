/* Whether an engine speculates, by its counters and its streams. */
#include <math.h>

#include "plugins/sweep/judge/samples.h"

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
