/* The kinds of request. All text is invented, and none of it is anything that a screen objects to.
 */
#include "fakrun/chat.h"
#include "plugins/tax/tax.h"

enum {
    OPENING_WORDS = 12,
    HISTORY_BYTES = 128 << 10,
    TURNS = 60,
};

bool is_streamed(const char *case_name)
{
    return fak_equal(case_name, "stream");
}

bool has_history(const char *case_name)
{
    return fak_ends_with(case_name, "-128k");
}

bool calls_a_tool(const char *case_name)
{
    return fak_equal(case_name, "tool-call");
}

int64_t tokens_for(const struct fak_given *given, const char *case_name)
{
    return given->integer(calls_a_tool(case_name)  ? "call_tokens"
                          : is_streamed(case_name) ? "stream_tokens"
                                                   : "small_tokens");
}

static const char *any_word(struct fak_random *random)
{
    return fak_words[fak_random_below(random, FAK_WORD_COUNT)];
}

char *fresh_opening(struct fak_random *random)
{
    return fak_random_words(random, OPENING_WORDS);
}

/* Source code, with the line breaks and quotes that a gateway must decode; or else prose. */
static cJSON *turn_text(struct fak_random *random, bool is_source)
{
    FAK_AUTO_TEXT struct fak_text text = {0};
    while (text.size < HISTORY_BYTES / TURNS) {
        const char *a = any_word(random), *b = any_word(random), *c = any_word(random);
        if (is_source)
            fak_text_printf(&text, "def %s_of(%s):\n    return find(%s, \"%s\", limit=%zu)\n\n", a,
                            b, b, c, text.size);
        else
            fak_text_printf(&text, "The %s stood between the %s and the %s. ", a, b, c);
    }
    return fak_json("%s", text.bytes);
}

cJSON *history_for(const char *case_name)
{
    cJSON *history = fak_json("[]");
    struct fak_random random = {1};
    for (size_t turn = 0; has_history(case_name) && turn < TURNS; turn++) {
        if (fak_equal(case_name, "chat-128k")) {
            fak_json_push(history,
                          fak_json("{role: %s, content: %p}", turn % 2 ? "user" : "assistant",
                                   turn_text(&random, false)));
            continue;
        }
        FAK_AUTO char *id = fak_format("call_%04zu", turn);
        FAK_AUTO char *arguments = fak_format("{\"command\":\"cat %s.py\"}", any_word(&random));
        fak_json_push(
            history,
            fak_json("{role: 'assistant', content: '', tool_calls: [{id: %s, type: 'function', "
                     "function: {name: 'bash', arguments: %s}}]}",
                     id, arguments));
        fak_json_push(history, fak_json("{role: 'tool', tool_call_id: %s, content: %p}", id,
                                        turn_text(&random, true)));
    }
    return history;
}

/* A story is more than any limit allows, in case ignore_eos is dropped. */
cJSON *body_for(const struct fak_given *given, const char *case_name, const char *model,
                const char *opening, const cJSON *history)
{
    FAK_AUTO char *prompt =
        fak_format("%s. %s", opening,
                   calls_a_tool(case_name) ? "List the files with bash."
                                           : "Write a long story that uses these words.");
    cJSON *messages = fak_chat_prompt(prompt);
    FAK_EACH (message, history)
        fak_json_push(messages, fak_json_clone(message));
    cJSON *body =
        fak_chat_body(model, messages, tokens_for(given, case_name), is_streamed(case_name));
    if (calls_a_tool(case_name)) { /* vLLM holds the arguments to the schema only when strict */
        fak_json_set(
            body, "tools",
            fak_json("[{type: 'function', function: {name: 'bash', strict: true, parameters: "
                     "{type: 'object', properties: {command: {type: 'string', enum: ['ls']}}, "
                     "required: ['command'], additionalProperties: false}}}]"));
        fak_json_set(body, "tool_choice", fak_json("'required'"));
    } else if (given->flag("ignore_eos")) {
        fak_json_set(body, "ignore_eos", fak_json("true"));
    }
    fak_option_overlay(given, "extra_body", body);
    return body;
}
