#include "fakrun/load.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <unistd.h>

#include "fakrun/clock.h"
#include "fakrun/strain.h"
#include "sdk/client/exchange.h"
#include "sdk/net/loop.h"

enum {
    SPARE_DESCRIPTORS = 32,
    STREAMS_PER_THREAD = 256,
    LAUNCHES_PER_TURN = 8, /* then the loop polls, so a burst does not keep replies unread */
};

struct in_flight {
    struct in_flight *next;
    struct sender *sender;
    struct fak_query *query; /* NULL tells a sender to stop, or else to cut off */
    struct fak_reply reply;
    bool sent, cuts_off;
    int64_t late_after_ns;
    struct fak_transfer *transfer;
    LIST_ENTRY(in_flight) link;
};

/* Hands requests to another thread's loop, in order. */
struct mailbox {
    pthread_mutex_t lock;
    struct in_flight *first, **last;
    int bell;
    struct event *event;
    void (*receive)(struct in_flight *in_flight);
};

struct sender {
    struct fak_load *load;
    struct fak_http *http;
    struct mailbox inbox;
    struct fak_strain strain;
    pthread_t thread;
    size_t open;            /* counted by the caller's thread */
    size_t sent, sent_late; /* counted by its own */
    LIST_HEAD(, in_flight) transfers;
};

/* senders[0] is the caller's thread. It sends too if it is the only one; otherwise it only runs the
 * source, and its inbox takes the replies. */
struct fak_load {
    const struct fak_arm *arm;
    struct sender *senders;
    size_t sender_count;
    struct event *timer;
    const struct fak_queries *source;
    size_t open;
    bool exhausted, cuts_off;
    /* The source last had nothing to send, and could have had something from this moment on: its
     * own time to wake, or the first reply since. Any wait before then was not the client's. */
    int64_t released_ns;
    atomic_size_t on_the_wire, peak;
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
    limit.rlim_cur = limit.rlim_max; /* a source may have more open than its concurrency */
    return setrlimit(RLIMIT_NOFILE, &limit) == 0 ||
           fak_fail(error, "can't raise the limit of open files to %zu", (size_t)needed);
}

static void post(struct mailbox *mailbox, struct in_flight *in_flight)
{
    in_flight->next = NULL;
    pthread_mutex_lock(&mailbox->lock);
    *mailbox->last = in_flight;
    mailbox->last = &in_flight->next;
    pthread_mutex_unlock(&mailbox->lock);
    eventfd_write(mailbox->bell, 1);
}

static void collect(evutil_socket_t bell, short what, void *context)
{
    struct mailbox *mailbox = context;
    eventfd_read(bell, &(eventfd_t){0});
    pthread_mutex_lock(&mailbox->lock);
    struct in_flight *in_flight = FAK_TAKE(mailbox->first);
    mailbox->last = &mailbox->first;
    pthread_mutex_unlock(&mailbox->lock);
    for (struct in_flight *next; in_flight; in_flight = next) {
        next = in_flight->next;
        mailbox->receive(in_flight);
    }
}

static void finish_request(struct in_flight *in_flight)
{
    struct fak_load *load = in_flight->sender->load;
    int64_t now_ns = fak_now_ns();
    load->released_ns = now_ns < load->released_ns ? now_ns : load->released_ns;
    load->open--;
    in_flight->sender->open--;
    load->source->done(load->source->context, in_flight->query, &in_flight->reply);
    fak_reply_free(&in_flight->reply);
    free(in_flight);
    load->exhausted = false;
    event_active(load->timer, EV_TIMEOUT, 0);
}

static void on_send(void *context)
{
    struct in_flight *in_flight = context;
    struct fak_load *load = in_flight->sender->load;
    in_flight->sent = true;
    size_t now_open = atomic_fetch_add(&load->on_the_wire, 1) + 1, peak = atomic_load(&load->peak);
    while (peak < now_open && !atomic_compare_exchange_weak(&load->peak, &peak, now_open))
        continue;
}

static void on_reply(void *context, struct fak_reply *reply)
{
    struct in_flight *in_flight = context;
    struct fak_load *load = in_flight->sender->load;
    LIST_REMOVE(in_flight, link);
    atomic_fetch_sub(&load->on_the_wire, in_flight->sent);
    in_flight->reply = *reply;
    *reply = (struct fak_reply){0};
    if (in_flight->sender == load->senders)
        finish_request(in_flight);
    else
        post(&load->senders->inbox, in_flight);
}

static void send_request(struct in_flight *in_flight)
{
    struct sender *sender = in_flight->sender;
    if (!in_flight->query) {
        while (!LIST_EMPTY(&sender->transfers))
            fak_transfer_time_out(LIST_FIRST(&sender->transfers)->transfer);
        if (!in_flight->cuts_off)
            event_base_loopbreak(fak_http_loop(sender->http));
        free(in_flight);
        return;
    }
    sender->sent++;
    sender->sent_late += fak_now_ns() > in_flight->late_after_ns;
    LIST_INSERT_HEAD(&sender->transfers, in_flight, link);
    in_flight->transfer = fak_query_start(sender->http, sender->load->arm, in_flight->query,
                                          (struct listener){in_flight, on_send, on_reply});
}

static int64_t late_after_ns(const struct fak_load *load, const struct fak_query *query)
{
    if (!query || !query->due_ns)
        return FAK_NEVER;
    int64_t free_ns = query->due_ns > load->released_ns ? query->due_ns : load->released_ns;
    return free_ns == FAK_NEVER ? FAK_NEVER : free_ns + FAK_LATE_SEND_MS * FAK_NS_PER_MS;
}

