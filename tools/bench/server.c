/* A server of known timing, for measuring clients: a first token 50 ms after the kernel received
 * the request, and the others at a set gap. It notes when each first token really left, so that
 * its own lateness is not charged to the client. With a gap of 0, a reply leaves whole and at once.
 *
 *     server GAP_MS REQUESTS [TOKENS]
 *
 * It prints "READY port", "FIRST" at any first request to the model, "LOAD" at the first of more
 * than one token, and "DONE median_ttft_ms" when that many of those have ended. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "fakrun/clock.h"
#include "fakrun/file.h"
#include "fakrun/load.h"
#include "fakrun/stats.h"
#include "tools/bench/streams.h"

#define TTFT_NS (50 * FAK_NS_PER_MS)

enum {
    METRIC_LINES = 700,
    KEPT_BYTES = 8192, /* of a request; the rest is only counted */
};

struct client {
    int fd;
    char request[KEPT_BYTES + 1];
    size_t received;
    const struct stream *stream; /* NULL between requests */
    int sent;
    int64_t arrived_ns, due_ns;
    STAILQ_ENTRY(client) link;
};

/* Within each queue, every wait is equally long, so each is in order of being due. */
static STAILQ_HEAD(queue, client) prefilling = STAILQ_HEAD_INITIALIZER(prefilling),
                                  decoding = STAILQ_HEAD_INITIALIZER(decoding);
static int64_t gap_ns;
static int tokens = 100;
static size_t wanted, chats, started, finished;
static double *ttfts_ms;

static void send_token(struct client *client)
{
    const struct stream *stream = client->stream;
    bool measured = stream->tokens > 1;
    if (client->sent == 0 && measured)
        *FAK_PUSH(ttfts_ms, started) = fak_ms(fak_now_ns() - client->arrived_ns);
    size_t from = client->sent ? stream->ends[client->sent - 1] : 0;
    client->sent = gap_ns ? client->sent + 1 : stream->tokens;
    fak_write_all(client->fd, stream->bytes.bytes + from, stream->ends[client->sent - 1] - from);
    client->due_ns += gap_ns;
    if (client->sent < stream->tokens) {
        STAILQ_INSERT_TAIL(&decoding, client, link);
        return;
    }
    client->stream = NULL;
    if (measured && ++finished == wanted)
        printf("DONE %.4f\n", fak_quantile(ttfts_ms, started, 0.5));
    if (client->fd < 0)
        free(client);
}

/* About as long as vLLM's page, most of which is histograms. */
static void send_metrics(const struct client *client)
{
    static struct fak_text page;
    for (int line = 0; !page.size || (line && line < METRIC_LINES); line++)
        fak_text_printf(&page, "vllm:%s{engine=\"0\",le=\"%d.0\",model_name=\"m\"} 0.0\n",
                        line ? "e2e_request_latency_seconds_bucket" : "num_requests_waiting", line);
    dprintf(client->fd, "HTTP/1.1 200 OK\r\nContent-Length: %zu\r\n\r\n%s", page.size, page.bytes);
}

static void answer(struct client *client)
{
    static const char models[] =
        "{\"object\":\"list\",\"data\":[{\"id\":\"m\",\"object\":\"model\"}]}";
    if (fak_starts_with(client->request, "GET /rank")) {
        send_metrics(client);
        return;
    }
    client->stream =
        stream_for(client->request, strstr(client->request, "_tokens\":1,") ? 1 : tokens);
    if (!client->stream) {
        dprintf(client->fd,
                "HTTP/1.1 %s\r\nContent-Type: application/json\r\nContent-Length: %zu\r\n\r\n%s",
                fak_starts_with(client->request, "GET") ? "200 OK" : "404 Not Found",
                strlen(models), models);
        return;
    }
    static bool loaded;
    client->sent = 0;
    client->due_ns = client->arrived_ns + (gap_ns ? TTFT_NS : 0);
    STAILQ_INSERT_TAIL(&prefilling, client, link);
    if (chats++ == 0)
        puts("FIRST");
    if (client->stream->tokens > 1 && !loaded)
        loaded = puts("LOAD") >= 0;
}

