/* The points of several sweeps, side by side. */
#ifndef PLUGINS_SWEEP_FRONTIER_FRONTIER_H
#define PLUGINS_SWEEP_FRONTIER_FRONTIER_H

#include "plugins/sweep/judge/samples.h"

/* One combination of one sweep that has figures. */
struct configuration {
    const cJSON *result; /* an item of `gathered` in fak_sealed */
    cJSON *setup;        /* its SETUP_FILE */
    cJSON *labels;       /* the matrix's variables, and its sweep if there are several */
    char *title;
};

struct candidate {
    const struct configuration *configuration;
    cJSON *load; /* the labels of its point */
    const char *unit;
    struct fak_estimate throughput, interactivity;
    const cJSON *cost; /* the metric, or NULL */
    double attainment; /* NaN without an SLO, or if it is unknown */
    size_t requests;
    bool is_quotable, is_lower_bound, is_on_frontier;
    bool is_overloaded; /* its queue grew, so a longer point would miss any SLO */
};

struct field {
    const struct fak_verify *host;
    struct configuration *configurations;
    struct candidate *candidates;
    size_t configuration_count, count;
    size_t left_out; /* configurations that did not pass, in whole or in part */
    bool per_gpu, is_quotable;
};

/* candidates.c. False, after a failed check, if the sweeps can't be ranked. */
bool field_read(struct field *field, const cJSON *gathered);
void field_free(struct field *field);
/* Of two sweeps' options or workloads, the first key that makes them ask for different work, or
 * NULL. */
const char *workload_difference(const cJSON *a, const cJSON *b);
char *labels_text(const cJSON *labels); /* "a=1, b=2" */

/* engines.c. If the engines differ, it shows their setups, and returns whether those are the same.
 */
bool engines_are_comparable(const struct field *field);

int frontier_verify(const struct fak_verify *host);

#endif
