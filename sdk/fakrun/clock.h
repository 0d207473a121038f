#ifndef FAKRUN_CLOCK_H
#define FAKRUN_CLOCK_H /* Layer: sdk/base */

#include <stdbool.h>
#include <stdint.h>
#include <sys/time.h>

#define FAK_NS_PER_MS INT64_C(1000000)
#define FAK_NS_PER_S INT64_C(1000000000)

/* Every duration comes from this monotonic clock, which a clock step does not move. */
int64_t fak_now_ns(void);
int64_t fak_thread_cpu_ns(void);
/* The moment `seconds` from now. */
int64_t fak_deadline_ns(double seconds);
/* The time left until a moment, as libevent takes it; zero once it has passed. */
struct timeval fak_time_until(int64_t moment_ns);
double fak_ms(int64_t ns);
double fak_seconds(int64_t ns);

struct fak_date {
    char text[24];
};

/* The wall clock, for labels only: "2026-12-25T09:30:00Z". A process reads that clock once and
 * counts on from there, so its dates stay in order when the clock steps. */
struct fak_date fak_date_now(void);
/* The same clock at a moment of the monotonic one, in seconds since 1970. */
double fak_wall_seconds(int64_t moment_ns);
struct fak_date fak_date_of(double seconds); /* empty if that is no time */
/* Moves this process's dates on to `date`, if they are behind it. False, changing nothing, if by
 * more than a day. NULL does nothing. */
bool fak_date_not_before(const char *date);
/* The seconds since 1970 of such a date; NaN for any other text. */
double fak_date_seconds(const char *date);

#endif
