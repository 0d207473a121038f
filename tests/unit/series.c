/* How often an interval holds the truth, in seeded simulations. With FAKRUN_PRINT_COVERAGE set, it
 * prints the table of docs/metrics.md. */
#include "fakrun/series.h"

#include <math.h>
#include <stdio.h>

#include "fakrun/random.h"
#include "tests/unit/suites.h"

enum {
    TRIALS = 400,
    STATS = 4, /* p50, p90, p99 and the mean */
};

static const double fractions[] = {0.5, 0.9, 0.99}, normal_quantiles[] = {0, 1.2815516, 2.3263479};

static double uniform(struct fak_random *random)
{
    return ((double)(fak_random_next(random) >> 11) + 0.5) / 0x1p53;
}

static double exponential(struct fak_random *random)
{
    return -log(uniform(random));
}

static double normal(struct fak_random *random)
{
    double radius = sqrt(2 * exponential(random));
    return radius * cos(2 * M_PI * uniform(random));
}

static const struct process {
    enum {
        LOGNORMAL, /* `parameter` is the deviation of the logarithm */
        QUEUE,     /* M/M/1: how busy it is */
        AR1,       /* the correlation of neighbours, about a mean of 5 */
    } kind;
    double parameter;
    size_t n;
} processes[] = {
    {LOGNORMAL, 0.5, 16}, {LOGNORMAL, 0.5, 160}, {LOGNORMAL, 0.5, 640}, {QUEUE, 0.5, 640},
    {QUEUE, 0.5, 5000},   {QUEUE, 0.8, 160},     {QUEUE, 0.8, 640},     {QUEUE, 0.8, 5000},
    {AR1, 0.5, 160},      {AR1, 0.5, 640},       {AR1, 0.9, 640},
};

static double truth_of(const struct process *process, size_t stat)
{
    double p = process->parameter;
    bool is_mean = stat == FAK_COUNT(fractions);
    if (process->kind == QUEUE)
        return (is_mean ? 1 : -log(1 - fractions[stat])) / (1 - p);
    if (process->kind == AR1)
        return 5 + (is_mean ? 0 : normal_quantiles[stat]);
    return exp(is_mean ? p * p / 2 : p * normal_quantiles[stat]);
}

/* It starts in its steady state. */
static void draw(const struct process *process, struct fak_random *random, double *values)
{
    double p = process->parameter;
    double last = process->kind == QUEUE ? exponential(random) / (1 - p) : normal(random);
    for (size_t i = 0; i < process->n; i++) {
        if (process->kind == QUEUE) {
            last = fmax(0, last - exponential(random) / p);
            values[i] = last += exponential(random);
        } else if (process->kind == AR1) {
            values[i] = 5 + (last = p * last + sqrt(1 - p * p) * normal(random));
        } else {
            values[i] = exp(p * normal(random));
        }
    }
}

static void describe(const double *values, size_t n, struct fak_statistic *out)
{
    FAK_AUTO struct fak_sample *samples = fak_alloc(n, sizeof *samples);
    for (size_t i = 0; i < n; i++)
        samples[i] = (struct fak_sample){values[i], i};
    fak_series_describe(samples, n, n, fractions, FAK_COUNT(fractions), out);
}

