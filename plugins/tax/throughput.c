/* Requests a second at a set concurrency. Each arm gets several short slices, in shuffled turns, so
 * that a busy moment of the machine falls on no arm alone. */
#include "fakrun/clock.h"
#include "plugins/tax/tax.h"

/* Its records are written afterwards, which would otherwise slow the client. */
struct slice {
    struct bench *bench;
    int64_t start_ns, end_ns;
    size_t concurrency, sent, failed, count;
    struct fak_timing *timings;
};

static struct fak_query *next(void *context, int64_t now_ns, int64_t *wake_ns)
{
    struct slice *slice = context;
    bool is_over = now_ns >= slice->end_ns || 2 * slice->failed >= GIVE_UP_AFTER + slice->count;
    if (slice->sent - slice->count == slice->concurrency ||
        (is_over && slice->sent >= slice->concurrency))
        return NULL;
    slice->sent++;
    return fresh_query(&slice->bench->queries, &slice->bench->random);
}

static void done(void *context, struct fak_query *query, const struct fak_reply *reply)
{
    struct slice *slice = context;
    *FAK_PUSH(slice->timings, slice->count) = fak_timing_of(reply, slice->start_ns, 0);
    slice->failed += reply->outcome != FAK_OK && !reply->unshown_tokens;
    free(query);
}

static void run_slice(struct bench *bench, size_t leg, size_t number)
{
    const struct fak_run *host = bench->host;
    struct slice slice = {bench, fak_now_ns(),
                          fak_deadline_ns(host->given->number("throughput_s") / SLICES),
                          (size_t)host->given->integer("concurrency")};
    cJSON *client = fak_load_send(bench->legs[leg].load, &(struct fak_queries){&slice, next, done});
    FAK_AUTO char *requests = fak_format(LOAD_FILE, bench->case_name, leg_name(leg).text);
    FAK_AUTO char *slices = fak_format(SLICES_FILE, bench->case_name);
    for (size_t i = 0; i < slice.count; i++)
        fak_record(host, requests,
                   fak_timing_write(&slice.timings[i], fak_json("{slice: %zu}", number)));
    fak_record(
        host, slices,
        fak_json("{leg: %s, sent: %zu, client: %p}", leg_name(leg).text, slice.sent, client));
    free(slice.timings);
}

void measure_throughput(struct bench *bench)
{
    FAK_AUTO size_t *order = fak_alloc(bench->leg_count, sizeof *order);
    for (size_t slice = 0; slice < SLICES; slice++) {
        bench->host->progress(slice, SLICES, "%s (throughput)", bench->case_name);
        fak_random_order(&bench->random, order, bench->leg_count);
        for (size_t i = 0; i < bench->leg_count; i++)
            if (order[i] != CONTROL && !has_given_up(&bench->legs[order[i]]))
                run_slice(bench, order[i], slice);
    }
}
