/* OpenAI's chat completions. */
#include "fakrun/chat.h"

#include "fakrun/simulated.h"
#include "sdk/protocols/chunk_template.h"
#include "sdk/protocols/protocol.h"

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

static const char *limit_key(const struct fak_query *query)
{
    return fak_json_get(query->recorded, "max_completion_tokens") ? "max_completion_tokens"
                                                                  : "max_tokens";
}

static cJSON *opening_fields(const struct fak_query *query, const char *model)
{
    if (!query->settings_first && !query->recorded)
        return fak_chat_body(model, fak_json("[]"), query->max_tokens, query->stream);
    FAK_AUTO_JSON cJSON *settings =
        fak_json("{model: %s, stream: %i, stream_options?: %p, temperature?: %p}", model,
                 query->stream, query->stream ? fak_json("{include_usage: true}") : NULL,
                 query->recorded ? NULL : fak_json("0"));
    if (!query->recorded)
        return FAK_TAKE(settings);
    cJSON *body = fak_json_clone(query->recorded);
    fak_json_set(body, limit_key(query), fak_json("%lld", (long long)query->max_tokens));
    fak_json_remove(body, "n");
    fak_json_merge(body, settings);
    return body;
}

/* The whole body, but with an empty list where the query's parts belong. */
static cJSON *fields_of(const struct fak_query *query, const char *model)
{
    cJSON *body = opening_fields(query, model);
    if (query->tools) {
        fak_json_set(body, "tools", fak_json("[]"));
        fak_json_set(body, "tool_choice", fak_json("'required'"));
    }
    FAK_EACH (tool, query->tools)
        fak_json_push(fak_json_edit(body, "tools"),
                      fak_json("{type: 'function', function: %p}", fak_json_clone(tool)));
    if (query->forces_length)
        fak_json_set(body, "ignore_eos", fak_json("true"));
    fak_json_merge(body, query->extra);
    if (query->settings_first && !query->recorded) {
        fak_json_set(body, "max_tokens", fak_json("%lld", (long long)query->max_tokens));
        fak_json_set(body, "messages", fak_json("[]"));
    }
    return body;
}

/* Returns the part after the message that starts with `first`. */
static const struct fak_part *put_message(struct fak_wire *wire, const struct fak_part *first,
                                          const struct fak_part *end)
{
    static const char *const roles[] = {[FAK_SYSTEM] = "system",
                                        [FAK_USER] = "user",
                                        [FAK_ASSISTANT] = "assistant",
                                        [FAK_TOOL] = "tool"};
    const struct fak_part *part = first;
    fak_wire_put(wire, FAK_LIST("{\"role\":\"", roles[first->role]));
    if (first->role == FAK_TOOL)
        fak_wire_put(wire, FAK_LIST("\",\"tool_call_id\":\"", first->call_id));
    fak_wire_put(wire, FAK_LIST("\",\"content\":\""));
    do
        *FAK_PUSH(wire->pieces, wire->count) = part->text;
    while (++part < end && part->role == first->role && !part->call_id && !first->call_id);
    if (first->tool)
        fak_wire_put(wire, FAK_LIST("\",\"tool_calls\":[{\"id\":\"", first->call_id,
                                    "\",\"type\":\"function\",\"function\":{\"name\":\"",
                                    first->tool, "\",\"arguments\":\"", first->arguments));
    fak_wire_put(wire, FAK_LIST(first->tool ? "\"}}]}" : "\"}", part < end ? "," : NULL));
    return part;
}

static void encode(const struct fak_query *query, const char *model, struct fak_wire *wire)
{
    FAK_AUTO_JSON cJSON *body = fields_of(query, model);
    char *text = wire->own_text = fak_json_compact(body);
    if (fak_json_true(body, "ignore_eos"))
        wire->forced_tokens = fak_json_integer(body, limit_key(query), 0);
    fak_wire_put(wire, FAK_LIST(text));
    if (!query->part_count || cJSON_GetObjectItemCaseSensitive(query->extra, "messages"))
        return;
    const char *inside = fak_span_get((struct fak_span){text, strlen(text)}, "messages").at + 1;
    wire->pieces[0].size = (size_t)(inside - text);
    const struct fak_part *part = query->parts, *end = part + query->part_count;
    while (part < end)
        part = put_message(wire, part, end);
    fak_wire_put(wire, FAK_LIST(inside));
}

