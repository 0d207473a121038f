#include <math.h>

#include "fakrun/calls.h"
#include "fakrun/random.h"
#include "fakrun/simulated.h"
#include "plugins/sim/sim.h"

enum {
    DEFAULT_FILLER_TOKENS = 16,
    INSTRUCTION_BYTES = 200, /* how far into a message "repeat" is looked for */
};

/* The next word of `text`, with the spaces before it and any that end the text. */
static char *next_token(const char **text)
{
    const char *start = *text, *end = start + strspn(start, " \t\r\n");
    end += strcspn(end, " \t\r\n");
    *text = end[strspn(end, " \t\r\n")] ? end : end + strlen(end);
    return fak_copy_bytes(start, (size_t)(*text - start));
}

static void add_text(struct answer *answer, const char *field, const char *text)
{
    while (!fak_is_empty(text)) {
        FAK_AUTO char *token = next_token(&text);
        cJSON *delta = *FAK_PUSH(answer->deltas, answer->scripted) = fak_json("{}");
        fak_json_set(delta, field, fak_json("%s", token));
    }
}

static void add_call(struct answer *answer, const cJSON *call, size_t index, uint64_t request)
{
    const cJSON *function = fak_json_get(call, "function") ? fak_json_get(call, "function") : call;
    const cJSON *given = fak_json_get(function, "arguments");
    FAK_AUTO char *arguments = given ? fak_json_spell(given) : fak_copy("{}");
    FAK_AUTO char *id = fak_format("call_%llu_%zu", (unsigned long long)request, index);
    *FAK_PUSH(answer->deltas, answer->scripted) =
        fak_json("{tool_calls: [{index: %zu, id: %s, type: 'function', function: {name: %s, "
                 "arguments: ''}}]}",
                 index, fak_or(fak_json_text(call, "id"), id), fak_json_text(function, "name"));
    for (const char *rest = arguments; *rest;) {
        FAK_AUTO char *token = next_token(&rest);
        *FAK_PUSH(answer->deltas, answer->scripted) =
            fak_json("{tool_calls: [{index: %zu, function: {arguments: %s}}]}", index, token);
    }
    answer->finish_reason = "tool_calls";
}

static cJSON *example_of(const cJSON *schema)
{
    const char *type = fak_json_text(schema, "type");
    if (fak_json_first(fak_json_get(schema, "enum")))
        return fak_json_clone(fak_json_first(fak_json_get(schema, "enum")));
    if (fak_equal(type, "string"))
        return fak_json("'example'");
    if (fak_equal(type, "number") || fak_equal(type, "integer"))
        return fak_json("1");
    if (fak_equal(type, "boolean") || fak_equal(type, "array"))
        return fak_equal(type, "array") ? fak_json("[]") : fak_json("true");
    cJSON *object = fak_json("{}");
    size_t room = 1024;
    FAK_EACH (property, fak_json_get(schema, "properties"))
        if (room && room-- && fak_json_lists(fak_json_get(schema, "required"), property->string))
            fak_json_set(object, property->string, example_of(property));
    return object;
}

/* It calls the tool that `tool_choice` demands, or that the user has just named. */
static cJSON *call_reply(const cJSON *request)
{
    const cJSON *choice = fak_json_get(request, "tool_choice");
    const cJSON *last = last_message(fak_json_get(request, "messages"), NULL), *chosen = NULL;
    const char *demanded = fak_json_text(fak_json_get(choice, "function"), "name");
    const cJSON *tools =
        fak_equal(cJSON_GetStringValue(choice), "none") ? NULL : fak_json_get(request, "tools");
    FAK_AUTO char *asked =
        tools && fak_equal(fak_json_text(last, "role"), "user") ? message_text(last) : NULL;
    FAK_EACH (tool, tools) {
        const char *name = fak_json_text(fak_json_get(tool, "function"), "name");
        if (!chosen && (demanded ? fak_equal(name, demanded) : fak_has_word(asked, name)))
            chosen = fak_json_get(tool, "function");
    }
    if (!chosen && fak_equal(cJSON_GetStringValue(choice), "required"))
        chosen = fak_json_get(fak_json_first(tools), "function");
    return chosen ? fak_json("{tool_calls: [{name: %s, arguments: %p}]}",
                             fak_json_text(chosen, "name"),
                             example_of(fak_json_get(chosen, "parameters")))
                  : NULL;
}

/* After "repeat": a quotation, or all past a colon, or the last tool result, or the next words. */
static char *text_to_repeat(const char *rest, const cJSON *messages)
{
    const char *open = strchr(rest, '"'), *colon = strchr(rest, ':');
    const char *close = open ? strchr(open + 1, '"') : NULL;
    if (close && (!colon || open < colon))
        return fak_copy_bytes(open + 1, (size_t)(close - open) - 1);
    if (colon)
        return fak_copy(colon + 1 + strspn(colon + 1, " \n"));
    if (fak_has_word(rest, "result") && last_message(messages, "tool"))
        return message_text(last_message(messages, "tool"));
    const char *word = strcasestr(rest, " word ");
    rest = word ? word + strlen(" word ") : rest + strspn(rest, " ");
    return fak_copy_bytes(rest, strcspn(rest, word ? " .,!?\n" : "\n"));
}

