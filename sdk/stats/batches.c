#include "sdk/stats/batches.h"

#include <math.h>

#include "fakrun/memory.h"

/* A short stretch of a queue can look calmer than the queue is, and nothing in it shows that. So a
 * correlated series must be worth LEAST_WORTH independent samples, and at that length its interval
 * is 1 + WIDENING times as wide. These values give the coverage that the manual states. */
#define LEAST_WORTH 200
#define WIDENING 2
#define FIRST_CRITICAL_Z 1.645
#define LATER_CRITICAL_Z 2.576

enum {
    FEWEST_TO_TEST = 6,
    FEWEST_BATCHES = 10,
};

double fak_student(size_t freedom)
{
    static const double table[] = {12.706, 4.303, 3.182, 2.776, 2.571, 2.447,
                                   2.365,  2.306, 2.262, 2.228, 2.201, 2.179};
    return freedom && freedom <= FAK_COUNT(table) ? table[freedom - 1]
                                                  : FAK_Z95 + 2.6 / (double)freedom;
}

void fak_batch_sums(const double *values, size_t clusters, size_t batches, double *sums)
{
    for (size_t batch = 0; batch < batches; batch++)
        sums[batch] = 0;
    for (size_t cluster = 0; cluster < clusters; cluster++)
        sums[cluster * batches / clusters] += values[cluster];
}

static double sum_of_squares(const double *values, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i] * values[i];
    return sum;
}

/* Von Neumann's measure of the correlation of neighbours, or 0 if chance explains it. */
static double correlation_of(const double *sums, size_t count, double critical_z)
{
    double steps = 0, k = (double)count;
    for (size_t i = 1; i < count; i++)
        steps += (sums[i] - sums[i - 1]) * (sums[i] - sums[i - 1]);
    double correlation = 1 - steps / (2 * sum_of_squares(sums, count));
    return correlation > critical_z * sqrt((k - 2) / (k * k - 1)) ? correlation : 0;
}

/* How many clusters are worth one independent one. Batches of every length are tested, since noise
 * can hide a slow drift from the test of short ones. */
static double dependence_of(const double *residuals, size_t clusters, bool paired)
{
    FAK_AUTO double *sums = fak_alloc(clusters, sizeof *sums);
    double dependence = 1, squares = sum_of_squares(residuals, clusters);
    for (size_t count = clusters; count >= (count == clusters ? FEWEST_TO_TEST : FEWEST_BATCHES);
         count /= 2) {
        fak_batch_sums(residuals, clusters, count, sums);
        double r = correlation_of(
            sums, count, count == clusters && !paired ? FIRST_CRITICAL_Z : LATER_CRITICAL_Z);
        if (r > 0)
            dependence =
                fmax(dependence, sum_of_squares(sums, count) / squares * (1 + r) / (1 - r));
    }
    return fmin(dependence, fmax((double)clusters, 1));
}

struct fak_batches fak_batches_for(const double *residuals, size_t clusters, bool paired)
{
    double dependence = dependence_of(residuals, clusters, paired),
           worth = (double)clusters / dependence;
    double shortfall = dependence > 1 ? LEAST_WORTH * (1 - 1 / dependence) / worth : 0;
    double count = dependence > 1 ? fmax(worth / 10, FEWEST_BATCHES) : worth;
    return (struct fak_batches){(size_t)fmin(count, fmin((double)clusters, FAK_MOST_BATCHES)),
                                1 + WIDENING * shortfall, shortfall > 1 ? ceil(shortfall) : 0};
}

struct fak_batches fak_batches_stricter(struct fak_batches a, struct fak_batches b)
{
    return (struct fak_batches){a.count < b.count ? a.count : b.count, fmax(a.widening, b.widening),
                                fmax(a.needs_longer, b.needs_longer)};
}

/* Student's interval, lengthened on the side to which the batches are skewed, by the first term of
 * the Cornish-Fisher expansion. */
struct fak_reach fak_batches_reach(const double *residuals, size_t clusters,
                                   struct fak_batches batches)
{
    double sums[FAK_MOST_BATCHES] = {0}, cubes = 0, k = (double)batches.count;
    fak_batch_sums(residuals, clusters, batches.count, sums);
    for (size_t i = 0; i < batches.count; i++)
        cubes += sums[i] * sums[i] * sums[i];
    double squares = sum_of_squares(sums, batches.count), t = fak_student(batches.count - 1);
    double even = t * sqrt(squares * k / (k - 1)) * batches.widening;
    double skew = squares > 0 ? cubes / squares * k / (k - 2) * (2 * t * t + 1) / 6 : 0;
    return (struct fak_reach){even + fmax(-skew, 0), even + fmax(skew, 0), even};
}
