/* How a sweep is shown: its tables, its finding, its SLO, and the workload in words. */
#include <math.h>

#include "fakrun/display.h"
#include "plugins/sweep/judge/presentation.h"

#define USUAL_ATTAINMENT 0.99
#define POINT_LABELS                                                                               \
    FAK_LIST("input_tokens", "Input", "output_tokens", "Output", "rate", "Rate (req/s)",           \
             "concurrency", is_open_loop ? "Concurrency cap" : "Concurrency",                      \
             "achieved_concurrency", "Reached", "acceptance", "Speculation")

static double attainment_of(const struct fak_given *given)
{
    return given->count("goodput_attainment") ? given->number("goodput_attainment")
                                              : USUAL_ATTAINMENT;
}

/* Replies of one token break no limit on TPOT, and so show nothing about it. */
static bool can_be_judged(struct slo slo, const struct point_samples *samples)
{
    for (size_t i = 0; i < samples->ok && isfinite(slo.tpot_ms); i++)
        if (!isnan(fak_tpot_ms(&samples->rows[i].timing)))
            return true;
    return isfinite(slo.ttft_ms) || isfinite(slo.e2el_ms);
}

void presentation_add(struct presentation *shown, struct frame frame,
                      const struct point_samples *samples, const struct curve_point *point)
{
    lengths_add(&shown->lengths, samples);
    shown->points++;
    shown->failed += !point;
    if (!point)
        return;
    double throughput = point->output_throughput.estimate.value;
    FAK_AUTO double *good =
        can_be_judged(frame.slo, samples)
            ? good_requests(frame.slo, slo_figures_for(samples->open_loop), samples)
            : NULL;
    double share = good ? slo_attainment(samples, good).estimate.value : NAN;
    struct ranked_point own = {samples->plan, samples->open_loop, throughput};
    bool meets = share >= attainment_of(frame.host->given);
    shown->judged += !isnan(share);
    shown->met += meets;
    shown->best_share = fmax(shown->best_share, share);
    shown->last = own;
    if (throughput > shown->fastest.throughput)
        shown->fastest = own;
    if (meets && throughput > shown->fastest_within_slo.throughput)
        shown->fastest_within_slo = own;
}

void lengths_add(struct lengths *lengths, const struct point_samples *samples)
{
    for (size_t i = 0; i < samples->ok; i++) {
        if (is_inserted(&samples->rows[i]))
            continue;
        lengths->requests++;
        lengths->in += samples->rows[i].timing.prompt_tokens;
        lengths->out += samples->rows[i].timing.completion_tokens;
    }
    lengths->out += isnan(samples->out) ? NAN : 0;
}

void present_tables(const struct fak_verify *host, const char *title, bool is_open_loop,
                    double met_from)
{
    host->metric_table(FAK_METRIC_TABLE(
        title, POINT_LABELS,
        FAK_COLUMNS({"Throughput", "output_throughput"}, {"TTFT p50", "ttft{stat=p50}"},
                    {"TTFT p99", "ttft{stat=p99}"}, {"TPOT p50", "tpot{stat=p50}"},
                    {"TPOT p99", "tpot{stat=p99}"}, {"Errors", "requests_failed"},
                    {"SLO", "slo_attainment", true, met_from})));
    host->metric_table(FAK_METRIC_TABLE(
        "Further figures", POINT_LABELS,
        FAK_COLUMNS({"Per user", "interactivity{stat=p50}"},
                    {"Per GPU", "output_throughput_per_gpu"}, {"Requests", "request_throughput"},
                    {"Latency p50", "e2el{stat=p50}"},
                    {"TTFT from schedule p50", "ttft_scheduled{stat=p50}"},
                    {"Cost per 1M output tokens", "cost_per_million_tokens{tokens=output}"},
                    {"Energy per token", "energy_per_output_token"},
                    {"Cache efficiency", "cache_efficiency", true},
                    {"Right answers", "canary_accuracy", true})));
    host->metric_table(
        FAK_METRIC_TABLE("Ratios to the baseline", POINT_LABELS,
                         FAK_COLUMNS({"Throughput", "output_throughput_ratio"},
                                     {"Speed per user", "interactivity_ratio{stat=p50}"},
                                     {"TTFT p50", "ttft_ratio{stat=p50}"})));
}

