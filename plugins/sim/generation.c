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
    size_t prompt_tokens, tokens, sent;
    int64_t arrived_ns;
};

static void free_generation(void *context)
{
    struct generation *generation = context;
    event_free(generation->timer);
    answer_free(&generation->answer);
    cJSON_Delete(generation->envelope);
    free(generation);
}

/* Counted from the request's arrival, so that a late token does not delay the next. */
static int64_t due_ns(const struct generation *generation, size_t token)
{
    const struct sim *sim = generation->sim;
    return generation->arrived_ns + sim->ttft_ns + (int64_t)token * sim->tpot_ns;
}

static void wake_at(struct generation *generation, int64_t moment_ns)
{
    struct timeval wait = fak_time_until(moment_ns);
    evtimer_add(generation->timer, &wait);
}

static cJSON *usage_of(const struct generation *generation)
{
    return fak_json("{prompt_tokens: %zu, completion_tokens: %zu, total_tokens: %zu}",
                    generation->prompt_tokens, generation->tokens,
                    generation->prompt_tokens + generation->tokens);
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

static void stream_due(void *context)
{
    struct generation *generation = context;
    generation->exchange->on_drained = NULL;
    for (; generation->sent < generation->tokens; generation->sent++) {
        if (due_ns(generation, generation->sent) > fak_now_ns()) {
            wake_at(generation, due_ns(generation, generation->sent));
            return;
        }
        if (fak_exchange_is_backed_up(generation->exchange)) {
            generation->exchange->on_drained = stream_due;
            return;
        }
        send_delta(generation, answer_delta(&generation->answer, generation->sent), NULL);
    }
    finish_stream(generation);
}

static void on_timer(evutil_socket_t unused, short what, void *context)
{
    struct generation *generation = context;
    if (generation->streamed)
        stream_due(generation);
    else
        finish_whole(generation);
}

void generation_start(struct sim *sim, struct fak_exchange *exchange, const cJSON *request,
                      size_t max_tokens, int64_t arrived_ns)
{
    struct generation *generation = fak_alloc(1, sizeof *generation);
    bool streamed = fak_json_true(request, "stream");
    FAK_AUTO char *id =
        fak_format("chatcmpl-" FAK_SIMULATED_MARK "-%llu", (unsigned long long)++sim->requests);
    *generation = (struct generation){
        .sim = sim,
        .exchange = exchange,
        .timer = evtimer_new(sim->loop, on_timer, generation),
        .answer = answer_for(sim, request, max_tokens),
        .envelope = fak_json("{id: %s, object: %s, created: %lld, model: %s, "
                             "system_fingerprint: %s, simulated: true}",
                             id, streamed ? "chat.completion.chunk" : "chat.completion",
                             (long long)time(NULL), sim->model, FAK_SIMULATED_MARK),
        .streamed = streamed,
        .wants_usage = fak_json_true(fak_json_get(request, "stream_options"), "include_usage"),
        .arrived_ns = arrived_ns,
    };
    generation->tokens = generation->answer.scripted + generation->answer.filler;
    FAK_EACH (message, fak_json_get(request, "messages")) {
        FAK_AUTO char *text = message_text(message);
        generation->prompt_tokens += count_words(text);
    }
    exchange->context = generation;
    exchange->on_gone = free_generation;
    if (streamed) {
        fak_exchange_add_header(exchange, "Content-Type", "text/event-stream");
        fak_exchange_add_header(exchange, "Cache-Control", "no-cache");
        fak_exchange_begin(exchange, 200);
        send_delta(generation, fak_json("{role: 'assistant', content: ''}"), NULL);
    }
    wake_at(generation,
            due_ns(generation, streamed || !generation->tokens ? 0 : generation->tokens - 1));
}
