#include "kernels/adjudicator/keys.h"

#include "kernels/adjudicator/flows.h"
#include "kernels/adjudicator/verdict.h"

#define POLICY_VERSION "fak-policy/v1"

bool fak_check_spelling(const cJSON *object, const char *const *known, char **error)
{
    FAK_EACH (member, cJSON_IsObject(object) ? object : NULL) {
        if (fak_is_one_of(member->string, known))
            continue;
        struct fak_guess guess = {.typed = member->string};
        for (const char *const *key = known; *key; key++)
            fak_guess_consider(&guess, *key);
        FAK_AUTO char *advice = fak_guess_advice(&guess, "");
        return fak_fail(error, "there is no key \"%s\"; %s", member->string, advice);
    }
    return true;
}

/* A name with a stray space would match nothing, and so quietly switch its rule off. */
static bool check_spaces(const cJSON *value, char **error)
{
    for (const char *const *text = FAK_LIST(fak_or(value->string, "-"), value->valuestring); *text;
         text++)
        if (**text == ' ' || fak_ends_with(*text, " ") || strpbrk(*text, "\t\r\n") ||
            strstr(*text, "\xC2\xA0"))
            return fak_fail(error, "\"%s\" has stray or unusual white space; remove it", *text);
    const char *const *patterns = FAK_LIST("deny_regex", "allow_glob", "self_modify_globs");
    FAK_EACH (item, value)
        if (!fak_is_one_of(item->string, patterns) && !check_spaces(item, error))
            return false;
    return true;
}

static bool check_version(const cJSON *version, char **error)
{
    return fak_equal(version->valuestring, POLICY_VERSION) ||
           fak_starts_with(version->valuestring, POLICY_VERSION ".") ||
           fak_fail(error, "\"version\" must be \"" POLICY_VERSION "\"");
}

static bool check_posture(const cJSON *posture, char **error)
{
    return fak_is_one_of(posture->valuestring, FAK_LIST("fail_closed", "admit_and_log")) ||
           fak_fail(error, "\"posture\" must be \"fail_closed\" or \"admit_and_log\"");
}

static bool check_names(const cJSON *list, char **error)
{
    bool names = cJSON_IsArray(list);
    FAK_EACH (item, list)
        names &= !fak_is_empty(item->valuestring);
    return names ||
           fak_fail(error, "\"%s\" must be a list of names, such as [\"bash\"]", list->string);
}

static bool check_denials(const cJSON *deny, char **error)
{
    if (!cJSON_IsObject(deny))
        return fak_fail(error, "\"deny\" must map names to reasons: {\"rm\": \"POLICY_BLOCK\"}");
    FAK_EACH (denial, deny) {
        if (fak_reason_named(denial->valuestring))
            continue;
        struct fak_guess guess = {.typed = fak_or(denial->valuestring, "")};
        for (const struct fak_reason *reason = fak_reasons; reason->name; reason++)
            fak_guess_consider(&guess, reason->name);
        FAK_AUTO char *advice = fak_guess_advice(&guess, "");
        return fak_fail(error, "deny.%s has no known reason; %s", denial->string, advice);
    }
    return true;
}

static bool check_rules(const cJSON *rules, char **error)
{
    return cJSON_IsArray(rules) || fak_fail(error, "\"%s\" must be a list of rules", rules->string);
}

static bool check_sources(const cJSON *sources, char **error)
{
    if (!cJSON_IsObject(sources) || cJSON_GetObjectItemCaseSensitive(sources, ""))
        return fak_fail(error, "\"sources\" must map names to trust: {\"fetch\": \"untrusted\"}");
    FAK_EACH (source, sources)
        if (!fak_is_source_name(source->valuestring))
            return fak_fail(error, "sources.%s must be \"trusted_local\" or \"untrusted\"",
                            source->string);
    return true;
}

static bool check_authorization(const cJSON *rule, char **error)
{
    if (!fak_check_spelling(rule, FAK_LIST("tool", "sink"), error))
        return false;
    if (fak_is_empty(fak_json_text(rule, "tool")))
        return fak_fail(error, "write it like {\"tool\": \"send_email\", \"sink\": \"EGRESS\"}");
    return fak_is_sink_name(fak_json_text(rule, "sink")) ||
           fak_fail(error, "its \"sink\" must be EGRESS, EXEC or DESTRUCTIVE");
}

