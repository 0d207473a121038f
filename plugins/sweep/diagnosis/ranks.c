/* The servers' queues, and how evenly the load fell on the ranks of each role. */
#include <math.h>

#include "fakrun/display.h"
#include "plugins/sweep/diagnosis/diagnosis.h"

#define HOT 1.5           /* times the mean */
#define BEYOND_CHANCE 4.0 /* standard deviations of a count */

struct role_load {
    enum role role;
    double ranks, requests, waiting, preemptions;
    double most_requests, most_waiting;
    size_t busiest;
};

static double mean_of(const struct rank *rank, enum field field)
{
    return rank->sum[field] / rank->readings;
}

static void put(struct frame *frame, struct fak_metric metric, enum role role, const char *rank,
                double value)
{
    const char *labels[] = {"role", role_names[role], rank ? "rank" : NULL, rank, NULL};
    metric.labels = role ? labels : labels + 2;
    figures_put(frame, metric, NULL, (struct fak_statistic){{value, NAN, NAN}});
}

static void report_rank(struct frame *frame, const struct rank *rank, size_t number, cJSON *tables)
{
    struct fak_figure name = fak_figure((double)number);
    double hit_rate = rank->sum[CACHE_HITS] / rank->sum[CACHE_QUERIES];
    put(frame, (struct fak_metric){.name = "rank_requests"}, rank->role, name.text,
        rank->sum[REQUESTS]);
    put(frame, (struct fak_metric){.name = "rank_cache_hit_rate", .better = FAK_HIGHER}, rank->role,
        name.text, hit_rate);
    put(frame, (struct fak_metric){.name = "rank_waiting", .better = FAK_LOWER}, rank->role,
        name.text, mean_of(rank, WAITING));
    tables_add(
        tables, "Ranks",
        FAK_LIST("point", "role", "rank", "requests", "cache hits, %", "tokens not in cache",
                 "mean queue", "longest queue", "mean running", "highest KV use, %", "preemptions"),
        FAK_LIST(frame->plan->title, fak_or(role_names[rank->role], "both"), name.text,
                 cell_of(rank->sum[REQUESTS]).text, percent_cell_of(hit_rate).text,
                 cell_of(rank->sum[CACHE_QUERIES] - rank->sum[CACHE_HITS]).text,
                 cell_of(mean_of(rank, WAITING)).text, cell_of(rank->most[WAITING]).text,
                 cell_of(mean_of(rank, RUNNING)).text, percent_cell_of(rank->most[KV_USAGE]).text,
                 cell_of(rank->sum[PREEMPTIONS]).text));
}

/* Its ranks are numbered from 0, in the order of `metrics_urls`. A sum that lacks one is NaN. */
static struct role_load report_ranks(struct frame *frame, const struct servers *servers,
                                     enum role role, cJSON *tables)
{
    struct role_load load = {role};
    for (const struct rank *rank = servers->ranks;
         rank && rank < servers->ranks + servers->rank_count; rank++) {
        if (rank->role != role || !rank->has_gauges)
            continue;
        if (servers->rank_count > 1)
            report_rank(frame, rank, (size_t)load.ranks, tables);
        load.busiest = rank->sum[REQUESTS] > load.most_requests ? (size_t)load.ranks : load.busiest;
        load.ranks++;
        load.requests += rank->sum[REQUESTS];
        load.waiting += mean_of(rank, WAITING);
        load.preemptions += rank->sum[PREEMPTIONS];
        load.most_requests = fmax(load.most_requests, rank->sum[REQUESTS]);
        load.most_waiting = fmax(load.most_waiting, mean_of(rank, WAITING));
    }
    return load;
}

static void report_role(struct frame *frame, struct role_load load)
{
    double mean = load.requests / load.ranks;
    put(frame, (struct fak_metric){.name = "server_waiting", .better = FAK_LOWER}, load.role, NULL,
        load.waiting);
    put(frame, (struct fak_metric){.name = "preemptions", .better = FAK_LOWER}, load.role, NULL,
        load.preemptions);
    if (load.ranks < 2)
        return;
    put(frame, (struct fak_metric){.name = "request_imbalance", .unit = "x", .better = FAK_LOWER},
        load.role, NULL, load.most_requests / mean);
    put(frame, (struct fak_metric){.name = "queue_imbalance", .unit = "x", .better = FAK_LOWER},
        load.role, NULL, load.most_waiting / (load.waiting / load.ranks));
    if (load.most_requests >= HOT * mean && load.most_requests > mean + BEYOND_CHANCE * sqrt(mean))
        note_on(frame,
                "%s%srank %zu is hot: it had %g requests, and the mean of the %g ranks is %s",
                fak_or(role_names[load.role], ""), load.role ? " " : "", load.busiest,
                load.most_requests, load.ranks, fak_figure(mean).text);
}

void ranks_report(struct frame *frame, const struct servers *servers, cJSON *tables)
{
    struct role_load loads[ROLE_COUNT];
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        loads[role] = report_ranks(frame, servers, role, tables);
        if (loads[role].ranks > 0)
            report_role(frame, loads[role]);
    }
    if (servers->unread_pages)
        note_on(frame,
                "%zu of the pages that metrics_urls stand for could not be read, the first being "
                "number %g, "
                "so the ranks, queues and timeline are withheld; check the hosts and the ports",
                servers->unread_pages, servers->first_unread);
    bool fell_silent = false;
    for (size_t i = 0; i < servers->rank_count; i++)
        fell_silent |=
            !servers->ranks[i].has_last_reading ||
            (!isnan(servers->ranks[i].most[WAITING]) && isnan(servers->ranks[i].sum[WAITING]));
    if (fell_silent)
        note_on(frame, "a metrics page did not answer for a part of the point, so the figures that "
                       "would include its ranks are withheld");
    for (enum role role = PREFILL; role < ROLE_COUNT; role++) {
        struct role_load own = loads[role], other = loads[role == PREFILL ? DECODE : PREFILL];
        if (other.ranks > 0 && own.waiting >= fmax(own.ranks, 1) && own.waiting > 4 * other.waiting)
            note_on(
                frame,
                "requests queue for the %s ranks, and the %s ranks wait for them: on average %s "
                "were waiting there, against %s",
                role_names[role], role_names[other.role], fak_figure(own.waiting).text,
                fak_figure(other.waiting).text);
    }
}