static int64_t received_at_ns(struct msghdr *message)
{
    struct timespec stamp, wall;
    const struct cmsghdr *header = CMSG_FIRSTHDR(message);
    clock_gettime(CLOCK_REALTIME, &wall);
    memcpy(&stamp, header ? (const void *)CMSG_DATA(header) : &wall, sizeof stamp);
    return fak_now_ns() -
           ((wall.tv_sec - stamp.tv_sec) * FAK_NS_PER_S + wall.tv_nsec - stamp.tv_nsec);
}

static void receive(struct client *client)
{
    static char discarded[1 << 18];
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct timespec))];
    bool keeps = client->received < KEPT_BYTES;
    struct iovec into = {keeps ? client->request + client->received : discarded,
                         keeps ? KEPT_BYTES - client->received : sizeof discarded};
    struct msghdr message = {.msg_iov = &into,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    ssize_t size = recvmsg(client->fd, &message, 0);
    if (size <= 0) {
        fak_close_variable(&client->fd);
        if (!client->stream)
            free(client);
        return;
    }
    client->received += (size_t)size;
    client->request[client->received < KEPT_BYTES ? client->received : KEPT_BYTES] = '\0';
    const char *body = strstr(client->request, "\r\n\r\n"),
               *length = strcasestr(client->request, "content-length:");
    if (!body || client->received < (size_t)(body + 4 - client->request) +
                                        (length ? strtoul(length + 15, NULL, 10) : 0))
        return;
    client->received = 0;
    client->arrived_ns = received_at_ns(&message);
    answer(client);
}

/* Sends all that is due, and returns when the next will be. */
static int64_t send_due(void)
{
    for (int burst = 0;; burst++) {
        struct client *first = STAILQ_FIRST(&prefilling), *later = STAILQ_FIRST(&decoding);
        struct queue *queue =
            first && (!later || first->due_ns <= later->due_ns) ? &prefilling : &decoding;
        struct client *client = STAILQ_FIRST(queue);
        if (!client)
            return fak_deadline_ns(1);
        if (client->due_ns > fak_now_ns() || burst == 256)
            return client->due_ns;
        STAILQ_REMOVE_HEAD(queue, link);
        send_token(client);
    }
}

static int listen_on_loopback(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int on = 1, fd = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(fd, SOL_SOCKET, SO_TIMESTAMPNS, &on, sizeof on);
    if (bind(fd, (struct sockaddr *)&address, sizeof address) != 0 || listen(fd, 4096) != 0 ||
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) != 0)
        return -1;
    printf("READY %d\n", ntohs(address.sin_port));
    return fd;
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    signal(SIGPIPE, SIG_IGN);
    int listener = argc >= 3 && fak_reserve_descriptors(0, NULL) ? listen_on_loopback() : -1;
    int poller = epoll_create1(0);
    if (listener < 0)
        return fputs("usage: server GAP_MS REQUESTS [TOKENS]\n", stderr) >= 0;
    gap_ns = (int64_t)(strtod(argv[1], NULL) * 1e6);
    wanted = strtoul(argv[2], NULL, 10);
    tokens = argc > 3 ? (int)strtol(argv[3], NULL, 10) : tokens;
    epoll_ctl(poller, EPOLL_CTL_ADD, listener, &(struct epoll_event){EPOLLIN, {NULL}});
    for (int64_t end_ns = fak_deadline_ns(900); fak_now_ns() < end_ns;) {
        struct epoll_event events[256];
        struct timeval wait = fak_time_until(send_due());
        int count = epoll_pwait2(poller, events, FAK_COUNT(events),
                                 &(struct timespec){wait.tv_sec, wait.tv_usec * 1000}, NULL);
        for (int i = 0; i < count; i++) {
            struct client *client = events[i].data.ptr;
            if (client) {
                receive(client);
                continue;
            }
            client = fak_alloc(1, sizeof *client);
            client->fd = accept(listener, NULL, NULL);
            epoll_ctl(poller, EPOLL_CTL_ADD, client->fd, &(struct epoll_event){EPOLLIN, {client}});
        }
    }
    return 0;
}
