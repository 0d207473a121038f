/* Mooncake traces: each document is a request, and a file is one trace. */
#include "plugins/sweep/traces/formats.h"

#define MOONCAKE_BLOCK_TOKENS 512

bool mooncake_read(struct reading *reading, const cJSON *document)
{
    struct trace *trace = &reading->trace;
    trace->open_loop = true;
    trace->block_tokens = MOONCAKE_BLOCK_TOKENS;
    struct turn *turn = read_turn(reading, document, "input_length", "output_length");
    if (!turn || !read_seconds(reading, document, "timestamp", 1000, true, &turn->t))
        return false;
    if (!fits_context(reading->corpus, turn)) {
        reading->corpus->too_long++;
        trace->turn_count--;
    }
    return true;
}
