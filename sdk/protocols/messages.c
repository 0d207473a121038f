/* Anthropic's Messages. */
#include "sdk/protocols/chunk_template.h"
#include "sdk/protocols/protocol.h"

/* One that is already in this protocol's form, from extra_body, stays. */
static cJSON *translate_choice(const cJSON *choice)
{
    const char *word = cJSON_GetStringValue(choice),
               *name = fak_json_text(fak_json_get(choice, "function"), "name");
    if (word)
        return fak_json("{type: %s}", fak_equal(word, "required") ? "any" : word);
    return name ? fak_json("{type: 'tool', name: %s}", name) : fak_json_clone(choice);
}

static void translate(cJSON *fields)
{
    fak_json_remove(fields, "stream_options"); /* usage always comes */
    if (fak_json_text(fields, "stop"))
        fak_json_set(fields, "stop", fak_json("[%s]", fak_json_text(fields, "stop")));
    fak_field_rename(fields, "stop", "stop_sequences");
    if (fak_json_get(fields, "tool_choice"))
        fak_json_set(fields, "tool_choice", translate_choice(fak_json_get(fields, "tool_choice")));
    FAK_AUTO_JSON cJSON *tools = fak_json("[]");
    FAK_EACH (tool, fak_json_get(fields, "tools")) {
        const cJSON *function = fak_json_get(tool, "function");
        cJSON *own =
            function
                ? fak_json_pick(function, FAK_LIST("name", "description", "strict", "parameters"))
                : fak_json_clone(tool);
        if (function && !fak_json_get(own, "parameters"))
            fak_json_set(own, "parameters", fak_json("{type: 'object'}"));
        fak_field_rename(own, "parameters", "input_schema");
        fak_json_push(tools, own);
    }
    if (tools->child)
        fak_json_set(fields, "tools", FAK_TAKE(tools));
}

/* Here a call's arguments are an object, and not a string that holds one. */
static const char *input_of(struct fak_wire *wire, const char *arguments)
{
    FAK_AUTO char *quoted = fak_format("\"%s\"", arguments);
    FAK_AUTO_JSON cJSON *text = fak_json_from(quoted);
    FAK_AUTO_JSON cJSON *input = fak_json_from(cJSON_GetStringValue(text));
    FAK_AUTO char *wrapped = fak_format("{\"arguments\":%s}", quoted);
    return fak_wire_keep(wire, cJSON_IsObject(input) ? text->valuestring : wrapped);
}

/* Returns the part after the block. */
static const struct fak_part *put_block(struct fak_wire *wire, const struct fak_part *first,
                                        const struct fak_part *end)
{
    const struct fak_part *next = first + 1;
    if (!first->tool || first->text.size) {
        fak_wire_put(wire, first->role == FAK_TOOL
                               ? FAK_LIST("{\"type\":\"tool_result\",\"tool_use_id\":\"",
                                          first->call_id, "\",\"content\":\"")
                               : FAK_LIST("{\"type\":\"text\",\"text\":\""));
        next = fak_wire_put_text(wire, first, end);
        fak_wire_put(wire, FAK_LIST(first->tool ? "\"}," : "\"}"));
    }
    if (first->tool)
        fak_wire_put(wire,
                     FAK_LIST("{\"type\":\"tool_use\",\"id\":\"", first->call_id, "\",\"name\":\"",
                              first->tool, "\",\"input\":", input_of(wire, first->arguments), "}"));
    return next;
}

/* There are two roles. Neighbours of one are the blocks of a message, and a tool speaks as the
 * user. The opening system message is a member of its own. */
static void put_prompt(struct fak_wire *wire, const struct fak_part *parts, size_t count)
{
    const struct fak_part *end = parts + count, *start = parts;
    while (start < end - 1 && start->role == FAK_SYSTEM)
        start++;
    bool was_assistant = false;
    for (const struct fak_part *part = start; part < end;) {
        bool is_assistant = part->role == FAK_ASSISTANT;
        if (part == start || is_assistant != was_assistant)
            fak_wire_put(wire, FAK_LIST(part == start ? "[" : "]},", "{\"role\":\"",
                                        is_assistant ? "assistant" : "user", "\",\"content\":["));
        else
            fak_wire_put(wire, FAK_LIST(","));
        was_assistant = is_assistant;
        part = put_block(wire, part, end);
    }
    fak_wire_put(wire, FAK_LIST("]}]"));
    if (start == parts)
        return;
    fak_wire_put(wire, FAK_LIST(",\"system\":\""));
    fak_wire_put_text(wire, parts, start);
    fak_wire_put(wire, FAK_LIST("\""));
}

/* A prompt is counted in three parts, each of which keeps its last value. The count of the output
 * that opens a stream is not yet the reply's. */
