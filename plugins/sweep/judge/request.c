/* A line of REQUESTS_FILE, read in place: a tree for each of a million lines would take most of
 * the time of verifying. */
#include "plugins/sweep/judge/samples.h"

struct member {
    const char *key;
    size_t offset;
};

#define MEMBER(key, field)                                                                         \
    {                                                                                              \
        key, offsetof(struct request, field)                                                       \
    }

/* In the order in which they are written, so that the next is usually the one. */
static const struct member own_members[] = {
    MEMBER("cluster", cluster),
    MEMBER("due_ns", due_ns),
    MEMBER("sent_ns", sent_ns),
    MEMBER("in", in),
    MEMBER("out", out),
    MEMBER("blocks", blocks),
    MEMBER("hit_blocks", hit_blocks),
    MEMBER("first_choice_ns", first_choice_ns),
    MEMBER("last_choice_ns", last_choice_ns),
    MEMBER("overflow", overflow),
    MEMBER("unfinished", unfinished),
    MEMBER("reply", reply),
};

static const struct member reply_members[] = {
    MEMBER("outcome", outcome),
    MEMBER("first_token_ns", first_token_ns),
    MEMBER("last_token_ns", last_token_ns),
    MEMBER("end_ns", end_ns),
    MEMBER("prompt_tokens", prompt_tokens),
    MEMBER("completion_tokens", completion_tokens),
    MEMBER("cached_tokens", cached_tokens),
    MEMBER("streamed", streamed),
    MEMBER("simulated", simulated),
    MEMBER("warnings", warnings),
};

static void find_members(struct request *request, struct fak_span object,
                         const struct member *members, size_t count)
{
    size_t next = 0;
    for (struct fak_cursor cursor = {0};
         fak_span_is_object(object) && fak_span_next(object, &cursor);) {
        for (size_t tried = 0; tried < count; tried++) {
            const struct member *member = &members[(next + tried) % count];
            if ((cursor.key.at[1] != *member->key && cursor.key.at[1] != '\\') ||
                !fak_span_equals(cursor.key, member->key))
                continue;
            *(struct fak_span *)((char *)request + member->offset) = cursor.value;
            next += tried + 1;
            break;
        }
    }
}

struct request request_read(const char *line, size_t size)
{
    struct request request = {0};
    find_members(&request, fak_span_check(line, size, NULL), own_members, FAK_COUNT(own_members));
    find_members(&request, request.reply, reply_members, FAK_COUNT(reply_members));
    return request;
}

bool request_warns(const struct request *request, const char *warning)
{
    for (struct fak_cursor cursor = {0}; fak_span_next(request->warnings, &cursor);)
        if (fak_span_equals(cursor.value, warning))
            return true;
    return false;
}
