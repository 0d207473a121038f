#include "fakrun/stats.h"

#include <math.h>

#include "fakrun/random.h"
#include "tests/unit/suites.h"

START_TEST(quantiles_interpolate_linearly)
{
    const double samples[] = {40, 10, 30, 20, 20};
    ck_assert_double_eq(fak_quantile(samples, 5, 0), 10);
    ck_assert_double_eq(fak_quantile(samples, 5, 0.5), 20);
    ck_assert_double_eq(fak_quantile(samples, 4, 0.5), 25);
    ck_assert_double_eq_tol(fak_quantile(samples, 5, 0.9), 36, 1e-12);
    ck_assert(isnan(fak_quantile(samples, 0, 0.5)));
}

/* The ranks of the sign test's 95% interval, from the binomial distribution. */
static const size_t ranks[][3] = {{6, 1, 6},     {8, 1, 8},        {9, 2, 8},          {20, 6, 15},
                                  {100, 40, 61}, {1000, 469, 532}, {10000, 4902, 5099}};

START_TEST(the_median_has_the_exact_interval)
{
    size_t n = ranks[_i][0];
    FAK_AUTO size_t *order = fak_alloc(n, sizeof *order);
    FAK_AUTO double *samples = fak_alloc(n, sizeof *samples);
    fak_random_order(&(struct fak_random){1}, order, n);
    for (size_t i = 0; i < n; i++)
        samples[i] = (double)order[i] + 1;
    struct fak_estimate median = fak_median(samples, n);
    ck_assert_double_eq(median.value, ((double)n + 1) / 2);
    ck_assert_double_eq(median.low, (double)ranks[_i][1]);
    ck_assert_double_eq(median.high, (double)ranks[_i][2]);
    ck_assert(isnan(fak_median(samples, 5).low));
}

static double latency(struct fak_random *random)
{
    return 100 - 10 * log((double)(fak_random_below(random, 1000000) + 1) / 1e6);
}

static const size_t pair_counts[] = {8, 30};

START_TEST(intervals_cover_the_truth)
{
    enum {
        TRIALS = 400
    };
    size_t n = pair_counts[_i], differences = 0, ratios = 0;
    double a[30], b[30], true_median = 100 + 10 * log(2);
    struct fak_random random = {7};
    for (int trial = 0; trial < TRIALS; trial++) {
        for (size_t i = 0; i < n; i++) {
            a[i] = latency(&random) + 7;
            b[i] = latency(&random);
        }
        struct fak_estimate difference = fak_paired_difference(a, b, n),
                            ratio = fak_paired_ratio(a, b, n);
        differences += difference.low <= 7 && 7 <= difference.high;
        ratios += ratio.low <= 1 + 7 / true_median && 1 + 7 / true_median <= ratio.high;
    }
    ck_assert_uint_ge(differences, TRIALS * 93 / 100);
    ck_assert_uint_ge(ratios, TRIALS * 93 / 100);
    ck_assert_uint_lt(ratios, TRIALS);
}

/* Within a group all samples agree, so there are only as many independent ones as groups. */
START_TEST(whole_groups_are_resampled)
{
    enum {
        GROUPS = 10,
        N = 1000
    };
    static struct fak_sample grouped[N], apart[N];
    static struct fak_draws by_group[3], by_sample[3];
    double values[N];
    for (size_t i = 0; i < N; i++) {
        values[i] = (double)(i % GROUPS);
        grouped[i] = (struct fak_sample){values[i], i % GROUPS};
        apart[i] = (struct fak_sample){values[i], i * FAK_MAX_GROUPS / N};
    }
    fak_group_quantiles(grouped, N, GROUPS, 1, (const double[]){0.5, 0.9}, 2, by_group);
    fak_group_quantiles(apart, N, FAK_MAX_GROUPS, 1, (const double[]){0.5, 0.9}, 2, by_sample);
    ck_assert_double_eq(by_group[0].value, fak_quantile(values, N, 0.5));
    ck_assert_double_eq(by_group[1].value, fak_quantile(values, N, 0.9));
    struct fak_estimate wide = fak_draws_estimate(&by_group[2]),
                        narrow = fak_draws_estimate(&by_sample[2]);
    ck_assert_double_eq(wide.value, 4.5);
    ck_assert_double_eq_tol(wide.high - wide.low, 2 * 1.96 * sqrt(8.25 / GROUPS), 0.5);
    ck_assert_double_lt(narrow.high - narrow.low, 1);
    fak_group_quantiles(grouped, 1, 1, 1, NULL, 0, by_group);
    ck_assert(isnan(fak_draws_estimate(by_group).low));
}

