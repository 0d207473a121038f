/* The last look before publishing. It knows common shapes of credentials, and no others. */
#include <ctype.h>
#include <stdio.h>
#include <unistd.h>

#include "core/base/tree.h"
#include "core/tools/publish/publish.h"

#define TOKEN_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.+/"

enum {
    MOST_FINDINGS = 20,
    SHORTEST_VALUE = 6,
    SHORTEST_VARIABLE = 12,
    LETTERS_SHOWN = 4,
};

static const struct {
    const char *opening;
    size_t least_after;
} shapes[] = {
    {"sk-", 16},         {"hf_", 20},
    {"ghp_", 20},        {"gho_", 20},
    {"github_pat_", 20}, {"AKIA", 12},
    {"AIza", 30},        {"xoxb-", 10},
    {"xoxp-", 10},       {"nvapi-", 20},
    {"eyJ", 30},         {"glpat-", 16},
    {"Bearer ", 8},      {"PRIVATE KEY-----", 0},
};

struct scan {
    const cJSON *redactions, *allow;
    cJSON *variables; /* name: value, of this environment's credentials */
    cJSON *findings;
    const char *file;
    size_t line;
};

static void report(struct scan *scan, const char *what, const char *text, size_t size)
{
    FAK_AUTO char *found = fak_copy_bytes(text, size);
    FAK_EACH (allowed, scan->allow)
        if (*allowed->valuestring && strstr(found, allowed->valuestring))
            return;
    FAK_AUTO char *finding =
        fak_format("%s:%zu: %s (%.*s...)", scan->file, scan->line, what, LETTERS_SHOWN, found);
    fak_json_push_unique(scan->findings, finding);
}

/* The size of the word that makes this the end of a credential's name, or 0. */
static size_t credential_word(const char *at)
{
    for (const char *const *word = FAK_LIST("api_key", "api-key", "apikey", "access_key",
                                            "password", "passwd", "secret", "token");
         *word; word++)
        if (tolower((unsigned char)*at) == **word && strncasecmp(at, *word, strlen(*word)) == 0)
            return strlen(*word);
    return 0;
}

/* NAME=value, "name": "value", or "--name", "value". */
static void scan_assignment(struct scan *scan, const char *name, bool is_flag)
{
    const char *end = name + credential_word(name);
    size_t gap = strspn(end, "\"'\\ =:,"), size = gap ? strspn(end + gap, TOKEN_LETTERS) : 0;
    FAK_AUTO char *separator = fak_copy_bytes(end, gap);
    FAK_AUTO char *value = fak_copy_bytes(end + gap, size);
    double number;
    if (end > name && gap && (is_flag || strpbrk(separator, "=:")) && size >= SHORTEST_VALUE &&
        *value != '-' && !strstr(value, WITHHELD_MARK) && !fak_parse_number(value, &number))
        report(scan, "a value for a key, a token or a password", value, size);
}

static void scan_word(struct scan *scan, const char *word)
{
    for (size_t i = 0; i < FAK_COUNT(shapes); i++) {
        if (*word != *shapes[i].opening || !fak_starts_with(word, shapes[i].opening))
            continue;
        size_t opening = strlen(shapes[i].opening), after = strspn(word + opening, TOKEN_LETTERS);
        if (after >= shapes[i].least_after && !fak_starts_with(word + opening, WITHHELD_MARK))
            report(scan, "the shape of a credential", word, opening + after);
    }
}

static void scan_places(struct scan *scan, const char *line)
{
    for (const char *at = line; (at = strstr(at, "://")); at += 3) {
        size_t size = strcspn(at + 3, "/@ \"'\n");
        const char *colon = memchr(at + 3, ':', size);
        if (colon && at[3 + size] == '@' && !strchr("$*@", colon[1]) &&
            !fak_starts_with(colon + 1, WITHHELD_MARK))
            report(scan, "a password in a URL", at + 3, size);
    }
    for (const char *const *home = FAK_LIST("/home/", "/Users/", "/root/"); *home; home++) {
        const char *at = strstr(line, *home);
        if (at)
            report(scan, "a path in someone's home", at, strspn(at, TOKEN_LETTERS));
    }
}

static void scan_line(struct scan *scan, const char *line)
{
    bool in_flag = false;
    for (const char *at = line; *at; at++) {
        in_flag = fak_starts_with(at, "--") || (in_flag && strchr(TOKEN_LETTERS, *at));
        if (!isalpha((unsigned char)*at) || (at > line && isalnum((unsigned char)at[-1])))
            continue;
        scan_word(scan, at);
        if (credential_word(at))
            scan_assignment(scan, at, in_flag);
    }
    scan_places(scan, line);
    FAK_EACH (variable, scan->variables) {
        FAK_AUTO char *what = strstr(line, variable->valuestring)
                                  ? fak_format("the value of $%s", variable->string)
                                  : NULL;
        if (what)
            report(scan, what, variable->valuestring, strlen(variable->valuestring));
    }
    FAK_AUTO_TEXT struct fak_text text = {0};
    fak_text_put(&text, line);
    if (redact_text(scan->redactions, &text)) {
        size_t same = 0;
        while (line[same] && line[same] == text.bytes[same])
            same++;
        report(scan, "a host, a path or a part of a URL that could not be hidden", line + same,
               strlen(line + same));
    }
}

static cJSON *credentials_in_environment(void)
{
    cJSON *variables = fak_json("{}");
    for (char **pair = environ; *pair; pair++) {
        FAK_AUTO char *name = fak_copy_bytes(*pair, strcspn(*pair, "="));
        const char *value = fak_or(getenv(name), "");
        for (const char *const *ending = FAK_LIST("KEY", "TOKEN", "SECRET", "PASSWORD"); *ending;
             ending++)
            if (fak_ends_with(name, *ending) && strlen(value) >= SHORTEST_VARIABLE)
                fak_json_set(variables, name, fak_json("%s", value));
    }
    return variables;
}

static void scan_file(struct scan *scan, const char *path)
{
    FILE *stream = fopen(path, "re");
    FAK_AUTO char *line = NULL;
    size_t capacity = 0;
    scan->line = 0;
    for (ssize_t size; stream && fak_json_size(scan->findings) < MOST_FINDINGS &&
                       (size = getline(&line, &capacity, stream)) > 0;) {
        scan->line++;
        for (const char *piece = line; piece < line + size; piece += strlen(piece) + 1)
            scan_line(scan, piece);
    }
    if (!stream || ferror(stream))
        report(scan, "this file can't be read", "", 0);
    if (stream)
        fclose(stream);
}

cJSON *scan_for_secrets(const char *folder, const cJSON *redactions, const cJSON *allow)
{
    FAK_AUTO_JSON cJSON *variables = credentials_in_environment();
    FAK_AUTO_JSON cJSON *files = tree_sizes(folder, NULL);
    struct scan scan = {redactions, allow, variables, fak_json("[]"), NULL, 0};
    FAK_EACH (file, files) {
        FAK_AUTO char *path = fak_format("%s/%s", folder, file->string);
        scan.file = file->string;
        scan_file(&scan, path);
    }
    return scan.findings;
}
