/* Files in which each row is a request, and some rows belong together. */
#include <search.h>

#include "plugins/sweep/traces/formats.h"

struct named_agent {
    struct agent agent; /* first, so that the two pointers convert */
    char *id;
};

static int by_id(const void *a, const void *b)
{
    return strcmp(((const struct named_agent *)a)->id, ((const struct named_agent *)b)->id);
}

static void free_agent(void *agent)
{
    free(((struct named_agent *)agent)->id);
    free(agent);
}

struct agent *agent_of(struct reading *reading, const cJSON *id)
{
    struct named_agent *fresh = fak_alloc(1, sizeof *fresh);
    *fresh = (struct named_agent){{reading->trace.agents}, fak_json_spell(id)};
    struct named_agent **found = tsearch(fresh, &reading->agents, by_id);
    if (!found)
        abort();
    if (*found == fresh)
        reading->trace.agents++;
    else
        free_agent(fresh);
    return &(*found)->agent;
}

/* Prompts are numbered in the file's order. */
static int by_time(const void *left, const void *right)
{
    const struct turn *a = left, *b = right;
    if (a->t != b->t)
        return a->t < b->t ? -1 : 1;
    return (a->prompt > b->prompt) - (a->prompt < b->prompt);
}

/* Agents are numbered anew, in the order in which they start. */
void requests_order(struct reading *reading)
{
    struct trace *trace = &reading->trace;
    tdestroy(FAK_TAKE(reading->agents), free_agent);
    if (trace->turn_count)
        qsort(trace->turns, trace->turn_count, sizeof *trace->turns, by_time);
    FAK_AUTO struct turn **lasts = fak_alloc(trace->agents, sizeof(struct turn *));
    trace->agents = 0;
    trace->is_untimed = !reading->has_times;
    for (uint32_t i = 0; i < trace->turn_count; i++) {
        struct turn *turn = &trace->turns[i], **last = &lasts[turn->agent];
        turn->agent = *last ? (*last)->agent : trace->agents++;
        if (*last && reading->waits_for_replies)
            trace_follow(trace, i, (uint32_t)(*last - trace->turns));
        *last = turn;
    }
}
