/* A stream means the same to the client and to the gateway however reads cut it, and no call that
 * the gateway's policy denies gets through. */
#include "plugins/gateway/gateway.h"
#include "tests/fuzz/fuzz.h"

static struct fak_reply *read_reply(const char *bytes, size_t size, size_t step)
{
    struct fak_reply *reply = fak_alloc(1, sizeof *reply);
    fak_reply_begin(reply);
    reply->status = 200;
    for (size_t at = 0; at < size; at += step)
        if (!fak_reply_feed(reply, bytes + at, size - at < step ? size - at : step, 1))
            break;
    fak_reply_end(reply, FAK_OK, NULL, 2);
    return reply;
}

static cJSON *transcript(const char *bytes, size_t size, size_t step)
{
    FAK_AUTO struct fak_reply *reply = read_reply(bytes, size, step);
    cJSON *all = fak_reply_transcript(reply);
    fak_reply_free(reply);
    return all;
}

static void filter(const char *bytes, size_t size, bool whole)
{
    FAK_AUTO_JSON cJSON *policy = fak_json("{allow: ['ls'], redact_fields: ['key']}");
    struct gateway gateway = {.policy = fak_policy_new(policy, NULL)};
    struct fak_filter filter = reply_filter(&gateway, &(struct fak_text){0}, false);
    FAK_AUTO_TEXT struct fak_text body = {0};
    FAK_AUTO_TEXT struct fak_text out = {0};
    fak_text_add(&body, bytes, size);
    if (whole && filter.whole(filter.state, &body, &out, NULL))
        HOLDS(fak_span_check(out.bytes, out.size, NULL).at);
    else if (!whole && filter.stream(filter.state, bytes, size, &out))
        filter.stream_end(filter.state, &out);
    filter.free(filter.state);
    free(gateway.meters.counters);
    fak_policy_free(gateway.policy);

    FAK_AUTO struct fak_reply *reply = read_reply(out.bytes, out.size, out.size);
    for (size_t i = 0; i < reply->calls.count; i++)
        HOLDS(!fak_equal(reply->calls.items[i].name.bytes, "rm"));
    fak_reply_free(reply);
}

int LLVMFuzzerTestOneInput(const char *bytes, size_t size)
{
    FAK_AUTO_JSON cJSON *at_once = transcript(bytes, size, size);
    FAK_AUTO_JSON cJSON *in_pieces = transcript(bytes, size, 1 + size % 7);
    HOLDS(fak_json_equal(at_once, in_pieces));
    filter(bytes, size, size && *bytes == '{');
    return 0;
}
