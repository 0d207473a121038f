/* A point in other tools' formats, by their own definitions. Each format has a file, and a row in
 * the table of exports.c. */
#ifndef PLUGINS_SWEEP_EXPORT_EXPORTS_H
#define PLUGINS_SWEEP_EXPORT_EXPORTS_H

#include "plugins/sweep/judge/samples.h"

typedef cJSON *export_writer(const struct fak_given *given, const struct point_samples *samples,
                             const cJSON *setup);

export_writer vllm_result, inferencex_aggregate, llmd_report;

/* Every export is given the key "fakrun", which says what kind of run it came from. A format that
 * allows no such key has a function that moves those facts elsewhere. */
void export_finish(const char *name, cJSON *document);
void llmd_report_finish(cJSON *report);

/* {ttft, tpot, itl, e2el}, each as `describe` gives it, by a client that times a reply from its
 * `first` chunk of some kind to its `last`. */
cJSON *times_between(const struct point_samples *samples, fak_timing_figure *first,
                     fak_timing_figure *last, fak_timing_figure *tpot);
/* Those of vLLM's client up to 0.32, which times every chunk that has a choice, even a role or a
 * finish_reason alone. */
fak_timing_figure first_choice_ms, last_choice_ms, choices_tpot_ms;

/* {mean, std, p50, …}. The deviation divides by n. */
cJSON *describe(const struct point_samples *samples, fak_timing_figure *figure);
cJSON *describe_numbers(const double *values, size_t n);
/* Sets "mean_ttft_ms" and its like to `factor` times the statistic, or with `inverse` over it. */
void put_flat(cJSON *out, const cJSON *stats, const char *suffix, double factor, bool inverse);
/* Divides by the tokens after the first, as these tools do even if all came in one chunk. */
double per_token(const struct fak_timing *timing, double ms);

#endif
