#include <math.h>

#include "fakrun/display.h"
#include "plugins/dsa/dsa.h"

static bool is_kind(const cJSON *record, const char *kind)
{
    return fak_equal(fak_json_text(record, "kind"), kind);
}

/* An amount for each second of a time. */
static struct fak_estimate rate_of(double amount, struct fak_estimate ms)
{
    return (struct fak_estimate){1000 * amount / ms.value, 1000 * amount / ms.high,
                                 1000 * amount / ms.low, ms.n};
}

double token_ms(const struct fak_given *given, const struct point *point, bool dense)
{
    const struct fak_dsa_model *model = model_of(given);
    double select_ms = dense ? 0 : point->ms[DSA_INDEXER].value + point->ms[DSA_TOPK].value;
    return (model->indexer_layers * select_ms + model->layers * point->ms[DSA_ATTENTION].value) /
           (double)dsa_rows(&point->problem);
}

/* The fraction is the least time that the ceilings allow, over the time taken. */
static cJSON *report_stage(const struct fak_verify *host, struct fak_dsa_ceilings peak,
                           const struct point *point, enum fak_dsa_stage stage)
{
    struct fak_figure context = fak_figure(point->problem.context);
    const char *const *labels =
        FAK_LIST("stage", fak_dsa_stage_names[stage], "context", context.text);
    struct fak_dsa_work work = fak_dsa_work_of(&point->problem, stage);
    struct fak_estimate ms = point->ms[stage];
    double compute_s = work.flops / peak.flops_per_s, memory_s = work.bytes / peak.bytes_per_s;
    struct fak_estimate fraction = rate_of(fmax(compute_s, memory_s), ms);
    fak_report(host,
               FAK_METRIC(.name = "time", .labels = labels, .unit = "ms", .better = FAK_LOWER), ms);
    if (work.flops > 0)
        fak_report(host,
                   FAK_METRIC(.name = "flops_per_s", .labels = labels, .unit = "FLOP/s",
                              .better = FAK_HIGHER),
                   rate_of(work.flops, ms));
    fak_report(
        host,
        FAK_METRIC(.name = "bytes_per_s", .labels = labels, .unit = "B/s", .better = FAK_HIGHER),
        rate_of(work.bytes, ms));
    fak_report(host,
               FAK_METRIC(.name = "fraction_of_peak", .labels = labels, .better = FAK_HIGHER,
                          .headline = work.flops > 0,
                          .unquotable = peak.unmeasured && compute_s > memory_s),
               fraction);
    if (fraction.value > 1)
        host->note("%s at %s tokens is above its ceiling: its data stayed in a cache, or other "
                   "work slowed the ceiling's measurement",
                   fak_dsa_stage_names[stage], context.text);
    return fak_json("{time_ms: %g, flops: %g, bytes: %g, bound: %s, fraction_of_peak: %g}",
                    ms.value, work.flops, work.bytes, compute_s > memory_s ? "compute" : "memory",
                    fraction.value);
}

static cJSON *report_point(const struct fak_verify *host, struct fak_dsa_ceilings peak,
                           const struct point *point)
{
    struct fak_figure context = fak_figure(point->problem.context);
    double per_token_ms = token_ms(host->given, point, false);
    cJSON *json = fak_json("{context: %d, queries: %d, attention_per_token_ms: %g}",
                           point->problem.context, point->problem.queries, per_token_ms);
    for (enum fak_dsa_stage stage = 0; stage < DSA_STAGES; stage++)
        fak_json_set(json, fak_dsa_stage_names[stage], report_stage(host, peak, point, stage));
    host->metric(FAK_METRIC(.name = "attention_per_token",
                            .labels = FAK_LIST("context", context.text), .value = per_token_ms,
                            .unit = "ms", .better = FAK_LOWER, .headline = true));
    return json;
}

/* Where the line between two contexts' leads of sparse over dense crosses zero. NaN if none does.
 */
static double crossover_in(const struct fak_given *given, const cJSON *points)
{
    double last_context = NAN, last_lead = NAN;
    FAK_EACH (record, points) {
        if (!is_kind(record, "sparse"))
            continue;
        struct point sparse = point_of(given, record);
        struct point dense =
            point_of(given, is_kind(record->next, "dense") ? record->next : record);
        double lead = token_ms(given, &dense, true) - token_ms(given, &sparse, false),
               context = sparse.problem.context;
        if (lead > 0)
            return ceil(last_context + (context - last_context) * last_lead / (last_lead - lead));
        last_context = context;
        last_lead = lead;
    }
    return NAN;
}

