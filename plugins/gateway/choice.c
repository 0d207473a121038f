/* Judges the calls that one choice of a reply proposes, streamed or not. */
#include "fakrun/digest.h"
#include "plugins/gateway/gateway.h"

bool proposal_add(struct proposal *proposal, struct fak_span message, bool whole)
{
    proposal->has_text |= fak_span_get(message, "content").size > strlen("\"\"");
    FAK_AUTO_JSON cJSON *calls = fak_span_parse(fak_span_get(message, "tool_calls"));
    fak_calls_add(&proposal->calls, calls, whole);
    return fak_json_first(calls) != NULL;
}

static bool admit(struct verdicts *verdicts, const struct fak_call *call, struct fak_text *notice)
{
    const char *tool = fak_text_string(&call->name), *arguments = fak_text_string(&call->arguments);
    struct fak_verdict verdict =
        fak_judge_call(verdicts->policy, tool, call->is_custom ? "" : arguments);
    FAK_AUTO char *digest = fak_format("sha256:%s", fak_digest(arguments, strlen(arguments)).hex);
    fak_json_push(
        verdicts->adjudications,
        fak_json("{tool_call_id: %s, tool: %s, args_digest: %s, admitted: %i, verdict: %p}",
                 call->id, tool, digest, verdict.kind == FAK_ALLOW, fak_verdict_json(verdict)));
    if (verdict.kind != FAK_ALLOW)
        fak_text_item(notice, "; ", "%s: DENY (%s/%s)", tool, verdict.reason->name,
                      verdict.reason->disposition);
    return verdict.kind == FAK_ALLOW;
}

/* The admitted calls as JSON text, or NULL. An unstreamed message's keep their own bytes. */
static char *survivors_of(const struct fak_calls *calls, struct fak_span originals,
                          struct verdicts *verdicts, struct fak_text *notice)
{
    FAK_AUTO_TEXT struct fak_text list = {0};
    struct fak_cursor original = {0};
    size_t admitted = 0;
    for (size_t i = 0; i < calls->count; i++) {
        bool has_original = fak_span_next(originals, &original);
        if (!admit(verdicts, &calls->items[i], notice))
            continue;
        FAK_AUTO_JSON cJSON *delta = fak_call_delta(&calls->items[i], admitted);
        fak_text_put(&list, admitted++ ? "," : "");
        if (has_original)
            fak_text_add(&list, original.value.at, original.value.size);
        else
            fak_json_write(&list, delta);
    }
    return admitted ? fak_format("[%s]", list.bytes) : NULL;
}

bool proposal_settle(struct proposal *proposal, struct verdicts *verdicts, struct fak_text *choice,
                     const char *part)
{
    if (!proposal->calls.count)
        return false;
    struct fak_span old = fak_span_get(fak_span_of(choice), part);
    FAK_AUTO_TEXT struct fak_text notice = {0};
    FAK_AUTO_TEXT struct fak_text message = {0};
    FAK_AUTO char *survivors =
        survivors_of(&proposal->calls, fak_span_get(old, "tool_calls"), verdicts, &notice);
    fak_calls_free(&proposal->calls);
    fak_span_write_with(&message, old, "tool_calls", survivors);
    if (!survivors && !proposal->has_text) {
        FAK_AUTO char *words = fak_format("The gateway refused every tool call. %s", notice.bytes);
        FAK_AUTO_TEXT struct fak_text quoted = {0};
        fak_json_write_string(&quoted, words, strlen(words));
        fak_span_set(&message, "content", quoted.bytes);
    }
    fak_span_set(choice, part, message.bytes);
    if (!survivors &&
        fak_span_equals(fak_span_get(fak_span_of(choice), "finish_reason"), "tool_calls"))
        fak_span_set(choice, "finish_reason", "\"stop\"");
    return notice.size > 0;
}

static cJSON *take_if_any(cJSON **list)
{
    if (!fak_json_first(*list))
        return NULL;
    cJSON *taken = *list;
    *list = fak_json("[]");
    return taken;
}

bool verdicts_attach(struct verdicts *verdicts, struct fak_text *object)
{
    FAK_AUTO_JSON cJSON *fak =
        fak_json("{adjudications?: %p, result_admissions?: %p}",
                 take_if_any(&verdicts->adjudications), take_if_any(&verdicts->admissions));
    if (!fak->child)
        return false;
    FAK_AUTO char *text = fak_json_compact(fak);
    fak_span_set(object, "fak", text);
    return true;
}
