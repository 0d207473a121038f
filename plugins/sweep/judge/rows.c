/* A line of a point's REQUESTS_FILE. */
#include "plugins/sweep/judge/samples.h"

#define MOST_NUMBERED 1e9

struct reading {
    struct row row;
    double index, cluster;
    const char *(*each)(void *context, const struct row *row);
    void *context;
};

bool is_inserted(const struct row *row)
{
    return row->is_canary || row->is_to_abort;
}

bool was_aborted(const struct row *row)
{
    return row->is_to_abort && row->timing.outcome == FAK_TRUNCATED && row->timing.chunks > 0;
}

static const char *pass_on(void *context, const struct fak_timing *timing)
{
    struct reading *reading = context;
    if (reading->cluster < 0 || reading->cluster > MOST_NUMBERED)
        return "\"cluster\" is out of range";
    if (reading->index < 0 || reading->index > MOST_NUMBERED)
        return "\"index\" is out of range";
    reading->row.timing = *timing;
    reading->row.index = (size_t)reading->index;
    reading->row.cluster = (size_t)reading->cluster;
    return reading->each(reading->context, &reading->row);
}

void rows_read(const struct fak_verify *host, const char *rung, const char *point,
               const char *(*each)(void *context, const struct row *row), void *context)
{
    struct reading reading = {.each = each, .context = context};
    struct row *row = &reading.row;
    const struct fak_member own[] = {
        {"index", &reading.index},
        {"cluster", &reading.cluster},
        {"in", &row->asked_in},
        {"out", &row->asked_out},
        {"blocks", &row->blocks},
        {"hit_blocks", &row->hit_blocks},
        {"overflow", .flag = &row->overflow, .optional = true},
        {"unfinished", .flag = &row->unfinished, .optional = true},
        {"canary", .flag = &row->is_canary, .optional = true},
        {"abort", .flag = &row->is_to_abort, .optional = true},
        {"turn", &row->turn, .optional = true},
        {"reusable", &row->reusable, .optional = true},
        {"idle_ms", &row->idle_ms, .optional = true},
        {"server", &row->server, .optional = true},
        {"last_server", &row->last_server, .optional = true},
        {0},
    };
    FAK_AUTO char *file = fak_format(REQUESTS_FILE, point);
    fak_timings_read(host, rung, file, &(struct fak_timing_reader){own, true, pass_on, &reading});
}
