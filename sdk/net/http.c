#include <curl/curl.h>
#include <errno.h>
#include <event2/event.h>
#include <signal.h>
#include <sys/socket.h>

#include "fakrun/clock.h"
#include "fakrun/transfer.h"
#include "sdk/net/arrival.h"
#include "sdk/net/upload.h"

/* vLLM closes a connection after 5 idle seconds, and a request that meets the close is lost unless
 * it may be sent again. libcurl compares whole seconds, so this reuses none that is 4 s idle. */
#define LONGEST_IDLE_S 3L

struct fak_http {
    struct event_base *loop;
    bool owns_loop;
    CURLM *multi;
    struct event *timer;
    CURL *spare;          /* resetting a handle costs less than making one */
    bool needs_ca_folder; /* a server was not trusted by the system's bundle alone */
    struct wall_watch wall;
    struct arrival arrival; /* of the socket that is being read */
};

struct watcher {
    struct fak_http *http;
    struct event *event;
    struct fak_transfer
        *transfer; /* NULL once it has ended: libcurl 8 may watch on, to close TLS */
};

struct fak_transfer {
    struct fak_http *http;
    struct fak_http_request request; /* only its callbacks and context outlive the start */
    CURL *easy;
    struct curl_slist *headers;
    struct watcher *watcher; /* its latest, the only one that points back */
    int sends, status, socket_errno;
    unsigned families; /* a bit for each address family that was tried */
    bool past_headers, stopped, paused, uses_kernel_time, spares_ca_folder;
    struct upload upload;
    char error[CURL_ERROR_SIZE];
};

struct event_base *fak_loop_new(void)
{
    signal(SIGPIPE, SIG_IGN);
    struct event_config *config = event_config_new();
    event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NO_CACHE_TIME |
                                      EVENT_BASE_FLAG_IGNORE_ENV);
    struct event_base *loop = event_base_new_with_config(config);
    event_config_free(config);
    if (!loop)
        abort();
    return loop;
}

static enum fak_outcome outcome_of(const struct fak_transfer *transfer, CURLcode code)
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

static void finish(struct fak_transfer *transfer, CURLcode code)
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
        end.detail = transfer->request.sent_once
                         ? "the server closed the connection without a reply"
                         : "the server closed the connection twice without a reply";
    long connections = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_NUM_CONNECTS, &connections);
    curl_easy_getinfo(transfer->easy, CURLINFO_PRIMARY_IP, &end.peer_address);
    curl_easy_getinfo(transfer->easy, CURLINFO_PRIMARY_PORT, &end.peer_port);
    end.reused_connection = transfer->sends && !connections;
    end.peer_address = transfer->sends ? fak_or(end.peer_address, "") : "";
    transfer->request.on_end(transfer->request.context, &end);
    fak_transfer_cancel(transfer);
}

static void retry_with_ca_folder(struct fak_transfer *transfer)
{
    const char *folder = NULL;
    transfer->spares_ca_folder = false;
    transfer->http->needs_ca_folder = true;
    curl_multi_remove_handle(transfer->http->multi, transfer->easy);
    curl_easy_getinfo(transfer->easy, CURLINFO_CAPATH, &folder);
    curl_easy_setopt(transfer->easy, CURLOPT_CAPATH, folder);
    curl_multi_add_handle(transfer->http->multi, transfer->easy);
}

static void drive(struct fak_http *http, curl_socket_t socket, int readiness)
{
    int running, queued;
    curl_multi_socket_action(http->multi, socket, readiness, &running);
    for (CURLMsg *message; (message = curl_multi_info_read(http->multi, &queued));) {
        struct fak_transfer *transfer = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        if (message->data.result == CURLE_PEER_FAILED_VERIFICATION && transfer->spares_ca_folder)
            retry_with_ca_folder(transfer);
        else
            finish(transfer, message->data.result);
    }
}

static void socket_is_ready(evutil_socket_t socket, short what, void *context)
{
    struct watcher *watcher = context;
    struct fak_http *http = watcher->http;
    if (what & EV_READ && watcher->transfer && watcher->transfer->uses_kernel_time)
        http->arrival = fak_arrival_peek(&http->wall, socket, watcher->transfer);
    drive(http, socket,
          (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0));
    http->arrival.reader = NULL;
}

static void timer_is_due(evutil_socket_t unused, short what, void *http)
{
    drive(http, CURL_SOCKET_TIMEOUT, 0);
}