static void draw_roofline(const struct fak_verify *host, struct fak_dsa_ceilings peak,
                          const struct point *points, size_t count)
{
    double ridge = peak.flops_per_s / peak.bytes_per_s, least = ridge, most = ridge;
    host->chart(FAK_CHART(.title = "The roofline", .x_title = "FLOP per byte", .y_title = "GFLOP/s",
                          .log_x = true, .log_y = true));
    for (enum fak_dsa_stage stage = 0; stage < DSA_STAGES; stage++) {
        for (size_t i = 0; stage != DSA_TOPK && i < count; i++) {
            struct fak_dsa_work work = fak_dsa_work_of(&points[i].problem, stage);
            least = fmin(least, work.flops / work.bytes);
            most = fmax(most, work.flops / work.bytes);
            fak_plot(host, fak_dsa_stage_names[stage], NULL, FAK_EXACTLY(work.flops / work.bytes),
                     rate_of(work.flops / 1e9, points[i].ms[stage]));
        }
    }
    const double corners[] = {least / 4, ridge, most * 2};
    for (size_t i = 0; i < FAK_COUNT(corners); i++)
        fak_plot(host, "measured ceiling", NULL, FAK_EXACTLY(corners[i]),
                 FAK_EXACTLY(fmin(peak.flops_per_s, corners[i] * peak.bytes_per_s) / 1e9));
}

static void draw_times(const struct fak_verify *host, const struct point *points, size_t count)
{
    host->chart(FAK_CHART(.title = "One layer's call", .x_title = "Context, in tokens",
                          .y_title = "ms", .log_x = true, .log_y = true));
    for (enum fak_dsa_stage stage = 0; stage < DSA_STAGES; stage++)
        for (size_t i = 0; i < count; i++)
            fak_plot(host, fak_dsa_stage_names[stage], NULL, FAK_EXACTLY(points[i].problem.context),
                     points[i].ms[stage]);
}

cJSON *report_figures(const struct fak_verify *host, struct fak_dsa_ceilings peak,
                      const cJSON *points)
{
    double crossover = crossover_in(host->given, points);
    cJSON *rows = fak_json("[]");
    host->metric(
        FAK_METRIC(.name = "peak_flops_per_s", .value = peak.flops_per_s, .unit = "FLOP/s"));
    host->metric(FAK_METRIC(.name = "peak_bytes_per_s", .value = peak.bytes_per_s, .unit = "B/s"));
    if (peak.unmeasured)
        host->note(
            "the ceiling is that of %s. This hardware also has %s, which can be faster and was not "
            "measured, so a fraction of the arithmetic peak is too high and is not quotable",
            peak.instructions, peak.unmeasured);
    else if (peak.instructions)
        host->note("the ceiling is that of %s, the fastest instructions that this processor has "
                   "for the work",
                   peak.instructions);
    FAK_AUTO struct point *asked = NULL;
    size_t count = 0;
    FAK_EACH (record, points)
        if (is_kind(record, "context"))
            *FAK_PUSH(asked, count) = point_of(host->given, record);
    for (size_t i = 0; i < count; i++)
        fak_json_push(rows, report_point(host, peak, &asked[i]));
    if (isfinite(crossover))
        host->metric(FAK_METRIC(.name = "crossover_context", .value = crossover,
                                .better = FAK_LOWER, .headline = true));
    else if (host->given->flag("crossover"))
        host->note("sparse did not beat dense at up to %d times topk, or as far as memory allowed",
                   LONGEST_CROSSOVER);
    draw_roofline(host, peak, asked, count);
    draw_times(host, asked, count);
    return fak_json(
        "{layers: %d, indexer_layers: %d, ceilings: {flops_per_s: %g, bytes_per_s: "
        "%g, instructions?: %s, own_flops_per_s?: %g}, crossover_context: %g, points: %p}",
        model_of(host->given)->layers, model_of(host->given)->indexer_layers, peak.flops_per_s,
        peak.bytes_per_s, peak.instructions, peak.own_flops_per_s, crossover, rows);
}
