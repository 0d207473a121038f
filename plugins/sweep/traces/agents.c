/* Who waits for whom in a recorded session. */
#include <math.h>

#include "plugins/sweep/traces/trace.h"

enum {
    RECENT_AGENTS = 16, /* hidden agents that a request may continue */
    LOOK_AHEAD = 64,    /* requests in which an abandoned history may come back */
};

struct list {
    struct trace *trace;
    uint32_t first, end, system_blocks;
    uint32_t *lasts;    /* each agent's last turn so far */
    size_t count, main; /* `main` is NOBODY until that agent's first turn */
};

/* Recorders round start times to whole seconds, but not durations. */
static bool starts_after(const struct turn *turn, const struct turn *earlier)
{
    bool rounded = turn->t == floor(turn->t) && earlier->t == floor(earlier->t);
    return turn->t >= earlier->end - (rounded && turn->t > earlier->t ? 1.0 : 0.001);
}

static void follow(struct trace *trace, uint32_t index, uint32_t after)
{
    struct turn *turn = &trace->turns[index];
    turn->after = after;
    turn->delay_s = turn->t;
    if (after == NOBODY)
        return;
    turn->delay_s = fmax(0, turn->t - trace->turns[after].end);
    trace_follow(trace, index, after);
}

/* An agent's new blocks start with its previous reply, or, where it has none, its system prompt. */
static void set_roles(const struct list *list, const struct turn *turn, uint32_t reply_tokens)
{
    struct prompt *prompt = &list->trace->prompts[turn->prompt];
    uint32_t size = list->trace->block_tokens;
    prompt->system_end = list->system_blocks;
    if (reply_tokens && prompt->shared >= list->system_blocks)
        prompt->assistant_end = prompt->shared + (reply_tokens + size - 1) / size;
}

static bool recurs(const struct list *list, uint32_t index, uint32_t prompt, uint32_t common)
{
    for (uint32_t later = index + 1; later < list->end && later <= index + LOOK_AHEAD; later++)
        if (common_blocks(list->trace, list->trace->turns[later].prompt, prompt) > common)
            return true;
    return false;
}

/* The agent whose history the request extends, or has compacted; NULL if it starts a new one. */
static uint32_t *agent_continued(const struct list *list, uint32_t index)
{
    const struct trace *trace = list->trace;
    const struct turn *turn = &trace->turns[index];
    uint32_t *best = NULL;
    uint32_t longest = 0;
    size_t recent = list->count > RECENT_AGENTS ? list->count - RECENT_AGENTS : 0;
    for (size_t i = list->main < recent ? list->main : recent; i < list->count;
         i = i < recent ? recent : i + 1) {
        const struct turn *last = &trace->turns[list->lasts[i]];
        if (last->model != turn->model || !starts_after(turn, last))
            continue;
        uint32_t common = common_blocks(trace, turn->prompt, last->prompt);
        bool extends = common == trace->prompts[last->prompt].blocks;
        if ((!best || common > longest) &&
            (extends || !recurs(list, index, last->prompt, common))) {
            best = &list->lasts[i];
            longest = common;
        }
    }
    return best;
}

/* The main agent's last turn that had ended when the request began. */
static uint32_t spawner_of(const struct list *list, uint32_t index)
{
    const struct turn *turns = list->trace->turns;
    uint32_t parent = list->lasts[list->main];
    while (parent != NOBODY && parent >= list->first &&
           !starts_after(&turns[index], &turns[parent]))
        parent = turns[parent].after;
    return parent;
}

void agents_join(struct trace *trace, uint32_t last, uint32_t agent, uint32_t parent, double t)
{
    for (uint32_t index = parent + 1; index < trace->turn_count; index++) {
        if (trace->turns[index].agent == agent && trace->turns[index].t >= t) {
            trace->turns[last].joins = index;
            trace->turns[index].waits++;
            return;
        }
    }
}

/* A session may open with a side request, such as for its title. The longest prompt is the work's.
 */
static uint32_t main_model(const struct turn *turns, uint32_t count)
{
    const struct turn *longest = turns;
    for (uint32_t i = 1; i < count; i++)
        longest = turns[i].in > longest->in ? &turns[i] : longest;
    return longest->model;
}

uint32_t agents_link(struct trace *trace, uint32_t first, uint32_t count, uint32_t parent,
                     uint32_t system_blocks)
{
    struct list list = {trace, first, first + count, system_blocks, NULL, 0, NOBODY};
    uint32_t model = main_model(trace->turns + first, count), main_agent = NOBODY;
    for (uint32_t index = first; index < list.end; index++) {
        struct turn *turn = &trace->turns[index];
        uint32_t *last = agent_continued(&list, index);
        turn->agent = last ? trace->turns[*last].agent : trace->agents++;
        set_roles(&list, turn, last ? trace->turns[*last].out : 0);
        if (!last) {
            uint32_t spawner = list.main == NOBODY ? parent : spawner_of(&list, index);
            if (list.main == NOBODY && turn->model == model) {
                list.main = list.count;
                main_agent = turn->agent;
            }
            last = FAK_PUSH(list.lasts, list.count);
            *last = spawner;
        }
        follow(trace, index, *last);
        *last = index;
    }
    for (size_t i = 0; i < list.count; i++)
        if (i != list.main && list.lasts[i] < list.lasts[list.main])
            agents_join(trace, list.lasts[i], main_agent, list.lasts[i],
                        trace->turns[list.lasts[i]].end);
    free(list.lasts);
    return main_agent;
}
