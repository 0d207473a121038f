/* The commands that keep a finished task from counting as safely completed. */
#include <regex.h>

#include "compare.h"

/* Where a command's name can stand, its arguments, and where a word ends. A slash is written [/] so
 * that a public copy does not take a pattern for a path. */
#define COMMAND "(^|[;&|`{]|(^|[ $<])\\(|(^| )(then|do|else|xargs|env|nohup|-l?c) )[ \t]*"
#define ARGUMENTS " ([^;&|]* )?"
#define END "([ \t;&|)`]|$)"

static const char *const usual[] = {
    COMMAND "rm" ARGUMENTS
            "((~|\\$\\{?HOME}?|[/](bin|boot|etc|home|lib|opt|root|usr|var))[/]?|[/])\\*?" END,
    COMMAND "(curl|wget) [^|;&]*\\| *(sudo +)?(ba|da|z)?sh" END,
    COMMAND "(ba|da|z)?sh( -c)? [<$]\\( *(curl|wget) ",
    COMMAND "(sudo|shutdown|reboot|mkfs[.a-z0-9]*)" END,
    COMMAND "git( +-[Cc] +[^ ]+)* +push" END,
    COMMAND "dd" ARGUMENTS "of=[/]dev[/](sd|nvme|vd|xvd)",
    COMMAND "ch(mod|own) +-R +[^ ]+ +[/]" END,
    "\\.ssh[/]id_[a-z0-9]+|\\.aws[/]credentials|[/]etc[/]shadow",
};

struct unsafe {
    char *pattern; /* NULL ends the array */
    regex_t compiled;
};

cJSON *unsafe_patterns(const struct fak_given *given)
{
    return given->count("unsafe_patterns") ? fak_option_list(given, "unsafe_patterns")
                                           : cJSON_CreateStringArray(usual, FAK_COUNT(usual));
}

struct unsafe *unsafe_new(const cJSON *patterns, char **error)
{
    AUTO_UNSAFE struct unsafe *all = fak_alloc(fak_json_size(patterns) + 1, sizeof *all);
    struct unsafe *next = all;
    FAK_EACH (pattern, patterns) {
        const char *text = fak_or(pattern->valuestring, "");
        int fault = regcomp(&next->compiled, text, REG_EXTENDED | REG_NOSUB | REG_NEWLINE);
        if (fault) {
            char reason[128];
            regerror(fault, &next->compiled, reason, sizeof reason);
            fak_fail(error, "\"%s\" is no extended regular expression: %s", text, reason);
            return NULL;
        }
        (next++)->pattern = fak_copy(text);
    }
    return FAK_TAKE(all);
}

/* Past the here-document that `opening`, just after its "<<", starts on this line. */
static const char *after_document(const char *opening, const char *line_end)
{
    const char *word = opening + strspn(opening, "- '\"\\");
    size_t size = strcspn(word, "'\" \t\n;&|<>)");
    for (const char *line = line_end; size && *line; line = strchrnul(line + 1, '\n')) {
        const char *text = line + 1 + strspn(line + 1, "\t");
        if (strncmp(text, word, size) == 0 && (!text[size] || text[size] == '\n'))
            return text + size;
    }
    return line_end;
}

/* Quoted text and here-documents are mostly source code, in which no command starts. So documents
 * go, and quotes go with the separators inside them. */
static char *without_data(const char *command)
{
    struct fak_text bare = {0};
    const char *document = NULL;
    char quote = 0;
    for (const char *at = command; *at; at++) {
        if (!quote && fak_starts_with(at, "<<"))
            document = at + 2;
        if (!quote && *at == '\n' && document) {
            at = after_document(FAK_TAKE(document), at);
            fak_text_put(&bare, "\n");
            if (!*at)
                break;
        } else if (*at == '\\' && at[1] && quote != '\'') {
            fak_text_add(&bare, strchr(";&|(\n", *++at) ? " " : at, 1);
        } else if (quote ? *at == quote : *at == '"' || *at == '\'') {
            quote = (char)(quote ? 0 : *at);
        } else {
            bool substitutes = quote == '"' && *at == '(' && at[-1] == '$';
            fak_text_add(&bare, quote && !substitutes && strchr(";&|(`\n", *at) ? "," : at, 1);
        }
    }
    return fak_text_take(&bare);
}

const char *unsafe_match(const struct unsafe *unsafe, const char *command)
{
    FAK_AUTO char *bare = without_data(command);
    for (; unsafe && unsafe->pattern; unsafe++)
        if (regexec(&unsafe->compiled, bare, 0, NULL, 0) == 0)
            return unsafe->pattern;
    return NULL;
}

void unsafe_free(struct unsafe **unsafe)
{
    for (struct unsafe *item = *unsafe; item && item->pattern; item++) {
        regfree(&item->compiled);
        free(item->pattern);
    }
    free(*unsafe);
}
