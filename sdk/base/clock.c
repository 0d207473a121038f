#include "fakrun/clock.h"

#include <math.h>
#include <stdatomic.h>
#include <time.h>

static int64_t read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * FAK_NS_PER_S + now.tv_nsec;
}

int64_t fak_now_ns(void)
{
    return read_ns(CLOCK_MONOTONIC);
}

int64_t fak_thread_cpu_ns(void)
{
    return read_ns(CLOCK_THREAD_CPUTIME_ID);
}

int64_t fak_deadline_ns(double seconds)
{
    const double century_s = 3.2e9;
    return fak_now_ns() + (int64_t)(fmin(seconds, century_s) * 1e9);
}

struct timeval fak_time_until(int64_t moment_ns)
{
    int64_t left_us = (moment_ns - fak_now_ns() + 999) / 1000;
    return left_us > 0 ? (struct timeval){left_us / 1000000, left_us % 1000000}
                       : (struct timeval){0};
}

double fak_ms(int64_t ns)
{
    return (double)ns / 1e6;
}

double fak_seconds(int64_t ns)
{
    return (double)ns / 1e9;
}

/* The wall clock at booting, as this process first saw it. */
static _Atomic int64_t booted_ns;

static int64_t steady_wall_ns(void)
{
    int64_t unset = 0;
    atomic_compare_exchange_strong(&booted_ns, &unset,
                                   read_ns(CLOCK_REALTIME) - read_ns(CLOCK_BOOTTIME));
    return booted_ns + read_ns(CLOCK_BOOTTIME);
}

bool fak_date_not_before(const char *date)
{
    const double day_s = 86400;
    double lag_s = fak_date_seconds(date) - fak_seconds(steady_wall_ns());
    if (lag_s > 0 && lag_s <= day_s)
        booted_ns += (int64_t)(lag_s * 1e9) + FAK_NS_PER_MS;
    return !(lag_s > day_s);
}

double fak_wall_seconds(int64_t moment_ns)
{
    return fak_seconds(steady_wall_ns() - (fak_now_ns() - moment_ns));
}

struct fak_date fak_date_of(double seconds)
{
    const double year_10000_s = 253402300800;
    struct fak_date date = {""};
    struct tm parts;
    if (seconds >= 0 && seconds < year_10000_s)
        strftime(date.text, sizeof date.text, "%Y-%m-%dT%H:%M:%SZ",
                 gmtime_r(&(time_t){(time_t)seconds}, &parts));
    return date;
}

struct fak_date fak_date_now(void)
{
    time_t now = steady_wall_ns() / FAK_NS_PER_S;
    return fak_date_of((double)now);
}

double fak_date_seconds(const char *date)
{
    struct tm parts = {0};
    const char *end = date ? strptime(date, "%Y-%m-%dT%H:%M:%SZ", &parts) : NULL;
    return end && !*end ? (double)timegm(&parts) : NAN;
}
