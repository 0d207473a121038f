/* The bootstrap of a series, held to the intervals of series.h. */
#include <math.h>

#include "fakrun/memory.h"
#include "fakrun/series.h"
#include "sdk/stats/resample.h"

struct fak_draws *fak_series_quantiles(const double *samples, size_t n, const double *fractions,
                                       size_t count)
{
    size_t runs = n < FAK_MAX_GROUPS ? n : FAK_MAX_GROUPS;
    FAK_AUTO struct fak_sample *grouped = fak_in_runs(samples, n, runs);
    FAK_AUTO struct fak_sample *single = fak_in_runs(samples, n, n);
    FAK_AUTO struct fak_statistic *sound = fak_alloc(count + 1, sizeof *sound);
    struct fak_draws *all = fak_alloc(count + 1, sizeof *all);
    fak_group_quantiles(grouped, n, runs, 0, fractions, count, all);
    fak_series_describe(single, n, n, fractions, count, sound);
    for (size_t i = 0; i <= count; i++) {
        struct fak_estimate own = fak_draws_estimate(&all[i]), right = sound[i].estimate;
        double up = (right.high - own.value) / (own.high - own.value),
               down = (own.value - right.low) / (own.value - own.low);
        for (double *draw = all[i].draws; draw < all[i].draws + FAK_DRAWS; draw++) {
            double wider = *draw > own.value ? up : down;
            if (isnan(right.low))
                *draw = NAN;
            else if (wider > 1 && isfinite(wider))
                *draw = own.value + (*draw - own.value) * wider;
        }
    }
    return all;
}
