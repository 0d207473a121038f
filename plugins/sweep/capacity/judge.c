/* Replays the search from its evidence, and reports where it ended. */
#include <math.h>

#include "fakrun/display.h"
#include "plugins/sweep/capacity/capacity.h"
#include "plugins/sweep/diagnosis/diagnosis.h"
#include "plugins/sweep/judge/presentation.h"

#define WIDEST_BRACKET 1.05

struct reading {
    struct probe *probe;
    size_t sent;
};

static const char *add_request(void *context, const struct row *row)
{
    struct reading *reading = context;
    struct probe *probe = reading->probe;
    if (row->index >= reading->sent ||
        (row->index < probe->count && probe->requests[row->index].has_ended))
        return "\"index\" is out of range, or repeated";
    if (!is_inserted(row))
        probe_add(probe, row->index, &row->timing);
    return NULL;
}

/* False unless the evidence has that trial, at that load. */
static bool replay_trial(const struct fak_verify *host, const struct search *search,
                         struct trial *trial, const cJSON *setup)
{
    AUTO_SAMPLES struct point_samples samples;
    AUTO_PROBE struct probe probe = probe_for(search, trial);
    if (!samples_load(&samples, host, NULL, setup, &trial->plan) ||
        fak_json_number(samples.facts, "rate", 0) != trial->plan.rate ||
        fak_json_number(samples.facts, "concurrency", 0) != (double)trial->plan.concurrency)
        return false;
    if (samples.sent)
        rows_read(host, NULL, trial->plan.name, add_request,
                  &(struct reading){&probe, samples.sent});
    if (samples.simulated)
        host->classify(FAK_SIMULATED);
    trial->verdict = probe_verdict(&probe, samples.facts);
    return true;
}

static bool replay(const struct fak_verify *host, struct search *search, const cJSON *setup)
{
    for (struct trial *trial; (trial = search_next(search));)
        if (!replay_trial(host, search, trial, setup))
            return host->check("search_replays", false,
                               "the verdicts so far lead to %s, which the evidence lacks",
                               trial->plan.title);
    FAK_AUTO char *name = fak_format("probe-%zu", search->probe_count + 1);
    FAK_AUTO char *file = fak_format(POINT_FILE, name);
    bool goes_on = host->sealed->read(NULL, file, NULL) != NULL;
    return host->check("search_replays", !goes_on, "%s (scouts: %zu, probes: %zu)",
                       goes_on
                           ? "the evidence goes on, though the search ends"
                           : "each load follows from the verdicts before it, and the search ends",
                       search->scout_count, search->probe_count);
}

static const char *outcome_text(struct verdict verdict)
{
    static const char *const texts[][2] = {
        [NO_CAUSE] = {"passes, but not clearly", "passes"},
        [TOO_MANY_MISSES] = {"fails, but not clearly", "fails"},
        [GROWING_QUEUE] = {"its queue may grow", "fails: its queue grows"},
        [CLIENT_LIMIT] = {"the client is the limit", "the client is the limit"}};
    return texts[verdict.cause][verdict.is_clear];
}

static struct fak_estimate attainment_of(struct verdict verdict)
{
    return fak_wilson(verdict.judged - verdict.misses, verdict.judged);
}

static void show_probes(const struct fak_verify *host, const struct search *search)
{
    const char *load = search->by_rate ? "rate" : "concurrency";
    if (!search->probe_count)
        return;
    host->table("Probes", FAK_LIST("probe", load, "requests", "missed", "seconds", "verdict"));
    host->chart(FAK_CHART(.title = "Requests that met the SLO, at each probe",
                          .x_title = search->by_rate ? "Requests a second" : "Concurrency",
                          .y_title = "Share of the requests"));
    for (size_t i = 0; i < search->probe_count; i++) {
        const struct trial *probe = &search->probes[i];
        struct fak_figure number = fak_figure((double)i + 1);
        FAK_AUTO char *outcome =
            fak_format("%s%s", probe->control_for ? "control: " : "", outcome_text(probe->verdict));
        host->row(FAK_LIST(number.text, fak_figure(probe->load).text,
                           fak_figure((double)probe->verdict.judged).text,
                           fak_figure((double)probe->verdict.misses).text,
                           fak_figure(probe->verdict.duration_s).text, outcome));
        fak_plot(host, probe->verdict.cause == NO_CAUSE ? "passed" : "failed", number.text,
                 FAK_EXACTLY(probe->load), FAK_EXACTLY(attainment_of(probe->verdict).value));
    }
}

