/* When the requests of one load show that it passes or fails. docs/capacity.md has the rules. */
#include <math.h>

#include "fakrun/strain.h"
#include "plugins/sweep/capacity/capacity.h"

#define RISK 0.01 /* of a wrong verdict at one look, as in MLPerf's rule for stopping early */
#define LOOK_GROWTH 1.03
#define SHORTEST_S 2.0
#define SHORTEST_LATENCIES 10
#define PATIENCE 10      /* times the fewest requests that can pass */
#define PATIENCE_S 30.0  /* or else so long, if that is more */
#define MOST_BURST 8.0   /* below PATIENCE, so that a probe without a miss can pass */
#define MOST_GROWTH 0.01 /* of the latency, in seconds a second */
#define CLEAR_T 3.707    /* Student's at 99.5%, for the 7 steps between 8 batches */

enum {
    BATCHES = 9, /* of which the first is left out, since the server fills up in it */
    BURST_BATCHES = 10,
    FEWEST_MISSES = 3,
    FEWEST_ROUNDS = 2, /* of a closed loop */
    MOST_REQUESTS = 100000000,
};

void probe_add(struct probe *probe, size_t index, const struct fak_timing *timing)
{
    bool is_open = probe->plan.rate > 0;
    struct slo_figures figures = slo_figures_for(is_open);
    enum slo_outcome outcome = slo_judge(probe->slo, figures, timing);
    double due_ms = (is_open ? timing->due_ns : timing->sent_ns) / 1e6,
           end_ms = timing->sent_ns / 1e6 + fak_latency_ms(timing);
    double use = outcome == SLO_MET ? slo_use(probe->slo, figures, timing) : 1;
    while (probe->count <= index)
        FAK_PUSH(probe->requests, probe->count);
    probe->requests[index] =
        (struct probe_request){due_ms, end_ms, timing->outcome == FAK_OK ? end_ms - due_ms : NAN,
                               use,    true,   outcome != SLO_MET};
    probe->ended++;
    probe->failed += timing->outcome != FAK_OK;
    probe->untimed += outcome == SLO_UNKNOWN;
    probe->client_errors += timing->outcome == FAK_CLIENT_ERROR;
    if (timing->outcome == FAK_OK)
        probe->slowest = (struct slo){fmax(probe->slowest.ttft_ms, figures.ttft(timing)),
                                      fmax(probe->slowest.tpot_ms, figures.tpot(timing)),
                                      fmax(probe->slowest.e2el_ms, figures.e2el(timing))};
}

/* P(Binomial(n, p) <= most). Weights are relative to the likeliest count, so none underflows that
 * matters. */
static double chance_of_at_most(size_t most, size_t n, double p)
{
    size_t mode = (size_t)((double)n * p);
    double total = 1, within = mode <= most, odds = p / (1 - p), weight = 1;
    for (size_t k = mode; k > 0 && weight > 1e-30; k--) {
        weight *= (double)k / (double)(n - k + 1) / odds;
        total += weight;
        within += k - 1 <= most ? weight : 0;
    }
    weight = 1;
    for (size_t k = mode; k < n && weight > 1e-30; k++) {
        weight *= (double)(n - k) / (double)(k + 1) * odds;
        total += weight;
        within += k + 1 <= most ? weight : 0;
    }
    return within / total;
}

size_t fewest_to_pass(double attainment)
{
    size_t n = 0;
    double chance = 1;
    for (; chance >= RISK; n++)
        chance *= attainment;
    return n;
}

struct totals {
    size_t judged, misses, ok;
    size_t bursts; /* misses that overlap in time are one */
    double first_due_ms, last_due_ms, last_end_ms, latency_ms;
};

/* A closed loop starts all its lanes at one instant, as no users do, so its first round is not
 * judged. */
static size_t first_judged(const struct probe *probe)
{
    return probe->plan.rate == 0 && probe->count > probe->plan.concurrency ? probe->plan.concurrency
                                                                           : 0;
}

static struct totals totals_of(const struct probe *probe)
{
    struct totals totals = {.first_due_ms = INFINITY};
    double burst_end_ms = -INFINITY;
    for (size_t i = 0; i < probe->count; i++) {
        const struct probe_request *request = &probe->requests[i];
        if (!request->has_ended)
            continue;
        totals.first_due_ms = fmin(totals.first_due_ms, request->due_ms);
        totals.last_due_ms = fmax(totals.last_due_ms, request->due_ms);
        totals.last_end_ms = fmax(totals.last_end_ms, request->end_ms);
        if (!isnan(request->latency_ms))
            totals.latency_ms += (request->latency_ms - totals.latency_ms) / (double)++totals.ok;
        if (i < first_judged(probe))
            continue;
        totals.judged++;
        totals.misses += request->is_missed;
        totals.bursts += request->is_missed && request->due_ms >= burst_end_ms;
        burst_end_ms = request->is_missed ? fmax(burst_end_ms, request->end_ms) : burst_end_ms;
    }
    return totals;
}

enum growth {
    STEADY,
    MAY_GROW,
    GROWS,
};

/* A queue near its limit wanders up and down. One that grows rises by about the same from each
 * batch of requests to the next, so those steps are tested. */
