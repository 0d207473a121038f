#include "fakrun/stats.h"

#include <math.h>
#include <string.h>

#include "fakrun/memory.h"
#include "fakrun/random.h"
#include "sdk/stats/resample.h"

enum {
    RESAMPLES = 2000,
    MOST_SINGLE_PAIRS = 2000, /* more are resampled in runs of neighbours */
};

/* Moves the value of the given rank to that index, with no larger one before it and no smaller
 * one after it. */
static double select_rank(double *values, size_t n, size_t rank)
{
    ptrdiff_t first = 0, last = (ptrdiff_t)n - 1, wanted = (ptrdiff_t)rank;
    while (first < last) {
        double pivot = values[wanted];
        ptrdiff_t up = first, down = last;
        while (up <= down) {
            while (values[up] < pivot)
                up++;
            while (pivot < values[down])
                down--;
            if (up <= down) {
                double held = values[up];
                values[up++] = values[down];
                values[down--] = held;
            }
        }
        first = down < wanted ? up : first;
        last = wanted < up ? down : last;
    }
    return values[rank];
}

static double quantile_in_place(double *values, size_t n, double fraction)
{
    if (n == 0)
        return NAN;
    double position = (double)(n - 1) * fraction;
    size_t rank = (size_t)position;
    double below = select_rank(values, n, rank), above = INFINITY;
    if (position == (double)rank)
        return below;
    for (size_t i = rank + 1; i < n; i++)
        above = values[i] < above ? values[i] : above;
    return below + (above - below) * (position - (double)rank);
}

static double *copy_samples(const double *samples, size_t n)
{
    double *copy = fak_alloc(n, sizeof *copy);
    return n ? memcpy(copy, samples, n * sizeof *copy) : copy;
}

double fak_quantile(const double *samples, size_t n, double fraction)
{
    FAK_AUTO double *values = copy_samples(samples, n);
    return quantile_in_place(values, n, fraction);
}

/* The largest k with P(Binomial(n, 1/2) <= k) <= 2.5%. Weights are relative to the central one, so
 * that none overflows. */
static size_t lower_rank(size_t n)
{
    size_t middle = n / 2;
    FAK_AUTO double *weights = fak_alloc(middle + 1, sizeof *weights);
    weights[middle] = 1;
    double total = n % 2 ? 2 : 1;
    for (size_t k = middle; k > 0; k--) {
        weights[k - 1] = weights[k] * (double)k / (double)(n - k + 1);
        total += 2 * weights[k - 1];
    }
    size_t rank = 0;
    double tail = weights[0];
    while (tail + weights[rank + 1] <= 0.025 * total)
        tail += weights[++rank];
    return rank;
}

struct fak_estimate fak_median(const double *samples, size_t n)
{
    FAK_AUTO double *values = copy_samples(samples, n);
    struct fak_estimate median = {quantile_in_place(values, n, 0.5), NAN, NAN, n};
    if (n >= FAK_FEWEST_FOR_INTERVAL) {
        size_t rank = lower_rank(n);
        median.low = select_rank(values, n, rank);
        median.high = select_rank(values, n, n - 1 - rank);
    }
    return median;
}

struct fak_estimate fak_paired_difference(const double *a, const double *b, size_t n)
{
    FAK_AUTO double *differences = fak_alloc(n, sizeof *differences);
    for (size_t i = 0; i < n; i++)
        differences[i] = a[i] - b[i];
    return fak_median(differences, n);
}

struct fak_estimate fak_paired_ratio(const double *a, const double *b, size_t n)
{
    struct fak_estimate ratio = {fak_quantile(a, n, 0.5) / fak_quantile(b, n, 0.5), NAN, NAN, n};
    if (n < FAK_FEWEST_FOR_INTERVAL)
        return ratio;
    if (n > MOST_SINGLE_PAIRS)
        return fak_ratio_in_runs(a, b, n, FAK_MAX_GROUPS);
    FAK_AUTO double *drawn_a = fak_alloc(n, sizeof *drawn_a);
    FAK_AUTO double *drawn_b = fak_alloc(n, sizeof *drawn_b);
    double ratios[RESAMPLES];
    struct fak_random random = {n};
    for (size_t round = 0; round < RESAMPLES; round++) {
        for (size_t i = 0; i < n; i++) {
            size_t pair = fak_random_below(&random, n);
            drawn_a[i] = a[pair];
            drawn_b[i] = b[pair];
        }
        ratios[round] = quantile_in_place(drawn_a, n, 0.5) / quantile_in_place(drawn_b, n, 0.5);
    }
    ratio.low = quantile_in_place(ratios, RESAMPLES, 0.025);
    ratio.high = quantile_in_place(ratios, RESAMPLES, 0.975);
    return ratio;
}

struct fak_estimate fak_wilson(size_t successes, size_t n)
{
    const double z = 1.959964, k = (double)successes, trials = (double)n;
    double centre = k + z * z / 2, reach = z * sqrt(k * (trials - k) / trials + z * z / 4);
    return (struct fak_estimate){k / trials, successes ? (centre - reach) / (trials + z * z) : 0,
                                 successes < n ? (centre + reach) / (trials + z * z) : 1, n};
}

double fak_mcnemar(size_t only_a, size_t only_b)
{
    size_t flips = only_a + only_b, fewer = only_a < only_b ? only_a : only_b;
    double term = 1, sum = 1;
    int exponent = 1 - (int)flips; /* kept apart, since 2^flips overflows */
    for (size_t i = 1; i <= fewer; i++) {
        int carried;
        term = term * (double)(flips - i + 1) / (double)i;
        sum = frexp(sum + term, &carried);
        term = ldexp(term, -carried);
        exponent += carried;
    }
    return fmin(1, ldexp(sum, exponent));
}
