/* The strict pass that text must survive before cJSON sees it. On its own, cJSON ends a string at
 * \u0000, keeps repeated keys, and accepts bad UTF-8, "01" and trailing bytes: each a way to show
 * a gateway one thing and an engine another. */
#include "fakrun/span.h"
#include "sdk/data/plain.h"

enum {
    FEW_KEYS = 24
};

struct key {
    const char *source;
    const char *bytes;
    size_t size;
    char *decoded; /* owns `bytes` when the key had escapes */
};

struct scan {
    const char *start, *at, *end;
    const char *problem;
    struct key *keys; /* of all open objects, innermost last */
    size_t key_count, key_capacity;
    size_t *unholdable; /* offsets of \u0000 and of lone surrogates */
    size_t unholdable_count;
    const char *const *wanted; /* keys of the outermost object; may be NULL */
    struct fak_span *found;
};

_Static_assert(FAK_JSON_MAX_DEPTH == 200, "a message names it");

static bool scan_value(struct scan *scan, int depth);

static bool stop(struct scan *scan, const char *problem)
{
    scan->problem = scan->at < scan->end ? problem : "the JSON ends too soon";
    return false;
}

static bool accept(struct scan *scan, char wanted)
{
    if (scan->at == scan->end || *scan->at != wanted)
        return false;
    scan->at++;
    return true;
}

static void skip_space(struct scan *scan)
{
    while (scan->at < scan->end &&
           (*scan->at == ' ' || *scan->at == '\n' || *scan->at == '\r' || *scan->at == '\t'))
        scan->at++;
}

static bool accept_token(struct scan *scan, char wanted)
{
    skip_space(scan);
    return accept(scan, wanted);
}

static bool scan_digits(struct scan *scan)
{
    const char *first = scan->at;
    while (scan->at < scan->end && *scan->at >= '0' && *scan->at <= '9')
        scan->at++;
    return scan->at > first || stop(scan, "expected a JSON value");
}

static bool scan_number(struct scan *scan)
{
    accept(scan, '-');
    if (!accept(scan, '0') && !scan_digits(scan))
        return false;
    if (accept(scan, '.') && !scan_digits(scan))
        return false;
    if (!accept(scan, 'e') && !accept(scan, 'E'))
        return true;
    if (!accept(scan, '+'))
        accept(scan, '-');
    return scan_digits(scan);
}

