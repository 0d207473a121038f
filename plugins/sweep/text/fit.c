/* Least squares, drawn slightly towards the usual weights, so that a feature which the probes
 * hardly show keeps a sane one. */
#include <math.h>

#include "plugins/sweep/text/pool.h"

#define NO_SPREAD 1e-6

const double usual_weights[FEATURE_COUNT] = {
    [WORDS] = 1,         [JOINED_WORDS] = 1,    [CAPITALS] = 1,       [LONG_LETTERS] = 0.1,
    [LOOSE_LETTERS] = 1, [DIGIT_GROUPS] = 1,    [SPACED_NUMBERS] = 1, [MARK_RUNS] = 1,
    [MORE_MARKS] = 0.2,  [LEADING_MARKS] = 0.2, [LINE_BREAKS] = 0.4,  [INDENTS] = 0.8,
    [WIDE_BYTES] = 0.3,
};

/* The matrix is positive definite, so no pivot is needed. The last column is the right side. */
static void solve(double rows[FEATURE_COUNT][FEATURE_COUNT + 1], double *solution)
{
    for (size_t pivot = 0; pivot < FEATURE_COUNT; pivot++) {
        for (size_t row = 0; row < FEATURE_COUNT; row++) {
            double factor = row == pivot ? 0 : rows[row][pivot] / rows[pivot][pivot];
            for (size_t column = 0; column <= FEATURE_COUNT; column++)
                rows[row][column] -= factor * rows[pivot][column];
        }
    }
    for (size_t i = 0; i < FEATURE_COUNT; i++)
        solution[i] = rows[i][FEATURE_COUNT] / rows[i][i];
}

/* Returns the mean square of what it leaves unexplained. */
static double fit_with(const struct text_probe *probes, size_t count, double pull, double *weights)
{
    double rows[FEATURE_COUNT][FEATURE_COUNT + 1] = {{0}}, squares = 0;
    for (size_t i = 0; i < FEATURE_COUNT; i++) {
        rows[i][i] = pull;
        rows[i][FEATURE_COUNT] = pull * usual_weights[i];
        for (const struct text_probe *probe = probes; probe < probes + count; probe++)
            for (size_t j = 0; j <= FEATURE_COUNT; j++)
                rows[i][j] +=
                    probe->features[i] * (j < FEATURE_COUNT ? probe->features[j] : probe->tokens);
    }
    solve(rows, weights);
    for (const struct text_probe *probe = probes; probe < probes + count; probe++) {
        double miss = probe->tokens;
        for (size_t i = 0; i < FEATURE_COUNT; i++)
            miss -= weights[i] * probe->features[i];
        squares += miss * miss;
    }
    return squares / (double)count;
}

/* The pull is the probes' noise over the variance of a weight, which is about a quarter. */
double weights_fit(const struct text_probe *probes, size_t count, double *weights)
{
    double noise = fit_with(probes, count, 1e-3, weights);
    fit_with(probes, count, fmax(4 * noise, NO_SPREAD), weights);
    return noise;
}
