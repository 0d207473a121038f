/* The word lists and the order of the tests are fak's, so that a policy means the same here. */
#include "kernels/adjudicator/flows.h"

#include <ctype.h>

#include "kernels/adjudicator/tools.h"

#define WHITE_SPACE " \t\r\n\v\f"

static bool same_word(const char *a, const char *b)
{
    return a && strcasecmp(a, b) == 0;
}

bool fak_is_source_name(const char *name)
{
    return same_word(name, "trusted_local") || same_word(name, "untrusted");
}

bool fak_is_sink_name(const char *name)
{
    return same_word(name, "EGRESS") || same_word(name, "EXEC") || same_word(name, "DESTRUCTIVE");
}

bool fak_flows_are_tracked(const struct fak_flows *flows)
{
    return flows->sources || flows->safe_sinks || flows->authorize;
}

bool fak_flows_trust(const struct fak_flows *flows, const char *tool)
{
    const char *source = tool ? fak_json_text(flows->sources, tool) : NULL;
    if (source)
        return same_word(source, "trusted_local");
    return fak_is_one_of(
        tool, FAK_LIST("Read", "Grep", "Glob", "LS", "NotebookRead", "read_file", "cat"));
}

/* Dotted labels, before any port: the last has a letter, or all four are numbers. */
static bool is_host(const char *text)
{
    size_t dots = 0, label = 0;
    bool numeric = true, last_has_letter = false;
    for (; isalnum((unsigned char)*text) || *text == '-' || (*text == '.' && label); text++) {
        dots += *text == '.';
        label = *text == '.' ? 0 : label + 1;
        numeric &= *text == '.' || isdigit((unsigned char)*text);
        last_has_letter = label && (last_has_letter || isalpha((unsigned char)*text));
    }
    return dots && label && (!*text || *text == ':') && (numeric ? dots == 3 : last_has_letter);
}

/* Prose that mentions an address is none, unless its key says where to send something. */
static bool is_destination(const char *text, bool under_destination_key)
{
    bool punycode = strncasecmp(text, "xn--", strlen("xn--")) == 0;
    if (under_destination_key && *text &&
        (strpbrk(text, "@.:%") || *text == '[' || punycode || !text[strspn(text, "0123456789")]))
        return true;
    return !strpbrk(text, WHITE_SPACE) && (punycode || is_host(text) || fak_is_address(text) ||
                                           (strchr(text, '@') && strchr(text, '.')));
}

/* Without the white space around it, and without NULs, which would hide what follows them. */
static char *trimmed(struct fak_span string)
{
    FAK_AUTO_TEXT struct fak_text whole = {0};
    struct fak_text text = {0};
    fak_span_decode(string, &whole);
    for (size_t at = 0; at < whole.size; at += strlen(whole.bytes + at) + 1)
        fak_text_put(&text,
                     whole.bytes + at + (text.size ? 0 : strspn(whole.bytes + at, WHITE_SPACE)));
    while (text.size && strchr(WHITE_SPACE, text.bytes[text.size - 1]))
        fak_text_cut(&text, text.size - 1);
    return fak_text_take(&text);
}

/* At any depth, since recipients often come as a list. */
static bool has_destination(struct fak_span value, bool under_destination_key)
{
    if (fak_span_is_string(value)) {
        FAK_AUTO char *text = trimmed(value);
        return is_destination(text, under_destination_key);
    }
    struct fak_cursor item = {0};
    while (fak_span_next(value, &item)) {
        FAK_AUTO char *key = fak_span_text(item.key);
        if (has_destination(item.value, key ? fak_names_a_destination(key) : under_destination_key))
            return true;
    }
    return false;
}

/* NULL for a call that is no sink. `safe_sinks` excuses a name, and never a destination. */
static const char *sink_of(const struct fak_flows *flows, const char *tool,
                           struct fak_span arguments)
{
    if (fak_name_holds(tool, FAK_LIST("exec", "shell", "bash", "eval", "run_command", "spawn",
                                      "system", "subprocess")))
        return "EXEC";
    if (fak_name_holds(tool, FAK_LIST("delete", "remove", "rm_", "drop", "truncate", "destroy",
                                      "purge", "wipe")))
        return "DESTRUCTIVE";
    bool sends =
        fak_name_holds(tool, FAK_LIST("send", "email", "http", "post", "fetch", "upload", "webhook",
                                      "publish", "exfil", "tweet", "slack", "notify", "forward",
                                      "sms", "request", "curl", "wget"));
    if ((sends && !fak_json_lists(flows->safe_sinks, tool)) || has_destination(arguments, false))
        return "EGRESS";
    return NULL;
}

bool fak_flows_permit(const struct fak_flows *flows, const char *tool, struct fak_span arguments)
{
    const char *sink = sink_of(flows, tool, arguments);
    bool has_entries = fak_json_first(flows->sources) || fak_json_first(flows->safe_sinks) ||
                       fak_json_first(flows->authorize);
    if (!sink || (!has_entries && fak_equal(sink, "EXEC")))
        return true;
    FAK_EACH (rule, flows->authorize)
        if (fak_equal(fak_json_text(rule, "tool"), tool) &&
            same_word(fak_json_text(rule, "sink"), sink))
            return true;
    return false;
}
