/* The ways in which a benchmark client misreads a stream, each with its right result. */
#include "fakrun/reply.h"

#include <math.h>

#include "tests/unit/suites.h"

#define D(delta) "data: {\"choices\":[{\"index\":0,\"delta\":{" delta "}}]}\n\n"
#define TEXT(text) D("\"content\":\"" text "\"")
#define CALL(fields) D("\"tool_calls\":[{\"index\":0," fields "}]")
#define FINISH(reason)                                                                             \
    "data: {\"choices\":[{\"index\":0,\"delta\":{},\"finish_reason\":\"" reason "\"}]}\n\n"
#define FIN FINISH("stop")
#define USAGE(n) "\"usage\":{\"prompt_tokens\":5,\"completion_tokens\":" #n "}"
#define U(n) "data: {\"choices\":[]," USAGE(n) "}\n\n"
#define DONE "data: [DONE]\n\n"
#define MS(n) ((int64_t)(n)*1000000)
#define PLAY(reply, ...) play(reply, 200, FAK_OK, (const struct write[]){__VA_ARGS__, {0}})

struct write {
    int ms;
    const char *bytes;
};

static void play(struct fak_reply *reply, int status, enum fak_outcome transport,
                 const struct write *writes)
{
    fak_reply_begin(reply);
    reply->status = status;
    int ms = 0;
    for (bool go_on = true; go_on && writes->bytes; writes++)
        go_on = fak_reply_feed(reply, writes->bytes, strlen(writes->bytes), MS(ms = writes->ms));
    fak_reply_end(reply, transport, "reset", MS(ms));
}

static const char *const role_chunks[] = {
    D("\"role\":\"assistant\",\"content\":\"\""),
    D("\"role\":\"assistant\",\"content\":null"),
    D("\"role\":\"assistant\""),
    D("\"role\":\"assistant\",\"reasoning_content\":\"\",\"tool_calls\":[]"),
};

START_TEST(a_role_chunk_is_no_token)
{
    FAK_AUTO_REPLY struct fak_reply reply;
    PLAY(&reply, {2, role_chunks[_i]}, {200, TEXT("a") FIN DONE});
    ck_assert_int_eq(reply.first_token_ns, MS(200));
    ck_assert_uint_eq(reply.chunks, 1);
}

static const char *const reasoning_chunks[] = {
    D("\"reasoning\":\"x\""),
    D("\"reasoning_content\":\"x\""),
    D("\"reasoning\":\"x\",\"reasoning_content\":\"x\""),
};

START_TEST(reasoning_is_a_token_but_no_answer)
{
    FAK_AUTO_REPLY struct fak_reply reply;
    PLAY(&reply, {50, reasoning_chunks[_i]}, {900, TEXT("y") FIN DONE});
    ck_assert_int_eq(reply.first_token_ns, MS(50));
    ck_assert_int_eq(reply.first_answer_ns, MS(900));
    ck_assert_uint_eq(reply.chunks, 2);
    ck_assert_str_eq(reply.reasoning.bytes, "x");

    FAK_AUTO_REPLY struct fak_reply unanswered;
    PLAY(&unanswered, {50, reasoning_chunks[_i]}, {60, FIN DONE});
    ck_assert_int_eq(unanswered.outcome, FAK_OK);
    ck_assert_int_eq(unanswered.first_answer_ns, FAK_NONE);
}

START_TEST(tokens_come_from_usage_not_from_chunks)
{
    FAK_AUTO_REPLY struct fak_reply reply;
    PLAY(&reply, {100, TEXT("a")}, {140, TEXT(" b c d e")}, {180, TEXT(" f g h i") FIN U(9) DONE});
    ck_assert_int_eq(reply.completion_tokens, 9);
    ck_assert_double_eq(fak_reply_tpot_ms(&reply), 10);
    ck_assert_uint_eq(reply.chunks, 3);
    ck_assert_int_eq(reply.chunk_ns[2] - reply.chunk_ns[1], MS(40));
    ck_assert_uint_eq(reply.warnings, 0);
}