static char *name_at(const struct load_point *plan, const char *metric, bool is_median)
{
    struct fak_text name = {0};
    fak_text_printf(&name, "%s{%s%s}", metric, is_median ? "stat=p50," : "", plan->title);
    fak_text_replace(&name, ", ", ",");
    fak_text_replace(&name, " ", "=");
    return fak_text_take(&name);
}

static char *place_of(const struct ranked_point *point)
{
    const struct load_point *plan = &point->plan;
    struct fak_text place = {0};
    if (plan->rate > 0)
        fak_text_printf(&place, "%g requests a second", plan->rate);
    else if (point->is_open_loop)
        fak_text_put(&place, "the pace of the trace");
    else
        fak_text_printf(&place, "concurrency %zu", plan->concurrency);
    if (plan->labels_input || plan->labels_output)
        fak_text_printf(&place, " (%zu tokens in, %zu out)", plan->input_tokens,
                        plan->output_tokens);
    return fak_text_take(&place);
}

static void find_throughput(const struct fak_verify *host, const struct ranked_point *point,
                            const char *opening, const char *subject)
{
    FAK_AUTO char *place = place_of(point);
    FAK_AUTO char *throughput = name_at(&point->plan, "output_throughput", false);
    FAK_AUTO char *ttft = name_at(&point->plan, "ttft", true);
    FAK_AUTO char *tpot = name_at(&point->plan, "tpot", true);
    FAK_AUTO char *whole = fak_format(
        "%s {} at %s, with a median TTFT of {} and a median TPOT of {}.", opening, place);
    FAK_AUTO char *brief = fak_format("%s {} at %s.", opening, place);
    host->finding(FAK_FINDING(whole, FAK_LIST(throughput, ttft, tpot), subject, FAK_MEASUREMENT));
    host->finding(FAK_FINDING(brief, FAK_LIST(throughput), subject, FAK_MEASUREMENT));
}

static void find_ratio(const struct fak_verify *host, const struct ranked_point *point)
{
    FAK_AUTO char *place = place_of(point);
    FAK_AUTO char *throughput = name_at(&point->plan, "output_throughput_ratio", false);
    FAK_AUTO char *speed = name_at(&point->plan, "interactivity_ratio", true);
    FAK_AUTO char *sentence =
        fak_format("At %s, throughput was {} that of \"%s\", and each user's speed was {}.", place,
                   host->given->text("baseline"));
    host->finding(FAK_FINDING(sentence, FAK_LIST(throughput, speed),
                              "Throughput over the baseline's", FAK_ANSWER));
}

/* The last point is the same in every repeat, and the fastest may not be. */
static void present_findings(const struct fak_verify *host, const struct presentation *shown)
{
    if (host->given->text("baseline"))
        find_ratio(host, &shown->last);
    if (shown->fastest_within_slo.throughput > 0)
        find_throughput(host, &shown->fastest_within_slo,
                        "Within the SLO, output throughput reached", "Throughput within the SLO");
    if (shown->fastest.throughput > 0 && shown->points > 1 && !shown->judged)
        find_throughput(host, &shown->fastest, "Output throughput peaked at", "Peak throughput");
    if (shown->fastest.throughput > 0 && shown->judged == shown->points - shown->failed &&
        !shown->met)
        find_throughput(host, &shown->fastest,
                        "No load met the SLO. The highest output throughput was", NULL);
    find_throughput(host, &shown->last, "Output throughput was",
                    shown->points > 1 ? "Throughput at the last load" : "Throughput");
}

