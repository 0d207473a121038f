/* A candidate run beside one baseline, or several. */
#ifndef CORE_TOOLS_DIFF_DIFF_H
#define CORE_TOOLS_DIFF_DIFF_H

#include "core/record/record.h"

struct runs {
    const struct record **records; /* the baselines, and last the candidate */
    size_t baselines;
};

/* changes.c. [{field, baseline, candidate}]: what differs in the identity, the hardware, the arms
 * and the rungs' options. */
cJSON *setup_differences(const struct runs *runs);
/* A row for each metric of a rung that passed on either side:
 *   {rung, name, labels, unit, better, evidence, baseline, candidate, change, ci95, basis, verdict}
 * NULL if the runs have one metric in two classes of evidence. */
cJSON *metric_changes(const struct runs *runs, char **error);

/* limits.c. Reads "[RUNG/]NAME{LABEL=VALUE,…}:LIMIT[%]". */
cJSON *limit_parse(const char *text, char **error);
/* [{limit, figure, outcome, detail}] for the baseline's rows that it matches. An outcome is HOLDS,
 * REGRESSED, VANISHED or INCONCLUSIVE. */
cJSON *limit_judge(const cJSON *limit, const cJSON *rows);
char *row_title(const cJSON *row);  /* "RUNG/NAME{LABELS}" */
char *row_change(const cJSON *row); /* "+3.1% [+1.0%, +5.2%]" */

#endif
