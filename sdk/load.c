#include "fakrun/load.h"

#include <sys/resource.h>

#include "fakrun/clock.h"

enum {
    SPARE_DESCRIPTORS = 32
};

struct driver {
    const struct fak_load *load;
    struct fak_load_report *report;
    struct fak_http *http;
    struct event *timer;
    int64_t start_ns;
    size_t open, sent_and_open;
};

struct flight {
    struct driver *driver;
    size_t index;
    int64_t due_ns;
    char *body;
    bool sent;
};

bool fak_reserve_descriptors(size_t count, char **error)
{
    struct rlimit limit;
    rlim_t needed = count + SPARE_DESCRIPTORS;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_max < needed)
        return fak_fail(error,
                        "%zu connections need %zu open files, more than the hard limit allows; "
                        "raise it (ulimit -Hn) or lower the concurrency",
                        count, (size_t)needed);
    if (limit.rlim_cur >= 2 * needed)
        return true;
    limit.rlim_cur = limit.rlim_max < 2 * needed ? limit.rlim_max : 2 * needed;
    return setrlimit(RLIMIT_NOFILE, &limit) == 0 ||
           fak_fail(error, "can't raise the limit of open files to %zu", (size_t)needed);
}

static void on_send(void *context)
{
    struct flight *flight = context;
    struct driver *driver = flight->driver;
    flight->sent = true;
    driver->report->last_send_ns = fak_now_ns() - driver->start_ns;
    if (++driver->sent_and_open > driver->report->peak_concurrency)
        driver->report->peak_concurrency = driver->sent_and_open;
}

static void on_reply(void *context, struct fak_reply *reply)
{
    FAK_AUTO struct flight *flight = context;
    struct driver *driver = flight->driver;
    free(flight->body);
    driver->open--;
    driver->sent_and_open -= flight->sent;
    driver->report->succeeded += reply->outcome == FAK_OK;
    driver->report->failed += reply->outcome != FAK_OK;
    driver->load->on_reply(driver->load->context, flight->index, reply,
                           reply->sent_at_ns - flight->due_ns);
    event_active(driver->timer, EV_TIMEOUT, 0);
}

static void launch(struct driver *driver, int64_t due_ns)
{
    const struct fak_load *load = driver->load;
    struct flight *flight = fak_alloc(1, sizeof *flight);
    size_t index = driver->report->attempted++;
    FAK_AUTO_JSON cJSON *body = load->body(load->context, index);
    *flight = (struct flight){driver, index, due_ns, fak_json_compact(body), false};
    driver->open++;
    fak_chat_start(driver->http, &(struct fak_chat){
                                     .arm = load->arm,
                                     .body = flight->body,
                                     .body_size = strlen(flight->body),
                                     .forced_tokens = fak_forced_tokens(body),
                                     .timeout_s = load->timeout_s,
                                     .context = flight,
                                     .on_send = on_send,
                                     .on_reply = on_reply,
                                 });
}

/* Due moments count from the start, never from the last send, so that delays don't add up. */
static void launch_due(evutil_socket_t unused, short what, void *context)
{
    struct driver *driver = context;
    const struct fak_load *load = driver->load;
    while (driver->report->attempted < load->requests && driver->open < load->concurrency) {
        int64_t now_ns = fak_now_ns(), due_ns = now_ns;
        if (load->rate_per_s > 0)
            due_ns = driver->start_ns +
                     (int64_t)((double)driver->report->attempted * 1e9 / load->rate_per_s);
        if (due_ns > now_ns) {
            struct timeval wait = fak_time_until(due_ns);
            evtimer_add(driver->timer, &wait);
            return;
        }
        launch(driver, due_ns);
    }
}

bool fak_load_run(const struct fak_load *load, struct fak_load_report *report, char **error)
{
    *report = (struct fak_load_report){0};
    if (!load->concurrency)
        return fak_fail(error, "the concurrency must be at least 1");
    if (!fak_reserve_descriptors(load->concurrency, error))
        return false;
    FAK_AUTO_HTTP struct fak_http *http = fak_http_new(NULL);
    struct event_base *loop = fak_http_loop(http);
    struct driver driver = {.load = load, .report = report, .http = http};
    driver.timer = evtimer_new(loop, launch_due, &driver);
    fak_strain_start(&report->strain, loop);
    driver.start_ns = fak_now_ns();
    event_active(driver.timer, EV_TIMEOUT, 0);
    while (report->succeeded + report->failed < load->requests)
        event_base_loop(loop, EVLOOP_ONCE);
    fak_strain_stop(&report->strain);
    event_free(driver.timer);
    if (report->last_send_ns > 0)
        report->achieved_rate_per_s =
            (double)(report->attempted - 1) / fak_seconds(report->last_send_ns);
    return true;
}
