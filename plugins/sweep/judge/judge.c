#include <math.h>

#include "plugins/sweep/diagnosis/diagnosis.h"
#include "plugins/sweep/judge/presentation.h"

struct judging {
    const struct fak_verify *host;
    const cJSON *setup, *baseline_setup; /* the latter only if it is comparable */
    struct charts charts;
    cJSON *exports, *tables, *grades;
    bool any_counters, any_filler, any_too_few;
    struct presentation shown;
};

/* Without counters nothing shows which arm speculates, so a ratio always says what its text was. */
static void compare_point(struct judging *judging, struct frame frame,
                          const struct point_samples *own, const struct curve_point *point)
{
    const struct fak_given *given = judging->host->given;
    const char *other = given->text("baseline");
    AUTO_SAMPLES struct point_samples samples;
    if (!samples_load(&samples, judging->host, other, judging->baseline_setup, frame.plan)) {
        judging->host->note("%s: \"%s\" has no such point, so there are no ratios",
                            frame.plan->title, other);
        return;
    }
    FAK_AUTO struct curve_point *baseline = curve_point_of(&samples);
    bool may_speculate = frame.acceptance || speculates(given, other, &samples) ||
                         may_speculate_unseen(own) || may_speculate_unseen(&samples);
    if (speculates(given, other, &samples) &&
        (!frame.acceptance || fak_equal(frame.acceptance, "forced")))
        frame.acceptance = acceptance_of(given, other, judging->setup);
    if (!frame.acceptance)
        frame.acceptance = acceptance_of(given, given->rung, judging->setup);
    bool distorted = may_speculate && fak_equal(frame.acceptance, "filler");
    judging->any_filler |= distorted;
    figures_report_ratios(frame, point, baseline, distorted);
    charts_add(&judging->charts, other, judging->baseline_setup, frame.plan, baseline);
}

static bool judge_point(struct judging *judging, const struct load_point *plan)
{
    const struct fak_verify *host = judging->host;
    AUTO_SAMPLES struct point_samples samples;
    if (!samples_load(&samples, host, NULL, judging->setup, plan))
        return false;
    FAK_AUTO_JSON cJSON *too_short = fak_json("[]");
    struct limits limits = {.too_short = too_short};
    struct frame frame = frame_for(host, judging->setup, &samples, &limits);
    frame.slo = slo_of(host->given, "goodput_");
    judging->any_filler |= fak_equal(frame.acceptance, "filler");
    judging->any_counters |=
        samples.counters_flaw || !isnan(counter_rise(&samples, "generated_tokens", "decode"));
    FAK_AUTO struct curve_point *point = curve_point_of(&samples);
    if (samples.simulated)
        host->classify(FAK_SIMULATED);
    bool is_sound = guards_check(host, &samples, judging->setup);
    figures_report(frame, &samples, point);
    charts_add(&judging->charts, host->given->rung, judging->setup, plan, point);
    if (judging->baseline_setup)
        compare_point(judging, frame, &samples, point);
    notes_on_point(&frame, &samples, point);
    is_sound &= canaries_judge(frame, &samples, judging->grades, true);
    presentation_add(&judging->shown, frame, &samples, is_sound ? point : NULL);
    diagnosis_report(frame, &samples, point, judging->tables);
    judging->any_too_few |= limits.has_too_few;
    fak_text_free(&limits.lower_bounds);
    FAK_AUTO_JSON cJSON *exports =
        samples.ok ? exports_of(host->given, &samples, judging->setup) : NULL;
    for (cJSON *export = exports ? exports->child : NULL; export; export = export->next)
        fak_json_set(
            export, "fakrun",
            fak_json("{acceptance?: %s, requests_unfinished: %zu, traffic?: %s, text?: %s, "
                     "follows?: %p}",
                     frame.acceptance, samples.unfinished,
                     is_generated(host->given, judging->setup) ? "generated" : NULL,
                     filler_name(judging->setup),
                     fak_json_clone(fak_json_get(fak_json_get(export, "fakrun"), "follows"))));
    fak_json_merge(judging->exports, exports);
    return true;
}

