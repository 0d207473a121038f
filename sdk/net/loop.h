/* Timers that keep their time on a coarse loop too. */
#ifndef SDK_NET_LOOP_H
#define SDK_NET_LOOP_H

#include <event2/event.h>

#include "fakrun/transfer.h"

/* An exact timer, which takes a descriptor. It calls back once for each moment that it is set to.
 */
struct event *fak_alarm_new(struct event_base *loop, event_callback_fn callback, void *context);
void fak_alarm_set(struct event *alarm, int64_t moment_ns); /* INT64_MAX for never */
void fak_alarm_free(struct event *alarm);

/* For libevent's own timers. Sets one, unless the moment has come; so a callback that calls this
 * again never acts early. */
bool fak_timer_awaits(struct event *timer, int64_t moment_ns);

#endif