START_TEST(a_reply_may_be_only_a_call)
{
    FAK_AUTO_REPLY struct fak_reply reply;
    PLAY(&reply, {60, CALL("\"id\":\"a\",\"function\":{\"name\":\"f\",\"arguments\":\"\"}")},
         {70, CALL("\"function\":{\"arguments\":\"{\\\"x\\\"\"}")},
         {80, CALL("\"function\":{\"arguments\":\":1}\"}") FINISH("tool_calls") DONE});
    ck_assert_int_eq(reply.outcome, FAK_OK);
    ck_assert_int_eq(reply.first_token_ns, MS(60));
    ck_assert_uint_eq(reply.calls.count, 1);
    ck_assert_str_eq(reply.calls.items[0].name.bytes, "f");
    ck_assert_str_eq(reply.calls.items[0].arguments.bytes, "{\"x\":1}");
}

START_TEST(calls_that_share_an_index_split_on_their_ids)
{
    FAK_AUTO_REPLY struct fak_reply reply;
    PLAY(&reply,
         {1, CALL("\"id\":\"a\",\"function\":{\"name\":\"f\",\"arguments\":\"{\\\"x\\\":1}\"}")},
         {2, CALL("\"id\":\"b\",\"function\":{\"name\":\"f\",\"arguments\":\"{\\\"x\\\":2}\"}")},
         {3, FINISH("tool_calls") DONE});
    ck_assert_uint_eq(reply.calls.count, 2);
    ck_assert_str_eq(reply.calls.items[1].arguments.bytes, "{\"x\":2}");
    ck_assert(reply.warnings & FAK_SHARED_CALL_INDEX);
}

static const char *const usage_chunks[] = {
    U(1),
    "data: {\"choices\":null," USAGE(1) "}\n\n",
    "data: {" USAGE(1) "}\n\n",
};

START_TEST(a_late_usage_chunk_is_no_token)
{
    FAK_AUTO_REPLY struct fak_reply reply;
    PLAY(&reply, {50, TEXT("a") FIN}, {300, usage_chunks[_i]}, {300, DONE});
    ck_assert_int_eq(reply.outcome, FAK_OK);
    ck_assert_int_eq(reply.completion_tokens, 1);
    ck_assert_int_eq(reply.last_token_ns, MS(50));
    ck_assert(isnan(fak_reply_tpot_ms(&reply)));
}

START_TEST(comments_are_no_events)
{
    FAK_AUTO_REPLY struct fak_reply reply;
    PLAY(&reply, {10, ":\n\n"}, {20, ": ping\n\n"}, {30, "id: 1\n\n"}, {500, TEXT("a") FIN DONE});
    ck_assert_uint_eq(reply.chunks, 1);
    ck_assert_int_eq(reply.first_token_ns, MS(500));
}

#define A_B "{\"choices\":[{\"delta\":{\"content\":\"a b\"},\"finish_reason\":\"stop\"}]}"
static const char *const framings[] = {
    "data: " A_B "\n\ndata: [DONE]\n\n",
    "data:" A_B "\r\n\r\ndata:[DONE]\r\n\r\n",
    "data:" A_B "\r\rdata:[DONE]\r\r",
    "data: {\"choices\":\r\ndata: [{\"delta\":{\"content\":\"a b\"}}]}\r\n\r\ndata: [DONE]\r\n\r\n",
    "\xEF\xBB\xBF"
    "data: " A_B "\n\ndata: [DONE]",
    "\n\nevent: message\ndata: " A_B "\n\n" DONE,
};

START_TEST(framing_and_splits_change_nothing)
{
    const char *stream = framings[_i];
    for (size_t cut = 0; cut <= strlen(stream); cut++) {
        FAK_AUTO char *head = fak_copy_bytes(stream, cut);
        FAK_AUTO_REPLY struct fak_reply reply;
        PLAY(&reply, {1, head}, {2, stream + cut});
        ck_assert_msg(reply.outcome == FAK_OK, "cut at %zu: %s", cut, reply.error);
        ck_assert_str_eq(reply.content.bytes, "a b");
        ck_assert(!(reply.warnings & FAK_NO_DONE));
    }
}