static bool check_comparable(const struct fak_verify *host, const cJSON *setup, const cJSON *other)
{
    const char *differs = NULL;
    if (!fak_json_equal(fak_json_get(setup, "workload"), fak_json_get(other, "workload")))
        differs = "workload";
    else if (!fak_equal(fak_json_text(setup, "model"), fak_json_text(other, "model")))
        differs = "model";
    else if (fak_json_true(setup, "simulated") != fak_json_true(other, "simulated"))
        differs = "class of evidence";
    return host->check("baseline_comparable", !differs, "\"%s\" has %s %s",
                       host->given->text("baseline"), differs ? "another" : "the same",
                       fak_or(differs, "workload and model"));
}

static void add_notes(const struct judging *judging)
{
    const struct fak_verify *host = judging->host;
    if (!judging->any_counters)
        host->note("the arm's counters could not be read, so other traffic would have gone unseen; "
                   "metrics_urls names its Prometheus pages");
    notes_on_workload(host, judging->setup);
    if (judging->any_filler)
        host->note("filler text distorts speculation, so figures with acceptance=filler do not "
                   "hold for real traffic; a prompts file gives natural ones");
    if (judging->any_too_few)
        host->note("a percentile with too few samples is not quotable: a p99 takes %zu, a p90 %zu "
                   "and a median %zu",
                   fak_fewest_for_quantile(0.99), fak_fewest_for_quantile(0.9),
                   fak_fewest_for_quantile(0.5));
}

/* Those that were asked for, in their order, and then any other concurrency that was measured. A
 * unit that is no point gets one without a name. */
static struct load_point *points_to_judge(const struct fak_verify *host, size_t *count)
{
    FAK_AUTO_JSON cJSON *names = fak_json("[]");
    struct load_point *points = NULL;
    *count = 0;
    for (size_t i = 0; i < (size_t)fmin(point_count(host->given), MOST_POINTS); i++) {
        *FAK_PUSH(points, *count) = point_at(host->given, i);
        fak_json_push(names, fak_json("%s", points[i].name));
    }
    for (size_t i = 0; host->sealed->unit(NULL, i); i++) {
        const char *unit = host->sealed->unit(NULL, i);
        if (fak_json_lists(names, unit))
            continue;
        struct load_point point =
            point_of_concurrency(host->given, strtoul(unit + (*unit == 'c'), NULL, 10));
        fak_json_push(names, fak_json("%s", unit));
        *FAK_PUSH(points, *count) = fak_equal(point.name, unit) ? point : (struct load_point){""};
    }
    return points;
}

static void judge_points(struct judging *judging)
{
    size_t count, measured = 0;
    FAK_AUTO struct load_point *points = points_to_judge(judging->host, &count);
    for (size_t i = 0; i < count; i++)
        measured += *points[i].name && judge_point(judging, &points[i]);
    judging->host->check("all_points_measured", measured == count, "%zu of %zu", measured, count);
}

int sweep_verify(const struct fak_verify *host)
{
    const struct fak_given *given = host->given;
    const char *other = given->text("baseline");
    FAK_AUTO_JSON cJSON *setup = setup_load(host, NULL);
    FAK_AUTO_JSON cJSON *baseline = other ? setup_load(host, other) : NULL;
    FAK_AUTO_JSON cJSON *tables = fak_json("{}");
    FAK_AUTO_JSON cJSON *grades = fak_json("{}");
    struct judging judging = {
        host,  setup,          other && check_comparable(host, setup, baseline) ? baseline : NULL,
        {0},   fak_json("{}"), tables,
        grades};
    judge_points(&judging);
    agentx_judge(host, setup);
    add_notes(&judging);
    charts_report(&judging.charts, host);
    tables_report(host, tables);
    presentation_report(&judging.shown, host, setup);
    fak_hand_over(host, fak_json("{setup: %p, exports: %p}", FAK_TAKE(setup), judging.exports));
    canaries_regrade(host, grades);
    return 0;
}

int sweep_rows(const struct fak_rows *host)
{
    FAK_AUTO_JSON cJSON *setup = setup_load(host->verify, NULL);
    size_t count;
    FAK_AUTO struct load_point *points = points_to_judge(host->verify, &count);
    for (size_t i = 0; i < count; i++) {
        AUTO_SAMPLES struct point_samples samples = {0};
        if (*points[i].name && samples_load(&samples, host->verify, NULL, setup, &points[i]))
            rows_list(host, &samples);
    }
    return 0;
}
