/* OpenAI's Responses. */
#include "plugins/sim/sim.h"

static void to_chat(cJSON *request)
{
    const cJSON *input = fak_json_get(request, "input");
    cJSON *messages = fak_json("[]"), *tools = fak_json("[]");
    if (input && fak_json_text(request, "instructions"))
        fak_json_push(messages, fak_json("{role: 'system', content: %s}",
                                         fak_json_text(request, "instructions")));
    if (fak_json_text(request, "input"))
        fak_json_push(messages,
                      fak_json("{role: 'user', content: %s}", fak_json_text(request, "input")));
    FAK_EACH (item, input)
        fak_json_push(messages, fak_json_get(item, "output")
                                    ? fak_json("{role: 'tool', content: %p}",
                                               fak_json_clone(fak_json_get(item, "output")))
                                    : fak_json_clone(item));
    FAK_EACH (tool, fak_json_get(request, "tools"))
        fak_json_push(tools, fak_json("{function: %p}", fak_json_clone(tool)));
    const char *demanded = fak_json_text(fak_json_get(request, "tool_choice"), "name");
    if (demanded)
        fak_json_set(request, "tool_choice", fak_json("{function: {name: %s}}", demanded));
    fak_json_set(request, "messages", messages);
    fak_json_set(request, "tools", tools);
    fak_json_remove(request, "max_completion_tokens");
    fak_json_set(request, "max_tokens", fak_json_clone(fak_json_get(request, "max_output_tokens")));
}

static cJSON *call_item(const cJSON *call)
{
    const cJSON *function = fak_json_get(call, "function");
    return fak_json("{type: 'function_call', call_id: %s, name: %s, arguments: %s}",
                    fak_json_text(call, "id"), fak_json_text(function, "name"),
                    fak_json_text(function, "arguments"));
}

static cJSON *text_part(bool is_answer, const char *text)
{
    return is_answer ? fak_json("{type: 'output_text', text: %s, annotations: []}", text)
                     : fak_json("{type: 'reasoning_text', text: %s}", text);
}

/* With NULL it has no part yet. */
static cJSON *text_item(bool is_answer, const char *text)
{
    cJSON *parts = text ? fak_json("[%p]", text_part(is_answer, text)) : fak_json("[]");
    return is_answer ? fak_json("{type: 'message', role: 'assistant', content: %p}", parts)
                     : fak_json("{type: 'reasoning', summary: [], content: %p}", parts);
}

static cJSON *items_of(const struct output *output)
{
    FAK_AUTO_JSON cJSON *said = answer_message(&output->answer);
    cJSON *items = fak_json("[]");
    if (fak_json_text(said, "reasoning_content"))
        fak_json_push(items, text_item(false, fak_json_text(said, "reasoning_content")));
    if (!fak_is_empty(fak_json_text(said, "content")))
        fak_json_push(items, text_item(true, fak_json_text(said, "content")));
    FAK_EACH (call, fak_json_get(said, "tool_calls"))
        fak_json_push(items, call_item(call));
    return items;
}

static cJSON *response_so_far(const struct output *output)
{
    cJSON *response = fak_json("{object: 'response', status: 'in_progress', output: []}");
    FAK_AUTO_JSON cJSON *known =
        fak_json_pick(output->envelope, FAK_LIST("id", "model", "simulated", KV_PARAMETERS));
    fak_json_merge(response, known);
    return response;
}

static cJSON *whole(struct output *output)
{
    const struct prefill *prefill = &output->prefill;
    bool is_cut = fak_equal(output->answer.finish_reason, "length");
    cJSON *response = response_so_far(output);
    FAK_AUTO_JSON cJSON *ending = fak_json(
        "{status: %s, incomplete_details: %p, output: %p, usage: {input_tokens: %zu, "
        "input_tokens_details: {cached_tokens: %zu}, output_tokens: %zu, total_tokens: %zu}}",
        is_cut ? "incomplete" : "completed",
        is_cut ? fak_json("{reason: 'max_output_tokens'}") : NULL, items_of(output),
        prefill->tokens, prefill->cached, output->answer.tokens,
        prefill->tokens + output->answer.tokens);
    fak_json_merge(response, ending);
    return response;
}

/* Takes `members` over. */
static void send_event(struct output *output, const char *name, cJSON *members)
{
    FAK_AUTO char *type = fak_format("response.%s", name);
    fak_json_set(members, "type", fak_json("%s", type));
    fak_json_set(members, "sequence_number", fak_json("%zu", output->events));
    output_event(output, members);
}

static void open_stream(struct output *output)
{
    send_event(output, "created", fak_json("{response: %p}", response_so_far(output)));
}

static void close_item(struct output *output)
{
    if (!output->block)
        return;
    FAK_AUTO_JSON cJSON *items = items_of(output);
    send_event(output, "output_item.done",
               fak_json("{output_index: %zu, item: %p}", output->blocks,
                        fak_json_clone(fak_json_at(items, output->blocks))));
    output->blocks++;
}

static void send_delta(struct output *output, const cJSON *delta)
{
    const cJSON *call = fak_json_first(fak_json_get(delta, "tool_calls"));
    bool is_answer = fak_json_text(delta, "content");
    const char *piece = call ? fak_json_text(fak_json_get(call, "function"), "arguments")
                             : delta->child->valuestring;
    if (output_needs_block(output, delta)) {
        close_item(output);
        output->block = call ? "tool_calls" : is_answer ? "content" : "reasoning_content";
        send_event(output, "output_item.added",
                   fak_json("{output_index: %zu, item: %p}", output->blocks,
                            call ? call_item(call) : text_item(is_answer, NULL)));
        if (!call)
            send_event(output, "content_part.added",
                       fak_json("{output_index: %zu, content_index: 0, part: %p}", output->blocks,
                                text_part(is_answer, "")));
    }
    if (!fak_is_empty(piece))
        send_event(
            output,
            call        ? "function_call_arguments.delta"
            : is_answer ? "output_text.delta"
                        : "reasoning_text.delta",
            fak_json("{output_index: %zu, content_index: 0, delta: %s}", output->blocks, piece));
}

static void close_stream(struct output *output)
{
    close_item(output);
    cJSON *response = whole(output);
    send_event(output, fak_json_text(response, "status"), fak_json("{response: %p}", response));
}

const struct api responses_api = {"/responses", "input",      to_chat, open_stream,
                                  send_delta,   close_stream, whole};
