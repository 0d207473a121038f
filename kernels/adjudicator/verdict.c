#include "kernels/adjudicator/verdict.h"

const struct fak_reason fak_reasons[] = {
    {"DEFAULT_DENY", "TERMINAL"},
    {"POLICY_BLOCK", "TERMINAL"},
    {"SECRET_EXFIL", "TERMINAL"},
    {"UNWITNESSED", "TERMINAL"},
    {"OVERSIZE", "TERMINAL"},
    {"UNKNOWN_TOOL", "TERMINAL"},
    {"MALFORMED", "RETRYABLE"},
    {"MISROUTE", "RETRYABLE"},
    {"RATE_LIMITED", "WAIT"},
    {"LEASE_HELD", "WAIT"},
    {"SELF_MODIFY", "ESCALATE"},
    {"TRUST_VIOLATION", "ESCALATE"},
    {0},
};

const struct fak_reason *fak_reason_named(const char *name)
{
    for (const struct fak_reason *reason = fak_reasons; reason->name; reason++)
        if (fak_equal(reason->name, name))
            return reason;
    return NULL;
}

cJSON *fak_verdict_json(struct fak_verdict verdict)
{
    static const char *const kinds[] = {[FAK_ALLOW] = "ALLOW",
                                        [FAK_DENY] = "DENY",
                                        [FAK_QUARANTINE] = "QUARANTINE",
                                        [FAK_TRANSFORM] = "TRANSFORM"};
    const struct fak_reason *reason = verdict.reason;
    return fak_json("{kind: %s, reason?: %s, by: %s, disposition?: %s}", kinds[verdict.kind],
                    reason ? reason->name : NULL, verdict.by, reason ? reason->disposition : NULL);
}
