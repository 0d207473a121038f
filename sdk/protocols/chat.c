#include "fakrun/chat.h"

#include "fakrun/clock.h"
#include "fakrun/simulated.h"
#include "fakrun/url.h"

struct exchange {
    struct fak_chat chat;
    struct fak_reply reply;
    struct fak_transfer *transfer;
    int64_t started_at_ns;
};

struct fak_access fak_arm_access(const struct fak_arm *arm)
{
    return (struct fak_access){arm->api_key, arm->proxy, arm->ca_file};
}

cJSON *fak_chat_body(const char *model, cJSON *messages, int64_t max_tokens, bool stream)
{
    return fak_json("{model: %s, messages: %p, max_tokens: %lld, temperature: 0, stream: %i, "
                    "stream_options?: %p}",
                    model, messages, (long long)max_tokens, stream,
                    stream ? fak_json("{include_usage: true}") : NULL);
}

cJSON *fak_chat_prompt(const char *text)
{
    return fak_json("[{role: 'user', content: %s}]", text);
}

int64_t fak_forced_tokens(const cJSON *body)
{
    return fak_json_true(body, "ignore_eos") ? fak_json_integer(body, "max_tokens", 0) : 0;
}

static void on_send(void *context, int64_t now_ns)
{
    struct exchange *exchange = context;
    exchange->reply.sent_at_ns = now_ns;
    exchange->reply.connect_ns = now_ns - exchange->started_at_ns;
    if (exchange->chat.on_send)
        exchange->chat.on_send(exchange->chat.context);
}

static void on_header(void *context, const char *name, const char *value)
{
    struct exchange *exchange = context;
    exchange->reply.simulated |= strcasecmp(name, FAK_SIMULATED_HEADER) == 0;
}

static void on_status(void *context, int status)
{
    struct exchange *exchange = context;
    exchange->reply.status = status;
}

static bool on_body(void *context, const char *bytes, size_t size, int64_t now_ns)
{
    struct exchange *exchange = context;
    struct fak_reply *reply = &exchange->reply;
    /* A step of the wall clock can put the kernel's time before the request. */
    int64_t after_ns = (now_ns > reply->sent_at_ns ? now_ns : fak_now_ns()) - reply->sent_at_ns;
    bool go_on =
        fak_reply_feed(reply, bytes, size, after_ns > reply->now_ns ? after_ns : reply->now_ns);
    if (reply->chunks)
        fak_transfer_use_kernel_time(exchange->transfer, false);
    return go_on;
}

/* Servers quote a rejected key in their error. */
static void hide_key(struct fak_reply *reply, const char *key)
{
    if (!reply->error || fak_is_empty(key))
        return;
    struct fak_text error = {0};
    fak_text_put(&error, reply->error);
    fak_text_replace(&error, key, "***");
    free(reply->error);
    reply->error = fak_text_take(&error);
}

static void on_end(void *context, const struct fak_http_end *end)
{
    FAK_AUTO struct exchange *exchange = context;
    struct fak_reply *reply = &exchange->reply;
    reply->retries = end->retries;
    reply->reused_connection = end->reused_connection;
    fak_reply_end(reply, end->outcome, end->detail, end->at_ns - reply->sent_at_ns);
    if (reply->outcome == FAK_OK && !(reply->warnings & FAK_NO_USAGE) &&
        reply->completion_tokens < exchange->chat.forced_tokens)
        reply->warnings |= FAK_SHORT;
    hide_key(reply, exchange->chat.arm->api_key);
    exchange->chat.on_reply(exchange->chat.context, reply);
    fak_reply_free(reply);
}

void fak_chat_start(struct fak_http *http, const struct fak_chat *chat)
{
    struct exchange *exchange = fak_alloc(1, sizeof *exchange);
    exchange->chat = *chat;
    fak_reply_begin(&exchange->reply);
    exchange->reply.sent_at_ns = exchange->started_at_ns = fak_now_ns();
    FAK_AUTO char *url = fak_format("%s" FAK_CHAT_ROUTE, chat->arm->url);
    exchange->reply.drops_text = chat->drops_text;
    exchange->transfer =
        fak_http_start(http, &(struct fak_http_request){
                                 .method = "POST",
                                 .url = url,
                                 .headers = FAK_LIST("Content-Type: application/json",
                                                     "Accept: */*", "User-Agent: fakrun"),
                                 .body = chat->body,
                                 .body_pieces = chat->body_pieces,
                                 .access = fak_arm_access(chat->arm),
                                 .timeout_s = chat->timeout_s,
                                 .context = exchange,
                                 .on_send = on_send,
                                 .on_header = on_header,
                                 .on_status = on_status,
                                 .on_body = on_body,
                                 .on_end = on_end,
                             });
    fak_transfer_use_kernel_time(exchange->transfer, true);
}

struct wait {
    struct fak_reply reply;
    bool ended;
};

static void keep_reply(void *context, struct fak_reply *reply)
{
    *(struct wait *)context = (struct wait){*reply, true};
    *reply = (struct fak_reply){0};
}

struct fak_reply fak_chat_ask(struct fak_http *http, const struct fak_arm *arm, const cJSON *body,
                              double timeout_s)
{
    FAK_AUTO char *text = fak_json_compact(body);
    struct wait wait = {0};
    fak_chat_start(http, &(struct fak_chat){
                             .arm = arm,
                             .body = &(struct fak_piece){text, strlen(text)},
                             .body_pieces = 1,
                             .forced_tokens = fak_forced_tokens(body),
                             .timeout_s = timeout_s,
                             .context = &wait,
                             .on_reply = keep_reply,
                         });
    while (!wait.ended)
        event_base_loop(fak_http_loop(http), EVLOOP_ONCE);
    return wait.reply;
}

struct fak_page fak_models_get(const struct fak_arm *arm, double timeout_s)
{
    FAK_AUTO char *url = fak_format("%s/models", arm->url);
    return fak_http_get(url, fak_arm_access(arm), timeout_s);
}

cJSON *fak_models_parse(const struct fak_page *page)
{
    FAK_AUTO_JSON cJSON *list = fak_json_parse_lossy(page->body.bytes, page->body.size, NULL);
    const cJSON *entries = fak_json_get(list, "data");
    return page->status == 200 && cJSON_IsArray(entries) ? fak_json_clone(entries) : NULL;
}

const cJSON *fak_models_find(const cJSON *models, const char *id)
{
    FAK_EACH (entry, models)
        if (fak_equal(fak_json_text(entry, "id"), id))
            return entry;
    return NULL;
}

char *fak_engine_version(const struct fak_arm *arm, double timeout_s)
{
    FAK_AUTO char *url = fak_url_beside(arm->url, "/version");
    FAK_AUTO_PAGE struct fak_page page = fak_http_get(url, fak_arm_access(arm), timeout_s);
    FAK_AUTO_JSON cJSON *answer = page.status == 200 ? fak_json_from(page.body.bytes) : NULL;
    return fak_copy(fak_json_text(answer, "version"));
}

bool fak_cache_was_reset(int status, const struct fak_text *body)
{
    FAK_AUTO_JSON cJSON *reply = fak_json_from(body->bytes);
    bool partly = status == 206; /* a router's answer when some or all of its engines refused */
    return status / 100 == 2 && !partly && !cJSON_IsFalse(fak_json_get(reply, "success"));
}
