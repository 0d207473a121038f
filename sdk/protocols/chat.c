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
    FAK_EACH (field, query->extra)
        if (!fak_json_get(query->recorded, field->string))
            fak_json_set(body, field->string, fak_json_clone(field));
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
    wire->max_tokens = fak_json_integer(body, limit_key(query), 0);
    wire->forced_tokens = fak_json_true(body, "ignore_eos") ? wire->max_tokens : 0;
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

/* It is a string, a typed part or a list of those. A part's `thinking` is any of them again. */
static void add_content(struct fak_reply *reply, const cJSON *content, struct fak_text *text,
                        bool *answered, bool *reasoned)
{
    FAK_EACH (part, cJSON_IsArray(content) ? content : NULL)
        add_content(reply, part, text, answered, reasoned);
    if (fak_json_get(content, "thinking"))
        add_content(reply, fak_json_get(content, "thinking"), &reply->reasoning, answered,
                    reasoned);
    const char *type = fak_json_words(content, "type");
    text = strstr(type, "reasoning") || strstr(type, "think") ? &reply->reasoning : text;
    *(text == &reply->content ? answered : reasoned) |= fak_reply_add_text(
        reply, text,
        cJSON_IsString(content) ? content->valuestring : fak_json_text(content, "text"));
}

static const cJSON *reasoning_in(const cJSON *delta)
{
    static const char *const keys[] = {"reasoning_content", "reasoning", "reasoning_text",
                                       "thinking", "reasoning_details"};
    for (size_t i = 0; i < FAK_COUNT(keys); i++) {
        const cJSON *value = fak_json_get(delta, keys[i]);
        if (value && (value->child || !fak_is_empty(value->valuestring)))
            return value;
    }
    return NULL;
}

/* An empty text beside the first role, or beside a finish_reason, only fills the field. */
static void read_choice(struct fak_reply *reply, const cJSON *choice)
{
    const cJSON *delta = fak_json_get(choice, reply->streamed ? "delta" : "message");
    const cJSON *calls = fak_json_get(delta, "tool_calls");
    const char *finish_reason = fak_json_text(choice, "finish_reason");
    bool opens = reply->first_choice_ns == FAK_NONE, answered = false, reasoned = false;
    size_t kept = reply->content.size + reply->reasoning.size;
    reply->first_choice_ns = opens ? reply->now_ns : reply->first_choice_ns;
    reply->last_choice_ns = reply->now_ns;
    add_content(reply, fak_json_get(delta, "content"), &reply->content, &answered, &reasoned);
    add_content(reply, fak_json_get(delta, "refusal"), &reply->content, &answered, &reasoned);
    add_content(reply, reasoning_in(delta), &reply->reasoning, &answered, &reasoned);
    fak_calls_add(&reply->calls, calls, !reply->streamed);
    if (reply->calls.overflowed)
        fak_reply_fail(reply, FAK_MALFORMED, "the reply has over " FAK_CALLS_LIMITS);
    bool is_filler = !fak_is_empty(finish_reason) || (opens && fak_json_get(delta, "role"));
    if (answered || reasoned || fak_json_first(calls))
        fak_reply_note_tokens(reply, answered);
    else if (reply->content.size + reply->reasoning.size > kept ||
             (reply->streamed && !is_filler && fak_json_text(delta, "content")))
        fak_reply_note_blank(reply);
    if (!reply->finish_reason && !fak_is_empty(finish_reason))
        reply->finish_reason = fak_copy(finish_reason);
}

/* Some servers fill in zeros for counts that they do not have. */
static void read_count(const cJSON *usage, const char *const *keys, int64_t *count)
{
    for (; *keys; keys++)
        if (fak_json_integer(usage, *keys, 0) > 0)
            *count = fak_json_integer(usage, *keys, 0);
}

static void read_usage(struct fak_reply *reply, const cJSON *holder)
{
    const cJSON *usage = fak_json_get(holder, "usage");
    if (!usage)
        return;
    read_count(usage, FAK_LIST("input_tokens", "prompt_tokens"), &reply->prompt_tokens);
    read_count(usage, FAK_LIST("output_tokens", "completion_tokens"), &reply->completion_tokens);
    read_count(usage, FAK_LIST("total_tokens"), &reply->total_tokens);
    read_count(usage, FAK_LIST("reasoning_tokens"), &reply->reasoning_tokens);
    read_count(fak_json_get(usage, "completion_tokens_details"), FAK_LIST("reasoning_tokens"),
               &reply->reasoning_tokens);
    if (reply->prompt_tokens > 0)
        reply->cached_tokens = fak_json_integer(fak_json_get(usage, "prompt_tokens_details"),
                                                "cached_tokens", reply->cached_tokens);
}

static void read_envelope(struct fak_reply *reply, const cJSON *object)
{
    const cJSON *choice = fak_json_first(fak_json_get(object, "choices"));
    read_usage(reply, fak_json_get(choice, "delta"));
    read_usage(reply, choice);
    read_usage(reply, fak_json_get(object, "x_groq"));
    read_usage(reply, object);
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
    FAK_EACH (choice, fak_json_get(object, "choices"))
        if (fak_json_integer(choice, "index", 0) == 0)
            read_choice(reply, choice);
    if (reply->streamed && reply->chunks)
        fak_chunk_template_learn(&reply->mould, text, object);
    return true;
}

static bool decode(struct fak_reply *reply, const struct fak_text *data, bool is_error)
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
