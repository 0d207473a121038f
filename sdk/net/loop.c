#include "sdk/net/loop.h"

#include <signal.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "fakrun/clock.h"

static struct event_base *loop_new(int flags)
{
    signal(SIGPIPE, SIG_IGN);
    struct event_config *config = event_config_new();
    event_config_set_flag(config,
                          flags | EVENT_BASE_FLAG_NO_CACHE_TIME | EVENT_BASE_FLAG_IGNORE_ENV);
    struct event_base *loop = event_base_new_with_config(config);
    event_config_free(config);
    if (!loop)
        abort();
    return loop;
}

struct event_base *fak_loop_new(void)
{
    return loop_new(EVENT_BASE_FLAG_PRECISE_TIMER);
}

struct event_base *fak_coarse_loop_new(void)
{
    return loop_new(0);
}

struct event *fak_alarm_new(struct event_base *loop, event_callback_fn callback, void *context)
{
    int fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    struct event *alarm = event_new(loop, fd, EV_READ | EV_ET | EV_PERSIST, callback, context);
    if (fd < 0 || event_add(alarm, NULL) != 0)
        abort();
    return alarm;
}

void fak_alarm_set(struct event *alarm, int64_t moment_ns)
{
    struct itimerspec when = {.it_value = {moment_ns / FAK_NS_PER_S, moment_ns % FAK_NS_PER_S}};
    timerfd_settime(event_get_fd(alarm), TFD_TIMER_ABSTIME, &when, NULL);
}

void fak_alarm_free(struct event *alarm)
{
    int fd = event_get_fd(alarm);
    event_free(alarm);
    close(fd);
}

bool fak_timer_awaits(struct event *timer, int64_t moment_ns)
{
    struct timeval wait = fak_time_until(moment_ns);
    return timerisset(&wait) && evtimer_add(timer, &wait) == 0;
}
