/* How a simulator says what it is. It marks a reply in several places, because a gateway may drop
 * any of them: a header, `"simulated": true`, the id, the fingerprint, and the text that it makes
 * up. One mark is enough. */
#ifndef FAKRUN_SIMULATED_H
#define FAKRUN_SIMULATED_H /* Layer: sdk/net */

#include "fakrun/json.h"

#define FAK_SIMULATED_HEADER "X-Fakrun-Simulated"
#define FAK_SIMULATED_MARK "fakrun-sim"

/* Whether a reply, a chunk, a model list or one of its entries carries a mark. */
bool fak_says_simulated(const cJSON *object);

#endif