static cJSON *repeat_reply(const cJSON *messages)
{
    FAK_AUTO char *asked = message_text(last_message(messages, "user"));
    FAK_AUTO char *opening = fak_copy_bytes(asked, strnlen(asked, INSTRUCTION_BYTES));
    if (!fak_has_word(opening, "repeat"))
        return NULL;
    FAK_AUTO char *text = text_to_repeat(strcasestr(asked, "repeat") + strlen("repeat"), messages);
    return *text ? fak_json("{content: %s}", text) : NULL;
}

/* Asked for "the secret code", it finds the one that the prompt gave. */
static cJSON *recall_reply(const cJSON *messages)
{
    static const char opening[] = "The secret code is ";
    const char *asked = fak_json_words(last_message(messages, "user"), "content");
    FAK_AUTO char *joined = *asked ? NULL : message_text(last_message(messages, "user"));
    const char *code = strstr(joined ? joined : asked, opening);
    if (!code || !strstr(code, "What is the secret code"))
        return NULL;
    FAK_AUTO char *sentence =
        fak_copy_bytes(code, strlen(opening) + strcspn(code + strlen(opening), " \n"));
    return fak_json("{content: %s}", sentence);
}

static bool is_mistaken(struct sim *sim)
{
    return (double)fak_random_below(&sim->random, 1 << 30) < sim->mistake_share * (1 << 30);
}

static bool is_corrupt(struct sim *sim)
{
    return sim->corrupt_one_in && sim->engine.running + sim->engine.waiting >= sim->corrupt_above &&
           ++sim->crowded % sim->corrupt_one_in == 0;
}

static void fit(struct answer *answer, size_t max_tokens, bool runs_on)
{
    size_t wanted = max_tokens ? max_tokens : DEFAULT_FILLER_TOKENS;
    if (max_tokens && (runs_on || answer->scripted > max_tokens))
        answer->finish_reason = "length";
    while (max_tokens && answer->scripted > max_tokens)
        cJSON_Delete(answer->deltas[--answer->scripted]);
    answer->tokens = runs_on && wanted > answer->scripted ? wanted : answer->scripted;
}

struct answer answer_for(struct sim *sim, const cJSON *request, size_t max_tokens)
{
    const cJSON *messages = fak_json_get(request, "messages");
    FAK_AUTO_JSON cJSON *reply = fak_json_clone(script_reply(&sim->script, messages));
    reply = reply ? reply : call_reply(request);
    reply = reply ? reply : recall_reply(messages);
    reply = reply ? reply : repeat_reply(messages);
    struct answer answer = {.finish_reason = "stop", .is_corrupt = is_corrupt(sim)};
    if (reply && (answer.is_corrupt || is_mistaken(sim))) {
        cJSON_Delete(reply);
        reply = fak_json("{content: 'I do not know.'}");
    }
    add_text(&answer, "reasoning_content", fak_json_text(reply, "reasoning"));
    add_text(&answer, "content", fak_json_text(reply, "content"));
    size_t index = 0;
    FAK_EACH (call, fak_json_get(reply, "tool_calls"))
        add_call(&answer, call, index++, sim->requests);
    fit(&answer, max_tokens,
        !reply || (max_tokens && !index && fak_json_true(request, "ignore_eos")));
    answer.spoken = answer.tokens - (size_t)round(sim->silent_share * (double)answer.tokens);
    return answer;
}

cJSON *answer_delta(const struct answer *answer, size_t token)
{
    if (answer->is_corrupt)
        return fak_json("{content: '!'}");
    if (token < answer->scripted)
        return fak_json_clone(answer->deltas[token]);
    FAK_AUTO char *word = token ? fak_format(" %s", fak_words[token % FAK_WORD_COUNT])
                                : fak_copy("[" FAK_SIMULATED_MARK "]");
    return fak_json("{content: %s}", word);
}

cJSON *answer_message(const struct answer *answer)
{
    FAK_AUTO_TEXT struct fak_text content = {0};
    FAK_AUTO_TEXT struct fak_text reasoning = {0};
    struct fak_calls calls = {0};
    for (size_t token = 0; token < answer->spoken; token++) {
        FAK_AUTO_JSON cJSON *delta = answer_delta(answer, token);
        fak_text_put(&content, fak_json_words(delta, "content"));
        fak_text_put(&reasoning, fak_json_words(delta, "reasoning_content"));
        fak_calls_add(&calls, fak_json_get(delta, "tool_calls"), false);
    }
    cJSON *list = calls.count ? fak_json("[]") : NULL;
    for (size_t i = 0; i < calls.count; i++) {
        cJSON *call = fak_call_delta(&calls.items[i], i);
        fak_json_remove(call, "index");
        fak_json_push(list, call);
    }
    fak_calls_free(&calls);
    return fak_json("{role: 'assistant', content: %s, reasoning_content?: %s, tool_calls?: %p}",
                    content.size || !list ? fak_text_string(&content) : NULL,
                    reasoning.size ? reasoning.bytes : NULL, list);
}

void answer_free(struct answer *answer)
{
    while (answer->scripted)
        cJSON_Delete(answer->deltas[--answer->scripted]);
    free(answer->deltas);
}
