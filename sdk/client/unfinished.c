#include <float.h>
#include <math.h>

#include "fakrun/timing.h"

#define HUNG_TIMES_USUAL 4
#define HUNG_TIMES_LONGEST 1.5
#define LEAST_HUNG_MS 500

static double last_silence_ms(const struct fak_timing *timing)
{
    return (timing->end_ns - fmax(timing->last_token_ns, 0)) / 1e6;
}

double fak_longest_silence_ms(const struct fak_timing *timing)
{
    return fmax(fak_ttft_ms(timing), timing->outcome == FAK_OK ? last_silence_ms(timing) : 0);
}

bool fak_is_hung(const struct fak_timing *timing, double usual_ms, double longest_ms)
{
    return last_silence_ms(timing) >
           fmax(fmax(HUNG_TIMES_USUAL * usual_ms, HUNG_TIMES_LONGEST * longest_ms), LEAST_HUNG_MS);
}

void fak_allow_for_unfinished(struct fak_statistic *statistic, double fraction,
                              const struct fak_sample *known, size_t n, const double *bounds,
                              size_t count)
{
    if (!count)
        return;
    FAK_AUTO double *values = fak_alloc(n + count, sizeof *values);
    double sum = 0;
    for (size_t i = 0; i < n + count; i++)
        sum += values[i] = i < n ? known[i].value : bounds[i - n];
    double least = sum / (double)(n + count), most = DBL_MAX;
    if (!isnan(fraction)) {
        least = fak_quantile(values, n + count, fraction);
        for (size_t i = n; i < n + count; i++)
            values[i] = DBL_MAX;
        most = fak_quantile(values, n + count, fraction);
    }
    double value = statistic->estimate.value, slack = FAK_NEGLIGIBLE_SHARE * value;
    if (!(most <= value + slack && least >= value - slack))
        *statistic = (struct fak_statistic){{least, NAN, NAN, n + count}, .is_lower_bound = true};
}
