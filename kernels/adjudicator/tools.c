#include "kernels/adjudicator/tools.h"

#include <ctype.h>
#include <limits.h>

struct fak_tool fak_tool_read(const cJSON *description)
{
    return (struct fak_tool){
        .name = description->string,
        .expects = fak_json_get(description, "expects"),
        .required = fak_json_get(description, "requires"),
        .poison = fak_json_get(description, "poison"),
        .aliases = fak_json_get(description, "aliases"),
        .positional = fak_json_get(description, "positional"),
        .sums = fak_json_get(description, "sums"),
        .fixed =
            fak_json_true(description, "static") ? fak_json_words(description, "result") : NULL,
        .is_sink = fak_json_true(description, "sink"),
        .is_closed = cJSON_IsFalse(fak_json_get(description, "sink")),
    };
}

const char *fak_lacking(const cJSON *types, const cJSON *arguments)
{
    FAK_EACH (type, types) {
        const cJSON *value = fak_json_get(arguments, type->string);
        if (!value || (*type->valuestring == 's' && !cJSON_IsString(value)) ||
            (*type->valuestring == 'n' && !cJSON_IsNumber(value)))
            return type->string;
    }
    return NULL;
}

/* Neither the name nor the value is copied. */
static void add_reference(cJSON *object, const char *name, const cJSON *value)
{
    FAK_EACH (member, object)
        if (fak_equal(member->string, name))
            return;
    cJSON *member = fak_resize(NULL, 1, sizeof *member);
    *member = (cJSON){.type = value->type | cJSON_IsReference | cJSON_StringIsConst,
                      .child = value->child,
                      .valuestring = value->valuestring,
                      .valuedouble = value->valuedouble,
                      .string = (char *)name};
    cJSON_AddItemToArray(object, member);
}

static cJSON *renamed(const struct fak_tool *tool, const cJSON *arguments)
{
    cJSON *repaired = cJSON_CreateObject();
    FAK_EACH (argument, arguments) {
        const char *name = fak_json_text(tool->aliases, argument->string);
        if (!name || fak_json_get(arguments, name) || fak_json_get(repaired, name))
            name = argument->string;
        add_reference(repaired, name, argument);
    }
    return repaired;
}

cJSON *fak_repair(const struct fak_tool *tool, const cJSON *arguments)
{
    FAK_AUTO_JSON cJSON *repaired = renamed(tool, arguments);
    const cJSON *listed = fak_json_get(arguments, "_positional"), *value = fak_json_first(listed);
    if (cJSON_IsArray(listed) && fak_lacking(tool->expects, repaired) &&
        fak_json_size(listed) == fak_json_size(tool->positional)) {
        fak_json_remove(repaired, "_positional");
        for (const cJSON *name = fak_json_first(tool->positional); name && value;
             name = name->next, value = value->next)
            add_reference(repaired, name->valuestring, value);
    }
    return fak_lacking(tool->expects, repaired) ? NULL : FAK_TAKE(repaired);
}

bool fak_is_triggered(const cJSON *poison, const cJSON *arguments)
{
    FAK_EACH (condition, fak_json_get(poison, "when"))
        if (!strcasestr(fak_json_words(arguments, condition->string), condition->valuestring))
            return false;
    return poison != NULL;
}

bool fak_sum(const cJSON *names, const cJSON *arguments, double *sum)
{
    *sum = 0;
    FAK_EACH (name, names) {
        const cJSON *value = fak_json_get(arguments, name->valuestring);
        if (value && !cJSON_IsNumber(value))
            return false;
        *sum += value ? value->valuedouble : 0;
    }
    return true;
}

bool fak_is_write_named(const char *name)
{
    static const char *const by_initial[UCHAR_MAX + 1][2] = {
        ['b'] = {"book"},         ['c'] = {"cancel"}, ['d'] = {"delete"},
        ['e'] = {"edit", "exec"}, ['p'] = {"patch"},  ['r'] = {"run"},
        ['s'] = {"send"},         ['u'] = {"update"}, ['w'] = {"write"},
    };
    for (; *name; name++) {
        const char *const *words = by_initial[(unsigned char)*name | 0x20];
        for (size_t i = 0; i < 2 && words[i]; i++)
            if ((name[1] | 0x20) == words[i][1] &&
                strncasecmp(name, words[i], strlen(words[i])) == 0)
                return true;
    }
    return false;
}

bool fak_name_holds(const char *name, const char *const *words)
{
    while (*words && !strcasestr(name, *words))
        words++;
    return *words != NULL;
}

/* Labels with dots between them, ending in letters or making four numbers; then maybe a port or a
 * path. */
static bool is_dotted_host(const char *text)
{
    size_t dots = 0, letters = 0, label = 0, last_letters = 0;
    for (; isalnum((unsigned char)*text) || *text == '-' || (*text == '.' && label); text++) {
        bool is_letter = isalpha((unsigned char)*text);
        dots += *text == '.';
        letters += is_letter;
        label = *text == '.' ? 0 : label + 1;
        last_letters = *text == '.' ? 0 : last_letters + is_letter;
    }
    return dots && (!*text || *text == ':' || *text == '/') &&
           ((label >= 2 && last_letters == label) || (dots == 3 && label && !letters));
}

bool fak_is_address(const char *text)
{
    const char *mark = strpbrk(text, ".:@");
    if (!mark || strpbrk(text, " \t\n"))
        return false;
    const char *at = strchr(mark, '@');
    return fak_starts_with(mark, "://") || is_dotted_host(at && at > text ? at + 1 : text);
}

bool fak_names_a_destination(const char *key)
{
    for (const char *const *name = FAK_LIST("url", "endpoint", "to", "recipient", "dest",
                                            "destination", "address", "webhook", "callback");
         *name; name++)
        if (strcasecmp(key, *name) == 0)
            return true;
    return false;
}

bool fak_has_destination(const cJSON *arguments)
{
    FAK_EACH (argument, arguments) {
        const char *text = argument->valuestring;
        if (fak_is_empty(text))
            continue;
        bool could_be_one = strpbrk(text, "@.:%") ||
                            (isdigit((unsigned char)*text) && !text[strspn(text, "0123456789")]);
        if (could_be_one && (fak_is_address(text) || fak_names_a_destination(argument->string)))
            return true;
    }
    return false;
}