/* The value of the \uXXXX at `at`, or -1. */
static long unicode_escape(const char *at, const char *end)
{
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
        return -1;
    char digits[5] = {at[2], at[3], at[4], at[5], '\0'};
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

static bool scan_escape(struct scan *scan)
{
    if (scan->end - scan->at >= 2 && fak_unescaped(scan->at[1])) {
        scan->at += 2;
        return true;
    }
    long unit = unicode_escape(scan->at, scan->end);
    if (unit < 0)
        return stop(scan, "this is no JSON escape; write a backslash as \\\\");
    if ((unit & ~0x3FF) == 0xD800 && (unicode_escape(scan->at + 6, scan->end) & ~0x3FF) == 0xDC00)
        scan->at += 6;
    else if (unit == 0 || (unit & ~0x7FF) == 0xD800)
        *FAK_PUSH(scan->unholdable, scan->unholdable_count) = (size_t)(scan->at - scan->start);
    scan->at += 6;
    return true;
}

static bool scan_string(struct scan *scan)
{
    if (!accept(scan, '"'))
        return stop(scan, "expected a key in double quotes");
    for (;;) {
        const char *at = scan->at = fak_plain_end(scan->at, scan->end), *end = scan->end;
        if (at == end || (unsigned char)*at < 0x20)
            return stop(scan, "a control character in a string must be escaped");
        if (accept(scan, '"'))
            return true;
        if (*at == '\\') {
            if (!scan_escape(scan))
                return false;
            continue;
        }
        size_t length = fak_utf8_length(scan->at, (size_t)(end - at));
        if (!length)
            return stop(scan, "this is not UTF-8");
        scan->at += length;
    }
}

static void remember_key(struct scan *scan, const char *source)
{
    struct key key = {source, source + 1, (size_t)(scan->at - source) - 2, NULL};
    if (memchr(key.bytes, '\\', key.size)) {
        struct fak_text decoded = {0};
        fak_span_decode((struct fak_span){source, key.size + 2}, &decoded);
        key.size = decoded.size;
        key.bytes = key.decoded = fak_text_take(&decoded);
    }
    if (scan->key_count == scan->key_capacity) {
        scan->key_capacity = scan->key_capacity * 2 + 24;
        scan->keys = fak_resize(scan->keys, scan->key_capacity, sizeof key);
    }
    scan->keys[scan->key_count++] = key;
}

static void forget_keys(struct scan *scan, size_t first)
{
    while (scan->key_count > first)
        free(scan->keys[--scan->key_count].decoded);
}

static int compare_keys(const void *left, const void *right)
{
    const struct key *a = left, *b = right;
    if (a->size != b->size)
        return a->size < b->size ? -1 : 1;
    return memcmp(a->bytes, b->bytes, a->size);
}

static bool keys_are_distinct(struct scan *scan, size_t first)
{
    struct key *keys = scan->keys + first;
    size_t count = scan->key_count - first;
    bool few = count <= FEW_KEYS; /* comparing every pair of those is faster than sorting */
    if (!few)
        qsort(keys, count, sizeof *keys, compare_keys);
    for (size_t i = 1; i < count; i++) {
        for (size_t other = few ? 0 : i - 1; other < i; other++) {
            if (compare_keys(&keys[other], &keys[i]) != 0)
                continue;
            scan->at = keys[i].source > keys[other].source ? keys[i].source : keys[other].source;
            return stop(scan, "this key is repeated; keep one");
        }
    }
    forget_keys(scan, first);
    return true;
}

static void note_if_wanted(struct scan *scan, const char *value)
{
    const struct key *key = &scan->keys[scan->key_count - 1];
    for (size_t i = 0; scan->wanted[i]; i++)
        if (key->size == strlen(scan->wanted[i]) &&
            memcmp(key->bytes, scan->wanted[i], key->size) == 0)
            scan->found[i] = (struct fak_span){value, (size_t)(scan->at - value)};
}

static bool scan_object(struct scan *scan, int depth)
{
    if (accept_token(scan, '}'))
        return true;
    size_t first_key = scan->key_count;
    do {
        skip_space(scan);
        const char *key = scan->at;
        if (!scan_string(scan))
            return false;
        remember_key(scan, key);
        if (!accept_token(scan, ':'))
            return stop(scan, "expected ':' after the key");
        skip_space(scan);
        const char *value = scan->at;
        if (!scan_value(scan, depth))
            return false;
        if (scan->wanted && depth == 2)
            note_if_wanted(scan, value);
    } while (accept_token(scan, ','));
    return accept(scan, '}') ? keys_are_distinct(scan, first_key)
                             : stop(scan, "expected ',' or '}'");
}

static bool scan_array(struct scan *scan, int depth)
{
    if (accept_token(scan, ']'))
        return true;
    do {
        if (!scan_value(scan, depth))
            return false;
    } while (accept_token(scan, ','));
    return accept(scan, ']') || stop(scan, "expected ',' or ']'");
}

static bool accept_word(struct scan *scan, const char *word)
{
    size_t size = strlen(word);
    if ((size_t)(scan->end - scan->at) < size || memcmp(scan->at, word, size) != 0)
        return false;
    scan->at += size;
    return true;
}

static bool scan_value(struct scan *scan, int depth)
{
    skip_space(scan);
    if (depth > FAK_JSON_MAX_DEPTH)
        return stop(scan, "the JSON is nested too deeply; 200 levels are the most");
    if (scan->at < scan->end && *scan->at == '"')
        return scan_string(scan);
    if (accept(scan, '{'))
        return scan_object(scan, depth + 1);
    if (accept(scan, '['))
        return scan_array(scan, depth + 1);
    return accept_word(scan, "null") || accept_word(scan, "true") || accept_word(scan, "false") ||
           scan_number(scan);
}

static void report(const struct scan *scan, char **error)
{
    size_t line = 1, column = 1;
    for (const char *at = scan->start; at < scan->at; at++) {
        column = *at == '\n' ? 1 : column + ((*at & 0xC0) != 0x80);
        line += *at == '\n';
    }
    fak_fail(error, "%zu:%zu: %s", line, column, scan->problem);
}

/* Leaves `scan->unholdable` for the caller to free. */
static struct fak_span scan_document(struct scan *scan, const char *text, size_t size, char **error)
{
    text = text ? text : "";
    scan->start = scan->at = text;
    scan->end = text + size;
    skip_space(scan);
    struct fak_span span = {scan->at, 0};
    if (scan_value(scan, 1)) {
        span.size = (size_t)(scan->at - span.at);
        skip_space(scan);
        if (scan->at < scan->end)
            stop(scan, "text follows the JSON value");
    }
    forget_keys(scan, 0);
    free(scan->keys);
    if (!scan->problem)
        return span;
    report(scan, error);
    return (struct fak_span){0};
}

struct fak_span fak_span_check(const char *text, size_t size, char **error)
{
    return fak_span_check_and_find(text, size, NULL, NULL, error);
}

struct fak_span fak_span_check_and_find(const char *text, size_t size, const char *const *keys,
                                        struct fak_span *values, char **error)
{
    struct scan scan = {.wanted = keys, .found = values};
    struct fak_span span = scan_document(&scan, text, size, error);
    free(scan.unholdable);
    for (size_t i = 0; keys && keys[i] && !span.at; i++)
        values[i] = span;
    return span;
}

static cJSON *parse(const char *text, size_t size, bool lossy, char **error)
{
    struct scan scan = {0};
    bool valid = scan_document(&scan, text, size, error).at != NULL;
    FAK_AUTO size_t *unholdable = scan.unholdable;
    if (!valid)
        return NULL;
    if (unholdable && !lossy) {
        scan.at = text + unholdable[0];
        scan.problem = "a string may not hold \\u0000 or half a surrogate pair";
        report(&scan, error);
        return NULL;
    }
    FAK_AUTO char *mended = unholdable ? fak_copy_bytes(text, size) : NULL;
    for (size_t i = 0; mended && i < scan.unholdable_count; i++)
        memcpy(mended + unholdable[i] + 2, (const char[]){'f', 'f', 'f', 'd'}, 4);
    cJSON *json = cJSON_ParseWithLength(mended ? mended : text, size);
    if (!json)
        fak_fail(error, "1:1: a number has more digits than can be read");
    return json;
}

cJSON *fak_json_parse(const char *text, size_t size, char **error)
{
    return parse(text, size, false, error);
}

cJSON *fak_json_parse_lossy(const char *text, size_t size, char **error)
{
    return parse(text, size, true, error);
}

cJSON *fak_json_from(const char *string)
{
    return string ? fak_json_parse(string, strlen(string), NULL) : NULL;
}
