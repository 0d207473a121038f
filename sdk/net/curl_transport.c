/* Transfers by libcurl's multi-socket interface, on a libevent loop. */
#include <curl/curl.h>
#include <errno.h>
#include <event2/event.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fakrun/clock.h"
#include "sdk/net/loop.h"
#include "sdk/net/transport.h"
#include "sdk/net/upload.h"

struct curl_client {
    struct fak_http *http;
    CURLM *multi;
    struct event *timer;
    int64_t due_ns;
    curl_socket_t handed_over;
    CURL *spare;            /* resetting a handle costs less than making one */
    bool needs_ca_folder;   /* a server was not trusted by the system's bundle alone */
    struct arrival arrival; /* of the socket that is being read */
};

struct watcher {
    struct curl_client *curl;
    struct event *event;
    struct curl_transfer *transfer; /* NULL once it has ended: libcurl 8 watches on, to close TLS */
};

struct curl_transfer {
    struct fak_transfer common;
    struct curl_client *curl;
    CURL *easy;
    struct curl_slist *headers;
    struct watcher *watcher; /* its latest, the only one that points back */
    int *wanted_socket;      /* if it only connects */
    int sends, status, socket_errno;
    unsigned families; /* a bit for each address family that was tried */
    bool past_headers, stopped, spares_ca_folder;
    struct upload upload;
    char error[CURL_ERROR_SIZE];
};

static enum fak_outcome outcome_of(const struct curl_transfer *transfer, CURLcode code)
{
    long os_errno = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_OS_ERRNO, &os_errno);
    if (code == CURLE_OK)
        return FAK_OK;
    /* With IPv6 switched off, that error is also what ::1 gives after 127.0.0.1 has refused. */
    bool lacks_ports = os_errno == EADDRNOTAVAIL && !transfer->sends &&
                       __builtin_popcount(transfer->families) == 1;
    if (transfer->socket_errno || lacks_ports || code == CURLE_OUT_OF_MEMORY)
        return FAK_CLIENT_ERROR;
    if (code == CURLE_OPERATION_TIMEDOUT)
        return FAK_TIMEOUT;
    return transfer->sends ? FAK_TRUNCATED : FAK_UNREACHABLE;
}

static int close_unless_handed_over(void *context, curl_socket_t socket)
{
    return socket == ((struct curl_client *)context)->handed_over ? 0 : close(socket);
}

/* libcurl lets go of a connect-only socket as its transfer is removed. A duplicate would not do:
 * epoll would go on reporting the original. */
static void hand_over_socket(struct curl_transfer *transfer)
{
    struct curl_client *curl = transfer->curl;
    struct fak_http_request request = transfer->common.request;
    curl_easy_getinfo(transfer->easy, CURLINFO_ACTIVESOCKET, &curl->handed_over);
    *transfer->wanted_socket = curl->handed_over;
    fak_transfer_cancel(&transfer->common);
    curl->handed_over = CURL_SOCKET_BAD;
    request.on_end(request.context, &(struct fak_http_end){FAK_OK});
}

static void finish(struct curl_transfer *transfer, CURLcode code)
{
    if (code == CURLE_OK && !transfer->past_headers) /* libcurl accepts a close among them */
        code = CURLE_PARTIAL_FILE;
    struct fak_http_end end = {
        .outcome = outcome_of(transfer, code),
        .detail = fak_or(transfer->error, curl_easy_strerror(code)),
        .at_ns = fak_now_ns(),
        .retries = transfer->sends > 1,
    };
    if (transfer->socket_errno)
        end.detail = strerror(transfer->socket_errno);
    else if (code == CURLE_ABORTED_BY_CALLBACK)
        end.detail =
            transfer->common.request.sent_once ? CLOSED_UNANSWERED : CLOSED_UNANSWERED_TWICE;
    long connections = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_NUM_CONNECTS, &connections);
    curl_easy_getinfo(transfer->easy, CURLINFO_PRIMARY_IP, &end.peer_address);
    curl_easy_getinfo(transfer->easy, CURLINFO_PRIMARY_PORT, &end.peer_port);
    end.reused_connection = transfer->sends && !connections;
    end.peer_address = transfer->sends ? fak_or(end.peer_address, "") : "";
    transfer->common.request.on_end(transfer->common.request.context, &end);
    fak_transfer_cancel(&transfer->common);
}

