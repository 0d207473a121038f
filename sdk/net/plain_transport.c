/* A transfer of plain HTTP/1.1, from taking a connection to giving it back. */
#include <errno.h>
#include <event2/event.h>
#include <event2/event_struct.h>

#include "fakrun/clock.h"
#include "sdk/net/loop.h"
#include "sdk/net/request.h"
#include "sdk/net/response.h"
#include "sdk/net/transport.h"

enum {
    READ_BYTES = 64 << 10
};

struct plain_transfer {
    struct fak_transfer common;
    struct response response;
    struct event reader;
    bool has_received, is_reused, closes_after;
    int sends;
    struct fak_text held; /* what had been read when it was paused */

    struct origin *origin;
    struct fak_transfer *connecting;
    int new_socket;
    struct connection *connection;
    struct outgoing outgoing;
    struct event writer, timer;
    int64_t deadline_ns;
};

static void drop_connection(struct plain_transfer *transfer, bool keeps)
{
    if (!transfer->connection)
        return;
    event_del(&transfer->reader);
    event_del(&transfer->writer);
    if (keeps)
        fak_connection_keep(transfer->origin, FAK_TAKE(transfer->connection));
    else
        fak_connection_close(FAK_TAKE(transfer->connection));
}

static void cancel(struct fak_transfer *common)
{
    struct plain_transfer *transfer = (struct plain_transfer *)common;
    if (transfer->connecting)
        fak_transfer_cancel(transfer->connecting);
    drop_connection(transfer, false);
    event_del(&transfer->timer);
    fak_text_free(&transfer->held);
    fak_text_free(&transfer->response.line);
    fak_text_free(&transfer->outgoing.head);
    free(transfer);
}

static void finish(struct plain_transfer *transfer, enum fak_outcome outcome, const char *detail)
{
    struct connection used = transfer->connection ? *transfer->connection : (struct connection){0};
    struct fak_http_end end = {
        .outcome = outcome,
        .detail = detail,
        .at_ns = fak_now_ns(),
        .retries = transfer->sends > 1,
        .reused_connection = transfer->is_reused,
        .peer_address = used.peer_address,
        .peer_port = used.peer_port,
    };
    drop_connection(transfer, outcome == FAK_OK && transfer->response.keeps_connection &&
                                  !transfer->closes_after &&
                                  transfer->outgoing.piece == transfer->outgoing.count);
    transfer->common.request.on_end(transfer->common.request.context, &end);
    cancel(&transfer->common);
}

static void consume(struct plain_transfer *transfer, const char *bytes, size_t size, int64_t at_ns)
{
    struct response *response = &transfer->response;
    size_t taken = 0;
    while (taken < size && response->state < RESPONSE_COMPLETE && !transfer->common.paused)
        taken += fak_response_read(response, bytes + taken, size - taken, at_ns);
    if (response->state == RESPONSE_FAILED) {
        finish(transfer, FAK_TRUNCATED, response->problem);
    } else if (response->state == RESPONSE_COMPLETE) {
        transfer->closes_after |= taken < size;
        finish(transfer, FAK_OK, "");
    } else if (taken < size) {
        fak_text_add(&transfer->held, bytes + taken, size - taken);
    }
}

static void connect_anew(struct plain_transfer *transfer);

/* `error` is 0 if the server closed it in order. */
static void connection_ended(struct plain_transfer *transfer, int error)
{
    if (!transfer->has_received && transfer->is_reused && !transfer->common.request.sent_once) {
        drop_connection(transfer, false);
        connect_anew(transfer);
    } else if (!transfer->has_received) {
        finish(transfer, FAK_TRUNCATED,
               transfer->sends > 1 ? CLOSED_UNANSWERED_TWICE : CLOSED_UNANSWERED);
    } else if (!error && transfer->response.state == UNTIL_CLOSE) {
        finish(transfer, FAK_OK, "");
    } else {
        finish(transfer, FAK_TRUNCATED,
               error ? strerror(error) : "the server closed the connection before its reply ended");
    }
}

static void socket_is_readable(evutil_socket_t socket, short what, void *context)
{
    struct plain_transfer *transfer = context;
    if (transfer->common.paused) {
        event_del(&transfer->reader);
        return;
    }
    char bytes[READ_BYTES];
    int64_t at_ns = 0;
    ssize_t size = transfer->common.uses_kernel_time
                       ? fak_arrival_read(&transfer->common.http->wall, socket,
                                          (struct iovec){bytes, sizeof bytes}, 0, &at_ns)
                       : recv(socket, bytes, sizeof bytes, MSG_DONTWAIT);
    if (size > 0) {
        transfer->has_received = true;
        consume(transfer, bytes, (size_t)size, at_ns ? at_ns : fak_now_ns());
    } else if (size == 0 || errno != EAGAIN) {
        connection_ended(transfer, size ? errno : 0);
    }
}

