/* What one side sent, held against what the other received. */
#include "plugins/fidelity/fidelity.h"

static enum probe_outcome worse(enum probe_outcome a, enum probe_outcome b)
{
    return a > b ? a : b;
}

static enum probe_outcome refused(const struct trial *trial, struct fak_text *detail)
{
    fak_text_printf(detail, "the gateway answered HTTP %d", trial->reply->status);
    return REFUSED;
}

/* A member that is null means the same as one that is absent. */
static enum probe_outcome compare(const cJSON *sent, const cJSON *got)
{
    if (!got || (cJSON_IsArray(sent) && fak_json_size(got) < fak_json_size(sent)))
        return DROPPED;
    if (!sent->child || !got->child || cJSON_IsArray(sent) != cJSON_IsArray(got))
        return fak_json_equal(sent, got) ? KEPT : CHANGED;
    enum probe_outcome outcome = KEPT;
    const cJSON *next = got->child;
    FAK_EACH (item, sent) {
        outcome =
            worse(outcome, compare(item, item->string ? fak_json_get(got, item->string) : next));
        next = next ? next->next : NULL;
    }
    if (cJSON_IsArray(got) && next)
        return worse(outcome, CHANGED);
    FAK_EACH (item, got)
        if (item->string && !cJSON_IsNull(item) && !fak_json_get(sent, item->string))
            outcome = worse(outcome, CHANGED);
    return outcome;
}

static cJSON *first_received(const cJSON *record)
{
    const char *body = cJSON_GetStringValue(fak_json_first(fak_json_get(record, "received")));
    return body ? fak_json_parse_lossy(body, strlen(body), NULL) : NULL;
}

/* Saying how to deliver the reply, or who asks, changes nothing that the engine computes. */
cJSON *fields_added(const cJSON *record)
{
    const char *const *harmless = FAK_LIST("stream", "stream_options", "user", "metadata");
    FAK_AUTO_JSON cJSON *got = first_received(record);
    cJSON *added = fak_json("{}");
    FAK_EACH (field, cJSON_IsObject(got) ? got : NULL)
        if (!cJSON_IsNull(field) && !fak_is_one_of(field->string, harmless) &&
            !fak_json_get(fak_json_get(record, "sent"), field->string))
            fak_json_set(added, field->string, fak_json_clone(field));
    return added;
}

static enum probe_outcome find_additions(const struct trial *trial, struct fak_text *detail)
{
    FAK_AUTO_JSON cJSON *added = fields_added(trial->record);
    FAK_EACH (field, added) {
        FAK_AUTO char *value = fak_json_compact(field);
        if (fak_json_equal(field, fak_json_get(trial->defaults, field->string)))
            continue;
        fak_text_item(detail, ", ", "added %.64s", field->string);
        if (cJSON_IsNumber(field) || cJSON_IsBool(field))
            fak_text_printf(detail, " %s", value);
    }
    return detail->size ? CHANGED : KEPT;
}

/* Whatever the gateway calls the model, the engine must be asked for the raw arm's. */
enum probe_outcome compare_fields(const struct trial *trial, struct fak_text *detail)
{
    FAK_AUTO_JSON cJSON *got = first_received(trial->record);
    if (!got || trial->reply->status != 200)
        return refused(trial, detail);
    const cJSON *model = fak_json_get(fak_json_get(trial->script, "body"), "model");
    enum probe_outcome outcome = find_additions(trial, detail);
    enum probe_outcome last = KEPT;
    FAK_EACH (field, fak_json_get(trial->record, "sent")) {
        enum probe_outcome own = compare(model && fak_equal(field->string, "model") ? model : field,
                                         fak_json_get(got, field->string));
        if (own != KEPT)
            fak_text_item(detail, ", ", "%s%s",
                          own == last      ? ""
                          : own == DROPPED ? "lost from "
                                           : "altered in ",
                          field->string);
        last = own == KEPT ? last : own;
        outcome = worse(outcome, own);
    }
    return outcome;
}

enum probe_outcome compare_answer(const struct trial *trial, struct fak_text *detail)
{
    const struct fak_reply *reply = trial->reply;
    if (reply->status != 200)
        return refused(trial, detail);
    const cJSON *choice =
        fak_json_first(fak_json_get(fak_json_get(trial->script, "body"), "choices"));
    const cJSON *message = fak_json_get(choice, "message");
    const cJSON *call =
        fak_json_get(fak_json_first(fak_json_get(message, "tool_calls")), "function");
    if (!fak_equal(fak_text_string(&reply->content), fak_json_words(message, "content")))
        fak_text_item(detail, ", ", "other text");
    if (!fak_equal(reply->finish_reason, fak_json_words(choice, "finish_reason")))
        fak_text_item(detail, ", ", "another finish_reason");
    if (reply->calls.count != (call != NULL) ||
        (call &&
         (!fak_equal(reply->calls.items->name.bytes, fak_json_words(call, "name")) ||
          !fak_equal(reply->calls.items->arguments.bytes, fak_json_words(call, "arguments")))))
        fak_text_item(detail, ", ", "other tool calls");
    return detail->size ? CHANGED : KEPT;
}