static void unpair(struct fak_transfer *transfer)
{
    if (transfer && transfer->watcher)
        FAK_TAKE(transfer->watcher)->transfer = NULL;
}

static int watch_socket(CURL *easy, curl_socket_t socket, int wanted, void *context, void *old)
{
    struct fak_http *http = context;
    struct watcher *watcher = NULL;
    if (old) {
        unpair(((struct watcher *)old)->transfer);
        event_free(((struct watcher *)old)->event);
    }
    free(old);
    if (wanted != CURL_POLL_REMOVE) {
        int what = (wanted & CURL_POLL_IN ? EV_READ : 0) | (wanted & CURL_POLL_OUT ? EV_WRITE : 0);
        watcher = fak_alloc(1, sizeof *watcher);
        watcher->http = http;
        watcher->event =
            event_new(http->loop, socket, (short)(what | EV_PERSIST), socket_is_ready, watcher);
        curl_easy_getinfo(easy, CURLINFO_PRIVATE, &watcher->transfer);
        unpair(watcher->transfer);
        if (watcher->transfer)
            watcher->transfer->watcher = watcher;
        event_add(watcher->event, NULL);
    }
    curl_multi_assign(http->multi, socket, watcher);
    return 0;
}

static int set_timer(CURLM *multi, long ms, void *context)
{
    struct fak_http *http = context;
    if (ms < 0)
        evtimer_del(http->timer);
    else if (ms == 0) /* within this turn of the loop: a new request waits for no poll */
        event_active(http->timer, EV_TIMEOUT, 0);
    else
        evtimer_add(http->timer, (&(struct timeval){ms / 1000, ms % 1000 * 1000}));
    return 0;
}

struct fak_http *fak_http_new(struct event_base *loop)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
    struct fak_http *http = fak_alloc(1, sizeof *http);
    http->owns_loop = !loop;
    http->loop = loop ? loop : fak_loop_new();
    http->timer = evtimer_new(http->loop, timer_is_due, http);
    http->multi = curl_multi_init();
    curl_multi_setopt(http->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(http->multi, CURLMOPT_SOCKETDATA, http);
    curl_multi_setopt(http->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(http->multi, CURLMOPT_TIMERDATA, http);
    curl_multi_setopt(http->multi, CURLMOPT_MAXCONNECTS, 1L << 20);
    return http;
}

struct event_base *fak_http_loop(const struct fak_http *http)
{
    return http->loop;
}

void fak_http_free(struct fak_http *http)
{
    if (!http)
        return;
    curl_easy_cleanup(http->spare);
    curl_multi_cleanup(http->multi);
    event_free(http->timer);
    if (http->owns_loop)
        event_base_free(http->loop);
    free(http);
    curl_global_cleanup();
}

void fak_http_free_variable(struct fak_http **http)
{
    fak_http_free(FAK_TAKE(*http));
}

/* libcurl reports a lack of descriptors as a failure to connect, which would blame the server. */
static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *address)
{
    struct fak_transfer *transfer = context;
    int fd = socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
    transfer->families |= address->family == AF_INET6 ? 2 : 1;
    transfer->socket_errno = fd < 0 && errno != EAFNOSUPPORT ? errno : 0;
    if (fd >= 0 && transfer->uses_kernel_time)
        fak_arrival_enable(&transfer->http->wall, fd);
    return fd;
}

static int about_to_send(void *context, char *peer, char *local, int peer_port, int local_port)
{
    struct fak_transfer *transfer = context;
    if (++transfer->sends > (transfer->request.sent_once ? 1 : 2))
        return CURL_PREREQFUNC_ABORT;
    if (transfer->sends == 1 && transfer->request.on_send)
        transfer->request.on_send(transfer->request.context, fak_now_ns());
    return CURL_PREREQFUNC_OK;
}

static size_t read_header(char *bytes, size_t unit, size_t size, void *context)
{
    struct fak_transfer *transfer = context;
    const struct fak_http_request *request = &transfer->request;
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
    struct fak_transfer *transfer = context;
    const struct fak_http_request *request = &transfer->request;
    if (transfer->paused)
        return CURL_WRITEFUNC_PAUSE;
    if (request->on_body && !transfer->stopped)
        transfer->stopped = !request->on_body(
            request->context, bytes, size, fak_arrival_time_ns(&transfer->http->arrival, transfer));
    return transfer->stopped ? 0 : size;
}