static void name_excess(struct fak_text *causes, const char *name, double slowest, double limit)
{
    if (slowest > limit)
        fak_text_printf(causes, "; %s reached %s ms", name, fak_figure(slowest).text);
}

static void explain_failure(const struct fak_verify *host, const struct trial *least,
                            const char *slo)
{
    struct verdict verdict = least->verdict;
    FAK_AUTO_TEXT struct fak_text causes = {0};
    struct slo limits = slo_of(host->given, "");
    name_excess(&causes, "ttft", verdict.slowest.ttft_ms, limits.ttft_ms);
    name_excess(&causes, "tpot", verdict.slowest.tpot_ms, limits.tpot_ms);
    name_excess(&causes, "e2el", verdict.slowest.e2el_ms, limits.e2el_ms);
    if (verdict.failed)
        fak_text_printf(&causes, "; %zu failed, see " ERRORS_FILE, verdict.failed);
    if (verdict.untimed)
        fak_text_printf(&causes, "; %zu had no time per token to hold to tpot_ms", verdict.untimed);
    if (verdict.cause == GROWING_QUEUE)
        fak_text_put(&causes, "; its queue grew");
    FAK_AUTO char *wanted = slo_in_words(limits, host->given->number("attainment"));
    bool is_down = verdict.failed && verdict.failed >= verdict.judged;
    host->slo(verdict.cause == CLIENT_LIMIT || is_down ? FAK_SLO_UNKNOWN : FAK_SLO_MISSED, wanted,
              is_down ? "At the least load, every request failed"
                      : "Even the least load did not pass");
    if (is_down)
        host->check("least_load_passes", false,
                    "even the least load fails (%s): all %zu requests failed, so the server "
                    "refuses them or has crashed; see " ERRORS_FILE,
                    least->plan.title, verdict.failed);
    else if (verdict.cause == CLIENT_LIMIT)
        host->check("least_load_passes", false,
                    "the client is the limit even at the least load (%s); give it more cores",
                    least->plan.title);
    else
        host->check("least_load_passes", false,
                    "even the least load fails (%s): %zu of %zu requests did not have %s%s",
                    least->plan.title, verdict.misses, verdict.judged, slo,
                    fak_text_string(&causes));
}

static void note_doubts(const struct fak_verify *host, const struct search *search,
                        struct bracket found, struct bracket clear)
{
    if (!found.failure)
        host->note("even the highest load that may be tried passes, so the capacity is at least "
                   "that; raise max_load");
    else if (found.failure->verdict.cause == CLIENT_LIMIT)
        host->note("the client is the limit at %g, not the server, so the capacity is only a lower "
                   "bound; give the client more cores or threads",
                   found.failure->load);
    else if (clear.pass && !clear.failure)
        host->note("no probe failed clearly, so the capacity is only a lower bound; raise "
                   "max_probe_s or max_load");
    if (!clear.pass)
        host->note("no probe passed clearly, so the capacity is an estimate and not quotable. A "
                   "clear pass takes %zu "
                   "requests without a miss; raise max_probe_s, or lower attainment",
                   fewest_to_pass(search->given->number("attainment")));
    else if (clear.failure &&
             clear.failure->load > fmax(clear.pass->load * WIDEST_BRACKET,
                                        search->by_rate ? 0 : clear.pass->load + 1))
        host->note(
            "between %g and %g the probes gave no clear verdict, so the bracket is wider than 5%%",
            clear.pass->load, clear.failure->load);
}

