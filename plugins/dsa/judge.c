#include <math.h>

#include "plugins/dsa/dsa.h"

struct point point_of(const struct fak_given *given, const cJSON *record)
{
    struct point point = {problem_of(given, (int)fak_json_integer(record, "context", 1),
                                     (int)fak_json_integer(record, "queries", 1))};
    for (enum fak_dsa_stage stage = 0; stage < DSA_STAGES; stage++)
        point.ms[stage] =
            fak_median_of(fak_json_get(fak_json_get(record, "ms"), fak_dsa_stage_names[stage]));
    return point;
}

/* What is wrong with a record's kernels, or NULL. */
static char *disagreement_in(const struct fak_given *given, const cJSON *record)
{
    if (fak_json_text(record, "error"))
        return fak_copy(fak_json_text(record, "error"));
    for (enum fak_dsa_stage stage = 0; stage < DSA_STAGES; stage++) {
        const cJSON *json =
            fak_json_get(fak_json_get(record, "agreements"), fak_dsa_stage_names[stage]);
        struct fak_dsa_agreement found = {(size_t)fak_json_integer(json, "compared", 0),
                                          (size_t)fak_json_integer(json, "outside", 0),
                                          fak_json_number(json, "gap", NAN)};
        if (!fak_dsa_agrees(found, stage, fak_equal(given->text("mode"), "prefill")))
            return fak_format("%s differs from the reference: %zu of %zu values are out of bounds, "
                              "and the gap is %.2g",
                              fak_dsa_stage_names[stage], found.outside, found.compared, found.gap);
    }
    return NULL;
}

static bool check_kernels(const struct fak_verify *host, const cJSON *tried, const cJSON *used)
{
    FAK_EACH (record, tried) {
        if (record != used && fak_json_text(record, "absent")) {
            host->note("no GPU was used: %s", fak_json_text(record, "absent"));
            continue;
        }
        fak_evidence_require(host, KERNELS_FILE, record, KERNELS_SHAPE);
        FAK_AUTO char *fault = disagreement_in(host->given, record);
        const char *variant = fak_json_words(record, "variant");
        if (record != used)
            host->waived("agrees_with_reference",
                         "the tensor-core kernels failed, so the plain ones were tried: %s",
                         fak_or(fault, "no reason is given"));
        else if (!fault && fak_equal(variant, "reference"))
            host->note("the reference itself was timed, which is untuned and was checked against "
                       "nothing else");
        else
            return host->check("agrees_with_reference", !fault, "%s on %s: %s", variant,
                               fak_json_words(record, "device"),
                               fak_or(fault, "every stage agrees on fresh random inputs"));
    }
    return true;
}

static bool check_points(const struct fak_verify *host, const cJSON *points, bool timed)
{
    const struct fak_given *given = host->given;
    FAK_AUTO_TEXT struct fak_text faults = {0};
    size_t measured = 0;
    FAK_EACH (record, points) {
        FAK_AUTO char *fault = disagreement_in(given, record);
        struct point point = point_of(given, record);
        bool whole = fak_equal(fak_json_text(record, "kind"), "context") &&
                     measured < given->count("context") &&
                     point.problem.context == given->number_at("context", measured);
        for (enum fak_dsa_stage stage = 0; timed && stage < DSA_STAGES; stage++)
            whole &= point.ms[stage].low > 0;
        measured += whole;
        if (fault)
            fak_text_item(&faults, "; ", "at %d tokens, %s", point.problem.context, fault);
    }
    bool agree =
        host->check("timed_calls_agree", !faults.size, "%s",
                    fak_or(faults.bytes, "so does a sample of what each timed point gave"));
    return host->check("all_measured", measured == given->count("context"), "%zu of %zu contexts",
                       measured, given->count("context")) &&
           agree;
}

/* Returns the figures, or NULL if they can't stand. */
static cJSON *judge_points(const struct fak_verify *host, bool timed)
{
    FAK_AUTO_JSON cJSON *points = fak_evidence_records(host, POINTS_FILE, POINT_SHAPE);
    if (!check_points(host, points, timed) || !timed)
        return NULL;
    FAK_AUTO_JSON cJSON *ceilings = fak_evidence_json(host, CEILINGS_FILE, CEILINGS_SHAPE);
    struct fak_dsa_ceilings peak = {
        fak_json_number(ceilings, "flops_per_s", 0), fak_json_number(ceilings, "bytes_per_s", 0),
        fak_json_text(ceilings, "instructions"), fak_json_text(ceilings, "unmeasured"),
        fak_json_number(ceilings, "own_flops_per_s", NAN)};
    bool measured =
        host->check("ceilings_measured", peak.flops_per_s > 0 && peak.bytes_per_s > 0,
                    "%.4g GFLOP/s and %.4g GB/s", peak.flops_per_s / 1e9, peak.bytes_per_s / 1e9);
    return measured ? report_figures(host, peak, points) : NULL;
}

static void present(const struct fak_verify *host)
{
    const char *context = host->given->text_at("context", host->given->count("context") - 1);
    FAK_AUTO char *time = fak_format("attention_per_token{context=%s}", context);
    FAK_AUTO char *sentence = fak_format(
        "At a context of %s tokens, sparse attention takes {} for each token, over all layers.",
        context);
    host->finding(FAK_FINDING(sentence, FAK_LIST(time), "The time for each token"));
    host->metric_table(FAK_METRIC_TABLE(
        "Time by context", FAK_LIST("context", "Context"),
        FAK_COLUMNS({"Indexer", "time{stage=indexer}"},
                    {"Of its peak", "fraction_of_peak{stage=indexer}", true},
                    {"Top-k", "time{stage=topk}"}, {"Attention", "time{stage=attention}"},
                    {"Of its peak", "fraction_of_peak{stage=attention}", true},
                    {"All layers, per token", "attention_per_token"})));
}

int dsa_verify(const struct fak_verify *host)
{
    present(host);
    const struct fak_given *given = host->given;
    FAK_AUTO_JSON cJSON *tried =
        fak_evidence_records(host, KERNELS_FILE, "{backend: text, absent?: text}");
    const cJSON *used = fak_json_at(tried, fak_json_size(tried) - 1);
    fak_evidence_require(host, KERNELS_FILE, used, KERNELS_SHAPE);
    if (!model_of(given))
        return given->fail("there is no shape \"%s\"", given->text("shape"));
    bool emulated = fak_json_true(used, "emulated");
    host->classify(emulated ? FAK_SIMULATED : FAK_KERNEL);
    host->note("%s", emulated
                         ? "the GPU was emulated on the host: this tests logic, and gives no time"
                         : "this is " SCOPE);
    cJSON *findings = fak_json(
        "{scope: %s, shape: %s, mode: %s, batch: %g, topk: %g, kernels: %p}", SCOPE,
        given->text("shape"), given->text("mode"), given->number("batch"), given->number("topk"),
        fak_json_pick(used, FAK_LIST("backend", "variant", "device", "agreements")));
    FAK_AUTO_JSON cJSON *figures =
        check_kernels(host, tried, used) ? judge_points(host, !emulated) : NULL;
    fak_json_merge(findings, figures);
    fak_hand_over(host, findings);
    return 0;
}
