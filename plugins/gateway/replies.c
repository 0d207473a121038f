/* The way out. Text goes through as it comes; calls are held until their choice finishes. A reply
 * or an event with nothing to judge or to tell keeps its exact bytes. */
#include "plugins/gateway/gateway.h"

enum {
    MAX_CHOICES = 1024
};

struct reply {
    struct verdicts verdicts;
    struct proposal *proposals;
    size_t proposal_count;
    struct fak_sse sse;
    struct fak_text last_chunk; /* the envelope for a chunk of our own */
    struct fak_text *out;
    bool overflowed; /* it has too many choices or calls to hold */
};

static struct proposal *proposal_for(struct reply *reply, struct fak_span choice)
{
    struct fak_span number = fak_span_get(choice, "index");
    int64_t index = number.at ? strtoll(number.at, NULL, 10) : 0;
    for (size_t i = 0; i < reply->proposal_count; i++)
        if (reply->proposals[i].index == index)
            return &reply->proposals[i];
    struct proposal *proposal = FAK_PUSH(reply->proposals, reply->proposal_count);
    proposal->index = index;
    return proposal;
}

static bool judge_whole_choice(struct reply *reply, struct fak_text *choice)
{
    struct proposal proposal = {0};
    proposal_add(&proposal, fak_span_get(fak_span_of(choice), "message"), true);
    reply->overflowed |= proposal.calls.overflowed;
    return proposal_settle(&proposal, &reply->verdicts, choice, "message");
}

static bool has_finished(struct fak_span choice)
{
    return fak_span_get(choice, "finish_reason").size > strlen("\"\"");
}

static bool judge_streamed_choice(struct reply *reply, struct fak_text *choice)
{
    struct proposal *proposal = proposal_for(reply, fak_span_of(choice));
    struct fak_span delta = fak_span_get(fak_span_of(choice), "delta");
    bool changed = proposal_add(proposal, delta, false);
    reply->overflowed |= proposal->calls.overflowed || reply->proposal_count > MAX_CHOICES;
    if (changed) {
        FAK_AUTO_TEXT struct fak_text stripped = {0};
        fak_span_write_with(&stripped, delta, "tool_calls", NULL);
        fak_span_set(choice, "delta", stripped.bytes);
    }
    if (!has_finished(fak_span_of(choice)) || !proposal->calls.count)
        return changed;
    proposal_settle(proposal, &reply->verdicts, choice, "delta");
    return true;
}

/* Rewrites the JSON text `object`, and returns whether it changed. */
static bool judge_choices(struct reply *reply, struct fak_text *object, bool streamed)
{
    FAK_AUTO_TEXT struct fak_text choices = {0};
    struct fak_span list = fak_span_get(fak_span_of(object), "choices");
    struct fak_cursor cursor = {0};
    bool changed = false, finished = !streamed;
    while (!reply->overflowed && fak_span_next(list, &cursor)) {
        FAK_AUTO_TEXT struct fak_text choice = {0};
        fak_text_add(&choice, cursor.value.at, cursor.value.size);
        finished |= has_finished(cursor.value);
        changed |=
            streamed ? judge_streamed_choice(reply, &choice) : judge_whole_choice(reply, &choice);
        fak_text_put(&choices, choices.size ? "," : "[");
        fak_text_add(&choices, choice.bytes, choice.size);
    }
    if (changed) {
        fak_text_put(&choices, "]");
        fak_span_set(object, "choices", choices.bytes);
    }
    return (finished && verdicts_attach(&reply->verdicts, object)) || changed;
}

static bool has_two_faces(struct fak_span calls)
{
    struct fak_cursor call = {0};
    while (fak_span_next(calls, &call))
        if (fak_span_get(call.value, "function").at && fak_span_get(call.value, "custom").at)
            return true;
    return false;
}

/* Under a policy, no call may pass in a form that is not judged: the one that preceded
 * `tool_calls`, one with two names, or a whole message inside a stream. */
static bool evades_policy(const struct reply *reply, struct fak_span object, const char *part)
{
    struct fak_span choices =
        reply->verdicts.gateway->policy ? fak_span_get(object, "choices") : (struct fak_span){0};
    struct fak_cursor choice = {0};
    while (fak_span_next(choices, &choice)) {
        struct fak_span judged = fak_span_get(choice.value, part),
                        other = fak_span_get(choice.value,
                                             fak_equal(part, "delta") ? "message" : "delta");
        if (fak_span_get(judged, "function_call").at ||
            has_two_faces(fak_span_get(judged, "tool_calls")) ||
            fak_span_get(other, "tool_calls").size > strlen("[]"))
            return true;
    }
    return false;
}

static bool filter_whole(void *state, const struct fak_text *body, struct fak_text *out,
                         char **error)
{
    FAK_AUTO char *problem = NULL;
    struct fak_span object = fak_span_check(body->bytes, body->size, &problem);
    if (!fak_span_is_object(object))
        return fak_fail(error, "its reply can't be judged: %s",
                        fak_or(problem, "it is not a JSON object"));
    if (evades_policy(state, object, "message"))
        return fak_fail(error, "its reply has a call in a form that can't be judged");
    fak_text_add(out, object.at, object.size);
    if (!judge_choices(state, out, false)) {
        fak_text_cut(out, 0);
        fak_text_add(out, body->bytes, body->size);
    }
    return !((struct reply *)state)->overflowed ||
           fak_fail(error, "its reply has over " FAK_CALLS_LIMITS);
}

