#include <event2/event.h>

#include "fakrun/simulated.h"
#include "fakrun/transfer.h"

#define PAGE_MAX_BYTES ((size_t)64 << 20)

struct fetch {
    struct fak_page page;
    bool ended;
};

static void on_header(void *context, const char *name, const char *value)
{
    struct fetch *fetch = context;
    fetch->page.simulated |= strcasecmp(name, FAK_SIMULATED_HEADER) == 0;
    if (strcasecmp(name, "Location") == 0 && !fetch->page.location)
        fetch->page.location = fak_copy(value);
}

static void on_status(void *context, int status)
{
    struct fetch *fetch = context;
    fetch->page.status = status;
}

static bool on_body(void *context, const char *bytes, size_t size, int64_t now_ns)
{
    struct fetch *fetch = context;
    fak_text_add(&fetch->page.body, bytes, size);
    return fetch->page.body.size <= PAGE_MAX_BYTES;
}

static void on_end(void *context, const struct fak_http_end *end)
{
    struct fetch *fetch = context;
    fetch->ended = true;
    if (fetch->page.body.size > PAGE_MAX_BYTES)
        fetch->page.error = fak_format("its page is over %zu MiB", PAGE_MAX_BYTES >> 20);
    else if (end->outcome != FAK_OK)
        fetch->page.error = fak_copy(end->detail);
    if (*end->peer_address)
        fetch->page.peer = fak_format("%s:%ld", end->peer_address, end->peer_port);
}

static struct fak_page fetch_page(const char *method, const char *url, struct fak_access access,
                                  double timeout_s)
{
    FAK_AUTO_HTTP struct fak_http *http = fak_http_new(NULL);
    struct fetch fetch = {0};
    fak_http_start(http, &(struct fak_http_request){
                             .method = method,
                             .body = &(struct fak_piece){"", 0},
                             .body_pieces = fak_equal(method, "POST"),
                             .url = url,
                             .headers = FAK_LIST("User-Agent: fakrun"),
                             .access = access,
                             .timeout_s = timeout_s,
                             .context = &fetch,
                             .on_header = on_header,
                             .on_status = on_status,
                             .on_body = on_body,
                             .on_end = on_end,
                         });
    while (!fetch.ended)
        event_base_loop(fak_http_loop(http), EVLOOP_ONCE);
    return fetch.page;
}

struct fak_page fak_http_get(const char *url, struct fak_access access, double timeout_s)
{
    return fetch_page("GET", url, access, timeout_s);
}

struct fak_page fak_http_post(const char *url, struct fak_access access, double timeout_s)
{
    return fetch_page("POST", url, access, timeout_s);
}

void fak_page_free(struct fak_page *page)
{
    free(page->error);
    free(page->peer);
    free(page->location);
    fak_text_free(&page->body);
    *page = (struct fak_page){0};
}
