/* The way in: whether a call is answered here, refused, repaired or let through. */
#include "kernels/adjudicator/session.h"

#include <math.h>

const char *const fak_class_names[FAK_CLASS_COUNT] = {
    "vdso_pure", "vdso_static", "vdso_dedup", "deny", "quarantine", "grammar", "pass",
};

bool fak_is_write(const struct fak_tool_call *call)
{
    return call->destructive || fak_is_write_named(call->tool);
}

bool fak_is_cacheable(const struct fak_tool_call *call)
{
    return call->read_only && call->idempotent && cJSON_IsObject(call->arguments) &&
           !fak_is_write(call);
}

static bool passes_screen(const struct fak_session *session, const char *text)
{
    return !session->screen ||
           fak_screen_result(session->screen, text, strlen(text)).kind != FAK_QUARANTINE;
}

static bool could_leak(const struct fak_session *session, const struct fak_tool *tool,
                       const cJSON *arguments)
{
    return session->tainted && session->policy && !tool->is_closed &&
           (tool->is_sink || fak_has_destination(arguments));
}

/* Whether the tool would take the call as it stands, and answer as it usually does. */
static bool is_routine(const struct fak_tool *tool, const cJSON *arguments)
{
    return cJSON_IsObject(arguments) && !fak_lacking(tool->required, arguments) &&
           !fak_lacking(tool->expects, arguments) && !fak_is_triggered(tool->poison, arguments);
}

static bool has_fixed_answer(const struct fak_tool *tool, const cJSON *arguments)
{
    if (!tool->fixed || tool->sums || !is_routine(tool, arguments))
        return false;
    FAK_EACH (argument, arguments) {
        FAK_AUTO char *slot = fak_format("{%s}", argument->string);
        if (strstr(tool->fixed, slot))
            return false;
    }
    return true;
}

static bool answer_locally(struct fak_session *session, const struct fak_tool *tool,
                           const struct fak_tool_call *call, struct fak_ruling *ruling)
{
    bool cacheable = fak_is_cacheable(call);
    double sum;
    if (cacheable && tool->sums && is_routine(tool, call->arguments) &&
        fak_sum(tool->sums, call->arguments, &sum) && isfinite(sum)) {
        fak_text_cut(&session->answer, 0);
        fak_json_write(&session->answer, &(cJSON){.type = cJSON_Number, .valuedouble = sum});
        *ruling = (struct fak_ruling){FAK_CLASS_PURE, .answer = session->answer.bytes};
    } else if (has_fixed_answer(tool, call->arguments) && passes_screen(session, tool->fixed)) {
        *ruling = (struct fak_ruling){FAK_CLASS_STATIC, .answer = tool->fixed};
    } else {
        const struct fak_cached *hit =
            cacheable ? fak_cache_get(session->cache, call->tool, call->arguments, session->epoch)
                      : NULL;
        if (!hit)
            return false;
        *ruling =
            (struct fak_ruling){FAK_CLASS_DEDUP, .answer = hit->text, .is_stub = hit->is_stub};
    }
    ruling->verdict = (struct fak_verdict){FAK_ALLOW, NULL, "vdso"};
    return true;
}

static struct fak_ruling refuse(struct fak_session *session, struct fak_verdict verdict)
{
    session->counters.denies++;
    return (struct fak_ruling){FAK_CLASS_DENY, verdict, verdict.reason->name};
}

static struct fak_verdict denial(const char *reason, const char *by)
{
    return (struct fak_verdict){FAK_DENY, fak_reason_named(reason), by};
}

/* The name is judged before anything in the arguments, so nothing in them can excuse it. */
struct fak_ruling fak_session_judge(struct fak_session *session, const struct fak_tool_call *call)
{
    const struct fak_tool *tool = session->tools;
    while (tool->name && !fak_equal(tool->name, call->tool))
        tool++;
    session->counters.submits++;
    struct fak_ruling ruling = {FAK_CLASS_PASS, fak_judge_name(session->policy, call->tool)};
    bool forbidden =
        ruling.verdict.kind == FAK_DENY && fak_policy_forbids(session->policy, call->tool);
    if (session->cache && !forbidden && answer_locally(session, tool, call, &ruling)) {
        session->counters.vdso_hits++;
        return ruling;
    }
    if (ruling.verdict.kind == FAK_DENY)
        return refuse(session, ruling.verdict);
    if (!cJSON_IsObject(call->arguments))
        return refuse(session, denial("MALFORMED", "grammar"));
    if (could_leak(session, tool, call->arguments))
        return refuse(session, denial("TRUST_VIOLATION", "taint"));
    if (!fak_lacking(tool->expects, call->arguments))
        return ruling;
    FAK_AUTO_JSON cJSON *repaired = fak_repair(tool, call->arguments);
    if (!repaired)
        return refuse(session, denial("MALFORMED", "grammar"));
    if (could_leak(session, tool, repaired))
        return refuse(session, denial("TRUST_VIOLATION", "taint"));
    session->counters.transforms++;
    return (struct fak_ruling){
        FAK_CLASS_GRAMMAR, {FAK_TRANSFORM, NULL, "grammar"}, .repaired = FAK_TAKE(repaired)};
}

void fak_session_end(struct fak_session *session)
{
    fak_text_free(&session->answer);
    if (session->cache)
        fak_cache_clear(session->cache);
}
