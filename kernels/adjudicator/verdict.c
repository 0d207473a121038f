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

static void put_member(struct fak_text *out, const char *opening, const char *word)
{
    if (!word)
        return;
    fak_text_put(out, opening);
    fak_text_put(out, word);
    fak_text_put(out, "\"");
}

void fak_verdict_write(struct fak_text *out, struct fak_verdict verdict)
{
    static const char *const kinds[] = {[FAK_ALLOW] = "ALLOW",
                                        [FAK_DENY] = "DENY",
                                        [FAK_QUARANTINE] = "QUARANTINE",
                                        [FAK_TRANSFORM] = "TRANSFORM"};
    put_member(out, "{\"kind\":\"", kinds[verdict.kind]);
    put_member(out, ",\"reason\":\"", verdict.reason ? verdict.reason->name : NULL);
    put_member(out, ",\"by\":\"", verdict.by);
    put_member(out, ",\"disposition\":\"", verdict.reason ? verdict.reason->disposition : NULL);
    if (verdict.would_deny) {
        put_member(out, ",\"posture\":\"", "admit_and_log");
        put_member(out, ",\"would_deny\":\"", verdict.would_deny->name);
    }
    fak_text_put(out, "}");
}

cJSON *fak_verdict_json(struct fak_verdict verdict)
{
    FAK_AUTO_TEXT struct fak_text text = {0};
    fak_verdict_write(&text, verdict);
    return fak_json_from(text.bytes);
}
