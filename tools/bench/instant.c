/* A chat server that takes no time, for measuring gateways. It reads a request without parsing it,
 * and answers with 4 tokens, a tool call, or 200 chunks in a write each. It prints "READY port".
 * With an argument, the chunks are that many microseconds apart. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fakrun/clock.h"
#include "fakrun/file.h"
#include "fakrun/simulated.h"

#define HEAD "HTTP/1.1 200 OK\r\n" FAK_SIMULATED_HEADER ": 1\r\nContent-Type: "
#define OPENING "{\"id\":\"c\",\"created\":1,\"model\":\"m\",\"choices\":[{\"index\":0,"
#define USAGE(tokens)                                                                              \
    "\"usage\":{\"prompt_tokens\":1,\"completion_tokens\":" tokens ",\"total_tokens\":0}}"

enum {
    CHUNKS = 200,
    MOST_BYTES = 1 << 20,
};

static int64_t gap_ns;

static void send_json(int fd, const char *body)
{
    dprintf(fd, HEAD "application/json\r\nContent-Length: %zu\r\n\r\n%s", strlen(body), body);
}

static void send_stream(int fd)
{
    static const char word[] =
        "data: " OPENING "\"delta\":{\"content\":\" word\"},\"finish_reason\":null}]}\n\n",
                      last[] =
                          "data: " OPENING "\"delta\":{},\"finish_reason\":\"length\"}]," USAGE(
                              "200") "\n\ndata: [DONE]\n\n";
    FAK_AUTO char *chunk = fak_format("%zx\r\n%s\r\n", strlen(word), word);
    dprintf(fd, HEAD "text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n");
    char *letter = strstr(chunk, "word");
    int64_t due_ns = fak_now_ns();
    for (int i = 0; i < CHUNKS; i++) {
        for (due_ns += gap_ns; fak_now_ns() < due_ns;)
            continue;                   /* a sleep would end too unevenly */
        *letter = (char)('a' + i % 26); /* LiteLLM ends a stream that repeats itself */
        fak_write_all(fd, chunk, strlen(chunk));
    }
    dprintf(fd, "%zx\r\n%s\r\n0\r\n\r\n", strlen(last), last);
}

static void answer(int fd, const char *request, const char *body, size_t size)
{
    bool is_short = size < 4096;
    if (!fak_starts_with(request, "POST"))
        send_json(fd, "{\"object\":\"list\",\"data\":[{\"id\":\"m\",\"object\":\"model\"}]}");
    else if (is_short && strstr(body, "include_usage"))
        send_stream(fd);
    else if (is_short && strstr(body, "tool_choice"))
        send_json(fd, OPENING "\"message\":{\"role\":\"assistant\",\"tool_calls\":[{\"id\":\"a\","
                              "\"type\":\"function\","
                              "\"function\":{\"name\":\"bash\",\"arguments\":\"{\\\"command\\\":"
                              "\\\"ls\\\"}\"}}]},\"finish_reason\":\"tool_calls\"}]," USAGE("4"));
    else
        send_json(fd, OPENING "\"message\":{\"role\":\"assistant\",\"content\":\"one two three "
                              "four\"},\"finish_reason\":\"length\"}]," USAGE("4"));
}

static void *attend(void *socket)
{
    FAK_AUTO_FD int fd = *(int *)socket;
    FAK_AUTO char *request = fak_alloc(MOST_BYTES + 1, 1);
    free(socket);
    size_t size = 0;
    for (ssize_t got; (got = read(fd, request + size, MOST_BYTES - size)) > 0;) {
        request[size += (size_t)got] = '\0';
        const char *body = strstr(request, "\r\n\r\n"),
                   *length = fak_starts_with(request, "POST")
                                 ? strcasestr(request, "content-length:")
                                 : NULL;
        size_t body_size = length ? strtoul(strchr(length, ':') + 1, NULL, 10) : 0;
        if (body && size >= (size_t)(body + 4 - request) + body_size) {
            answer(fd, request, body, body_size);
            size = 0;
        }
    }
    return NULL;
}

int main(int argc, char **argv)
{
    gap_ns = argc > 1 ? 1000 * strtol(argv[1], NULL, 10) : 0;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int on = 1, listener = socket(AF_INET, SOCK_STREAM, 0);
    signal(SIGPIPE, SIG_IGN);
    setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, SOMAXCONN) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}) != 0)
        return 1;
    dprintf(STDOUT_FILENO, "READY %d\n", ntohs(address.sin_port));
    for (;;) {
        pthread_t thread;
        int *client = fak_alloc(1, sizeof *client);
        *client = accept(listener, NULL, NULL);
        if (pthread_create(&thread, NULL, attend, client) == 0)
            pthread_detach(thread);
    }
}
