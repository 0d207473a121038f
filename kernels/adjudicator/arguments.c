#include "kernels/adjudicator/arguments.h"

#include <fnmatch.h>
#include <hs.h>

#include "kernels/adjudicator/keys.h"
#include "kernels/adjudicator/verdict.h"

struct rule {
    const cJSON *keys;
    hs_database_t *denied;
};

struct fak_argument_rules {
    struct rule *rules;
    size_t count;
    hs_scratch_t *scratch;
    const cJSON *protected_paths, *redacted_fields;
};

static bool check_rule(const cJSON *keys, char **error)
{
    size_t tests = 0;
    if (!fak_check_spelling(
            keys,
            FAK_LIST("tool", "arg", "reason", "deny_regex", "allow_glob", "max_bytes", "advisory"),
            error))
        return false;
    if (!fak_json_text(keys, "tool") || !fak_json_text(keys, "arg"))
        return fak_fail(error, "give it a \"tool\" and an \"arg\"");
    FAK_EACH (member, keys) {
        const char *key = member->string;
        bool is_size = fak_equal(key, "max_bytes"),
             is_test = is_size || fak_equal(key, "deny_regex") || fak_equal(key, "allow_glob");
        if (fak_equal(key, "advisory"))
            return fak_fail(error, "the key \"%s\" would not be enforced; remove it", key);
        if (is_size ? fak_json_integer(keys, key, -1) < 0 : fak_is_empty(member->valuestring))
            return fak_fail(error, "\"%s\" must be %s", key, is_size ? "a whole number" : "text");
        if (fak_equal(key, "reason") && !fak_reason_named(member->valuestring))
            return fak_fail(error, "its reason is unknown; write one such as POLICY_BLOCK");
        tests += is_test;
    }
    return tests == 1 || fak_fail(error, "give it one of deny_regex, allow_glob and max_bytes");
}

static bool compile(struct fak_argument_rules *rules, struct rule *rule, char **error)
{
    const char *pattern = fak_json_text(rule->keys, "deny_regex");
    hs_compile_error_t *problem = NULL;
    if (!pattern || (hs_compile(pattern, HS_FLAG_UTF8 | HS_FLAG_ALLOWEMPTY | HS_FLAG_SINGLEMATCH,
                                HS_MODE_BLOCK, NULL, &rule->denied, &problem) == HS_SUCCESS &&
                     hs_alloc_scratch(rule->denied, &rules->scratch) == HS_SUCCESS))
        return true;
    fak_fail(error, "deny_regex can't be compiled: %s",
             problem ? problem->message : "out of memory");
    hs_free_compile_error(problem);
    return false;
}

struct fak_argument_rules *fak_argument_rules_new(const cJSON *policy, char **error)
{
    struct fak_argument_rules *rules = fak_alloc(1, sizeof *rules);
    rules->protected_paths = fak_json_get(policy, "self_modify_globs");
    rules->redacted_fields = fak_json_get(policy, "redact_fields");
    FAK_EACH (keys, fak_json_get(policy, "arg_rules")) {
        FAK_AUTO char *problem = NULL;
        struct rule *rule = FAK_PUSH(rules->rules, rules->count);
        rule->keys = keys;
        if (check_rule(keys, &problem) && compile(rules, rule, &problem))
            continue;
        fak_fail(error, "arg_rules[%zu]: %s", rules->count - 1, problem);
        fak_argument_rules_free(rules);
        return NULL;
    }
    return rules;
}

void fak_argument_rules_free(struct fak_argument_rules *rules)
{
    if (!rules)
        return;
    for (size_t i = 0; i < rules->count; i++)
        hs_free_database(rules->rules[i].denied);
    hs_free_scratch(rules->scratch);
    free(rules->rules);
    free(rules);
}

/* A list reads as its items with spaces between, as a command does. NULs, which a shell drops, go.
 */
static void spell(struct fak_span value, struct fak_text *out)
{
    struct fak_cursor item = {0};
    while (fak_span_next(value, &item))
        spell(item.value, out);
    if (!value.at || fak_span_is_array(value) || fak_span_is_object(value))
        return;
    FAK_AUTO_TEXT struct fak_text text = {0};
    if (fak_span_is_string(value))
        fak_span_decode(value, &text);
    else
        fak_text_add(&text, value.at, value.size);
    fak_text_put(out, out->size ? " " : "");
    for (size_t at = 0; at < text.size; at += strlen(text.bytes + at) + 1)
        fak_text_put(out, text.bytes + at);
}

static bool has_dot_dot(const char *path)
{
    FAK_AUTO char *enclosed = fak_format("/%s/", path);
    return strstr(enclosed, "/../") != NULL;
}

