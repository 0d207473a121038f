#include <math.h>

#include "fakrun/display.h"
#include "fakrun/evidence.h"
#include "fakrun/strain.h"
#include "plugins/tax/tax.h"

#define MOST_UNEQUAL_SHARE 0.1 /* of pairs whose replies differ in length; a median bears this */
#define MOST_SAVED_SHARE 0.1   /* of the raw arm's latency, as by a better route to the engine */
#define MOST_SAVED_MS 2.0
#define MOST_HELD_SHARE 0.02 /* of the raw arm's latency */

static struct fak_statistic difference(const struct trial *trial, enum figure figure, enum leg leg)
{
    AUTO_PAIRS struct pairs pairs = pairs_of(&trial->samples, figure, leg, RAW);
    return fak_series_difference(pairs.a, pairs.b, pairs.n);
}

static struct fak_statistic ratio(const struct trial *trial, enum figure figure, enum leg a,
                                  enum leg b)
{
    AUTO_PAIRS struct pairs pairs = pairs_of(&trial->samples, figure, a, b);
    return fak_series_ratio(pairs.a, pairs.b, pairs.n);
}

double trial_median(const struct trial *trial, enum figure figure, enum leg leg)
{
    AUTO_PAIRS struct pairs pairs = pairs_of(&trial->samples, figure, leg, leg);
    return fak_quantile(pairs.a, pairs.n, 0.5);
}

void trial_report(struct trial *trial, const struct fak_metric *metric,
                  struct fak_statistic statistic)
{
    bool has_rivals = trial->host->given->count("arms") > 2;
    struct fak_metric labelled = *metric;
    labelled.labels = FAK_LIST("case", trial->case_name, has_rivals ? "arm" : NULL, trial->arm);
    labelled.measured_in = trial->case_name;
    if (!statistic.estimate.n)
        return;
    fak_report_statistic(trial->host, &labelled, statistic);
    fak_json_set(trial->findings, metric->name, fak_json("%g", statistic.estimate.value));
    if (metric->headline)
        trial->needs_longer = fmax(trial->needs_longer, statistic.needs_longer);
}

static void report(struct trial *trial, const char *name, const char *unit,
                   struct fak_statistic statistic)
{
    bool is_control = fak_starts_with(name, "control");
    trial_report(trial,
                 FAK_METRIC(.name = name, .unit = unit,
                            .better = is_control ? FAK_NEITHER : FAK_LOWER,
                            .headline = !is_control),
                 statistic);
}

/* A buffer that the first tokens must fill delays them by more than the last. */
static bool holds_back_the_start(const struct trial *trial)
{
    double slack_ms = fmax(MOST_SAVED_MS, MOST_HELD_SHARE * trial_median(trial, LATENCY_MS, RAW));
    return difference(trial, TTFT_MS, GATEWAY).estimate.low > trial->added.high + slack_ms;
}

/* Releasing tokens in a burst would otherwise pass for faster decoding. */
static void report_decode(struct trial *trial)
{
    const struct leg_samples *legs = trial->samples.legs;
    struct fak_statistic tax = ratio(trial, DECODE_TPS, RAW, GATEWAY);
    bool raw_bursts = 2 * legs[RAW].buffered > legs[RAW].attempted - legs[RAW].failed;
    bool buffered = !raw_bursts &&
                    (tax.estimate.value < 0.5 || holds_back_the_start(trial) ||
                     2 * legs[GATEWAY].buffered > legs[GATEWAY].attempted - legs[GATEWAY].failed);
    fak_json_set(trial->findings, "gateway_buffers", fak_json("%i", buffered));
    if (raw_bursts || buffered)
        trial->host->note(
            "%s: the %s, so there is no decode rate to compare and no decode_tps_tax", trial->name,
            buffered ? "gateway's stream is buffered" : "raw arm's tokens come in one burst");
    else if (10 * (legs[RAW].untimed + legs[GATEWAY].untimed) > legs[RAW].attempted)
        trial->host->note("%s: the streams do not show when their tokens were made, so there is no "
                          "decode_tps_tax",
                          trial->name);
    else
        report(trial, "decode_tps_tax", "x", tax);
}

