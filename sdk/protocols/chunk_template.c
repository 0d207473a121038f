#include "sdk/protocols/chunk_template.h"

enum {
    MOST_CASTS = 8 /* a stream whose every chunk is new should not pay for the attempt each time */
};

static const cJSON *only_text(const cJSON *delta)
{
    const cJSON *text = NULL;
    FAK_EACH (member, cJSON_IsObject(delta) ? delta : NULL) {
        bool is_token = fak_equal(member->string, "content") ||
                        fak_equal(member->string, "reasoning") ||
                        fak_equal(member->string, "reasoning_content");
        if (member->child || (!fak_is_empty(member->valuestring) && (text || !is_token)))
            return NULL;
        text = fak_is_empty(member->valuestring) ? text : member;
    }
    return text;
}

void fak_chunk_template_learn(struct fak_mould *template, const struct fak_text *chunk,
                              const cJSON *parsed)
{
    const cJSON *choices = fak_json_get(parsed, "choices"), *choice = fak_json_first(choices);
    const cJSON *text = only_text(fak_json_get(choice, "delta"));
    if (!text || choice->next || fak_json_integer(choice, "index", 0) != 0 ||
        fak_json_get(parsed, "usage") || template->casts++ >= MOST_CASTS)
        return;
    struct fak_span object = {chunk->bytes + strspn(chunk->bytes, " \t\n"), 0};
    struct fak_cursor first = {0};
    fak_span_next(fak_span_get(object, "choices"), &first);
    struct fak_span string = fak_span_get(fak_span_get(first.value, "delta"), text->string);
    fak_text_cut(&template->chunk, 0);
    if (!string.at)
        return;
    fak_text_add(&template->chunk, chunk->bytes, chunk->size);
    template->text_at = (size_t)(string.at - chunk->bytes);
    template->text_size = string.size;
    template->is_answer = fak_equal(text->string, "content");
}

struct fak_span fak_chunk_template_match(const struct fak_mould *template,
                                         const struct fak_text *chunk)
{
    size_t tail = template->chunk.size - template->text_at - template->text_size;
    if (!template->chunk.size || chunk->size < template->text_at + tail ||
        memcmp(chunk->bytes, template->chunk.bytes, template->text_at) != 0 ||
        memcmp(chunk->bytes + chunk->size - tail,
               template->chunk.bytes + template->chunk.size - tail, tail) != 0)
        return (struct fak_span){0};
    struct fak_span string = fak_span_check(chunk->bytes + template->text_at,
                                            chunk->size - template->text_at - tail, NULL);
    return fak_span_is_string(string) && string.size > strlen("\"\"") ? string
                                                                      : (struct fak_span){0};
}
