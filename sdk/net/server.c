#include "fakrun/server.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <event2/http_struct.h>
#include <event2/listener.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fakrun/clock.h"
#include "fakrun/file.h"

enum {
    MAX_HEADER_BYTES = 64 << 10,
    BACKED_UP_BYTES = 256 << 10,
    PIPELINED_BYTES = 64 << 10,
    LIBEVENT_READ_BYTES = 4096,
};

struct fak_server {
    struct evhttp *http;
    fak_handler *handler;
    void *context;
    char *url;
    struct event_base *loop;
    struct timeval idle; /* zero for no limit */
};

struct exchange {
    struct fak_exchange shown; /* first, so that the two pointers convert */
    struct evhttp_request *request;
    struct evhttp_connection *connection;
    struct bufferevent *socket;
    const struct timeval *idle; /* or NULL */
    bool begun, cutting;
};

static const struct {
    enum evhttp_cmd_type type;
    const char *name;
} methods[] = {
    {EVHTTP_REQ_GET, "GET"},     {EVHTTP_REQ_POST, "POST"},     {EVHTTP_REQ_HEAD, "HEAD"},
    {EVHTTP_REQ_PUT, "PUT"},     {EVHTTP_REQ_DELETE, "DELETE"}, {EVHTTP_REQ_OPTIONS, "OPTIONS"},
    {EVHTTP_REQ_PATCH, "PATCH"},
};

static size_t unwritten_bytes(const struct exchange *exchange)
{
    return evbuffer_get_length(bufferevent_get_output(exchange->socket));
}

/* A client's silence counts again only once it has been given the whole reply. */
static void await_next(struct evhttp_request *request, void *idle)
{
    bufferevent_set_timeouts(
        evhttp_connection_get_bufferevent(evhttp_request_get_connection(request)), idle, idle);
}

static struct evhttp_request *release(struct exchange *exchange)
{
    struct evhttp_request *request = exchange->request;
    evhttp_connection_set_closecb(exchange->connection, NULL, NULL);
    bufferevent_setwatermark(exchange->socket, EV_READ, 0, 0);
    if (exchange->idle)
        evhttp_request_set_on_complete_cb(request, await_next, (void *)exchange->idle);
    free((char *)exchange->shown.path);
    free(exchange);
    return request;
}

static void connection_closed(struct evhttp_connection *connection, void *context)
{
    struct exchange *exchange = context;
    if (exchange->shown.on_gone)
        exchange->shown.on_gone(exchange->shown.context);
    struct evhttp_request *request = release(exchange);
    if (!evhttp_request_get_connection(request)) /* libevent has handed it to us */
        evhttp_request_free(request);
}

/* libevent stops reading while a request is held, and so misses a client that leaves. Reading
 * resumes without its read callback, which would end the process on a pipelined request. */
static void watch_for_close(struct exchange *exchange)
{
    bufferevent_data_cb on_write;
    bufferevent_event_cb on_event;
    void *argument;
    struct bufferevent *socket = exchange->socket;
    bufferevent_getcb(socket, NULL, &on_write, &on_event, &argument);
    bufferevent_setcb(socket, NULL, on_write, on_event, argument);
    bufferevent_setwatermark(socket, EV_READ, 0, PIPELINED_BYTES);
    if (exchange->idle)
        bufferevent_set_timeouts(socket, NULL, exchange->idle);
    bufferevent_enable(socket, EV_READ);
    evhttp_connection_set_closecb(exchange->connection, connection_closed, exchange);
}

static char *plain_path(struct evhttp_request *request)
{
    const char *sent = evhttp_request_get_uri(request);
    FAK_AUTO char *encoded = fak_copy_bytes(sent, strcspn(sent, "?#"));
    FAK_AUTO char *decoded = evhttp_uridecode(encoded, 0, NULL);
    struct fak_text path = {0};
    for (char *rest = decoded, *segment; (segment = strsep(&rest, "/"));) {
        if (fak_equal(segment, "..") && path.size)
            fak_text_cut(&path, (size_t)(strrchr(path.bytes, '/') - path.bytes));
        else if (*segment && !fak_equal(segment, ".") && !fak_equal(segment, ".."))
            fak_text_printf(&path, "/%s", segment);
    }
    return fak_text_take(&path);
}

