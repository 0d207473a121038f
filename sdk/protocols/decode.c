/* What the protocols' replies have in common. */
#include "fakrun/simulated.h"
#include "sdk/protocols/chunk_template.h"
#include "sdk/protocols/protocol.h"

/* Some servers fill in zeros for counts that they do not have. */
static void read_count(const cJSON *usage, const char *const *keys, int64_t *count)
{
    for (; *keys; keys++)
        if (fak_json_integer(usage, *keys, 0) > 0)
            *count = fak_json_integer(usage, *keys, 0);
}

void fak_reply_read_usage(struct fak_reply *reply, const cJSON *holder)
{
    const cJSON *usage = fak_json_get(holder, "usage");
    if (!usage)
        return;
    read_count(usage, FAK_LIST("input_tokens", "prompt_tokens"), &reply->prompt_tokens);
    read_count(usage, FAK_LIST("output_tokens", "completion_tokens"), &reply->completion_tokens);
    read_count(usage, FAK_LIST("total_tokens"), &reply->total_tokens);
    read_count(usage, FAK_LIST("reasoning_tokens"), &reply->reasoning_tokens);
    for (const char *const *key = FAK_LIST("output_tokens_details", "completion_tokens_details");
         *key; key++)
        read_count(fak_json_get(usage, *key), FAK_LIST("reasoning_tokens"),
                   &reply->reasoning_tokens);
    for (const char *const *key = FAK_LIST("input_tokens_details", "prompt_tokens_details");
         *key && reply->prompt_tokens > 0; key++)
        reply->cached_tokens =
            fak_json_integer(fak_json_get(usage, *key), "cached_tokens", reply->cached_tokens);
}

void fak_reply_read_envelope(struct fak_reply *reply, const cJSON *object)
{
    if (!reply->model && !fak_is_empty(fak_json_text(object, "model")))
        reply->model = fak_copy(fak_json_text(object, "model"));
    if (!reply->verdicts)
        reply->verdicts = fak_json_clone(fak_json_get(object, "fak"));
    reply->simulated = reply->simulated || fak_says_simulated(object);
}

void fak_reply_note_choice(struct fak_reply *reply)
{
    if (reply->first_choice_ns == FAK_NONE)
        reply->first_choice_ns = reply->now_ns;
    reply->last_choice_ns = reply->now_ns;
}

void fak_reply_add_piece(struct fak_reply *reply, struct fak_text *text, const char *piece)
{
    if (!piece)
        return;
    fak_reply_note_choice(reply);
    if (fak_reply_add_text(reply, text, piece))
        fak_reply_note_tokens(reply, text == &reply->content);
    else if (reply->streamed)
        fak_reply_note_blank(reply);
}

void fak_reply_add_call(struct fak_reply *reply, int64_t index, const char *id, const char *name,
                        const char *arguments)
{
    if (fak_is_empty(name) && fak_is_empty(arguments))
        return;
    FAK_AUTO_JSON cJSON *calls = fak_json(
        "[{index: %lld, id?: %s, type: 'function', function: {name?: %s, arguments?: %s}}]",
        (long long)index, id, name, arguments);
    fak_calls_add(&reply->calls, calls, !reply->streamed);
    if (reply->calls.overflowed)
        fak_reply_fail(reply, FAK_MALFORMED, "the reply has over " FAK_CALLS_LIMITS);
    fak_reply_note_choice(reply);
    fak_reply_note_tokens(reply, false);
}

void fak_reply_finish(struct fak_reply *reply, const char *reason)
{
    if (reply->finish_reason || fak_is_empty(reason))
        return;
    fak_reply_note_choice(reply);
    reply->finish_reason = fak_copy(reason);
}

static bool read_object(struct fak_reply *reply, const struct fak_text *text, bool is_error)
{
    FAK_AUTO char *problem = NULL;
    FAK_AUTO_JSON cJSON *object = fak_json_parse_lossy(text->bytes, text->size, &problem);
    const cJSON *error = fak_json_get(object, "error");
    fak_reply_read_envelope(reply, object);
    if (is_error || (error && !cJSON_IsFalse(error)) ||
        fak_equal(fak_json_text(object, "object"), "error") ||
        fak_equal(fak_json_text(object, "type"), "error")) {
        FAK_AUTO char *message = fak_error_message(text);
        return fak_reply_fail(reply, FAK_SERVER_ERROR, "%s", message);
    }
    if (!cJSON_IsObject(object))
        return fak_reply_fail(reply, FAK_MALFORMED, "the reply is not a JSON object: %s",
                              fak_or(problem, "it is another kind of value"));
    reply->protocol->read(reply, object, text);
    return reply->outcome == FAK_OK;
}

bool fak_reply_decode(struct fak_reply *reply, const struct fak_text *data, bool is_error)
{
    struct fak_span string =
        is_error ? (struct fak_span){0} : fak_chunk_template_match(&reply->mould, data);
    if (string.at) {
        struct fak_text *text = reply->mould.is_answer ? &reply->content : &reply->reasoning;
        FAK_AUTO char *piece = fak_reply_keeps(reply, text) || memchr(string.at, '\\', string.size)
                                   ? fak_span_text(string)
                                   : NULL;
        if (!fak_reply_add_text(reply, text, piece))
            fak_reply_weigh(reply, string.at + 1, string.size - strlen("\"\""));
        fak_reply_note_tokens(reply, reply->mould.is_answer);
        return true;
    }
    bool go_on = true;
    if (reply->streamed && fak_starts_with(data->bytes, "[DONE]"))
        reply->done = true;
    else
        go_on = read_object(reply, data, is_error);
    if (reply->done)
        reply->end_ns = reply->now_ns;
    return go_on;
}
