#include "fakrun/series.h"

#include <math.h>

#include "fakrun/memory.h"
#include "sdk/stats/batches.h"
#include "sdk/stats/resample.h"

/* A series that is too short, but whose batches all but agree, gets an interval of STEADY_REACH
 * times the upper quartile of their deviations, if that is within STEADY_SHARE of its value. */
#define STEADY_REACH 5
#define STEADY_SHARE 0.05
/* A queue's tail comes from a few long busy spells, and a series that missed them looks calm. So a
 * correlated one needs this many times the samples. */
#define TAIL_MARGIN 4

struct series {
    const struct fak_sample *sorted;
    size_t n, clusters;
    struct fak_batches batches;
    double scale; /* of differences: the size of what was subtracted; else 0 */
};

static struct fak_statistic bare(double value, size_t n)
{
    return (struct fak_statistic){{value, NAN, NAN, n}};
}

static struct fak_statistic too_short(struct fak_statistic statistic, const double *of_batches,
                                      struct fak_batches batches, double scale)
{
    double value = statistic.estimate.value, deviations[FAK_MOST_BATCHES];
    for (size_t i = 0; i < batches.count; i++)
        deviations[i] = fabs(of_batches[i] - value);
    double reach = STEADY_REACH * fak_quantile(deviations, batches.count, 0.75);
    if (reach > 0 && reach <= STEADY_SHARE * fmax(fabs(value), scale))
        statistic.estimate =
            (struct fak_estimate){value, value - reach, value + reach, statistic.estimate.n};
    else
        statistic.needs_longer = batches.needs_longer;
    return statistic;
}

/* `known` is what another look at the same series has shown. */
static struct fak_statistic rate_of(const double *above, const double *below, size_t clusters,
                                    struct fak_batches known)
{
    double top = 0, bottom = 0;
    for (size_t i = 0; i < clusters; i++) {
        top += above[i];
        bottom += below[i];
    }
    double value = top / bottom;
    struct fak_statistic rate = bare(value, clusters);
    if (clusters < FAK_FEWEST_FOR_INTERVAL)
        return rate;
    FAK_AUTO double *residuals = fak_alloc(clusters, sizeof *residuals);
    for (size_t i = 0; i < clusters; i++)
        residuals[i] = above[i] - value * below[i];
    struct fak_batches batches =
        fak_batches_stricter(known, fak_batches_for(residuals, clusters, false));
    if (batches.needs_longer) {
        double tops[FAK_MOST_BATCHES], bottoms[FAK_MOST_BATCHES];
        fak_batch_sums(above, clusters, batches.count, tops);
        fak_batch_sums(below, clusters, batches.count, bottoms);
        for (size_t i = 0; i < batches.count; i++)
            tops[i] /= bottoms[i];
        return too_short(rate, tops, batches, 0);
    }
    struct fak_reach reach = fak_batches_reach(residuals, clusters, batches);
    if (reach.even > 0)
        rate.estimate = (struct fak_estimate){value, value - reach.below / bottom,
                                              value + reach.above / bottom, clusters};
    return rate;
}

struct fak_statistic fak_series_rate(const double *above, const double *below, size_t clusters)
{
    struct fak_statistic rate =
        rate_of(above, below, clusters, (struct fak_batches){FAK_MOST_BATCHES});
    rate.estimate.low = rate.estimate.low < 0 ? 0 : rate.estimate.low;
    return rate;
}

static struct fak_statistic mean_of(const struct series *series)
{
    FAK_AUTO double *sums = fak_alloc(series->clusters, sizeof *sums);
    FAK_AUTO double *sizes = fak_alloc(series->clusters, sizeof *sizes);
    for (size_t i = 0; i < series->n; i++) {
        sums[series->sorted[i].group] += series->sorted[i].value;
        sizes[series->sorted[i].group]++;
    }
    struct fak_statistic mean = rate_of(sums, sizes, series->clusters, series->batches);
    mean.estimate.n = series->n;
    if (series->n && mean.estimate.low < series->sorted[0].value)
        mean.estimate.low = series->sorted[0].value;
    return mean;
}

