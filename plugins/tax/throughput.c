/* Requests a second at a set concurrency. Each arm gets several short slices, in shuffled turns, so
 * that a busy moment of the machine falls on no arm alone. */
#include "fakrun/clock.h"
#include "plugins/tax/tax.h"

#define OPENING_MARK "@OPENING@"

/* To spare the client, its query is encoded once, and its records are written afterwards. */
struct slice {
    struct fak_random *random;
    struct fak_query query;
    struct fak_wire wire;
    struct fak_piece *between; /* that text, cut at each place of the opening */
    size_t between_count;
    int64_t start_ns, end_ns;
    size_t concurrency, sent, failed, count;
    struct fak_timing *timings;
};

struct request {
    struct fak_query query; /* first, so that the two pointers convert */
    struct fak_wire wire;
    char *opening;
    struct fak_piece pieces[];
};

static void cut_at_marks(struct slice *slice)
{
    const char *at = slice->wire.own_text;
    for (const char *mark; (mark = strstr(at, OPENING_MARK)); at = mark + strlen(OPENING_MARK))
        *FAK_PUSH(slice->between, slice->between_count) =
            (struct fak_piece){at, (size_t)(mark - at)};
    *FAK_PUSH(slice->between, slice->between_count) = (struct fak_piece){at, strlen(at)};
}

static struct fak_query *new_request(struct slice *slice)
{
    size_t count = 2 * slice->between_count - 1;
    struct request *request = fak_alloc(1, sizeof *request + count * sizeof *request->pieces);
    *request = (struct request){slice->query, slice->wire, fresh_opening(slice->random)};
    struct fak_piece opening = {request->opening, strlen(request->opening)};
    for (size_t i = 0; i < count; i++)
        request->pieces[i] = i % 2 ? opening : slice->between[i / 2];
    request->wire.pieces = request->pieces;
    request->wire.count = count;
    request->query.encoded = &request->wire;
    return &request->query;
}

static struct fak_query *next(void *context, int64_t now_ns, int64_t *wake_ns)
{
    struct slice *slice = context;
    bool is_over = now_ns >= slice->end_ns || 2 * slice->failed >= GIVE_UP_AFTER + slice->count;
    if (slice->sent - slice->count == slice->concurrency ||
        (is_over && slice->sent >= slice->concurrency))
        return NULL;
    slice->sent++;
    return new_request(slice);
}

static void done(void *context, struct fak_query *query, const struct fak_reply *reply)
{
    struct slice *slice = context;
    *FAK_PUSH(slice->timings, slice->count) = fak_timing_of(reply, slice->start_ns, 0);
    slice->failed += reply->outcome != FAK_OK && !reply->unshown_tokens;
    free(((struct request *)query)->opening);
    free(query);
}

static void run_slice(struct bench *bench, size_t leg, size_t number)
{
    const struct fak_run *host = bench->host;
    struct slice slice = {&bench->random, query_opened_by(&bench->queries, OPENING_MARK),
                          .concurrency = (size_t)host->given->integer("concurrency")};
    slice.wire = fak_query_encode(&slice.query, bench->legs[leg].arm);
    fak_wire_join(&slice.wire);
    cut_at_marks(&slice);
    slice.start_ns = fak_now_ns();
    slice.end_ns = fak_deadline_ns(host->given->number("throughput_s") / SLICES);
    cJSON *client = fak_load_send(bench->legs[leg].load, &(struct fak_queries){&slice, next, done});
    FAK_AUTO char *requests = fak_format(LOAD_FILE, bench->case_name, leg_name(leg).text);
    FAK_AUTO char *slices = fak_format(SLICES_FILE, bench->case_name);
    for (size_t i = 0; i < slice.count; i++)
        fak_record(host, requests,
                   fak_timing_write(&slice.timings[i], fak_json("{slice: %zu}", number)));
    fak_record(
        host, slices,
        fak_json("{leg: %s, sent: %zu, client: %p}", leg_name(leg).text, slice.sent, client));
    fak_wire_free(&slice.wire);
    free(slice.timings);
    free(slice.between);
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
