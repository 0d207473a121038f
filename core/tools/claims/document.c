/* As much of Markdown as finding links takes. What has been read is blanked out of a copy, so that
 * the numbers that remain are those without a link. */
#include <ctype.h>

#include "core/tools/claims/claims.h"

enum {
    LONGEST_LINK = 500,
    NEAR_BYTES = 24, /* a link without a number vouches for one that ends so shortly before it */
};

struct reading {
    char *text;
    char *with_code;       /* the same, but with its code spans, where a linked number may stand */
    const char *authority; /* its file's name */
    bool is_authority;
    struct index targets; /* of reference links, by their labels in lower case */
    cJSON *claims;
    const char *counted; /* the lines up to here are */
    size_t line;
};

static void blank(char *from, const char *to)
{
    for (; from < to; from++)
        *from = *from == '\n' ? '\n' : ' ';
}

static size_t line_of(struct reading *reading, const char *at)
{
    for (; reading->counted < at; reading->counted++)
        reading->line += *reading->counted == '\n';
    return reading->line;
}

static char *folded(const char *label, size_t size)
{
    char *copy = fak_copy_bytes(label, size);
    for (char *at = copy; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return copy;
}

/* Blanks out fenced code, and notes each line that defines a reference. */
static void read_blocks(struct reading *reading)
{
    size_t fence = 0; /* its length */
    char fence_letter = '\0';
    for (char *line = reading->text, *end; *line; line = end + (*end != '\0')) {
        end = line + strcspn(line, "\n");
        const char *start = line + strspn(line, " \t"), *close = start + strcspn(start, "]\n");
        bool is_fence = fak_starts_with(start, "```") || fak_starts_with(start, "~~~");
        bool defines = !fence && *start == '[' && start[1] != '^' && fak_starts_with(close, "]:");
        if (defines) {
            const char *target = close + 2 + strspn(close + 2, " \t<");
            FAK_AUTO char *label = folded(start + 1, (size_t)(close - start) - 1);
            FAK_AUTO char *copy = fak_copy_bytes(target, strcspn(target, " \t\r\n>"));
            index_add(&reading->targets, label, fak_json("%s", copy));
        }
        size_t length = strspn(start, (const char[]){*start, '\0'});
        if (is_fence && (!fence || (*start == fence_letter && length >= fence))) {
            fence = fence ? 0 : length;
            fence_letter = *start;
        }
        if (fence || is_fence || defines)
            blank(line, end);
    }
}

static bool leads_to_authority(const struct reading *reading, const char *target)
{
    FAK_AUTO_TEXT struct fak_text file = {0};
    fak_text_add(&file, target, strcspn(target, "#?"));
    fak_text_replace(&file, "%20", " ");
    const char *name = strrchr(file.bytes, '/') ? strrchr(file.bytes, '/') + 1 : file.bytes;
    return file.size
               ? fak_equal(name, reading->authority) || fak_starts_with(name, "BENCHMARK-AUTHORITY")
               : reading->is_authority;
}

static bool number_before(const struct reading *reading, const char *link, struct quantity *found)
{
    const char *start = link;
    while (start > reading->text && link - start < LONGEST_LINK && start[-1] != '\n')
        start--;
    FAK_AUTO char *before =
        fak_copy_bytes(reading->with_code + (start - reading->text), (size_t)(link - start));
    bool near = false;
    for (struct quantity next = {before}; quantity_next(before, next.at + next.size, &next);) {
        *found = next;
        found->at = start + (next.at - before);
        near = link - (found->at + found->size) <= NEAR_BYTES;
    }
    return near;
}

/* The link runs from `start` to `end`, and its words lie within that. */
static void take_link(struct reading *reading, char *start, char *end, const char *words,
                      size_t size, const char *target)
{
    FAK_AUTO char *text = fak_copy_bytes(words, size);
    struct quantity number;
    const char *anchor = strchr(target, '#');
    blank(reading->with_code + (start - reading->text), reading->with_code + (end - reading->text));
    if (!leads_to_authority(reading, target)) {
        blank(start, words);
        blank((char *)words + size, end);
        return;
    }
    bool has_number = quantity_next(text, text, &number);
    if (!has_number && anchor && number_before(reading, start, &number)) {
        free(text);
        text = fak_copy_bytes(reading->with_code + (number.at - reading->text), number.size);
        blank((char *)number.at, number.at + number.size);
    }
    if (has_number || anchor)
        fak_json_push(reading->claims,
                      fak_json("{line: %zu, text: %s, anchor: %s}", line_of(reading, start), text,
                               anchor ? anchor + 1 : ""));
    blank(start, end);
}

static char *closing_bracket(char *open)
{
    int depth = 0;
    for (char *at = open; *at && at - open < LONGEST_LINK; at++)
        if ((depth += (*at == '[') - (*at == ']')) == 0)
            return at;
    return NULL;
}

static void read_markdown_link(struct reading *reading, char *open)
{
    char *close = closing_bracket(open);
    if (!close)
        return;
    size_t size = (size_t)(close - open) - 1;
    char *end = close[1] == '('   ? memchr(close, ')', strnlen(close, LONGEST_LINK))
                : close[1] == '[' ? closing_bracket(close + 1)
                                  : close;
    if (!end)
        return;
    if (close[1] == '(') {
        const char *start = close + 2 + strspn(close + 2, " ");
        FAK_AUTO char *target = *start == '<' ? fak_copy_bytes(start + 1, strcspn(start + 1, ">)"))
                                              : fak_copy_bytes(start, strcspn(start, " \n)"));
        take_link(reading, open, end + 1, open + 1, size, target);
        return;
    }
    FAK_AUTO char *label =
        end > close + 2 ? folded(close + 2, (size_t)(end - close) - 2) : folded(open + 1, size);
    const cJSON *target = index_get(&reading->targets, label);
    if (target)
        take_link(reading, open, end + 1, open + 1, size, target->valuestring);
}

static void read_html_link(struct reading *reading, char *open)
{
    FAK_AUTO char *link = fak_copy_bytes(open, strnlen(open, 2 * LONGEST_LINK));
    const char *words = strchr(link, '>'), *close = strcasestr(link, "</a>"),
               *href = strcasestr(link, "href=");
    if (!words || !close || !href || href > words || words > close)
        return;
    href += strlen("href=") + strspn(href + strlen("href="), "\"'");
    FAK_AUTO char *target = fak_copy_bytes(href, strcspn(href, "\"'>"));
    take_link(reading, open, open + (close - link) + strlen("</a>"), open + (words - link) + 1,
              (size_t)(close - words) - 1, target);
}

static void read_spans(struct reading *reading)
{
    for (char *at = reading->text; *at; at++) {
        char *end = NULL;
        if (*at == '`' && at[1] != '`')
            end = at + 1 + strcspn(at + 1, "`\n");
        if (end && *end == '`')
            blank(at, end + 1);
        else if (fak_starts_with(at, "<!--"))
            blank(at, strstr(at, "-->") ? strstr(at, "-->") : at + strlen(at));
        else if (fak_starts_with(at, "://"))
            blank(at, at + strcspn(at, " \n)>"));
        else if (*at == '[')
            read_markdown_link(reading, at);
        else if (strncasecmp(at, "<a ", 3) == 0)
            read_html_link(reading, at);
    }
}

cJSON *document_claims(const char *text, const char *authority, bool is_authority, cJSON **unlinked)
{
    FAK_AUTO char *copy = fak_copy(text);
    struct reading reading = {copy, NULL, authority, is_authority, {0}, fak_json("[]"), copy, 1};
    read_blocks(&reading);
    FAK_AUTO char *with_code = fak_copy(copy);
    reading.with_code = with_code;
    read_spans(&reading);
    index_free(&reading.targets);
    reading.counted = copy;
    reading.line = 1;
    *unlinked = fak_json("[]");
    for (struct quantity number = {copy}; quantity_next(copy, number.at + number.size, &number);) {
        FAK_AUTO char *printed = fak_copy_bytes(number.at, number.size);
        if (number.unit)
            fak_json_push(*unlinked,
                          fak_json("{line: %zu, text: %s}", line_of(&reading, number.at), printed));
    }
    return reading.claims;
}
