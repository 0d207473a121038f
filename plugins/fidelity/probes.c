/* One request for each feature, so that a gateway which refuses one hides nothing about the rest.
 */
#include "fakrun/random.h"
#include "fakrun/tap.h"
#include "plugins/fidelity/fidelity.h"

enum {
    HISTORY_TURNS = 64,
    TURN_BYTES = 2 << 10,
    RESULT_BYTES = 128 << 10,
};

#define PIXEL_PNG                                                                                  \
    "data:image/"                                                                                  \
    "png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+"           \
    "kcQAAAABJRU5ErkJggg=="

static cJSON *prose(uint64_t seed, size_t bytes)
{
    struct fak_random random = {seed};
    FAK_AUTO_TEXT struct fak_text text = {0};
    while (text.size < bytes)
        fak_text_item(&text, " ", "%s", fak_words[fak_random_below(&random, FAK_WORD_COUNT)]);
    return fak_json("%s", text.bytes);
}

static cJSON *tool_choice(void)
{
    return fak_json("{tool_choice: 'required', tools: [{type: 'function', function: {name: 'bash', "
                    "parameters: {type: 'object', properties: {command: {type: 'string'}}}}}]}");
}

static cJSON *image(void)
{
    return fak_json("{messages: [{role: 'user', content: [{type: 'text', text: 'What is this?'}, "
                    "{type: 'image_url', image_url: {url: %s}}]}]}",
                    PIXEL_PNG);
}

static cJSON *long_history(void)
{
    cJSON *messages = fak_json("[]");
    for (size_t turn = 0; turn <= HISTORY_TURNS; turn++)
        fak_json_push(messages, fak_json("{role: %s, content: %p}", turn % 2 ? "assistant" : "user",
                                         prose(turn, TURN_BYTES)));
    return fak_json("{messages: %p}", messages);
}

static cJSON *large_result(void)
{
    return fak_json(
        "{messages: [{role: 'user', content: 'Read the notes.'}, {role: 'assistant', "
        "content: 'Reading.', tool_calls: [{id: 'call00001', type: 'function', function: "
        "{name: 'bash', "
        "arguments: '{}'}}]}, {role: 'tool', tool_call_id: 'call00001', content: %p}]}",
        prose(0, RESULT_BYTES));
}

static cJSON *streaming(void)
{
    return fak_json("{stream: true, stream_options: {include_usage: true}}");
}

static cJSON *reasoned(const char *model)
{
    return fak_script_of(model, "[{\"reasoning_content\":\"First "
                                "\"},{\"reasoning_content\":\"think.\"},{\"content\":\"Done.\"}]");
}

static cJSON *calling(const char *model)
{
    cJSON *script = fak_script_of(model, NULL);
    fak_json_remove(script, "events");
    fak_json_set(
        fak_json_edit(script, "body"), "choices",
        fak_json(
            "[{index: 0, finish_reason: 'tool_calls', message: {role: 'assistant', tool_calls: "
            "[{id: 'call00001', type: 'function', function: {name: 'bash', arguments: %s}}]}}]",
            "{\"command\": \"ls\"}"));
    return script;
}

static cJSON *failing(int status)
{
    return fak_json("{status: %d, body: {error: {message: 'The engine explains itself.', "
                    "type: 'engine_error', param: 'messages', code: 'engine_code'}}}",
                    status);
}

static cJSON *unfinished(const char *model, const char *ending)
{
    FAK_AUTO_JSON cJSON *whole = fak_script_of(model, NULL);
    return fak_json("{events: [%p], ending: %s}",
                    fak_json_clone(fak_json_first(fak_json_get(whole, "events"))), ending);
}

struct probe *probes_new(const char *model)
{
    const struct probe table[] = {
        {"sampling", true, compare_fields,
         fak_json("{temperature: %g, top_p: %g, top_k: 7, min_p: %g, frequency_penalty: %g, "
                  "presence_penalty: %g, stop: ['END'], logprobs: true}",
                  0.75, 0.5, 0.125, 0.25, 0.375)},
        {"length_limits", true, compare_fields,
         fak_json("{max_completion_tokens: 23, min_tokens: 5}")},
        {"seed", true, compare_fields, fak_json("{seed: 20260613}")},
        {"ignore_eos", true, compare_fields, fak_json("{max_tokens: 9, ignore_eos: true}")},
        {"tool_choice", true, compare_fields, tool_choice()},
        {"images", true, compare_fields, image()},
        {"unknown_fields", true, compare_fields,
         fak_json("{chat_template_kwargs: {enable_thinking: false}, field_of_tomorrow: [1, 'a']}")},
        {"unset_fields", true, compare_fields},
        {"long_history", true, compare_fields, long_history()},
        {"large_tool_result", true, compare_fields, large_result()},
        {"answer", true, compare_answer},
        {"streamed_answer", true, compare_answer, streaming()},
        {"tool_call", true, compare_answer, tool_choice(), calling(model)},
        {"reasoning", true, compare_reasoning, streaming(), reasoned(model)},
        {"usage", true, compare_usage},
        {"streamed_usage", true, compare_usage, streaming()},
        {"error_body", false, compare_error, NULL, failing(400)},
        {"cut_stream", true, compare_cut, streaming(), unfinished(model, "cut")},
        {"dropped_connection", true, compare_failure, NULL, fak_json("{}")},
        {"engine_failure", true, compare_failure, NULL, failing(500)},
        {"disconnect", false, compare_departure, streaming(), unfinished(model, "endless")},
    };
    struct probe *probes = fak_alloc(FAK_COUNT(table) + 1, sizeof *probes);
    for (size_t i = 0; i < FAK_COUNT(table); i++) {
        probes[i] = table[i];
        if (!probes[i].script)
            probes[i].script = fak_script_of(model, NULL);
    }
    return probes;
}

void probes_free(struct probe **probes)
{
    for (struct probe *probe = *probes; probe->name; probe++) {
        cJSON_Delete(probe->fields);
        cJSON_Delete(probe->script);
    }
    free(*probes);
}
