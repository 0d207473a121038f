/* What a server's refusal means, and what would cure it. Servers share no codes for these, so their
 * words decide. */
#include "fakrun/load.h"

/* A server that validates with pydantic quotes the request after "input". */
static bool mentions(const struct fak_reply *reply, const char *const *phrases)
{
    for (; reply->error && *phrases; phrases++) {
        const char *found = strcasestr(reply->error, *phrases);
        size_t before = found ? (size_t)(found - reply->error) : 0;
        if (found && !memmem(reply->error, before, "'input':", strlen("'input':")) &&
            !memmem(reply->error, before, "\"input\":", strlen("\"input\":")))
            return true;
    }
    return false;
}

static bool is_refusal(const struct fak_reply *reply)
{
    return reply->outcome == FAK_REFUSED || reply->outcome == FAK_SERVER_ERROR;
}

/* A quota is in tokens too, and passes. */
bool fak_is_overflow(const struct fak_reply *reply)
{
    return reply->status != 429 &&
           mentions(reply,
                    FAK_LIST("context length", "context_length", "maximum context", "context size",
                             "context window", "context limit", "prompt is too long",
                             "prompt too long", "input is too long", "maximum allowed length",
                             "maximum model length", "max_model_len", "max_seq_len",
                             "max_num_tokens", "maximum input length", "maximum prompt length",
                             "maximum number of tokens allowed", "too many input tokens",
                             "`inputs` tokens + `max_new_tokens`", "`inputs` must have less than",
                             "model token limit", "reduce the length of the",
                             "range of input length"));
}

bool fak_refuses_system(const struct fak_reply *reply)
{
    return is_refusal(reply) &&
           (mentions(reply, FAK_LIST("system role", "role 'system'", "role \"system\"",
                                     "role system", "system message", "system prompt",
                                     "support 'system'", "developer instruction",
                                     "only user and assistant", "roles must alternate")));
}

/* The fields that fakrun adds to a request, and that the server names. */
static char *fields_to_omit(const struct fak_arm *arm, const struct fak_reply *reply)
{
    struct fak_text fields = {0};
    for (const char *const *field =
             FAK_LIST(FAK_FORCING_FIELD, "stream_options", "temperature", "store");
         *field; field++)
        if (fak_has_word(reply->error, *field) && !fak_arm_omits(arm, *field))
            fak_text_item(&fields, ", ", "\"%s\"", *field);
    if (fak_refuses_system(reply) && !fak_arm_omits(arm, "system"))
        fak_text_item(&fields, ", ", "\"system\"");
    return fak_text_take(&fields);
}

static const char *cure_by_status(const struct fak_arm *arm, const struct fak_reply *reply)
{
    bool is_denied = reply->status == 401 || reply->status == 403;
    if (is_denied && fak_is_empty(arm->api_key))
        return "Give the arm its key with api_key_env, and any other header with headers";
    if (is_denied)
        return "Check the key. If the server reads it from a header of its own, name that in "
               "api_key_header";
    if (reply->status == 404 || reply->status == 405)
        return "Check the arm's url, model and protocol";
    if (reply->status == 429)
        return "Lower the concurrency or the rate";
    return NULL;
}

static const char *cure_by_words(const struct fak_arm *arm, const struct fak_reply *reply)
{
    if (mentions(reply, FAK_LIST("max_tokens", "max_output_tokens", "max_completion_tokens")) &&
        mentions(reply, FAK_LIST("at least", "minimum", "greater than", ">=")))
        return "Ask for longer replies: in a sweep with output_tokens or min_output_tokens, in the "
               "tax with small_tokens";
    if (mentions(reply, FAK_LIST("max_completion_tokens")) && !FAK_ARM_KEY(arm, max_tokens_field))
        return mentions(reply, FAK_LIST("max_tokens"))
                   ? "Give the arm max_tokens_field = \"max_completion_tokens\""
                   : "Give the arm max_tokens_field = \"max_tokens\"";
    if (mentions(reply, FAK_LIST("max_tokens")))
        return "If it takes the limit under another name, give the arm that as max_tokens_field";
    if (mentions(reply, FAK_LIST("header")))
        return "The arm's headers adds a header";
    if (mentions(reply, FAK_LIST("chat template")))
        return "A model without a template needs protocol = \"completions\"";
    if (mentions(reply, FAK_LIST("unrecognized", "unknown", "unsupported", "unexpected",
                                 "not permitted", "not supported")))
        return "The arm's omit leaves a field out";
    if (reply->outcome == FAK_SERVER_ERROR && reply->was_forced && reply->chunks)
        return "If the model can't go on past its natural end, give the arm omit = "
               "[\"" FAK_FORCING_FIELD "\"]";
    return NULL;
}

static char *cure_for(const struct fak_arm *arm, const struct fak_reply *reply)
{
    FAK_AUTO char *fields = fields_to_omit(arm, reply);
    if (fak_is_overflow(reply))
        return fak_copy("The request does not fit the context; send shorter ones");
    if (cure_by_status(arm, reply))
        return fak_copy(cure_by_status(arm, reply));
    return *fields ? fak_format("Give the arm omit = [%s]", fields)
                   : fak_copy(cure_by_words(arm, reply));
}

void fak_met(const struct fak_run *host, const struct fak_arm *arm, const struct fak_reply *reply)
{
    host->met(arm, reply->model, reply->simulated);
    if (!reply->error || reply->outcome == FAK_TIMEOUT || !FAK_HAS(host, say))
        return;
    FAK_AUTO char *cure = is_refusal(reply) ? cure_for(arm, reply) : NULL;
    const char *stop = !cure ? "" : fak_ends_with(reply->error, ".") ? " " : ". ";
    host->say("a request to arm \"%s\" failed: %s%s%s", arm->id, reply->error, stop,
              fak_or(cure, ""));
}

static bool takes_limit(struct fak_http *http, const struct fak_arm *arm, struct fak_query query,
                        int64_t limit, struct fak_reply *best)
{
    query.max_tokens = limit;
    FAK_AUTO_REPLY struct fak_reply reply = fak_query_ask(http, arm, &query);
    if (is_refusal(&reply))
        return false;
    struct fak_reply earlier = *best;
    *best = reply;
    reply = earlier;
    return true;
}

struct fak_reply fak_query_ask_briefly(const struct fak_run *host, struct fak_http *http,
                                       const struct fak_arm *arm, struct fak_query *query,
                                       int64_t enough)
{
    struct fak_reply reply = fak_query_ask(http, arm, query);
    int64_t refused = query->max_tokens;
    bool may_be_limit = is_refusal(&reply) && !cure_by_status(arm, &reply) &&
                        !fak_is_overflow(&reply) && !fak_refuses_system(&reply);
    if (!may_be_limit || enough <= refused || !takes_limit(http, arm, *query, enough, &reply))
        return reply;
    while (enough - refused > 1) {
        int64_t middle = (refused + enough) / 2;
        *(takes_limit(http, arm, *query, middle, &reply) ? &enough : &refused) = middle;
    }
    query->max_tokens = enough;
    if (FAK_HAS(host, say))
        host->say("arm \"%s\" takes no limit under %lld tokens, so the shortest requests ask for "
                  "that many",
                  arm->id, (long long)enough);
    return reply;
}