static bool add_answer(struct fak_reply *reply, const cJSON *delta)
{
    const cJSON *content = fak_json_get(delta, "content");
    bool added = fak_reply_add_text(reply, &reply->content, cJSON_GetStringValue(content));
    FAK_EACH (part, content)
        added |= fak_reply_add_text(reply, &reply->content, fak_json_text(part, "text"));
    return fak_reply_add_text(reply, &reply->content, fak_json_text(delta, "refusal")) || added;
}

static void read_delta(struct fak_reply *reply, const cJSON *delta)
{
    const char *reasoning = fak_json_text(delta, "reasoning_content");
    const cJSON *calls = fak_json_get(delta, "tool_calls");
    bool answered = add_answer(reply, delta);
    bool reasoned =
        fak_reply_add_text(reply, &reply->reasoning,
                           fak_is_empty(reasoning) ? fak_json_text(delta, "reasoning") : reasoning);
    fak_calls_add(&reply->calls, calls, !reply->streamed);
    if (reply->calls.overflowed)
        fak_reply_fail(reply, FAK_MALFORMED, "the reply has over " FAK_CALLS_LIMITS);
    if (answered || reasoned || fak_json_first(calls))
        fak_reply_note_tokens(reply, answered);
}

static void read_envelope(struct fak_reply *reply, const cJSON *object)
{
    const cJSON *usage = fak_json_get(object, "usage");
    if (usage) {
        reply->prompt_tokens = fak_json_integer(usage, "prompt_tokens", reply->prompt_tokens);
        reply->completion_tokens =
            fak_json_integer(usage, "completion_tokens", reply->completion_tokens);
        reply->cached_tokens = fak_json_integer(fak_json_get(usage, "prompt_tokens_details"),
                                                "cached_tokens", reply->cached_tokens);
    }
    if (!reply->model && !fak_is_empty(fak_json_text(object, "model")))
        reply->model = fak_copy(fak_json_text(object, "model"));
    if (!reply->verdicts)
        reply->verdicts = fak_json_clone(fak_json_get(object, "fak"));
    reply->simulated = reply->simulated || fak_says_simulated(object);
}

/* Reads one chunk of a stream, or a whole unstreamed body. */
static bool read_object(struct fak_reply *reply, const struct fak_text *text, bool is_error)
{
    FAK_AUTO char *problem = NULL;
    FAK_AUTO_JSON cJSON *object = fak_json_parse_lossy(text->bytes, text->size, &problem);
    const cJSON *error = fak_json_get(object, "error");
    read_envelope(reply, object);
    if (is_error || (error && !cJSON_IsFalse(error)) ||
        fak_equal(fak_json_text(object, "object"), "error")) {
        FAK_AUTO char *message = fak_error_message(text);
        return fak_reply_fail(reply, FAK_SERVER_ERROR, "%s", message);
    }
    if (!cJSON_IsObject(object))
        return fak_reply_fail(reply, FAK_MALFORMED, "the reply is not a JSON object: %s",
                              fak_or(problem, "it is another kind of value"));
    FAK_EACH (choice, fak_json_get(object, "choices")) {
        if (fak_json_integer(choice, "index", 0) != 0)
            continue;
        if (reply->first_choice_ns == FAK_NONE)
            reply->first_choice_ns = reply->now_ns;
        reply->last_choice_ns = reply->now_ns;
        read_delta(reply, fak_json_get(choice, reply->streamed ? "delta" : "message"));
        if (!reply->finish_reason && !fak_is_empty(fak_json_text(choice, "finish_reason")))
            reply->finish_reason = fak_copy(fak_json_text(choice, "finish_reason"));
    }
    if (reply->streamed)
        fak_chunk_template_learn(&reply->mould, text, object);
    return true;
}

static bool decode(struct fak_reply *reply, const struct fak_text *data, bool is_error)
{
    struct fak_span string =
        is_error ? (struct fak_span){0} : fak_chunk_template_match(&reply->mould, data);
    if (string.at) {
        struct fak_text *text = reply->mould.is_answer ? &reply->content : &reply->reasoning;
        FAK_AUTO char *piece = fak_reply_keeps(reply, text) ? fak_span_text(string) : NULL;
        fak_reply_add_text(reply, text, piece);
        fak_reply_note_tokens(reply, reply->mould.is_answer);
        return true;
    }
    if (!reply->streamed || !fak_starts_with(data->bytes, "[DONE]"))
        return read_object(reply, data, is_error);
    reply->done = true;
    reply->end_ns = reply->now_ns;
    return true;
}

const struct fak_protocol fak_chat_protocol = {
    .name = "chat",
    .route = FAK_CHAT_ROUTE,
    .headers = FAK_LIST("Content-Type: application/json", "Accept: */*", "User-Agent: fakrun"),
    .encode = encode,
    .decode = decode,
};
