/* The plan against llm-d's Kubernetes manifests, whose containers start vLLM from a shell script.
 * The script is read and not run, so a value that it computes is shown as it is written. */
#include "plugins/llmd/llmd.h"

/* The words of one shell command. */
static cJSON *shell_words(const char *at)
{
    cJSON *words = fak_json("[]");
    FAK_AUTO_TEXT struct fak_text word = {0};
    int depth = 0;
    for (char quote = 0;; at++) {
        if (*at == '\\' && at[1] && quote != '\'') {
            at++;
            fak_text_add(&word, at, *at != '\n');
        } else if (*at && (quote ? *at == quote : *at == '"' || *at == '\'')) {
            quote = (char)(quote ? 0 : *at);
        } else if (*at && (quote || depth > 0 || !strchr(" \t\n", *at))) {
            depth += quote ? 0 : (*at == '(') - (*at == ')');
            fak_text_add(&word, at, 1);
        } else {
            if (word.size)
                fak_json_push(words, fak_json("%s", word.bytes));
            fak_text_cut(&word, 0);
            if (!*at || *at == '\n')
                return words;
        }
    }
}

/* {flag: value}, with JSON in one spelling. */
static cJSON *flags_in(const cJSON *words)
{
    cJSON *flags = fak_json("{}");
    FAK_EACH (word, words) {
        FAK_AUTO_TEXT struct fak_text name = {0};
        fak_text_add(&name, word->valuestring, strcspn(word->valuestring, "="));
        fak_text_replace(&name, "_", "-");
        if (!fak_starts_with(name.bytes, "--"))
            continue;
        const char *value = flag_value(words, name.bytes);
        FAK_AUTO_JSON cJSON *json = fak_starts_with(value, "{") ? fak_json_from(value) : NULL;
        bool is_switch = fak_is_empty(value) || strstr(value, ":+--");
        FAK_AUTO char *spelled =
            json ? fak_json_compact(json) : fak_copy(is_switch ? "set" : value);
        fak_json_set(flags, name.bytes, fak_json("%s", spelled));
    }
    return flags;
}

static cJSON *settings_of(const cJSON *container, const char *script)
{
    FAK_AUTO_JSON cJSON *words = shell_words(fak_or(strstr(script, "vllm serve"), ""));
    cJSON *settings = flags_in(words);
    FAK_EACH (variable, fak_json_get(container, "env"))
        fak_json_set(settings, fak_json_words(variable, "name"),
                     fak_json("%s", fak_json_get(variable, "valueFrom")
                                        ? "(from Kubernetes)"
                                        : fak_json_words(variable, "value")));
    for (const char *at = script; (at = strstr(at, "export ")); at++) {
        FAK_AUTO_JSON cJSON *exported = shell_words(at);
        char *pair = cJSON_GetStringValue(fak_json_at(exported, 1)),
             *value = pair ? strchr(pair, '=') : NULL;
        if (value) {
            *value = '\0';
            fak_json_set(settings, pair, fak_json("%s", value + 1));
        }
    }
    return settings;
}

static cJSON *find_engine(const cJSON *node)
{
    FAK_AUTO_TEXT struct fak_text script = {0};
    for (const char *const *key = FAK_LIST("command", "args"); cJSON_IsObject(node) && *key; key++)
        FAK_EACH (word, fak_json_get(node, *key))
            fak_text_item(&script, " ", fak_starts_with(word->valuestring, "{") ? "'%s'" : "%s",
                          fak_or(word->valuestring, ""));
    if (strstr(fak_text_string(&script), "vllm serve"))
        return settings_of(node, fak_text_string(&script));
    FAK_EACH (child, node) {
        cJSON *found = find_engine(child);
        if (found)
            return found;
    }
    return NULL;
}

static void compare(cJSON *differences, const cJSON *plan, const char *role, const cJSON *theirs)
{
    const cJSON *node = fak_json_first(fak_json_get(plan, "nodes"));
    while (node->next && !fak_equal(fak_json_text(node, "role"), role))
        node = node->next;
    const cJSON *engine = fak_json_first(fak_json_get(node, "processes"));
    FAK_AUTO_JSON cJSON *ours = flags_in(fak_json_get(engine, "argv"));
    fak_json_merge(ours, fak_json_get(engine, "env"));
    FAK_AUTO_JSON cJSON *all = fak_json_clone(ours);
    fak_json_merge(all, theirs);
    FAK_EACH (item, all)
        if (!fak_equal(fak_json_text(ours, item->string), fak_json_text(theirs, item->string)))
            fak_json_push(differences, fak_json("{role: %s, name: %s, ours: %s, theirs: %s}", role,
                                                item->string, fak_json_text(ours, item->string),
                                                fak_json_text(theirs, item->string)));
}

/* False unless the name says a role, and the manifest starts an engine. */
static bool compare_named(cJSON *differences, const cJSON *plan, const char *name,
                          const cJSON *manifest)
{
    const char *role = strstr(name, "prefill")  ? "prefill"
                       : strstr(name, "decode") ? "decode"
                                                : NULL;
    FAK_AUTO_JSON cJSON *theirs = role ? find_engine(manifest) : NULL;
    if (theirs)
        compare(differences, plan, role, theirs);
    return theirs != NULL;
}

cJSON *reference_differences(const cJSON *plan, const cJSON *paths, char **error)
{
    FAK_AUTO_JSON cJSON *differences = fak_json("[]");
    FAK_EACH (path, paths) {
        AUTO_SOURCE struct source source;
        bool found = false;
        if (!source_read(&source, path->valuestring, error))
            return NULL;
        FAK_EACH (document, source.documents) {
            const cJSON *metadata = fak_json_get(document, "metadata"),
                        *roles = fak_json_get(fak_json_get(document, "spec"), "roles");
            FAK_EACH (role, roles) /* of a DisaggregatedSet */
                found |= compare_named(differences, plan, fak_json_words(role, "name"), role);
            if (!roles)
                found |= compare_named(
                    differences, plan,
                    fak_or(fak_json_text(fak_json_get(metadata, "labels"), "llm-d.ai/role"),
                           fak_json_words(metadata, "name")),
                    document);
        }
        if (!found)
            return FAK_FAIL_NULL(
                error, "%s:1: it has no prefill or decode manifest that runs `vllm serve`",
                source.path);
    }
    return FAK_TAKE(differences);
}
