/* The bootstrap over runs of neighbours. */
#ifndef SDK_STATS_RESAMPLE_H
#define SDK_STATS_RESAMPLE_H

#include "fakrun/stats.h"

/* The values in their order, cut into so many groups. The caller frees them. */
struct fak_sample *fak_in_runs(const double *values, size_t n, size_t runs);
/* The median of a over the median of b, resampled in whole runs of pairs. */
struct fak_estimate fak_ratio_in_runs(const double *a, const double *b, size_t n, size_t runs);

#endif
