/* Numbers and dates, as programs and spreadsheets spell them. Each function returns NULL, or what
 * is wrong with the cell. */
#ifndef PLUGINS_SWEEP_TRACES_CELLS_H
#define PLUGINS_SWEEP_TRACES_CELLS_H

#include "fakrun/text.h"

/* A file has one decimal mark. Until a number shows which, its separator tells. */
struct number_style {
    char separator, mark; /* the latter starts at 0 */
    bool is_mixed, was_needed;
};

const char *cell_number(const char *cell, struct number_style *style, bool is_whole,
                        double *number);

/* "03/04/2024" is two dates. A reading that the cell rules out is NaN. */
struct moment {
    double month_first, day_first; /* seconds since 1970 */
    bool has_zone, is_utc, has_short_year;
};

/* `*spelling` starts at 0, and remembers the last cell's, which the next most likely has too. */
const char *cell_moment(const char *cell, size_t *spelling, struct moment *moment);

#endif