static void socket_is_writable(evutil_socket_t socket, short what, void *context)
{
    struct plain_transfer *transfer = context;
    if (!fak_outgoing_write(&transfer->outgoing, socket))
        event_add(&transfer->writer, NULL);
}

static void send_on(struct plain_transfer *transfer, struct connection *connection)
{
    const struct fak_http_request *request = &transfer->common.request;
    struct fak_http *http = transfer->common.http;
    int socket = connection->socket;
    transfer->connection = connection;
    transfer->outgoing.piece = transfer->outgoing.offset = 0;
    if (transfer->common.uses_kernel_time && !connection->has_timestamps)
        fak_arrival_enable(&http->wall, socket);
    connection->has_timestamps |= transfer->common.uses_kernel_time;
    event_assign(&transfer->reader, http->loop, socket, EV_READ | EV_PERSIST, socket_is_readable,
                 transfer);
    event_assign(&transfer->writer, http->loop, socket, EV_WRITE, socket_is_writable, transfer);
    event_add(&transfer->reader, NULL);
    if (++transfer->sends == 1 && request->on_send)
        request->on_send(request->context, fak_now_ns());
    socket_is_writable(socket, EV_WRITE, transfer);
}

static void connected(void *context, const struct fak_http_end *end)
{
    struct plain_transfer *transfer = context;
    transfer->connecting = NULL;
    if (end->outcome == FAK_OK)
        send_on(transfer, fak_connection_new(transfer->new_socket));
    else
        finish(transfer,
               end->outcome == FAK_UNREACHABLE && transfer->sends ? FAK_TRUNCATED : end->outcome,
               end->detail);
}

static void connect_anew(struct plain_transfer *transfer)
{
    struct fak_http_request request = {
        .url = transfer->origin->url, .context = transfer, .on_end = connected};
    transfer->is_reused = false;
    transfer->connecting = fak_curl_connect(transfer->common.http, &request, &transfer->new_socket);
    transfer->connecting->uses_kernel_time = transfer->common.uses_kernel_time;
}

static void time_out(struct fak_transfer *common)
{
    struct plain_transfer *transfer = (struct plain_transfer *)common;
    finish(transfer, FAK_TIMEOUT,
           !transfer->sends         ? "it timed out while connecting"
           : transfer->has_received ? "it timed out before the reply ended"
                                    : "it timed out with no reply");
}

static void timer_is_due(evutil_socket_t unused, short what, void *context)
{
    struct plain_transfer *transfer = context;
    if (!fak_timer_awaits(&transfer->timer, transfer->deadline_ns))
        time_out(&transfer->common);
}

static void begin(evutil_socket_t unused, short what, void *context)
{
    struct plain_transfer *transfer = context;
    const struct fak_http_request *request = &transfer->common.request;
    evtimer_assign(&transfer->timer, transfer->common.http->loop, timer_is_due, transfer);
    transfer->deadline_ns = fak_deadline_ns(request->timeout_s);
    if (request->timeout_s > 0 && !fak_timer_awaits(&transfer->timer, transfer->deadline_ns))
        event_active(&transfer->timer, EV_TIMEOUT, 0);
    struct connection *kept = fak_connection_take(
        transfer->origin, request->sent_once ? CAUTIOUS_IDLE_S : LONGEST_IDLE_S);
    transfer->is_reused = kept;
    if (kept)
        send_on(transfer, kept);
    else
        connect_anew(transfer);
}

static void resume(struct fak_transfer *common)
{
    struct plain_transfer *transfer = (struct plain_transfer *)common;
    FAK_AUTO_TEXT struct fak_text held = transfer->held;
    transfer->held = (struct fak_text){0};
    if (transfer->connection)
        event_add(&transfer->reader, NULL);
    consume(transfer, fak_text_string(&held), held.size, fak_now_ns());
}

static void close_after(struct fak_transfer *common)
{
    ((struct plain_transfer *)common)->closes_after = true;
}

struct fak_transfer *fak_plain_start(struct fak_http *http, const struct fak_http_request *request)
{
    static const struct transport transport = {resume, time_out, cancel, close_after};
    size_t origin_size = fak_plain_origin_size(request);
    if (!origin_size)
        return NULL;
    struct plain_transfer *transfer = fak_alloc(1, sizeof *transfer);
    transfer->common = (struct fak_transfer){&transport, http, *request};
    transfer->response =
        (struct response){&transfer->common.request, fak_equal(request->method, "HEAD")};
    transfer->origin = fak_origin_of(&http->origins, request->url, origin_size);
    transfer->outgoing = fak_outgoing_of(request, origin_size);
    /* No callback runs before the caller has the transfer. This one is within the loop's turn. */
    evtimer_assign(&transfer->timer, http->loop, begin, transfer);
    event_active(&transfer->timer, EV_TIMEOUT, 0);
    return &transfer->common;
}