static void send_chunk(struct reply *reply, struct fak_text *chunk)
{
    fak_text_replace(chunk, "\n", " "); /* outside strings, from an event of several lines */
    fak_text_put(reply->out, "data: ");
    fak_text_add(reply->out, chunk->bytes, chunk->size);
    fak_text_put(reply->out, "\n\n");
}

/* For an engine that says [DONE] without having finished its choices. */
static void send_remainder(struct reply *reply)
{
    FAK_AUTO_TEXT struct fak_text choices = {0};
    for (size_t i = 0; i < reply->proposal_count; i++) {
        struct proposal *proposal = &reply->proposals[i];
        if (!proposal->calls.count)
            continue;
        FAK_AUTO_TEXT struct fak_text choice = {0};
        fak_text_printf(&choice, "{\"index\":%lld,\"delta\":{},\"finish_reason\":null}",
                        (long long)proposal->index);
        proposal_settle(proposal, &reply->verdicts, &choice, "delta");
        fak_text_item(&choices, ",", "%s", choice.bytes);
    }
    FAK_AUTO char *list = fak_format("[%s]", fak_text_string(&choices));
    fak_span_set(&reply->last_chunk, "choices", list);
    fak_span_set(&reply->last_chunk, "usage", NULL);
    if (verdicts_attach(&reply->verdicts, &reply->last_chunk))
        send_chunk(reply, &reply->last_chunk);
}

/* More text for the only choice. Without an escape, no key can be spelled another way. */
static bool is_only_text(const struct reply *reply, const char *data)
{
    return reply->proposal_count == 1 && reply->proposals->has_text &&
           !reply->proposals->calls.count && strstr(data, "\"index\":0,") &&
           strstr(data, "\"finish_reason\":null") && !strstr(data, "_call") && !strstr(data, "\\u");
}

static bool refuse_event(struct reply *reply, const char *why)
{
    fak_text_printf(reply->out,
                    "data: {\"error\":{\"message\":\"the upstream sent %s\",\"type\":"
                    "\"server_error\"}}\n\n",
                    why);
    return false;
}

/* To a reader of events it is nothing, but a client that expected no stream would parse it. */
static bool is_bare_json(const struct fak_text *raw)
{
    const char *start = raw->bytes + fak_bom_size(raw->bytes, raw->size);
    return start[strspn(start, " \t\r\n")] == '{';
}

static bool filter_event(void *state, const struct fak_sse_event *event)
{
    struct reply *reply = state;
    const struct fak_text *data = event->data;
    if (reply->verdicts.gateway->policy && is_bare_json(event->raw))
        return refuse_event(reply, "a document in place of events");
    if (data && fak_starts_with(data->bytes, "[DONE]")) {
        send_remainder(reply);
    } else if (data && data->size) {
        struct fak_span chunk = fak_span_check(data->bytes, data->size, NULL);
        bool is_text = chunk.at && is_only_text(reply, data->bytes);
        if ((!chunk.at && !event->is_error) || (!is_text && evades_policy(reply, chunk, "delta")))
            return refuse_event(reply, "an event that can't be judged");
        if (!is_text && fak_span_get(chunk, "choices").at) {
            fak_text_cut(&reply->last_chunk, 0);
            fak_text_add(&reply->last_chunk, chunk.at, chunk.size);
            bool changed = judge_choices(reply, &reply->last_chunk, true);
            if (reply->overflowed)
                return refuse_event(reply, "over 1,024 choices, " FAK_CALLS_LIMITS);
            if (changed) {
                send_chunk(reply, &reply->last_chunk);
                return true;
            }
        }
    }
    fak_text_add(reply->out, event->raw->bytes, event->raw->size);
    return true;
}

static bool filter_stream(void *state, const char *bytes, size_t size, struct fak_text *out)
{
    struct reply *reply = state;
    reply->out = out;
    return fak_sse_feed(&reply->sse, bytes, size);
}

static bool filter_stream_end(void *state, struct fak_text *out)
{
    struct reply *reply = state;
    reply->out = out;
    return fak_sse_finish(&reply->sse);
}

static void free_reply(void *state)
{
    struct reply *reply = state;
    for (size_t i = 0; i < reply->proposal_count; i++)
        fak_calls_free(&reply->proposals[i].calls);
    free(reply->proposals);
    fak_text_free(&reply->verdicts.adjudications);
    fak_text_free(&reply->verdicts.admissions);
    fak_sse_free(&reply->sse);
    fak_text_free(&reply->last_chunk);
    free(reply);
}

struct fak_filter reply_filter(struct gateway *gateway, struct fak_text *admissions, bool tainted)
{
    struct reply *reply = fak_alloc(1, sizeof *reply);
    reply->verdicts = (struct verdicts){gateway, .admissions = *admissions, .tainted = tainted};
    *admissions = (struct fak_text){0};
    reply->sse = (struct fak_sse){.deliver = filter_event, .context = reply};
    return (struct fak_filter){reply, filter_stream, filter_stream_end, filter_whole, free_reply};
}
