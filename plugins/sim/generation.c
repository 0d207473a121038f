#include <time.h>

#include "fakrun/clock.h"
#include "fakrun/simulated.h"
#include "plugins/sim/sim.h"

struct generation {
    struct sim *sim;
    struct fak_exchange *exchange;
    struct event *timer;
    struct answer answer;
    cJSON *envelope; /* what the reply, or every chunk of it, starts with */
    bool streamed, wants_usage;
    struct prefill prefill;
    size_t made, in_this_step;
    int64_t due_ns; /* of this step. It counts from the arrival, so a late step does not delay the
                       next */
};

static void free_generation(void *context)
{
    struct generation *generation = context;
    generation->sim->engine.running--;
    event_free(generation->timer);
    answer_free(&generation->answer);
    cJSON_Delete(generation->envelope);
    free(generation);
}

static cJSON *usage_of(const struct generation *generation)
{
    const struct prefill *prefill = &generation->prefill;
    return fak_json("{prompt_tokens: %zu, completion_tokens: %zu, total_tokens: %zu, "
                    "prompt_tokens_details: {cached_tokens: %zu}}",
                    prefill->tokens, generation->answer.tokens,
                    prefill->tokens + generation->answer.tokens, prefill->cached);
}

static void send_chunk(struct generation *generation, cJSON *choices)
{
    FAK_AUTO_TEXT struct fak_text event = {0};
    fak_json_set(generation->envelope, "choices", choices);
    fak_text_put(&event, "data: ");
    fak_json_write(&event, generation->envelope);
    fak_text_put(&event, "\n\n");
    fak_exchange_send(generation->exchange, event.bytes, event.size);
}

static void send_delta(struct generation *generation, cJSON *delta, const char *finish_reason)
{
    send_chunk(generation,
               fak_json("[{index: 0, delta: %p, finish_reason: %s}]", delta, finish_reason));
}

static void finish_stream(struct generation *generation)
{
    static const char done[] = "data: [DONE]\n\n";
    send_delta(generation, fak_json("{}"), generation->answer.finish_reason);
    if (generation->wants_usage) {
        fak_json_set(generation->envelope, "usage", usage_of(generation));
        send_chunk(generation, fak_json("[]"));
    }
    fak_exchange_send(generation->exchange, done, strlen(done));
    fak_exchange_end(generation->exchange);
    free_generation(generation);
}

static void finish_whole(struct generation *generation)
{
    fak_json_set(generation->envelope, "choices",
                 fak_json("[{index: 0, message: %p, finish_reason: %s}]",
                          answer_message(&generation->answer), generation->answer.finish_reason));
    fak_json_set(generation->envelope, "usage", usage_of(generation));
    fak_exchange_json(generation->exchange, 200, FAK_TAKE(generation->envelope));
    free_generation(generation);
}

/* The text of one step goes in one chunk, as an engine sends it. */
static void send_step(struct generation *generation, size_t end)
{
    FAK_AUTO_TEXT struct fak_text text = {0};
    for (size_t token = generation->made; token <= end; token++) {
        FAK_AUTO_JSON cJSON *delta = token < end ? answer_delta(&generation->answer, token) : NULL;
        if (fak_json_text(delta, "content")) {
            fak_text_put(&text, fak_json_text(delta, "content"));
            continue;
        }
        if (text.size)
            send_delta(generation, fak_json("{content: %s}", text.bytes), NULL);
        fak_text_cut(&text, 0);
        if (delta)
            send_delta(generation, FAK_TAKE(delta), NULL);
    }
}

static void advance(void *context)
{
    struct generation *generation = context;
    struct engine *engine = &generation->sim->engine;
    generation->exchange->on_drained = NULL;
    while (generation->due_ns <= fak_now_ns()) {
        if (fak_exchange_is_backed_up(generation->exchange)) {
            generation->exchange->on_drained = advance;
            return;
        }
        size_t end = generation->made + generation->in_this_step;
        end = end < generation->answer.tokens ? end : generation->answer.tokens;
        if (generation->streamed)
            send_step(generation,
                      end < generation->answer.spoken ? end : generation->answer.spoken);
        engine->generated_tokens += end - generation->made;
        generation->made = end;
        if (end == generation->answer.tokens) {
            engine->finished++;
            (generation->streamed ? finish_stream : finish_whole)(generation);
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

void generation_start(struct sim *sim, struct fak_exchange *exchange, const cJSON *request,
                      size_t max_tokens, int64_t arrived_ns)
{
    struct generation *generation = fak_alloc(1, sizeof *generation);
    bool streamed = fak_json_true(request, "stream");
    FAK_AUTO char *id =
        fak_format("chatcmpl-" FAK_SIMULATED_MARK "-%llu", (unsigned long long)++sim->requests);
    struct prefill prefill = engine_prefill(&sim->engine, request);
    *generation = (struct generation){
        .sim = sim,
        .exchange = exchange,
        .timer = evtimer_new(sim->loop, on_timer, generation),
        .answer = answer_for(sim, request, max_tokens),
        .envelope = fak_json("{id: %s, object: %s, created: %lld, model: %s, "
                             "system_fingerprint: %s, simulated: true, " KV_PARAMETERS "?: %p}",
                             id, streamed ? "chat.completion.chunk" : "chat.completion",
                             (long long)time(NULL), sim->model, FAK_SIMULATED_MARK,
                             engine_kv_offer(&sim->engine, request, prefill, id)),
        .streamed = streamed,
        .wants_usage = fak_json_true(fak_json_get(request, "stream_options"), "include_usage"),
        .prefill = prefill,
        .in_this_step = 1,
        .due_ns = arrived_ns + prefill.duration_ns,
    };
    sim->engine.running++;
    exchange->context = generation;
    exchange->on_gone = free_generation;
    if (streamed) {
        fak_exchange_add_header(exchange, "Content-Type", "text/event-stream");
        fak_exchange_add_header(exchange, "Cache-Control", "no-cache");
        fak_exchange_begin(exchange, 200);
        send_delta(generation, fak_json("{role: 'assistant', content: ''}"), NULL);
    }
    advance(generation);
}