/* By ranks, so that an outlier hides no correlation. Equal values share their mean rank. */
static struct fak_batches batches_by_rank(const struct series *series, bool paired)
{
    FAK_AUTO double *residuals = fak_alloc(series->clusters, sizeof *residuals);
    for (size_t first = 0, end = 0; first < series->n; first = end) {
        while (end < series->n && series->sorted[end].value == series->sorted[first].value)
            end++;
        for (size_t i = first; i < end; i++)
            residuals[series->sorted[i].group] += (double)(first + end) - (double)series->n;
    }
    return fak_batches_for(residuals, series->clusters, paired);
}

/* How many times as many samples it takes to place this quantile as if they were independent. */
static double dependence_at(const struct series *series, double fraction)
{
    FAK_AUTO double *residuals = fak_alloc(series->clusters, sizeof *residuals);
    double n = (double)series->n, below = ceil(n * fraction), share = below / n;
    for (size_t i = 0; i < series->n; i++)
        residuals[series->sorted[i].group] += ((double)i < below) - share;
    double error = fak_batches_reach(residuals, series->clusters, series->batches).even / FAK_Z95;
    return fmax(error * error / (n * share * (1 - share)), 1);
}

/* The largest k with P(Binomial(n, p) < k) <= 2.5%, so that the k-th smallest of n independent
 * samples is a lower bound of their quantile p. Weights are relative to the likeliest count. */
static size_t bounding_rank(size_t n, double p)
{
    FAK_AUTO double *weights = fak_alloc(n + 1, sizeof *weights);
    size_t mode = (size_t)((double)n * p), rank = 0;
    double total = weights[mode] = 1, odds = p / (1 - p);
    for (size_t k = mode; k > 0 && weights[k] > 1e-30; k--)
        total += weights[k - 1] = weights[k] * (double)k / (double)(n - k + 1) / odds;
    for (size_t k = mode; k < n && weights[k] > 1e-30; k++)
        total += weights[k + 1] = weights[k] * (double)(n - k) / (double)(k + 1) * odds;
    for (double tail = weights[0]; tail <= 0.025 * total;)
        tail += weights[++rank];
    return rank;
}

static double quantile_at(const struct series *series, double fraction)
{
    if (!series->n)
        return NAN;
    double position = (double)(series->n - 1) * fraction;
    double below = series->sorted[(size_t)position].value;
    return below +
           (series->sorted[(size_t)ceil(position)].value - below) * (position - floor(position));
}

static struct fak_statistic quantile_of_short(const struct series *series, double fraction,
                                              struct fak_statistic quantile)
{
    double of_batches[FAK_MOST_BATCHES] = {0};
    FAK_AUTO struct fak_sample *own = fak_alloc(series->n, sizeof *own);
    for (size_t batch = 0; batch < series->batches.count; batch++) {
        struct series part = {own};
        for (size_t i = 0; i < series->n; i++)
            if (series->sorted[i].group * series->batches.count / series->clusters == batch)
                own[part.n++] = series->sorted[i];
        of_batches[batch] = quantile_at(&part, fraction);
    }
    return too_short(quantile, of_batches, series->batches, series->scale);
}

/* MLPerf's rule for the tails: so many that, with 99% confidence, two lie beyond the quantile. */
size_t fak_fewest_for_quantile(double fraction)
{
    double p = fmax(fraction, 1 - fraction), none = 1, one = 0;
    size_t n = 0;
    for (; none + one >= 0.01 && p < 1; n++) {
        one = one * p + none * (1 - p);
        none *= p;
    }
    return fraction == 0.5 ? FAK_FEWEST_FOR_INTERVAL : n;
}

/* The order statistics that would bound it in a smaller sample of independent values. A tail shows
 * too little of its own dependence, so it has at least the median's. */
