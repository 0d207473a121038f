#include "fakrun/sampler.h"

#include <event2/event.h>
#include <math.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "fakrun/chat.h"
#include "fakrun/clock.h"
#include "fakrun/counters.h"
#include "sdk/client/nvml.h"
#include "sdk/client/prometheus.h"

#define MOST_PAGE_BYTES ((size_t)64 << 20)

enum {
    TICKS_A_SECOND = 10,
    NICENESS = 10,
};

struct page {
    struct fak_sampler *sampler;
    size_t index;
    char *url, *role;
    cJSON *metered; /* its meter's latest reading, or NULL if it has none */
    struct fak_transfer *transfer;
    struct fak_text body;
    int status;
    bool owes_ranks; /* the reply under way, or else the next, is this second's */
};

struct fak_sampler {
    const struct fak_arm *arm;
    struct page *pages;
    size_t page_count;
    struct nvml *nvml;
    cJSON *nvml_reading;
    struct fak_text server, energy;

    struct fak_http *http;
    struct event *timer;
    pthread_t thread;
    int bell; /* rung to end the thread */
    bool has_meter, has_thread, is_ending;
    int64_t start_ns;
};

static double now_ms(const struct fak_sampler *sampler)
{
    return sampler->start_ns ? round(fak_ms(fak_now_ns() - sampler->start_ns)) : 0;
}

/* Takes `opening` over. */
static void put_line(struct fak_text *lines, cJSON *opening, const cJSON *reading)
{
    fak_json_merge(opening, reading);
    fak_json_remove(opening, "names");
    fak_json_write(lines, opening);
    fak_text_put(lines, "\n");
    cJSON_Delete(opening);
}

/* Takes `reading` over. */
static void note_meter(struct fak_sampler *sampler, double page, cJSON **latest, cJSON *reading)
{
    if (!reading)
        return;
    sampler->has_meter = true;
    if (!fak_json_equal(*latest, reading))
        put_line(&sampler->energy, fak_json("{t_ms: %g, page?: %g}", now_ms(sampler), page),
                 reading);
    cJSON_Delete(*latest);
    *latest = reading;
}

/* A node's meter may be listed for each of its roles. Two nodes without names may look alike. */
static bool is_metered_already(const struct page *page, const cJSON *reading)
{
    const cJSON *names = fak_json_get(reading, "names");
    bool has_uuid = names && *names->child->valuestring != ' ';
    for (const struct page *other = page->sampler->pages;
         names && other && other < page->sampler->pages + page->sampler->page_count; other++)
        if (fak_json_equal(fak_json_get(other->metered, "names"), names) &&
            (has_uuid || fak_equal(other->url, page->url)))
            return true;
    return false;
}

/* Returns whether the page says anything known. */
static bool note_page(struct page *page, const char *text)
{
    struct fak_sampler *sampler = page->sampler;
    double at_ms = now_ms(sampler);
    FAK_AUTO_JSON cJSON *reading = fak_meter_parse(text);
    if (page->metered || !is_metered_already(page, reading))
        note_meter(sampler, (double)page->index, &page->metered, FAK_TAKE(reading));
    FAK_AUTO_JSON cJSON *ranks = page->owes_ranks ? fak_ranks_parse(text) : NULL;
    page->owes_ranks = false;
    FAK_EACH (rank, ranks)
        put_line(&sampler->server,
                 fak_json("{t_ms: %g, page: %zu, role?: %s}", at_ms, page->index, page->role),
                 rank);
    return page->metered || fak_json_first(ranks);
}

static void on_status(void *context, int status)
{
    ((struct page *)context)->status = status;
}

static bool on_body(void *context, const char *bytes, size_t size, int64_t now_ns)
{
    struct page *page = context;
    fak_text_add(&page->body, bytes, size);
    return page->body.size <= MOST_PAGE_BYTES;
}

static void on_end(void *context, const struct fak_http_end *end)
{
    struct page *page = context;
    page->transfer = NULL;
    if (end->outcome == FAK_OK && page->status == 200 && page->body.size <= MOST_PAGE_BYTES)
        note_page(page, fak_text_string(&page->body));
    fak_text_cut(&page->body, 0);
}

/* A page that has not answered yet is not asked again. */
static void read_pages(struct fak_sampler *sampler, bool all)
{
    for (size_t i = 0; i < sampler->page_count; i++) {
        struct page *page = &sampler->pages[i];
        page->owes_ranks |= all;
        if (page->transfer || !(all || page->metered))
            continue;
        page->status = 0;
        page->transfer = fak_http_start(
            sampler->http,
            &(struct fak_http_request){.method = "GET",
                                       .url = page->url,
                                       .headers = FAK_LIST("User-Agent: fakrun"),
                                       .access = fak_arm_access_to(sampler->arm, page->url),
                                       .timeout_s = SCRAPE_TIMEOUT_S,
                                       .context = page,
                                       .on_status = on_status,
                                       .on_body = on_body,
                                       .on_end = on_end});
    }
    if (sampler->nvml)
        note_meter(sampler, NAN, &sampler->nvml_reading, fak_nvml_read(sampler->nvml));
}

