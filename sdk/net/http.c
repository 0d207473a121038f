#include <event2/event.h>

#include "sdk/net/transport.h"

struct fak_http *fak_http_new(struct event_base *loop)
{
    struct fak_http *http = fak_alloc(1, sizeof *http);
    http->owns_loop = !loop;
    http->loop = loop ? loop : fak_loop_new();
    http->curl = fak_curl_new(http);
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
    fak_origins_free(http->origins);
    fak_curl_free(http->curl);
    if (http->owns_loop)
        event_base_free(http->loop);
    free(http);
}

void fak_http_free_variable(struct fak_http **http)
{
    fak_http_free(FAK_TAKE(*http));
}

static bool lists_header(const char *const *headers, const char *line)
{
    size_t size = strcspn(line, ":;");
    for (; headers && *headers; headers++)
        if (strncasecmp(*headers, line, size) == 0 && strchr(":;", (*headers)[size]))
            return true;
    return false;
}

bool fak_has_header(const struct fak_http_request *request, const char *line)
{
    return lists_header(request->headers, line) || lists_header(request->access.headers, line);
}

void fak_each_header(const struct fak_http_request *request,
                     void (*add)(void *context, const char *line), void *context)
{
    const char *const *fixed = request->access.headers;
    const char *key = request->access.api_key;
    for (const char *const *header = request->headers; header && *header; header++)
        if (!lists_header(fixed, *header))
            add(context, *header);
    for (const char *const *header = fixed; header && *header; header++)
        add(context, *header);
    if (!fak_is_empty(key) && !lists_header(fixed, "Authorization:")) {
        FAK_AUTO char *bearer =
            fak_format("Authorization: Bearer %.*s", (int)strcspn(key, "\r\n"), key);
        add(context, bearer);
    }
}

struct fak_transfer *fak_http_start(struct fak_http *http, const struct fak_http_request *request)
{
    struct fak_transfer *transfer = fak_plain_start(http, request);
    return transfer ? transfer : fak_curl_start(http, request);
}

void fak_transfer_use_kernel_time(struct fak_transfer *transfer, bool on)
{
    transfer->uses_kernel_time = on;
}

void fak_transfer_close_after(struct fak_transfer *transfer)
{
    transfer->transport->close_after(transfer);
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
    transfer->transport->resume(transfer);
}

void fak_transfer_time_out(struct fak_transfer *transfer)
{
    transfer->transport->time_out(transfer);
}

void fak_transfer_cancel(struct fak_transfer *transfer)
{
    transfer->transport->cancel(transfer);
}
