#include "fakrun/reply.h"

#include "fakrun/simulated.h"
#include "sdk/protocols/protocol.h"

enum {
    LONGEST_ERROR = 500,
    OPENING_BYTES = 32,
    BLANK_BYTES = 64,
};

bool fak_reply_fail(struct fak_reply *reply, enum fak_outcome outcome, const char *format, ...)
{
    if (reply->outcome == FAK_OK) {
        FAK_FORMATTED(message, format);
        reply->outcome = outcome;
        reply->error = FAK_TAKE(message);
    }
    return false;
}

char *fak_error_message(const struct fak_text *body)
{
    FAK_AUTO_JSON cJSON *json = fak_json_parse_lossy(body->bytes, body->size, NULL);
    const cJSON *error = fak_json_get(json, "error") ? fak_json_get(json, "error") : json;
    const char *message = fak_json_text(error, "message");
    if (!message)
        message = cJSON_IsString(error) ? error->valuestring : fak_json_text(error, "detail");
    const char *field = fak_json_text(error, "param");
    if (message && !fak_is_empty(field) && !strstr(message, field))
        return fak_format("%.*s (%.40s)", LONGEST_ERROR, message, field);
    return fak_format("%.*s", LONGEST_ERROR, fak_or(message, fak_or(body->bytes, "no message")));
}

bool fak_reply_keeps(const struct fak_reply *reply, const struct fak_text *text)
{
    return !reply->drops_text || text->size < OPENING_BYTES;
}

static bool is_blank(const char *text)
{
    static const char *const invisible[] = {"\u00a0", "\u200b", "\u2060", "\ufeff"};
    text += strspn(text, " \t\r\n");
    for (size_t i = 0; i < FAK_COUNT(invisible); i++)
        if (fak_starts_with(text, invisible[i]))
            return strlen(text) <= BLANK_BYTES && is_blank(text + strlen(invisible[i]));
    return !*text;
}

bool fak_reply_add_text(struct fak_reply *reply, struct fak_text *text, const char *piece)
{
    if (fak_is_empty(piece))
        return false;
    if (fak_reply_keeps(reply, text))
        fak_text_put(text, piece);
    if (reply->streamed && !reply->chunks && is_blank(piece))
        return false;
    fak_reply_weigh(reply, piece, strlen(piece));
    return true;
}

static bool read_event(void *context, const struct fak_sse_event *event)
{
    struct fak_reply *reply = context;
    return !event->data || !event->data->size || reply->done ||
           fak_reply_decode(reply, event->data, event->is_error);
}

void fak_reply_begin(struct fak_reply *reply)
{
    *reply = (struct fak_reply){
        .first_token_ns = FAK_NONE,
        .first_answer_ns = FAK_NONE,
        .last_token_ns = FAK_NONE,
        .end_ns = FAK_NONE,
        .first_choice_ns = FAK_NONE,
        .last_choice_ns = FAK_NONE,
        .first_output_ns = FAK_NONE,
        .last_output_ns = FAK_NONE,
        .prompt_tokens = FAK_NONE,
        .completion_tokens = FAK_NONE,
        .cached_tokens = FAK_NONE,
        .sse = {.deliver = read_event, .context = reply},
        .protocol = fak_protocol_of(NULL),
    };
}

static bool feed_stream(struct fak_reply *reply, const char *bytes, size_t size)
{
    return fak_sse_feed(&reply->sse, bytes, size) ||
           fak_reply_fail(reply, FAK_MALFORMED, "an event is over %zu MiB",
                          FAK_SSE_MAX_EVENT_BYTES >> 20);
}

bool fak_reply_feed(struct fak_reply *reply, const char *bytes, size_t size, int64_t now_ns)
{
    reply->now_ns = now_ns;
    reply->received += size;
    if (reply->received > FAK_REPLY_MAX_BYTES)
        return fak_reply_fail(reply, FAK_MALFORMED, "the reply is over %zu MiB",
                              FAK_REPLY_MAX_BYTES >> 20);
    if (reply->streamed)
        return feed_stream(reply, bytes, size);
    /* The first byte tells a stream from a document; servers get Content-Type wrong. */
    fak_text_add(&reply->body, bytes, size);
    reply->blanks += strspn(reply->body.bytes + reply->blanks, " \t\r\n");
    char first = reply->body.bytes[reply->blanks];
    reply->streamed = reply->status == 200 && first && !strchr("{[<", first);
    return !reply->streamed || feed_stream(reply, reply->body.bytes, reply->body.size);
}

