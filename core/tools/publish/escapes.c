#include "core/tools/publish/escapes.h"

#include <ctype.h>

void unescaped_free(struct unescaped *view)
{
    fak_text_free(&view->text);
    free(view->origins);
}

size_t origin_of(const struct unescaped *view, size_t offset)
{
    return view->origins ? view->origins[offset] : offset;
}

/* Adds what an escape of a URL, JSON, HTML, Markdown or a shell means. Returns its size, or 0. */
static size_t read_escape(const char *at, struct fak_text *out)
{
    static const char *const named[][2] = {{"&amp;", "&"}, {"&quot;", "\""}, {"&apos;", "'"},
                                           {"&lt;", "<"},  {"&gt;", ">"},    {"\\n", "\n"},
                                           {"\\r", "\r"},  {"\\t", "\t"}};
    static const struct {
        const char *opening;
        int base;
        size_t digits; /* 0: up to a semicolon */
    } numbered[] = {{"%", 16, 2}, {"\\u", 16, 4}, {"&#x", 16, 0}, {"&#", 10, 0}};
    for (size_t i = 0; i < FAK_COUNT(named); i++) {
        if (fak_starts_with(at, named[i][0])) {
            fak_text_put(out, named[i][1]);
            return strlen(named[i][0]);
        }
    }
    for (size_t i = 0; i < FAK_COUNT(numbered); i++) {
        if (!fak_starts_with(at, numbered[i].opening))
            continue;
        const char *start = at + strlen(numbered[i].opening);
        size_t found = strspn(start, "0123456789abcdefABCDEF"), size = numbered[i].digits;
        FAK_AUTO char *digits = fak_copy_bytes(start, size && size < found ? size : found);
        unsigned long code = strtoul(digits, NULL, numbered[i].base);
        if (found < size || (!size && start[found] != ';') || !code || code >= 0xD800)
            continue;
        if (*at == '%')
            fak_text_add(out, &(unsigned char){(unsigned char)code}, 1);
        else
            fak_text_add_utf8(out, (uint32_t)code);
        return (size_t)(start - at) + (size ? size : found + 1);
    }
    if (*at != '\\' || !ispunct((unsigned char)at[1]))
        return 0;
    fak_text_add(out, at + 1, 1);
    return 2;
}

bool unescape(struct unescaped *view, char opening)
{
    const char *bytes = fak_text_string(&view->text);
    if (!memchr(bytes, opening, view->text.size))
        return false;
    struct unescaped next = {.origins = fak_alloc(view->text.size + 1, sizeof(size_t))};
    for (size_t at = 0, size; at < view->text.size; at += size ? size : 1) {
        size_t made = next.text.size;
        size = bytes[at] == opening ? read_escape(bytes + at, &next.text) : 0;
        fak_text_add(&next.text, bytes + at, !size);
        while (made < next.text.size)
            next.origins[made++] = origin_of(view, at);
    }
    next.origins[next.text.size] = origin_of(view, view->text.size);
    bool changed = next.text.size < view->text.size;
    unescaped_free(view);
    *view = next;
    return changed;
}

/* The outermost layer is a file's own: a URL with %20 in it is escaped for HTML, then for JSON. */
bool unescape_layer(struct unescaped *view)
{
    return unescape(view, '\\') || unescape(view, '&') || unescape(view, '%');
}

struct unescaped without_escapes(const char *bytes, size_t size)
{
    struct unescaped view = {0};
    fak_text_add(&view.text, bytes, size);
    for (int i = 0; i < MOST_ESCAPINGS && unescape_layer(&view); i++)
        continue;
    return view;
}
