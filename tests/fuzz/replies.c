/* In every protocol, a reply means the same however reads cut it. */
#include "fakrun/query.h"
#include "tests/fuzz/fuzz.h"

static cJSON *transcript(const struct fak_protocol *protocol, const char *bytes, size_t size,
                         size_t step)
{
    FAK_AUTO_REPLY struct fak_reply reply;
    fak_reply_begin(&reply);
    reply.protocol = protocol;
    reply.status = 200;
    for (size_t at = 0; at < size; at += step)
        if (!fak_reply_feed(&reply, bytes + at, size - at < step ? size - at : step, 1))
            break;
    fak_reply_end(&reply, FAK_OK, NULL, 2);
    HOLDS(reply.outcome == FAK_OK ? reply.chunks > 0 : reply.error != NULL);
    return fak_reply_transcript(&reply);
}

int LLVMFuzzerTestOneInput(const char *bytes, size_t size)
{
    for (const struct fak_protocol *const *protocol = fak_protocols; *protocol; protocol++) {
        FAK_AUTO_JSON cJSON *at_once = transcript(*protocol, bytes, size, size);
        FAK_AUTO_JSON cJSON *in_pieces = transcript(*protocol, bytes, size, 1 + size % 7);
        HOLDS(fak_json_equal(at_once, in_pieces));
    }
    return 0;
}