static void accept_request(struct evhttp_request *request, void *context)
{
    struct fak_server *server = context;
    struct evbuffer *input = evhttp_request_get_input_buffer(request);
    struct exchange *exchange = fak_alloc(1, sizeof *exchange);
    exchange->request = request;
    exchange->idle = timerisset(&server->idle) ? &server->idle : NULL;
    exchange->connection = evhttp_request_get_connection(request);
    exchange->socket = evhttp_connection_get_bufferevent(exchange->connection);
    exchange->shown = (struct fak_exchange){
        .target = evhttp_request_get_uri(request),
        .path = plain_path(request),
        .headers = evhttp_request_get_input_headers(request),
        .body_size = evbuffer_get_length(input),
    };
    evbuffer_add(input, "", 1);
    exchange->shown.body = (const char *)evbuffer_pullup(input, -1);
    for (size_t i = 0; i < FAK_COUNT(methods); i++)
        if (methods[i].type == evhttp_request_get_command(request))
            exchange->shown.method = methods[i].name;
    watch_for_close(exchange);
    server->handler(server->context, &exchange->shown);
}

/* libevent 2.1 reads 4 KiB in a turn of its loop. After so much, this takes the rest that has come.
 */
static void read_on(struct evbuffer *input, const struct evbuffer_cb_info *change, void *socket)
{
    size_t held_at = 0;
    int waiting = 0, fd = bufferevent_getfd(socket);
    struct evbuffer_iovec room;
    if (change->n_added != LIBEVENT_READ_BYTES ||
        bufferevent_getwatermark(socket, EV_READ, NULL, &held_at) != 0 || held_at ||
        ioctl(fd, FIONREAD, &waiting) != 0 || waiting <= LIBEVENT_READ_BYTES ||
        evbuffer_reserve_space(input, waiting + 1, &room, 1) != 1)
        return;
    ssize_t size = read(fd, room.iov_base, (size_t)waiting);
    room.iov_len = size > 0 ? (size_t)size : 0;
    evbuffer_commit_space(input, &room, 1);
}

static struct bufferevent *new_socket(struct event_base *loop, void *unused)
{
    struct bufferevent *socket = bufferevent_socket_new(loop, -1, 0);
    if (socket) {
        evbuffer_add_cb(bufferevent_get_input(socket), read_on, socket);
        bufferevent_set_max_single_write(socket, BACKED_UP_BYTES);
    }
    return socket;
}

static struct addrinfo *resolve(const char *address, char **error)
{
    const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : address;
    size_t bracket = *address == '[' && colon && colon[-1] == ']';
    FAK_AUTO char *host =
        fak_copy_bytes(address + bracket, colon ? (size_t)(colon - address) - 2 * bracket : 0);
    struct addrinfo wanted = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
    bool is_port = *port && !port[strspn(port, "0123456789")] && strtol(port, NULL, 10) <= 65535;
    const char *name = !*host || fak_equal(host, "localhost") ? "127.0.0.1" : host;
    if (is_port && getaddrinfo(name, port, &wanted, &found) == 0)
        return found;
    fak_fail(error, "\"%s\" is no address to listen on; write HOST:PORT, such as 127.0.0.1:8000",
             address);
    return NULL;
}

static int listen_on(const char *address, char **error)
{
    struct addrinfo *found = resolve(address, error);
    if (!found)
        return -1;
    int on = 1, fd = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on); /* accepted sockets inherit it */
    if (fd < 0 || bind(fd, found->ai_addr, found->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0) {
        fak_fail(error, "can't listen on %s: %s; choose another address", address, strerror(errno));
        fak_close_variable(&fd);
    }
    freeaddrinfo(found);
    return fd;
}

