#include "sdk/stats/resample.h"

#include <math.h>

#include "fakrun/memory.h"
#include "fakrun/random.h"

/* How often each group is drawn; once each for the statistic itself, when `random` is NULL. */
static void draw_weights(double *weights, size_t groups, struct fak_random *random)
{
    for (size_t group = 0; group < groups; group++)
        weights[group] = !random;
    for (size_t i = 0; random && i < groups; i++)
        weights[fak_random_below(random, groups)]++;
}

static double weighted_sum(const double *values, const double *weights, size_t groups)
{
    double sum = 0;
    for (size_t group = 0; group < groups; group++)
        sum += values[group] * weights[group];
    return sum;
}

struct fak_draws fak_group_ratio(const double *above, const double *below, size_t groups,
                                 unsigned seed)
{
    struct fak_draws ratio = {.n = groups};
    struct fak_random random = {seed};
    double weights[FAK_MAX_GROUPS];
    for (int draw = -1; draw < FAK_DRAWS; draw++) {
        draw_weights(weights, groups, draw < 0 ? NULL : &random);
        double value = weighted_sum(above, weights, groups) / weighted_sum(below, weights, groups);
        if (draw < 0)
            ratio.value = value;
        else
            ratio.draws[draw] = groups > 1 ? value : NAN;
    }
    return ratio;
}

static int by_value(const void *left, const void *right)
{
    const struct fak_sample *a = left, *b = right;
    if (a->value != b->value)
        return a->value < b->value ? -1 : 1;
    return (a->group > b->group) - (a->group < b->group);
}

enum {
    STRIDE = 4096
};

/* Walks sorted samples as if each were repeated as often as its group was drawn. */
struct walk {
    const struct fak_sample *samples;
    size_t n, groups;
    const double *stride_counts; /* for each stride of samples, how many are of each group */
    const double *weights;
    size_t next;
    double passed;
};

static bool skip_stride(struct walk *walk, double rank)
{
    if (walk->next % STRIDE || walk->next + STRIDE >= walk->n)
        return false;
    double weight = weighted_sum(walk->stride_counts + walk->next / STRIDE * walk->groups,
                                 walk->weights, walk->groups);
    if (walk->passed + weight > rank)
        return false;
    walk->passed += weight;
    walk->next += STRIDE;
    return true;
}

static double value_at_rank(struct walk *walk, double rank)
{
    while (walk->passed + walk->weights[walk->samples[walk->next].group] <= rank)
        if (!skip_stride(walk, rank))
            walk->passed += walk->weights[walk->samples[walk->next++].group];
    return walk->samples[walk->next].value;
}

static double quantile_along(struct walk *walk, double total, double fraction)
{
    if (total == 0)
        return NAN;
    double position = (total - 1) * fraction, below = value_at_rank(walk, floor(position));
    struct walk ahead = *walk;
    return below + (value_at_rank(&ahead, ceil(position)) - below) * (position - floor(position));
}

void fak_group_quantiles(struct fak_sample *samples, size_t n, size_t groups, unsigned seed,
                         const double *fractions, size_t count, struct fak_draws *out)
{
    double sums[FAK_MAX_GROUPS] = {0}, sizes[FAK_MAX_GROUPS] = {0}, weights[FAK_MAX_GROUPS] = {0};
    if (n)
        qsort(samples, n, sizeof *samples, by_value);
    FAK_AUTO double *stride_counts = fak_alloc((n / STRIDE + 1) * groups, sizeof *stride_counts);
    for (size_t i = 0; i < n; i++) {
        stride_counts[i / STRIDE * groups + samples[i].group]++;
        sums[samples[i].group] += samples[i].value;
        sizes[samples[i].group]++;
    }
    out[count] = fak_group_ratio(sums, sizes, groups, seed);
    struct fak_random random = {seed};
    for (int draw = -1; draw < FAK_DRAWS; draw++) {
        draw_weights(weights, groups, draw < 0 ? NULL : &random);
        struct walk walk = {samples, n, groups, stride_counts, weights, 0, 0};
        double total = weighted_sum(sizes, weights, groups);
        for (size_t i = 0; i < count; i++) {
            double value = n ? quantile_along(&walk, total, fractions[i]) : NAN;
            if (draw < 0)
                out[i].value = value;
            else
                out[i].draws[draw] = groups > 1 ? value : NAN;
        }
    }
    for (size_t i = 0; i <= count; i++)
        out[i].n = n;
}

struct fak_draws fak_draws_divide(const struct fak_draws *a, double factor,
                                  const struct fak_draws *b)
{
    struct fak_draws out = {.value = (a ? a->value : 1) * factor / (b ? b->value : 1)};
    for (size_t draw = 0; draw < FAK_DRAWS; draw++)
        out.draws[draw] = (a ? a->draws[draw] : 1) * factor / (b ? b->draws[draw] : 1);
    out.n = a ? a->n : b ? b->n : 0;
    return out;
}

struct fak_estimate fak_draws_estimate(const struct fak_draws *draws)
{
    double finite[FAK_DRAWS];
    size_t count = 0;
    for (size_t draw = 0; draw < FAK_DRAWS; draw++)
        if (isfinite(draws->draws[draw]))
            finite[count++] = draws->draws[draw];
    if (!count)
        return (struct fak_estimate){draws->value, NAN, NAN, draws->n};
    return (struct fak_estimate){draws->value,
                                 fmin(draws->value, fak_quantile(finite, count, 0.025)),
                                 fmax(draws->value, fak_quantile(finite, count, 0.975)), draws->n};
}

struct fak_sample *fak_in_runs(const double *values, size_t n, size_t runs)
{
    struct fak_sample *samples = fak_alloc(n, sizeof *samples);
    for (size_t i = 0; i < n; i++)
        samples[i] = (struct fak_sample){values[i], i * runs / n};
    return samples;
}

struct fak_estimate fak_ratio_in_runs(const double *a, const double *b, size_t n, size_t runs)
{
    FAK_AUTO struct fak_sample *above = fak_in_runs(a, n, runs);
    FAK_AUTO struct fak_sample *below = fak_in_runs(b, n, runs);
    struct fak_draws tops[2], bottoms[2];
    fak_group_quantiles(above, n, runs, 0, &(double){0.5}, 1, tops);
    fak_group_quantiles(below, n, runs, 0, &(double){0.5}, 1, bottoms);
    struct fak_draws draws = fak_draws_divide(tops, 1, bottoms);
    return fak_draws_estimate(&draws);
}
