#include "sdk/client/script.h"

#include "fakrun/span.h"
#include "fakrun/tap.h"

enum {
    REPEAT_US = 20000
};

struct endless {
    struct fak_exchange *exchange;
    struct event *timer;
    char *event;
    atomic_size_t *departures;
};

static void repeat(evutil_socket_t unused, short what, void *context)
{
    struct endless *endless = context;
    if (!fak_exchange_is_backed_up(endless->exchange))
        fak_exchange_send(endless->exchange, endless->event, strlen(endless->event));
}

static void client_left(void *context)
{
    struct endless *endless = context;
    atomic_fetch_add(endless->departures, 1);
    event_free(endless->timer);
    free(endless->event);
    free(endless);
}

static char *event_of(const cJSON *data)
{
    FAK_AUTO char *text = fak_json_spell(data);
    return fak_format("data: %s\n\n", text);
}

void fak_script_play(const cJSON *script, struct fak_exchange *exchange, struct event_base *loop,
                     atomic_size_t *departures)
{
    const char *ending = fak_json_text(script, "ending");
    const cJSON *events = fak_json_get(script, "events"), *body = fak_json_get(script, "body");
    bool asks_stream = fak_span_is_true(
        fak_span_get(fak_span_check(exchange->body, exchange->body_size, NULL), "stream"));
    if (body && !(events && asks_stream)) {
        fak_exchange_json(exchange, (int)fak_json_integer(script, "status", 200),
                          fak_json_clone(body));
        return;
    }
    if (events) {
        fak_exchange_add_header(exchange, "Content-Type", "text/event-stream");
        fak_exchange_begin(exchange, 200);
    }
    FAK_AUTO char *last = NULL;
    FAK_EACH (data, events) {
        free(last);
        last = event_of(data);
        fak_exchange_send(exchange, last, strlen(last));
    }
    if (!last || fak_equal(ending, "cut")) {
        fak_exchange_cut(exchange);
    } else if (!fak_equal(ending, "endless")) {
        fak_exchange_end(exchange);
    } else {
        struct endless *endless = exchange->context = fak_alloc(1, sizeof *endless);
        *endless = (struct endless){exchange, event_new(loop, -1, EV_PERSIST, repeat, endless),
                                    FAK_TAKE(last), departures};
        exchange->on_gone = client_left;
        event_add(endless->timer, &(struct timeval){0, REPEAT_US});
    }
}

static cJSON *envelope(const char *model, const char *object, cJSON *choices, bool has_usage)
{
    return fak_json(
        "{id: 'chatcmpl-scripted', object: %s, created: 1, model: %s, choices: %p, usage?: %p}",
        object, model, choices,
        has_usage ? fak_json("{prompt_tokens: 1201, completion_tokens: 37, total_tokens: 1238, "
                             "prompt_tokens_details: {cached_tokens: 1024}}")
                  : NULL);
}

cJSON *fak_script_of(const char *model, const char *deltas)
{
    const char *chunk = "chat.completion.chunk";
    FAK_AUTO_JSON cJSON *list =
        deltas ? fak_json_from(deltas)
               : fak_json("[{role: 'assistant', content: 'Duly'}, {content: ' noted.'}]");
    FAK_AUTO_TEXT struct fak_text content = {0};
    cJSON *events = fak_json("[]");
    FAK_EACH (delta, list) {
        fak_text_put(&content, fak_json_words(delta, "content"));
        fak_json_push(events, envelope(model, chunk,
                                       fak_json("[{index: 0, delta: %p, finish_reason: null}]",
                                                fak_json_clone(delta)),
                                       false));
    }
    fak_json_push(
        events,
        envelope(model, chunk, fak_json("[{index: 0, delta: {}, finish_reason: 'stop'}]"), false));
    fak_json_push(events, envelope(model, chunk, fak_json("[]"), true));
    fak_json_push(events, fak_json("'[DONE]'"));
    cJSON *choices =
        fak_json("[{index: 0, message: {role: 'assistant', content: %s}, finish_reason: 'stop'}]",
                 fak_text_string(&content));
    return fak_json("{events: %p, body: %p}", events,
                    envelope(model, "chat.completion", choices, true));
}
