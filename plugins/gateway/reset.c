/* The engine may have cached a bad result before the gateway met it. Its cache is then reset once,
 * and not on every turn whose history still holds that result. */
#include <search.h>

#include "fakrun/chat.h"
#include "fakrun/url.h"
#include "plugins/gateway/gateway.h"

#define RESET_TIMEOUT_S 60
#define REPLY_MAX_BYTES 4096

struct held_chat {
    struct gateway *gateway;
    struct chat chat;
    cJSON *stubs; /* those that its own reset is for */
    char *authorization;
    bool insists; /* the engine was busy, so this is the second request */
    int status;
    struct fak_text reply;
    struct held_chat *next;
};

/* A busy vLLM must be told to preempt its requests, and a busy SGLang to wait for them. */
static const struct reset_route routes[] = {
    {"vllm", "/reset_prefix_cache", "/reset_prefix_cache?reset_running_requests=true"},
    {"sglang", "/flush_cache", "/flush_cache?timeout=50"},
};

const struct reset_route *reset_route(const char *engine)
{
    for (size_t i = 0; i < FAK_COUNT(routes); i++)
        if (fak_equal(routes[i].engine, engine))
            return &routes[i];
    return NULL;
}

static int compare_stubs(const void *a, const void *b)
{
    return strcmp(a, b);
}

static void forget(struct held_chat *held)
{
    FAK_EACH (stub, held->stubs) {
        char **found = tfind(stub->valuestring, &held->gateway->reset_for, compare_stubs);
        char *key = found ? *found : NULL;
        tdelete(stub->valuestring, &held->gateway->reset_for, compare_stubs);
        free(key);
    }
}

/* A reset goes on without it: other requests already count on it. */
static void client_left(void *context)
{
    ((struct held_chat *)context)->chat.exchange = NULL;
}

static struct held_chat *hold(struct gateway *gateway, struct chat *chat)
{
    struct held_chat *held = fak_alloc(1, sizeof *held), **last = &gateway->resetting;
    while (*last)
        last = &(*last)->next;
    *(*last = held) = (struct held_chat){gateway, *chat};
    chat->exchange->context = held;
    chat->exchange->on_gone = client_left;
    *chat = (struct chat){0};
    return held;
}

/* Returns the next. */
static struct held_chat *release(struct held_chat *held)
{
    struct held_chat *next = held->next;
    chat_free(&held->chat);
    cJSON_Delete(held->stubs);
    fak_text_free(&held->reply);
    free(held->authorization);
    free(held);
    return next;
}

static void on_status(void *context, int status)
{
    ((struct held_chat *)context)->status = status;
}

static bool on_body(void *context, const char *bytes, size_t size, int64_t now_ns)
{
    struct held_chat *held = context;
    fak_text_add(&held->reply, bytes, size);
    return held->reply.size <= REPLY_MAX_BYTES;
}

static void start_reset(struct held_chat *held);

static void on_end(void *context, const struct fak_http_end *end)
{
    struct held_chat *held = context;
    struct gateway *gateway = held->gateway;
    bool done = fak_cache_was_reset(held->status, &held->reply);
    if (!done && !held->insists && (held->status == 200 || held->status == 400)) {
        held->insists = true;
        start_reset(held);
        return;
    }
    if (!done)
        forget(held);
    FAK_AUTO char *cause =
        held->status ? fak_format("HTTP %d", held->status) : fak_copy(end->detail);
    if (held->chat.exchange && done)
        chat_forward(gateway, &held->chat);
    else if (held->chat.exchange)
        fak_exchange_error(
            held->chat.exchange, 502, "reset_failed",
            "the engine did not reset its cache (%s at %s)%s", cause, gateway->reset_route->path,
            held->status == 404 ? "; vLLM has that route only under VLLM_SERVER_DEV_MODE=1" : "");
    gateway->resetting = NULL;
    for (held = release(held); held; held = release(held))
        if (held->chat.exchange && !reset_first(gateway, &held->chat))
            chat_forward(gateway, &held->chat);
}

static void start_reset(struct held_chat *held)
{
    struct gateway *gateway = held->gateway;
    const struct reset_route *route = gateway->reset_route;
    FAK_AUTO char *url =
        fak_url_beside(gateway->upstream.base, held->insists ? route->when_busy : route->path);
    held->status = 0;
    fak_text_cut(&held->reply, 0);
    fak_http_start(gateway->upstream.http, &(struct fak_http_request){
                                               .method = "POST",
                                               .url = url,
                                               .headers = FAK_LIST(held->authorization),
                                               .body = &(struct fak_piece){"", 0},
                                               .body_pieces = 1,
                                               .access = gateway->upstream.access,
                                               .timeout_s = RESET_TIMEOUT_S,
                                               .sent_once = true,
                                               .context = held,
                                               .on_status = on_status,
                                               .on_body = on_body,
                                               .on_end = on_end,
                                           });
}

bool reset_first(struct gateway *gateway, struct chat *chat)
{
    if (gateway->resetting && chat->stubs) {
        hold(gateway, chat);
        return true;
    }
    FAK_AUTO_JSON cJSON *unseen = NULL;
    FAK_EACH (stub, gateway->reset_route ? chat->stubs : NULL) {
        if (tfind(stub->valuestring, &gateway->reset_for, compare_stubs))
            continue;
        tsearch(fak_copy(stub->valuestring), &gateway->reset_for, compare_stubs);
        unseen = unseen ? unseen : fak_json("[]");
        fak_json_push(unseen, fak_json_clone(stub));
    }
    if (!unseen)
        return false;
    const char *key = fak_exchange_header(chat->exchange, "Authorization");
    struct held_chat *held = hold(gateway, chat);
    if (key && !gateway->upstream.access.api_key && !gateway->client_key)
        held->authorization = fak_format("Authorization: %s", key);
    gateway->meters.resets++;
    held->stubs = FAK_TAKE(unseen);
    start_reset(held);
    return true;
}

void resets_free(struct gateway *gateway)
{
    while (gateway->resetting)
        gateway->resetting = release(gateway->resetting);
    tdestroy(gateway->reset_for, free);
}
