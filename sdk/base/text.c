#include "fakrun/text.h"

#include <ctype.h>
#include <math.h>

void fak_text_add(struct fak_text *text, const void *bytes, size_t size)
{
    if (text->size + size >= text->capacity) {
        text->capacity = (text->size + size) * 3 / 2 + 64;
        text->bytes = fak_resize(text->bytes, text->capacity, 1);
    }
    if (size)
        memcpy(text->bytes + text->size, bytes, size);
    text->size += size;
    text->bytes[text->size] = '\0';
}

void fak_text_put(struct fak_text *text, const char *string)
{
    fak_text_add(text, string, strlen(string));
}

void fak_text_printf(struct fak_text *text, const char *format, ...)
{
    FAK_FORMATTED(string, format);
    fak_text_put(text, string);
}

void fak_text_item(struct fak_text *text, const char *separator, const char *format, ...)
{
    FAK_FORMATTED(item, format);
    if (text->size)
        fak_text_put(text, separator);
    fak_text_put(text, item);
}

void fak_text_cut(struct fak_text *text, size_t size)
{
    if (size < text->size) {
        text->size = size;
        text->bytes[size] = '\0';
    }
}

void fak_text_drop(struct fak_text *text, size_t size)
{
    if (size) {
        memmove(text->bytes, text->bytes + size, text->size - size + 1);
        text->size -= size;
    }
}

void fak_text_replace(struct fak_text *text, const char *old, const char *replacement)
{
    size_t old_size = strlen(old);
    struct fak_text changed = {0};
    const char *rest = fak_text_string(text), *end = rest + text->size, *found;
    while (old_size && (found = memmem(rest, (size_t)(end - rest), old, old_size))) {
        fak_text_add(&changed, rest, (size_t)(found - rest));
        fak_text_put(&changed, replacement);
        rest = found + old_size;
    }
    if (changed.bytes) {
        fak_text_add(&changed, rest, (size_t)(end - rest));
        fak_text_free(text);
        *text = changed;
    }
}

const char *fak_text_string(const struct fak_text *text)
{
    return text->bytes ? text->bytes : "";
}

char *fak_text_take(struct fak_text *text)
{
    char *bytes = text->bytes ? text->bytes : fak_alloc(1, 1);
    *text = (struct fak_text){0};
    return bytes;
}

void fak_text_free(struct fak_text *text)
{
    free(text->bytes);
    *text = (struct fak_text){0};
}

bool fak_starts_with(const char *string, const char *prefix)
{
    return string && prefix && strncmp(string, prefix, strlen(prefix)) == 0;
}

bool fak_ends_with(const char *string, const char *suffix)
{
    return string && suffix && strlen(string) >= strlen(suffix) &&
           strcmp(string + strlen(string) - strlen(suffix), suffix) == 0;
}

bool fak_is_empty(const char *string)
{
    return !string || !*string;
}

const char *fak_or(const char *string, const char *fallback)
{
    return fak_is_empty(string) ? fallback : string;
}

bool fak_is_one_of(const char *string, const char *const *choices)
{
    while (*choices && !fak_equal(string, *choices))
        choices++;
    return *choices != NULL;
}

bool fak_has_word(const char *string, const char *word)
{
    if (!string || fak_is_empty(word))
        return false;
    for (const char *at = string; (at = strcasestr(at, word)); at++)
        if ((at == string || !isalnum((unsigned char)at[-1])) &&
            !isalnum((unsigned char)at[strlen(word)]))
            return true;
    return false;
}

bool fak_parse_number(const char *string, double *number)
{
    if (fak_is_empty(string) || string[strspn(string, "0123456789+-.eE")])
        return false;
    char *end;
    *number = strtod(string, &end);
    return !*end && isfinite(*number);
}

size_t fak_utf8_length(const char *bytes, size_t available)
{
    const unsigned char *at = (const unsigned char *)bytes;
    if (at[0] < 0x80)
        return 1;
    size_t length = at[0] >= 0xF0 ? 4 : at[0] >= 0xE0 ? 3 : 2;
    if (at[0] < 0xC2 || at[0] > 0xF4 || length > available)
        return 0;
    /* These bounds exclude overlong forms, surrogates and all past U+10FFFF. */
    unsigned low = at[0] == 0xE0 ? 0xA0 : at[0] == 0xF0 ? 0x90 : 0x80;
    unsigned high = at[0] == 0xED ? 0x9F : at[0] == 0xF4 ? 0x8F : 0xBF;
    if (at[1] < low || at[1] > high)
        return 0;
    for (size_t i = 2; i < length; i++)
        if ((at[i] & 0xC0) != 0x80)
            return 0;
    return length;
}

void fak_text_add_utf8(struct fak_text *text, uint32_t code_point)
{
    static const unsigned char lead[] = {0, 0x00, 0xC0, 0xE0, 0xF0};
    size_t length = code_point < 0x80 ? 1 : code_point < 0x800 ? 2 : code_point < 0x10000 ? 3 : 4;
    unsigned char bytes[4];
    for (size_t i = length - 1; i > 0; i--, code_point >>= 6)
        bytes[i] = 0x80 | (code_point & 0x3F);
    bytes[0] = (unsigned char)(lead[length] | code_point);
    fak_text_add(text, bytes, length);
}

size_t fak_bom_size(const char *bytes, size_t size)
{
    return size >= 3 && memcmp(bytes, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
}

bool fak_is_among(const char *string, const char *choices)
{
    FAK_AUTO char *list = fak_format(",%s,", fak_or(choices, ""));
    FAK_AUTO char *item = fak_format(",%s,", fak_or(string, ","));
    return !strchr(fak_or(string, ","), ',') && strstr(list, item);
}
