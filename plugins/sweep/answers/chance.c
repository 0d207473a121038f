/* If load makes no difference, each canary's wrong answers fall among its idle and its loaded ones
 * at random. So the count under load is a sum of hypergeometric ones, and a canary that the model
 * always gets wrong adds nothing. This is the exact form of the Cochran-Mantel-Haenszel test. */
#include <math.h>

#include "plugins/sweep/answers/answers.h"

#define RISK 0.001
#define RISK_Z 3.0902 /* the normal quantile of that risk */
#define POWER_Z 2.0   /* for 9 times in 10, with room for what the approximation leaves out */
#define MOST_EXACT_VARIANCE 100.0
#define ROUND_GROWTH 1.5
#define NEGLIGIBLE 1e-18

/* The chances of the counts from `first` on. */
struct spread {
    double *chances;
    size_t first, count;
};

struct answer_counts counts_total(const struct answer_counts *canaries, size_t count)
{
    struct answer_counts total = {0};
    for (size_t i = 0; i < count; i++) {
        total.idle += canaries[i].idle;
        total.idle_wrong += canaries[i].idle_wrong;
        total.loaded += canaries[i].loaded;
        total.loaded_wrong += canaries[i].loaded_wrong;
        total.after += canaries[i].after;
        total.after_wrong += canaries[i].after_wrong;
    }
    return total;
}

/* The variance of one of a canary's answers, from all of them. */
static double answer_variance(struct answer_counts canary)
{
    double all = (double)(canary.idle + canary.loaded),
           wrong = (double)(canary.idle_wrong + canary.loaded_wrong);
    return all > 1 ? wrong * (all - wrong) / (all * (all - 1)) : 0;
}

static void trim(struct spread *spread)
{
    size_t skipped = 0;
    while (spread->count > 1 && spread->chances[spread->count - 1] < NEGLIGIBLE)
        spread->count--;
    while (skipped + 1 < spread->count && spread->chances[skipped] < NEGLIGIBLE)
        skipped++;
    spread->first += skipped;
    spread->count -= skipped;
    memmove(spread->chances, spread->chances + skipped, spread->count * sizeof *spread->chances);
}

/* Weights are relative to the likeliest count, so none overflows. */
static struct spread hypergeometric(struct answer_counts canary)
{
    size_t wrong = canary.idle_wrong + canary.loaded_wrong;
    size_t least = wrong > canary.idle ? wrong - canary.idle : 0,
           most = wrong < canary.loaded ? wrong : canary.loaded;
    double w = (double)wrong, loaded = (double)canary.loaded, idle = (double)canary.idle, total = 1;
    size_t mode = (size_t)fmin(
        fmax(floor((w + 1) * (loaded + 1) / (loaded + idle + 2)), (double)least), (double)most);
    struct spread spread = {fak_alloc(most - least + 1, sizeof(double)), least, most - least + 1};
    double *weights = spread.chances;
    weights[mode - least] = 1;
    for (size_t at = mode; at < most; at++) {
        double k = (double)at;
        total += weights[at + 1 - least] =
            weights[at - least] * (w - k) * (loaded - k) / ((k + 1) * (idle - w + k + 1));
    }
    for (size_t at = mode; at > least; at--) {
        double k = (double)at;
        total += weights[at - 1 - least] =
            weights[at - least] * k * (idle - w + k) / ((w - k + 1) * (loaded - k + 1));
    }
    for (size_t i = 0; i < spread.count; i++)
        weights[i] /= total;
    trim(&spread);
    return spread;
}

/* It frees both. */
static struct spread sum_of(struct spread a, struct spread b)
{
    size_t count = a.count + b.count - 1;
    struct spread sum = {fak_alloc(count, sizeof(double)), a.first + b.first, count};
    for (size_t i = 0; i < a.count; i++)
        for (size_t j = 0; j < b.count; j++)
            sum.chances[i + j] += a.chances[i] * b.chances[j];
    free(a.chances);
    free(b.chances);
    trim(&sum);
    return sum;
}

static bool is_beyond_chance(const struct answer_counts *canaries, size_t count)
{
    size_t seen = counts_total(canaries, count).loaded_wrong;
    double expected = 0, variance = 0, chance = 0;
    for (size_t i = 0; i < count; i++) {
        struct answer_counts canary = canaries[i];
        double share = (double)canary.loaded / fmax((double)(canary.idle + canary.loaded), 1);
        expected += share * (double)(canary.idle_wrong + canary.loaded_wrong);
        variance += share * (double)canary.idle * answer_variance(canary);
    }
    if ((double)seen <= expected || variance > MOST_EXACT_VARIANCE)
        return (double)seen - 0.5 - expected > RISK_Z * sqrt(variance);
    struct spread sum = hypergeometric((struct answer_counts){0});
    for (size_t i = 0; i < count; i++)
        if (canaries[i].idle_wrong + canaries[i].loaded_wrong)
            sum = sum_of(sum, hypergeometric(canaries[i]));
    for (size_t i = 0; i < sum.count; i++)
        chance += sum.first + i >= seen ? sum.chances[i] : 0;
    free(sum.chances);
    return chance <= RISK;
}