static void read_usage(struct fak_reply *reply, const cJSON *usage, bool is_final)
{
    static const char *const keys[] = {"cache_read_input_tokens", "cache_creation_input_tokens",
                                       "input_tokens"};
    bool has_input = false;
    for (size_t i = 0; i < FAK_COUNT(keys); i++)
        has_input |= fak_json_integer(usage, keys[i], 0) > 0;
    for (size_t i = 0; i < FAK_COUNT(keys) && has_input; i++) {
        int64_t tokens = fak_json_integer(usage, keys[i], -1);
        reply->input_parts[i] = tokens < 0 ? reply->input_parts[i] : tokens;
        reply->prompt_tokens = (i ? reply->prompt_tokens : 0) + reply->input_parts[i];
    }
    if (has_input && fak_json_get(usage, keys[0]))
        reply->cached_tokens = reply->input_parts[0];
    if (is_final && fak_json_integer(usage, "output_tokens", 0) > 0)
        reply->completion_tokens = fak_json_integer(usage, "output_tokens", 0);
    reply->reasoning_tokens = fak_json_integer(fak_json_get(usage, "output_tokens_details"),
                                               "thinking_tokens", reply->reasoning_tokens);
}

static void read_stop(struct fak_reply *reply, const char *reason)
{
    if (fak_is_one_of(reason, FAK_LIST("max_tokens", "model_context_window_exceeded")))
        reason = "length";
    else if (fak_is_one_of(reason, FAK_LIST("end_turn", "stop_sequence")))
        reason = "stop";
    fak_reply_finish(reply, fak_equal(reason, "tool_use") ? "tool_calls" : reason);
}

/* In a stream, a block opens empty and its deltas follow. */
static void read_block(struct fak_reply *reply, const cJSON *block, int64_t index)
{
    const cJSON *input = fak_json_get(block, "input");
    FAK_AUTO char *arguments =
        input && (input->child || !reply->streamed) ? fak_json_compact(input) : NULL;
    if (!fak_is_empty(fak_json_text(block, "thinking")))
        fak_reply_add_piece(reply, &reply->reasoning, fak_json_text(block, "thinking"));
    if (!fak_is_empty(fak_json_text(block, "text")))
        fak_reply_add_piece(reply, &reply->content, fak_json_text(block, "text"));
    if (fak_equal(fak_json_text(block, "type"), "tool_use"))
        fak_reply_add_call(reply, index, fak_json_text(block, "id"), fak_json_text(block, "name"),
                           arguments);
}

static void read_delta(struct fak_reply *reply, const cJSON *event, const struct fak_text *chunk)
{
    const cJSON *delta = fak_json_get(event, "delta");
    const char *key = fak_json_text(delta, "thinking") ? "thinking" : "text";
    struct fak_text *text = fak_equal(key, "text") ? &reply->content : &reply->reasoning;
    fak_reply_add_piece(reply, text, fak_json_text(delta, key));
    fak_reply_add_call(reply, fak_json_integer(event, "index", 0), NULL, NULL,
                       fak_json_text(delta, "partial_json"));
    if (fak_json_text(delta, key) && !fak_json_get(delta, "partial_json"))
        fak_chunk_template_learn(reply, chunk, FAK_LIST("delta", key), text);
}

static void read_object(struct fak_reply *reply, const cJSON *object, const struct fak_text *text)
{
    const char *type = fak_json_text(object, "type");
    if (!reply->streamed) {
        FAK_EACH (block, fak_json_get(object, "content"))
            read_block(reply, block, (int64_t)reply->calls.count);
        read_usage(reply, fak_json_get(object, "usage"), true);
        read_stop(reply, fak_json_text(object, "stop_reason"));
    } else if (fak_equal(type, "content_block_delta")) {
        read_delta(reply, object, text);
    } else if (fak_equal(type, "content_block_start")) {
        read_block(reply, fak_json_get(object, "content_block"),
                   fak_json_integer(object, "index", 0));
    } else if (fak_equal(type, "message_start")) {
        fak_reply_read_envelope(reply, fak_json_get(object, "message"));
        read_usage(reply, fak_json_get(fak_json_get(object, "message"), "usage"), false);
    } else if (fak_equal(type, "message_delta")) {
        read_usage(reply, fak_json_get(object, "usage"), true);
        read_stop(reply, fak_json_text(fak_json_get(object, "delta"), "stop_reason"));
    } else if (fak_equal(type, "message_stop")) {
        reply->done = true;
    }
}

const struct fak_protocol fak_messages_protocol = {
    .name = "messages",
    .route = "/messages",
    .headers = FAK_LIST(JSON_HEADERS, "anthropic-version: 2023-06-01"),
    .key_header = "x-api-key",
    .prompt_field = "messages",
    .limit_field = "max_tokens",
    .ending = "stop_reason and no message_stop",
    .cannot_force = true,
    .translate = translate,
    .put_prompt = put_prompt,
    .read = read_object,
};
