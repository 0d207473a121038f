/* What happens to each request: it is answered here, refused, screened, or passed on. */
#include <openssl/crypto.h>

#include "fakrun/chat.h"
#include "fakrun/digest.h"
#include "plugins/gateway/gateway.h"

void chat_free(struct chat *chat)
{
    fak_text_free(&chat->screened);
    fak_text_free(&chat->admissions);
    cJSON_Delete(chat->stubs);
}

void chat_forward(struct gateway *gateway, struct chat *chat)
{
    struct fak_filter filter = reply_filter(gateway, &chat->admissions, chat->tainted);
    fak_relay(&gateway->upstream, chat->exchange, &chat->screened, &filter);
}

/* Digests are compared, so that the time taken tells nothing of the key. */
static bool has_key(const struct gateway *gateway, const struct fak_exchange *exchange)
{
    const char *given = fak_or(fak_exchange_header(exchange, "Authorization"), "");
    if (strncasecmp(given, "Bearer ", strlen("Bearer ")) != 0)
        return false;
    given += strlen("Bearer ");
    struct fak_digest a = fak_digest(given, strlen(given)),
                      b = fak_digest(gateway->client_key, strlen(gateway->client_key));
    return CRYPTO_memcmp(a.hex, b.hex, strlen(a.hex)) == 0;
}

static void refuse(struct gateway *gateway, struct fak_exchange *exchange, int status,
                   const char *code, const char *why)
{
    gateway->meters.refused++;
    fak_exchange_error(exchange, status, code, "the request can't be screened: %s", why);
}

static void relay_chat(struct gateway *gateway, struct fak_exchange *exchange,
                       struct fak_span messages, struct fak_span functions)
{
    struct chat chat = {exchange};
    if (gateway->policy && functions.at && *functions.at != 'n')
        refuse(gateway, exchange, 400, "unsupported",
               "calls made through \"functions\" can't be judged; use \"tools\"");
    else if (!admit_results(gateway, messages, &chat))
        refuse(gateway, exchange, 400, "bad_messages", "\"messages\" must be a list of objects");
    else if (!reset_first(gateway, &chat))
        chat_forward(gateway, &chat);
    chat_free(&chat);
}

/* An engine's parser may accept what ours does not. */
static bool claims_to_be_json(const struct fak_exchange *exchange)
{
    const char *body = exchange->body + fak_bom_size(exchange->body, exchange->body_size);
    return body[strspn(body, " \t\r\n")] == '{' ||
           strcasestr(fak_or(fak_exchange_header(exchange, "Content-Type"), ""),
                      "application/json");
}

/* These APIs carry tool calls and results in shapes that nothing here judges. */
static bool is_other_api(const char *path)
{
    return fak_ends_with(path, "/responses") || fak_ends_with(path, "/messages");
}

/* Engines take chats at other routes too, such as /invocations, so the body decides as well. */
static void route(struct gateway *gateway, struct fak_exchange *exchange)
{
    FAK_AUTO char *problem = NULL;
    struct fak_span members[2] = {0};
    struct fak_span request = fak_span_check_and_find(
        exchange->body, exchange->body_size, FAK_LIST("messages", "functions"), members, &problem);
    struct fak_span messages = members[0];
    bool chat_route = exchange->body_size && strcasestr(exchange->path, FAK_CHAT_ROUTE);
    if (exchange->body_size && is_other_api(exchange->path))
        refuse(gateway, exchange, 400, "unsupported",
               "only chat completions are judged; use that API");
    else if (exchange->body_size && !fak_span_is_object(request) &&
             (chat_route || claims_to_be_json(exchange)))
        refuse(gateway, exchange, 400, "bad_json", fak_or(problem, "it is not a JSON object"));
    else if (chat_route || messages.at)
        relay_chat(gateway, exchange, messages, members[1]);
    else
        fak_relay(&gateway->upstream, exchange, NULL, NULL);
}

void handle_request(void *context, struct fak_exchange *exchange)
{
    struct gateway *gateway = context;
    bool asks_metrics = fak_equal(exchange->path, "/metrics"),
         asks_health = fak_equal(exchange->path, "/healthz");
    gateway->meters.requests += !asks_metrics && !asks_health;
    if (asks_health) {
        fak_exchange_json(exchange, 200, fak_json("{ok: true}"));
    } else if (gateway->client_key && !has_key(gateway, exchange)) {
        gateway->meters.refused++;
        fak_exchange_error(exchange, 401, "invalid_api_key",
                           "send the gateway's key as a bearer token");
    } else if (asks_metrics) {
        meters_reply(&gateway->meters, exchange);
    } else if (exchange->body_size > gateway->max_body_bytes) {
        refuse(gateway, exchange, 413, "too_large", "it is larger than --max-body-mb");
    } else {
        route(gateway, exchange);
    }
}