static struct answer_counts against_the_first(struct answer_counts counts, size_t later,
                                              size_t wrong)
{
    return (struct answer_counts){counts.idle - counts.after,
                                  counts.idle_wrong - counts.after_wrong, later, wrong};
}

/* The totals show a gross fault with fewer answers, and the load can't have spoilt the first ones.
 */
bool is_worse_under_load(const struct answer_counts *canaries, size_t count)
{
    struct answer_counts total = counts_total(canaries, count);
    total = against_the_first(total, total.loaded, total.loaded_wrong);
    return is_beyond_chance(&total, 1) || is_beyond_chance(canaries, count);
}

bool is_worse_afterwards(const struct answer_counts *canaries, size_t count)
{
    FAK_AUTO struct answer_counts *split = fak_alloc(count, sizeof *split);
    for (size_t i = 0; i < count; i++)
        split[i] = against_the_first(canaries[i], canaries[i].after, canaries[i].after_wrong);
    return is_beyond_chance(split, count);
}

bool is_worse_than_earlier(struct answer_counts earlier, struct answer_counts later)
{
    later = against_the_first(later, 0, 0);
    earlier = against_the_first(earlier, later.idle, later.idle_wrong);
    return is_beyond_chance(&earlier, 1);
}

/* The further idle answers go to the canaries that were sent under load, evenly. */
static struct answer_counts *projected(const struct answer_counts *canaries, size_t count,
                                       size_t most_idle)
{
    struct answer_counts *grown = fak_alloc(count, sizeof *grown);
    size_t asked = counts_total(canaries, count).idle, used = 0;
    for (size_t i = 0; i < count; i++)
        used += canaries[i].loaded != 0;
    for (size_t i = 0; i < count; i++) {
        grown[i] = canaries[i];
        if (!used || !grown[i].loaded || !grown[i].idle || asked >= most_idle)
            continue;
        grown[i].idle += (most_idle - asked) / used;
        grown[i].idle_wrong = (size_t)round((double)grown[i].idle * (double)canaries[i].idle_wrong /
                                            (double)canaries[i].idle);
    }
    return grown;
}

static bool may_prove_worse(const struct answer_counts *canaries, size_t count, size_t most_idle)
{
    FAK_AUTO struct answer_counts *grown = projected(canaries, count, most_idle);
    return is_beyond_chance(grown, count);
}

/* Each round asks every canary that was sent, so that the choice does not depend on the answers. */
void ask_until_clear(const struct answer_counts *canaries, size_t count, size_t most_idle,
                     bool (*ask)(void *context, size_t canary), void *context)
{
    while (!is_worse_under_load(canaries, count) && !is_worse_afterwards(canaries, count) &&
           may_prove_worse(canaries, count, most_idle)) {
        size_t asked = counts_total(canaries, count).idle;
        double goal = fmin(ROUND_GROWTH * (double)asked + 1, (double)most_idle);
        while ((double)asked < goal) {
            for (size_t i = 0; i < count; i++) {
                if (canaries[i].loaded && !ask(context, i))
                    return;
                asked += canaries[i].loaded > 0;
            }
        }
    }
}

/* By the normal approximation. `share` is that of the idle answers among a canary's. Only an answer
 * that would have been right can be seen to be corrupt. */
double detectable_error_rate(const struct answer_counts *canaries, size_t count, size_t most_idle)
{
    FAK_AUTO struct answer_counts *grown = projected(canaries, count, most_idle);
    struct answer_counts total = counts_total(canaries, count);
    bool is_worse = is_worse_under_load(canaries, count);
    double share = 0, noise = 0, right = 0;
    for (size_t i = 0; i < count; i++) {
        double loaded = (double)grown[i].loaded, idle = (double)grown[i].idle;
        if (loaded == 0 || idle == 0)
            continue;
        share += loaded / (double)total.loaded * idle / (idle + loaded);
        noise += total.idle_wrong || !is_worse ? loaded * answer_variance(canaries[i]) : 0;
        right += loaded * (1 - (double)grown[i].idle_wrong / idle);
    }
    for (size_t errors = 1; (double)errors <= right; errors++) {
        double shift = (double)errors * share;
        if (shift >= RISK_Z * sqrt(share * noise + shift * (1 - share)) +
                         POWER_Z * sqrt(share * noise + shift * share))
            return (double)errors / right;
    }
    return NAN;
}
