/* Independent requests of filler, each at its recorded time. */
#include <math.h>

#include "plugins/sweep/workload/point.h"

#define LATEST_S 4e9

struct source {
    struct point *point;
    double time_scale;
    size_t table, row;
    double start_s; /* of that table: each starts when the last request of the one before was due */
};

static const struct timetable *timetable_of(const struct source *source)
{
    const struct corpus *corpus = &source->point->workload->corpus;
    return &corpus->timetables[source->table % corpus->timetable_count];
}

static double due_s_of(const struct source *source)
{
    return fmin(source->start_s +
                    timetable_of(source)->arrivals[source->row].t * source->time_scale,
                LATEST_S);
}

static void move_on(struct source *source)
{
    double due_s = due_s_of(source);
    if (++source->row == timetable_of(source)->count)
        *source = (struct source){source->point, source->time_scale, source->table + 1, 0, due_s};
}

static struct fak_query *next(void *context, int64_t now_ns, int64_t *wake_ns)
{
    struct source *source = context;
    struct point *point = source->point;
    const struct corpus *corpus = &point->workload->corpus;
    *wake_ns = point_watch(point, now_ns);
    if (point->workload->once && source->table == corpus->timetable_count)
        return NULL;
    const struct arrival *arrival = &timetable_of(source)->arrivals[source->row];
    double due_s = due_s_of(source);
    int64_t due_ns = source->time_scale > 0 ? point->start_ns + (int64_t)(due_s * 1e9) : now_ns;
    if (!point_may_send(point, due_ns > now_ns ? due_ns : now_ns) ||
        !point_has_free_lane(point, now_ns))
        return NULL;
    if (due_ns > now_ns) {
        *wake_ns = due_ns < *wake_ns ? due_ns : *wake_ns;
        return NULL;
    }
    struct sweep_request *sweep_request;
    if (is_inserted_next(point)) {
        sweep_request = request_inserted(point);
    } else {
        move_on(source);
        sweep_request =
            request_fixed(point, mix(point->salt + point->warming, point->sent), arrival->in,
                          point->warming || !arrival->out ? 1 : arrival->out);
        sweep_request->blocks = arrival->in;
    }
    sweep_request->cluster = point->sent;
    return point_launch(point, sweep_request, due_ns);
}

static void done(void *context, struct fak_query *query, const struct fak_reply *reply)
{
    point_finish_request(((struct source *)context)->point, (struct sweep_request *)query, reply);
}

cJSON *timetable_run(struct point *point, const struct phases *phases)
{
    const struct fak_given *given = point->host->given;
    struct source source = {point};
    struct fak_queries queries = {&source, next, done};
    point_begin_phase(point, true, point->plan.warmup);
    cJSON_Delete(fak_load_send(point->load, &queries));
    phases->between(phases->context);
    source = (struct source){point, time_scale_of(given)};
    point_begin_phase(point, false, point->plan.requests);
    cJSON *report = fak_load_send(point->load, &queries);
    for (; source.time_scale > 0 && point->unsent < MOST_UNSENT &&
           point_missed(point, point->start_ns + (int64_t)(due_s_of(&source) * 1e9));
         point->unsent++)
        move_on(&source);
    return report;
}
