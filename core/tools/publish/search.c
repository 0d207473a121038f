/* Finds the hosts, paths and parts of URLs that a run mentions. */
#include <arpa/inet.h>
#include <ctype.h>
#include <regex.h>
#include <stdio.h>
#include <unistd.h>

#include "core/options/keys.h"
#include "core/tools/publish/escapes.h"
#include "core/tools/publish/publish.h"

#define HOST_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

/* What follows "://", where a password may hold a slash. libcurl refuses a URL with ${engine.port}
 * or @PORT@ in it, and rewrites the parts that it returns, but a redaction needs their bytes. */
#define LOCATION_PATTERN                                                                           \
    "^(([^/?#]*|[^/?#:[]*:[0-9]*[^0-9/?#$][^@]*)@)?"                                               \
    "(\\[[^]]*]|[^/?#:@]+)(:[0-9]+)?([/:][^?#]*)?([?#].*)?$"

enum {
    USER = 2,
    HOST,
    PORT,
    PATH,
    TAIL,
    GROUP_COUNT
};

/* What the text around a location says that it is. */
enum form {
    ANY_WORD,
    AN_IMAGE,
    A_URL,
};

struct search {
    cJSON *hosts, *paths;
    cJSON *parts; /* of URLs: [{kind, before, secret, after}] */
    bool in_pins; /* elsewhere, a relative path is one of the run's own files */
    cJSON *known; /* words that the run shows anyway, so that hiding them would only break it */
    regex_t location;
};

bool is_word_letter(char letter)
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

static void add_part(struct search *search, const char *kind, const char *before,
                     const char *secret, const char *after)
{
    if (*secret && !fak_starts_with(secret, WITHHELD_MARK))
        fak_json_push(search->parts, fak_json("{kind: %s, before: %s, secret: %s, after: %s}", kind,
                                              before, secret, after));
}

/* A short fragment or user name could be any word, so each is hidden only beside its neighbour. */
static void add_parts(struct search *search, char *const *part)
{
    FAK_AUTO char *at_host = fak_format("@%.*s", (int)strspn(part[HOST], HOST_LETTERS), part[HOST]);
    FAK_AUTO char *place = fak_format("%s%s%s#", part[HOST], part[PORT], part[PATH]);
    const char *ending = place + strlen(place) - 1;
    while (ending > place && strchr(HOST_LETTERS "/:", ending[-1]))
        ending--;
    add_part(search, "user", "", part[USER], at_host);
    if (*part[TAIL] == '?')
        add_part(search, "query", "?", part[TAIL] + 1, "");
    else if (*part[TAIL])
        add_part(search, "fragment", ending, part[TAIL] + 1, "");
}

/* To Docker, a first part with a dot or a port is a registry; to Pyxis, all before a '#'. A word
 * that nothing calls an image must also be unlike "glm-5.2/x", "notes.md#top" and "PR#12". */
static bool starts_with_host(char *const *part, enum form form)
{
    const char *host = part[HOST], *dot = strrchr(host, '.'), *tail = part[TAIL];
    bool has_path = *part[PATH] == '/', is_pyxis = !*part[PATH] && *tail == '#' && tail[1];
    if (form != ANY_WORD)
        return form == A_URL || is_pyxis || (has_path && (dot || *part[PORT]));
    if (host[strspn(host, HOST_LETTERS)] ||
        !(has_path || is_pyxis || (!*part[PATH] && strchr(tail, '='))))
        return false;
    if (inet_pton(AF_INET, host, &(struct in_addr){0}) == 1 ||
        (isalpha((unsigned char)*host) && strlen(part[PORT]) > 2) ||
        (is_pyxis && isalpha((unsigned char)tail[1]) && strpbrk(tail, "/:@")))
        return true;
    bool is_file =
        fak_is_one_of(dot, FAK_LIST(".cpp", ".csv", ".html", ".json", ".jsonl", ".log", ".md",
                                    ".py", ".sh", ".toml", ".txt", ".yaml", ".yml"));
    return dot && isalpha((unsigned char)dot[1]) && dot[2] &&
           (!is_file || strpbrk(part[PATH], ":@") || strchr(tail, '='));
}

