#include "sdk/protocols/chunk_template.h"

enum {
    MOST_CASTS = 8 /* a stream whose every chunk is new should not pay for the attempt each time */
};

void fak_chunk_template_learn(struct fak_reply *reply, const struct fak_text *chunk,
                              const char *const *path, const struct fak_text *text)
{
    struct fak_mould *template = &reply->mould;
    if (!reply->streamed || !reply->chunks || template->casts++ >= MOST_CASTS)
        return;
    struct fak_span value = {chunk->bytes + strspn(chunk->bytes, " \t\n"), 0};
    for (; *path; path++) {
        struct fak_cursor first = {0};
        value = fak_equal(*path, "0") && fak_span_next(value, &first) ? first.value
                                                                      : fak_span_get(value, *path);
    }
    fak_text_cut(&template->chunk, 0);
    if (!value.at)
        return;
    fak_text_add(&template->chunk, chunk->bytes, chunk->size);
    template->text_at = (size_t)(value.at - chunk->bytes);
    template->text_size = value.size;
    template->is_answer = text == &reply->content;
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