/* Uniform samples: the median's standard error is 1 / (2 sqrt n), whatever shortcut is taken. */
START_TEST(long_series_keep_their_quantiles_and_intervals)
{
    enum {
        N = 50000
    };
    static double a[N], b[N];
    struct fak_random random = {7};
    for (size_t i = 0; i < N; i++) {
        a[i] = (double)fak_random_below(&random, 1000000) / 1e6;
        b[i] = 2 * a[i];
    }
    FAK_AUTO struct fak_draws *draws = fak_series_quantiles(a, N, (const double[]){0.5, 0.99}, 2);
    struct fak_estimate median = fak_draws_estimate(draws), ratio = fak_paired_ratio(b, a, N);
    ck_assert_double_eq(median.value, fak_quantile(a, N, 0.5));
    ck_assert_double_eq(draws[1].value, fak_quantile(a, N, 0.99));
    ck_assert_double_eq_tol(median.high - median.low, 1.96 / sqrt(N), 0.003);
    ck_assert(ratio.low == 2 && ratio.high == 2);
}

/* Of 20 tasks. */
static const struct {
    size_t both, only_a, only_b;
    double a_low, a_high, b_low, b_high, p;
} pairings[] = {
    {9, 3, 2, 0.3866, 0.7812, 0.3421, 0.7418, 1},
    {4, 9, 1, 0.4329, 0.8188, 0.1119, 0.4687, 0.021484},
    {0, 0, 0, 0, 0.1611, 0, 0.1611, 1},
    {14, 6, 0, 0.8389, 1, 0.4810, 0.8545, 0.03125},
};

START_TEST(paired_shares_have_their_intervals_and_p)
{
    struct fak_estimate a = fak_wilson(pairings[_i].both + pairings[_i].only_a, 20),
                        b = fak_wilson(pairings[_i].both + pairings[_i].only_b, 20);
    ck_assert_double_eq_tol(a.low, pairings[_i].a_low, 5e-5);
    ck_assert_double_eq_tol(a.high, pairings[_i].a_high, 5e-5);
    ck_assert_double_eq_tol(b.low, pairings[_i].b_low, 5e-5);
    ck_assert_double_eq_tol(b.high, pairings[_i].b_high, 5e-5);
    ck_assert_double_eq_tol(fak_mcnemar(pairings[_i].only_a, pairings[_i].only_b), pairings[_i].p,
                            5e-7);
}

START_TEST(thousands_of_flips_do_not_overflow)
{
    ck_assert_double_eq_tol(fak_mcnemar(1100, 1000), 0.0307, 1e-4);
}

void add_stats_tests(TCase *tests)
{
    ADD_TABLE(tests, paired_shares_have_their_intervals_and_p, pairings);
    tcase_add_test(tests, thousands_of_flips_do_not_overflow);
    tcase_add_test(tests, long_series_keep_their_quantiles_and_intervals);
    tcase_add_test(tests, whole_groups_are_resampled);
    tcase_add_test(tests, quantiles_interpolate_linearly);
    ADD_TABLE(tests, the_median_has_the_exact_interval, ranks);
    ADD_TABLE(tests, intervals_cover_the_truth, pair_counts);
}
