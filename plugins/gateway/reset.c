/* The engine may have cached a bad result before the gateway met it. Its cache is then reset once,
 * and not on every turn whose history still holds that result. */
#include <search.h>

#include "fakrun/url.h"
#include "plugins/gateway/gateway.h"

#define RESET_TIMEOUT_S 60

struct reset {
    struct gateway *gateway;
    struct chat chat;
    cJSON *stubs; /* those that it is for */
    int status;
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

static void forget(struct reset *reset)
{
    FAK_EACH (stub, reset->stubs) {
        char **found = tfind(stub->valuestring, &reset->gateway->reset_for, compare_stubs);
        FAK_AUTO char *key = found ? *found : NULL;
        tdelete(stub->valuestring, &reset->gateway->reset_for, compare_stubs);
    }
}

static void release(struct reset *reset)
{
    chat_free(&reset->chat);
    cJSON_Delete(reset->stubs);
    free(reset);
}

/* The reset goes on: other requests already count on it. */
static void client_left(void *context)
{
    ((struct reset *)context)->chat.exchange = NULL;
}

static void on_status(void *context, int status)
{
    ((struct reset *)context)->status = status;
}

static void on_end(void *context, const struct fak_http_end *end)
{
    struct reset *reset = context;
    bool done = reset->status / 100 == 2;
    if (!done && end->outcome != FAK_TIMEOUT) /* one that timed out may have happened */
        forget(reset);
    if (reset->chat.exchange && done)
        chat_forward(reset->gateway, &reset->chat);
    else if (reset->chat.exchange)
        fak_exchange_error(reset->chat.exchange, 502, "reset_failed",
                           "the engine's cache could not be reset (HTTP %d at %s); vLLM has that "
                           "route only under VLLM_SERVER_DEV_MODE=1",
                           reset->status, reset->gateway->reset_route);
    release(reset);
}

bool reset_first(struct gateway *gateway, struct chat *chat)
{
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
    struct reset *reset = fak_alloc(1, sizeof *reset);
    *reset = (struct reset){gateway, *chat, FAK_TAKE(unseen)};
    chat->exchange->context = reset;
    chat->exchange->on_gone = client_left;
    const char *key = gateway->upstream.access.api_key
                          ? NULL
                          : fak_exchange_header(chat->exchange, "Authorization");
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
                                               .context = reset,
                                               .on_status = on_status,
                                               .on_end = on_end,
                                           });
    *chat = (struct chat){0};
    return true;
}

void resets_free(struct gateway *gateway)
{
    tdestroy(gateway->reset_for, free);
}
