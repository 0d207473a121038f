/* Splits a stream of server-sent events, however its bytes were cut into reads. */
#ifndef FAKRUN_SSE_H
#define FAKRUN_SSE_H /* Layer: sdk/net */

#include "fakrun/text.h"

#define FAK_SSE_MAX_EVENT_BYTES ((size_t)64 << 20)

/* All up to a blank line. It is valid during the callback only. */
struct fak_sse_event {
    const struct fak_text *raw;  /* as it came, comments and the blank line included */
    const struct fak_text *data; /* NULL for a comment or a keep-alive */
    bool is_error;               /* it came as "error: …", or under "event: error" */
};

/* Set `deliver` and `context`; zero the rest. `deliver` returns false to stop. */
struct fak_sse {
    bool (*deliver)(void *context, const struct fak_sse_event *event);
    void *context;
    struct fak_text raw, data;
    size_t line_start;
    bool has_data, is_error, after_cr, past_first_line;
};

/* False when `deliver` stopped it, or an event is over the limit. */
bool fak_sse_feed(struct fak_sse *sse, const char *bytes, size_t size);
/* At a clean end: delivers a last event that lacks its blank line. */
bool fak_sse_finish(struct fak_sse *sse);
void fak_sse_free(struct fak_sse *sse);

#endif
