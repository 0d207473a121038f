/* WEKA traces: each document is a session, which may have sub-agents. */
#include "plugins/sweep/traces/formats.h"

#define WEKA_BLOCK_TOKENS 64
#define MAX_SESSION_TURNS 100000

static bool is_subagent(const cJSON *request)
{
    return fak_equal(fak_json_text(request, "type"), "subagent");
}

static bool read_request(struct reading *reading, const cJSON *request)
{
    const char *type = fak_json_text(request, "type");
    if (fak_json_get(request, "type") && !fak_equal(type, "n") && !fak_equal(type, "s"))
        return refuse(reading, request, "type", "\"n\", \"s\" or \"subagent\"");
    struct turn *turn = read_turn(reading, request, "in", "out");
    return turn && read_seconds(reading, request, "t", 1, true, &turn->t) &&
           read_seconds(reading, request, "api_time", 1, false, &turn->end);
}

static bool read_list(struct reading *reading, const cJSON *owner, double owner_t, uint32_t parent);

/* A sub-agent starts from the turn before its marker, and the turn after that waits for it. */
static bool read_subagent(struct reading *reading, const cJSON *marker, double offset,
                          uint32_t before, uint32_t agent)
{
    struct trace *trace = &reading->trace;
    uint32_t first = (uint32_t)trace->turn_count, last = first;
    double t;
    if (!read_seconds(reading, marker, "t", 1, true, &t) ||
        !read_list(reading, marker, t + offset, before))
        return false;
    if (before == NOBODY) {
        reading->corpus->orphans += trace->turn_count - first;
        trace->turn_count = first;
    }
    for (uint32_t index = first; index < trace->turn_count; index++)
        if (trace->turns[index].joins == NOBODY &&
            (trace->turns[last].joins != NOBODY ||
             trace->turns[index].end >= trace->turns[last].end))
            last = index;
    if (last < trace->turn_count)
        agents_join(trace, last, agent, before, 0);
    return true;
}

static bool read_list(struct reading *reading, const cJSON *owner, double owner_t, uint32_t parent)
{
    struct trace *trace = &reading->trace;
    const cJSON *requests = fak_json_get(owner, "requests");
    uint32_t tools, system, first = (uint32_t)trace->turn_count;
    /* Nested times count from the marker in some corpora, and from the session's start in others.
     */
    double offset = fak_json_number(fak_json_first(requests), "t", 0) < owner_t ? owner_t : 0;
    if (!read_tokens(reading, owner, "tool_tokens", 0, &tools) ||
        !read_tokens(reading, owner, "system_tokens", 0, &system))
        return false;
    if (!cJSON_IsArray(requests))
        return refuse(reading, owner, "requests", "a list of requests");
    FAK_EACH (request, requests) {
        if (!cJSON_IsObject(request))
            return refuse(reading, owner, "requests", "a list of objects");
        if (!is_subagent(request) && !read_request(reading, request))
            return false;
    }
    uint32_t count = (uint32_t)trace->turn_count - first, agent = NOBODY, before = NOBODY;
    for (uint32_t index = first; index < first + count; index++)
        trace->turns[index].end += trace->turns[index].t += offset;
    if (count)
        agent = agents_link(trace, first, count, parent,
                            (tools + system + trace->block_tokens - 1) / trace->block_tokens);
    if (first == 0)
        trace->main_agent = agent;
    FAK_EACH (request, requests) {
        if (!is_subagent(request)) {
            before = trace->turns[first].agent == agent ? first : before;
            first++;
        } else if (!read_subagent(reading, request, offset, before, agent)) {
            return false;
        }
    }
    return true;
}

bool weka_read(struct reading *reading, const cJSON *document)
{
    if (!read_tokens(reading, document, "block_size", WEKA_BLOCK_TOKENS,
                     &reading->trace.block_tokens))
        return false;
    if (!reading->trace.block_tokens)
        return refuse(reading, document, "block_size", "at least 1");
    if (reading->trace.prompt_count > MAX_SESSION_TURNS)
        return refuse(reading, document, "requests", "at most 100,000 in one session");
    if (!read_list(reading, document, 0, NOBODY))
        return false;
    finish_trace(reading);
    return true;
}
