/* A recorded conversation, cut into the turns of its user. */
#include <ctype.h>

#include "plugins/sweep/prompts/prompts.h"

static bool has_role(const cJSON *message, const char *role)
{
    return fak_equal(fak_json_text(message, "role"), role);
}

/* A script without spaces has about a token for each character. */
static size_t words_in(const char *text)
{
    size_t words = 0;
    bool in_word = false;
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        bool is_ideograph = *at >= 0xE3 && *at <= 0xED;
        if (*at >= 0x80 && *at < 0xC0)
            continue;
        words += is_ideograph || (!in_word && !isspace(*at));
        in_word = !is_ideograph && !isspace(*at);
    }
    return words;
}

static size_t words_of(const cJSON *message)
{
    size_t words = words_in(fak_json_words(message, "content"));
    FAK_EACH (part, fak_json_get(message, "content"))
        words += words_in(fak_json_words(part, "text"));
    return words;
}

/* An answer is all that comes between two turns of the user, its tool calls and their results
 * included. One that opens the conversation answers nothing, and is left out. */
cJSON *conversation_turns(const cJSON *messages)
{
    cJSON *turns = fak_json("[]"), *turn = NULL;
    FAK_AUTO_JSON cJSON *waiting = fak_json("[]");
    FAK_EACH (message, messages) {
        if (has_role(message, "assistant") || has_role(message, "tool")) {
            size_t words = has_role(message, "tool") ? 0 : words_of(message);
            if (turn)
                fak_json_set(
                    turn, "answer_words",
                    fak_json("%g", fak_json_number(turn, "answer_words", 0) + (double)words));
        } else if (turn && !fak_json_get(turn, "answer_words")) {
            fak_json_push(fak_json_edit(turn, "messages"), fak_json_clone(message));
        } else if (!has_role(message, "user")) {
            fak_json_push(waiting, fak_json_clone(message));
        } else if (words_of(message) || fak_json_first(fak_json_get(message, "content"))) {
            fak_json_push(waiting, fak_json_clone(message));
            fak_json_push(turns, turn = fak_json("{messages: %p}", waiting));
            waiting = fak_json("[]");
        }
    }
    return turns;
}

void conversation_add(struct corpus *corpus, const cJSON *request, const cJSON *turns,
                      int64_t usual_limit)
{
    struct trace *trace = FAK_PUSH(corpus->traces, corpus->count);
    trace->agents = trace->block_tokens = 1;
    FAK_PUSH(trace->prompts, trace->prompt_count)->parent = NOBODY;
    FAK_AUTO_JSON cJSON *fields = fak_json_clone(request);
    fak_json_set(fields, "messages", fak_json("[]"));
    FAK_EACH (recorded, turns) {
        int64_t words = fak_json_integer(recorded, "answer_words", 0);
        int64_t limit = fak_json_integer(request, "max_tokens", words > 0 ? words : usual_limit);
        struct turn *turn = trace_add_turn(trace);
        cJSON *own = fak_json_clone(fields);
        fak_json_set(own, "messages", fak_json_clone(fak_json_get(recorded, "messages")));
        turn->out = (uint32_t)fak_json_integer(request, "max_completion_tokens", limit);
        trace_give_text(trace, turn, own, false);
        if (trace->turn_count > 1)
            trace_follow(trace, (uint32_t)trace->turn_count - 1, (uint32_t)trace->turn_count - 2);
    }
}
