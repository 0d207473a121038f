#include "core/manifest/document.h"

#include "core/launch/launcher.h"

enum {
    MAX_SYNTAX_ERRORS = 20
};

static char *line_at(char *text, unsigned line)
{
    for (; text && line > 1; line--)
        text = strchr(text, '\n') ? strchr(text, '\n') + 1 : NULL;
    return text;
}

/* Only a whole `key = value` can go without making nonsense of the lines after it. */
static bool blank_out(char *line)
{
    size_t size = line ? strcspn(line, "\r\n") : 0;
    FAK_AUTO char *copy = fak_copy_bytes(line, size);
    int open_brackets = 0;
    for (const char *at = copy; *at; at++)
        open_brackets += (*at == '[') - (*at == ']');
    const char *key = copy + strspn(copy, " \t");
    const char *equals = key + strcspn(key, " \t=\"'[{");
    if (equals == key || equals[strspn(equals, " \t")] != '=' || open_brackets ||
        strstr(copy, "\"\"\"") || strstr(copy, "'''"))
        return false;
    memset(line, ' ', size);
    return true;
}

static const char *syntax_remedy(const char *error, const char *line)
{
    FAK_AUTO char *copy = fak_copy_bytes(line, line ? strcspn(line, "\n") : 0);
    if (strstr(error, "at most") || strstr(error, "nested value depth"))
        return "see Limits in the manual";
    if (strstr(error, "utf-8"))
        return "save the file as UTF-8";
    if (strstr(copy, "\xE2\x80\x9C") || strstr(copy, "\xE2\x80\x98"))
        return "type straight quotes, not curly ones";
    if (strstr(error, "after '\\r'"))
        return "save the file with LF or CRLF line endings";
    if (strstr(error, "\\u00A0"))
        return "type a plain space for this no-break one";
    if (fak_starts_with(copy, "```"))
        return "remove the code fence";
    if (strstr(error, "redefine"))
        return "give each key once; a table that repeats, such as [[rung]], takes double brackets";
    if (strstr(error, "escape"))
        return "write a backslash as \\\\, or put the text in 'single quotes'";
    if (strstr(error, "string"))
        return "close the quotes on the same line";
    if (strstr(error, "array") || strstr(error, "table"))
        return "close each bracket, and put commas between items";
    return "write key = value, with text in \"quotes\"";
}

struct node *document_parse(const struct fak_text *text, struct mistakes *mistakes)
{
    FAK_AUTO char *mended = fak_copy_bytes(text->bytes, text->size);
    for (int errors = 0; errors < MAX_SYNTAX_ERRORS; errors++) {
        struct place at;
        FAK_AUTO char *error = NULL;
        struct node *root = toml_parse(mended, text->size, &at, &error);
        if (root)
            return root;
        char *line = line_at(mended, at.line);
        const char *cause = strstr(error, ": ") ? strstr(error, ": ") + 2 : error;
        mistake(mistakes, at, "bad TOML: %s; %s", cause, syntax_remedy(error, line));
        if (!blank_out(line))
            break;
        mistakes->lines_lost = true;
    }
    return NULL;
}

static void overlay(struct node *target, const struct node *keys)
{
    EACH_NODE (key, keys)
        node_add(target, key->key, node_clone(key));
}

static struct node *entry_for(const struct node *root, const char *kind, const struct node *patch,
                              struct mistakes *mistakes)
{
    FAK_AUTO_JSON cJSON *ids = fak_json("[]");
    EACH_NODE (entry, node_get(root, kind)) {
        if (fak_equal(node_text(entry, "id"), patch->key))
            return entry;
        fak_json_push_unique(ids, node_text(entry, "id"));
    }
    FAK_AUTO char *advice = advice_among(patch->key, ids, "declare it first");
    if (!mistakes->lines_lost)
        mistake(mistakes, patch->key_at, "this changes %s \"%s\", which does not exist; %s", kind,
                patch->key, advice);
    return NULL;
}

static bool is_table(const struct node *node, struct mistakes *mistakes)
{
    if (node->kind != NODE_TABLE)
        mistake(mistakes, node->key_at, "\"%s\" must be a table, as in [profile.NAME.arm.ID]",
                node->key);
    return node->kind == NODE_TABLE;
}

void document_apply_section(struct node *root, const struct node *section, bool chosen,
                            struct mistakes *mistakes)
{
    FAK_AUTO_JSON cJSON *sections = fak_json("['vars', 'matrix', 'identity']");
    for (const struct launcher *const *launcher = launchers; *launcher; launcher++)
        fak_json_push_unique(sections, (*launcher)->keys ? (*launcher)->name : NULL);
    bool is_one_table = fak_json_lists(sections, section->key);
    for (const char *const *kind = FAK_LIST("service", "arm", "rung"); *kind; kind++)
        fak_json_push_unique(sections, *kind);
    if (!fak_json_lists(sections, section->key)) {
        FAK_AUTO char *advice = advice_among(section->key, sections, "");
        mistake(mistakes, section->key_at, "a profile can't change \"%s\"; %s", section->key,
                advice);
    } else if (!is_table(section, mistakes)) {
        return;
    } else if (is_one_table) {
        if (chosen && !node_get(root, section->key))
            node_add(root, section->key, node_new(NODE_TABLE, NULL));
        if (chosen)
            overlay(node_get(root, section->key), section);
    } else {
        EACH_NODE (patch, section) {
            struct node *entry = entry_for(root, section->key, patch, mistakes);
            if (is_table(patch, mistakes) && entry && chosen)
                overlay(entry, patch);
        }
    }
}

void document_apply_profiles(struct node *root, const cJSON *chosen, struct mistakes *mistakes)
{
    const struct node *profiles = node_get(root, "profile");
    if (profiles && !is_table(profiles, mistakes))
        return;
    FAK_AUTO_JSON cJSON *names = fak_json("[]");
    EACH_NODE (profile, profiles) {
        if (!is_table(profile, mistakes))
            continue;
        fak_json_push_unique(names, profile->key);
        EACH_NODE (section, profile)
            document_apply_section(root, section, false, mistakes);
    }
    FAK_EACH (name, chosen) {
        if (fak_json_lists(names, name->valuestring)) {
            EACH_NODE (section, node_get(profiles, name->valuestring))
                document_apply_section(root, section, true, mistakes);
            continue;
        }
        FAK_AUTO char *advice = advice_among(name->valuestring, names, "this manifest has none");
        mistake(mistakes, (struct place){0}, "there is no profile \"%s\"; %s", name->valuestring,
                advice);
    }
}