static void on_wake(evutil_socket_t unused, short what, void *context)
{
    ((struct fak_sampler *)context)->is_ending |= what == EV_READ;
}

static void read_last(struct fak_sampler *sampler)
{
    for (size_t i = 0; i < sampler->page_count; i++)
        if (sampler->pages[i].transfer)
            fak_transfer_time_out(sampler->pages[i].transfer);
    read_pages(sampler, true);
    for (size_t i = 0; i < sampler->page_count; i++)
        while (sampler->pages[i].transfer)
            event_base_loop(fak_http_loop(sampler->http), EVLOOP_ONCE);
}

static void *sample(void *context)
{
    struct fak_sampler *sampler = context;
    struct event_base *loop = fak_http_loop(sampler->http);
    struct event *bell = event_new(loop, sampler->bell, EV_READ, on_wake, sampler);
    int64_t tick_ns = FAK_NS_PER_S / (sampler->has_meter ? TICKS_A_SECOND : 1), second = 0;
    setpriority(PRIO_PROCESS, (id_t)gettid(), NICENESS);
    event_add(bell, NULL);
    while (!sampler->is_ending) {
        int64_t due_ns =
            sampler->start_ns + ((fak_now_ns() - sampler->start_ns) / tick_ns + 1) * tick_ns;
        while (!sampler->is_ending && fak_now_ns() < due_ns) {
            struct timeval wait = fak_time_until(due_ns);
            evtimer_add(sampler->timer, &wait);
            event_base_loop(loop, EVLOOP_ONCE);
        }
        int64_t before = second;
        second = (fak_now_ns() - sampler->start_ns) / FAK_NS_PER_S;
        if (!sampler->is_ending)
            read_pages(sampler, second > before);
    }
    event_free(bell);
    read_last(sampler);
    return NULL;
}

static void free_page(struct page *page)
{
    free(page->url);
    free(page->role);
    cJSON_Delete(page->metered);
    fak_text_free(&page->body);
}

static void note_unread(struct fak_sampler *sampler, size_t page)
{
    put_line(&sampler->server, fak_json("{t_ms: 0, page: %zu, unread: true}", page), NULL);
    put_line(&sampler->energy, fak_json("{t_ms: 0, page: %zu, unread: true}", page), NULL);
}

struct fak_sampler *fak_sampler_new(const struct fak_arm *arm, bool may_use_nvml)
{
    struct fak_sampler *sampler = fak_alloc(1, sizeof *sampler);
    *sampler =
        (struct fak_sampler){arm, .http = fak_http_new(NULL), .bell = eventfd(0, EFD_CLOEXEC)};
    sampler->timer = evtimer_new(fak_http_loop(sampler->http), on_wake, sampler);
    for (size_t i = 0; arm->metrics_urls[i]; i++) {
        struct page page = {sampler, i, .owes_ranks = true};
        page.url = fak_copy(fak_metrics_url(arm->metrics_urls[i], &page.role));
        FAK_AUTO char *text = fak_scrape(arm, &page.url);
        if (!text && arm->metrics_urls[1] && !(text = fak_scrape(arm, &page.url)))
            note_unread(sampler, i);
        if (text && note_page(&page, text))
            *FAK_PUSH(sampler->pages, sampler->page_count) = page;
        else
            free_page(&page);
    }
    if (may_use_nvml && !sampler->has_meter && (sampler->nvml = fak_nvml_open()))
        note_meter(sampler, NAN, &sampler->nvml_reading, fak_nvml_read(sampler->nvml));
    return sampler;
}

void fak_sampler_start(struct fak_sampler *sampler, int64_t start_ns)
{
    sampler->start_ns = start_ns;
    sampler->has_thread = (sampler->page_count || sampler->nvml) && sampler->bell >= 0 &&
                          pthread_create(&sampler->thread, NULL, sample, sampler) == 0;
}

void fak_sampler_finish(struct fak_sampler *sampler, struct fak_text *server,
                        struct fak_text *energy)
{
    if (sampler->has_thread) {
        eventfd_write(sampler->bell, 1);
        pthread_join(sampler->thread, NULL);
    }
    fak_text_put(server, fak_text_string(&sampler->server));
    fak_text_put(energy, fak_text_string(&sampler->energy));
    for (size_t i = 0; i < sampler->page_count; i++)
        free_page(&sampler->pages[i]);
    free(sampler->pages);
    fak_nvml_close(sampler->nvml);
    cJSON_Delete(sampler->nvml_reading);
    fak_text_free(&sampler->server);
    fak_text_free(&sampler->energy);
    event_free(sampler->timer);
    fak_http_free(sampler->http);
    if (sampler->bell >= 0)
        close(sampler->bell);
    free(sampler);
}
