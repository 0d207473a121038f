/* The physical limit of a client: epoll and read, with no parsing. Prints the median TTFT in ms.
 *
 *     bare-reader PORT STREAMS REQUESTS */
#include <netinet/in.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fakrun/clock.h"
#include "fakrun/file.h"
#include "fakrun/load.h"
#include "fakrun/stats.h"

struct stream {
    int fd;
    int64_t sent_ns; /* 0 once its first token has come */
};

static void ask(struct stream *stream)
{
    static const char request[] =
        "POST /v1/chat/completions HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}";
    stream->sent_ns = fak_now_ns();
    fak_write_all(stream->fd, request, strlen(request));
}

int main(int argc, char **argv)
{
    if (argc != 4 || !fak_reserve_descriptors(0, NULL))
        return fputs("usage: bare-reader PORT STREAMS REQUESTS\n", stderr) >= 0;
    size_t count = strtoul(argv[2], NULL, 10), requests = strtoul(argv[3], NULL, 10), asked = 0,
           answered = 0;
    struct sockaddr_in address = {
        AF_INET, htons((uint16_t)strtoul(argv[1], NULL, 10)), {htonl(INADDR_LOOPBACK)}};
    FAK_AUTO struct stream *streams = fak_alloc(count, sizeof *streams);
    FAK_AUTO double *ttfts_ms = NULL;
    int poller = epoll_create1(0);
    for (; asked < count; asked++) {
        streams[asked].fd = socket(AF_INET, SOCK_STREAM, 0);
        if (connect(streams[asked].fd, (struct sockaddr *)&address, sizeof address) != 0)
            return 1;
        epoll_ctl(poller, EPOLL_CTL_ADD, streams[asked].fd,
                  &(struct epoll_event){EPOLLIN, {&streams[asked]}});
        ask(&streams[asked]);
    }
    for (size_t finished = 0; finished < requests;) {
        struct epoll_event events[256];
        char bytes[65536];
        for (int i = 0, ready = epoll_wait(poller, events, FAK_COUNT(events), -1); i < ready; i++) {
            struct stream *stream = events[i].data.ptr;
            ssize_t size = read(stream->fd, bytes, sizeof bytes);
            if (size < 5)
                return 1;
            if (stream->sent_ns)
                *FAK_PUSH(ttfts_ms, answered) = fak_ms(fak_now_ns() - stream->sent_ns);
            stream->sent_ns = 0;
            bool ended = memcmp(bytes + size - 5, "0\r\n\r\n", 5) == 0;
            finished += ended;
            if (ended && asked++ < requests)
                ask(stream);
        }
    }
    printf("%.4f\n", fak_quantile(ttfts_ms, answered, 0.5));
    fflush(stdout);
    return usleep(200000); /* time for its CPU to be read */
}
