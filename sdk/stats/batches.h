/* Batch means: neighbours are merged into batches until the batches are independent. */
#ifndef SDK_STATS_BATCHES_H
#define SDK_STATS_BATCHES_H

#include <stdbool.h>

#include "fakrun/stats.h"

#define FAK_MOST_BATCHES 32
#define FAK_Z95 1.959964

struct fak_batches {
    size_t count;
    double widening;     /* of the interval: over 1 if the series is correlated */
    double needs_longer; /* if not 0, it is too short for an interval by this factor */
};

/* Each list of residuals has a value for each cluster, and sums to zero. `paired`: the design makes
 * them independent, so it takes more to show that they are not. */
struct fak_batches fak_batches_for(const double *residuals, size_t clusters, bool paired);
struct fak_batches fak_batches_stricter(struct fak_batches a, struct fak_batches b);
void fak_batch_sums(const double *values, size_t clusters, size_t batches, double *sums);

/* How far a 95% interval for the sum of the residuals reaches. */
struct fak_reach {
    double below, above;
    double even; /* without the allowance for skew */
};

struct fak_reach fak_batches_reach(const double *residuals, size_t clusters,
                                   struct fak_batches batches);

#endif
