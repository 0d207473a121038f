/* OpenAI's chat completions, and its completions, which differ only in a choice's content. */
#include "fakrun/chat.h"
#include "plugins/sim/sim.h"

static cJSON *usage_of(const struct output *output)
{
    const struct prefill *prefill = &output->prefill;
    return fak_json("{prompt_tokens: %zu, completion_tokens: %zu, total_tokens: %zu, "
                    "prompt_tokens_details: {cached_tokens: %zu}}",
                    prefill->tokens, output->answer.tokens, prefill->tokens + output->answer.tokens,
                    prefill->cached);
}

/* Takes `content` over, which the choice has under `key`. With NULL there is no choice. */
static cJSON *with_choice(struct output *output, const char *key, cJSON *content,
                          const char *finish_reason)
{
    cJSON *choices = fak_json("[]");
    if (content) {
        fak_json_push(choices, fak_json("{index: 0}"));
        fak_json_set(choices->child, key, content);
        fak_json_set(choices->child, "finish_reason", fak_json("%s", finish_reason));
    }
    cJSON *object = fak_json_clone(output->envelope);
    fak_json_set(object, "choices", choices);
    return object;
}

static void end_stream(struct output *output, const char *key, cJSON *nothing)
{
    static const char done[] = "data: [DONE]\n\n";
    output_event(output, with_choice(output, key, nothing, output->answer.finish_reason));
    if (output->wants_usage) {
        cJSON *last = with_choice(output, NULL, NULL, NULL);
        fak_json_set(last, "usage", usage_of(output));
        output_event(output, last);
    }
    fak_exchange_send(output->exchange, done, strlen(done));
}

static cJSON *whole_reply(struct output *output, const char *object, const char *key,
                          cJSON *content)
{
    fak_json_set(output->envelope, "object", fak_json("%s", object));
    cJSON *reply = with_choice(output, key, content, output->answer.finish_reason);
    fak_json_set(reply, "usage", usage_of(output));
    return reply;
}

static void open_chat(struct output *output)
{
    fak_json_set(output->envelope, "object", fak_json("'chat.completion.chunk'"));
    output_event(output,
                 with_choice(output, "delta", fak_json("{role: 'assistant', content: ''}"), NULL));
}

static void send_chat(struct output *output, const cJSON *delta)
{
    output_event(output, with_choice(output, "delta", fak_json_clone(delta), NULL));
}

static void close_chat(struct output *output)
{
    end_stream(output, "delta", fak_json("{}"));
}

static cJSON *whole_chat(struct output *output)
{
    return whole_reply(output, "chat.completion", "message", answer_message(&output->answer));
}

const struct api chat_api = {FAK_CHAT_ROUTE, "messages", NULL,      open_chat,
                             send_chat,      close_chat, whole_chat};

static void prompt_to_chat(cJSON *request)
{
    const char *prompt = fak_json_text(request, "prompt");
    fak_json_set(request, "messages", prompt ? fak_chat_prompt(prompt) : fak_json("[]"));
    fak_json_remove(request, "tools");
}

static void open_text(struct output *output)
{
    fak_json_set(output->envelope, "object", fak_json("'text_completion'"));
}

/* Without a template nothing is parsed, so reasoning is text like any other. */
static cJSON *text_of(const cJSON *message)
{
    FAK_AUTO char *text = fak_format("%s%s", fak_json_words(message, "reasoning_content"),
                                     fak_json_words(message, "content"));
    return fak_json("%s", text);
}

static void send_text(struct output *output, const cJSON *delta)
{
    output_event(output, with_choice(output, "text", text_of(delta), NULL));
}

static void close_text(struct output *output)
{
    end_stream(output, "text", fak_json("''"));
}

static cJSON *whole_text(struct output *output)
{
    FAK_AUTO_JSON cJSON *message = answer_message(&output->answer);
    return whole_reply(output, "text_completion", "text", text_of(message));
}

const struct api completions_api = {"/completions", "prompt",   prompt_to_chat, open_text,
                                    send_text,      close_text, whole_text};
