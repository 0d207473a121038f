/* The two proxies of a prefill/decode deployment. The router picks a prefill and a decode engine.
 * The sidecar, in front of that decode engine, asks prefill for one token, and hands what it says
 * of its KV on to decode. */
#include <event2/http.h>

#include "fakrun/chat.h"
#include "fakrun/digest.h"
#include "fakrun/span.h"
#include "plugins/sim/sim.h"

#define PREFILLER_HEADER "x-prefiller-host-port"
#define SESSION_HEADER "x-session-id"

struct proxy {
    struct fak_upstream *decoders;
    size_t decoder_count, turns;
    const cJSON *prefillers;
};

struct handover {
    const struct proxy *proxy;
    struct fak_exchange *exchange;
    struct fak_transfer *transfer;
    struct fak_text request, reply;
    int status;
};

static void handover_free(struct handover *handover)
{
    fak_text_free(&handover->request);
    fak_text_free(&handover->reply);
    free(handover);
}

static void on_gone(void *context)
{
    fak_transfer_cancel(((struct handover *)context)->transfer);
    handover_free(context);
}

static void on_status(void *context, int status)
{
    ((struct handover *)context)->status = status;
}

static bool on_body(void *context, const char *bytes, size_t size, int64_t now_ns)
{
    fak_text_add(&((struct handover *)context)->reply, bytes, size);
    return true;
}

/* Like the real one, it lets decode compute everything if prefill said nothing of its KV. */
static void on_prefilled(void *context, const struct fak_http_end *end)
{
    struct handover *handover = context;
    struct fak_exchange *exchange = handover->exchange;
    exchange->on_gone = NULL;
    if (end->outcome != FAK_OK) {
        fak_exchange_error(exchange, 502, "prefill_failed", "prefill: %s", fak_or(end->detail, ""));
    } else if (handover->status != 200) {
        fak_exchange_reply(exchange, handover->status, fak_text_string(&handover->reply),
                           handover->reply.size);
    } else {
        struct fak_span found = fak_span_get(
            fak_span_check(fak_text_string(&handover->reply), handover->reply.size, NULL),
            KV_PARAMETERS);
        FAK_AUTO char *parameters = found.at ? fak_copy_bytes(found.at, found.size) : NULL;
        struct fak_text body = {0};
        fak_span_write_with(&body, fak_span_check(exchange->body, exchange->body_size, NULL),
                            KV_PARAMETERS, parameters);
        fak_relay(handover->proxy->decoders, exchange, &body, NULL);
    }
    handover_free(handover);
}

static void ask_prefill(const struct proxy *proxy, struct fak_exchange *exchange,
                        struct fak_span request, const char *prefiller)
{
    struct handover *handover = fak_alloc(1, sizeof *handover);
    *handover = (struct handover){proxy, exchange};
    fak_span_write_with(
        &handover->request, request, KV_PARAMETERS,
        "{\"do_remote_decode\":true,\"do_remote_prefill\":false,\"remote_engine_id\":null,"
        "\"remote_block_ids\":null,\"remote_host\":null,\"remote_port\":null}");
    fak_span_set(&handover->request, "stream", "false");
    fak_span_set(&handover->request, "stream_options", NULL);
    fak_span_set(&handover->request, "max_tokens", "1");
    fak_span_set(&handover->request, "max_completion_tokens", "1");
    if (fak_span_get(request, "input").at)
        fak_span_set(&handover->request, "max_output_tokens", "1");
    FAK_AUTO char *url =
        fak_format("http://%.*s%s", (int)strcspn(prefiller, ","), prefiller, exchange->path);
    exchange->context = handover;
    exchange->on_gone = on_gone;
    handover->transfer = fak_http_start(
        proxy->decoders->http,
        &(struct fak_http_request){
            .method = "POST",
            .url = url,
            .headers = FAK_LIST("Content-Type: application/json"),
            .body = &(struct fak_piece){handover->request.bytes, handover->request.size},
            .body_pieces = 1,
            .context = handover,
            .on_status = on_status,
            .on_body = on_body,
            .on_end = on_prefilled});
}

static void serve_sidecar(void *context, struct fak_exchange *exchange)
{
    const struct proxy *proxy = context;
    const char *prefiller = fak_exchange_header(exchange, PREFILLER_HEADER);
    struct fak_span request = fak_span_check(exchange->body, exchange->body_size, NULL);
    if (prefiller && fak_span_is_object(request) && fak_starts_with(exchange->path, "/v1/"))
        ask_prefill(proxy, exchange, request, prefiller);
    else
        fak_relay(proxy->decoders, exchange, NULL, NULL);
}

static uint64_t hash_of(const char *text)
{
    return strtoull(fak_digest(text, strlen(text)).hex + 48, NULL, 16);
}

/* A session keeps its prefill engine, and all else goes in turns. llm-d's picker would also score
 * caches and queues. */
static void serve_router(void *context, struct fak_exchange *exchange)
{
    struct proxy *proxy = context;
    size_t turn = proxy->turns++, prefillers = fak_json_size(proxy->prefillers);
    const char *session = fak_exchange_header(exchange, SESSION_HEADER);
    if (prefillers)
        evhttp_add_header(
            (struct evkeyvalq *)exchange->headers, PREFILLER_HEADER,
            fak_json_at(proxy->prefillers, (session ? hash_of(session) : turn) % prefillers)
                ->valuestring);
    fak_relay(&proxy->decoders[turn % proxy->decoder_count], exchange, NULL, NULL);
}

/* A sidecar with a port for each rank stands before as many engines, on ports in a row too. */
bool proxy_serve(const char *name, const cJSON *flags, char **error)
{
    FAK_AUTO_HTTP struct fak_http *http = fak_http_new(NULL);
    FAK_AUTO_JSON cJSON *bases = fak_json("[]");
    FAK_AUTO struct fak_upstream *decoders = NULL;
    bool routes = fak_equal(fak_json_text(flags, "role"), "router");
    size_t count = 0, ports = !routes && fak_json_true(flags, "port-per-rank")
                                  ? (size_t)fak_json_integer(flags, "ranks", 1)
                                  : 1;
    FAK_EACH (address, fak_json_get(flags, "decode")) {
        for (size_t i = 0; i < ports; i++) {
            FAK_AUTO char *own = address_after(address->valuestring, i);
            fak_json_push_format(bases, "http://%s/v1", own);
        }
    }
    FAK_EACH (base, bases)
        *FAK_PUSH(decoders, count) = (struct fak_upstream){http, base->valuestring};
    if (!decoders)
        return fak_fail(error, "this role needs --decode HOST:PORT");
    FAK_AUTO struct proxy *proxies = fak_alloc(ports, sizeof *proxies);
    for (size_t i = 0; i < ports; i++)
        proxies[i] = (struct proxy){decoders + i, count - i, 0, fak_json_get(flags, "prefill")};
    return ports_serve(fak_http_loop(http), name, fak_json_text(flags, "listen"), ports,
                       routes ? serve_router : serve_sidecar, proxies, sizeof *proxies, error);
}
