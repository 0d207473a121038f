/* Which load to try next. It follows from the verdicts so far, and from nothing else. */
#include <math.h>
#include <stdio.h>

#include "plugins/sweep/capacity/capacity.h"

#define RESOLUTION 1.04  /* within 5%, with room for rounding */
#define SCOUT_MISSES 0.2 /* a scout with a larger share has gone too far */
#define SCOUT_GAIN 1.5   /* and so has one that gains less throughput */
#define BELOW_THE_SCOUTS 0.975
#define STEP_TO_A_CLEAR_FAILURE 1.25
#define SECOND_CONTROL_SHARE (2.0 / 3)
#define MOST_RATE 20000.0
#define MOST_CONCURRENCY 4096.0

enum {
    SCOUT_STEP = 4,
    SCOUT_ROUNDS = 3,
    FEWEST_SCOUT_REQUESTS = 8,
    PASSES_THAT_CAST_DOUBT = 3,
    FAILURES_THAT_CAST_DOUBT = 3,
    MOST_CONTROLS = 2,
    FEWEST_LANES = 256,
    MOST_LANES = 16384,
    SPARE_LANES = 8, /* times those that the rate needs */
};

struct search search_new(const struct fak_given *given)
{
    const char *named = given->text("search");
    bool is_paced = workload_kind(given, false) == TRACE ||
                    fak_equal(given->text("workload"), "sessions") || given->count("replay");
    return (struct search){given, named ? fak_equal(named, "rate") : !is_paced};
}

struct probe probe_for(const struct search *search, const struct trial *trial)
{
    return (struct probe){trial->plan, slo_of(search->given, ""),
                          search->given->number("attainment")};
}

double search_most_load(const struct search *search)
{
    double most = search->given->count("max_load") ? search->given->number("max_load")
                  : search->by_rate                ? MOST_RATE
                                                   : MOST_CONCURRENCY;
    return search->by_rate ? most : floor(most);
}

/* To four digits, so that it reads well and is the same number on every machine. */
static double rounded(const struct search *search, double load)
{
    FAK_AUTO char *digits = fak_format("%.4g", load);
    return search->by_rate ? strtod(digits, NULL) : round(load);
}

/* Well below the rate of one user, requests hardly ever overlap, so a lower rate can't do better.
 */
static double least_load(const struct search *search)
{
    const struct fak_given *given = search->given;
    double share = fak_equal(given->text("arrivals"), "poisson") ? 0.05 : 0.25;
    double least = given->count("min_load") ? given->number("min_load")
                   : search->by_rate ? rounded(search, share * search->scouts->verdict.throughput)
                                     : 1;
    return fmin(search->by_rate ? least : ceil(least), search_most_load(search));
}

static struct trial *add_trial(struct search *search, bool is_scout, double load)
{
    const struct fak_given *given = search->given;
    size_t *count = is_scout ? &search->scout_count : &search->probe_count;
    struct trial *trial = &(is_scout ? search->scouts : search->probes)[(*count)++];
    bool is_open = search->by_rate && !is_scout;
    double lanes = SPARE_LANES * load * search->scouts[search->scout_count - 1].verdict.latency_s;
    *trial = (struct trial){
        .load = load,
        .plan = {.concurrency =
                     (size_t)(is_open ? fmin(fmax(lanes, FEWEST_LANES), MOST_LANES) : load),
                 .rate = is_open ? load : 0,
                 .input_tokens = (size_t)given->integer("input_tokens"),
                 .output_tokens = (size_t)given->integer("output_tokens"),
                 .is_probe = true,
                 .is_scout = is_scout,
                 .max_error_rate = 1 - given->number("attainment"),
                 .requests =
                     is_scout ? (size_t)fmax(SCOUT_ROUNDS * load, FEWEST_SCOUT_REQUESTS) : SIZE_MAX,
                 .duration_s = given->number("max_probe_s")}};
    const char *kind = is_scout ? "scout" : "probe";
    snprintf(trial->plan.name, sizeof trial->plan.name, "%s-%zu", kind, *count);
    snprintf(trial->plan.title, sizeof trial->plan.title, "%s %zu, %s %g", kind, *count,
             is_open ? "rate" : "concurrency", load);
    return trial;
}

