/* The client's calls that take a finished chat body, as wrappers of those that take a query. */
#include "fakrun/timing.h"
#include "sdk/client/exchange.h"
#include "sdk/protocols/protocol.h"

void fak_chat_start(struct fak_http *http, const struct fak_chat *chat)
{
    struct fak_wire wire = {&fak_chat_protocol, (struct fak_piece *)chat->body, chat->body_pieces,
                            chat->forced_tokens};
    struct fak_query query = {
        .encoded = &wire, .keeps_text = !chat->drops_text, .timeout_s = chat->timeout_s};
    fak_query_start(http, chat->arm, &query,
                    (struct listener){chat->context, chat->on_send, chat->on_reply});
}

struct wrapped {
    struct fak_query query; /* first, so that the two pointers convert */
    struct fak_wire wire;
    struct fak_request *request;
};

static struct fak_query *next(void *context, int64_t now_ns, int64_t *wake_ns)
{
    const struct fak_source *source = context;
    struct fak_request *request = source->next(source->context, now_ns, wake_ns);
    if (!request)
        return NULL;
    struct wrapped *wrapped = fak_alloc(1, sizeof *wrapped);
    *wrapped = (struct wrapped){{.encoded = &wrapped->wire, .timeout_s = request->timeout_s},
                                {&fak_chat_protocol, (struct fak_piece *)request->body,
                                 request->body_pieces, request->forced_tokens},
                                request};
    return &wrapped->query;
}

static void done(void *context, struct fak_query *query, const struct fak_reply *reply)
{
    const struct fak_source *source = context;
    source->done(source->context, ((struct wrapped *)query)->request, reply);
    free(query);
}

cJSON *fak_load_run(struct fak_load *load, const struct fak_source *source)
{
    return fak_load_send(load, &(struct fak_queries){(void *)source, next, done});
}

double fak_reply_tpot_ms(const struct fak_reply *reply)
{
    struct fak_timing timing = fak_timing_of(reply, 0, 0);
    return fak_tpot_ms(&timing);
}