static bool check_authorizations(const cJSON *rules, char **error)
{
    size_t index = 0;
    if (!check_rules(rules, error))
        return false;
    FAK_EACH (rule, rules) {
        FAK_AUTO char *problem = NULL;
        if (!check_authorization(rule, &problem))
            return fak_fail(error, "authorize[%zu]: %s", index, problem);
        index++;
    }
    return true;
}

static const struct key {
    const char *name;
    bool (*check)(const cJSON *member, char **error); /* NULL if it is not enforced */
    const char *meaning;                              /* of one that is not */
    const char *members[8];                           /* of its object, or of each in its list */
} keys[] = {
    {"version", check_version},
    {"posture", check_posture},
    {"allow", check_names},
    {"allow_prefix", check_names},
    {"deny", check_denials},
    {"arg_rules", check_rules},
    {"self_modify_globs", check_names},
    {"redact_fields", check_names},
    {"sources", check_sources},
    {"safe_sinks", check_names},
    {"authorize", check_authorizations},
    {"rate_limit", NULL, "a quota of calls", {"max_calls", "max_cost", "key", "retry_after_ms"}},
    {"egress", NULL, "the hosts that may be fetched", {"deny_hosts", "research_allow_hosts"}},
    {"secret_posture", NULL, "what a secret in a result causes"},
    {"secret_patterns", NULL, "more shapes of secret"},
    {"lint_writes", NULL, "refusing a write that doesn't parse"},
    {"advisory_reasons", NULL, "refusals that only warn"},
    {"isolation", NULL, "the sandbox that a tool runs in", {"backends", "trust"}},
    {"tool_runtime",
     NULL,
     "how long a tool may run",
     {"tool", "deadline_ms", "heartbeat_every_ms"}},
    {"inherited_capabilities",
     NULL,
     "what a child process inherits",
     {"tool", "env", "secret_refs", "cwd", "writable_paths", "persistence_paths", "egress_refs"}},
};

bool fak_policy_check(const cJSON *document, char **error)
{
    const char *names[FAK_COUNT(keys) + 1] = {0};
    for (size_t i = 0; i < FAK_COUNT(keys); i++)
        names[i] = keys[i].name;
    if (!cJSON_IsObject(document))
        return fak_fail(error, "a policy is a JSON object, such as {\"allow\": [\"bash\"]}");
    if (!fak_check_spelling(document, names, error))
        return false;
    for (const struct key *key = keys; key < keys + FAK_COUNT(keys); key++) {
        const cJSON *member = cJSON_GetObjectItemCaseSensitive(document, key->name);
        if (member && !key->check)
            return fak_fail(error, "the key \"%s\" would not be enforced; remove it", key->name);
        if (member && !key->check(member, error))
            return false;
    }
    return check_spaces(document, error);
}

static bool check_members(const struct key *key, const cJSON *value, char **error)
{
    FAK_AUTO char *problem = NULL;
    bool sound = !*key->members || fak_check_spelling(value, key->members, &problem);
    FAK_EACH (item, *key->members && cJSON_IsArray(value) ? value : NULL)
        sound = sound && fak_check_spelling(item, key->members, &problem);
    return sound || fak_fail(error, "%s: %s", key->name, problem);
}

static void set_advisory_aside(cJSON *rules, cJSON *unenforced)
{
    size_t index = 0;
    for (cJSON *rule = cJSON_IsArray(rules) ? rules->child : NULL; rule; rule = rule->next) {
        FAK_AUTO char *place = fak_format("arg_rules[%zu].advisory", index++);
        const cJSON *advisory = fak_json_get(rule, "advisory");
        if (advisory && !cJSON_IsFalse(advisory))
            cJSON_AddStringToObject(unenforced, place, "a rule that only warns; here it refuses");
        if (cJSON_IsObject(rule))
            fak_json_remove(rule, "advisory");
    }
}

cJSON *fak_policy_set_aside(cJSON *document, char **error)
{
    FAK_AUTO_JSON cJSON *unenforced = fak_json("{}");
    for (const struct key *key = keys; key < keys + FAK_COUNT(keys); key++) {
        const cJSON *member = cJSON_GetObjectItemCaseSensitive(document, key->name);
        if (!member || key->check)
            continue;
        if (!check_members(key, member, error))
            return NULL;
        cJSON_AddStringToObject(unenforced, key->name, key->meaning);
        fak_json_remove(document, key->name);
    }
    set_advisory_aside(cJSON_GetObjectItemCaseSensitive(document, "arg_rules"), unenforced);
    return FAK_TAKE(unenforced);
}