START_TEST(an_event_counts_when_it_is_whole)
{
    FAK_AUTO_REPLY struct fak_reply reply;
    PLAY(&reply, {10, "data:"}, {20, " {\"choices\":[{\"delta\":{\"content\":\"a"},
         {30, " b\"}}]}\n\n" FIN DONE});
    ck_assert_int_eq(reply.first_token_ns, MS(30));
}

START_TEST(several_events_may_share_a_read)
{
    FAK_AUTO_REPLY struct fak_reply reply;
    PLAY(&reply, {5, TEXT("a") TEXT("b") TEXT("c") FIN DONE});
    ck_assert_uint_eq(reply.chunks, 3);
    ck_assert_double_eq(fak_reply_tpot_ms(&reply), 0);
    ck_assert(reply.warnings & FAK_NO_USAGE);
}

/* Chunks like the one before skip the parser, which must change nothing. */
static const struct {
    const char *chunk, *content;
    size_t chunks;
    enum fak_outcome outcome;
} lookalikes[] = {
    {TEXT("\\u00e9\\n"), "ab\xC3\xA9\n", 3, FAK_OK},
    {TEXT(""), "ab", 2, FAK_OK},
    {TEXT("c\",\"reasoning\":\"r"), "abc", 3, FAK_OK},
    {TEXT("c\",\"content\":\"d"), "ab", 2, FAK_MALFORMED},
    {TEXT("c\\"), "ab", 2, FAK_MALFORMED},
    {TEXT("\xFF"), "ab", 2, FAK_MALFORMED},
    {"event: error\n" TEXT("c"), "ab", 2, FAK_SERVER_ERROR},
};

START_TEST(a_chunk_like_the_last_is_checked_as_strictly)
{
    FAK_AUTO_REPLY struct fak_reply reply;
    PLAY(&reply, {1, TEXT("a")}, {2, TEXT("b")}, {3, lookalikes[_i].chunk}, {4, FIN DONE});
    ck_assert_int_eq(reply.outcome, lookalikes[_i].outcome);
    ck_assert_str_eq(reply.content.bytes, lookalikes[_i].content);
    ck_assert_uint_eq(reply.chunks, lookalikes[_i].chunks);
}

START_TEST(a_burst_is_marked_as_buffered)
{
    FAK_AUTO_REPLY struct fak_reply burst;
    FAK_AUTO_REPLY struct fak_reply paced;
    PLAY(&burst, {500, TEXT("a") TEXT("b") TEXT("c") TEXT("d") FIN DONE});
    PLAY(&paced, {25, TEXT("a")}, {50, TEXT("b")}, {75, TEXT("c")}, {100, TEXT("d") FIN DONE});
    ck_assert(burst.warnings & FAK_BUFFERED);
    ck_assert(!(paced.warnings & FAK_BUFFERED));
}

static const struct {
    const char *body;
    int status;
    enum fak_outcome transport, outcome;
    const char *error;
} failures[] = {
    {TEXT("a") "data: {\"error\":{\"message\":\"boom\"}}\n\n" DONE, 200, FAK_OK, FAK_SERVER_ERROR,
     "boom"},
    {TEXT("a") "data: {\"error\":\"boom\"}\n\n" DONE, 200, FAK_OK, FAK_SERVER_ERROR, "boom"},
    {"{\"error\":{\"message\":\"boom\"}}", 200, FAK_OK, FAK_SERVER_ERROR, "boom"},
    {"{\"object\":\"error\",\"message\":\"boom\"}", 200, FAK_OK, FAK_SERVER_ERROR, "boom"},
    {"error: {\"code\":400,\"message\":\"too long\"}\n\n" DONE, 200, FAK_OK, FAK_SERVER_ERROR,
     "too long"},
    {TEXT("a") "event: error\ndata: overloaded\n\n", 200, FAK_OK, FAK_SERVER_ERROR, "overloaded"},
    {TEXT("a") FINISH("abort") DONE, 200, FAK_OK, FAK_SERVER_ERROR, "abort"},
    {D("\"role\":\"assistant\"") U(256) DONE, 200, FAK_OK, FAK_EMPTY, "no token"},
    {"", 200, FAK_OK, FAK_EMPTY, "no token"},
    {TEXT("a"), 200, FAK_TRUNCATED, FAK_TRUNCATED, "reset"},
    {TEXT("a") FIN, 200, FAK_TRUNCATED, FAK_TRUNCATED, "reset"},
    {TEXT("a"), 200, FAK_OK, FAK_TRUNCATED, "finish_reason"},
    {TEXT("a") "data: {\"choices\":[}\n\n" DONE, 200, FAK_OK, FAK_MALFORMED, "JSON"},
    {"<html>Welcome</html>", 200, FAK_OK, FAK_MALFORMED, "JSON"},
    {"{\"error\":{\"message\":\"slow down\"}}", 429, FAK_OK, FAK_REFUSED, "HTTP 429: slow down"},
    {TEXT("a") FIN DONE, 503, FAK_OK, FAK_REFUSED, "HTTP 503"},
};