static bool has_upper_end(struct bracket found, struct bracket clear)
{
    return found.failure && found.failure->verdict.cause != CLIENT_LIMIT &&
           (clear.failure || !clear.pass);
}

/* The probe whose load is the answer. A lower bound claims more than an estimate does. */
static const struct trial *answer_of(const struct search *search)
{
    struct bracket found = search_bracket(search, false), clear = search_bracket(search, true);
    return clear.pass && !has_upper_end(found, clear) ? clear.pass : found.pass;
}

static void report_capacity(const struct fak_verify *host, const struct search *search,
                            const char *acceptance)
{
    struct bracket found = search_bracket(search, false), clear = search_bracket(search, true);
    const struct trial *answer = answer_of(search);
    bool is_bounded = has_upper_end(found, clear);
    struct fak_metric metric =
        *FAK_METRIC(.name = search->by_rate ? "max_rate" : "max_concurrency",
                    .labels = acceptance ? FAK_LIST("acceptance", acceptance) : NULL,
                    .unit = search->by_rate ? "req/s" : "", .better = FAK_HIGHER, .headline = true,
                    .unquotable = !clear.pass, .is_lower_bound = !is_bounded);
    const struct trial *control = search_second_control(search);
    double low = clear.pass && is_bounded ? clear.pass->load : NAN;
    if (control)
        host->note("%g passed, but failed when it was tried again, so the server's speed changed "
                   "during the search. The bracket starts at %g, which it still takes; use repeats",
                   control->control_for->load, control->load);
    fak_report(
        host, &metric,
        (struct fak_estimate){answer->load, control && low > control->load ? control->load : low,
                              clear.failure ? clear.failure->load : NAN, answer->verdict.judged});
    metric.name = search->by_rate ? "min_failing_rate" : "min_failing_concurrency";
    metric.headline = false;
    metric.unquotable = is_bounded && !found.failure->verdict.is_clear;
    if (is_bounded)
        fak_report(
            host, &metric,
            (struct fak_estimate){found.failure->load, NAN, NAN, found.failure->verdict.judged});
    fak_report(host,
               FAK_METRIC(.name = "slo_attainment", .labels = metric.labels, .better = FAK_HIGHER),
               attainment_of(answer->verdict));
    host->metric(FAK_METRIC(.name = "probes", .value = (double)search->probe_count));
    note_doubts(host, search, found, clear);
}

static void present(const struct fak_verify *host, const struct search *search, const cJSON *setup,
                    const struct point_samples *samples)
{
    const char *capacity = search->by_rate ? "max_rate" : "max_concurrency";
    FAK_AUTO char *slo = slo_in_words(slo_of(host->given, ""), host->given->number("attainment"));
    FAK_AUTO char *sentence =
        fak_format("The server takes {}%s, with %s.",
                   search->by_rate ? "" : " requests or sessions at a time", slo);
    host->finding(FAK_FINDING(sentence, FAK_LIST(capacity), "The capacity", FAK_ANSWER));
    host->slo(FAK_SLO_MET, slo, "It held up to the capacity");
    host->metric_table(FAK_METRIC_TABLE(
        "Capacity", FAK_LIST("acceptance", "Speculation"),
        FAK_COLUMNS({"Highest load that passed", capacity},
                    {"Lowest that failed",
                     search->by_rate ? "min_failing_rate" : "min_failing_concurrency"},
                    {"Probes", "probes"})));
    present_tables(host, "At that load", search->by_rate, 0);
    struct lengths lengths = {0};
    lengths_add(&lengths, samples);
    present_workload(host, setup, lengths, search->by_rate);
}

/* The highest pass is held to the sweep's guards, and gives the sweep's figures. Other traffic
 * would spoil the lowest failure too. */
