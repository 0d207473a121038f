/* Statistics of samples in the order of time, with 95% intervals that allow for correlation, such
 * as that of requests in one queue. docs/metrics.md has the method and its measured coverage. */
#ifndef FAKRUN_SERIES_H
#define FAKRUN_SERIES_H /* Layer: sdk/stats */

#include <stdbool.h>

#include "fakrun/stats.h"

struct fak_statistic {
    struct fak_estimate estimate;
    /* If correlation leaves it no interval: at least how many times as long the series must be. */
    double needs_longer;
    bool too_few; /* a percentile with too few samples to be quoted */
    bool is_lower_bound;
};

/* A sample's `group` is its cluster, such as its session: a number below `clusters`, in the order
 * of time. Samples of one cluster may depend on each other in any way.
 *
 * Fills out[i] for each of the `fractions`, and out[count] for the mean. It sorts the samples. */
void fak_series_describe(struct fak_sample *samples, size_t n, size_t clusters,
                         const double *fractions, size_t count, struct fak_statistic *out);
/* One quantile of a series without clusters. */
struct fak_statistic fak_series_quantile(const double *samples, size_t n, double fraction);
/* The median. Where the series is too short, its interval is a wide one from the batches' range. */
struct fak_estimate fak_series_median(const double *samples, size_t n);
/* The sum of `above` over the sum of `below`, each with a value for each cluster. */
struct fak_statistic fak_series_rate(const double *above, const double *below, size_t clusters);
/* For a[i] and b[i] that were measured together: the median of their differences, and the median of
 * a over that of b. */
struct fak_statistic fak_series_difference(const double *a, const double *b, size_t n);
struct fak_statistic fak_series_ratio(const double *a, const double *b, size_t n);

/* The fewest samples from which a quantile may be quoted. */
size_t fak_fewest_for_quantile(double fraction);

/* a * factor / b, and a - b, for independent statistics. In the first, either may be NULL for 1. */
struct fak_statistic fak_statistic_divide(const struct fak_statistic *a, double factor,
                                          const struct fak_statistic *b);
struct fak_statistic fak_statistic_subtract(const struct fak_statistic *a,
                                            const struct fak_statistic *b);

#endif