static void add_location(struct search *search, char **part, enum form form)
{
    const char *host = part[HOST] + (*part[HOST] == '[');
    size_t size = host > part[HOST] ? strcspn(host, "]") : strspn(host, HOST_LETTERS);
    bool is_local = fak_is_one_of(part[HOST], FAK_LIST("localhost", "0.0.0.0", "[::]", "[::1]")) ||
                    fak_starts_with(host, "127.");
    if (is_local || !starts_with_host(part, form))
        return;
    add_host(search, host, size);
    if (form != A_URL && !*part[PATH] && !strchr(part[TAIL], '='))
        *part[TAIL] = '\0'; /* Pyxis has the image's name there */
    add_parts(search, part);
}

static void find_location(struct search *search, const char *start, enum form form, bool is_quoted)
{
    size_t size = strcspn(start, is_quoted ? " \t\r\n<>`\"" : " \t\r\n<>`");
    while (size && strchr(".,;:)'\"\\", start[size - 1]))
        size--;
    FAK_AUTO char *word = fak_copy_bytes(start, size);
    regmatch_t found[GROUP_COUNT];
    if (regexec(&search->location, word, GROUP_COUNT, found, 0) != 0)
        return;
    char *part[GROUP_COUNT];
    for (size_t i = 0; i < GROUP_COUNT; i++)
        part[i] = fak_copy_bytes(word + (found[i].rm_so < 0 ? 0 : found[i].rm_so),
                                 (size_t)(found[i].rm_eo - found[i].rm_so));
    add_location(search, part, form);
    for (size_t i = 0; i < GROUP_COUNT; i++)
        free(part[i]);
}

static bool follows(const char *text, const char *at, const char *ending)
{
    size_t size = strlen(ending);
    return (size_t)(at - text) >= size && strncasecmp(at - size, ending, size) == 0;
}

/* The dash of a shell's ${NAME:-default} is no part of a word. */
bool continues_word(const char *text, const char *at)
{
    return at > text && is_word_letter(at[-1]) && !follows(text, at, ":-");
}

static bool may_start_location(const char *text, const char *at)
{
    if (!isalnum((unsigned char)*at) || continues_word(text, at) || follows(text, at, ".") ||
        follows(text, at, "%") || (follows(text, at, "/") && !follows(text, at, "//")))
        return false;
    size_t size = strcspn(at, "/?# \t\n\"'=,");
    return at[size] && strchr("/?#", at[size]) && strcspn(at, ".:#") <= size;
}

static void find_locations_as_written(struct search *search, const char *text)
{
    const char *quote = strchrnul(text, '"');
    for (const char *at = text; *at; at++) {
        if (follows(text, at, "://"))
            find_location(search, at,
                          follows(text, at, "docker://") || follows(text, at, "dockerd://") ||
                                  follows(text, at, "podman://")
                              ? AN_IMAGE
                              : A_URL,
                          at > quote);
        else if (may_start_location(text, at))
            find_location(search, at, ANY_WORD, at > quote);
    }
}

/* URLs and images. Each layer is searched, since a query runs past a %20 but not past a space. */
static void find_locations(struct search *search, const char *text)
{
    if (!text || !strpbrk(text, "/?#%\\"))
        return;
    AUTO_UNESCAPED struct unescaped view = {0};
    fak_text_put(&view.text, text);
    for (int i = 0; i < MOST_ESCAPINGS; i++) {
        if (unescape(&view, '\\'))
            continue;
        find_locations_as_written(search, view.text.bytes);
        if (!unescape_layer(&view))
            break;
    }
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
    FAK_AUTO char *first = fak_copy_bytes(path, strspn(path, HOST_LETTERS "/"));
    if (fak_is_one_of(first,
                      FAK_LIST("./bootstrap", "./bootstrap.", "./configure", "./configure.")))
        return; /* advice names these, and they are the same for everyone */
    const char *slash = strchr(path + 1, '/');
    if (slash && slash[1])
        fak_json_push_unique(search->paths, path);
}