static void judge_bracket(const struct fak_verify *host, const struct search *search,
                          const cJSON *setup)
{
    struct bracket bracket = search_bracket(search, false);
    AUTO_SAMPLES struct point_samples samples;
    samples_load(&samples, host, NULL, setup, &answer_of(search)->plan);
    FAK_AUTO_JSON cJSON *too_short = fak_json("[]");
    FAK_AUTO struct curve_point *point = curve_point_of(&samples);
    struct limits limits = {.too_short = too_short};
    struct frame frame = frame_for(host, setup, &samples, &limits);
    report_capacity(host, search, frame.acceptance);
    present(host, search, setup, &samples);
    guards_check(host, &samples, setup);
    figures_report(frame, &samples, point);
    notes_on_point(&frame, &samples, point);
    FAK_AUTO_JSON cJSON *tables = fak_json("{}");
    diagnosis_report(frame, &samples, point, tables);
    tables_report(host, tables);
    fak_text_free(&limits.lower_bounds);
    if (fak_equal(frame.acceptance, "filler"))
        host->note("filler text distorts speculation, so this does not hold for real traffic; give "
                   "a prompts file");
    AUTO_SAMPLES struct point_samples above = {0};
    if (bracket.failure && samples_load(&above, host, NULL, setup, &bracket.failure->plan))
        guards_check_traffic(host, &above);
}

/* Wrong answers at any load fail the search. Only the probe that gives the capacity has figures. */
static void judge_answers(const struct fak_verify *host, const struct search *search,
                          const cJSON *setup, cJSON *grades)
{
    const struct trial *answer = search_failed_control(search) ? NULL : answer_of(search);
    for (size_t i = 0; i < search->probe_count && canary_share_of(host->given) > 0; i++) {
        AUTO_SAMPLES struct point_samples samples;
        struct limits limits = {0};
        samples_load(&samples, host, NULL, setup, &search->probes[i].plan);
        canaries_judge(frame_for(host, setup, &samples, &limits), &samples, grades,
                       &search->probes[i] == answer);
    }
}

int capacity_verify(const struct fak_verify *host)
{
    FAK_AUTO_JSON cJSON *setup = setup_load(host, NULL);
    FAK_AUTO char *slo = slo_text(slo_of(host->given, ""));
    struct search search = search_new(host->given);
    if (!replay(host, &search, setup))
        return 0;
    struct bracket bracket = search_bracket(&search, false);
    show_probes(host, &search);
    host->note(
        "the SLO: %g%% of the requests have %s%s", 100 * host->given->number("attainment"), slo,
        !search.by_rate                                       ? ""
        : fak_equal(host->given->text("arrivals"), "poisson") ? ", with Poisson arrivals"
                                                              : ", with evenly spaced arrivals");
    const struct trial *control = search_failed_control(&search);
    if (control) {
        host->check(
            "server_recovered", false,
            "the server now fails well below a load that passed before (%s: %s). It may have "
            "crashed; see its log, and set max_load below the load that broke it",
            control->plan.title,
            control->verdict.failed ? "requests fail" : "replies are far slower");
    } else if (bracket.pass) {
        host->check("least_load_passes", true, "%s passes", bracket.pass->plan.title);
        judge_bracket(host, &search, setup);
    } else {
        explain_failure(host, bracket.failure ? bracket.failure : search.scouts, slo);
    }
    FAK_AUTO_JSON cJSON *grades = fak_json("{}");
    judge_answers(host, &search, setup, grades);
    notes_on_workload(host, setup);
    host->hand_over("");
    canaries_regrade(host, grades);
    return 0;
}

int capacity_rows(const struct fak_rows *host)
{
    FAK_AUTO_JSON cJSON *setup = setup_load(host->verify, NULL);
    struct search search = search_new(host->verify->given);
    for (struct trial *trial;
         (trial = search_next(&search)) && replay_trial(host->verify, &search, trial, setup);) {
        AUTO_SAMPLES struct point_samples samples;
        samples_load(&samples, host->verify, NULL, setup, &trial->plan);
        rows_list(host, &samples);
    }
    return 0;
}
