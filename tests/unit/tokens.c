/* Streams whose tokens are not where they seem. In each, the engine makes 64 tokens: the first at
 * 100 ms, and the others 5 ms apart. */
#include <math.h>

#include "fakrun/timing.h"
#include "tests/unit/suites.h"

#define TEXT(text) "\"content\":\"" text "\""
#define ROLE "\"role\":\"assistant\","
#define COUNTS(more) "{\"prompt_tokens\":5," more "}"
#define ALL_64 COUNTS("\"completion_tokens\":64")
#define REASONING(n) ",\"completion_tokens_details\":{\"reasoning_tokens\":" #n "}"
#define WITHHELD NAN
#define TWELVE " w w w w w w w w w w w w"

/* `count` chunks with this delta, `gap_ms` apart. */
struct run {
    double at_ms, gap_ms;
    int count;
    const char *delta;
};

static const struct stream {
    const char *name;
    double ttft_ms, tpot_ms, e2el_ms;
    const char *usage;
    struct run runs[4];
    double finish_ms; /* 0 for 415 */
} streams[] = {
    {"plain", 100, 5, 415, ALL_64, {{100, 5, 64, TEXT(" w")}}},
    {"a late ending", 100, 5, 415, ALL_64, {{100, 5, 64, TEXT(" w")}}, 615},
    {"a late ending after steps of three",
     100,
     5,
     415,
     ALL_64,
     {{100, 0, 1, TEXT(" w")}, {115, 15, 21, TEXT(" w w w")}},
     615},
    {"hidden reasoning",
     340,
     5,
     415,
     COUNTS("\"completion_tokens\":64" REASONING(48)),
     {{340, 5, 16, TEXT(" word")}}},
    {"hidden reasoning that only the total has",
     340,
     5,
     415,
     COUNTS("\"completion_tokens\":16,\"total_tokens\":69"),
     {{340, 5, 16, TEXT(" word")}}},
    {"hidden reasoning that nothing names",
     260,
     WITHHELD,
     415,
     ALL_64,
     {{260, 5, 32, TEXT(" word")}}},
    {"a few hidden tokens", 120, 5, 415, ALL_64, {{120, 5, 60, TEXT(" word")}}},
    {"reasoning counted apart",
     100,
     5,
     415,
     COUNTS("\"completion_tokens\":16" REASONING(48)),
     {{100, 5, 48, "\"reasoning_content\":\" w\""}, {340, 5, 16, TEXT(" w")}}},
    {"reasoning within the answer",
     100,
     5,
     415,
     COUNTS("\"completion_tokens\":64" REASONING(48)),
     {{100, 5, 64, TEXT(" w")}}},
    {"a count that is far too low",
     100,
     WITHHELD,
     415,
     COUNTS("\"completion_tokens\":16"),
     {{100, 5, 64, TEXT(" w")}}},
    {"a tail without chunks", 100, 5, 415, ALL_64, {{100, 5, 16, TEXT(" w")}}},
    {"a short tail after pieces of words",
     100,
     5,
     415,
     ALL_64,
     {{100, 5, 30, TEXT(" w")}, {250, 5, 28, TEXT("ing")}}},
    {"a tail after one token", 100, 5, 415, ALL_64, {{100, 5, 1, TEXT("I")}}},
    {"a tail after steps of three",
     100,
     5,
     415,
     ALL_64,
     {{100, 0, 1, TEXT(" w")}, {115, 15, 10, TEXT(" w w w")}}},
    {"a gap in the middle",
     100,
     5,
     415,
     ALL_64,
     {{100, 5, 16, TEXT(" w")}, {340, 5, 16, TEXT(" w")}}},
    {"a tail of empty chunks",
     100,
     5,
     415,
     ALL_64,
     {{100, 5, 16, TEXT(" w")}, {180, 5, 48, TEXT("")}}},
    {"nothing but empty chunks",
     100,
     5,
     415,
     ALL_64,
     {{1, 0, 1, ROLE TEXT("")}, {100, 5, 64, TEXT("")}}},
    {"empty chunks that keep it alive",
     100,
     5,
     415,
     ALL_64,
     {{10, 10, 9, TEXT("")}, {100, 5, 64, TEXT(" w")}}},
    {"a space beside the role",
     100,
     5,
     415,
     ALL_64,
     {{1, 0, 1, ROLE TEXT(" ")}, {100, 5, 64, TEXT(" w")}}},
    {"line breaks before pieces of words",
     100,
     5,
     415,
     ALL_64,
     {{1, 1, 2, TEXT("\\n")}, {100, 0, 1, TEXT(" w")}, {115, 15, 21, TEXT(" unbelievably,")}}},
    {"a line break as the first token",
     100,
     5,
     415,
     ALL_64,
     {{100, 0, 1, ROLE TEXT("\\n")}, {105, 5, 63, TEXT(" w")}}},
    {"typed parts",
     100,
     5,
     415,
     ALL_64,
     {{100, 5, 32, "\"content\":[{\"type\":\"thinking\",\"thinking\":[{\"text\":\" w\"}]}]"},
      {260, 5, 16, "\"content\":[{\"type\":\"thinking\",\"thinking\":\" w\"}]"},
      {340, 5, 16, "\"content\":{\"type\":\"text\",\"text\":\" w\"}"}}},
    {"a big first chunk",
     335,
     5,
     415,
     ALL_64,
     {{335, 0, 1, TEXT(TWELVE TWELVE TWELVE TWELVE)}, {340, 5, 16, TEXT(" word")}}},
    {"a burst of chunks at first",
     335,
     5,
     415,
     ALL_64,
     {{335, 0, 48, TEXT(" w")}, {340, 5, 16, TEXT(" w")}}},
    {"four tokens in every chunk", 115, 5, 415, ALL_64, {{115, 20, 16, TEXT(" w w w w")}}},
    {"counts of zero",
     115,
     WITHHELD,
     415,
     "{\"prompt_tokens\":0,\"completion_tokens\":0}",
     {{115, 20, 16, TEXT(" w w w w")}}},
    {"a big second chunk at once",
     335,
     5,
     415,
     ALL_64,
     {{335, 0, 1, TEXT(" w")},
      {335, 0, 1, TEXT(TWELVE TWELVE TWELVE " w w w w w w w w w w w")},
      {340, 5, 16, TEXT(" w")}}},
    {"hidden reasoning before Chinese",
     340,
     WITHHELD,
     415,
     ALL_64,
     {{340, 5, 16, TEXT("\\u4f60\\u597d")}}},
    {"hidden reasoning before pieces of words",
     180,
     WITHHELD,
     415,
     ALL_64,
     {{180, 5, 24, TEXT(" token")}, {300, 5, 24, TEXT("izer")}}},
    {"a late ending after steps of real text",
     100,
     5,
     415,
     ALL_64,
     {{100, 0, 1, TEXT(" w")}, {115, 15, 21, TEXT(" tokenizer,")}},
     700},
    {"an invisible space beside the role",
     100,
     5,
     415,
     ALL_64,
     {{1, 0, 1, ROLE TEXT("\\u200b")}, {100, 5, 64, TEXT(" w")}}},
    {"a template's opening beside the role",
     100,
     5,
     415,
     ALL_64,
     {{1, 0, 1, ROLE TEXT("<think>")}, {100, 5, 64, TEXT(" w")}}},
    {"an early space, and a counted end",
     105,
     5,
     415,
     ALL_64,
     {{1, 0, 1, ROLE TEXT("")}, {2, 0, 1, TEXT(" ")}, {105, 5, 63, TEXT(" w")}}},
    {"other names for the counts",
     115,
     5,
     415,
     "{\"input_tokens\":5,\"output_tokens\":64}",
     {{115, 20, 16, TEXT(" w w w w")}}},
};

