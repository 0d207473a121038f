#include <math.h>

#include "fakrun/evidence.h"
#include "fakrun/sampler.h"
#include "plugins/sweep/diagnosis/diagnosis.h"

#define LATE_READING_S                                                                             \
    0.5 /* one that is due at a second's end, and no later, is still that one's */
#define LAST_MOMENT_S 0.001 /* a reading's time is rounded */
#define LEAST_HEARD 0.75    /* of the seconds */

enum {
    MOST_RANKS = 65536
};

const char *const role_names[] = {[ALL_ROLES] = NULL, [PREFILL] = "prefill", [DECODE] = "decode"};

static const char *const keys[] = {
    [WAITING] = "waiting",         [RUNNING] = "running",       [KV_USAGE] = "kv_usage",
    [PREEMPTIONS] = "preemptions", [CACHE_HITS] = "cache_hits", [CACHE_QUERIES] = "cache_queries",
    [REQUESTS] = "requests"};

struct reading {
    struct servers *servers;
    const struct progress *progress;
    size_t latest; /* the rank of the line before */
};

static void add_to(double *total, double value)
{
    *total = isnan(value) ? *total : isnan(*total) ? value : *total + value;
}

static void set_unknown(double *values)
{
    for (enum field field = 0; field < FIELD_COUNT; field++)
        values[field] = NAN;
}

static struct rank *rank_of(struct reading *reading, const cJSON *line)
{
    struct servers *servers = reading->servers;
    double page = fak_json_number(line, "page", 0), number = fak_json_number(line, "rank", -1);
    for (size_t tried = 0; tried < servers->rank_count; tried++) {
        struct rank *rank =
            &servers->ranks[reading->latest = (reading->latest + 1) % servers->rank_count];
        if (rank->page == page && rank->number == number)
            return rank;
    }
    if (servers->rank_count == MOST_RANKS)
        return NULL;
    struct rank *rank = FAK_PUSH(servers->ranks, servers->rank_count);
    *rank = (struct rank){page, number};
    for (enum role role = PREFILL; role < ROLE_COUNT; role++)
        rank->role = fak_equal(fak_json_text(line, "role"), role_names[role]) ? role : rank->role;
    set_unknown(rank->sum);
    set_unknown(rank->most);
    set_unknown(rank->latest);
    return rank;
}

static struct server_second *second_of(const struct reading *reading, enum role role, size_t second)
{
    struct server_second **seconds = &reading->servers->in_second[role];
    if (!*seconds) {
        *seconds = fak_alloc(reading->progress->seconds, sizeof **seconds);
        for (size_t i = 0; i < reading->progress->seconds; i++)
            set_unknown((*seconds)[i].values);
    }
    return &(*seconds)[second];
}

/* A prefill engine and a decode engine both count a request and its prompt, so the total has the
 * cache of the first and the requests of the second. */
static void add_to_second(struct server_second *second, const double *values, bool is_total,
                          const struct rank *rank)
{
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        bool is_cache = field == CACHE_HITS || field == CACHE_QUERIES;
        if (is_total &&
            ((is_cache && rank->role == DECODE) || (field == REQUESTS && rank->role == PREFILL)))
            continue;
        if (field == KV_USAGE)
            second->values[field] = fmax(second->values[field], values[field]);
        else
            add_to(&second->values[field], values[field]);
    }
    second->ranks_heard += !isnan(fmax(fmax(values[WAITING], values[RUNNING]), values[KV_USAGE]));
}

/* A counter that fell belongs to a server that restarted, so it has no rise. */
static void add_line(void *context, const cJSON *line)
{
    struct reading *reading = context;
    if (fak_json_true(line, "unread") && !reading->servers->unread_pages++)
        reading->servers->first_unread = fak_json_number(line, "page", 0) + 1;
    struct rank *rank = reading->servers->unread_pages ? NULL : rank_of(reading, line);
    if (!rank)
        return;
    double at_s = fak_json_number(line, "t_ms", 0) / 1000, values[FIELD_COUNT];
    bool is_under_load = at_s > 0 && at_s <= reading->progress->duration_s;
    size_t last = reading->progress->seconds - 1,
           second = is_under_load ? (size_t)fmax(ceil(at_s - LATE_READING_S) - 1, 0) : last;
    reading->servers->block_size =
        fmax(reading->servers->block_size, fak_json_number(line, "block_size", 0));
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        double value = fak_json_number(line, keys[field], NAN);
        if (field >= PREEMPTIONS) {
            double rise =
                value - (at_s > 0 && isnan(rank->latest[field]) ? 0 : rank->latest[field]);
            add_to(&rank->sum[field], values[field] = rise >= 0 ? rise : NAN);
            rank->latest[field] = isnan(value) ? rank->latest[field] : value;
            continue;
        }
        rank->has_gauges |= !isnan(value);
        values[field] = second >= rank->next_second ? value : NAN;
        add_to(&rank->sum[field], is_under_load ? value : NAN);
        rank->most[field] = fmax(rank->most[field], is_under_load ? value : NAN);
    }
    if (at_s <= 0)
        return;
    rank->readings += is_under_load;
    rank->has_last_reading |= at_s >= reading->progress->duration_s - LAST_MOMENT_S;
    rank->next_second = second + 1;
    add_to_second(second_of(reading, ALL_ROLES, second), values, true, rank);
    if (rank->role)
        add_to_second(second_of(reading, rank->role, second), values, false, rank);
}

/* A sum that lacks a rank would be too low. */
static void drop_partial_seconds(struct servers *servers, enum role role, size_t seconds)
{
    size_t ranks = 0;
    for (size_t i = 0; i < servers->rank_count; i++)
        ranks += servers->ranks[i].has_gauges && (!role || servers->ranks[i].role == role);
    for (size_t i = 0; i < seconds && servers->in_second[role]; i++)
        if (servers->in_second[role][i].ranks_heard < ranks)
            set_unknown(servers->in_second[role][i].values);
}

/* A rank that fell silent has no mean and no total. */
static void drop_partial_sums(struct rank *rank, double duration_s)
{
    for (enum field field = 0; field < FIELD_COUNT; field++)
        if (field < PREEMPTIONS ? rank->readings < LEAST_HEARD * floor(duration_s)
                                : !rank->has_last_reading)
            rank->sum[field] = NAN;
}

struct servers servers_of(const struct fak_verify *host, const struct point_samples *samples,
                          const struct progress *progress)
{
    struct servers servers = {0};
    FAK_AUTO char *file = fak_format(SERVER_FILE, samples->plan.name);
    if (!samples->counters_flaw)
        fak_evidence_each(host, NULL, file, "?" FAK_SERVER_SHAPE, add_line,
                          &(struct reading){&servers, progress});
    for (enum role role = 0; role < ROLE_COUNT; role++)
        drop_partial_seconds(&servers, role, progress->seconds);
    for (size_t i = 0; i < servers.rank_count; i++)
        drop_partial_sums(&servers.ranks[i], progress->duration_s);
    servers.rank_count = servers.unread_pages ? 0 : servers.rank_count;
    return servers;
}

void servers_free(struct servers *servers)
{
    for (enum role role = 0; role < ROLE_COUNT; role++)
        free(servers->in_second[role]);
    free(servers->ranks);
}
