#include "sdk/client/exchange.h"

#include "fakrun/clock.h"
#include "fakrun/random.h"
#include "fakrun/simulated.h"
#include "fakrun/timing.h"
#include "sdk/protocols/protocol.h"

struct exchange {
    struct listener listener;
    const struct fak_arm *arm;
    struct fak_wire own_wire;
    struct fak_reply reply;
    struct fak_transfer *transfer;
    int64_t started_at_ns, forced_tokens, max_tokens;
    size_t aborts_after;
};

static void on_send(void *context, int64_t now_ns)
{
    struct exchange *exchange = context;
    exchange->reply.sent_at_ns = now_ns;
    exchange->reply.connect_ns = now_ns - exchange->started_at_ns;
    if (exchange->listener.on_send)
        exchange->listener.on_send(exchange->listener.context);
}

static void on_header(void *context, const char *name, const char *value)
{
    struct exchange *exchange = context;
    exchange->reply.simulated |= strcasecmp(name, FAK_SIMULATED_HEADER) == 0;
    if (!exchange->reply.session_token && strcasecmp(name, FAK_SESSION_TOKEN_HEADER) == 0)
        exchange->reply.session_token = fak_copy(value);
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
    if (exchange->aborts_after && reply->chunks >= exchange->aborts_after && !reply->finish_reason)
        return fak_reply_fail(reply, FAK_TRUNCATED, "the client aborted it, as it was asked to");
    return go_on;
}

/* Servers quote a rejected key, or the request's headers, in their error. */
static void hide_access(struct fak_reply *reply, const struct fak_arm *arm)
{
    enum {
        SHORTEST_SECRET = 8
    };
    if (!reply->error)
        return;
    struct fak_text error = {0};
    fak_text_put(&error, reply->error);
    if (!fak_is_empty(arm->api_key))
        fak_text_replace(&error, arm->api_key, "***");
    for (const char *const *line = FAK_ARM_KEY(arm, headers); line && *line; line++) {
        const char *value = strstr(*line, ": ");
        if (value && strlen(value + 2) >= SHORTEST_SECRET)
            fak_text_replace(&error, value + 2, "***");
    }
    free(reply->error);
    reply->error = fak_text_take(&error);
}

/* Without usage, the text and the reason for stopping still tell whether the limit was reached. */
static unsigned length_warnings(const struct fak_reply *reply, int64_t forced, int64_t limit)
{
    int64_t tokens = reply->completion_tokens;
    if (!(reply->warnings & FAK_NO_USAGE))
        return (tokens < forced ? FAK_SHORT : 0) |
               (limit > 0 &&
                        fak_is_over_limit((double)(tokens - reply->tokens_apart), (double)limit)
                    ? FAK_OVER_LIMIT
                    : 0);
    int64_t least = reply->shown.words > tokens ? reply->shown.words : tokens;
    bool stopped = fak_equal(reply->finish_reason, "stop");
    if (!reply->calls.count && (reply->shown.most_tokens < forced || (stopped && least < forced)))
        return FAK_SHORT;
    if (limit > 0 && fak_is_over_limit((double)reply->shown.words, (double)limit))
        return FAK_OVER_LIMIT;
    bool reached = fak_equal(reply->finish_reason, "length");
    return reply->streamed && reached && 10 * tokens < 9 * limit ? FAK_UNCOUNTABLE : 0;
}

static void on_end(void *context, const struct fak_http_end *end)
{
    FAK_AUTO struct exchange *exchange = context;
    struct fak_reply *reply = &exchange->reply;
    reply->retries = end->retries;
    reply->reused_connection = end->reused_connection;
    fak_reply_end(reply, end->outcome, end->detail, end->at_ns - reply->sent_at_ns);
    if (reply->outcome == FAK_OK)
        reply->warnings |= length_warnings(reply, exchange->forced_tokens, exchange->max_tokens);
    hide_access(reply, exchange->arm);
    exchange->listener.on_reply(exchange->listener.context, reply);
    fak_reply_free(reply);
    fak_wire_free(&exchange->own_wire);
}

/* The protocol's headers and the session's, whose lines go into `lines`. A router's token is only
 * ever sent back; every other header gets the session's id. */