static char *url_of(int fd)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    getsockname(fd, (struct sockaddr *)&address, &size);
    getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    return fak_format(address.ss_family == AF_INET6 ? "http://[%s]:%s" : "http://%s:%s", host,
                      port);
}

static int spare_fd = -1;

/* Out of descriptors, libevent would spin on the waiting client. The spare one turns it away. */
static void turn_away(struct evconnlistener *listener, void *http)
{
    fak_close_variable(&spare_fd);
    int client = accept4(evconnlistener_get_fd(listener), NULL, NULL, SOCK_CLOEXEC);
    fak_close_variable(&client);
    spare_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
}

struct fak_server *fak_server_new(struct event_base *loop, const char *address,
                                  fak_handler *handler, void *context, char **error)
{
    int fd = listen_on(address, error);
    if (fd < 0)
        return NULL;
    struct fak_server *server = fak_alloc(1, sizeof *server);
    *server = (struct fak_server){evhttp_new(loop), handler, context, url_of(fd), loop};
    unsigned allowed = 0;
    for (size_t i = 0; i < FAK_COUNT(methods); i++)
        allowed |= methods[i].type;
    evhttp_set_allowed_methods(server->http, (ev_uint16_t)allowed);
    evhttp_set_max_body_size(server->http, FAK_SERVER_MAX_BODY_BYTES);
    evhttp_set_max_headers_size(server->http, MAX_HEADER_BYTES);
    evhttp_set_default_content_type(server->http, NULL);
    evhttp_set_bevcb(server->http, new_socket, NULL);
    evhttp_set_gencb(server->http, accept_request, server);
    struct evhttp_bound_socket *bound = evhttp_accept_socket_with_handle(server->http, fd);
    if (bound)
        evconnlistener_set_error_cb(evhttp_bound_socket_get_listener(bound), turn_away);
    if (spare_fd < 0)
        spare_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return server;
}

void fak_server_limit(struct fak_server *server, size_t body_bytes, double idle_s)
{
    server->idle = fak_time_until(fak_deadline_ns(idle_s));
    evhttp_set_max_body_size(server->http, (ev_ssize_t)body_bytes);
    evhttp_set_timeout_tv(server->http, &server->idle);
}

const char *fak_server_url(const struct fak_server *server)
{
    return server->url;
}

void fak_server_free(struct fak_server *server)
{
    if (!server)
        return;
    evhttp_free(server->http);
    free(server->url);
    free(server);
}

static void stop_loop(evutil_socket_t signal, short what, void *loop)
{
    event_base_loopbreak(loop);
}

bool fak_serve(struct event_base *loop, const char *name, const char *address, fak_handler *handler,
               void *context, char **error)
{
    struct fak_server *server = fak_server_new(loop, address, handler, context, error);
    if (!server)
        return false;
    fak_server_run(server, name);
    return true;
}

void fak_server_run(struct fak_server *server, const char *name)
{
    struct event_base *loop = server->loop;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    struct event *interrupt = evsignal_new(loop, SIGINT, stop_loop, loop);
    struct event *terminate = evsignal_new(loop, SIGTERM, stop_loop, loop);
    event_add(interrupt, NULL);
    event_add(terminate, NULL);
    printf("%s: listening on %s\n", name, server->url);
    fflush(stdout);
    event_base_dispatch(loop);
    fak_server_free(server);
    event_free(interrupt);
    event_free(terminate);
}

static struct evkeyvalq *output_headers(struct fak_exchange *shown)
{
    return evhttp_request_get_output_headers(((struct exchange *)shown)->request);
}

const char *fak_exchange_header(const struct fak_exchange *exchange, const char *name)
{
    return evhttp_find_header(exchange->headers, name);
}

