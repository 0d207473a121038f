#include <time.h>

#include "fakrun/clock.h"
#include "fakrun/simulated.h"
#include "plugins/sim/sim.h"

struct generation {
    struct sim *sim;
    const struct api *api;
    struct output output;
    struct event *timer;
    bool streamed, is_waiting;
    TAILQ_ENTRY(generation) in_queue;
    size_t made, in_this_step;
    int64_t due_ns; /* of this step. It counts from the arrival, so a late step does not delay the
                       next */
};

static void leave_queue(struct generation *generation)
{
    TAILQ_REMOVE(&generation->sim->queue, generation, in_queue);
    generation->sim->engine.waiting--;
    generation->is_waiting = false;
}

/* The next one starts when the place was due to be free, so that late timers cost no capacity. */
static void pass_place_on(struct sim *sim, int64_t free_ns)
{
    struct generation *next = TAILQ_FIRST(&sim->queue);
    if (!next) {
        sim->engine.running--;
        return;
    }
    leave_queue(next);
    sim->engine.held_tokens += next->output.prefill.tokens;
    if (free_ns + next->output.prefill.duration_ns > next->due_ns)
        next->due_ns = free_ns + next->output.prefill.duration_ns;
    struct timeval wait = fak_time_until(next->due_ns);
    evtimer_add(next->timer, &wait);
}

static void free_generation(void *context)
{
    struct generation *generation = context;
    int64_t now_ns = fak_now_ns();
    if (generation->is_waiting) {
        leave_queue(generation);
    } else {
        generation->sim->engine.held_tokens -= generation->output.prefill.tokens;
        pass_place_on(generation->sim, generation->due_ns < now_ns ? generation->due_ns : now_ns);
    }
    event_free(generation->timer);
    answer_free(&generation->output.answer);
    cJSON_Delete(generation->output.envelope);
    free(generation);
}

void output_event(struct output *output, cJSON *event)
{
    FAK_AUTO_TEXT struct fak_text text = {0};
    if (fak_json_text(event, "type"))
        fak_text_printf(&text, "event: %s\n", fak_json_text(event, "type"));
    fak_text_put(&text, "data: ");
    fak_json_write(&text, event);
    fak_text_put(&text, "\n\n");
    fak_exchange_send(output->exchange, text.bytes, text.size);
    output->events++;
    cJSON_Delete(event);
}

bool output_needs_block(const struct output *output, const cJSON *delta)
{
    return !fak_equal(output->block, delta->child->string) ||
           fak_json_get(fak_json_first(fak_json_get(delta, "tool_calls")), "id");
}

static void finish(struct generation *generation)
{
    struct output *output = &generation->output;
    if (generation->streamed) {
        generation->api->close(output);
        fak_exchange_end(output->exchange);
    } else {
        fak_exchange_json(output->exchange, 200, generation->api->whole(output));
    }
    free_generation(generation);
}

/* The text of one step goes in one chunk, as an engine sends it. */
static void send_step(struct generation *generation, size_t end)
{
    FAK_AUTO_TEXT struct fak_text text = {0};
    for (size_t token = generation->made; token <= end; token++) {
        FAK_AUTO_JSON cJSON *delta =
            token < end ? answer_delta(&generation->output.answer, token) : NULL;
        if (fak_json_text(delta, "content")) {
            fak_text_put(&text, fak_json_text(delta, "content"));
            continue;
        }
        FAK_AUTO_JSON cJSON *joined = text.size ? fak_json("{content: %s}", text.bytes) : NULL;
        if (joined)
            generation->api->send(&generation->output, joined);
        fak_text_cut(&text, 0);
        if (delta)
            generation->api->send(&generation->output, delta);
    }
}

static void advance(void *context)
{
    struct generation *generation = context;
    struct engine *engine = &generation->sim->engine;
    generation->output.exchange->on_drained = NULL;
    while (generation->due_ns <= fak_now_ns()) {
        if (fak_exchange_is_backed_up(generation->output.exchange)) {
            generation->output.exchange->on_drained = advance;
            return;
        }
        size_t end = generation->made + generation->in_this_step;
        end = end < generation->output.answer.tokens ? end : generation->output.answer.tokens;
        if (generation->streamed)
            send_step(generation, end < generation->output.answer.spoken
                                      ? end
                                      : generation->output.answer.spoken);
        engine->generated_tokens += end - generation->made;
        generation->made = end;
        if (end == generation->output.answer.tokens) {
            engine->finished++;
            finish(generation);
            return;
        }
        struct step step = engine_step(engine);
        generation->in_this_step = step.tokens;
        generation->due_ns += step.duration_ns;
    }
    struct timeval wait = fak_time_until(generation->due_ns);
    evtimer_add(generation->timer, &wait);
}

static void on_timer(evutil_socket_t unused, short what, void *generation)
{
    advance(generation);
}

void generation_start(struct sim *sim, const struct api *api, struct fak_exchange *exchange,
                      const cJSON *request, size_t max_tokens, int64_t arrived_ns)
{
    struct generation *generation = fak_alloc(1, sizeof *generation);
    bool streamed = fak_json_true(request, "stream");
    FAK_AUTO char *id =
        fak_format("chatcmpl-" FAK_SIMULATED_MARK "-%llu", (unsigned long long)++sim->requests);
    struct prefill prefill = engine_prefill(&sim->engine, request);
    *generation = (struct generation){
        .sim = sim,
        .api = api,
        .output = {exchange,
                   fak_json("{id: %s, object: null, created: %lld, model: %s, "
                            "system_fingerprint: %s, simulated: true, " KV_PARAMETERS "?: %p}",
                            id, (long long)time(NULL), sim->model, FAK_SIMULATED_MARK,
                            engine_kv_offer(&sim->engine, request, prefill, id)),
                   answer_for(sim, request, max_tokens), prefill,
                   fak_json_true(fak_json_get(request, "stream_options"), "include_usage")},
        .timer = evtimer_new(sim->loop, on_timer, generation),
        .streamed = streamed,
        .in_this_step = 1,
        .due_ns = arrived_ns + prefill.duration_ns,
    };
    exchange->context = generation;
    exchange->on_gone = free_generation;
    if (streamed) {
        fak_exchange_add_header(exchange, "Content-Type", "text/event-stream");
        fak_exchange_add_header(exchange, "Cache-Control", "no-cache");
        fak_exchange_begin(exchange, 200);
        api->open(&generation->output);
    }
    if (sim->engine.running < sim->engine.batch_limit) {
        sim->engine.running++;
        sim->engine.held_tokens += prefill.tokens;
        advance(generation);
        return;
    }
    generation->is_waiting = true;
    sim->engine.waiting++;
    TAILQ_INSERT_TAIL(&sim->queue, generation, in_queue);
}
