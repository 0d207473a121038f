#include <math.h>

#include "plugins/sweep/export/exports.h"

static const struct {
    const char *prefix; /* of the file's name */
    export_writer *write;
    void (*finish)(cJSON *document); /* may be NULL */
} formats[] = {
    {"vllm/", vllm_result},
    {"inferencex/agg_", inferencex_aggregate},
    {"llm-d/", llmd_report, llmd_report_finish},
};

static const struct {
    const char *name;
    double fraction;
} percentiles[] = {{"p50", 0.5},  {"p75", 0.75}, {"p90", 0.9},
                   {"p95", 0.95}, {"p99", 0.99}, {"p99.9", 0.999}};

cJSON *describe(const struct point_samples *samples, fak_timing_figure *figure)
{
    FAK_AUTO double *values = fak_alloc(samples->ok, sizeof *values);
    size_t n = 0;
    for (size_t i = 0; i < samples->ok; i++)
        n +=
            !is_inserted(&samples->rows[i]) && !isnan(values[n] = figure(&samples->rows[i].timing));
    return describe_numbers(values, n);
}

cJSON *describe_numbers(const double *values, size_t n)
{
    double sum = 0, squares = 0;
    for (size_t i = 0; i < n; i++)
        sum += values[i];
    for (size_t i = 0; i < n; i++)
        squares += (values[i] - sum / (double)n) * (values[i] - sum / (double)n);
    cJSON *stats = fak_json("{mean: %g, std: %g}", sum / (double)n, sqrt(squares / (double)n));
    for (size_t i = 0; i < FAK_COUNT(percentiles); i++)
        fak_json_set(stats, percentiles[i].name,
                     fak_json("%g", fak_quantile(values, n, percentiles[i].fraction)));
    return stats;
}

static cJSON *describe_gaps(const struct gaps *gaps)
{
    double mean_us = gaps->sum / (double)gaps->n;
    cJSON *stats =
        fak_json("{mean: %g, std: %g}", mean_us / 1000,
                 sqrt(fabs(gaps->sum_of_squares / (double)gaps->n - mean_us * mean_us)) / 1000);
    for (size_t i = 0; i < FAK_COUNT(percentiles); i++)
        fak_json_set(stats, percentiles[i].name,
                     fak_json("%g", gaps_quantile_ms(gaps, percentiles[i].fraction)));
    return stats;
}

void put_flat(cJSON *out, const cJSON *stats, const char *suffix, double factor, bool inverse)
{
    for (const char *const *stat = FAK_LIST("mean", "p50", "std", "p90", "p99", "p99.9"); *stat;
         stat++) {
        FAK_AUTO char *key =
            fak_format("%s_%s", fak_equal(*stat, "p50") ? "median" : *stat, suffix);
        double value = fak_json_number(stats, *stat, NAN);
        fak_json_set(out, key, fak_json("%g", inverse ? factor / value : factor * value));
    }
}

double per_token(const struct fak_timing *timing, double ms)
{
    return timing->completion_tokens > 1 ? ms / (timing->completion_tokens - 1) : NAN;
}

double first_choice_ms(const struct fak_timing *timing)
{
    return timing->first_choice_ns / 1e6;
}

double last_choice_ms(const struct fak_timing *timing)
{
    return timing->last_choice_ns / 1e6;
}

double choices_tpot_ms(const struct fak_timing *timing)
{
    return per_token(timing, last_choice_ms(timing) - first_choice_ms(timing));
}

cJSON *times_between(const struct point_samples *samples, fak_timing_figure *first,
                     fak_timing_figure *last, fak_timing_figure *tpot)
{
    struct gaps gaps = gaps_copy(&samples->gaps);
    for (size_t i = 0; i < samples->ok; i++) {
        const struct fak_timing *timing = &samples->rows[i].timing;
        if (is_inserted(&samples->rows[i]))
            continue;
        if (fak_ttft_ms(timing) > first(timing))
            gaps_add(&gaps, (fak_ttft_ms(timing) - first(timing)) * 1000);
        if (last(timing) > timing->last_token_ns / 1e6)
            gaps_add(&gaps, (last(timing) - timing->last_token_ns / 1e6) * 1000);
    }
    cJSON *times = fak_json("{ttft: %p, tpot: %p, itl: %p, e2el: %p}", describe(samples, first),
                            describe(samples, tpot), describe_gaps(&gaps), describe(samples, last));
    free(gaps.counts);
    free(gaps.longer);
    return times;
}

cJSON *exports_of(const struct fak_given *given, const struct point_samples *samples,
                  const cJSON *setup)
{
    cJSON *exports = fak_json("{}");
    for (size_t i = 0; i < FAK_COUNT(formats); i++) {
        FAK_AUTO char *name = fak_format("%s%s.json", formats[i].prefix, samples->plan.name);
        fak_json_set(exports, name, formats[i].write(given, samples, setup));
    }
    return exports;
}

void export_finish(const char *name, cJSON *document)
{
    for (size_t i = 0; i < FAK_COUNT(formats); i++)
        if (formats[i].finish && fak_starts_with(name, formats[i].prefix))
            formats[i].finish(document);
}