static void find_in_text(struct search *search, const char *text)
{
    for (const char *at = text; *at; at++) {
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

static bool label_ends_with(const char *label, const char *const *endings)
{
    FAK_AUTO char *name = fak_copy(fak_or(label, ""));
    for (char *at = name; *at; at++)
        *at = (char)(*at == '_' ? '-' : tolower((unsigned char)*at));
    for (; *endings; endings++)
        if (fak_ends_with(name, *endings))
            return true;
    return false;
}

/* A label is such as --host, MASTER_ADDR or --container-image. Returns whether the value is an
 * image's plain name, which "postgres:16" is, though it looks like a host and a port. */
static bool find_by_label(struct search *search, const char *label, const char *value)
{
    size_t size = strspn(value, HOST_LETTERS);
    if (*value != '-' && !fak_starts_with(value + size, "://") &&
        (label_ends_with(label, FAK_LIST("host", "hostname", "addr", "address", "-ip")) ||
         (label_ends_with(label, FAK_LIST("registry")) && memchr(value, '.', size))))
        add_host(search, value, size);
    if (!isalnum((unsigned char)*value) || !label_ends_with(label, FAK_LIST("image", "container")))
        return false;
    find_location(search, value, AN_IMAGE, false);
    return !value[strspn(value, HOST_LETTERS ":")] && strcspn(value, ".") >= strcspn(value, ":");
}

static void find_in_json(struct search *search, const cJSON *json)
{
    const char *label = NULL;
    FAK_EACH (item, json) {
        const char *text = item->valuestring, *equals = text ? strchr(text, '=') : NULL;
        FAK_AUTO char *name = equals ? fak_copy_bytes(text, (size_t)(equals - text)) : NULL;
        bool is_plain = text && find_by_label(search, item->string ? item->string : label, text);
        is_plain |= equals && find_by_label(search, name, equals + 1) && !strchr(name, ' ');
        find_locations(search, item->string);
        find_locations(search, text);
        if (text && !is_plain)
            find_in_text(search, text);
        label = fak_starts_with(text, "-") ? text : NULL;
        find_in_json(search, item);
    }
}

/* A rung may have stored a URL or an image from an input file, or from a server. */
static void find_in_evidence(struct search *search, const struct record *record, const cJSON *seal)
{
    FAK_EACH (file, fak_json_get(seal, "files")) {
        FAK_AUTO char *path = record_path(record, "%s/%s", seal->string, file->string);
        FILE *stream = fak_starts_with(file->string, "evidence/") ? fopen(path, "re") : NULL;
        FAK_AUTO char *line = NULL;
        size_t capacity = 0;
        while (stream && getline(&line, &capacity, stream) > 0)
            find_locations(search, line);
        if (stream)
            fclose(stream);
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
    /* Public registries, and domains that only name a format or a label. */
    for (const char *const *host = FAK_LIST(
             "docker.io", "index.docker.io", "registry-1.docker.io", "registry.hub.docker.com",
             "ghcr.io", "quay.io", "nvcr.io", "gcr.io", "registry.k8s.io", "public.ecr.aws",
             "mcr.microsoft.com", "registry.gitlab.com", "registry.access.redhat.com",
             "registry.redhat.io", "hf.co", "huggingface.co", "kubernetes.io", "app.kubernetes.io",
             "llm-d.ai", "nvidia.com", "type.googleapis.com", "www.w3.org");
         *host; host++)
        fak_json_push_unique(known, *host);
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
cJSON *private_texts_of(const struct record *record)
{
    FAK_AUTO_JSON cJSON *known = known_words(record->plan.stored);
    struct search search = {fak_json("[]"), fak_json("[]"), fak_json("[]"), true, known};
    if (regcomp(&search.location, LOCATION_PATTERN, REG_EXTENDED) != 0)
        abort(); /* out of memory */
    find_in_json(&search, record->plan.stored);
    search.in_pins = false;
    find_in_json(&search, fak_json_get(record->run, "observed"));
    find_in_json(&search, record->seals);
    find_in_json(&search, record->results);
    FAK_EACH (seal, record->seals) {
        find_inputs(&search, seal);
        find_in_evidence(&search, record, seal);
    }
    regfree(&search.location);
    char machine[256] = "";
    if (gethostname(machine, sizeof machine - 1) == 0 && strpbrk(machine, "0123456789-."))
        add_host(&search, machine, strlen(machine));
    return fak_json("{hosts: %p, paths: %p, parts: %p}", search.hosts, search.paths, search.parts);
}
