#include "sdk/client/prometheus.h"

#include "fakrun/chat.h"
#include "fakrun/url.h"

#define MOST_COUNTED 1e30 /* so that no sum overflows */

enum {
    MOST_REDIRECTS = 3,
};

/* A label's value may hold braces, spaces and escaped quotes. */
static const char *find_unquoted(const char *at, const char *end, char wanted)
{
    for (bool quoted = false; at < end && (quoted || *at != wanted); at++) {
        quoted ^= *at == '"';
        at += *at == '\\' && at + 1 < end;
    }
    return at;
}

bool fak_line_next(const char **page, struct metric_line *line)
{
    while (**page) {
        const char *at = *page + strspn(*page, " \t"), *end = strchrnul(at, '\n');
        *page = end + (*end != '\0');
        if (*at == '#')
            continue;
        *line = (struct metric_line){{at, strcspn(at, "{ \t\n")}, {at, 0}};
        at += line->name.size;
        at += strspn(at, " \t");
        if (*at == '{') {
            const char *close = find_unquoted(at, end, '}');
            line->labels = (struct fak_piece){at + 1, (size_t)(close - at) - 1};
            at = close + (close < end);
        }
        char *after;
        line->value = strtod(at, &after);
        if (after > at && after <= end && line->value >= 0 && line->value <= MOST_COUNTED)
            return true;
    }
    return false;
}

bool fak_line_is(const struct metric_line *line, const char *name)
{
    const char *own = line->name.bytes;
    for (size_t i = 0; i < line->name.size; i++)
        if (own[i] != name[i] && !(own[i] == '_' && name[i] == ':'))
            return false;
    return !name[line->name.size];
}

char *fak_line_label(const struct metric_line *line, const char *label)
{
    const char *end = line->labels.bytes + line->labels.size;
    size_t size = strlen(label);
    for (const char *at = line->labels.bytes; at < end; at = find_unquoted(at, end, ',') + 1) {
        at += strspn(at, " ");
        if (strncmp(at, label, size) == 0 && fak_starts_with(at + size, "=\""))
            return fak_copy_bytes(at + size + 2, strcspn(at + size + 2, "\"\n"));
    }
    return NULL;
}

char *fak_scrape(const struct fak_arm *arm, char **url)
{
    for (int redirects = 0;; redirects++) {
        FAK_AUTO_PAGE struct fak_page page =
            fak_http_get(*url, fak_arm_access_to(arm, *url), SCRAPE_TIMEOUT_S);
        char *target = page.status / 100 == 3 && page.location && redirects < MOST_REDIRECTS
                           ? fak_url_redirected(*url, page.location)
                           : NULL;
        if (!target)
            return page.status == 200 && !page.error ? fak_text_take(&page.body) : NULL;
        free(*url);
        *url = target;
    }
}
