/* Tool calls, put together from the pieces that a stream sends. */
#ifndef FAKRUN_CALLS_H
#define FAKRUN_CALLS_H /* Layer: sdk/protocols */

#include "fakrun/json.h"

#define FAK_CALLS_LIMITS "1,024 tool calls, 64 members in one, or 64 MiB of them"

struct fak_call {
    int64_t index;
    char *id;
    struct fak_text name, arguments;
    bool is_custom; /* its `arguments` are free text, not JSON */
    cJSON *extra;   /* members beyond the standard ones, or NULL */
};

struct fak_calls {
    struct fak_call *items;
    size_t count;
    bool shared_index; /* two calls came under one index, and were told apart by their ids */
    bool overflowed;   /* they passed FAK_CALLS_LIMITS, and the rest was left out */
    size_t bytes;
};

/* Adds a delta's `tool_calls`, or with `whole` a finished message's. */
void fak_calls_add(struct fak_calls *calls, const cJSON *tool_calls, bool whole);
/* One element of a delta's `tool_calls`, carrying the whole call. */
cJSON *fak_call_delta(const struct fak_call *call, size_t index);
void fak_calls_free(struct fak_calls *calls);

#endif
