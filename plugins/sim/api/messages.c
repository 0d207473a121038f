/* Anthropic's Messages. */
#include "plugins/sim/sim.h"

static void add_message(cJSON *messages, const char *role, const cJSON *content)
{
    if (content)
        fak_json_push(messages, fak_json("{role: %s, content: %p}", role, fak_json_clone(content)));
}

static void to_chat(cJSON *request)
{
    cJSON *messages = fak_json("[]"), *tools = fak_json("[]");
    if (fak_json_first(fak_json_get(request, "messages")))
        add_message(messages, "system", fak_json_get(request, "system"));
    FAK_EACH (message, fak_json_get(request, "messages")) {
        const cJSON *content = fak_json_get(message, "content");
        bool has_text = cJSON_IsString(content);
        FAK_EACH (block, content) {
            has_text |= fak_json_text(block, "text") != NULL;
            add_message(messages, "tool", fak_json_get(block, "content"));
        }
        add_message(messages, fak_json_text(message, "role"), has_text ? content : NULL);
    }
    FAK_EACH (tool, fak_json_get(request, "tools"))
        fak_json_push(tools, fak_json("{function: {name: %s, parameters: %p}}",
                                      fak_json_text(tool, "name"),
                                      fak_json_clone(fak_json_get(tool, "input_schema"))));
    const cJSON *choice = fak_json_get(request, "tool_choice");
    const char *type = fak_json_text(choice, "type"), *name = fak_json_text(choice, "name");
    fak_json_set(request, "tool_choice",
                 name ? fak_json("{function: {name: %s}}", name)
                      : fak_json("%s", fak_equal(type, "any") ? "required" : type));
    fak_json_set(request, "messages", messages);
    fak_json_set(request, "tools", tools);
    fak_json_remove(request, "ignore_eos"); /* as the real engines do */
}

static cJSON *usage_of(const struct output *output, size_t output_tokens)
{
    const struct prefill *prefill = &output->prefill;
    return fak_json("{input_tokens: %zu, cache_creation_input_tokens: 0, "
                    "cache_read_input_tokens: %zu, output_tokens: %zu}",
                    prefill->tokens - prefill->cached, prefill->cached, output_tokens);
}

static const char *stop_reason(const struct output *output)
{
    const char *reason = output->answer.finish_reason;
    return fak_equal(reason, "length") ? "max_tokens"
           : fak_equal(reason, "stop") ? "end_turn"
                                       : "tool_use";
}

static cJSON *message_with(const struct output *output, cJSON *content, bool is_final)
{
    cJSON *message =
        fak_json("{type: 'message', role: 'assistant', content: %p, stop_reason: %s, usage: %p}",
                 content, is_final ? stop_reason(output) : NULL,
                 usage_of(output, is_final ? output->answer.tokens : 0));
    FAK_AUTO_JSON cJSON *known =
        fak_json_pick(output->envelope, FAK_LIST("id", "model", "simulated", KV_PARAMETERS));
    fak_json_merge(message, known);
    return message;
}

static cJSON *call_block(const cJSON *call)
{
    const cJSON *function = fak_json_get(call, "function");
    cJSON *input = fak_json_from(fak_json_text(function, "arguments"));
    return fak_json("{type: 'tool_use', id: %s, name: %s, input: %p}", fak_json_text(call, "id"),
                    fak_json_text(function, "name"), input ? input : fak_json("{}"));
}

static void open_stream(struct output *output)
{
    output_event(output, fak_json("{type: 'message_start', message: %p}",
                                  message_with(output, fak_json("[]"), false)));
}

static void close_block(struct output *output)
{
    if (output->block)
        output_event(output,
                     fak_json("{type: 'content_block_stop', index: %zu}", output->blocks++));
}

static void send_delta(struct output *output, const cJSON *delta)
{
    const cJSON *call = fak_json_first(fak_json_get(delta, "tool_calls"));
    const char *text = fak_json_text(delta, "content"),
               *thought = fak_json_text(delta, "reasoning_content"),
               *arguments = fak_json_text(fak_json_get(call, "function"), "arguments");
    if (output_needs_block(output, delta)) {
        close_block(output);
        output->block = call ? "tool_calls" : text ? "content" : "reasoning_content";
        output_event(output,
                     fak_json("{type: 'content_block_start', index: %zu, content_block: %p}",
                              output->blocks,
                              call   ? call_block(call)
                              : text ? fak_json("{type: 'text', text: ''}")
                                     : fak_json("{type: 'thinking', thinking: ''}")));
    }
    if (call && fak_is_empty(arguments))
        return;
    output_event(output,
                 fak_json("{type: 'content_block_delta', index: %zu, delta: %p}", output->blocks,
                          call ? fak_json("{type: 'input_json_delta', partial_json: %s}", arguments)
                          : text ? fak_json("{type: 'text_delta', text: %s}", text)
                                 : fak_json("{type: 'thinking_delta', thinking: %s}", thought)));
}

static void close_stream(struct output *output)
{
    close_block(output);
    output_event(output, fak_json("{type: 'message_delta', delta: {stop_reason: %s}, usage: %p}",
                                  stop_reason(output), usage_of(output, output->answer.tokens)));
    output_event(output, fak_json("{type: 'message_stop'}"));
}

static cJSON *whole(struct output *output)
{
    FAK_AUTO_JSON cJSON *said = answer_message(&output->answer);
    cJSON *blocks = fak_json("[]");
    if (fak_json_text(said, "reasoning_content"))
        fak_json_push(blocks, fak_json("{type: 'thinking', thinking: %s, signature: ''}",
                                       fak_json_text(said, "reasoning_content")));
    if (fak_json_text(said, "content"))
        fak_json_push(blocks, fak_json("{type: 'text', text: %s}", fak_json_text(said, "content")));
    FAK_EACH (call, fak_json_get(said, "tool_calls"))
        fak_json_push(blocks, call_block(call));
    return message_with(output, blocks, true);
}

const struct api messages_api = {"/messages", "messages",   to_chat, open_stream,
                                 send_delta,  close_stream, whole};