static struct fak_statistic quantile_of(const struct series *series, double fraction)
{
    size_t n = series->n;
    struct fak_statistic quantile = bare(quantile_at(series, fraction), n);
    quantile.too_few = n < fak_fewest_for_quantile(fraction);
    if (series->clusters < FAK_FEWEST_FOR_INTERVAL)
        return quantile;
    if (series->batches.needs_longer && quantile.too_few) {
        quantile.needs_longer = fmax(series->batches.needs_longer,
                                     ceil((double)fak_fewest_for_quantile(fraction) / (double)n));
        return quantile;
    }
    if (series->batches.needs_longer)
        return quantile_of_short(series, fraction, quantile);
    double dependence = series->batches.widening > 1 || n > series->clusters
                            ? fmax(dependence_at(series, 0.5), dependence_at(series, fraction))
                            : 1;
    size_t worth = (size_t)((double)n / dependence);
    size_t low = bounding_rank(worth, fraction), high = bounding_rank(worth, 1 - fraction);
    double wanted = (double)fak_fewest_for_quantile(fraction) * dependence *
                    (fraction == 0.5 ? 1 : TAIL_MARGIN);
    if (low && high && (series->batches.widening == 1 || (double)n >= wanted)) {
        quantile.estimate.low = series->sorted[low * (n + 1) / (worth + 1) - 1].value;
        quantile.estimate.high = series->sorted[n - high * (n + 1) / (worth + 1)].value;
    } else if (dependence > 1) {
        quantile.needs_longer = fmax(ceil(wanted / (double)n), 2);
    }
    return quantile;
}

static int by_value(const void *left, const void *right)
{
    const struct fak_sample *a = left, *b = right;
    if (a->value != b->value)
        return a->value < b->value ? -1 : 1;
    return (a->group > b->group) - (a->group < b->group);
}

/* Sorts the samples, and numbers the clusters that have one without gaps. */
static struct series series_of(struct fak_sample *samples, size_t n, size_t clusters, bool paired)
{
    FAK_AUTO size_t *numbers = fak_alloc(clusters, sizeof *numbers);
    struct series series = {samples, n};
    for (size_t i = 0; i < n; i++)
        numbers[samples[i].group] = 1;
    for (size_t cluster = 0; cluster < clusters; cluster++)
        numbers[cluster] = numbers[cluster] ? series.clusters++ : 0;
    for (size_t i = 0; i < n; i++)
        samples[i].group = numbers[samples[i].group];
    if (n)
        qsort(samples, n, sizeof *samples, by_value);
    series.batches = batches_by_rank(&series, paired);
    return series;
}

void fak_series_describe(struct fak_sample *samples, size_t n, size_t clusters,
                         const double *fractions, size_t count, struct fak_statistic *out)
{
    struct series series = series_of(samples, n, clusters, false);
    for (size_t i = 0; i < count; i++)
        out[i] = quantile_of(&series, fractions[i]);
    out[count] = mean_of(&series);
}

struct fak_statistic fak_series_quantile(const double *samples, size_t n, double fraction)
{
    FAK_AUTO struct fak_sample *own = fak_in_runs(samples, n, n);
    struct series series = series_of(own, n, n, false);
    return quantile_of(&series, fraction);
}

struct fak_estimate fak_series_median(const double *samples, size_t n)
{
    FAK_AUTO struct fak_sample *own = fak_in_runs(samples, n, n);
    struct series series = series_of(own, n, n, false);
    series.scale = INFINITY;
    struct fak_statistic median = quantile_of(&series, 0.5);
    if (n >= FAK_FEWEST_FOR_INTERVAL) {
        median.estimate.low = fmax(median.estimate.low, own[0].value);
        median.estimate.high = fmin(median.estimate.high, own[n - 1].value);
    }
    return median.estimate;
}