/* The gateway's first token is then the answer's, long after the raw arm's first. */
static void note_dropped_reasoning(struct trial *trial)
{
    const struct samples *samples = &trial->samples;
    FAK_AUTO char *empty =
        fak_format(", so %zu of its replies had no text; they count, since the server reports "
                   "their tokens",
                   samples->legs[GATEWAY].unshown);
    fak_json_set(trial->findings, "gateway_drops_reasoning", fak_json("true"));
    trial->host->note("%s: the gateway drops the model's reasoning%s%s", trial->name,
                      samples->accepts_unshown ? empty : "",
                      is_streamed(trial->case_name)
                          ? ". The two streams do not hold the same tokens, so there is no "
                            "added_ttft and no decode_tps_tax"
                          : "");
}

/* The verdicts need bounds even where there is no interval. */
static struct fak_estimate with_bounds(const struct trial *trial, enum leg leg,
                                       struct fak_statistic added)
{
    AUTO_PAIRS struct pairs pairs = pairs_of(&trial->samples, LATENCY_MS, leg, RAW);
    const double *differences = pairs_subtract(&pairs);
    if (added.needs_longer > 0) {
        added.estimate.low = fak_quantile(differences, pairs.n, 0.05);
        added.estimate.high = fak_quantile(differences, pairs.n, 0.95);
    }
    return added.estimate;
}

static void report_metrics(struct trial *trial, struct charts *charts)
{
    struct fak_statistic added = difference(trial, LATENCY_MS, GATEWAY),
                         control = difference(trial, LATENCY_MS, CONTROL);
    trial->added = with_bounds(trial, GATEWAY, added);
    trial->control = with_bounds(trial, CONTROL, control);
    charts_add(charts, trial->name, &trial->samples, added.estimate, control.estimate);
    report(trial, "added_latency", "ms", added);
    report(trial, "latency_tax", "x", ratio(trial, LATENCY_MS, GATEWAY, RAW));
    if (samples_lack_reasoning(&trial->samples)) {
        note_dropped_reasoning(trial);
    } else if (is_streamed(trial->case_name)) {
        report(trial, "added_ttft", "ms", difference(trial, TTFT_MS, GATEWAY));
        report_decode(trial);
    }
    report(trial, "control_latency", "ms", control);
    if (trial->needs_longer > 0)
        trial->host->note("%s: neighbouring rounds depend on each other, so some figures have no "
                          "interval. Make the count at least %g times as high",
                          trial->name, trial->needs_longer);
    cJSON *legs = fak_json("{}");
    for (enum leg leg = 0; leg < LEG_COUNT; leg++) {
        const struct leg_samples *samples = &trial->samples.legs[leg];
        fak_json_set(
            legs, leg_name(leg).text,
            fak_json("{attempted: %zu, succeeded: %zu, failed: %zu, retried: %zu, "
                     "median_latency_ms: %g, median_tokens: %g, median_cached_tokens: %g}",
                     samples->attempted, samples->attempted - samples->failed, samples->failed,
                     samples->retries, trial_median(trial, LATENCY_MS, leg),
                     trial_median(trial, TOKENS, leg), trial_median(trial, CACHED_TOKENS, leg)));
    }
    fak_json_set(trial->findings, "legs", legs);
}

/* The tax is resolved when its interval holds neither zero nor any of the control's. */
static void judge_noise(struct trial *trial)
{
    struct fak_estimate added = trial->added, control = trial->control;
    bool resolved = added.low > fmax(0, control.high) || added.high < fmin(0, control.low);
    fak_json_set(trial->findings, "lost_in_noise", fak_json("%i", !resolved));
    if (!resolved)
        trial->host->note(
            "%s: the tax is lost in the noise: the gateway adds %s to %s ms, and the raw "
            "arm against itself %s to %s ms. A higher count narrows both",
            trial->name, fak_figure(added.low).text, fak_figure(added.high).text,
            fak_figure(control.low).text, fak_figure(control.high).text);
}

