/* Estimates with 95% intervals. They use only exactly rounded arithmetic and a fixed seed, so a
 * verifier on another machine gets the same bits. What too few samples can't give is NaN.
 * These take samples, or groups, to be independent. For requests to a server, use series.h. */
#ifndef FAKRUN_STATS_H
#define FAKRUN_STATS_H /* Layer: sdk/stats */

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

/* Student's t for a two-sided 95% interval. */
double fak_student(size_t freedom);

/* A share of trials, with Wilson's score interval. */
struct fak_estimate fak_wilson(size_t successes, size_t n);
/* McNemar's exact two-sided p, from the pairs in which only a, or only b, succeeded. */
double fak_mcnemar(size_t only_a, size_t only_b);

/* For samples that come in groups, such as the requests of one session: the bootstrap resamples
 * whole groups. Neighbouring clusters are merged into at most FAK_MAX_GROUPS. */
#define FAK_MAX_GROUPS 200
#define FAK_DRAWS 400

struct fak_sample {
    double value;
    size_t group;
};

/* A statistic, and what it came to in each resample. With fewer than two groups those are NaN. */
struct fak_draws {
    double value, draws[FAK_DRAWS];
    size_t n;
};

/* Fills out[i] for each of the ascending `fractions`, and out[count] for the mean. It sorts the
 * samples. Different seeds give independent draws. */
void fak_group_quantiles(struct fak_sample *samples, size_t n, size_t groups, unsigned seed,
                         const double *fractions, size_t count, struct fak_draws *out);
/* The same for samples in the order of time, which are resampled in runs of neighbours. Two series
 * of one length get the same draws. Returns the count + 1 results. Their spread is widened to
 * that of series.h, and where that gives no interval they are NaN. */
struct fak_draws *fak_series_quantiles(const double *samples, size_t n, const double *fractions,
                                       size_t count);
/* The sum of `above` over the sum of `below`, each with a value for each group. */
struct fak_draws fak_group_ratio(const double *above, const double *below, size_t groups,
                                 unsigned seed);
/* a * factor / b, draw by draw. Either may be NULL, standing for 1. */
struct fak_draws fak_draws_divide(const struct fak_draws *a, double factor,
                                  const struct fak_draws *b);
struct fak_estimate fak_draws_estimate(const struct fak_draws *draws);

#endif
