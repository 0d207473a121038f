#include "sdk/net/arrival.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>

#include "fakrun/clock.h"

/* How far the wall clock is ahead of ours. Reading it first makes any delay here err late. */
static int64_t read_wall_lead(struct wall_watch *watch)
{
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    int64_t now_ns = fak_now_ns(), lead_ns = wall.tv_sec * FAK_NS_PER_S + wall.tv_nsec - now_ns;
    if (llabs(lead_ns - watch->lead_ns) > FAK_NS_PER_MS)
        watch->steady_since_ns = now_ns;
    return watch->lead_ns = lead_ns;
}

void fak_arrival_enable(struct wall_watch *watch, int socket)
{
    read_wall_lead(watch);
    setsockopt(socket, SOL_SOCKET, SO_TIMESTAMPNS, &(int){1}, sizeof(int));
}

static uint64_t bytes_received(int socket)
{
    struct tcp_info info = {0};
    getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return info.tcpi_bytes_received;
}

ssize_t fak_arrival_read(struct wall_watch *watch, int socket, struct iovec into, int flags,
                         int64_t *at_ns)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct timespec))];
    struct msghdr message = {.msg_iov = &into,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    ssize_t size = recvmsg(socket, &message, flags | MSG_DONTWAIT);
    const struct cmsghdr *header = size > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    *at_ns = 0;
    if (!header || header->cmsg_type != SCM_TIMESTAMPNS)
        return size;
    struct timespec stamp;
    memcpy(&stamp, CMSG_DATA(header), sizeof stamp);
    int64_t stamp_ns = stamp.tv_sec * FAK_NS_PER_S + stamp.tv_nsec - read_wall_lead(watch);
    *at_ns = stamp_ns >= watch->steady_since_ns && stamp_ns <= fak_now_ns() ? stamp_ns : 0;
    return size;
}

struct arrival fak_arrival_peek(struct wall_watch *watch, int socket, const void *reader)
{
    struct arrival arrival = {.socket = socket, .bytes_received = bytes_received(socket)};
    char queued[32768];
    ssize_t size = fak_arrival_read(watch, socket, (struct iovec){queued, sizeof queued}, MSG_PEEK,
                                    &arrival.at_ns);
    bool saw_all = (size_t)size < sizeof queued && arrival.bytes_received;
    arrival.reader = saw_all && arrival.at_ns ? reader : NULL;
    return arrival;
}

int64_t fak_arrival_time_ns(const struct arrival *arrival, const void *reader)
{
    bool nothing_since =
        arrival->reader == reader && bytes_received(arrival->socket) == arrival->bytes_received;
    return nothing_since ? arrival->at_ns : fak_now_ns();
}