static enum growth growth_of(const struct probe *probe)
{
    double latencies[BATCHES] = {0}, dues[BATCHES] = {0}, counts[BATCHES] = {0}, squares = 0;
    for (size_t i = 0; i < probe->count; i++) {
        const struct probe_request *request = &probe->requests[i];
        size_t batch = i * BATCHES / probe->count;
        if (!request->has_ended || isnan(request->latency_ms))
            continue;
        latencies[batch] += (request->latency_ms - latencies[batch]) / ++counts[batch];
        dues[batch] += (request->due_ms - dues[batch]) / counts[batch];
    }
    double steps = BATCHES - 2, mean_step = (latencies[BATCHES - 1] - latencies[1]) / steps;
    for (size_t batch = 2; batch < BATCHES; batch++) {
        double deviation = latencies[batch] - latencies[batch - 1] - mean_step;
        if (counts[batch] == 0 || counts[batch - 1] == 0)
            return STEADY;
        squares += deviation * deviation;
    }
    if (probe->plan.rate == 0 || mean_step * steps <= MOST_GROWTH * (dues[BATCHES - 1] - dues[1]))
        return STEADY;
    return mean_step > CLEAR_T * sqrt(squares / (steps - 1) / steps) ? GROWS : MAY_GROW;
}

/* Misses come in bursts, so a short probe may see none by luck. Near misses show how large the
 * bursts are: by how much their count varies more between batches than that of independent ones
 * would. */
static double usual_burst(const struct probe *probe)
{
    double mean_use = 0, ended = 0, near[BURST_BATCHES] = {0}, total = 0, squares = 0;
    size_t first = first_judged(probe), count = probe->count - first;
    for (size_t i = first; i < probe->count; i++)
        if (probe->requests[i].has_ended)
            mean_use += (probe->requests[i].use - mean_use) / ++ended;
    for (size_t i = 0; i < count; i++) {
        bool is_near = probe->requests[first + i].use > (mean_use + 1) / 2;
        near[i * BURST_BATCHES / count] += is_near;
        total += is_near;
    }
    for (size_t batch = 0; batch < BURST_BATCHES; batch++)
        squares += (near[batch] - total / BURST_BATCHES) * (near[batch] - total / BURST_BATCHES);
    return total > 0 ? fmin(fmax(squares / total, 1), MOST_BURST) : 1;
}

/* A burst of misses counts as one, among as many times fewer requests. */
static struct verdict verdict_of(const struct probe *probe)
{
    struct totals totals = totals_of(probe);
    double allowed = 1 - probe->attainment, judged = (double)totals.judged,
           misses = (double)totals.misses;
    double sending_s = fmax(totals.last_due_ms - totals.first_due_ms, 0) / 1000,
           duration_s = fmax(totals.last_end_ms - totals.first_due_ms, 0) / 1000;
    double patience = fmax(PATIENCE * (double)fewest_to_pass(probe->attainment),
                           judged * fmax(PATIENCE_S / duration_s, 1));
    size_t worth = totals.misses ? totals.judged * totals.bursts / totals.misses : totals.judged;
    bool is_long =
        probe->plan.rate > 0
            ? sending_s >= fmax(SHORTEST_S, SHORTEST_LATENCIES * totals.latency_ms / 1000)
            : sending_s >= SHORTEST_S && totals.judged >= FEWEST_ROUNDS * probe->plan.concurrency;
    enum growth growth = growth_of(probe);
    struct verdict verdict = {NO_CAUSE,
                              false,
                              is_long && judged >= patience,
                              totals.judged,
                              totals.misses,
                              totals.bursts,
                              probe->failed,
                              probe->untimed,
                              duration_s,
                              duration_s > 0 ? (double)totals.ok / duration_s : 0,
                              totals.latency_ms / 1000,
                              probe->slowest};
    if (misses > allowed * judged + 1e-9 || !totals.ok) {
        verdict.cause = TOO_MANY_MISSES;
        verdict.is_clear = totals.misses >= FEWEST_MISSES &&
                           ((judged < patience && misses > allowed * patience) ||
                            1 - chance_of_at_most(totals.bursts - 1, worth, allowed) < RISK);
    }
    if (!verdict.is_clear && growth != STEADY) {
        verdict.cause = GROWING_QUEUE;
        verdict.is_clear = growth == GROWS && is_long;
    }
    if (verdict.cause == NO_CAUSE && is_long) {
        double burst = usual_burst(probe);
        verdict.is_clear = chance_of_at_most((size_t)ceil(misses / burst), (size_t)(judged / burst),
                                             allowed) < RISK;
    }
    return verdict;
}

bool probe_is_decided(struct probe *probe)
{
    if (probe->ended < probe->next_look)
        return false;
    probe->next_look = (size_t)((double)probe->ended * LOOK_GROWTH) + 1;
    struct verdict verdict = verdict_of(probe);
    return verdict.is_clear || verdict.is_futile || probe->count >= MOST_REQUESTS;
}

struct verdict probe_verdict(const struct probe *probe, const cJSON *facts)
{
    struct verdict verdict = verdict_of(probe);
    const cJSON *threads = fak_json_get(fak_json_get(facts, "client"), "threads");
    if (probe->client_errors ||
        (verdict.throughput > 0 && fak_client_health_of(threads, verdict.latency_s * 1000).bound)) {
        verdict.cause = CLIENT_LIMIT;
        verdict.is_clear = false;
    } else if (fak_json_text(facts, "abandoned")) {
        verdict.cause = TOO_MANY_MISSES;
        verdict.is_clear = true;
    }
    return verdict;
}

void probe_free(struct probe *probe)
{
    free(probe->requests);
}
