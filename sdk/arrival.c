#include "sdk/arrival.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>

#include "fakrun/clock.h"

void fak_arrival_enable(int socket)
{
    setsockopt(socket, SOL_SOCKET, SO_TIMESTAMPNS, &(int){1}, sizeof(int));
}

static uint64_t bytes_received(int socket)
{
    struct tcp_info info = {0};
    getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return info.tcpi_bytes_received;
}

/* The stamp is that of the last byte peeked. Peeking at all that is queued therefore errs late, if
 * at all: a role chunk ahead of the token never lends it an earlier time. */
struct arrival fak_arrival_peek(int socket, const void *reader)
{
    struct arrival arrival = {.socket = socket, .bytes_received = bytes_received(socket)};
    char queued[32768];
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct timespec))];
    struct msghdr message = {.msg_iov = &(struct iovec){queued, sizeof queued},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    ssize_t size = recvmsg(socket, &message, MSG_PEEK | MSG_DONTWAIT);
    const struct cmsghdr *header = size > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    if (!header || header->cmsg_type != SCM_TIMESTAMPNS || (size_t)size == sizeof queued ||
        !arrival.bytes_received)
        return arrival;

    /* The stamp is on the wall clock. Reading that first makes any delay here err late too. */
    struct timespec stamp, wall;
    memcpy(&stamp, CMSG_DATA(header), sizeof stamp);
    clock_gettime(CLOCK_REALTIME, &wall);
    int64_t age_ns = (wall.tv_sec - stamp.tv_sec) * FAK_NS_PER_S + wall.tv_nsec - stamp.tv_nsec;
    arrival.at_ns = fak_now_ns() - age_ns;
    arrival.reader = age_ns >= 0 ? reader : NULL;
    return arrival;
}

int64_t fak_arrival_time_ns(const struct arrival *arrival, const void *reader)
{
    bool nothing_since =
        arrival->reader == reader && bytes_received(arrival->socket) == arrival->bytes_received;
    return nothing_since ? arrival->at_ns : fak_now_ns();
}
