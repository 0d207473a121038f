#include "fakrun/timing.h"

#include <math.h>
#include <unistd.h>

enum {
    MOST_MEMBERS = 28, /* of one object */
};

static const char *const outcome_names[] = {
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

static const char *const warning_names[] = {"no_done",           "no_finish_reason", "no_usage",
                                            "shared_call_index", "buffered",         "short",
                                            "over_limit",        "uncountable"}; /* by bit */

const char *fak_outcome_name(enum fak_outcome outcome)
{
    return outcome_names[outcome];
}

static double known(int64_t value)
{
    return value == FAK_NONE ? NAN : (double)value;
}

static double unless(int64_t value, int64_t usual)
{
    return value == usual ? NAN : known(value);
}

static double if_any(size_t count)
{
    return count ? (double)count : NAN;
}

struct fak_timing fak_timing_of(const struct fak_reply *reply, int64_t start_ns, int64_t due_ns)
{
    size_t text_bytes = reply->content.size + reply->reasoning.size;
    bool differs = reply->streamed && reply->outcome == FAK_OK &&
                   (reply->completion_tokens != (int64_t)reply->chunks ||
                    reply->shown.words > reply->completion_tokens);
    return (struct fak_timing){
        .outcome = reply->outcome,
        .warnings = reply->warnings,
        .due_ns = (double)((due_ns ? due_ns : reply->sent_at_ns) - start_ns),
        .sent_ns = (double)(reply->sent_at_ns - start_ns),
        .first_token_ns = known(reply->first_token_ns),
        .first_answer_ns = known(reply->first_answer_ns),
        .last_token_ns = known(reply->last_token_ns),
        .end_ns = known(reply->end_ns),
        .first_choice_ns = known(reply->first_choice_ns),
        .last_choice_ns = known(reply->last_choice_ns),
        .first_output_ns = unless(reply->first_output_ns, reply->first_token_ns),
        .last_output_ns = unless(reply->last_output_ns, reply->last_token_ns),
        .prompt_tokens = known(reply->prompt_tokens),
        .completion_tokens = known(reply->completion_tokens),
        .cached_tokens = known(reply->cached_tokens),
        .unshown_tokens = if_any((size_t)reply->unshown_tokens),
        .hidden_tokens = if_any((size_t)reply->hidden_tokens),
        .opening_tokens = reply->opening_tokens > 1 ? (double)reply->opening_tokens : NAN,
        .words = differs ? (double)reply->shown.words : NAN,
        .most_tokens = differs ? (double)reply->shown.most_tokens : NAN,
        .median_gap_ns = if_any((size_t)reply->median_gap_ns),
        .status = reply->status,
        .retries = reply->retries,
        .chunks = (double)reply->chunks,
        .calls = if_any(reply->calls.count),
        .text_bytes = reply->drops_text ? NAN : (double)text_bytes,
        .reasoning_bytes = reply->drops_text ? NAN : if_any(reply->reasoning.size),
        .streamed = reply->streamed,
        .simulated = reply->simulated,
        .reused_connection = reply->reused_connection,
        .reached_limit = fak_equal(reply->finish_reason, "length"),
    };
}

/* A stored line has the rung's own members, those of the schedule, and `reply`. That has `outcome`,
 * `warnings` and the reply's members. */
struct members {
    struct fak_member list[MOST_MEMBERS + 1];
};

static struct members schedule_members(struct fak_timing *timing, bool optional,
                                       struct fak_span *reply)
{
    return (struct members){{
        {"due_ns", &timing->due_ns, .optional = optional},
        {"sent_ns", &timing->sent_ns, .optional = optional},
        {"first_choice_ns", &timing->first_choice_ns, .optional = true},
        {"last_choice_ns", &timing->last_choice_ns, .optional = true},
        {"first_output_ns", &timing->first_output_ns, .optional = true},
        {"last_output_ns", &timing->last_output_ns, .optional = true},
        {reply ? "reply" : NULL, .value = reply},
    }};
}

static struct members reply_members(struct fak_timing *timing)
{
    return (struct members){{
        {"status", &timing->status},
        {"first_token_ns", &timing->first_token_ns, .optional = true},
        {"first_answer_ns", &timing->first_answer_ns, .optional = true},
        {"last_token_ns", &timing->last_token_ns, .optional = true},
        {"end_ns", &timing->end_ns},
        {"chunks", &timing->chunks},
        {"text_bytes", &timing->text_bytes, .optional = true},
        {"prompt_tokens", &timing->prompt_tokens, .optional = true},
        {"completion_tokens", &timing->completion_tokens, .optional = true},
        {"cached_tokens", &timing->cached_tokens, .optional = true},
        {"streamed", .flag = &timing->streamed},
        {"simulated", .flag = &timing->simulated},
        {"reused_connection", .flag = &timing->reused_connection},
        {"retries", &timing->retries},
        {"reached_limit", .flag = &timing->reached_limit, .optional = true},
        {"calls", &timing->calls, .optional = true},
        {"reasoning_bytes", &timing->reasoning_bytes, .optional = true},
        {"unshown_tokens", &timing->unshown_tokens, .optional = true},
        {"hidden_tokens", &timing->hidden_tokens, .optional = true},
        {"opening_tokens", &timing->opening_tokens, .optional = true},
        {"words", &timing->words, .optional = true},
        {"most_tokens", &timing->most_tokens, .optional = true},
        {"median_gap_ns", &timing->median_gap_ns, .optional = true},
    }};
}

static void write_members(cJSON *object, const struct fak_member *member)
{
    for (; member->key; member++)
        if (member->number ? !isnan(*member->number) : *member->flag || !member->optional)
            cJSON_AddItemToObjectCS(object, member->key,
                                    member->number ? cJSON_CreateNumber(*member->number)
                                                   : cJSON_CreateBool(*member->flag));
}

static cJSON *write_reply(struct fak_timing timing)
{
    cJSON *reply = fak_json("{outcome: %s, warnings?: %p}", outcome_names[timing.outcome],
                            timing.warnings ? fak_json("[]") : NULL);
    for (size_t bit = 0; bit < FAK_COUNT(warning_names); bit++)
        if (timing.warnings & (1U << bit))
            fak_json_push_unique(fak_json_edit(reply, "warnings"), warning_names[bit]);
    write_members(reply, reply_members(&timing).list);
    return reply;
}

cJSON *fak_timing_write(const struct fak_timing *timing, cJSON *own)
{
    struct fak_timing copy = *timing;
    write_members(own, schedule_members(&copy, false, NULL).list);
    fak_json_set(own, "reply", write_reply(copy));
    return own;
}

cJSON *fak_reply_evidence(const struct fak_reply *reply)
{
    return write_reply(fak_timing_of(reply, 0, 0));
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

static bool read_member(const struct fak_member *member, struct fak_span value, char **error)
{
    if (member->number)
        *member->number = fak_span_number(value, NAN);
    else if (member->flag)
        *member->flag = fak_span_is_true(value);
    else
        *member->value = value;
    if (!value.at)
        return member->optional || fak_fail(error, "\"%s\" is missing", member->key);
    bool fits = member->number ? !isnan(*member->number) : !member->flag || strchr("tf", *value.at);
    return fits || fak_fail(error, "\"%s\" must be %s", member->key,
                            member->number ? "a number" : "true or false");
}

/* Reads the members and `more` in one pass: a tree for each of a million lines would take most of
 * the time of verifying. The search starts after the last match, which is usually right. */
static bool read_members(struct fak_span object, struct members members,
                         const struct fak_member *more, char **error)
{
    struct fak_span values[MOST_MEMBERS] = {0};
    size_t count = 0, next = 0;
    while (members.list[count].key)
        count++;
    while (more && more->key && count < MOST_MEMBERS)
        members.list[count++] = *more++;
    for (struct fak_cursor cursor = {0};
         fak_span_is_object(object) && fak_span_next(object, &cursor);) {
        for (size_t tried = 0; tried < count; tried++, next = next + 1 < count ? next + 1 : 0) {
            const char *key = members.list[next].key;
            if ((cursor.key.at[1] != *key && cursor.key.at[1] != '\\') ||
                !fak_span_equals(cursor.key, key))
                continue;
            values[next] = *cursor.value.at == 'n' ? (struct fak_span){0} : cursor.value;
            break;
        }
    }
    for (size_t i = 0; i < count; i++)
        if (!read_member(&members.list[i], values[i], error))
            return false;
    return true;
}

/* `count` if it is none of them. */
static unsigned index_of(struct fak_span name, const char *const *names, unsigned count)
{
    unsigned index = 0;
    while (index < count && !fak_span_equals(name, names[index]))
        index++;
    return index;
}

/* A member that a request has if it succeeded, and that this one lacks; or NULL. */
static const char *lacked_by_success(const struct fak_timing *timing, bool needs_schedule)
{
    bool has_count = timing->streamed || !(timing->warnings & FAK_NO_USAGE);
    return isnan(timing->first_token_ns)                      ? "first_token_ns"
           : isnan(timing->last_token_ns)                     ? "last_token_ns"
           : has_count && isnan(timing->completion_tokens)    ? "completion_tokens"
           : needs_schedule && isnan(timing->first_choice_ns) ? "first_choice_ns"
           : needs_schedule && isnan(timing->last_choice_ns)  ? "last_choice_ns"
                                                              : NULL;
}

static bool read_timing(struct fak_timing *timing, struct fak_span line,
                        const struct fak_member *own, bool needs_schedule, char **error)
{
    struct fak_span reply = {0}, outcome = {0}, warnings = {0};
    const struct fak_member named[] = {
        {"outcome", .value = &outcome}, {"warnings", .value = &warnings, .optional = true}, {0}};
    struct members outer = schedule_members(timing, !needs_schedule, &reply);
    line = fak_span_check(line.at, line.size, error);
    if (!line.at || !read_members(line, outer, own, error) ||
        !read_members(reply, reply_members(timing), named, error))
        return false;
    timing->outcome = index_of(outcome, outcome_names, FAK_COUNT(outcome_names));
    if (timing->outcome == FAK_COUNT(outcome_names))
        return fak_fail(error, "\"outcome\" must be the name of an outcome");
    if (warnings.at && !fak_span_is_array(warnings))
        return fak_fail(error, "\"warnings\" must be a list");
    for (struct fak_cursor cursor = {0}; fak_span_next(warnings, &cursor);)
        timing->warnings |= 1U << index_of(cursor.value, warning_names, FAK_COUNT(warning_names));
    const char *lacked =
        timing->outcome == FAK_OK ? lacked_by_success(timing, needs_schedule) : NULL;
    return !lacked || fak_fail(error, "\"%s\" is missing", lacked);
}

struct reading {
    const struct fak_timing_reader *reader;
    size_t line;
    char *error;
};

static bool read_line(void *context, const char *line, size_t size)
{
    struct reading *reading = context;
    const struct fak_timing_reader *reader = reading->reader;
    struct fak_timing timing = {0};
    reading->line++;
    if (read_timing(&timing, (struct fak_span){line, size}, reader->own, reader->needs_schedule,
                    &reading->error))
        reading->error = fak_copy(reader->each(reader->context, &timing));
    return !reading->error;
}

void fak_timings_read(const struct fak_verify *host, const char *rung, const char *file,
                      const struct fak_timing_reader *reader)
{
    struct reading reading = {reader};
    if (host->sealed->lines(rung, file, read_line, &reading))
        return;
    FAK_AUTO char *place = fak_format(reading.line ? "%s:%zu" : "%s", file, reading.line);
    host->given->fail("%s%s%s: %s", fak_or(rung, ""), rung ? "/" : "", place,
                      fak_or(reading.error, "it is missing"));
    _exit(EXIT_FAILURE);
}