static void feed(struct fak_reply *reply, double at_ms, const char *choice)
{
    FAK_AUTO char *event = fak_format("data: {\"choices\":[{%s}]}\n\n", choice);
    ck_assert(fak_reply_feed(reply, event, strlen(event), (int64_t)(at_ms * 1e6)));
}

START_TEST(tokens_and_time_agree)
{
    const struct stream *stream = &streams[_i];
    FAK_AUTO_REPLY struct fak_reply reply;
    fak_reply_begin(&reply);
    reply.status = 200;
    reply.drops_text = _i % 2;
    for (const struct run *run = stream->runs; run->count; run++) {
        FAK_AUTO char *choice = fak_format("\"delta\":{%s}", run->delta);
        for (int i = 0; i < run->count; i++)
            feed(&reply, run->at_ms + i * run->gap_ms, choice);
    }
    double finish_ms = stream->finish_ms ? stream->finish_ms : 415;
    FAK_AUTO char *last = fak_format(
        "\"delta\":{" TEXT("") "},\"finish_reason\":\"length\",\"usage\":%s", stream->usage);
    feed(&reply, finish_ms, last);
    fak_reply_end(&reply, FAK_OK, NULL, (int64_t)(finish_ms * 1e6));
    struct fak_timing timing = fak_timing_of(&reply, 0, 0);
    double ttft = fak_ttft_ms(&timing), tpot = fak_tpot_ms(&timing), e2el = fak_e2el_ms(&timing);
    ck_assert_msg(reply.outcome == FAK_OK && !(reply.warnings & FAK_BUFFERED) &&
                      ttft == stream->ttft_ms && e2el == stream->e2el_ms &&
                      (isnan(stream->tpot_ms) ? isnan(tpot) : fabs(tpot - stream->tpot_ms) < 1e-9),
                  "%s: %g, %g and %g ms", stream->name, ttft, tpot, e2el);
    ck_assert(isnan(tpot) || reply.completion_tokens == 64);
    ck_assert_int_ne(reply.prompt_tokens, 0);
}

void add_tokens_tests(TCase *tests)
{
    ADD_TABLE(tests, tokens_and_time_agree, streams);
}