static void retry_with_ca_folder(struct curl_transfer *transfer)
{
    const char *folder = NULL;
    transfer->spares_ca_folder = false;
    transfer->curl->needs_ca_folder = true;
    curl_multi_remove_handle(transfer->curl->multi, transfer->easy);
    curl_easy_getinfo(transfer->easy, CURLINFO_CAPATH, &folder);
    curl_easy_setopt(transfer->easy, CURLOPT_CAPATH, folder);
    curl_multi_add_handle(transfer->curl->multi, transfer->easy);
}

static void drive(struct curl_client *curl, curl_socket_t socket, int readiness)
{
    int running, queued;
    curl_multi_socket_action(curl->multi, socket, readiness, &running);
    for (CURLMsg *message; (message = curl_multi_info_read(curl->multi, &queued));) {
        struct curl_transfer *transfer = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        if (message->data.result == CURLE_PEER_FAILED_VERIFICATION && transfer->spares_ca_folder)
            retry_with_ca_folder(transfer);
        else if (message->data.result == CURLE_OK && transfer->wanted_socket)
            hand_over_socket(transfer);
        else
            finish(transfer, message->data.result);
    }
}

static void socket_is_ready(evutil_socket_t socket, short what, void *context)
{
    struct watcher *watcher = context;
    struct curl_client *curl = watcher->curl;
    if (what & EV_READ && watcher->transfer && watcher->transfer->common.uses_kernel_time)
        curl->arrival = fak_arrival_peek(&curl->http->wall, socket, watcher->transfer);
    drive(curl, socket,
          (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0));
    curl->arrival.reader = NULL;
}

static void timer_is_due(evutil_socket_t unused, short what, void *context)
{
    struct curl_client *curl = context;
    if (!fak_timer_awaits(curl->timer, curl->due_ns))
        drive(curl, CURL_SOCKET_TIMEOUT, 0);
}

static void unpair(struct curl_transfer *transfer)
{
    if (transfer && transfer->watcher)
        FAK_TAKE(transfer->watcher)->transfer = NULL;
}

static int watch_socket(CURL *easy, curl_socket_t socket, int wanted, void *context, void *old)
{
    struct curl_client *curl = context;
    struct watcher *watcher = NULL;
    if (old) {
        unpair(((struct watcher *)old)->transfer);
        event_free(((struct watcher *)old)->event);
    }
    free(old);
    if (wanted != CURL_POLL_REMOVE) {
        int what = (wanted & CURL_POLL_IN ? EV_READ : 0) | (wanted & CURL_POLL_OUT ? EV_WRITE : 0);
        watcher = fak_alloc(1, sizeof *watcher);
        watcher->curl = curl;
        watcher->event = event_new(curl->http->loop, socket, (short)(what | EV_PERSIST),
                                   socket_is_ready, watcher);
        curl_easy_getinfo(easy, CURLINFO_PRIVATE, &watcher->transfer);
        unpair(watcher->transfer);
        if (watcher->transfer)
            watcher->transfer->watcher = watcher;
        event_add(watcher->event, NULL);
    }
    curl_multi_assign(curl->multi, socket, watcher);
    return 0;
}

static int set_timer(CURLM *multi, long ms, void *context)
{
    struct curl_client *curl = context;
    curl->due_ns = fak_now_ns() + ms * FAK_NS_PER_MS;
    if (ms < 0)
        evtimer_del(curl->timer);
    else if (!fak_timer_awaits(curl->timer, curl->due_ns))
        event_active(curl->timer, EV_TIMEOUT, 0); /* a new request waits for no poll */
    return 0;
}