struct fak_statistic fak_series_difference(const double *a, const double *b, size_t n)
{
    FAK_AUTO struct fak_sample *differences = fak_in_runs(a, n, n);
    for (size_t i = 0; i < n; i++)
        differences[i].value -= b[i];
    struct series series = series_of(differences, n, n, true);
    series.scale = fabs(fak_quantile(b, n, 0.5));
    return quantile_of(&series, 0.5);
}

/* Correlated pairs are resampled in whole batches, and that interval is widened to Student's. */
static struct fak_estimate ratio_in_batches(const double *a, const double *b, size_t n,
                                            struct fak_batches batches)
{
    size_t k = batches.count;
    struct fak_estimate ratio = fak_ratio_in_runs(a, b, n, k);
    double wider =
        fak_student(k - 1) / FAK_Z95 * sqrt((double)k / (double)(k - 1)) * batches.widening;
    ratio.low = ratio.value - (ratio.value - ratio.low) * wider;
    ratio.high = ratio.value + (ratio.high - ratio.value) * wider;
    return ratio;
}

struct fak_statistic fak_series_ratio(const double *a, const double *b, size_t n)
{
    FAK_AUTO struct fak_sample *pairs = fak_in_runs(a, n, n);
    for (size_t i = 0; i < n; i++)
        pairs[i].value = b[i] > 0 ? a[i] / b[i] : INFINITY;
    struct fak_batches batches = series_of(pairs, n, n, true).batches;
    if (batches.widening == 1)
        return (struct fak_statistic){fak_paired_ratio(a, b, n),
                                      .too_few = n < FAK_FEWEST_FOR_INTERVAL};
    if (!batches.needs_longer)
        return (struct fak_statistic){ratio_in_batches(a, b, n, batches)};
    double of_batches[FAK_MOST_BATCHES] = {0};
    for (size_t i = 0; i < batches.count; i++) {
        size_t first = i * n / batches.count, size = (i + 1) * n / batches.count - first;
        of_batches[i] = fak_quantile(a + first, size, 0.5) / fak_quantile(b + first, size, 0.5);
    }
    return too_short(bare(fak_quantile(a, n, 0.5) / fak_quantile(b, n, 0.5), n), of_batches,
                     batches, 0);
}

static double hypotenuse(double a, double b)
{
    return sqrt(a * a + b * b);
}

static struct fak_statistic combined(const struct fak_statistic *a, const struct fak_statistic *b,
                                     struct fak_estimate estimate)
{
    estimate.n = a->estimate.n ? a->estimate.n : b->estimate.n;
    return (struct fak_statistic){estimate, fmax(a->needs_longer, b->needs_longer),
                                  a->too_few || b->too_few, a->is_lower_bound};
}

/* Each end takes the two errors that push that way, as shares of their values. A lower bound in the
 * divisor would give an upper bound, which is withheld. */
struct fak_statistic fak_statistic_divide(const struct fak_statistic *a, double factor,
                                          const struct fak_statistic *b)
{
    const struct fak_statistic one = {{1, 1, 1}};
    a = a ? a : &one;
    b = b ? b : &one;
    struct fak_estimate x = a->estimate, y = b->estimate;
    double value = b->is_lower_bound ? NAN : x.value * factor / y.value;
    double down = hypotenuse(x.value / x.low - 1, y.high / y.value - 1),
           up = hypotenuse(x.high / x.value - 1, y.value / y.low - 1);
    return combined(a, b, (struct fak_estimate){value, value / (1 + down), value * (1 + up)});
}

struct fak_statistic fak_statistic_subtract(const struct fak_statistic *a,
                                            const struct fak_statistic *b)
{
    struct fak_estimate x = a->estimate, y = b->estimate;
    double value = b->is_lower_bound ? NAN : x.value - y.value;
    double down = hypotenuse(x.value - x.low, y.high - y.value),
           up = hypotenuse(x.high - x.value, y.value - y.low);
    return combined(a, b, (struct fak_estimate){value, value - down, value + up});
}
