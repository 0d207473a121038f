/* A point in other tools' formats, by their own definitions. Each format has a file, and a row in
 * the table of exports.c. */
#ifndef PLUGINS_SWEEP_EXPORT_EXPORTS_H
#define PLUGINS_SWEEP_EXPORT_EXPORTS_H

#include "plugins/sweep/judge/samples.h"

/* `times` is what vllm_times gives. */
typedef cJSON *export_writer(const struct fak_given *given, const struct point_samples *samples,
                             const cJSON *setup, const cJSON *times);

export_writer vllm_result, inferencex_aggregate;

/* {ttft, tpot, itl, e2el}, each as `describe` gives it. It adds vLLM's extra gaps to the samples.
 */
cJSON *vllm_times(struct point_samples *samples);

/* {mean, std, p50, …}. The deviation divides by n. */
cJSON *describe(const struct point_samples *samples, fak_timing_figure *figure);
cJSON *describe_gaps(const struct gaps *gaps);
/* Sets "mean_ttft_ms" and its like to `factor` times the statistic, or with `inverse` over it. */
void put_flat(cJSON *out, const cJSON *stats, const char *suffix, double factor, bool inverse);
/* Divides by the tokens after the first, as these tools do even if all came in one chunk. */
double per_token(const struct fak_timing *timing, double ms);

#endif
