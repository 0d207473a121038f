#include <math.h>

#include "plugins/sweep/workload/point.h"

enum {
    SHORTEST_TO_ABORT = 16, /* tokens */
};

/* A point shorter than one stretch still gets one. */
static void schedule_next(struct schedule *schedule, size_t budget)
{
    double place = (double)fak_random_below(&schedule->random, 1 << 20) / (1 << 20);
    double index = schedule->count ? ((double)schedule->count + place) / schedule->share
                                   : place * fmin(1 / schedule->share, (double)budget);
    schedule->next_index = schedule->share > 0 ? (size_t)fmin(index, 1e18) : SIZE_MAX;
}

void inserted_begin(struct point *point)
{
    const struct fak_given *given = point->host->given;
    uint64_t seed = (uint64_t)given->integer("seed");
    bool is_measured = !point->warming && !point->plan.is_scout;
    point->inserted = 0;
    point->canary_schedule = (struct schedule){
        is_measured && canaries_usable(point->canaries) ? canary_share_of(given) : 0,
        .random = {mix(seed, 2)}};
    point->abort_schedule =
        (struct schedule){is_measured ? given->number("abort_share") : 0, .random = {mix(seed, 3)}};
    schedule_next(&point->canary_schedule, point->budget);
    schedule_next(&point->abort_schedule, point->budget);
}

bool is_inserted_next(const struct point *point)
{
    return point->sent >= point->canary_schedule.next_index ||
           point->sent >= point->abort_schedule.next_index;
}

static struct sweep_request *request_to_abort(struct point *point)
{
    size_t out = point->usual_out > SHORTEST_TO_ABORT ? point->usual_out : SHORTEST_TO_ABORT;
    struct sweep_request *request =
        request_fixed(point, mix(~point->salt, ~point->sent), point->usual_in, out);
    request->query.aborts_after = 1 + fak_random_below(&point->abort_schedule.random, out / 2);
    return request;
}

struct sweep_request *request_inserted(struct point *point)
{
    bool is_canary = point->canary_schedule.next_index <= point->abort_schedule.next_index;
    struct schedule *schedule = is_canary ? &point->canary_schedule : &point->abort_schedule;
    struct sweep_request *request =
        is_canary ? request_canary(point, schedule->count) : request_to_abort(point);
    request->is_inserted = true;
    point->inserted++;
    schedule->count++;
    schedule_next(schedule, point->budget);
    return request;
}
