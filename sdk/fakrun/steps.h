/* The host's tables, taking and giving JSON trees instead of text. A tree that is passed to be
 * pinned, recorded, handed over or reported is taken over. */
#ifndef FAKRUN_STEPS_H
#define FAKRUN_STEPS_H /* Layer: sdk/rung */

#include "fakrun/json.h"
#include "fakrun/series.h"

/* A list option's texts, or its numbers. */
cJSON *fak_option_list(const struct fak_given *given, const char *option);
cJSON *fak_option_numbers(const struct fak_given *given, const char *option);
/* Sets each member of a FAK_TABLE option on `object`. */
void fak_option_overlay(const struct fak_given *given, const char *option, cJSON *object);

/* Refuses a list option that has a value twice. */
void fak_refuse_repeats(const struct fak_prepare *host, const char *option);
/* Refuses the option "arms" if its first arm fronts `gateway`, and returns whether it did. */
bool fak_refuse_reversed(const struct fak_prepare *host, const char *gateway);
/* A copy of what lies at this path of keys in the run's pins, or NULL: FAK_LIST("arms", id). */
cJSON *fak_pinned(const struct fak_given *given, const char *const *path);
void fak_pin(const struct fak_prepare *host, const char *name, cJSON *value);

/* Appends one line of JSON. */
void fak_record(const struct fak_run *host, const char *file, cJSON *record);

/* One of this rung's files as a document, or as an array of its lines. NULL if absent or bad. */
cJSON *fak_sealed_json(const struct fak_sealed *sealed, const char *file);
cJSON *fak_sealed_records(const struct fak_sealed *sealed, const char *file);

/* fak_series_median of an array's numbers, in the order in which they were measured. */
struct fak_estimate fak_median_of(const cJSON *numbers);
/* Reports `metric` with the estimate's value, interval and sample count. */
void fak_report(const struct fak_verify *host, const struct fak_metric *metric,
                struct fak_estimate estimate);
/* The same, with what limits the statistic: too few samples, too short a run, or a lower bound. */
void fak_report_statistic(const struct fak_verify *host, const struct fak_metric *metric,
                          struct fak_statistic statistic);
/* Adds a point to the latest chart. FAK_EXACTLY(5) is an estimate without an interval. */
#define FAK_EXACTLY(number) ((struct fak_estimate){.value = (double)(number)})
void fak_plot(const struct fak_verify *host, const char *series, const char *label,
              struct fak_estimate x, struct fak_estimate y);
/* The check "arms_differ", on two records with an arm's `id` and `endpoint`. */
bool fak_check_arms_differ(const struct fak_verify *host, const cJSON *a, const cJSON *b);
/* Notes what an arm's protocol and its omit change about the requests that a rung sends. `forces`:
 * the rung asks for replies of a set length. */
void fak_note_protocol(const struct fak_verify *host, const char *arm, bool forces);
void fak_hand_over(const struct fak_verify *host, cJSON *findings);

/* Lists one row for `fakrun export`. */
void fak_list_row(const struct fak_rows *host, cJSON *row);

void fak_emit_json(const struct fak_emit *host, const char *file, const cJSON *document);
/* Writes a JSON report: the rung's id, status, evidence class and identity, the members of `body`,
 * and then its notes, checks and metrics. */
void fak_emit_report(const struct fak_emit *host, const char *file, cJSON *body);
/* Writes a Markdown report: `opening`, and then the status, notes, metrics and checks. */
void fak_emit_markdown(const struct fak_emit *host, const char *file, struct fak_text *opening);

#endif
