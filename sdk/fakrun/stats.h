/* Estimates with 95% intervals. They use only exactly rounded arithmetic and a fixed seed, so a
 * verifier on another machine gets the same bits. What too few samples can't give is NaN. */
#ifndef FAKRUN_STATS_H
#define FAKRUN_STATS_H

#include <stddef.h>

/* Below this, not even the whole range of the samples covers the median with 95% confidence. */
#define FAK_FEWEST_FOR_INTERVAL 6

struct fak_estimate {
    double value, low, high;
    size_t n;
};

/* Interpolates linearly at rank (n - 1) * fraction, as numpy does. */
double fak_quantile(const double *samples, size_t n, double fraction);

/* The median, between the two order statistics that cover it whatever the distribution. */
struct fak_estimate fak_median(const double *samples, size_t n);
/* The same for the differences a[i] - b[i]. */
struct fak_estimate fak_paired_difference(const double *a, const double *b, size_t n);
/* The median of a over the median of b, with a bootstrap interval over whole pairs. */
struct fak_estimate fak_paired_ratio(const double *a, const double *b, size_t n);

#endif