static bool went_too_far(const struct trial *scout)
{
    return scout->verdict.cause == CLIENT_LIMIT ||
           (double)scout->verdict.misses > SCOUT_MISSES * (double)scout->verdict.judged ||
           scout->verdict.throughput == 0;
}

static bool has_scouted(const struct search *search)
{
    const struct trial *last = &search->scouts[search->scout_count - 1];
    if (went_too_far(last) || search->scout_count == MOST_SCOUTS)
        return true;
    if (!search->by_rate)
        return last->load * SCOUT_STEP > search_most_load(search);
    return last->load * SCOUT_STEP > MOST_CONCURRENCY ||
           last->verdict.throughput >= search_most_load(search) ||
           (search->scout_count > 1 &&
            last->verdict.throughput < SCOUT_GAIN * last[-1].verdict.throughput);
}

/* No open loop can outrun a closed one that saturates the server, and most come close to it. */
static double first_load(const struct search *search)
{
    const struct trial *last = &search->scouts[search->scout_count - 1];
    double throughput = 0;
    if (search->scout_count == 1 && went_too_far(last))
        return least_load(search);
    for (size_t i = 0; i < search->scout_count; i++)
        throughput = fmax(throughput, search->scouts[i].verdict.throughput);
    return search->by_rate      ? BELOW_THE_SCOUTS * throughput
           : went_too_far(last) ? last->load / 2
                                : search_most_load(search);
}

/* A failure at or below a pass was chance, and is ignored. */
struct bracket search_bracket(const struct search *search, bool only_clear)
{
    struct bracket bracket = {0};
    double highest = 0;
    for (const struct trial *probe = search->probes; probe < search->probes + search->probe_count;
         probe++) {
        if (probe->verdict.cause != NO_CAUSE || probe->control_for)
            continue;
        highest = fmax(highest, probe->load);
        if ((probe->verdict.is_clear || !only_clear) &&
            (!bracket.pass || probe->load >= bracket.pass->load))
            bracket.pass = probe;
    }
    for (const struct trial *probe = search->probes; probe < search->probes + search->probe_count;
         probe++)
        if (probe->load > highest && (probe->verdict.is_clear || !only_clear) &&
            (!bracket.failure || probe->load <= bracket.failure->load))
            bracket.failure = probe;
    return bracket;
}

/* Until there is a bracket, each step in one direction is the square of the one before. */
static double widening_step(const struct search *search)
{
    const struct trial *last = &search->probes[search->probe_count - 1];
    double step = search->by_rate ? RESOLUTION : sqrt(2);
    for (const struct trial *probe = last;
         probe > search->probes &&
         (probe[-1].verdict.cause == NO_CAUSE) == (last->verdict.cause == NO_CAUSE);
         probe--)
        step = fmin(step * step, 16);
    return step;
}

/* One stall of the machine fails a probe, and the search then closes in on it from below. So the
 * last failure is tried again if it was one burst, if only passes followed it, if requests failed
 * outright, or if it was the client's. */
static bool is_in_doubt(const struct search *search, const struct trial *failure)
{
    size_t later = (size_t)(search->probes + search->probe_count - failure) - 1;
    for (const struct trial *probe = search->probes; probe < failure; probe++)
        if (probe->load == failure->load)
            return false;
    bool is_one_burst = failure->verdict.cause == TOO_MANY_MISSES && failure->verdict.bursts == 1;
    return is_one_burst || later >= PASSES_THAT_CAST_DOUBT || failure->verdict.failed ||
           failure->verdict.cause == CLIENT_LIMIT;
}

