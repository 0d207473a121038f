#include "plugins/sweep/traces/session.h"

#include <math.h>

#define LONGEST_PAUSE_S 4e9
#define SKIPPED UINT32_MAX /* in `waits`: the turn came before the start */

static int64_t pause_ns(const struct session *session, double seconds)
{
    return (int64_t)(fmin(seconds * session->time_scale, LONGEST_PAUSE_S) * 1e9);
}

static void release(struct session *session, uint32_t turn)
{
    if (turn != NOBODY && session->waits[turn] != SKIPPED && --session->waits[turn] == 0)
        session->ready[session->ready_count++] = turn;
}

static double start_time(const struct trace *trace, double share)
{
    double first = INFINITY, last = 0;
    for (size_t i = 0; i < trace->turn_count; i++) {
        first = fmin(first, trace->turns[i].t);
        last = fmax(last, trace->turns[i].t);
    }
    return fmin(first + (last - first) * share, last);
}

static void start_at(struct session *session, double start_s, int64_t now_ns)
{
    const struct trace *trace = session->trace;
    for (uint32_t i = 0; i < trace->turn_count; i++) {
        session->waits[i] = trace->turns[i].t < start_s ? SKIPPED : trace->turns[i].waits + 1;
        session->due_ns[i] = now_ns + pause_ns(session, trace->turns[i].t - start_s);
    }
    for (uint32_t i = 0; i < trace->turn_count; i++) {
        const struct turn *turn = &trace->turns[i];
        if (session->waits[i] == SKIPPED) {
            release(session, turn->joins);
            continue;
        }
        if (turn->after != NOBODY && session->waits[turn->after] == SKIPPED) {
            release(session, i);
            if (trace->turns[turn->after].agent == turn->agent)
                session->primers[session->primer_count++] = turn->after;
        }
        release(session, i);
    }
}

bool session_start_agent(struct session *session, int64_t now_ns)
{
    const struct trace *trace = session->trace;
    while (session->next_start < trace->turn_count && trace->turns[session->next_start].waits)
        session->next_start++;
    if (session->next_start == trace->turn_count)
        return false;
    uint32_t turn = session->next_start++;
    if (session->is_untimed)
        session->due_ns[turn] =
            now_ns + session->skipped_ns + pause_ns(session, trace->turns[turn].delay_s);
    release(session, turn);
    return true;
}

/* Agents are let start one by one, so that few turns are ever ready. */
static void start_open_loop(struct session *session, int64_t now_ns)
{
    const struct trace *trace = session->trace;
    for (uint32_t i = 0; i < trace->turn_count; i++) {
        const struct turn *turn = &trace->turns[i];
        session->waits[i] = 1;
        session->due_ns[i] = now_ns + pause_ns(session, fmax(turn->t, turn->end) - trace->turns->t);
    }
    if (!session->is_untimed)
        session_start_agent(session, now_ns);
}

struct session *session_new(const struct trace *trace, double share, double time_scale,
                            int64_t now_ns)
{
    struct session *session = fak_alloc(1, sizeof *session);
    *session = (struct session){
        .trace = trace,
        .time_scale = time_scale,
        .is_untimed = trace->open_loop && (trace->is_untimed || time_scale == 0),
        .agents = fak_alloc(trace->agents, sizeof(struct agent_state)),
        .due_ns = fak_alloc(trace->turn_count, sizeof(int64_t)),
        .waits = fak_alloc(trace->turn_count, sizeof(uint32_t)),
        .seen_blocks = fak_alloc(trace->prompt_count, sizeof(uint32_t)),
        .ready = fak_alloc(trace->turn_count, sizeof(uint32_t)),
        .primers = fak_alloc(trace->turn_count, sizeof(uint32_t)),
        .active_ns = now_ns,
    };
    if (trace->open_loop)
        start_open_loop(session, now_ns);
    else
        start_at(session, start_time(trace, share), now_ns);
    return session;
}

void session_free(struct session *session)
{
    if (!session)
        return;
    for (uint32_t i = 0; i < session->trace->agents; i++) {
        cJSON_Delete(session->agents[i].history);
        free(session->agents[i].token);
    }
    free(session->agents);
    free(session->due_ns);
    free(session->waits);
    free(session->seen_blocks);
    free(session->ready);
    free(session->primers);
    free(session);
}

static size_t earliest(const struct session *session)
{
    size_t best = 0;
    for (size_t i = 1; i < session->ready_count; i++)
        if (session->due_ns[session->ready[i]] < session->due_ns[session->ready[best]])
            best = i;
    return best;
}

int64_t session_wait_ns(const struct session *session, int64_t now_ns)
{
    return session->due_ns[session->ready[earliest(session)]] - (now_ns + session->skipped_ns);
}

uint32_t session_take(struct session *session)
{
    size_t slot = earliest(session);
    uint32_t turn = session->ready[slot];
    session->ready_count--;
    if (session->trace->open_loop) /* turns that are due together keep their order */
        memmove(session->ready + slot, session->ready + slot + 1,
                (session->ready_count - slot) * sizeof turn);
    else
        session->ready[slot] = session->ready[session->ready_count];
    if (session->trace->open_loop && !session->is_untimed && !session->trace->turns[turn].waits)
        session_start_agent(session, 0);
    return turn;
}

void session_end_agent(struct session *session, uint32_t turn)
{
    cJSON_Delete(FAK_TAKE(session->agents[session->trace->turns[turn].agent].history));
}

/* Think time counts from the live reply's end, so a slower server gets its next request later. */
void session_finish_turn(struct session *session, uint32_t index, int64_t now_ns)
{
    const struct turn *turns = session->trace->turns;
    int64_t clock_ns = now_ns + session->skipped_ns;
    for (uint32_t next = turns[index].first_follower; next != NOBODY;
         next = turns[next].next_follower) {
        int64_t due_ns = clock_ns + pause_ns(session, turns[next].delay_s);
        if (!session->trace->open_loop || due_ns > session->due_ns[next])
            session->due_ns[next] = due_ns;
        release(session, next);
    }
    if (turns[index].first_follower == NOBODY)
        session_end_agent(session, index);
    uint32_t joined = turns[index].joins;
    if (joined != NOBODY && session->due_ns[joined] < clock_ns)
        session->due_ns[joined] = clock_ns;
    release(session, joined);
}
