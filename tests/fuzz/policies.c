/* The input is a policy, a line break, and a call's arguments. A policy is refused with a reason,
 * or else each of its keys is enforced or listed, its denials hold, taint only adds refusals, and
 * its redactions leave JSON that needs no more. */
#include "fakrun/span.h"
#include "kernels/adjudicator/keys.h"
#include "kernels/adjudicator/policy.h"
#include "tests/fuzz/fuzz.h"

static enum fak_kind judge(const struct fak_policy *policy, const char *tool, const char *arguments,
                           bool tainted)
{
    FAK_AUTO char *redacted = NULL;
    FAK_AUTO char *again = NULL;
    struct fak_verdict verdict = fak_judge_call(policy, tool, arguments, tainted, &redacted);
    HOLDS(verdict.kind == FAK_DENY ? verdict.reason != NULL : !fak_policy_forbids(policy, tool));
    HOLDS((verdict.kind == FAK_TRANSFORM) == !!redacted);
    HOLDS(!verdict.would_deny || (verdict.kind != FAK_DENY && fak_equal(tool, "get_page")));
    if (!redacted)
        return verdict.kind;
    HOLDS(fak_span_is_object(fak_span_check(redacted, strlen(redacted), NULL)));
    fak_judge_call(policy, tool, redacted, tainted, &again);
    HOLDS(!again || fak_equal(again, redacted));
    return verdict.kind;
}

static void try_tool(const struct fak_policy *policy, const char *tool, const char *arguments)
{
    enum fak_kind clean = judge(policy, tool, arguments, false),
                  tainted = judge(policy, tool, arguments, true);
    HOLDS(tainted == clean || tainted == FAK_DENY);
    HOLDS(!fak_policy_distrusts(policy, tool) || fak_policy_distrusts(policy, NULL));
}

int LLVMFuzzerTestOneInput(const char *bytes, size_t size)
{
    FAK_AUTO char *text = fak_copy_bytes(bytes, size);
    FAK_AUTO char *error = NULL;
    char *arguments = text;
    FAK_AUTO_JSON cJSON *written = fak_json_from(strsep(&arguments, "\n"));
    FAK_AUTO_JSON cJSON *document = fak_json_clone(written);
    FAK_AUTO_JSON cJSON *unenforced = fak_policy_set_aside(document, &error);
    struct fak_policy *policy = unenforced ? fak_policy_new(document, &error) : NULL;
    HOLDS(!policy != !error);
    FAK_EACH (key, policy ? written : NULL)
        HOLDS(!fak_json_get(document, key->string) != !fak_json_get(unenforced, key->string));
    for (const char *const *tool = FAK_LIST("bash", "edit", "rm", "send", "drop", "get_page");
         policy && *tool; tool++)
        try_tool(policy, *tool, arguments);
    fak_policy_free(policy);
    return 0;
}
