/* Plays a scripted reply, as fak_tap_script describes it. */
#ifndef SDK_CLIENT_SCRIPT_H
#define SDK_CLIENT_SCRIPT_H

#include <stdatomic.h>

#include "fakrun/server.h"

/* `departures` counts the clients that leave an endless reply. */
void fak_script_play(const cJSON *script, struct fak_exchange *exchange, struct event_base *loop,
                     atomic_size_t *departures);

#endif
