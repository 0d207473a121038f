#include <arpa/inet.h>
#include <ctype.h>
#include <unistd.h>

#include "core/options/keys.h"
#include "core/tools/publish/publish.h"

#define HOST_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

struct search {
    cJSON *hosts, *paths;
    bool in_pins; /* elsewhere, a relative path is one of the run's own files */
    cJSON *known; /* words that the run shows anyway, so that hiding them would only break it */
};

static bool is_word_letter(char letter)
{
    return isalnum((unsigned char)letter) || letter == '-' || letter == '_';
}

static void add_host(struct search *search, const char *start, size_t size)
{
    while (size && start[size - 1] == '.')
        size--;
    FAK_AUTO char *host = fak_copy_bytes(start, size);
    double number;
    if (size > 1 && !fak_starts_with(host, "127.") && !fak_parse_number(host, &number) &&
        !fak_json_lists(search->known, host))
        fak_json_push_unique(search->hosts, host);
}

static void find_in_url(struct search *search, const char *authority)
{
    size_t size = strcspn(authority, "/?# \t\n\"'");
    const char *at = memrchr(authority, '@', size);
    const char *host = at && at + 1 < authority + size && at[1] != ':' ? at + 1 : authority;
    if (*host == '[')
        add_host(search, host + 1, strcspn(host + 1, "]"));
    else
        add_host(search, host, strspn(host, HOST_LETTERS));
}

/* An IPv4 address, or a name with a dot or a digit and then a port. */
static void find_address(struct search *search, const char *word)
{
    size_t size = strspn(word, HOST_LETTERS);
    size_t digits = word[size] == ':' ? strspn(word + size + 1, "0123456789") : 0;
    FAK_AUTO char *name = fak_copy_bytes(word, size - (word[size - 1] == '.'));
    bool has_port = digits >= 2 && digits <= 5 && !is_word_letter(word[size + 1 + digits]) &&
                    word[size + 1 + digits] != '.' && isalpha((unsigned char)*word);
    if (has_port || inet_pton(AF_INET, name, &(struct in_addr){0}) == 1)
        add_host(search, word, size);
}

static void find_ipv6(struct search *search, const char *word)
{
    size_t size = strspn(word, "0123456789abcdefABCDEF:");
    FAK_AUTO char *address = fak_copy_bytes(word, size);
    if (!is_word_letter(word[size]) && inet_pton(AF_INET6, address, &(struct in6_addr){0}) == 1)
        add_host(search, word, size);
}

/* "user@host", or a relative path of three parts, which a model's or an image's name is not. */
static void find_in_word(struct search *search, const char *word)
{
    size_t size = strspn(word, HOST_LETTERS), whole = strspn(word, HOST_LETTERS "/");
    if (word[size] == '@' && isalpha((unsigned char)word[size + 1]) &&
        !fak_starts_with(word + size, "@sha256:"))
        add_host(search, word, size + 1 + strspn(word + size + 1, HOST_LETTERS));
    FAK_AUTO char *path = fak_copy_bytes(word, whole);
    if (search->in_pins && strchr(path, '/') != strrchr(path, '/') && !memchr(word, '.', size))
        fak_json_push_unique(search->paths, path);
}

static void find_path(struct search *search, const char *start, bool whole)
{
    size_t size =
        whole && !strpbrk(start, ":;\n") ? strlen(start) : strcspn(start, " \t\n\"',;:)]");
    FAK_AUTO char *path = fak_copy_bytes(start, size);
    for (const char *const *common =
             FAK_LIST("/v1/", "/chat/", "/dev/", "/usr/", "/bin/", "/proc/", "//");
         *common; common++)
        if (fak_starts_with(path, *common))
            return;
    const char *slash = strchr(path + 1, '/');
    if (slash && slash[1])
        fak_json_push_unique(search->paths, path);
}

static void find_in_text(struct search *search, const char *text)
{
    for (const char *at = text; *at; at++) {
        if (fak_starts_with(at, "://"))
            find_in_url(search, at + 3);
        if (at > text && !strchr(" \t\n=,:\"'([@", at[-1]))
            continue;
        if (at == text || at[-1] != ':')
            find_ipv6(search, at);
        if (isalnum((unsigned char)*at)) {
            find_address(search, at);
            if (at == text || at[-1] != ':') /* that would be a password, which the scan refuses */
                find_in_word(search, at);
        }
        for (const char *const *opening = FAK_LIST("/", "./", "../", "~/"); *opening; opening++)
            if (fak_starts_with(at, *opening) && (at == text || at[-1] != '@'))
                find_path(search, at, at == text);
    }
}

/* Such as --host, MASTER_ADDR or --data-parallel-address. */
static bool names_a_host(const char *label, size_t size)
{
    FAK_AUTO char *name = fak_copy_bytes(label, size);
    for (char *at = name; *at; at++)
        *at = (char)(*at == '_' ? '-' : tolower((unsigned char)*at));
    for (const char *const *ending = FAK_LIST("host", "hostname", "addr", "address", "-ip");
         *ending; ending++)
        if (fak_ends_with(name, *ending))
            return true;
    return false;
}

static void find_in_json(struct search *search, const cJSON *json)
{
    const char *label = NULL;
    FAK_EACH (item, json) {
        const char *text = item->valuestring, *equals = text ? strchr(text, '=') : NULL;
        label = item->string ? item->string : label;
        if (text && label && names_a_host(label, strlen(label)) && *text != '-')
            add_host(search, text, strspn(text, HOST_LETTERS));
        if (equals && names_a_host(text, (size_t)(equals - text)))
            add_host(search, equals + 1, strspn(equals + 1, HOST_LETTERS));
        if (text)
            find_in_text(search, text);
        label = fak_starts_with(text, "-") ? text : NULL;
        find_in_json(search, item);
    }
}

