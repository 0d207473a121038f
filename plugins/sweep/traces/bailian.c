/* Qwen Bailian's traces: each document is a request with its whole prompt, due at its own time. */
#include "plugins/sweep/traces/formats.h"

#define BAILIAN_BLOCK_TOKENS 16

/* A row names only the row before it, so its own id is made to stand for that one's agent. */
static uint32_t agent_for(struct reading *reading, const cJSON *row)
{
    const cJSON *own = fak_json_get(row, "chat_id"), *parent = fak_json_get(row, "parent_chat_id");
    FAK_AUTO char *named = parent ? fak_json_spell(parent) : NULL;
    struct agent *agent = own ? agent_of(reading, own) : NULL;
    uint32_t number = !fak_is_empty(named) && !fak_starts_with(named, "-1")
                          ? agent_of(reading, parent)->number
                      : agent ? agent->number
                              : reading->trace.agents++;
    if (agent)
        agent->number = number;
    return number;
}

bool bailian_read(struct reading *reading, const cJSON *document)
{
    struct trace *trace = &reading->trace;
    trace->open_loop = reading->has_times = true;
    trace->block_tokens = BAILIAN_BLOCK_TOKENS;
    if (!read_id(reading, document, "chat_id"))
        return false;
    uint32_t agent = agent_for(reading, document);
    struct turn *turn = read_turn(reading, document, "input_length", "output_length");
    if (!turn || !read_seconds(reading, document, "timestamp", 1, true, &turn->t))
        return false;
    turn->agent = agent;
    if (!fits_context(reading->corpus, turn->in, turn->out)) {
        reading->corpus->too_long++;
        trace->turn_count--;
    }
    return true;
}