static bool is_clearly_saved(struct fak_estimate added, struct fak_estimate control, double raw_ms)
{
    return added.high < fmin(0, control.low) - fmax(MOST_SAVED_SHARE * raw_ms, MOST_SAVED_MS);
}

/* A gateway waits for its engine, so one that is clearly faster did other work than the raw arm. */
static bool check_possible(const struct trial *trial)
{
    FAK_AUTO char *id = fak_format("%s/not_faster_than_engine", trial->name);
    double raw_ms = trial_median(trial, LATENCY_MS, RAW);
    bool ok = !is_clearly_saved(trial->added, trial->control, raw_ms);
    if (ok && is_streamed(trial->case_name) &&
        is_clearly_saved(difference(trial, TTFT_MS, GATEWAY).estimate,
                         difference(trial, TTFT_MS, CONTROL).estimate,
                         trial_median(trial, TTFT_MS, RAW)))
        return trial->host->check(id, false,
                                  "its first token came at %s ms, and the engine's at %s ms; it "
                                  "sends text of its own first, or the arms are swapped",
                                  fak_figure(trial_median(trial, TTFT_MS, GATEWAY)).text,
                                  fak_figure(trial_median(trial, TTFT_MS, RAW)).text);
    return trial->host->check(
        id, ok, "a median of %s ms raw, and %s ms through the gateway%s", fak_figure(raw_ms).text,
        fak_figure(trial_median(trial, LATENCY_MS, GATEWAY)).text,
        ok ? "" : "; it answers from a cache or from another engine, or the arms are swapped");
}

static void judge_client(struct trial *trial)
{
    FAK_AUTO char *file = fak_format(STRAIN_FILE, trial->case_name);
    cJSON *strain = case_has(trial->host, trial->case_name, file)
                        ? fak_evidence_json(trial->host, file, FAK_STRAIN_SHAPE)
                        : NULL;
    bool bound = fak_is_client_bound(strain);
    if (bound)
        trial->host->note(
            "%s: client-bound: the client was short of CPU, and woke up to %s ms late. "
            "That widens the intervals of both arms alike",
            trial->name, fak_figure(fak_json_number(strain, "worst_lag_ns", 0) / 1e6).text);
    fak_json_set(trial->findings, "client_bound", fak_json("%i", bound));
    fak_json_set(trial->findings, "client", strain);
}

/* What each check has to say, case after case. */
struct verdicts {
    struct fak_text measured, lengths;
    bool all_measured, all_equal, all_fair;
    size_t prompts, repeated_prompts;
    cJSON *pairs; /* for the baseline's gate */
};

static bool judge_failures(const struct trial *trial, struct fak_text *detail)
{
    size_t rounds = trial->samples.rounds;
    double allowed = trial->host->given->number("max_error_rate") * (double)rounds;
    bool ok =
        trial->added.n >= FAK_FEWEST_FOR_INTERVAL && trial->control.n >= FAK_FEWEST_FOR_INTERVAL;
    fak_text_item(detail, "; ", "%s: %zu of %zu pairs", trial->name, trial->added.n, rounds);
    for (enum leg leg = 0; leg < LEG_COUNT; leg++) {
        const struct leg_samples *samples = &trial->samples.legs[leg];
        ok &= samples->attempted == rounds && (double)samples->failed <= allowed;
        if (samples->failed)
            fak_text_printf(detail, ", %zu of %zu %s requests failed (%s)", samples->failed,
                            samples->attempted, leg_name(leg).text, samples->first_failure);
    }
    return ok;
}