START_TEST(a_failure_is_never_a_success)
{
    FAK_AUTO_REPLY struct fak_reply reply;
    play(&reply, failures[_i].status, failures[_i].transport,
         (const struct write[]){{1, failures[_i].body}, {0}});
    ck_assert_int_eq(reply.outcome, failures[_i].outcome);
    ck_assert_msg(strstr(reply.error, failures[_i].error), "%s", reply.error);
    ck_assert_int_eq(reply.completion_tokens, 0);
    ck_assert(isnan(fak_reply_tpot_ms(&reply)));
    ck_assert(reply.outcome != FAK_EMPTY || reply.first_token_ns == FAK_NONE);
}

START_TEST(a_clean_end_without_done_is_a_success_with_a_warning)
{
    FAK_AUTO_REPLY struct fak_reply reply;
    PLAY(&reply, {1, TEXT("a") FIN U(1)});
    ck_assert_int_eq(reply.outcome, FAK_OK);
    ck_assert_uint_eq(reply.warnings, FAK_NO_DONE);
}

START_TEST(a_whole_reply_is_read_with_its_cached_tokens)
{
    FAK_AUTO_REPLY struct fak_reply reply;
    PLAY(&reply, {10, " {\"model\":\"m\",\"error\":null,\"choices\":[{\"message\":{\"content\":"},
         {20, "\"a\\u0000b\"},\"finish_reason\":\"stop\"}],\"usage\":{\"completion_tokens\":2,"
              "\"prompt_tokens\":9,\"prompt_tokens_details\":{\"cached_tokens\":4}}}"});
    ck_assert_int_eq(reply.outcome, FAK_OK);
    ck_assert_str_eq(reply.content.bytes, "a\xEF\xBF\xBD"
                                          "b");
    ck_assert_int_eq(reply.cached_tokens, 4);
    ck_assert_int_eq(reply.end_ns, MS(20));
    ck_assert(!reply.streamed && !reply.simulated);
}

void add_reply_tests(TCase *tests)
{
    ADD_TABLE(tests, a_role_chunk_is_no_token, role_chunks);
    ADD_TABLE(tests, reasoning_is_a_token_but_no_answer, reasoning_chunks);
    tcase_add_test(tests, tokens_come_from_usage_not_from_chunks);
    tcase_add_test(tests, a_reply_may_be_only_a_call);
    tcase_add_test(tests, calls_that_share_an_index_split_on_their_ids);
    ADD_TABLE(tests, a_late_usage_chunk_is_no_token, usage_chunks);
    tcase_add_test(tests, comments_are_no_events);
    ADD_TABLE(tests, framing_and_splits_change_nothing, framings);
    tcase_add_test(tests, an_event_counts_when_it_is_whole);
    tcase_add_test(tests, several_events_may_share_a_read);
    ADD_TABLE(tests, a_chunk_like_the_last_is_checked_as_strictly, lookalikes);
    tcase_add_test(tests, a_burst_is_marked_as_buffered);
    ADD_TABLE(tests, a_failure_is_never_a_success, failures);
    tcase_add_test(tests, a_clean_end_without_done_is_a_success_with_a_warning);
    tcase_add_test(tests, a_whole_reply_is_read_with_its_cached_tokens);
}
