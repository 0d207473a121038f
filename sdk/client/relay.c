#include "fakrun/relay.h"

#include <event2/http.h>
#include <sys/queue.h>

#include "fakrun/clock.h"
#include "fakrun/url.h"

enum treatment {
    UNDECIDED,
    VERBATIM,
    FILTER_STREAM,
    FILTER_WHOLE,
};

struct passage {
    struct event_base *loop;
    struct fak_relay_counts *counts;
    struct event *watchdog, *flusher;
    double idle_s;
    int64_t heard_at_ns;
    struct fak_exchange *exchange;
    struct fak_transfer *transfer;
    struct fak_filter filter;
    enum treatment treatment;
    int status;
    bool is_event_stream, is_llama_cpp;
    char *content_length;
    struct fak_text request_body, held, out;
};

/* These describe one connection, not the message, or are set again for the next hop. */
static bool is_per_hop(const char *name)
{
    static const char *const names[] = {
        "Connection", "Keep-Alive", "Proxy-Connection",  "Proxy-Authorization", "TE",    "Trailer",
        "Upgrade",    "Host",       "Transfer-Encoding", "Content-Length",      "Expect"};
    for (size_t i = 0; i < FAK_COUNT(names); i++)
        if (strcasecmp(name, names[i]) == 0)
            return true;
    return false;
}

static void free_passage(struct passage *passage)
{
    if (passage->filter.free)
        passage->filter.free(passage->filter.state);
    if (passage->counts)
        passage->counts->in_flight--;
    if (passage->watchdog)
        event_free(passage->watchdog);
    if (passage->flusher)
        event_free(passage->flusher);
    free(passage->content_length);
    fak_text_free(&passage->request_body);
    fak_text_free(&passage->held);
    fak_text_free(&passage->out);
    free(passage);
}

static void client_left(void *context)
{
    struct passage *passage = context;
    fak_transfer_cancel(passage->transfer);
    free_passage(passage);
}

static void client_caught_up(void *context)
{
    struct passage *passage = context;
    passage->heard_at_ns = fak_now_ns();
    fak_transfer_resume(passage->transfer);
}

static void on_header(void *context, const char *name, const char *value)
{
    struct passage *passage = context;
    if (strcasecmp(name, "Content-Length") == 0 && !passage->content_length)
        passage->content_length = fak_copy(value);
    if (strcasecmp(name, "Content-Type") == 0)
        passage->is_event_stream = strcasestr(value, "text/event-stream") != NULL;
    passage->is_llama_cpp |= strcasecmp(name, "Server") == 0 && fak_starts_with(value, "llama.cpp");
    if (!is_per_hop(name))
        fak_exchange_add_header(passage->exchange, name, value);
}

static void flush(evutil_socket_t unused, short what, void *context)
{
    struct passage *passage = context;
    fak_exchange_send(passage->exchange, passage->out.bytes, passage->out.size);
    fak_text_free(&passage->out);
    if (fak_exchange_is_backed_up(passage->exchange))
        fak_transfer_pause(passage->transfer);
}

static void on_status(void *context, int status)
{
    struct passage *passage = context;
    passage->status = status;
    /* It closes the connection just after a stream, unannounced, and so under the next request. */
    if (passage->is_event_stream && passage->is_llama_cpp)
        fak_transfer_close_after(passage->transfer);
    if (!passage->filter.whole || status / 100 != 2)
        passage->treatment = VERBATIM;
    else
        passage->treatment = passage->is_event_stream ? FILTER_STREAM : FILTER_WHOLE;
    if (passage->treatment == VERBATIM && passage->content_length)
        fak_exchange_add_header(passage->exchange, "Content-Length", passage->content_length);
    if (passage->treatment == FILTER_WHOLE)
        return;
    fak_exchange_begin(passage->exchange, status);
    passage->flusher = event_new(passage->loop, -1, 0, flush, passage);
}

static bool on_body(void *context, const char *bytes, size_t size, int64_t now_ns)
{
    struct passage *passage = context;
    bool go_on = true;
    passage->heard_at_ns = now_ns;
    if (passage->treatment == FILTER_WHOLE) {
        fak_text_add(&passage->held, bytes, size);
        return passage->held.size <= FAK_REPLY_MAX_BYTES;
    }
    if (passage->treatment == FILTER_STREAM)
        go_on = passage->filter.stream(passage->filter.state, bytes, size, &passage->out);
    else
        fak_text_add(&passage->out, bytes, size);
    /* Chunks that came in one read leave in one write, within this turn of the loop. */
    event_active(passage->flusher, 0, 0);
    return go_on;
}

static void count_failure(const struct passage *passage)
{
    if (passage->counts)
        passage->counts->failures++;
}

static void end_unanswered(struct passage *passage, const struct fak_http_end *end)
{
    FAK_AUTO char *error = NULL;
    if (end->outcome == FAK_OK && passage->treatment == FILTER_WHOLE &&
        passage->filter.whole(passage->filter.state, &passage->held, &passage->out, &error)) {
        fak_exchange_reply(passage->exchange, passage->status, fak_text_string(&passage->out),
                           passage->out.size);
        return;
    }
    if (passage->held.size > FAK_REPLY_MAX_BYTES)
        fak_fail(&error, "its reply is over %zu MiB", FAK_REPLY_MAX_BYTES >> 20);
    count_failure(passage);
    fak_exchange_clear_headers(passage->exchange);
    fak_exchange_error(passage->exchange, end->outcome == FAK_TIMEOUT ? 504 : 502, "bad_upstream",
                       "the upstream failed: %s", fak_or(error, end->detail));
}