void fak_exchange_add_header(struct fak_exchange *exchange, const char *name, const char *value)
{
    evhttp_add_header(output_headers(exchange), name, value);
}

void fak_exchange_clear_headers(struct fak_exchange *exchange)
{
    evhttp_clear_headers(output_headers(exchange));
}

/* Ahead of the loop's next turn, which still finds what is left and any error. */
static void write_now(struct bufferevent *socket)
{
    struct evbuffer *output = bufferevent_get_output(socket);
    evbuffer_unfreeze(output, 1);
    evbuffer_write(output, bufferevent_getfd(socket));
    evbuffer_freeze(output, 1);
}

void fak_exchange_reply(struct fak_exchange *exchange, int status, const char *body, size_t size)
{
    bool wants_body = !fak_equal(exchange->method, "HEAD");
    struct bufferevent *socket = ((struct exchange *)exchange)->socket;
    struct evhttp_request *request = release((struct exchange *)exchange);
    evbuffer_add(evhttp_request_get_output_buffer(request), body, wants_body ? size : 0);
    evhttp_send_reply(request, status, NULL, NULL);
    write_now(socket);
}

void fak_exchange_json(struct fak_exchange *exchange, int status, cJSON *json)
{
    FAK_AUTO char *text = fak_json_compact(json);
    cJSON_Delete(json);
    fak_exchange_add_header(exchange, "Content-Type", "application/json");
    fak_exchange_reply(exchange, status, text, strlen(text));
}

void fak_exchange_error(struct fak_exchange *exchange, int status, const char *code,
                        const char *format, ...)
{
    FAK_FORMATTED(message, format);
    fak_exchange_json(exchange, status,
                      fak_json("{error: {message: %s, type: %s, param: null, code: %s}}", message,
                               status < 500 ? "invalid_request_error" : "server_error", code));
}

void fak_exchange_begin(struct fak_exchange *shown, int status)
{
    struct evhttp_request *request = ((struct exchange *)shown)->request;
    /* HTTP/1.0 has no chunks: to keep its connection, libevent would announce an empty body. */
    if (request->major == 1 && request->minor == 0)
        evhttp_remove_header(evhttp_request_get_input_headers(request), "Connection");
    evhttp_send_reply_start(request, status, NULL);
}

static void drop_connection(struct exchange *exchange)
{
    struct evhttp_connection *connection = exchange->connection;
    release(exchange);
    evhttp_connection_free(connection);
}

static void drained(struct evhttp_connection *connection, void *context)
{
    struct exchange *exchange = context;
    if (exchange->cutting)
        drop_connection(exchange);
    else if (exchange->shown.on_drained)
        exchange->shown.on_drained(exchange->shown.context);
}

void fak_exchange_send(struct fak_exchange *shown, const char *bytes, size_t size)
{
    struct exchange *exchange = (struct exchange *)shown;
    if (!size)
        return;
    struct evbuffer *piece = evbuffer_new();
    evbuffer_add(piece, bytes, size);
    evhttp_send_reply_chunk_with_cb(exchange->request, piece, drained, exchange);
    evbuffer_free(piece);
    exchange->begun = true;
}

bool fak_exchange_is_backed_up(const struct fak_exchange *exchange)
{
    return unwritten_bytes((const struct exchange *)exchange) > BACKED_UP_BYTES;
}

void fak_exchange_end(struct fak_exchange *exchange)
{
    struct bufferevent *socket = ((struct exchange *)exchange)->socket;
    bool stays = unwritten_bytes((struct exchange *)exchange); /* else this may free the socket */
    evhttp_send_reply_end(release((struct exchange *)exchange));
    if (stays)
        write_now(socket);
}

void fak_exchange_cut(struct fak_exchange *shown)
{
    struct exchange *exchange = (struct exchange *)shown;
    exchange->cutting = true;
    shown->on_gone = NULL;
    if (!exchange->begun || !unwritten_bytes(exchange))
        drop_connection(exchange);
}
