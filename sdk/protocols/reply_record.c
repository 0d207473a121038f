#include "fakrun/reply.h"

const char *fak_outcome_name(enum fak_outcome outcome)
{
    static const char *const names[] = {
        [FAK_OK] = "ok",
        [FAK_REFUSED] = "refused",
        [FAK_SERVER_ERROR] = "server_error",
        [FAK_TRUNCATED] = "truncated",
        [FAK_EMPTY] = "empty",
        [FAK_MALFORMED] = "malformed",
        [FAK_TIMEOUT] = "timeout",
        [FAK_UNREACHABLE] = "unreachable",
        [FAK_CLIENT_ERROR] = "client_error",
    };
    return names[outcome];
}

static cJSON *warning_names(unsigned warnings)
{
    static const char *const by_bit[] = {"no_done",           "no_finish_reason", "no_usage",
                                         "shared_call_index", "buffered",         "short"};
    cJSON *names = warnings ? fak_json("[]") : NULL;
    for (size_t bit = 0; bit < FAK_COUNT(by_bit); bit++)
        if (warnings & (1U << bit))
            fak_json_push(names, fak_json("%s", by_bit[bit]));
    return names;
}

static cJSON *known(int64_t value)
{
    return value == FAK_NONE ? NULL : cJSON_CreateNumber((double)value);
}

cJSON *fak_reply_evidence(const struct fak_reply *reply)
{
    return fak_json(
        "{outcome: %s, status: %d, first_token_ns?: %p, first_answer_ns?: %p, "
        "last_token_ns?: %p, end_ns?: %p, chunks: %zu, text_bytes?: %p, prompt_tokens?: %p, "
        "completion_tokens?: %p, cached_tokens?: %p, streamed: %i, simulated: %i, "
        "reused_connection: %i, retries: %d, warnings?: %p}",
        fak_outcome_name(reply->outcome), reply->status, known(reply->first_token_ns),
        known(reply->first_answer_ns), known(reply->last_token_ns), known(reply->end_ns),
        reply->chunks,
        known(reply->drops_text ? FAK_NONE
                                : (int64_t)(reply->content.size + reply->reasoning.size)),
        known(reply->prompt_tokens), known(reply->completion_tokens), known(reply->cached_tokens),
        reply->streamed, reply->simulated, reply->reused_connection, reply->retries,
        warning_names(reply->warnings));
}

cJSON *fak_reply_transcript(const struct fak_reply *reply)
{
    cJSON *calls = reply->calls.count ? fak_json("[]") : NULL;
    for (size_t i = 0; i < reply->calls.count; i++)
        fak_json_push(calls, fak_call_delta(&reply->calls.items[i], i));
    FAK_AUTO_JSON cJSON *text =
        fak_json("{model?: %s, finish_reason?: %s, content: %s, reasoning?: %s, tool_calls?: %p, "
                 "fak?: %p, error?: %s}",
                 reply->model, reply->finish_reason, fak_text_string(&reply->content),
                 reply->reasoning.bytes, calls, fak_json_clone(reply->verdicts), reply->error);
    cJSON *record = fak_reply_evidence(reply);
    fak_json_merge(record, text);
    return record;
}
