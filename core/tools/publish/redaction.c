#include "core/tools/publish/escapes.h"
#include "core/tools/publish/publish.h"

static cJSON *longest_first(cJSON *redactions)
{
    cJSON *sorted = fak_json("[]");
    while (redactions->child) {
        cJSON *longest = redactions->child;
        for (cJSON *item = longest; item; item = item->next)
            if (strlen(fak_json_words(item, "plain")) > strlen(fak_json_words(longest, "plain")))
                longest = item;
        fak_json_push(sorted, cJSON_DetachItemViaPointer(redactions, longest));
    }
    return sorted;
}

/* A text that is there already, however it is escaped, keeps its one stand-in. */
static bool add_redaction(cJSON *redactions, const char *text, const char *stand_in,
                          const char *shown, bool anywhere)
{
    AUTO_UNESCAPED struct unescaped plain = without_escapes(text, strlen(text));
    FAK_EACH (other, redactions)
        if (fak_equal(fak_json_text(other, "plain"), plain.text.bytes) &&
            fak_json_true(other, "anywhere") == anywhere)
            return false;
    fak_json_push(redactions,
                  fak_json("{text: %s, plain: %s, stand_in: %s, shown: %s, anywhere: %i}", text,
                           plain.text.bytes, stand_in, shown, anywhere));
    return true;
}

/* `run` has stand-ins already if it is a public copy. */
static size_t first_free_number(const char *run, const char *stem)
{
    size_t highest = 0;
    for (const char *at = run; (at = strstr(at, stem)); at++) {
        size_t number = strtoul(at + strlen(stem), NULL, 10);
        highest = number > highest ? number : highest;
    }
    return highest + 1;
}

static void add_texts(cJSON *redactions, const cJSON *texts, const char *stem, const cJSON *allow,
                      const char *run)
{
    bool is_hide = fak_equal(stem, WITHHELD_MARK "text-");
    size_t number = first_free_number(run, stem);
    FAK_EACH (item, texts) {
        const char *text = item->valuestring;
        FAK_AUTO char *stand_in = fak_format("%s%zu", stem, number);
        if (*text && !fak_json_lists(allow, text) && !strstr(text, WITHHELD_MARK))
            number += add_redaction(redactions, text, stand_in, is_hide ? "a text of --hide" : text,
                                    is_hide);
    }
}

static void add_url_parts(cJSON *redactions, const cJSON *parts, const cJSON *allow)
{
    size_t number = 1;
    FAK_EACH (part, parts) {
        const char *kind = fak_json_words(part, "kind"), *secret = fak_json_words(part, "secret");
        const char *before = fak_json_words(part, "before"), *after = fak_json_words(part, "after");
        FAK_AUTO char *text = fak_format("%s%s%s", before, secret, after);
        FAK_AUTO char *stand_in =
            fak_format("%s" WITHHELD_MARK "%s-%zu%s", before, kind, number, after);
        FAK_AUTO char *shown = fak_format("the %s of a URL", kind);
        bool allowed = fak_json_lists(allow, secret);
        FAK_EACH (other, allow)
            allowed |= strstr(other->valuestring, text) != NULL;
        number += !allowed && add_redaction(redactions, text, stand_in, shown, false);
    }
}

cJSON *redactions_for(const struct record *record, const cJSON *hide, const cJSON *allow)
{
    FAK_AUTO_JSON cJSON *found = private_texts_of(record);
    FAK_AUTO_JSON cJSON *redactions = fak_json("[]");
    FAK_AUTO char *run = fak_json_compact(record->run);
    add_texts(redactions, fak_json_get(found, "hosts"), WITHHELD_MARK "host-", allow, run);
    add_texts(redactions, fak_json_get(found, "paths"), "/" WITHHELD_MARK "path-", allow, run);
    add_url_parts(redactions, fak_json_get(found, "parts"), allow);
    add_texts(redactions, hide, WITHHELD_MARK "text-", NULL, run);
    return longest_first(redactions);
}

/* Not where it is part of a longer word. */
static bool stands_alone(const char *text, const char *at, size_t size)
{
    return (*at == '?' || !continues_word(text, at)) &&
           !(is_word_letter(at[size]) && is_word_letter(at[size - 1]));
}

/* A quote or a line's end that was not escaped belongs to the file, and not to a text in it. */
static bool crosses_syntax(const struct unescaped *view, size_t start, size_t size)
{
    for (size_t at = start; at < start + size; at++)
        if (strchr("\"\n", view->text.bytes[at]) &&
            origin_of(view, at + 1) == origin_of(view, at) + 1)
            return true;
    return false;
}

/* Looks in a view of the text, or without one in the text as it is. */
static bool replace(const cJSON *redaction, const struct unescaped *view, struct fak_text *text)
{
    const struct unescaped *seen = view ? view : &(struct unescaped){*text};
    const char *hidden = fak_json_words(redaction, view ? "plain" : "text");
    const char *bytes = seen->text.bytes, *end = bytes + seen->text.size;
    size_t size = strlen(hidden), copied = 0;
    struct fak_text out = {0};
    for (const char *at = bytes; (at = memmem(at, (size_t)(end - at), hidden, size)); at += size) {
        size_t start = (size_t)(at - bytes);
        if ((!fak_json_true(redaction, "anywhere") && !stands_alone(bytes, at, size)) ||
            (view && crosses_syntax(view, start, size)))
            continue;
        fak_text_add(&out, text->bytes + copied, origin_of(seen, start) - copied);
        fak_text_put(&out, fak_json_words(redaction, "stand_in"));
        copied = origin_of(seen, start + size);
    }
    if (!out.size)
        return false;
    fak_text_add(&out, text->bytes + copied, text->size - copied);
    fak_text_free(text);
    *text = out;
    return true;
}

bool redact_text(const cJSON *redactions, struct fak_text *text)
{
    bool changed = false;
    AUTO_UNESCAPED struct unescaped view = without_escapes(fak_text_string(text), text->size);
    FAK_EACH (redaction, text->size ? redactions : NULL) {
        for (int pass = 0; pass < 2; pass++) {
            if (!replace(redaction, pass ? NULL : &view, text))
                continue;
            changed = true;
            unescaped_free(&view);
            view = without_escapes(text->bytes, text->size);
        }
    }
    return changed;
}

static void redact_string(const cJSON *redactions, char **string)
{
    FAK_AUTO_TEXT struct fak_text text = {0};
    fak_text_put(&text, fak_or(*string, ""));
    if (redact_text(redactions, &text)) {
        free(*string);
        *string = fak_text_take(&text);
    }
}

/* Of the keys, only those that can't be a field, an id or a sealed file: a user's table has them.
 */
void redact_json(const cJSON *redactions, cJSON *json)
{
    for (cJSON *item = json->child; item; item = item->next)
        redact_json(redactions, item);
    if (json->string && strpbrk(json->string, "./#?%") && !is_sealed_name(json->string))
        redact_string(redactions, &json->string);
    redact_string(redactions, &json->valuestring);
}
