/* When the kernel received what is about to be read. A busy or descheduled client reads late; this
 * time does not move. */
#ifndef SDK_NET_ARRIVAL_H
#define SDK_NET_ARRIVAL_H

#include <stdint.h>
#include <sys/uio.h>

/* The kernel's stamps are on the wall clock, so none from before it last stepped can be used. */
struct wall_watch {
    int64_t lead_ns, steady_since_ns;
};

struct arrival {
    const void *reader; /* whom the bytes are for; NULL when there is no time */
    int socket;
    uint64_t bytes_received;
    int64_t at_ns;
};

void fak_arrival_enable(struct wall_watch *watch, int socket);
/* As `recv`, with the time of the last byte read, or 0 for none. So it errs late, if at all: a role
 * chunk ahead of the token never lends it an earlier time. */
ssize_t fak_arrival_read(struct wall_watch *watch, int socket, struct iovec into, int flags,
                         int64_t *at_ns);
/* For bytes that libcurl is about to read. */
struct arrival fak_arrival_peek(struct wall_watch *watch, int socket, const void *reader);
/* For bytes just read: the peeked time if it is theirs, and otherwise now. */
int64_t fak_arrival_time_ns(const struct arrival *arrival, const void *reader);

#endif