struct curl_client *fak_curl_new(struct fak_http *http)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
    struct curl_client *curl = fak_alloc(1, sizeof *curl);
    curl->http = http;
    curl->handed_over = CURL_SOCKET_BAD;
    curl->timer = evtimer_new(http->loop, timer_is_due, curl);
    curl->multi = curl_multi_init();
    curl_multi_setopt(curl->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(curl->multi, CURLMOPT_SOCKETDATA, curl);
    curl_multi_setopt(curl->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(curl->multi, CURLMOPT_TIMERDATA, curl);
    curl_multi_setopt(curl->multi, CURLMOPT_MAXCONNECTS, 1L << 20);
    return curl;
}

void fak_curl_free(struct curl_client *curl)
{
    curl_easy_cleanup(curl->spare);
    curl_multi_cleanup(curl->multi);
    event_free(curl->timer);
    free(curl);
    curl_global_cleanup();
}

/* libcurl reports a lack of descriptors as a failure to connect, which would blame the server. */
static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *address)
{
    struct curl_transfer *transfer = context;
    int fd = socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
    transfer->families |= address->family == AF_INET6 ? 2 : 1;
    transfer->socket_errno = fd < 0 && errno != EAFNOSUPPORT ? errno : 0;
    if (fd >= 0 && transfer->common.uses_kernel_time)
        fak_arrival_enable(&transfer->curl->http->wall, fd);
    return fd;
}

static int about_to_send(void *context, char *peer, char *local, int peer_port, int local_port)
{
    struct curl_transfer *transfer = context;
    if (++transfer->sends > (transfer->common.request.sent_once ? 1 : 2))
        return CURL_PREREQFUNC_ABORT;
    if (transfer->sends == 1 && transfer->common.request.on_send)
        transfer->common.request.on_send(transfer->common.request.context, fak_now_ns());
    return CURL_PREREQFUNC_OK;
}

static size_t read_header(char *bytes, size_t unit, size_t size, void *context)
{
    struct curl_transfer *transfer = context;
    const struct fak_http_request *request = &transfer->common.request;
    FAK_AUTO char *line = fak_copy_bytes(bytes, size);
    line[strcspn(line, "\r\n")] = '\0';
    char *colon = strchr(line, ':');
    if (transfer->past_headers)
        return size;
    if (fak_starts_with(line, "HTTP/")) {
        transfer->status = (int)strtol(strchrnul(line, ' '), NULL, 10);
    } else if (transfer->status >= 200 && colon && request->on_header) {
        *colon++ = '\0';
        request->on_header(request->context, line, colon + strspn(colon, " \t"));
    } else if (transfer->status >= 200 && !*line) {
        transfer->past_headers = true;
        if (request->on_status)
            request->on_status(request->context, transfer->status);
    }
    return size;
}

static size_t read_body(char *bytes, size_t unit, size_t size, void *context)
{
    struct curl_transfer *transfer = context;
    const struct fak_http_request *request = &transfer->common.request;
    if (transfer->common.paused)
        return CURL_WRITEFUNC_PAUSE;
    if (request->on_body && !transfer->stopped)
        transfer->stopped = !request->on_body(
            request->context, bytes, size, fak_arrival_time_ns(&transfer->curl->arrival, transfer));
    return transfer->stopped ? 0 : size;
}

static void append_header(void *list, const char *line)
{
    *(struct curl_slist **)list = curl_slist_append(*(struct curl_slist **)list, line);
}

static struct curl_slist *header_list(const struct fak_http_request *request)
{
    /* A name without a value stops libcurl from adding that header on its own. */
    static const char *const unasked[] = {"Expect:", "Accept:", "Content-Type:"};
    struct curl_slist *list = NULL;
    for (size_t i = 0; i < FAK_COUNT(unasked); i++)
        if (!fak_has_header(request, unasked[i]))
            append_header(&list, unasked[i]);
    fak_each_header(request, append_header, &list);
    return list;
}

static void set_route(CURL *easy, const struct fak_http_request *request)
{
    curl_easy_setopt(easy, CURLOPT_URL, request->url);
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_PROXY, fak_or(request->access.proxy, ""));
    curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_NODELAY, 1L);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)(request->timeout_s * 1000));
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    if (request->sent_once)
        curl_easy_setopt(easy, CURLOPT_MAXAGE_CONN, CAUTIOUS_IDLE_S - 1L); /* it rounds down */