static bool fits_glob(struct fak_span value, const char *glob)
{
    struct fak_cursor item = {0};
    while (fak_span_next(value, &item))
        if (!fits_glob(item.value, glob))
            return false;
    FAK_AUTO_TEXT struct fak_text text = {0};
    fak_span_decode(value, &text);
    const char *path = fak_text_string(&text);
    return item.value.at ||
           (fak_span_is_string(value) && strlen(path) == text.size && !has_dot_dot(path) &&
            fnmatch(glob, path, strstr(glob, "**") ? 0 : FNM_PATHNAME) == 0);
}

static int stop_at_match(unsigned id, unsigned long long from, unsigned long long to,
                         unsigned flags, void *context)
{
    return 1;
}

static bool breaks(const struct fak_argument_rules *rules, const struct rule *rule,
                   struct fak_span value)
{
    if (fak_json_get(rule->keys, "allow_glob"))
        return !fits_glob(value, fak_json_words(rule->keys, "allow_glob"));
    FAK_AUTO_TEXT struct fak_text text = {0};
    spell(value, &text);
    if (!rule->denied)
        return (int64_t)text.size > fak_json_integer(rule->keys, "max_bytes", 0);
    return value.at && hs_scan(rule->denied, fak_text_string(&text), (unsigned)text.size, 0,
                               rules->scratch, stop_at_match, NULL) != HS_SUCCESS;
}

static void fold_parents(struct fak_text *text)
{
    size_t size = 0;
    for (size_t at = 0; at < text->size; at++) {
        if (!fak_starts_with(text->bytes + at, "/../")) {
            text->bytes[size++] = text->bytes[at];
            continue;
        }
        while (size && !strchr("/ ", text->bytes[size - 1]))
            size--;
        bool follows_slash = size && text->bytes[size - 1] == '/';
        size -= follows_slash;
        at += strlen("/..") - follows_slash;
    }
    fak_text_cut(text, size);
}

static bool matches_any(const cJSON *fragments, const char *text)
{
    FAK_EACH (fragment, fragments) {
        FAK_AUTO char *glob = fak_format("*%s*", fragment->valuestring);
        if (strstr(text, fragment->valuestring) || fnmatch(glob, text, 0) == 0)
            return true;
    }
    return false;
}

static bool names_protected_path(const cJSON *fragments, struct fak_span arguments)
{
    FAK_AUTO_TEXT struct fak_text text = {0};
    spell(arguments, &text);
    for (size_t before = SIZE_MAX; text.size < before;) {
        before = text.size;
        fak_text_replace(&text, "/./", "/");
        fak_text_replace(&text, "//", "/");
    }
    if (matches_any(fragments, fak_text_string(&text)))
        return true;
    fold_parents(&text);
    return matches_any(fragments, fak_text_string(&text));
}

const char *fak_argument_refusal(const struct fak_argument_rules *rules, const char *tool,
                                 struct fak_span arguments)
{
    if (rules->protected_paths && names_protected_path(rules->protected_paths, arguments))
        return "SELF_MODIFY";
    for (size_t i = 0; i < rules->count; i++) {
        const cJSON *keys = rules->rules[i].keys;
        struct fak_span value = fak_span_get(arguments, fak_json_words(keys, "arg"));
        if (!value.at && !fak_json_get(keys, "allow_glob"))
            value = fak_span_get(arguments, "input"); /* a custom tool's, which has no other */
        if (strcasecmp(fak_json_words(keys, "tool"), tool) == 0 &&
            breaks(rules, &rules->rules[i], value))
            return fak_or(fak_json_text(keys, "reason"), "POLICY_BLOCK");
    }
    return NULL;
}

static bool is_listed(const cJSON *names, struct fak_span key)
{
    FAK_EACH (name, names)
        if (fak_span_equals(key, name->valuestring))
            return true;
    return false;
}

/* Returns how far the arguments have been copied. */
static const char *redact(const cJSON *fields, struct fak_span value, const char *copied,
                          struct fak_text *out)
{
    struct fak_cursor member = {0};
    while (fak_span_next(value, &member)) {
        if (!is_listed(fields, member.key)) {
            copied = redact(fields, member.value, copied, out);
            continue;
        }
        fak_text_add(out, copied, (size_t)(member.value.at - copied));
        fak_text_put(out, "\"[REDACTED]\"");
        copied = member.value.at + member.value.size;
    }
    return copied;
}

char *fak_arguments_redacted(const struct fak_argument_rules *rules, struct fak_span arguments)
{
    struct fak_text out = {0};
    const char *copied = rules->redacted_fields
                             ? redact(rules->redacted_fields, arguments, arguments.at, &out)
                             : NULL;
    if (!out.size)
        return NULL;
    fak_text_add(&out, copied, (size_t)(arguments.at + arguments.size - copied));
    return fak_text_take(&out);
}
