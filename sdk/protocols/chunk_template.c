#include "sdk/protocols/chunk_template.h"

#define DIGITS "0123456789"

enum {
    LONGEST_COUNTER = 16,
    MOST_CASTS = 8 /* a stream whose every chunk is new should not pay for the attempt each time */
};

void fak_chunk_template_learn(struct fak_reply *reply, const struct fak_text *chunk,
                              const char *const *path, const struct fak_text *text)
{
    struct fak_mould *template = &reply->mould;
    if (!reply->streamed || !reply->chunks || template->casts++ >= MOST_CASTS)
        return;
    struct fak_span whole = {chunk->bytes + strspn(chunk->bytes, " \t\n"), 0}, value = whole;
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
    struct fak_span counter = fak_span_get(whole, "sequence_number");
    size_t digits = counter.at ? strspn(counter.at, DIGITS) : 0;
    template->counter_size = digits == counter.size ? digits : 0;
    template->counter_at = template->counter_size ? (size_t)(counter.at - chunk->bytes) : 0;
}

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

/* Each of these removes the template's bytes `from` to `to` from one end of `rest`, if it has them.
 */
static bool strip_start(struct fak_span *rest, const struct fak_mould *template, size_t from,
                        size_t to)
{
    size_t size = to - from;
    if (rest->size < size || memcmp(rest->at, template->chunk.bytes + from, size) != 0)
        return false;
    *rest = (struct fak_span){rest->at + size, rest->size - size};
    return true;
}

static bool strip_end(struct fak_span *rest, const struct fak_mould *template, size_t from,
                      size_t to)
{
    size_t size = to - from;
    if (rest->size < size)
        return false;
    rest->size -= size;
    return memcmp(rest->at + rest->size, template->chunk.bytes + from, size) == 0;
}

static bool strip_counter(struct fak_span *rest, bool is_at_start)
{
    size_t size = 0;
    while (size < rest->size && is_digit(rest->at[is_at_start ? size : rest->size - 1 - size]))
        size++;
    const char *first = is_at_start ? rest->at : rest->at + rest->size - size;
    *rest = (struct fak_span){rest->at + (is_at_start ? size : 0), rest->size - size};
    return size == 1 || (size && size < LONGEST_COUNTER && *first != '0');
}

struct fak_span fak_chunk_template_match(const struct fak_mould *template,
                                         const struct fak_text *chunk)
{
    struct fak_span rest = {chunk->bytes, chunk->size};
    size_t from = 0, to = template->chunk.size, counter_at = template->counter_at;
    size_t counter_end = counter_at + template->counter_size;
    bool matches = to > 0;
    if (matches && template->counter_size && counter_at < template->text_at) {
        matches = strip_start(&rest, template, 0, counter_at) && strip_counter(&rest, true);
        from = counter_end;
    } else if (matches && template->counter_size) {
        matches = strip_end(&rest, template, counter_end, to) && strip_counter(&rest, false);
        to = counter_at;
    }
    if (!matches || !strip_start(&rest, template, from, template->text_at) ||
        !strip_end(&rest, template, template->text_at + template->text_size, to))
        return (struct fak_span){0};
    struct fak_span string = fak_span_check(rest.at, rest.size, NULL);
    return fak_span_is_string(string) && string.size > strlen("\"\"") ? string
                                                                      : (struct fak_span){0};
}
