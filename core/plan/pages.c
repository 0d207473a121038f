#include "core/plan/pages.h"

#include <ctype.h>

#define LAST_PORT 65535
#define PODS "pods{"

static size_t opening_size(const char *entry)
{
    bool has_role = fak_starts_with(entry, "prefill=") || fak_starts_with(entry, "decode=");
    const char *url = has_role ? strchr(entry, '=') + 1 : entry;
    if (!fak_starts_with(url, "http://") && !fak_starts_with(url, "https://"))
        return 0;
    return (size_t)(strstr(url, "://") - entry) + strlen("://");
}

static bool read_range(const char *text, struct pages *pages, char **error)
{
    char *end = NULL;
    if (isdigit((unsigned char)*text))
        pages->first_port = pages->last_port = strtol(text, &end, 10);
    if (end && *end == '-' && isdigit((unsigned char)end[1]))
        pages->last_port = strtol(end + 1, &end, 10);
    if (!end || *end || pages->first_port < 1 || pages->last_port < pages->first_port ||
        pages->last_port > LAST_PORT)
        return fak_fail(error,
                        "write a port range in \"metrics_urls\" from low to high, such as "
                        "8200-8207, with ports from 1 to %d",
                        LAST_PORT);
    long count = pages->last_port - pages->first_port + 1;
    return count <= MOST_PORTS ||
           fak_fail(error,
                    "a port range in \"metrics_urls\" has %ld ports, and %d is the most; name "
                    "only the ports of the ranks",
                    count, MOST_PORTS);
}

bool pages_are_of_pods(const char *entry)
{
    return fak_starts_with(entry + opening_size(entry), PODS);
}

/* A selector may have slashes, so the path starts after its brace. */
static bool read_pods(const char *selector, struct pages *pages, char **error)
{
    const char *close = strchr(selector, '}');
    if (!close || close[1] != ':' || selector + strspn(selector, " ") == close)
        return fak_fail(error, "give pods in \"metrics_urls\" a label selector and their ports, as "
                               "in http://pods{role=decode}:8200-8207/metrics");
    const char *ports = close + strlen("}:");
    FAK_AUTO char *range = fak_copy_bytes(ports, strcspn(ports, "/?#"));
    pages->selector = fak_copy_bytes(selector, (size_t)(close - selector));
    pages->path = fak_copy(ports + strlen(range));
    return read_range(range, pages, error);
}

bool pages_read(const char *entry, struct pages *pages, char **error)
{
    *pages = (struct pages){0};
    size_t size = opening_size(entry);
    if (!size)
        return fak_fail(
            error,
            "write each of \"metrics_urls\" as URL, prefill=URL or decode=URL, with http://");
    const char *host = entry + size, *path = host + strcspn(host, "/?#");
    pages->opening = fak_copy_bytes(entry, size);
    if (pages_are_of_pods(entry))
        return read_pods(host + strlen(PODS), pages, error);
    pages->host = fak_copy_bytes(host, (size_t)(path - host));
    pages->path = fak_copy(path);
    /* A colon before "@" or "]" belongs to a password or an IPv6 address. */
    char *colon = strrchr(pages->host, ':');
    if (!colon || strpbrk(colon, "@]") || !strchr(colon, '-'))
        return true;
    *colon = '\0';
    return read_range(colon + 1, pages, error);
}

void pages_list(const struct pages *pages, const char *host, cJSON *entries)
{
    if (!pages->first_port)
        fak_json_push_format(entries, "%s%s%s", pages->opening, host, pages->path);
    for (long port = pages->first_port; port && port <= pages->last_port; port++)
        fak_json_push_format(entries, "%s%s:%ld%s", pages->opening, host, port, pages->path);
}

void pages_free(struct pages *pages)
{
    free(pages->opening);
    free(pages->host);
    free(pages->selector);
    free(pages->path);
}
