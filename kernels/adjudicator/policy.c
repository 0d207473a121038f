#include "kernels/adjudicator/policy.h"

#include "kernels/adjudicator/arguments.h"

struct fak_policy {
    cJSON *document;
    const cJSON *allow, *allow_prefix, *deny;
    struct fak_argument_rules *arguments;
};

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

static bool check_key(const cJSON *member, char **error)
{
    const char *key = member->string;
    if (fak_is_one_of(key, FAK_LIST("allow", "allow_prefix", "self_modify_globs", "redact_fields")))
        return check_names(member, error);
    if (fak_equal(key, "arg_rules"))
        return cJSON_IsArray(member) || fak_fail(error, "\"arg_rules\" must be a list of rules");
    if (fak_equal(key, "deny"))
        return check_denials(member, error);
    if (fak_equal(key, "version"))
        return fak_equal(member->valuestring, "fak-policy/v1") ||
               fak_fail(error, "\"version\" must be \"fak-policy/v1\"");
    if (fak_equal(key, "posture"))
        return fak_equal(member->valuestring, "fail_closed") ||
               fak_fail(error, "only \"posture\": \"fail_closed\" is enforced; list the tools to "
                               "admit under \"allow\" or \"allow_prefix\"");
    return fak_fail(
        error,
        "the key \"%s\" would not be enforced; remove it (the keys are version, "
        "posture, allow, allow_prefix, deny, arg_rules, self_modify_globs and redact_fields)",
        key);
}

struct fak_policy *fak_policy_new(const cJSON *document, char **error)
{
    if (!cJSON_IsObject(document))
        return FAK_FAIL_NULL(error, "a policy is a JSON object, such as {\"allow\": [\"bash\"]}");
    FAK_EACH (member, document)
        if (!check_key(member, error))
            return NULL;
    if (!check_spaces(document, error))
        return NULL;
    struct fak_policy *policy = fak_alloc(1, sizeof *policy);
    policy->document = fak_json_clone(document);
    policy->allow = fak_json_get(policy->document, "allow");
    policy->allow_prefix = fak_json_get(policy->document, "allow_prefix");
    policy->deny = fak_json_get(policy->document, "deny");
    if ((policy->arguments = fak_argument_rules_new(policy->document, error)))
        return policy;
    fak_policy_free(policy);
    return NULL;
}

void fak_policy_free(struct fak_policy *policy)
{
    if (!policy)
        return;
    fak_argument_rules_free(policy->arguments);
    cJSON_Delete(policy->document);
    free(policy);
}

static const char *name_refusal(const struct fak_policy *policy, const char *tool)
{
    if (fak_json_text(policy->deny, tool))
        return fak_json_text(policy->deny, tool);
    FAK_EACH (prefix, policy->allow_prefix)
        if (fak_starts_with(tool, prefix->valuestring))
            return NULL;
    return fak_json_lists(policy->allow, tool) ? NULL : "DEFAULT_DENY";
}

bool fak_policy_forbids(const struct fak_policy *policy, const char *tool)
{
    return policy && fak_json_get(policy->deny, tool);
}

static struct fak_verdict verdict_of(const char *refusal)
{
    return (struct fak_verdict){refusal ? FAK_DENY : FAK_ALLOW,
                                refusal ? fak_reason_named(refusal) : NULL, "policy"};
}

struct fak_verdict fak_judge_name(const struct fak_policy *policy, const char *tool)
{
    return verdict_of(!*tool ? "MALFORMED" : policy ? name_refusal(policy, tool) : NULL);
}

struct fak_verdict fak_judge_call(const struct fak_policy *policy, const char *tool,
                                  const char *arguments, char **redacted)
{
    struct fak_verdict verdict = fak_judge_name(policy, tool);
    if (verdict.kind != FAK_ALLOW)
        return verdict;
    arguments = fak_or(arguments, "{}");
    struct fak_span object = fak_span_check(arguments, strlen(arguments), NULL);
    if (!fak_span_is_object(object))
        return verdict_of("MALFORMED");
    if (!policy)
        return verdict;
    verdict = verdict_of(fak_argument_refusal(policy->arguments, tool, object));
    if (verdict.kind == FAK_ALLOW &&
        (*redacted = fak_arguments_redacted(policy->arguments, object)))
        verdict.kind = FAK_TRANSFORM;
    return verdict;
}
