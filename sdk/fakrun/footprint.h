/* What a gateway that the host started has used so far, over all its processes. */
#ifndef FAKRUN_FOOTPRINT_H
#define FAKRUN_FOOTPRINT_H /* Layer: sdk/rung */

#include "fakrun/json.h"

/* {cpu_ns, resident_bytes, peak_bytes}, or NULL for an arm given by URL. Memory is summed, so pages
 * that its processes share count once for each. */
cJSON *fak_footprint(const struct fak_arm *arm);

#endif
