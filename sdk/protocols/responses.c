/* OpenAI's Responses. */
#include "sdk/protocols/chunk_template.h"
#include "sdk/protocols/protocol.h"

/* A chat request nests what a tool, a choice of one, or a format says under its type. */
static cJSON *flattened(const cJSON *typed)
{
    const cJSON *inner = fak_json_get(typed, fak_json_words(typed, "type"));
    cJSON *flat =
        cJSON_IsObject(inner) ? fak_json_pick(typed, FAK_LIST("type")) : fak_json_clone(typed);
    fak_json_merge(flat, cJSON_IsObject(inner) ? inner : NULL);
    return flat;
}

/* Moves a field into an object of its own, unless the request has that already. */
static void nest(cJSON *fields, const char *key, const char *object, const char *member)
{
    if (!fak_json_get(fields, key) || fak_json_get(fields, object))
        return;
    fak_json_set(fields, object, fak_json("{}"));
    fak_json_set(fak_json_edit(fields, object), member, flattened(fak_json_get(fields, key)));
    fak_json_remove(fields, key);
}

static void translate(cJSON *fields)
{
    fak_json_remove(fields, "stream_options"); /* usage always comes */
    if (!fak_json_get(fields, "store"))
        fak_json_set(fields, "store", fak_json("false"));
    nest(fields, "reasoning_effort", "reasoning", "effort");
    nest(fields, "response_format", "text", "format");
    if (fak_json_get(fields, "tool_choice"))
        fak_json_set(fields, "tool_choice", flattened(fak_json_get(fields, "tool_choice")));
    FAK_AUTO_JSON cJSON *tools = fak_json("[]");
    FAK_EACH (tool, fak_json_get(fields, "tools"))
        fak_json_push(tools, flattened(tool));
    if (tools->child)
        fak_json_set(fields, "tools", FAK_TAKE(tools));
}

/* Returns the part after the message, its call, or the result. */
static const struct fak_part *put_items(struct fak_wire *wire, const struct fak_part *first,
                                        const struct fak_part *end)
{
    const struct fak_part *next = first + 1;
    if (!first->tool || first->text.size) {
        fak_wire_put(
            wire, first->role == FAK_TOOL
                      ? FAK_LIST("{\"type\":\"function_call_output\",\"call_id\":\"",
                                 first->call_id, "\",\"output\":\"")
                      : FAK_LIST("{\"role\":\"", fak_role_name(first->role), "\",\"content\":\""));
        next = fak_wire_put_text(wire, first, end);
        fak_wire_put(wire, FAK_LIST(first->tool ? "\"}," : "\"}"));
    }
    if (first->tool)
        fak_wire_put(wire, FAK_LIST("{\"type\":\"function_call\",\"call_id\":\"", first->call_id,
                                    "\",\"name\":\"", first->tool, "\",\"arguments\":\"",
                                    first->arguments, "\"}"));
    return next;
}

static void put_prompt(struct fak_wire *wire, const struct fak_part *parts, size_t count)
{
    for (const struct fak_part *part = parts, *end = parts + count; part < end;) {
        fak_wire_put(wire, FAK_LIST(part == parts ? "[" : ","));
        part = put_items(wire, part, end);
    }
    fak_wire_put(wire, FAK_LIST("]"));
}

static void read_call(struct fak_reply *reply, const cJSON *item, int64_t index)
{
    if (fak_equal(fak_json_text(item, "type"), "function_call"))
        fak_reply_add_call(reply, index, fak_json_text(item, "call_id"),
                           fak_json_text(item, "name"), fak_json_text(item, "arguments"));
}

static void read_output(struct fak_reply *reply, const cJSON *response)
{
    FAK_EACH (item, fak_json_get(response, "output")) {
        struct fak_text *text = fak_equal(fak_json_text(item, "type"), "reasoning")
                                    ? &reply->reasoning
                                    : &reply->content;
        read_call(reply, item, (int64_t)reply->calls.count);
        for (const char *const *key = FAK_LIST("summary", "content"); *key; key++)
            FAK_EACH (part, fak_json_get(item, *key))
                fak_reply_add_piece(
                    reply, text,
                    fak_json_text(part, fak_json_get(part, "text") ? "text" : "refusal"));
    }
}

/* A reply that its limit cut short is "incomplete", and a success. */
static void read_ending(struct fak_reply *reply, const cJSON *response, bool has_failed)
{
    const char *status = fak_json_words(response, "status"),
               *reason = fak_json_text(fak_json_get(response, "incomplete_details"), "reason");
    fak_reply_read_usage(reply, response);
    if (has_failed || fak_is_one_of(status, FAK_LIST("failed", "cancelled")))
        fak_reply_fail(reply, FAK_SERVER_ERROR, "%.500s",
                       fak_or(fak_json_text(fak_json_get(response, "error"), "message"),
                              "the server gave up: the response failed or was cancelled"));
    else if (fak_equal(reason, "max_output_tokens") || (!reason && fak_equal(status, "incomplete")))
        fak_reply_finish(reply, "length");
    else
        fak_reply_finish(reply, fak_or(reason, reply->calls.count ? "tool_calls" : "stop"));
}

static void read_delta(struct fak_reply *reply, const cJSON *event, const struct fak_text *chunk,
                       struct fak_text *text)
{
    fak_reply_add_piece(reply, text, fak_json_text(event, "delta"));
    if (fak_json_text(event, "delta"))
        fak_chunk_template_learn(reply, chunk, FAK_LIST("delta"), text);
}

static void read_object(struct fak_reply *reply, const cJSON *object, const struct fak_text *text)
{
    const char *type = fak_json_words(object, "type"), *delta = fak_json_text(object, "delta");
    const cJSON *response = fak_json_get(object, "response");
    int64_t index = fak_json_integer(object, "output_index", 0);
    fak_reply_read_envelope(reply, response);
    if (!reply->streamed) {
        read_output(reply, object);
        read_ending(reply, object, false);
    } else if (fak_is_one_of(type,
                             FAK_LIST("response.output_text.delta", "response.refusal.delta"))) {
        read_delta(reply, object, text, &reply->content);
    } else if (fak_starts_with(type, "response.reasoning") && fak_ends_with(type, ".delta")) {
        read_delta(reply, object, text, &reply->reasoning);
    } else if (fak_equal(type, "response.function_call_arguments.delta")) {
        fak_reply_add_call(reply, index, NULL, NULL, delta);
    } else if (fak_equal(type, "response.output_item.added")) {
        read_call(reply, fak_json_get(object, "item"), index);
    } else if (fak_is_one_of(type, FAK_LIST("response.completed", "response.incomplete",
                                            "response.failed"))) {
        if (!reply->chunks && !reply->blank_chunks) /* a proxy may send no deltas */
            read_output(reply, response);
        read_ending(reply, response, fak_equal(type, "response.failed"));
        reply->done = true;
    }
}

const struct fak_protocol fak_responses_protocol = {
    .name = "responses",
    .route = "/responses",
    .headers = FAK_LIST(JSON_HEADERS),
    .prompt_field = "input",
    .limit_field = "max_output_tokens",
    .ending = "response.completed",
    .translate = translate,
    .put_prompt = put_prompt,
    .read = read_object,
};