static const char **headers_for(const struct fak_arm *arm, const struct fak_query *query,
                                const char *const *usual, cJSON *lines)
{
    struct fak_random random = {query->session ? query->session : fak_random_seed()};
    char id[33];
    fak_random_hex(&random, id, sizeof id - 1);
    for (const char *const *line = usual; *line; line++)
        fak_json_push_format(lines, "%s", *line);
    for (const char *const *name = arm->session_headers; *name; name++)
        if (strcasecmp(*name, FAK_SESSION_TOKEN_HEADER) != 0)
            fak_json_push_format(lines, "%s: %s", *name, id);
    if (!fak_is_empty(query->session_token))
        fak_json_push_format(lines, FAK_SESSION_TOKEN_HEADER ": %s", query->session_token);
    return fak_json_argv(lines);
}

static bool needs_adapting(const struct fak_wire *wire, const struct fak_arm *arm)
{
    return !wire->suits_arm && (FAK_ARM_KEY(arm, omit) || FAK_ARM_KEY(arm, max_tokens_field));
}

struct fak_transfer *fak_query_start(struct fak_http *http, const struct fak_arm *arm,
                                     const struct fak_query *query, struct listener listener)
{
    struct exchange *exchange = fak_alloc(1, sizeof *exchange);
    *exchange = (struct exchange){listener, arm};
    const struct fak_wire *wire = query->encoded;
    struct fak_wire own;
    if (!wire || needs_adapting(wire, arm)) {
        exchange->own_wire = own =
            wire ? fak_wire_adapted(wire, arm) : fak_query_encode(query, arm);
        wire = &own;
    }
    FAK_AUTO_JSON cJSON *lines = FAK_ARM_KEY(arm, session_headers) ? fak_json("[]") : NULL;
    FAK_AUTO const char **headers =
        lines ? headers_for(arm, query, wire->protocol->headers, lines) : NULL;
    exchange->aborts_after = query->aborts_after;
    exchange->forced_tokens = wire->forced_tokens;
    exchange->max_tokens = wire->max_tokens ? wire->max_tokens : wire->forced_tokens;
    fak_reply_begin(&exchange->reply);
    exchange->reply.protocol = wire->protocol;
    exchange->reply.was_forced = wire->forced_tokens > 0;
    exchange->reply.drops_text = !query->keeps_text;
    exchange->reply.sent_at_ns = exchange->started_at_ns = fak_now_ns();
    FAK_AUTO char *url = fak_arm_url(arm, wire->protocol->route);
    exchange->transfer =
        fak_http_start(http, &(struct fak_http_request){
                                 .method = "POST",
                                 .url = url,
                                 .headers = headers ? headers : wire->protocol->headers,
                                 .body = wire->pieces,
                                 .body_pieces = wire->count,
                                 .access = fak_arm_access(arm),
                                 .timeout_s = query->timeout_s,
                                 .context = exchange,
                                 .on_send = on_send,
                                 .on_header = on_header,
                                 .on_status = on_status,
                                 .on_body = on_body,
                                 .on_end = on_end,
                             });
    fak_transfer_use_kernel_time(exchange->transfer, true);
    return exchange->transfer;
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

static struct fak_reply await_reply(struct fak_http *http, const struct fak_arm *arm,
                                    const struct fak_query *query)
{
    struct wait wait = {0};
    fak_query_start(http, arm, query, (struct listener){&wait, NULL, keep_reply});
    while (!wait.ended)
        event_base_loop(fak_http_loop(http), EVLOOP_ONCE);
    return wait.reply;
}

/* A long body leaves in fewer writes if it is in one piece, and copying it is not timed. */
struct fak_reply fak_query_ask(struct fak_http *http, const struct fak_arm *arm,
                               const struct fak_query *query)
{
    if (query->encoded)
        return await_reply(http, arm, query);
    FAK_AUTO_WIRE struct fak_wire wire = fak_query_encode(query, arm);
    struct fak_query joined = *query;
    fak_wire_join(&wire);
    joined.encoded = &wire;
    return await_reply(http, arm, &joined);
}

struct fak_reply fak_chat_ask(struct fak_http *http, const struct fak_arm *arm, const cJSON *body,
                              double timeout_s)
{
    FAK_AUTO char *text = fak_json_compact(body);
    struct fak_wire wire = {&fak_chat_protocol, &(struct fak_piece){text, strlen(text)}, 1,
                            fak_forced_tokens(body)};
    return await_reply(
        http, arm,
        &(struct fak_query){.encoded = &wire, .keeps_text = true, .timeout_s = timeout_s});
}