/* Replies of as many tokens differ in size, but their medians not by half. */
static bool judge_sizes(const struct trial *trial, struct fak_text *detail)
{
    double raw = trial_median(trial, TEXT_BYTES, RAW),
           gateway = trial_median(trial, TEXT_BYTES, GATEWAY);
    fak_text_item(detail, "; ",
                  "%s: no token counts; a median of %g bytes raw and %g through the gateway",
                  trial->name, raw, gateway);
    trial->host->note("%s: an arm reports no usage, so only the replies' sizes could be compared",
                      trial->name);
    return fmax(raw, gateway) <= 2 * fmin(raw, gateway);
}

static bool judge_lengths(const struct trial *trial, struct fak_text *detail)
{
    AUTO_PAIRS struct pairs tokens = pairs_of(&trial->samples, TOKENS, GATEWAY, RAW);
    if (calls_a_tool(trial->case_name)) { /* its length can't be forced */
        double raw = trial_median(trial, TOKENS, RAW),
               gateway = trial_median(trial, TOKENS, GATEWAY);
        fak_text_item(detail, "; ", "%s: a median of %g tokens raw and %g through the gateway",
                      trial->name, raw, gateway);
        return !(fmax(raw, gateway) > 2 * fmin(raw, gateway));
    }
    if (2 * tokens.n < trial->added.n)
        return judge_sizes(trial, detail);
    size_t unequal = 0;
    for (size_t i = 0; i < tokens.n; i++)
        unequal += tokens.a[i] != tokens.b[i];
    fak_text_item(detail, "; ", "%s: lengths differ in %zu of %zu counted pairs", trial->name,
                  unequal, tokens.n);
    if (unequal)
        fak_text_printf(detail,
                        " (a median of %g tokens raw and %g through the gateway: is "
                        "ignore_eos dropped?)",
                        trial_median(trial, TOKENS, RAW), trial_median(trial, TOKENS, GATEWAY));
    return (double)unequal <= MOST_UNEQUAL_SHARE * (double)tokens.n;
}

/* Returns the case's findings, and adds what it measured to `measured`, in a baseline's form. */
static cJSON *judge_case(struct trial trial, struct verdicts *verdicts, cJSON *measured,
                         struct charts *charts)
{
    const struct fak_verify *host = trial.host;
    const char *name = trial.name;
    samples_load(&trial.samples, host, trial.case_name, trial.leg);
    trial.findings = fak_json("{}");
    if (trial.samples.simulated)
        host->classify(FAK_SIMULATED);
    report_metrics(&trial, charts);
    bool sound = judge_failures(&trial, &verdicts->measured);
    verdicts->all_measured &= sound;
    verdicts->all_equal &= judge_lengths(&trial, &verdicts->lengths);
    verdicts->prompts += trial.samples.prompt_count;
    verdicts->repeated_prompts += samples_repeated_prompts(&trial.samples);
    if (sound) {
        judge_noise(&trial);
        judge_client(&trial);
        verdicts->all_fair &= check_possible(&trial);
    }
    if (sound && host->sealed->schema >= 2)
        verdicts->all_fair &= judge_costs(&trial);
    fak_json_set(measured, name, baseline_case(&trial, verdicts->pairs));
    samples_free(&trial.samples);
    return trial.findings;
}

/* A gateway that fronts an arm may have its own name for that arm's model. */
static bool serves_same_model(const cJSON *raw, const cJSON *gateway)
{
    return fak_equal(fak_json_words(raw, "model"), fak_json_words(gateway, "model")) ||
           fak_json_get(gateway, "fronts");
}

