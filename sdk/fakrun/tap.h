/* A recording tap: a loopback proxy to stand between a gateway and its engine, which shows what
 * the engine really received. It serves on a thread of its own. */
#ifndef FAKRUN_TAP_H
#define FAKRUN_TAP_H /* Layer: sdk/client */

#include "fakrun/json.h"

struct fak_tap;

#define FAK_AUTO_TAP __attribute__((cleanup(fak_tap_free_variable)))

/* `engine` must outlive the tap. The tap adds no key of its own. */
struct fak_tap *fak_tap_new(const struct fak_arm *engine, char **error);
/* The base URL to give a gateway as its upstream. */
const char *fak_tap_url(const struct fak_tap *tap);
/* The requests that came since the last call, as [{method, target, headers, body}]. Headers that
 * carry credentials are recorded without their values. */
cJSON *fak_tap_take(struct fak_tap *tap);
/* From now on the tap answers chats itself, and takes `script` over; NULL ends that. A script is
 * {status?, body?, events?, ending?}. A request for a stream gets the events, and then a clean end,
 * a "cut", or with "endless" the last one again and again. With neither, the connection is dropped.
 */
void fak_tap_script(struct fak_tap *tap, cJSON *script);
/* A whole reply, streamed or not. `deltas` is a JSON list, or NULL for two words. */
cJSON *fak_script_of(const char *model, const char *deltas);
/* How many endless replies their reader has left. */
size_t fak_tap_departures(struct fak_tap *tap);
void fak_tap_free_variable(struct fak_tap **tap);

#endif
