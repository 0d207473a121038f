#include <math.h>

#include "plugins/sweep/judge/samples.h"

enum {
    COUNTED_US = 1000000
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

bool gaps_add_line(void *gaps, const char *line, size_t size)
{
    for (const char *at = line; *at; at += *at == ' ') {
        const char *digits = at;
        double us = 0;
        for (; *at >= '0' && *at <= '9'; at++)
            us = us * 10 + (*at - '0');
        if (at == digits)
            return false;
        gaps_add(gaps, us);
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