enum probe_outcome compare_reasoning(const struct trial *trial, struct fak_text *detail)
{
    const struct fak_reply *reply = trial->reply;
    if (reply->status != 200)
        return refused(trial, detail);
    FAK_AUTO_TEXT struct fak_text sent = {0};
    FAK_EACH (event, fak_json_get(trial->script, "events"))
        fak_text_put(
            &sent,
            fak_json_words(fak_json_get(fak_json_first(fak_json_get(event, "choices")), "delta"),
                           "reasoning_content"));
    if (fak_equal(fak_text_string(&reply->reasoning), fak_text_string(&sent)))
        return KEPT;
    fak_text_printf(detail, "%zu bytes of reasoning were sent, and %zu arrived", sent.size,
                    reply->reasoning.size);
    return reply->reasoning.size ? CHANGED : DROPPED;
}

enum probe_outcome compare_usage(const struct trial *trial, struct fak_text *detail)
{
    const struct fak_reply *reply = trial->reply;
    if (reply->status != 200)
        return refused(trial, detail);
    const cJSON *usage = fak_json_get(fak_json_get(trial->script, "body"), "usage");
    const struct {
        const char *name;
        const cJSON *within;
        int64_t got;
    } counts[] = {
        {"prompt_tokens", usage, reply->prompt_tokens},
        {"completion_tokens", usage,
         reply->warnings & FAK_NO_USAGE ? FAK_NONE : reply->completion_tokens},
        {"cached_tokens", fak_json_get(usage, "prompt_tokens_details"), reply->cached_tokens}};
    enum probe_outcome outcome = KEPT;
    for (size_t i = 0; i < FAK_COUNT(counts); i++) {
        if (counts[i].got == fak_json_integer(counts[i].within, counts[i].name, 0))
            continue;
        fak_text_item(detail, ", ", "%s %s", counts[i].got == FAK_NONE ? "no" : "other",
                      counts[i].name);
        outcome = worse(outcome, counts[i].got == FAK_NONE ? DROPPED : CHANGED);
    }
    return outcome;
}

enum probe_outcome compare_error(const struct trial *trial, struct fak_text *detail)
{
    const cJSON *sent = fak_json_get(trial->script, "body");
    int status = (int)fak_json_integer(trial->script, "status", 0);
    FAK_AUTO_JSON cJSON *got = fak_json_from(fak_json_text(trial->record, "reply"));
    if (fak_json_equal(sent, got) && trial->reply->status == status)
        return KEPT;
    bool told = strstr(fak_json_words(trial->record, "reply"),
                       fak_json_words(fak_json_get(sent, "error"), "message"));
    fak_text_printf(detail, "HTTP %d became %d, %s the engine's message", status,
                    trial->reply->status, told ? "with" : "without");
    return told ? CHANGED : DROPPED;
}

/* A client must be able to tell: by a broken connection, an error, or the lack of any ending. */
enum probe_outcome compare_cut(const struct trial *trial, struct fak_text *detail)
{
    if (trial->reply->outcome != FAK_OK)
        return compare_failure(trial, detail);
    fak_text_put(detail, "the client got a reply that ended normally");
    return CHANGED;
}

enum probe_outcome compare_failure(const struct trial *trial, struct fak_text *detail)
{
    size_t sends = fak_json_size(fak_json_get(trial->record, "received"));
    if (!sends)
        return refused(trial, detail);
    if (sends > 1)
        fak_text_printf(detail, "the engine got the request %zu times", sends);
    else if (fak_json_true(trial->record, "timed_out"))
        fak_text_put(detail, "the client was left waiting");
    else if (trial->reply->status == 200 && !fak_json_get(trial->script, "events"))
        fak_text_put(detail, "the client got HTTP 200");
    return detail->size ? CHANGED : KEPT;
}

enum probe_outcome compare_departure(const struct trial *trial, struct fak_text *detail)
{
    if (!fak_json_first(fak_json_get(trial->record, "received")))
        return refused(trial, detail);
    if (fak_json_true(trial->record, "engine_saw_departure"))
        return KEPT;
    fak_text_put(detail, "the engine went on generating after the client had left");
    return DROPPED;
}
