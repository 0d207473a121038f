/* Every span lies in text that passed the strict check, so nothing here tests for bad syntax. */
#include "fakrun/span.h"

#include "sdk/data/plain.h"

static const char *skip_space(const char *at)
{
    while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')
        at++;
    return at;
}

/* Inside a string, whose opening quote ends the search. */
static bool is_escaped(const char *at)
{
    const char *first = at;
    while (first[-1] == '\\')
        first--;
    return (at - first) % 2;
}

static const char *skip_string(const char *at, const char *end)
{
    for (at++; end - at >= FAK_BLOCK_BYTES; at += FAK_BLOCK_BYTES) {
        uint64_t backslashes = fak_block_bits(at, '\\');
        /* Most escaped quotes follow a single backslash, and are passed over together. */
        uint64_t quotes = fak_block_bits(at, '"') & ~(backslashes << 1 & ~(backslashes << 2 | 2));
        for (; quotes; quotes &= quotes - 1)
            if (!is_escaped(at + __builtin_ctzll(quotes)))
                return at + __builtin_ctzll(quotes) + 1;
    }
    while (*at != '"' || is_escaped(at))
        at++;
    return at + 1;
}

static struct fak_span value_at(const char *start, const char *end)
{
    const char *at = start;
    if (*at != '"' && *at != '{' && *at != '[') {
        while (*at > ' ' && *at != ',' && *at != ']' && *at != '}')
            at++;
        return (struct fak_span){start, (size_t)(at - start)};
    }
    int depth = 0;
    do {
        depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
        at = *at == '"' ? skip_string(at, end) : at + 1;
    } while (depth);
    return (struct fak_span){start, (size_t)(at - start)};
}

bool fak_span_is_string(struct fak_span span)
{
    return span.at && *span.at == '"';
}

bool fak_span_is_array(struct fak_span span)
{
    return span.at && *span.at == '[';
}

bool fak_span_is_object(struct fak_span span)
{
    return span.at && *span.at == '{';
}

bool fak_span_is_true(struct fak_span span)
{
    return span.at && *span.at == 't';
}

double fak_span_number(struct fak_span span, double fallback)
{
    const size_t exact_digits = 15;
    int64_t whole = 0;
    size_t digits = 0;
    for (; digits < span.size && digits < exact_digits && span.at[digits] >= '0' &&
           span.at[digits] <= '9';
         digits++)
        whole = whole * 10 + (span.at[digits] - '0');
    if (!span.at || (!digits && *span.at != '-'))
        return fallback;
    if (digits == span.size)
        return (double)whole;
    FAK_AUTO_JSON cJSON *number = fak_span_parse(span);
    return number ? number->valuedouble : fallback;
}

static bool is_container(struct fak_span span)
{
    return fak_span_is_array(span) || fak_span_is_object(span);
}

static bool step(struct fak_span container, struct fak_cursor *cursor, bool enters)
{
    if (!is_container(container))
        return false;
    const char *at =
        skip_space(cursor->value.at ? cursor->value.at + cursor->value.size : container.at + 1);
    if (*at == ']' || *at == '}')
        return false;
    if (*at == ',')
        at = skip_space(at + 1);
    if (fak_span_is_object(container)) {
        cursor->key = value_at(at, container.at + container.size);
        at = skip_space(skip_space(at + cursor->key.size) + 1);
    }
    cursor->value = (struct fak_span){at, (size_t)(container.at + container.size - at)};
    if (!enters || !is_container(cursor->value))
        cursor->value = value_at(at, container.at + container.size);
    return true;
}

bool fak_span_next(struct fak_span container, struct fak_cursor *cursor)
{
    return step(container, cursor, false);
}

bool fak_span_enter(struct fak_span container, struct fak_cursor *cursor)
{
    return step(container, cursor, true);
}

void fak_span_leave(struct fak_cursor *cursor, const struct fak_cursor *inner)
{
    const char *start = cursor->value.at;
    if (is_container(cursor->value))
        cursor->value.size =
            (size_t)(skip_space(inner->value.at ? inner->value.at + inner->value.size : start + 1) +
                     1 - start);
}

struct fak_span fak_span_get(struct fak_span object, const char *key)
{
    struct fak_cursor cursor = {0};
    while (fak_span_is_object(object) && fak_span_next(object, &cursor))
        if (fak_span_equals(cursor.key, key) && *cursor.value.at != 'n')
            return cursor.value;
    return (struct fak_span){0};
}

bool fak_span_equals(struct fak_span span, const char *string)
{
    if (!fak_span_is_string(span))
        return false;
    if (span.at[1] != *string && span.at[1] != '\\' && *string)
        return false;
    size_t size = strlen(string);
    if (!memchr(span.at, '\\', span.size))
        return span.size == size + 2 && memcmp(span.at + 1, string, size) == 0;
    FAK_AUTO_TEXT struct fak_text decoded = {0};
    fak_span_decode(span, &decoded);
    return decoded.size == size && memcmp(fak_text_string(&decoded), string, size) == 0;
}

