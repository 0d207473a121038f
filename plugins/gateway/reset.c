/* The engine may have cached a bad result before the gateway met it. Its cache is then reset once,
 * and not on every turn whose history still holds that result. */
#include <search.h>

#include "fakrun/url.h"
#include "plugins/gateway/gateway.h"

#define RESET_TIMEOUT_S 60

struct held_chat {
    struct gateway *gateway;
    struct chat chat;
    cJSON *stubs; /* those that its own reset is for */
    int status;
    struct held_chat *next;
};

const char *reset_route(const char *engine)
{
    return fak_equal(engine, "vllm")     ? "/reset_prefix_cache"
           : fak_equal(engine, "sglang") ? "/flush_cache"
                                         : NULL;
}

static int compare_stubs(const void *a, const void *b)
{
    return strcmp(a, b);
}

static void forget(struct held_chat *held)
{
    FAK_EACH (stub, held->stubs) {
        char **found = tfind(stub->valuestring, &held->gateway->reset_for, compare_stubs);
        FAK_AUTO char *key = found ? *found : NULL;
        tdelete(stub->valuestring, &held->gateway->reset_for, compare_stubs);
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
    free(held);
    return next;
}

static void on_status(void *context, int status)
{
    ((struct held_chat *)context)->status = status;
}

static void on_end(void *context, const struct fak_http_end *end)
{
    struct held_chat *held = context;
    struct gateway *gateway = held->gateway;
    bool done = held->status / 100 == 2;
    if (!done && end->outcome != FAK_TIMEOUT) /* one that timed out may have happened */
        forget(held);
    if (held->chat.exchange && done)
        chat_forward(gateway, &held->chat);
    else if (held->chat.exchange)
        fak_exchange_error(held->chat.exchange, 502, "reset_failed",
                           "the engine's cache could not be reset (HTTP %d at %s); vLLM has that "
                           "route only under VLLM_SERVER_DEV_MODE=1",
                           held->status, gateway->reset_route);
    gateway->resetting = NULL;
    for (held = release(held); held; held = release(held))
        if (held->chat.exchange && !reset_first(gateway, &held->chat))
            chat_forward(gateway, &held->chat);
}

static void start_reset(struct gateway *gateway, struct held_chat *held)
{
    const char *key = gateway->upstream.access.api_key
                          ? NULL
                          : fak_exchange_header(held->chat.exchange, "Authorization");
    FAK_AUTO char *authorization =
        key && !gateway->client_key ? fak_format("Authorization: %s", key) : NULL;
    FAK_AUTO char *url = fak_url_beside(gateway->upstream.base, gateway->reset_route);
    gateway->meters.resets++;
    fak_http_start(gateway->upstream.http, &(struct fak_http_request){
                                               .method = "POST",
                                               .url = url,
                                               .headers = FAK_LIST(authorization),
                                               .body = &(struct fak_piece){"", 0},
                                               .body_pieces = 1,
                                               .access = gateway->upstream.access,
                                               .timeout_s = RESET_TIMEOUT_S,
                                               .sent_once = true,
                                               .context = held,
                                               .on_status = on_status,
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
    struct held_chat *held = hold(gateway, chat);
    held->stubs = FAK_TAKE(unseen);
    start_reset(gateway, held);
    return true;
}

void resets_free(struct gateway *gateway)
{
    while (gateway->resetting)
        gateway->resetting = release(gateway->resetting);
    tdestroy(gateway->reset_for, free);
}
