/* OpenAI's completions: text in and text out, with no chat template. */
#include "sdk/protocols/chunk_template.h"
#include "sdk/protocols/protocol.h"

static void translate(cJSON *fields)
{
    if (cJSON_IsBool(fak_json_get(fields, "logprobs"))) {
        fak_json_remove(fields, "logprobs");
        fak_field_rename(fields, "top_logprobs", "logprobs");
    }
}

/* The messages' texts, with an empty line between them. */
static void put_prompt(struct fak_wire *wire, const struct fak_part *parts, size_t count)
{
    for (const struct fak_part *part = parts, *end = parts + count; part < end;) {
        const struct fak_part *first = part;
        fak_wire_put(wire, FAK_LIST(first == parts ? "\"" : "\\n\\n"));
        part = fak_wire_put_text(wire, first, end);
        fak_wire_put(wire, FAK_LIST(first->tool, " ", first->arguments));
    }
    fak_wire_put(wire, FAK_LIST("\""));
}

/* An empty text beside a finish_reason only fills the field. */
static void read_object(struct fak_reply *reply, const cJSON *object, const struct fak_text *text)
{
    const cJSON *choices = fak_json_get(object, "choices");
    fak_reply_read_usage(reply, fak_json_first(choices));
    fak_reply_read_usage(reply, object);
    FAK_EACH (choice, choices) {
        const char *piece = fak_json_text(choice, "text"),
                   *reason = fak_json_text(choice, "finish_reason");
        if (fak_json_integer(choice, "index", 0) != 0)
            continue;
        if (!fak_is_empty(piece) || fak_is_empty(reason))
            fak_reply_add_piece(reply, &reply->content, piece);
        fak_reply_finish(reply, reason);
        if (!fak_is_empty(piece) && fak_json_size(choices) == 1 && !fak_json_get(object, "usage"))
            fak_chunk_template_learn(reply, text, FAK_LIST("choices", "0", "text"),
                                     &reply->content);
    }
}

const struct fak_protocol fak_completions_protocol = {
    .name = "completions",
    .route = "/completions",
    .headers = FAK_LIST(JSON_HEADERS),
    .prompt_field = "prompt",
    .limit_field = "max_tokens",
    .ending = "finish_reason and no [DONE]",
    .is_raw = true,
    .translate = translate,
    .put_prompt = put_prompt,
    .read = read_object,
};