static uint32_t code_unit(const char *escape)
{
    char digits[5] = {escape[2], escape[3], escape[4], escape[5], '\0'};
    return (uint32_t)strtoul(digits, NULL, 16);
}

static const char *decode_unicode(const char *at, struct fak_text *out)
{
    uint32_t point = code_unit(at);
    at += 6;
    if (point >> 10 == 0x36 && at[0] == '\\' && at[1] == 'u' && code_unit(at) >> 10 == 0x37) {
        point = 0x10000 + ((point & 0x3FF) << 10) + (code_unit(at) & 0x3FF);
        at += 6;
    }
    fak_text_add_utf8(out, point >= 0xD800 && point <= 0xDFFF ? 0xFFFD : point);
    return at;
}

/* Decodes about one block, up to any \u. It may read and write a block further than it gets. */
static const char *decode_block(const char *block, char **out)
{
    const char *at = block;
    char *to = *out;
    for (uint64_t escapes = fak_block_bits(block, '\\'); escapes;) {
        const char *escape = block + __builtin_ctzll(escapes);
        memcpy(to, at, FAK_BLOCK_BYTES / 2);
        if (escape - at > FAK_BLOCK_BYTES / 2)
            memcpy(to, at, FAK_BLOCK_BYTES);
        to += escape - at;
        if (escape[1] == 'u') {
            *out = to;
            return escape;
        }
        *to++ = fak_unescaped(escape[1]);
        at = escape + 2;
        escapes &= ~((escapes & -escapes) * 3); /* this backslash, and one that it escapes */
    }
    size_t rest = at < block + FAK_BLOCK_BYTES ? (size_t)(block + FAK_BLOCK_BYTES - at) : 0;
    memcpy(to, at, FAK_BLOCK_BYTES);
    *out = to + rest;
    return at + rest;
}

/* The text is copied whole and then closed up, since no escape is shorter than what it means. */
void fak_span_decode(struct fak_span string, struct fak_text *out)
{
    if (!fak_span_is_string(string))
        return;
    const char *at = string.at + 1, *end = string.at + string.size - 1;
    size_t start = out->size;
    fak_text_add(out, at, (size_t)(end - at));
    if (!memchr(at, '\\', (size_t)(end - at)))
        return;
    char *to = out->bytes + start;
    while (at < end) {
        if (*at == '\\' && at[1] == 'u') {
            out->size = (size_t)(to - out->bytes);
            at = decode_unicode(at, out);
            to = out->bytes + out->size;
        } else if (end - at > 2L * FAK_BLOCK_BYTES) {
            at = decode_block(at, &to);
        } else if (*at != '\\') {
            *to++ = *at++;
        } else {
            *to++ = fak_unescaped(at[1]);
            at += 2;
        }
    }
    out->size = (size_t)(to - out->bytes);
    *to = '\0';
}

char *fak_span_text(struct fak_span span)
{
    FAK_AUTO_JSON cJSON *string = fak_span_is_string(span) ? fak_span_parse(span) : NULL;
    return fak_copy(cJSON_GetStringValue(string));
}

cJSON *fak_span_parse(struct fak_span span)
{
    return span.at ? fak_json_parse_lossy(span.at, span.size, NULL) : NULL;
}

static void write_member(struct fak_text *out, size_t body_start, const char *key,
                         const char *value)
{
    if (out->size > body_start)
        fak_text_put(out, ",");
    fak_json_write_string(out, key, strlen(key));
    fak_text_put(out, ":");
    fak_text_put(out, value);
}

void fak_span_write_with(struct fak_text *out, struct fak_span object, const char *key,
                         const char *value)
{
    fak_text_put(out, "{");
    size_t body_start = out->size;
    struct fak_cursor cursor = {0};
    while (fak_span_is_object(object) && fak_span_next(object, &cursor)) {
        if (!fak_span_equals(cursor.key, key)) {
            if (out->size > body_start)
                fak_text_put(out, ",");
            fak_text_add(out, cursor.key.at,
                         (size_t)(cursor.value.at - cursor.key.at) + cursor.value.size);
        } else if (value) {
            write_member(out, body_start, key, value);
            value = NULL;
        }
    }
    if (value)
        write_member(out, body_start, key, value);
    fak_text_put(out, "}");
}

void fak_span_set(struct fak_text *object, const char *key, const char *value)
{
    struct fak_text changed = {0};
    fak_span_write_with(&changed, fak_span_of(object), key, value);
    fak_text_free(object);
    *object = changed;
}

struct fak_span fak_span_of(const struct fak_text *checked)
{
    return (struct fak_span){checked->size ? checked->bytes : NULL, checked->size};
}

size_t fak_span_line(const char *text, struct fak_span span)
{
    size_t line = 1;
    for (; text < span.at; text++)
        line += *text == '\n';
    return line;
}