#if LIBCURL_VERSION_NUM >= 0x075700
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); /* else a cancel waits for a name's lookup */
#endif
    if (fak_equal(request->method, "HEAD"))
        curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
    else
        curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
}

/* With a folder of certificates as well as a file, libcurl parses the whole file again for each
 * connection, in 50 ms. So the system's folder is tried only once its bundle has not been enough.
 */
static void set_trust(struct curl_transfer *transfer)
{
    const char *ca_file =
        fak_or(transfer->common.request.access.ca_file, fak_or(getenv("SSL_CERT_FILE"), ""));
    const char *bundle = NULL;
    curl_easy_getinfo(transfer->easy, CURLINFO_CAINFO, &bundle);
    transfer->spares_ca_folder = !*ca_file && bundle && !transfer->curl->needs_ca_folder;
    if (*ca_file)
        curl_easy_setopt(transfer->easy, CURLOPT_CAINFO, ca_file);
    if (*ca_file || transfer->spares_ca_folder)
        curl_easy_setopt(transfer->easy, CURLOPT_CAPATH, NULL);
}

static void close_after(struct fak_transfer *common)
{
    curl_easy_setopt(((struct curl_transfer *)common)->easy, CURLOPT_FORBID_REUSE, 1L);
}

static void resume(struct fak_transfer *common)
{
    struct curl_transfer *transfer = (struct curl_transfer *)common;
    CURLcode code = curl_easy_pause(transfer->easy, CURLPAUSE_CONT);
    if (transfer->stopped)
        finish(transfer, code == CURLE_OK ? CURLE_WRITE_ERROR : code);
}

static void time_out(struct fak_transfer *common)
{
    finish((struct curl_transfer *)common, CURLE_OPERATION_TIMEDOUT);
}

static void cancel(struct fak_transfer *common)
{
    struct curl_transfer *transfer = (struct curl_transfer *)common;
    common->request = (struct fak_http_request){0};
    curl_multi_remove_handle(transfer->curl->multi, transfer->easy);
    unpair(transfer);
    curl_easy_reset(transfer->easy);
    curl_easy_cleanup(transfer->curl->spare);
    transfer->curl->spare = transfer->easy;
    curl_slist_free_all(transfer->headers);
    fak_text_free(&transfer->upload.joined);
    free(transfer);
}

static struct curl_transfer *new_transfer(struct fak_http *http,
                                          const struct fak_http_request *request)
{
    static const struct transport transport = {resume, time_out, cancel, close_after};
    struct curl_transfer *transfer = fak_alloc(1, sizeof *transfer);
    CURL *easy = http->curl->spare ? FAK_TAKE(http->curl->spare) : curl_easy_init();
    *transfer = (struct curl_transfer){{&transport, http, *request}, http->curl, easy};
    set_route(easy, request);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->error);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, transfer);
    return transfer;
}

struct fak_transfer *fak_curl_start(struct fak_http *http, const struct fak_http_request *request)
{
    struct curl_transfer *transfer = new_transfer(http, request);
    CURL *easy = transfer->easy;
    transfer->headers = header_list(request);
    if (request->body_pieces)
        fak_upload_attach(&transfer->upload, easy, request->body, request->body_pieces);
    set_trust(transfer);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, transfer->headers);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, about_to_send);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, read_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, read_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    curl_multi_add_handle(http->curl->multi, easy);
    return &transfer->common;
}

struct fak_transfer *fak_curl_connect(struct fak_http *http, const struct fak_http_request *request,
                                      int *socket)
{
    struct curl_transfer *transfer = new_transfer(http, request);
    transfer->wanted_socket = socket;
    curl_easy_setopt(transfer->easy, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(transfer->easy, CURLOPT_CLOSESOCKETFUNCTION, close_unless_handed_over);
    curl_easy_setopt(transfer->easy, CURLOPT_CLOSESOCKETDATA, http->curl);
    curl_multi_add_handle(http->curl->multi, transfer->easy);
    return &transfer->common;
}
