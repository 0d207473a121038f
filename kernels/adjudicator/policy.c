#include "kernels/adjudicator/policy.h"

#include "kernels/adjudicator/arguments.h"
#include "kernels/adjudicator/flows.h"
#include "kernels/adjudicator/keys.h"
#include "kernels/adjudicator/tools.h"

struct fak_policy {
    cJSON *document;
    const cJSON *allow, *allow_prefix, *deny;
    struct fak_argument_rules *arguments;
    struct fak_flows flows;
    bool admits_reads;
};

struct fak_policy *fak_policy_new(const cJSON *document, char **error)
{
    if (!fak_policy_check(document, error))
        return NULL;
    struct fak_policy *policy = fak_alloc(1, sizeof *policy);
    policy->document = fak_json_clone(document);
    policy->allow = fak_json_get(policy->document, "allow");
    policy->allow_prefix = fak_json_get(policy->document, "allow_prefix");
    policy->deny = fak_json_get(policy->document, "deny");
    policy->flows = (struct fak_flows){fak_json_get(policy->document, "sources"),
                                       fak_json_get(policy->document, "safe_sinks"),
                                       fak_json_get(policy->document, "authorize")};
    policy->admits_reads = fak_equal(fak_json_text(document, "posture"), "admit_and_log");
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

static bool looks_like_a_read(const char *tool)
{
    if (fak_name_holds(tool, FAK_LIST("write", "edit", "delete", "patch", "put", "exec", "run",
                                      "modify", "create")))
        return false;
    for (const char *const *prefix =
             FAK_LIST("read_", "get_", "search_", "list_", "lookup_", "find_", "calc");
         *prefix; prefix++)
        if (strncasecmp(tool, *prefix, strlen(*prefix)) == 0)
            return true;
    return false;
}

struct fak_verdict fak_judge_name(const struct fak_policy *policy, const char *tool)
{
    if (!*tool || !policy)
        return verdict_of(*tool ? NULL : "MALFORMED");
    struct fak_verdict verdict = verdict_of(name_refusal(policy, tool));
    if (verdict.kind == FAK_DENY && policy->admits_reads && !fak_policy_forbids(policy, tool) &&
        looks_like_a_read(tool))
        return (struct fak_verdict){FAK_ALLOW, NULL, verdict.by, .would_deny = verdict.reason};
    return verdict;
}

bool fak_policy_distrusts(const struct fak_policy *policy, const char *tool)
{
    return policy && fak_flows_are_tracked(&policy->flows) &&
           !fak_flows_trust(&policy->flows, tool);
}

struct fak_verdict fak_judge_call(const struct fak_policy *policy, const char *tool,
                                  const char *arguments, bool tainted, char **redacted)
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
    const char *refusal = fak_argument_refusal(policy->arguments, tool, object);
    if (refusal)
        return verdict_of(refusal);
    if (tainted && !fak_flows_permit(&policy->flows, tool, object))
        return (struct fak_verdict){FAK_DENY, fak_reason_named("TRUST_VIOLATION"), "taint"};
    if ((*redacted = fak_arguments_redacted(policy->arguments, object)))
        verdict.kind = FAK_TRANSFORM;
    return verdict;
}
