#include "plugins/sweep/traces/ids.h"

static size_t common_bytes(const struct fak_text *a, const struct fak_text *b)
{
    enum {
        STRIDE = 512
    };
    size_t size = a->size < b->size ? a->size : b->size, same = 0;
    while (same + STRIDE <= size && memcmp(a->bytes + same, b->bytes + same, STRIDE) == 0)
        same += STRIDE;
    while (same < size && a->bytes[same] == b->bytes[same])
        same++;
    return same;
}

static const char *skip_space(const char *at)
{
    while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')
        at++;
    return at;
}

/* Ids are only compared, so a negative one or one past 64 bits may wrap. */
static const char *read_value(struct ids *ids, const char *at)
{
    at = skip_space(at);
    bool negative = *at == '-';
    const char *digits = at += negative;
    uint64_t value = 0;
    for (; *at >= '0' && *at <= '9'; at++)
        value = value * 10 + (uint64_t)(*at - '0');
    if (at == digits)
        return NULL;
    at += *at == '.' ? 1 + strspn(at + 1, "0") : 0; /* as pandas may write a whole number */
    if (ids->count == ids->capacity) {
        ids->capacity = ids->capacity * 2 + 1024;
        ids->values = fak_resize(ids->values, ids->capacity, sizeof *ids->values);
        ids->ends = fak_resize(ids->ends, ids->capacity, sizeof *ids->ends);
    }
    at = skip_space(at);
    ids->values[ids->count] = negative ? -value : value;
    ids->ends[ids->count++] = (size_t)(at - ids->text.bytes);
    return at;
}

bool ids_parse(struct ids *ids)
{
    fak_text_put(&ids->text, "");
    size_t same = common_bytes(&ids->text, &ids->previous);
    while (ids->count && ids->ends[ids->count - 1] >= same)
        ids->count--;
    ids->repeated = ids->count;
    const char *end = ids->text.bytes + ids->text.size;
    const char *at =
        ids->count ? ids->text.bytes + ids->ends[ids->count - 1] : skip_space(ids->text.bytes);
    if (!ids->count && at < end)
        at = read_value(ids, at);
    while (at && *at == ',')
        at = read_value(ids, at + 1);

    struct fak_text spare = ids->previous;
    ids->previous = ids->text;
    ids->text = spare;
    fak_text_cut(&ids->text, 0);
    return at == end;
}

void ids_free(struct ids *ids)
{
    fak_text_free(&ids->text);
    fak_text_free(&ids->previous);
    free(ids->values);
    free(ids->ends);
}