START_TEST(intervals_that_are_given_hold_the_truth)
{
    const struct process *process = &processes[_i];
    struct fak_random random = {(uint64_t)_i};
    FAK_AUTO double *values = fak_alloc(process->n, sizeof *values);
    int given[STATS] = {0}, held[STATS] = {0}, all_given = 0, all_held = 0, medians_held = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        struct fak_statistic found[STATS];
        draw(process, &random, values);
        describe(values, process->n, found);
        struct fak_estimate median = fak_series_median(values, process->n);
        medians_held += median.low <= truth_of(process, 0) && truth_of(process, 0) <= median.high;
        for (size_t stat = 0; stat < STATS; stat++) {
            struct fak_estimate estimate = found[stat].estimate;
            double truth = truth_of(process, stat);
            given[stat] += !isnan(estimate.low);
            held[stat] += estimate.low <= truth && truth <= estimate.high;
            ck_assert(estimate.low < estimate.high || found[stat].needs_longer > 1 ||
                      found[stat].too_few);
        }
    }
    for (size_t stat = 0; stat < STATS; stat++) {
        if (getenv("FAKRUN_PRINT_COVERAGE"))
            fprintf(stderr, "%d of %d%s", held[stat], given[stat], stat + 1 < STATS ? " | " : "\n");
        all_given += given[stat];
        all_held += held[stat];
        ck_assert(given[stat] < TRIALS / 10 || held[stat] >= 0.9 * given[stat]);
    }
    ck_assert_double_ge(medians_held, 0.9 * TRIALS);
    ck_assert_double_ge(all_held, 0.9 * all_given);
    if (process->kind == LOGNORMAL && process->n >= 160)
        ck_assert_double_ge(fmin(given[0], given[STATS - 1]), 0.95 * TRIALS);
}

START_TEST(independent_samples_get_the_exact_interval)
{
    double values[100];
    draw(&(struct process){LOGNORMAL, 1, 100}, &(struct fak_random){3}, values);
    struct fak_estimate found = fak_series_quantile(values, 100, 0.5).estimate,
                        exact = fak_median(values, 100);
    ck_assert(found.value == exact.value && found.low == exact.low && found.high == exact.high);
}

START_TEST(a_run_of_the_stated_length_gets_an_interval)
{
    struct process process = {AR1, 0.8, 300};
    struct fak_random random = {1};
    FAK_AUTO double *values = fak_alloc(100 * process.n, sizeof *values);
    draw(&process, &random, values);
    double factor = fak_series_quantile(values, process.n, 0.5).needs_longer;
    ck_assert(factor >= 3 && factor <= 12);
    process.n *= 2 * (size_t)factor;
    draw(&process, &random, values);
    ck_assert(!isnan(fak_series_quantile(values, process.n, 0.5).estimate.low));
}

START_TEST(a_series_that_hardly_moves_gets_an_interval_however_correlated)
{
    double values[160];
    struct fak_statistic found[STATS];
    draw(&(struct process){AR1, 0.9, 160}, &(struct fak_random){1}, values);
    for (size_t i = 0; i < 160; i++)
        values[i] += 495;
    describe(values, 160, found);
    ck_assert(found[0].estimate.low < 500 && found[0].estimate.low > 490);
    ck_assert(found[STATS - 1].estimate.high > 500 && found[STATS - 1].estimate.high < 510);
}

START_TEST(the_released_bootstrap_gives_no_interval_to_a_short_queue)
{
    double values[160];
    draw(&(struct process){QUEUE, 0.8, 160}, &(struct fak_random){1}, values);
    FAK_AUTO struct fak_draws *draws = fak_series_quantiles(values, 160, fractions, 1);
    ck_assert(isnan(fak_draws_estimate(draws).low) && isnan(fak_draws_estimate(draws + 1).low));
}

START_TEST(a_tail_takes_as_many_samples_as_in_mlperf)
{
    ck_assert_uint_eq(fak_fewest_for_quantile(0.9), 64);
    ck_assert_uint_eq(fak_fewest_for_quantile(0.99), 662);
    ck_assert_uint_eq(fak_fewest_for_quantile(0.5), 6);
}

void add_series_tests(TCase *tests)
{
    ADD_TABLE(tests, intervals_that_are_given_hold_the_truth, processes);
    tcase_add_test(tests, independent_samples_get_the_exact_interval);
    tcase_add_test(tests, a_run_of_the_stated_length_gets_an_interval);
    tcase_add_test(tests, a_series_that_hardly_moves_gets_an_interval_however_correlated);
    tcase_add_test(tests, the_released_bootstrap_gives_no_interval_to_a_short_queue);
    tcase_add_test(tests, a_tail_takes_as_many_samples_as_in_mlperf);
}
