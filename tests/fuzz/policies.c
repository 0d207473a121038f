/* The input is a policy, a line break, and a call's arguments. A policy is refused with a reason,
 * or else its denials hold and its redactions leave JSON that needs no more. */
#include "fakrun/span.h"
#include "kernels/adjudicator/policy.h"
#include "tests/fuzz/fuzz.h"

static void judge(const struct fak_policy *policy, const char *tool, const char *arguments)
{
    FAK_AUTO char *redacted = NULL;
    FAK_AUTO char *again = NULL;
    struct fak_verdict verdict = fak_judge_call(policy, tool, arguments, &redacted);
    HOLDS(verdict.kind == FAK_DENY ? verdict.reason != NULL : !fak_policy_forbids(policy, tool));
    HOLDS((verdict.kind == FAK_TRANSFORM) == !!redacted);
    if (!redacted)
        return;
    HOLDS(fak_span_is_object(fak_span_check(redacted, strlen(redacted), NULL)));
    fak_judge_call(policy, tool, redacted, &again);
    HOLDS(!again || fak_equal(again, redacted));
}

int LLVMFuzzerTestOneInput(const char *bytes, size_t size)
{
    FAK_AUTO char *text = fak_copy_bytes(bytes, size);
    FAK_AUTO char *error = NULL;
    char *arguments = text;
    FAK_AUTO_JSON cJSON *document = fak_json_from(strsep(&arguments, "\n"));
    struct fak_policy *policy = fak_policy_new(document, &error);
    HOLDS(!policy != !error);
    for (const char *const *tool = FAK_LIST("bash", "edit", "rm"); policy && *tool; tool++)
        judge(policy, *tool, arguments);
    fak_policy_free(policy);
    return 0;
}
