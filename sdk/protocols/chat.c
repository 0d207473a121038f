/* OpenAI's chat completions. */
#include "fakrun/chat.h"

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

static void put_prompt(struct fak_wire *wire, const struct fak_part *parts, size_t count)
{
    for (const struct fak_part *part = parts, *end = parts + count; part < end;) {
        const struct fak_part *first = part;
        fak_wire_put(
            wire, FAK_LIST(first == parts ? "[" : ",", "{\"role\":\"", fak_role_name(first->role)));
        if (first->role == FAK_TOOL)
            fak_wire_put(wire, FAK_LIST("\",\"tool_call_id\":\"", first->call_id));
        fak_wire_put(wire, FAK_LIST("\",\"content\":\""));
        part = fak_wire_put_text(wire, first, end);
        if (first->tool)
            fak_wire_put(wire, FAK_LIST("\",\"tool_calls\":[{\"id\":\"", first->call_id,
                                        "\",\"type\":\"function\",\"function\":{\"name\":\"",
                                        first->tool, "\",\"arguments\":\"", first->arguments));
        fak_wire_put(wire, FAK_LIST(first->tool ? "\"}}]}" : "\"}"));
    }
    fak_wire_put(wire, FAK_LIST("]"));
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
    fak_reply_note_choice(reply);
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
    else if (fak_json_text(delta, "content") && !fak_json_get(delta, "role"))
        fak_reply_note_output(reply);
    fak_reply_finish(reply, finish_reason);
}

static const cJSON *only_text(const cJSON *delta)
{
    const cJSON *text = NULL;
    FAK_EACH (member, cJSON_IsObject(delta) ? delta : NULL) {
        bool is_token = fak_equal(member->string, "content") ||
                        fak_equal(member->string, "reasoning") ||
                        fak_equal(member->string, "reasoning_content");
        if (member->child || (!fak_is_empty(member->valuestring) && (text || !is_token)))
            return NULL;
        text = fak_is_empty(member->valuestring) ? text : member;
    }
    return text;
}

static void read_object(struct fak_reply *reply, const cJSON *object, const struct fak_text *text)
{
    const cJSON *first = fak_json_first(fak_json_get(object, "choices"));
    fak_reply_read_usage(reply, fak_json_get(first, "delta"));
    fak_reply_read_usage(reply, first);
    fak_reply_read_usage(reply, fak_json_get(object, "x_groq"));
    fak_reply_read_usage(reply, object);
    FAK_EACH (choice, fak_json_get(object, "choices"))
        if (fak_json_integer(choice, "index", 0) == 0)
            read_choice(reply, choice);
    const cJSON *piece = only_text(fak_json_get(first, "delta"));
    if (piece && !first->next && fak_json_integer(first, "index", 0) == 0 &&
        !fak_json_get(object, "usage"))
        fak_chunk_template_learn(reply, text, FAK_LIST("choices", "0", "delta", piece->string),
                                 fak_equal(piece->string, "content") ? &reply->content
                                                                     : &reply->reasoning);
}

const struct fak_protocol fak_chat_protocol = {
    .name = "chat",
    .route = FAK_CHAT_ROUTE,
    .headers = FAK_LIST(JSON_HEADERS),
    .prompt_field = "messages",
    .limit_field = "max_tokens",
    .ending = "finish_reason and no [DONE]",
    .put_prompt = put_prompt,
    .read = read_object,
};
