/* Requests a second at a set concurrency. Each arm gets several short slices, in shuffled turns, so
 * that a busy moment of the machine falls on no arm alone. */
#include "fakrun/chat.h"
#include "fakrun/clock.h"
#include "plugins/tax/tax.h"

#define OPENING_MARK "@OPENING@"

enum {
    SLICES = 7
};

struct slice {
    struct bench *bench;
    struct leg_state *leg;
    const char *mark; /* the opening's place in the body; NULL if extra_body replaced it */
    int64_t end_ns;
    size_t running, succeeded, failed, unshown;
};

struct client {
    struct slice *slice;
    struct fak_piece pieces[3];
    char *opening;
};

static void send_next(struct client *client);

static void on_reply(void *context, struct fak_reply *reply)
{
    struct client *client = context;
    struct slice *slice = client->slice;
    bool ok = reply->outcome == FAK_OK;
    slice->succeeded += ok;
    slice->unshown += reply->unshown_tokens > 0;
    slice->failed += !ok && !reply->unshown_tokens;
    free(FAK_TAKE(client->opening));
    if (fak_now_ns() < slice->end_ns &&
        (ok || slice->failed < GIVE_UP_AFTER + slice->succeeded + slice->unshown))
        send_next(client);
    else
        slice->running--;
}

static void send_next(struct client *client)
{
    struct slice *slice = client->slice;
    client->opening = fresh_opening(&slice->bench->random);
    client->pieces[1] = (struct fak_piece){client->opening, strlen(client->opening)};
    fak_chat_start(slice->leg->pool,
                   &(struct fak_chat){
                       .arm = slice->leg->arm,
                       .body = client->pieces,
                       .body_pieces = slice->mark ? FAK_COUNT(client->pieces) : 1,
                       .timeout_s = slice->bench->host->given->number("request_timeout_s"),
                       .drops_text = true,
                       .context = client,
                       .on_reply = on_reply,
                   });
}

static void run_slice(struct bench *bench, struct leg_state *leg)
{
    const struct fak_given *given = bench->host->given;
    FAK_AUTO_JSON cJSON *tree =
        body_for(given, bench->case_name, leg->arm->model, OPENING_MARK, bench->history);
    FAK_AUTO char *body = fak_json_compact(tree);
    const char *mark = strstr(body, OPENING_MARK), *tail = mark ? mark + strlen(OPENING_MARK) : "";
    size_t count = (size_t)given->integer("concurrency");
    FAK_AUTO struct client *clients = fak_alloc(count, sizeof *clients);
    int64_t began_ns = fak_now_ns();
    struct slice slice = {bench, leg, mark, fak_deadline_ns(given->number("throughput_s") / SLICES),
                          count};
    for (size_t i = 0; i < count; i++) {
        clients[i] = (struct client){
            &slice,
            {{body, mark ? (size_t)(mark - body) : strlen(body)}, {0}, {tail, strlen(tail)}}};
        send_next(&clients[i]);
    }
    while (slice.running)
        event_base_loop(fak_http_loop(leg->pool), EVLOOP_ONCE);
    FAK_AUTO char *file = fak_format(SLICES_FILE, bench->case_name);
    fak_record(bench->host, file,
               fak_json("{leg: %s, succeeded: %zu, failed: %zu, unshown: %zu, elapsed_ns: %lld}",
                        leg_name((size_t)(leg - bench->legs)).text, slice.succeeded, slice.failed,
                        slice.unshown, (long long)(fak_now_ns() - began_ns)));
}

void measure_throughput(struct bench *bench)
{
    FAK_AUTO size_t *order = fak_alloc(bench->leg_count, sizeof *order);
    for (size_t slice = 0; slice < SLICES; slice++) {
        bench->host->progress(slice, SLICES, "%s (throughput)", bench->case_name);
        fak_random_order(&bench->random, order, bench->leg_count);
        for (size_t i = 0; i < bench->leg_count; i++)
            if (order[i] != CONTROL && !has_given_up(&bench->legs[order[i]]))
                run_slice(bench, &bench->legs[order[i]]);
    }
}
