/* A candidate run beside one baseline, or several. */
#ifndef CORE_TOOLS_DIFF_DIFF_H
#define CORE_TOOLS_DIFF_DIFF_H

#include "core/record/record.h"

struct runs {
    const struct record **records; /* the baselines, and last the candidate; repeats are pooled */
    size_t baselines;
};

/* changes.c. [{field, baseline, candidate}]: what differs in the identity, the hardware, the arms
 * and the rungs' options. */
cJSON *setup_differences(const struct runs *runs);
/* A row for each metric that is sound on either side:
 *   {rung, of, matrix, name, labels, unit, better, evidence, baseline, candidate, change, ci95,
 * verdict, baseline_lower_bound, candidate_lower_bound, needs_longer} An end of `ci95` is null
 * where a lower bound leaves it open, and `needs_longer` is there only if that is why the row has
 * no interval. NULL if the runs have one metric in two classes of evidence.
 */
cJSON *metric_changes(const struct runs *runs, char **error);

/* workloads.c. [{rung, option, baseline, candidate}]: the options that shape a rung's workload, and
 * its "plugin", where a baseline differs from the candidate. */
cJSON *workload_differences(const struct runs *runs, struct catalog *catalog);
char *workload_difference_text(const cJSON *difference);

/* limits.c. Reads "[RUNG/]NAME{LABEL=VALUE,…}:LIMIT[%]". */
cJSON *limit_parse(const char *text, char **error);
/* [{limit, figure, outcome, detail}] for the baseline's rows that it matches. An outcome is HOLDS,
 * REGRESSED, VANISHED, INCONCLUSIVE or, for a rung that `workloads` names, INCOMPARABLE. */
cJSON *limit_judge(const cJSON *limit, const cJSON *rows, const cJSON *workloads);
bool limit_matches(const cJSON *limit, const cJSON *row);
char *row_title(const cJSON *row);  /* "RUNG/NAME{LABELS}" */
char *row_change(const cJSON *row); /* "+3.1% [+1.0%, +5.2%]" */

#endif
