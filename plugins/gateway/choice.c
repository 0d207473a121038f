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

/* A custom tool's free text is judged as the argument "input". */
static struct fak_verdict judge(const struct verdicts *verdicts, struct fak_call *call)
{
    const char *arguments = fak_text_string(&call->arguments);
    FAK_AUTO_JSON cJSON *wrapped = call->is_custom ? fak_json("{input: %s}", arguments) : NULL;
    FAK_AUTO char *custom = wrapped ? fak_json_compact(wrapped) : NULL;
    FAK_AUTO char *redacted = NULL;
    struct fak_verdict verdict =
        fak_judge_call(verdicts->gateway->policy, fak_text_string(&call->name),
                       fak_or(custom, arguments), verdicts->tainted, &redacted);
    if (redacted) {
        fak_text_cut(&call->arguments, 0);
        fak_text_put(&call->arguments, custom ? "[REDACTED]" : redacted);
    }
    return verdict;
}

static enum fak_kind admit(struct verdicts *verdicts, struct fak_call *call,
                           struct fak_text *notice)
{
    const char *tool = fak_text_string(&call->name);
    FAK_AUTO char *digest = fak_format(
        "sha256:%s", fak_digest(fak_text_string(&call->arguments), call->arguments.size).hex);
    struct fak_verdict verdict = judge(verdicts, call);
    FAK_AUTO_JSON cJSON *entry =
        fak_json("{tool_call_id: %s, tool: %s, args_digest: %s, admitted: %i, verdict: %p}",
                 call->id, tool, digest, verdict.kind != FAK_DENY, fak_verdict_json(verdict));
    /* The reason's label is the operator's log of what admit_and_log let through. */
    meters_count(&verdicts->gateway->meters, "adjudicate",
                 verdict.would_deny ? (struct fak_verdict){verdict.kind, verdict.would_deny}
                                    : verdict);
    fak_text_put(&verdicts->adjudications, verdicts->adjudications.size ? "," : "");
    fak_json_write(&verdicts->adjudications, entry);
    if (verdict.kind == FAK_DENY)
        fak_text_item(notice, "; ", "%s: DENY (%s/%s)", tool, verdict.reason->name,
                      verdict.reason->disposition);
    return verdict.kind;
}

/* The admitted calls as JSON text, or NULL. An unstreamed message's keep their own bytes,
 * unless they were redacted. */
static char *survivors_of(const struct fak_calls *calls, struct fak_span originals,
                          struct verdicts *verdicts, struct fak_text *notice, bool *changed)
{
    FAK_AUTO_TEXT struct fak_text list = {0};
    struct fak_cursor original = {0};
    size_t admitted = 0;
    for (size_t i = 0; i < calls->count; i++) {
        bool has_original = fak_span_next(originals, &original);
        enum fak_kind kind = admit(verdicts, &calls->items[i], notice);
        *changed |= kind != FAK_ALLOW;
        if (kind == FAK_DENY)
            continue;
        FAK_AUTO_JSON cJSON *delta = fak_call_delta(&calls->items[i], admitted);
        fak_text_put(&list, admitted++ ? "," : "");
        if (has_original)
            fak_json_remove(delta, "index");
        if (has_original && kind == FAK_ALLOW)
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
    bool changed = false;
    FAK_AUTO char *survivors = survivors_of(&proposal->calls, fak_span_get(old, "tool_calls"),
                                            verdicts, &notice, &changed);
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
    return changed;
}

static void move_list(struct fak_text *fak, const char *key, struct fak_text *items)
{
    if (!items->size)
        return;
    fak_text_printf(fak, "%s\"%s\":[", fak->size ? "," : "{", key);
    fak_text_add(fak, items->bytes, items->size);
    fak_text_put(fak, "]");
    fak_text_free(items);
}

bool verdicts_attach(struct verdicts *verdicts, struct fak_text *object)
{
    FAK_AUTO_TEXT struct fak_text fak = {0};
    move_list(&fak, "adjudications", &verdicts->adjudications);
    move_list(&fak, "result_admissions", &verdicts->admissions);
    if (!fak.size)
        return false;
    fak_text_put(&fak, "}");
    fak_span_set(object, "fak", fak.bytes);
    return true;
}
