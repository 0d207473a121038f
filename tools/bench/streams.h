/* Whole streamed replies, as vLLM words them in each protocol. */
#ifndef TOOLS_BENCH_STREAMS_H
#define TOOLS_BENCH_STREAMS_H

#include "fakrun/text.h"

/* An HTTP response in which each event is a chunk. Token `i` ends at byte `ends[i]`; the first
 * comes with all that is before it, and the last with all that is after it. */
struct stream {
    struct fak_text bytes;
    size_t *ends;
    int tokens;
};

/* By the route in a request's first line; NULL if it is no model's. It lasts, so `tokens` is
 * either 1 or always the same. */
const struct stream *stream_for(const char *request, int tokens);

#endif