static void end_answered(struct passage *passage, bool whole)
{
    if (whole && passage->treatment == FILTER_STREAM)
        whole = passage->filter.stream_end(passage->filter.state, &passage->out);
    fak_exchange_send(passage->exchange, passage->out.bytes, passage->out.size);
    if (whole) {
        fak_exchange_end(passage->exchange);
        return;
    }
    count_failure(passage);
    fak_exchange_cut(passage->exchange);
}

static void on_end(void *context, const struct fak_http_end *end)
{
    struct passage *passage = context;
    if (passage->treatment == UNDECIDED || passage->treatment == FILTER_WHOLE)
        end_unanswered(passage, end);
    else
        end_answered(passage, end->outcome == FAK_OK);
    free_passage(passage);
}

/* The timer is not moved for each chunk: when it fires, it looks at when the last one came. */
static void watch_silence(evutil_socket_t unused, short what, void *context)
{
    struct passage *passage = context;
    if (fak_exchange_is_backed_up(passage->exchange))
        passage->heard_at_ns = fak_now_ns();
    int64_t due_ns = passage->heard_at_ns + (int64_t)(passage->idle_s * FAK_NS_PER_S);
    if (fak_now_ns() < due_ns) {
        struct timeval wait = fak_time_until(due_ns);
        evtimer_add(passage->watchdog, &wait);
        return;
    }
    fak_transfer_cancel(passage->transfer);
    on_end(passage, &(struct fak_http_end){FAK_TIMEOUT, "it stayed silent for too long"});
}

static char *upstream_url(const char *base, const char *target)
{
    if (fak_starts_with(target, "/v1/"))
        return fak_format("%s%s", base, target + 3);
    return fak_url_beside(base, target);
}

/* Appended to the upstream, a target could name another host, or a path outside its base. */
static bool stays_inside(const char *target)
{
    FAK_AUTO char *encoded = fak_format("%.*s/", (int)strcspn(target, "?#"), target);
    FAK_AUTO char *path = evhttp_uridecode(encoded, 0, NULL);
    return *target == '/' && path && !strstr(path, "/../");
}

/* Lines separated by NULs, and a list that points into them. */
static const char **forwarded_headers(const struct fak_upstream *upstream,
                                      const struct passage *passage, struct fak_text *lines)
{
    const struct evkeyval *header;
    TAILQ_FOREACH (header, passage->exchange->headers, next) {
        bool replaced = (upstream->access.api_key || upstream->withholds_key) &&
                        strcasecmp(header->key, "Authorization") == 0;
        bool hides_reply = passage->filter.whole && strcasecmp(header->key, "Accept-Encoding") == 0;
        if (!is_per_hop(header->key) && !replaced && !hides_reply)
            fak_text_printf(lines, *header->value ? "%s: %s\n" : "%s;%s\n", header->key,
                            header->value);
    }
    const char **list = NULL;
    size_t count = 0;
    for (char *rest = lines->bytes; rest && *rest;)
        *FAK_PUSH(list, count) = strsep(&rest, "\n");
    *FAK_PUSH(list, count) = NULL;
    return list;
}

void fak_relay(const struct fak_upstream *upstream, struct fak_exchange *exchange,
               struct fak_text *body, const struct fak_filter *filter)
{
    struct passage *passage = fak_alloc(1, sizeof *passage);
    passage->loop = fak_http_loop(upstream->http);
    passage->counts = upstream->counts;
    passage->idle_s = upstream->idle_s;
    passage->exchange = exchange;
    if (upstream->counts)
        upstream->counts->in_flight++;
    if (filter)
        passage->filter = *filter;
    if (body) {
        passage->request_body = *body;
        *body = (struct fak_text){0};
    }
    if (!stays_inside(exchange->target)) {
        fak_exchange_error(exchange, 400, "bad_target",
                           "the request target must start with / and have no \"..\"");
        free_passage(passage);
        return;
    }
    exchange->context = passage;
    exchange->on_gone = client_left;
    exchange->on_drained = client_caught_up;

    FAK_AUTO char *url = upstream_url(upstream->base, exchange->target);
    FAK_AUTO_TEXT struct fak_text lines = {0};
    FAK_AUTO const char **headers = forwarded_headers(upstream, passage, &lines);
    bool has_body = exchange->body_size || fak_exchange_header(exchange, "Content-Length");
    struct fak_piece sent = {exchange->body, exchange->body_size};
    if (passage->request_body.size)
        sent = (struct fak_piece){passage->request_body.bytes, passage->request_body.size};
    struct fak_http_request request = {
        .method = exchange->method,
        .url = url,
        .headers = headers,
        .body = &sent,
        .body_pieces = has_body,
        .access = upstream->access,
        .sent_once = true,
        .context = passage,
        .on_header = on_header,
        .on_status = on_status,
        .on_body = on_body,
        .on_end = on_end,
    };
    passage->transfer = fak_http_start(upstream->http, &request);
    if (upstream->idle_s > 0) {
        passage->heard_at_ns = fak_now_ns();
        passage->watchdog = evtimer_new(passage->loop, watch_silence, passage);
        struct timeval wait = fak_time_until(fak_deadline_ns(upstream->idle_s));
        evtimer_add(passage->watchdog, &wait);
    }
}
