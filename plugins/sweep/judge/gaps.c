#include <math.h>

#include "plugins/sweep/judge/samples.h"

enum {
    COUNTED_US = 1000000,
};

void gaps_add(struct gaps *gaps, double us)
{
    if (!gaps->counts)
        gaps->counts = fak_alloc(COUNTED_US, sizeof *gaps->counts);
    us = fmax(round(us), 0);
    if (us < COUNTED_US)
        gaps->counts[(size_t)us]++;
    else
        *FAK_PUSH(gaps->longer, gaps->longer_count) = us;
    gaps->n++;
    gaps->longest = us > gaps->longest ? us : gaps->longest;
    gaps->sum += us;
    gaps->sum_of_squares += us * us;
}

struct gaps gaps_copy(const struct gaps *gaps)
{
    struct gaps copy = *gaps;
    copy.counts = fak_alloc(COUNTED_US, sizeof *copy.counts);
    if (gaps->counts)
        memcpy(copy.counts, gaps->counts, COUNTED_US * sizeof *copy.counts);
    copy.longer = NULL;
    for (copy.longer_count = 0; copy.longer_count < gaps->longer_count;) {
        double us = gaps->longer[copy.longer_count];
        *FAK_PUSH(copy.longer, copy.longer_count) = us;
    }
    return copy;
}

static void count_chunk(struct gaps *gaps, double at_us)
{
    if (!(at_us >= 0 && at_us < MOST_SECONDS * 1e6))
        return;
    size_t second = (size_t)(at_us / 1e6);
    while (gaps->seconds <= second)
        FAK_PUSH(gaps->chunks_in_second, gaps->seconds);
    gaps->chunks_in_second[second]++;
}

bool gaps_add_line(struct gaps *gaps, const char *line, double first_us)
{
    double at_us = first_us;
    count_chunk(gaps, at_us);
    for (const char *at = line; *at; at += *at == ' ') {
        const char *digits = at;
        double us = 0;
        for (; *at >= '0' && *at <= '9'; at++)
            us = us * 10 + (*at - '0');
        if (at == digits)
            return false;
        gaps_add(gaps, us);
        count_chunk(gaps, at_us += us);
    }
    return true;
}

static double at_rank(const struct gaps *gaps, size_t rank)
{
    size_t passed = 0;
    for (size_t us = 0; us < COUNTED_US; us++)
        if ((passed += gaps->counts[us]) > rank)
            return (double)us;
    double place =
        gaps->longer_count > 1 ? (double)(rank - passed) / (double)(gaps->longer_count - 1) : 0;
    return round(fak_quantile(gaps->longer, gaps->longer_count, place));
}

double gaps_quantile_ms(const struct gaps *gaps, double fraction)
{
    if (!gaps->n)
        return NAN;
    double position = (double)(gaps->n - 1) * fraction, below = at_rank(gaps, (size_t)position);
    return (below +
            (at_rank(gaps, (size_t)ceil(position)) - below) * (position - floor(position))) /
           1000;
}
