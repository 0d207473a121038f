/* Independent requests, of filler or from a file: closed-loop, or open-loop at a rate. */
#include <math.h>

#include "plugins/sweep/workload/point.h"

#define LEAST_WARMUP_RATE 2.0

struct source {
    struct point *point;
    struct fak_random lengths, arrivals;
    const cJSON **prompts; /* shuffled */
    size_t prompt_count;
    double rate, due_s;
};

static size_t length_of(struct source *source, size_t longest)
{
    const struct fak_given *given = source->point->host->given;
    size_t shortest = (size_t)fmax(1, ceil((double)longest * given->number("range_ratio")));
    return shortest + fak_random_below(&source->lengths, longest - shortest + 1);
}

static struct sweep_request *make_request(struct source *source)
{
    struct point *point = source->point;
    size_t count = source->prompt_count, own = point->sent - point->inserted;
    if (is_inserted_next(point))
        return request_inserted(point);
    /* One tag for a whole pass over the prompts, so that they still share their prefixes. */
    uint64_t key = mix(point->salt + point->warming, count ? own / count : own);
    if (count)
        return request_prompt(point, key, fak_json_clone(source->prompts[own % count]), 0);
    size_t in = length_of(source, point->plan.input_tokens);
    return request_fixed(point, key, in, length_of(source, point->plan.output_tokens));
}

static double next_gap_s(struct source *source)
{
    double uniform = ((double)(fak_random_next(&source->arrivals) >> 11) + 1) / 0x1p53;
    return (fak_equal(source->point->host->given->text("arrivals"), "poisson") ? -log(uniform)
                                                                               : 1) /
           source->rate;
}

/* Due moments count from the start, never from the last send, so that delays don't add up. */
static struct fak_query *next(void *context, int64_t now_ns, int64_t *wake_ns)
{
    struct source *source = context;
    struct point *point = source->point;
    int64_t due_ns = source->rate > 0 ? point->start_ns + (int64_t)(source->due_s * 1e9) : now_ns;
    *wake_ns = point_watch(point, now_ns);
    if (!point_may_send(point, due_ns > now_ns ? due_ns : now_ns) ||
        !point_has_free_lane(point, now_ns))
        return NULL;
    if (due_ns > now_ns) {
        *wake_ns = due_ns < *wake_ns ? due_ns : *wake_ns;
        return NULL;
    }
    source->due_s += source->rate > 0 ? next_gap_s(source) : 0;
    struct sweep_request *sweep_request = make_request(source);
    sweep_request->cluster = point->sent;
    return point_launch(point, sweep_request, due_ns);
}

static void done(void *context, struct fak_query *query, const struct fak_reply *reply)
{
    point_finish_request(((struct source *)context)->point, (struct sweep_request *)query, reply);
}

static cJSON *run_phase(struct point *point, bool warming, size_t budget)
{
    const struct fak_given *given = point->host->given;
    uint64_t seed = mix((uint64_t)given->integer("seed"), warming);
    size_t count = fak_json_size(point->workload->prompts.requests), at = 0;
    FAK_AUTO const cJSON **prompts = fak_alloc(count, sizeof(cJSON *));
    FAK_AUTO size_t *order = fak_alloc(count, sizeof *order);
    fak_random_order(&(struct fak_random){seed}, order, count);
    FAK_EACH (prompt, point->workload->prompts.requests)
        prompts[order[at++]] = prompt;
    double rate = point->plan.rate;
    rate = warming && rate > 0 ? fmax(rate, LEAST_WARMUP_RATE) : rate;
    struct source source = {point, {seed}, {~seed}, prompts, count, rate, 0};
    point_begin_phase(point, warming, budget);
    cJSON *report = fak_load_send(point->load, &(struct fak_queries){&source, next, done});
    for (; rate > 0 && point->unsent < MOST_UNSENT &&
           point_missed(point, point->start_ns + (int64_t)(source.due_s * 1e9));
         point->unsent++)
        source.due_s += next_gap_s(&source);
    return report;
}

cJSON *fixed_run(struct point *point, const struct phases *phases)
{
    cJSON_Delete(run_phase(point, true, point->plan.warmup));
    phases->between(phases->context);
    return run_phase(point, false, point->plan.requests);
}