/* A relative path looks like any other text, but a seal says which options are files. */
static void find_inputs(struct search *search, const cJSON *seal)
{
    FAK_EACH (option, fak_json_get(seal, "inputs")) {
        FAK_AUTO_JSON cJSON *paths = option_values(fak_json_get(seal, "options"), option->string);
        FAK_EACH (path, paths)
            if (strchr(fak_or(path->valuestring, ""), '/'))
                fak_json_push_unique(search->paths, path->valuestring);
    }
}

static cJSON *known_words(const cJSON *pins)
{
    cJSON *known = fak_json("['localhost', '0.0.0.0', '::', '::1', 'api', 'client', 'engine', "
                            "'gateway', 'host', 'model', 'proxy', 'server', 'stream', 'test']");
    for (const char *const *kind = FAK_LIST("identity", "services", "arms", "rungs"); *kind;
         kind++) {
        FAK_EACH (entry, fak_json_get(pins, *kind)) {
            fak_json_push_unique(known, entry->string);
            fak_json_push_unique(known, entry->valuestring);
            fak_json_push_unique(known, fak_json_text(entry, "plugin"));
        }
    }
    return known;
}

/* So that a text goes before any that is a part of it. */
static cJSON *longest_first(cJSON *pairs)
{
    cJSON *sorted = fak_json("[]");
    while (pairs->child) {
        cJSON *longest = pairs->child;
        for (cJSON *pair = longest; pair; pair = pair->next)
            if (strlen(pair->child->valuestring) > strlen(longest->child->valuestring))
                longest = pair;
        fak_json_push(sorted, cJSON_DetachItemViaPointer(pairs, longest));
    }
    return sorted;
}

static void add_pairs(cJSON *redactions, const cJSON *texts, const char *stem, const cJSON *allow)
{
    size_t number = 0;
    FAK_EACH (text, texts) {
        if (!*text->valuestring || fak_json_lists(allow, text->valuestring) ||
            strstr(text->valuestring, WITHHELD_MARK))
            continue;
        FAK_AUTO char *stand_in = fak_format("%s-%zu", stem, ++number);
        FAK_AUTO char *quoted = fak_json_compact(text);
        quoted[strlen(quoted) - 1] = '\0';
        fak_json_push(redactions, fak_json("[%s, %s]", text->valuestring, stand_in));
        if (!fak_equal(quoted + 1, text->valuestring)) /* as evidence in JSON has it */
            fak_json_push(redactions, fak_json("[%s, %s]", quoted + 1, stand_in));
    }
}

cJSON *redactions_for(const struct record *record, const cJSON *hide, const cJSON *allow)
{
    FAK_AUTO_JSON cJSON *hosts = fak_json("[]");
    FAK_AUTO_JSON cJSON *paths = fak_json("[]");
    FAK_AUTO_JSON cJSON *known = known_words(record->plan.stored);
    struct search search = {hosts, paths, true, known};
    find_in_json(&search, record->plan.stored);
    search.in_pins = false;
    find_in_json(&search, fak_json_get(record->run, "observed"));
    find_in_json(&search, record->seals);
    find_in_json(&search, record->results);
    FAK_EACH (seal, record->seals)
        find_inputs(&search, seal);
    char machine[256] = "";
    if (gethostname(machine, sizeof machine - 1) == 0 && strpbrk(machine, "0123456789-."))
        add_host(&search, machine, strlen(machine));
    FAK_AUTO_JSON cJSON *redactions = fak_json("[]");
    add_pairs(redactions, hosts, WITHHELD_MARK "host", allow);
    add_pairs(redactions, paths, "/" WITHHELD_MARK "path", allow);
    add_pairs(redactions, hide, WITHHELD_MARK "text", NULL);
    return longest_first(redactions);
}

/* Not where it is part of a longer word. In JSON, a letter after a backslash is no part of one. */
static bool stands_alone(const struct fak_text *text, const char *at, size_t size)
{
    size_t offset = (size_t)(at - text->bytes);
    bool joined = offset && is_word_letter(at[-1]) && !(offset > 1 && at[-2] == '\\');
    return !joined && !(is_word_letter(at[size]) && is_word_letter(at[size - 1]));
}

bool redact_text(const cJSON *redactions, struct fak_text *text)
{
    bool changed = false;
    FAK_EACH (pair, text->size ? redactions : NULL) {
        const char *hidden = pair->child->valuestring, *stand_in = pair->child->next->valuestring;
        const char *copied = text->bytes, *end = text->bytes + text->size;
        bool anywhere = fak_starts_with(stand_in, WITHHELD_MARK "text");
        size_t size = strlen(hidden);
        struct fak_text out = {0};
        for (const char *at = copied; (at = memmem(at, (size_t)(end - at), hidden, size));
             at += size) {
            if (!anywhere && !stands_alone(text, at, size))
                continue;
            fak_text_add(&out, copied, (size_t)(at - copied));
            fak_text_put(&out, stand_in);
            copied = at + size;
        }
        if (!out.size)
            continue;
        fak_text_add(&out, copied, (size_t)(end - copied));
        fak_text_free(text);
        *text = out;
        changed = true;
    }
    return changed;
}

bool redact_json(const cJSON *redactions, cJSON *json)
{
    bool changed = false;
    for (cJSON *item = json->child; item; item = item->next)
        changed |= redact_json(redactions, item);
    FAK_AUTO_TEXT struct fak_text text = {0};
    fak_text_put(&text, fak_or(json->valuestring, ""));
    return redact_text(redactions, &text) ? cJSON_SetValuestring(json, text.bytes) != NULL
                                          : changed;
}