static void present_slo(const struct fak_verify *host, const struct presentation *shown)
{
    struct slo slo = slo_of(host->given, "goodput_");
    if (!slo_is_set(slo))
        return;
    FAK_AUTO char *limits = slo_in_words(slo, attainment_of(host->given));
    if (shown->failed == shown->points)
        host->slo(FAK_SLO_UNKNOWN, limits, "No load point passed its checks");
    else if (shown->met)
        host->slo(shown->met == shown->points ? FAK_SLO_MET : FAK_SLO_MET_IN_PART, limits,
                  "It held at %zu of %zu load points%s", shown->met, shown->points,
                  shown->failed ? "; those that failed a check were not judged" : "");
    else if (shown->judged)
        host->slo(FAK_SLO_MISSED, limits, "At the best load point, %g%% of the requests met it",
                  floor(shown->best_share * 1000) / 10);
    else
        host->slo(FAK_SLO_UNKNOWN, limits, "The replies have no time per token to hold to it");
}

void presentation_report(const struct presentation *shown, const struct fak_verify *host,
                         const cJSON *setup)
{
    present_tables(host, "Results by load",
                   fak_json_true(fak_json_get(setup, "workload"), "open_loop"),
                   attainment_of(host->given));
    present_workload(host, setup, shown->lengths, host->given->count("rate"));
    if (shown->points > shown->failed)
        present_findings(host, shown);
    if (shown->points)
        present_slo(host, shown);
}

static void present_length(const struct fak_verify *host, const char *name, const char *option,
                           double mean)
{
    const struct fak_given *given = host->given;
    if (!option && isnan(mean)) {
        host->setting(name, "not known, since the server reported no count");
    } else if (!option) {
        host->setting(name, "%.0f tokens on average", mean);
    } else {
        FAK_AUTO_JSON cJSON *values = fak_option_list(given, option);
        FAK_AUTO char *list = fak_json_join(values, ", ");
        if (given->number("range_ratio") < 1)
            host->setting(name, "uniform, from %g%% to 100%% of %s tokens",
                          100 * given->number("range_ratio"), list);
        else
            host->setting(name, "%s tokens", list);
    }
}

static const char *arrivals_of(const struct fak_given *given, const cJSON *workload, bool has_rate)
{
    if (has_rate)
        return fak_equal(given->text("arrivals"), "poisson")
                   ? "open loop: at a set rate, with Poisson gaps"
                   : "open loop: at a set rate, evenly spaced";
    if (fak_json_true(workload, "open_loop"))
        return "open loop: at the times of the trace";
    if (!fak_json_get(workload, "corpus"))
        return "closed loop: each reply is followed at once by a new request";
    return given->flag("think_time") ? "closed loop: sessions, with their pauses between turns"
                                     : "closed loop: sessions, without pauses";
}

void present_workload(const struct fak_verify *host, const cJSON *setup, struct lengths lengths,
                      bool has_rate)
{
    const cJSON *workload = fak_json_get(setup, "workload");
    const char *kind = fak_json_text(workload, "kind"), *filler = filler_name(setup);
    bool is_fixed = fak_equal(kind, "fixed");
    host->setting("Engine version", "%s",
                  fak_or(fak_json_text(setup, "engine_version"), "not reported by the server"));
    if (fak_json_number(setup, "gpus", 0) > 0)
        host->setting("GPUs", "%g", fak_json_number(setup, "gpus", 0));
    host->setting("Requests", "%s, streamed over the %s API",
                  is_fixed                           ? "synthetic"
                  : is_generated(host->given, setup) ? "generated agent sessions"
                  : fak_equal(kind, "trace")         ? "replayed from a trace"
                                                     : "prompts from a file",
                  fak_or(fak_json_text(workload, "route"), "chat"));
    present_length(host, "Input length", is_fixed ? "input_tokens" : NULL,
                   lengths.in / lengths.requests);
    present_length(host, "Output length", is_fixed ? "output_tokens" : NULL,
                   lengths.out / lengths.requests);
    host->setting("Arrivals", "%s", arrivals_of(host->given, workload, has_rate));
    host->setting("Text", "%s",
                  !filler                      ? "the prompts' own"
                  : fak_equal(filler, "words") ? "random words"
                  : fak_equal(filler, "code")  ? "generated source code"
                                               : "cut from a text file");
}