static void dispatch(struct sender *sender, struct fak_query *query, bool cuts_off)
{
    struct in_flight *in_flight = fak_alloc(1, sizeof *in_flight);
    in_flight->sender = sender;
    in_flight->query = query;
    in_flight->cuts_off = cuts_off;
    in_flight->late_after_ns = late_after_ns(sender->load, query);
    if (sender == sender->load->senders)
        send_request(in_flight);
    else
        post(&sender->inbox, in_flight);
}

static struct sender *least_busy(struct fak_load *load)
{
    struct sender *best = &load->senders[load->sender_count - 1];
    for (size_t i = 1; i < load->sender_count; i++)
        best = load->senders[i].open < best->open ? &load->senders[i] : best;
    return best;
}

static void launch_due(evutil_socket_t unused, short what, void *context)
{
    struct fak_load *load = context;
    int64_t wake_ns = 0;
    for (int launched = 0; launched < LAUNCHES_PER_TURN && !wake_ns; launched++) {
        int64_t next_due_ns = FAK_NEVER;
        struct fak_query *query =
            load->source->next(load->source->context, fak_now_ns(), &next_due_ns);
        if (query) {
            struct sender *sender = least_busy(load);
            load->open++;
            sender->open++;
            dispatch(sender, query, false);
        } else {
            load->released_ns = wake_ns = next_due_ns;
        }
    }
    load->exhausted = wake_ns == FAK_NEVER;
    fak_alarm_set(load->timer, wake_ns ? wake_ns : fak_now_ns());
    for (size_t i = 0; i < load->sender_count && load->cuts_off; i++)
        dispatch(&load->senders[i], NULL, true);
    load->cuts_off = false;
}

void fak_load_cut_off(struct fak_load *load)
{
    load->cuts_off = true;
}

static size_t threads_for(size_t concurrency)
{
    cpu_set_t allowed;
    size_t cores =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed) : 1;
    size_t wanted = (concurrency + STREAMS_PER_THREAD - 1) / STREAMS_PER_THREAD;
    return wanted < cores ? wanted : cores - 1;
}

struct fak_load *fak_load_new(const struct fak_arm *arm, size_t concurrency, size_t threads,
                              char **error)
{
    enum {
        DESCRIPTORS_PER_THREAD = 8
    };
    threads = threads ? threads : threads_for(concurrency);
    if (!fak_reserve_descriptors(concurrency + (threads > 1 ? DESCRIPTORS_PER_THREAD * threads : 0),
                                 error))
        return NULL;
    struct fak_load *load = fak_alloc(1, sizeof *load);
    load->arm = arm;
    load->sender_count = threads > 1 ? threads + 1 : 1;
    load->senders = fak_alloc(load->sender_count, sizeof *load->senders);
    for (size_t i = 0; i < load->sender_count; i++) {
        struct sender *sender = &load->senders[i];
        struct mailbox *inbox = &sender->inbox;
        *sender = (struct sender){.load = load, .http = fak_http_new(fak_coarse_loop_new())};
        *inbox = (struct mailbox){.lock = PTHREAD_MUTEX_INITIALIZER,
                                  .last = &inbox->first,
                                  .bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                  .receive = i ? send_request : finish_request};
        inbox->event = event_new(fak_http_loop(sender->http), inbox->bell, EV_READ | EV_PERSIST,
                                 collect, inbox);
        event_add(inbox->event, NULL);
    }
    load->timer = fak_alarm_new(fak_http_loop(load->senders->http), launch_due, load);
    return load;
}

static void *send_until_stopped(void *context)
{
    struct sender *sender = context;
    fak_strain_start(&sender->strain, fak_http_loop(sender->http));
    event_base_dispatch(fak_http_loop(sender->http));
    fak_strain_stop(&sender->strain);
    return NULL;
}

static cJSON *report_of(struct sender *sender)
{
    cJSON *report = fak_strain_evidence(&sender->strain);
    fak_json_set(report, "sent", fak_json("%zu", sender->sent));
    fak_json_set(report, "sent_late", fak_json("%zu", sender->sent_late));
    sender->sent = sender->sent_late = 0;
    return report;
}

cJSON *fak_load_send(struct fak_load *load, const struct fak_queries *source)
{
    struct event_base *loop = fak_http_loop(load->senders->http);
    load->source = source;
    load->exhausted = false;
    load->released_ns = fak_now_ns();
    atomic_store(&load->peak, 0);
    for (size_t i = 1; i < load->sender_count; i++)
        if (pthread_create(&load->senders[i].thread, NULL, send_until_stopped, &load->senders[i]) !=
            0)
            abort();
    fak_strain_start(&load->senders->strain, loop);
    event_active(load->timer, EV_TIMEOUT, 0);
    while (load->open || !load->exhausted)
        event_base_loop(loop, EVLOOP_ONCE);
    fak_strain_stop(&load->senders->strain);

    cJSON *threads = fak_json("[%p]", report_of(load->senders));
    for (size_t i = 1; i < load->sender_count; i++) {
        dispatch(&load->senders[i], NULL, false);
        pthread_join(load->senders[i].thread, NULL);
        fak_json_push(threads, report_of(&load->senders[i]));
    }
    return fak_json("{peak_concurrency: %zu, threads: %p}", (size_t)atomic_load(&load->peak),
                    threads);
}

void fak_load_free_variable(struct fak_load **variable)
{
    struct fak_load *load = FAK_TAKE(*variable);
    if (!load)
        return;
    fak_alarm_free(load->timer);
    for (size_t i = 0; i < load->sender_count; i++) {
        event_free(load->senders[i].inbox.event);
        close(load->senders[i].inbox.bell);
        struct event_base *loop = fak_http_loop(load->senders[i].http);
        fak_http_free(load->senders[i].http);
        event_base_free(loop);
    }
    free(load->senders);
    free(load);
}