/* Each check shows the first gateway that fails it, or else the first of all. */
static bool check_arms(const struct fak_verify *host, const cJSON *setup)
{
    const cJSON *raw = fak_json_get(setup, "raw"), *twin = fak_json_get(setup, "gateway"),
                *stranger = twin;
    for (size_t i = host->given->count("arms") - 1; i > 0; i--) {
        const cJSON *gateway = fak_json_get(setup, leg_name(leg_of_arm(i)).text);
        twin = fak_equal(fak_json_text(raw, "endpoint"), fak_json_text(gateway, "endpoint"))
                   ? gateway
                   : twin;
        stranger = serves_same_model(raw, gateway) ? stranger : gateway;
    }
    bool differ = fak_check_arms_differ(host, raw, twin);
    return host->check("one_model", serves_same_model(raw, stranger),
                       "\"%s\" raw, and \"%s\" through the gateway", fak_json_words(raw, "model"),
                       fak_json_words(stranger, "model")) &&
           differ;
}

static bool check_all(const struct fak_verify *host, const cJSON *setup, struct verdicts *verdicts)
{
    FAK_AUTO char *measured = fak_text_take(&verdicts->measured);
    FAK_AUTO char *lengths = fak_text_take(&verdicts->lengths);
    bool ok = check_arms(host, setup) && verdicts->all_fair;
    ok &= host->check("both_legs_measured", verdicts->all_measured, "%s%s", measured,
                      verdicts->all_measured ? "" : "; see " ERRORS_FILE);
    ok &= host->check("equal_reply_lengths", verdicts->all_equal, "%s", lengths);
    ok &= host->check("no_prompt_shared", !verdicts->repeated_prompts,
                      "%zu of %zu prompts repeat another", verdicts->repeated_prompts,
                      verdicts->prompts);
    return ok;
}

static cJSON *read_setup(const struct fak_verify *host)
{
    FAK_AUTO_TEXT struct fak_text arms = {0};
    for (size_t i = 0; i < host->given->count("arms"); i++)
        fak_text_item(&arms, ", ", "%s: {id: text, endpoint: text, model: text, fronts?: text}",
                      leg_name(leg_of_arm(i)).text);
    FAK_AUTO char *shape = fak_format("{%s, engine_version?: text}", arms.bytes);
    return fak_evidence_json(host, SETUP_FILE, shape);
}

int tax_verify(const struct fak_verify *host)
{
    FAK_AUTO_JSON cJSON *setup = read_setup(host);
    for (size_t i = 0; i < host->given->count("arms"); i++)
        fak_note_protocol(host, host->given->text_at("arms", i), host->given->flag("ignore_eos"));
    FAK_AUTO_JSON cJSON *cases = fak_json("{}");
    FAK_AUTO_JSON cJSON *measured = fak_json("{format: 1, model: %s, evidence: %s, cases: {}}",
                                             fak_json_text(fak_json_get(setup, "raw"), "model"),
                                             host->sealed->simulated ? "simulated" : "live");
    FAK_AUTO_JSON cJSON *pairs = fak_json("{}");
    struct verdicts verdicts = {
        .all_measured = true, .all_equal = true, .all_fair = true, .pairs = pairs};
    struct charts charts = {0};
    for (size_t i = 0; i < host->given->count("cases"); i++) {
        const char *case_name = host->given->text_at("cases", i);
        for (size_t index = 1; index < host->given->count("arms"); index++) {
            const char *arm = host->given->text_at("arms", index);
            FAK_AUTO char *name =
                index == 1 ? fak_copy(case_name) : fak_format("%s@%s", case_name, arm);
            struct trial trial = {host, case_name, arm, name, leg_of_arm(index)};
            fak_json_set(cases, name,
                         judge_case(trial, &verdicts, fak_json_edit(measured, "cases"), &charts));
        }
    }
    charts_report(&charts, host);
    tax_present(host, setup, cases);
    bool sound = check_all(host, setup, &verdicts);
    cJSON *gate = baseline_gate(host, sound ? measured : NULL, pairs);
    fak_hand_over(
        host, fak_json("{setup: %p, cases: %p, gate: %p}", FAK_TAKE(setup), FAK_TAKE(cases), gate));
    return 0;
}