/* Whether one of `headers` has the name that `line` has. */
static bool has_header(const char *const *headers, const char *line)
{
    size_t size = strcspn(line, ":;");
    for (; headers && *headers; headers++)
        if (strncasecmp(*headers, line, size) == 0 && strchr(":;", (*headers)[size]))
            return true;
    return false;
}

static struct curl_slist *header_list(const struct fak_http_request *request)
{
    /* A name without a value stops libcurl from adding that header on its own. */
    static const char *const unasked[] = {"Expect:", "Accept:", "Content-Type:"};
    const char *const *fixed = request->access.headers;
    struct curl_slist *list = NULL;
    for (size_t i = 0; i < FAK_COUNT(unasked); i++)
        if (!has_header(request->headers, unasked[i]) && !has_header(fixed, unasked[i]))
            list = curl_slist_append(list, unasked[i]);
    for (const char *const *header = request->headers; header && *header; header++)
        if (!has_header(fixed, *header))
            list = curl_slist_append(list, *header);
    for (const char *const *header = fixed; header && *header; header++)
        list = curl_slist_append(list, *header);
    if (!fak_is_empty(request->access.api_key) && !has_header(fixed, "Authorization:")) {
        const char *key = request->access.api_key;
        FAK_AUTO char *bearer =
            fak_format("Authorization: Bearer %.*s", (int)strcspn(key, "\r\n"), key);
        list = curl_slist_append(list, bearer);
    }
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
        curl_easy_setopt(easy, CURLOPT_MAXAGE_CONN, LONGEST_IDLE_S);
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
static void set_trust(struct fak_transfer *transfer)
{
    const char *ca_file =
        fak_or(transfer->request.access.ca_file, fak_or(getenv("SSL_CERT_FILE"), ""));
    const char *bundle = NULL;
    curl_easy_getinfo(transfer->easy, CURLINFO_CAINFO, &bundle);
    transfer->spares_ca_folder = !*ca_file && bundle && !transfer->http->needs_ca_folder;
    if (*ca_file)
        curl_easy_setopt(transfer->easy, CURLOPT_CAINFO, ca_file);
    if (*ca_file || transfer->spares_ca_folder)
        curl_easy_setopt(transfer->easy, CURLOPT_CAPATH, NULL);
}

struct fak_transfer *fak_http_start(struct fak_http *http, const struct fak_http_request *request)
{
    struct fak_transfer *transfer = fak_alloc(1, sizeof *transfer);
    CURL *easy = http->spare ? FAK_TAKE(http->spare) : curl_easy_init();
    *transfer = (struct fak_transfer){
        .http = http, .request = *request, .easy = easy, .headers = header_list(request)};
    if (request->body_pieces)
        fak_upload_attach(&transfer->upload, easy, request->body, request->body_pieces);
    set_route(easy, request);
    set_trust(transfer);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, transfer->headers);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->error);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, about_to_send);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, read_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, read_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    curl_multi_add_handle(http->multi, easy);
    return transfer;
}

void fak_transfer_use_kernel_time(struct fak_transfer *transfer, bool on)
{
    transfer->uses_kernel_time = on;
}

void fak_transfer_close_after(struct fak_transfer *transfer)
{
    curl_easy_setopt(transfer->easy, CURLOPT_FORBID_REUSE, 1L);
}

void fak_transfer_pause(struct fak_transfer *transfer)
{
    transfer->paused = true;
}

void fak_transfer_resume(struct fak_transfer *transfer)
{
    if (!transfer->paused)
        return;
    transfer->paused = false;
    CURLcode code = curl_easy_pause(transfer->easy, CURLPAUSE_CONT);
    if (transfer->stopped)
        finish(transfer, code == CURLE_OK ? CURLE_WRITE_ERROR : code);
}

void fak_transfer_time_out(struct fak_transfer *transfer)
{
    finish(transfer, CURLE_OPERATION_TIMEDOUT);
}

void fak_transfer_cancel(struct fak_transfer *transfer)
{
    transfer->request = (struct fak_http_request){0};
    curl_multi_remove_handle(transfer->http->multi, transfer->easy);
    unpair(transfer);
    curl_easy_reset(transfer->easy);
    curl_easy_cleanup(transfer->http->spare);
    transfer->http->spare = transfer->easy;
    curl_slist_free_all(transfer->headers);
    fak_text_free(&transfer->upload.joined);
    free(transfer);
}