/* Without a clear failure the capacity has no upper end, so the search goes on above. */
static double load_for_a_clear_failure(const struct search *search)
{
    struct bracket clear = search_bracket(search, true);
    double highest = 0, most = search_most_load(search);
    for (const struct trial *probe = search->probes; probe < search->probes + search->probe_count;
         probe++) {
        if (probe->verdict.cause == CLIENT_LIMIT)
            return NAN;
        highest = fmax(highest, probe->load);
    }
    double above = fmax(highest * STEP_TO_A_CLEAR_FAILURE, search->by_rate ? 0 : highest + 1);
    return clear.pass && !clear.failure && highest < most ? fmin(rounded(search, above), most)
                                                          : NAN;
}

/* NaN when there is nothing more to learn. */
static double next_load(const struct search *search)
{
    double least = least_load(search), most = search_most_load(search),
           gap = search->by_rate ? 0 : 1;
    struct bracket bracket = search_bracket(search, false);
    if (!bracket.pass && !bracket.failure)
        return fmin(fmax(rounded(search, first_load(search)), least), most);
    if (!bracket.failure) {
        double load = bracket.pass->load;
        return load < most
                   ? fmin(fmax(rounded(search, load * widening_step(search)), load + gap), most)
                   : NAN;
    }
    double above = bracket.failure->load;
    if (!bracket.pass && above > least)
        return fmax(fmin(rounded(search, above / widening_step(search)), above - gap), least);
    double below = bracket.pass ? bracket.pass->load : above;
    if (above > below * (RESOLUTION + 0.005) && above - below > gap)
        return fmin(fmax(rounded(search, sqrt(above * below)), below + gap), above - gap);
    return is_in_doubt(search, bracket.failure) ? above : load_for_a_clear_failure(search);
}

/* A server that has crashed fails every load, which looks just like a limit. */
static bool needs_control(const struct search *search)
{
    size_t failures = 0, failed_requests = 0;
    for (const struct trial *probe = search->probes + search->probe_count;
         probe > search->probes && probe[-1].verdict.cause != NO_CAUSE; probe--) {
        failures++;
        failed_requests += probe[-1].verdict.failed;
    }
    return failed_requests || failures >= FAILURES_THAT_CAST_DOUBT;
}

static const struct trial *control_of(const struct search *search)
{
    const struct trial *end = search->probes + search->probe_count;
    return search->probe_count && end[-1].control_for ? end - 1 : NULL;
}

/* So near the limit, it may fail narrowly by chance. */
const struct trial *search_failed_control(const struct search *search)
{
    const struct trial *control = control_of(search);
    if (!control || control->verdict.cause == NO_CAUSE || control->verdict.cause == CLIENT_LIMIT)
        return NULL;
    struct verdict now = control->verdict, before = control->control_for->verdict;
    return 2 * now.misses >= now.judged || now.latency_s > 2 * before.latency_s ? control : NULL;
}

const struct trial *search_second_control(const struct search *search)
{
    const struct trial *control = control_of(search);
    return control && control[-1].control_for ? control : NULL;
}

/* At its limit, a server that has become a little slower fails as badly as one that broke. So the
 * second control has a lower load. */
static struct trial *add_control(struct search *search, const struct trial *pass)
{
    double lower = rounded(search, SECOND_CONTROL_SHARE * pass->load);
    struct trial *control = add_trial(search, false, control_of(search) ? lower : pass->load);
    control->control_for = pass;
    return control;
}

struct trial *search_next(struct search *search)
{
    if (!search->scout_count)
        return add_trial(search, true, 1);
    if (!search->probe_count && !has_scouted(search))
        return add_trial(search, true, search->scouts[search->scout_count - 1].load * SCOUT_STEP);
    const struct trial *control = control_of(search);
    if (control)
        return search_failed_control(search) && !search_second_control(search)
                   ? add_control(search, control->control_for)
                   : NULL;
    if (search->scouts->verdict.throughput == 0)
        return NULL;
    double load = search->probe_count < MOST_PROBES - MOST_CONTROLS ? next_load(search) : NAN;
    if (!isnan(load))
        return add_trial(search, false, load);
    const struct trial *pass = search_bracket(search, false).pass;
    return pass && needs_control(search) ? add_control(search, pass) : NULL;
}