static void read_rest(struct fak_reply *reply, enum fak_outcome transport, const char *detail)
{
    if (reply->status && reply->status != 200) {
        FAK_AUTO char *message = fak_error_message(&reply->body);
        fak_reply_fail(reply, FAK_REFUSED, "HTTP %d: %s", reply->status, message);
    } else if (transport != FAK_OK && !reply->done) {
        fak_reply_fail(reply, transport, "%s", fak_or(detail, "the connection broke"));
    } else if (reply->streamed) {
        fak_sse_finish(&reply->sse);
        if (!reply->done && !reply->finish_reason)
            fak_reply_fail(reply, FAK_TRUNCATED, "the stream ended with no %s",
                           reply->protocol->ending);
    } else if (reply->body.size) {
        fak_reply_decode(reply, &reply->body, false);
    }
}

static unsigned warnings_of(const struct fak_reply *reply)
{
    bool has_unseen = reply->completion_tokens > reply->shown.most_tokens;
    int64_t span_ns =
        (has_unseen ? reply->last_choice_ns : reply->last_token_ns) - reply->first_token_ns;
    int64_t gaps = has_unseen ? reply->completion_tokens - 1 : (int64_t)reply->chunks - 1;
    bool burst =
        (reply->chunks >= FAK_BURST_CHUNKS || reply->completion_tokens >= 4 * FAK_BURST_CHUNKS) &&
        span_ns <= FAK_BURST_GAP_NS * gaps;
    bool uncountable = reply->streamed && reply->shown.words > (int64_t)reply->chunks;
    return (reply->streamed && !reply->done ? FAK_NO_DONE : 0) |
           (reply->finish_reason ? 0 : FAK_NO_FINISH_REASON) |
           (reply->completion_tokens > 0 ? 0 : FAK_NO_USAGE | (uncountable ? FAK_UNCOUNTABLE : 0)) |
           (reply->calls.shared_index ? FAK_SHARED_CALL_INDEX : 0) |
           (reply->streamed && burst ? FAK_BUFFERED : 0);
}

void fak_reply_end(struct fak_reply *reply, enum fak_outcome transport, const char *detail,
                   int64_t now_ns)
{
    if (!reply->streamed)
        reply->now_ns = now_ns;
    if (reply->outcome == FAK_OK)
        read_rest(reply, transport, detail);
    if (!reply->done)
        reply->end_ns = now_ns;
    if (fak_equal(reply->finish_reason, "abort") || fak_equal(reply->finish_reason, "error"))
        fak_reply_fail(reply, FAK_SERVER_ERROR, "the server gave up: finish_reason is \"%s\"",
                       reply->finish_reason);
    bool has_text = reply->chunks || reply->content.size;
    fak_reply_reconcile(reply);
    if (!reply->chunks)
        fak_reply_fail(reply, FAK_EMPTY, "the reply holds no token");
    reply->simulated |= fak_starts_with(reply->content.bytes, "[" FAK_SIMULATED_MARK "]");
    if (!has_text && reply->completion_tokens > 0 &&
        (reply->outcome == FAK_OK || reply->outcome == FAK_EMPTY))
        reply->unshown_tokens = reply->completion_tokens;
    if (reply->outcome != FAK_OK) {
        reply->completion_tokens = 0;
        return;
    }
    reply->warnings = warnings_of(reply);
    if (reply->warnings & FAK_NO_USAGE)
        reply->completion_tokens = reply->streamed ? (int64_t)reply->chunks : FAK_NONE;
}

void fak_reply_free(struct fak_reply *reply)
{
    free(reply->error);
    free(reply->chunk_ns);
    free(reply->blank_ns);
    free(reply->model);
    free(reply->session_token);
    free(reply->finish_reason);
    cJSON_Delete(reply->verdicts);
    fak_text_free(&reply->content);
    fak_text_free(&reply->reasoning);
    fak_text_free(&reply->body);
    fak_text_free(&reply->mould.chunk);
    fak_calls_free(&reply->calls);
    fak_sse_free(&reply->sse);
    *reply = (struct fak_reply){0};
}
