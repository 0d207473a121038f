/* Lanes, each playing one session tree after another. */
#include "fakrun/clock.h"
#include "plugins/sweep/traces/session.h"
#include "plugins/sweep/workload/point.h"

#define NO_ANSWER "..." /* after a reply that was all reasoning; servers refuse a blank one */

struct lane {
    struct session *session;
    size_t warmup_left;
    bool has_started;
    bool is_lent; /* to a canary or an abort, for which its session waits */
};

struct replay {
    struct point *point;
    struct lane *lanes;
    size_t lane_count;
    size_t *order, sessions; /* traces in the order of playing, and how many have begun */
    size_t latest_cluster;
    size_t clusters; /* that those have */
    /* Of traces without times: the agents that run, and the lane whose session starts the next. */
    bool is_untimed;
    size_t running, newest;
    struct fak_random random;
    int64_t idle_cap_ns, global_idle_cap_ns;
    bool fires_at_once; /* the next request does, and the others keep their distance from it */
};

static void begin_session(struct replay *replay, struct lane *lane, int64_t now_ns)
{
    const struct fak_given *given = replay->point->host->given;
    const struct workload *workload = replay->point->workload;
    if (workload->once && replay->sessions == workload->corpus.count)
        return;
    double low = given->number_at("start_range", 0), high = given->number_at("start_range", 1),
           share = 0;
    if (!workload->once && !lane->has_started && workload->kind == TRACE)
        share = low + (high - low) * (double)fak_random_below(&replay->random, 1 << 20) / (1 << 20);
    const struct trace *trace =
        &workload->corpus.traces[replay->order[replay->sessions % workload->corpus.count]];
    lane->session = session_new(trace, share, time_scale_of(given), now_ns);
    lane->session->first_cluster = replay->clusters;
    replay->clusters += trace->open_loop ? trace->agents : 1;
    lane->session->number = replay->sessions++;
    lane->has_started = true;
    if (!replay->point->warming)
        lane->session->primer_count = 0;
}

static bool is_finished(const struct session *session)
{
    return !session->open && (!session->ready_count || session->cut_short);
}

/* Keeps as many agents running as the concurrency. The next pass over a file begins, in a lane of
 * its own, as soon as the last has no agent left to start. */
static void start_agents(struct replay *replay, int64_t now_ns)
{
    while (replay->running < replay->point->plan.concurrency) {
        struct session *session = replay->lanes[replay->newest].session;
        if (session && session_start_agent(session, now_ns)) {
            replay->running++;
            continue;
        }
        size_t lane = 0;
        while (lane < replay->lane_count && replay->lanes[lane].session)
            lane++;
        if (lane == replay->lane_count)
            FAK_PUSH(replay->lanes, replay->lane_count)->warmup_left = SIZE_MAX;
        begin_session(replay, &replay->lanes[replay->newest = lane], now_ns);
        if (!replay->lanes[lane].session)
            return;
    }
}

/* How long until the lane can send, or FAK_NEVER if that hangs on a reply. */
static int64_t lane_wait_ns(struct replay *replay, struct lane *lane, int64_t now_ns)
{
    const struct point *point = replay->point;
    if (lane->session && !lane->is_lent && is_finished(lane->session))
        session_free(FAK_TAKE(lane->session));
    if (!lane->session && !replay->is_untimed)
        begin_session(replay, lane, now_ns);
    struct session *session = lane->session;
    if (!session || session->cut_short || lane->is_lent)
        return FAK_NEVER;
    if (session->primer_count)
        return 0;
    if (!session->ready_count || session->priming || (point->warming && !lane->warmup_left) ||
        (session->trace->open_loop && session->open == point->plan.concurrency))
        return FAK_NEVER;
    int64_t wait_ns = session_wait_ns(session, now_ns);
    int64_t cap_ns = point->warming                               ? 0
                     : session->open || session->trace->open_loop ? wait_ns
                                                                  : replay->idle_cap_ns;
    if (wait_ns <= cap_ns)
        return wait_ns;
    session->skipped_ns += wait_ns - cap_ns;
    return cap_ns;
}

/* The agent's history grows by the turn's messages. Conversations get one tag for each pass over
 * their file, so that they still share their prefixes. */
static struct sweep_request *request_text(const struct point *point, struct session *session,
                                          const struct turn *turn)
{
    const struct own_text *text = &session->trace->texts[turn->text - 1];
    cJSON *request = fak_json_clone(text->request),
          **history = &session->agents[turn->agent].history;
    if (!*history || text->is_whole) {
        cJSON_Delete(*history);
        *history = fak_json("[]");
    }
    FAK_EACH (message, fak_json_get(request, "messages"))
        fak_json_push(*history, fak_json_clone(message));
    fak_json_set(request, "messages", fak_json_clone(*history));
    size_t pass = session->number / point->workload->corpus.count;
    struct sweep_request *sweep_request =
        request_prompt(point, mix(~point->salt, pass), request, turn->out ? turn->out : 1);
    sweep_request->query.keeps_text |= turn->first_follower != NOBODY;
    sweep_request->reuse.tokens = text->is_whole ? 0 : session->agents[turn->agent].prompt_tokens;
    return sweep_request;
}

/* It borrows a session's lane or an agent's place, so that the concurrency holds. A trace with
 * times of its own is not held up. */
static struct fak_query *launch_inserted(struct replay *replay, struct lane *lane)
{
    struct sweep_request *sweep_request = request_inserted(replay->point);
    if (lane && replay->point->workload->has_sessions) {
        sweep_request->cluster = lane->session->first_cluster;
        sweep_request->lane = (size_t)(lane - replay->lanes) + 1;
        lane->is_lent = true;
    } else {
        sweep_request->cluster = replay->latest_cluster;
    }
    replay->running += replay->is_untimed;
    return point_launch(replay->point, sweep_request, fak_now_ns());
}

static void finish_inserted(struct replay *replay, struct sweep_request *sweep_request,
                            const struct fak_reply *reply)
{
    replay->running -= replay->is_untimed;
    if (sweep_request->lane) {
        struct lane *lane = &replay->lanes[sweep_request->lane - 1];
        lane->is_lent = false;
        lane->session->skipped_ns -= fak_now_ns() - sweep_request->query.due_ns;
    }
    point_finish_request(replay->point, sweep_request, reply);
}

static size_t count_turn(struct session *session, uint32_t index)
{
    const struct trace *trace = session->trace;
    struct agent_state *agent = &session->agents[trace->turns[index].agent];
    if (!agent->turns && !trace->open_loop)
        for (uint32_t earlier = 0; earlier < index; earlier++)
            agent->turns += trace->turns[earlier].agent == trace->turns[index].agent;
    return ++agent->turns;
}

static struct fak_query *launch(struct replay *replay, struct lane *lane, int64_t due_ns)
{
    struct point *point = replay->point;
    struct session *session = lane->session;
    bool primes = session->primer_count > 0;
    uint32_t index = primes ? session->primers[--session->primer_count] : session_take(session);
    const struct turn *turn = &session->trace->turns[index];
    session->open++;
    session->priming += primes;
    lane->warmup_left -= point->warming && !primes;
    uint64_t key = mix(~point->salt, session->number);
    struct sweep_request *sweep_request =
        turn->text
            ? request_text(point, session, turn)
            : request_turn(point, key, session->trace, turn,
                           point->warming || !turn->out ? 1 : turn->out, session->seen_blocks);
    sweep_request->session = session;
    sweep_request->turn = index;
    sweep_request->reuse.turn = count_turn(session, index);
    sweep_request->reuse.idle_since_ns = session->agents[turn->agent].replied_ns;
    sweep_request->cluster = session->first_cluster + (session->trace->open_loop ? turn->agent : 0);
    replay->latest_cluster = sweep_request->cluster;
    sweep_request->query.session = mix(key, turn->agent) | 1;
    sweep_request->query.session_token = sweep_request->session_token =
        fak_copy(session->agents[turn->agent].token);
    return point_launch(point, sweep_request, session->time_scale > 0 ? due_ns : fak_now_ns());
}

static struct fak_query *next(void *context, int64_t now_ns, int64_t *wake_ns)
{
    struct replay *replay = context;
    struct point *point = replay->point;
    struct lane *first = NULL;
    int64_t wait_ns = FAK_NEVER;
    *wake_ns = point_watch(point, now_ns);
    if (replay->is_untimed && point_may_send(point, now_ns)) {
        if (is_inserted_next(point) && replay->running < point->plan.concurrency)
            return launch_inserted(replay, NULL);
        start_agents(replay, now_ns);
    }
    for (size_t i = 0; i < replay->lane_count && point_may_send(point, now_ns); i++) {
        int64_t lane_ns = lane_wait_ns(replay, &replay->lanes[i], now_ns);
        first = lane_ns < wait_ns ? &replay->lanes[i] : first;
        wait_ns = lane_ns < wait_ns ? lane_ns : wait_ns;
    }
    if (!first)
        return NULL;
    int64_t cap_ns = replay->fires_at_once ? 0 : replay->global_idle_cap_ns;
    if (!point->open && point->workload->has_sessions && wait_ns > cap_ns) {
        for (size_t i = 0; i < replay->lane_count; i++)
            if (replay->lanes[i].session)
                replay->lanes[i].session->skipped_ns += wait_ns - cap_ns;
        wait_ns = cap_ns;
    }
    replay->fires_at_once = false;
    if (wait_ns <= 0)
        return is_inserted_next(point) && !replay->is_untimed
                   ? launch_inserted(replay, first)
                   : launch(replay, first, now_ns + wait_ns);
    if (point_may_send(point, now_ns + wait_ns) && now_ns + wait_ns < *wake_ns)
        *wake_ns = now_ns + wait_ns;
    return NULL;
}

/* Returns whether the agent can go on. One with text of its own needs the reply for that. */
static bool take_reply(struct session *session, const struct turn *turn,
                       const struct fak_reply *reply)
{
    struct agent_state *agent = &session->agents[turn->agent];
    const char *said = fak_text_string(&reply->content);
    agent->replied_ns = reply->sent_at_ns + reply->end_ns;
    agent->prompt_tokens = reply->prompt_tokens > 0 ? (size_t)reply->prompt_tokens : 0;
    if (reply->session_token) {
        free(agent->token);
        agent->token = fak_copy(reply->session_token);
    }
    if (turn->text && reply->outcome == FAK_OK && agent->history)
        fak_json_push(agent->history, fak_json("{role: 'assistant', content: %s}",
                                               said[strspn(said, " \t\r\n")] ? said : NO_ANSWER));
    return turn->text ? reply->outcome == FAK_OK
                      : !(session->trace->open_loop && fak_is_overflow(reply));
}

/* A failed turn of filler is not retried and holds nobody up. Only an overflow ends its session. */
static void done(void *context, struct fak_query *query, const struct fak_reply *reply)
{
    struct replay *replay = context;
    struct point *point = replay->point;
    struct sweep_request *sweep_request = (struct sweep_request *)query;
    struct session *session = sweep_request->session;
    if (sweep_request->is_inserted) {
        finish_inserted(replay, sweep_request, reply);
        return;
    }
    bool goes_on = take_reply(session, &session->trace->turns[sweep_request->turn], reply);
    session->open--;
    session->active_ns = reply->sent_at_ns + reply->end_ns;
    if (session->priming)
        session->priming--;
    else if (goes_on)
        session_finish_turn(session, sweep_request->turn, session->active_ns);
    else
        session_end_agent(session, sweep_request->turn);
    replay->running -=
        replay->is_untimed &&
        (!goes_on || session->trace->turns[sweep_request->turn].first_follower == NOBODY);
    if (fak_is_overflow(reply))
        session->cut_short = !session->trace->open_loop;
    else if (point->warming && reply->outcome != FAK_OK && reply->outcome != FAK_EMPTY &&
             point->workload->kind == TRACE &&
             session->trace->turns[sweep_request->turn].agent == session->trace->main_agent)
        point->abandoned = "a main agent's request failed in the warm-up";
    point_finish_request(point, sweep_request, reply);
}

static struct replay replay_new(struct point *point, size_t warmup)
{
    const struct fak_given *given = point->host->given;
    const struct workload *workload = point->workload;
    struct replay replay = {
        .point = point,
        .is_untimed = !workload->has_sessions &&
                      (workload->corpus.traces->is_untimed || time_scale_of(given) == 0),
        .order = fak_alloc(workload->corpus.count, sizeof(size_t)),
        .random = {(uint64_t)given->integer("seed")},
        .idle_cap_ns = (int64_t)(given->number("idle_cap_s") * 1e9),
        .global_idle_cap_ns = (int64_t)(given->number("global_idle_cap_s") * 1e9),
    };
    fak_random_order(&replay.random, replay.order, workload->corpus.count);
    for (size_t i = 0; i < workload->corpus.count && (workload->once || !workload->has_sessions);
         i++)
        replay.order[i] = i;
    size_t lanes = workload->has_sessions ? point->plan.concurrency : 1;
    for (size_t i = 0; i < lanes; i++)
        FAK_PUSH(replay.lanes, replay.lane_count)->warmup_left =
            workload->has_sessions ? warmup / lanes + (i < warmup % lanes) : SIZE_MAX;
    return replay;
}

static void replay_free(struct replay *replay)
{
    for (size_t i = 0; i < replay->lane_count; i++)
        session_free(replay->lanes[i].session);
    free(replay->lanes);
    free(replay->order);
}

/* Sessions go on from where the warm-up left them, as if no time had passed since. */
static void hand_over(struct replay *replay)
{
    for (size_t i = 0; i < replay->lane_count; i++) {
        struct session *session = replay->lanes[i].session;
        if (!session)
            continue;
        session->skipped_ns -= replay->point->start_ns - session->active_ns;
        int64_t wait_ns =
            session->ready_count ? session_wait_ns(session, replay->point->start_ns) : 0;
        session->skipped_ns += wait_ns < 0 ? wait_ns : 0;
    }
    replay->fires_at_once = true;
}

cJSON *replay_run(struct point *point, const struct phases *phases)
{
    const struct workload *workload = point->workload;
    size_t warmup = point->plan.warmup;
    struct replay replay = replay_new(point, warmup);
    struct fak_queries source = {&replay, next, done};
    point_begin_phase(point, true, warmup && workload->has_sessions ? SIZE_MAX : warmup);
    cJSON_Delete(fak_load_send(point->load, &source));
    /* These start afresh, in text of their own. */
    if (workload->once || !workload->has_sessions || workload->kind == PROMPTS) {
        replay_free(&replay);
        replay = replay_new(point, 0);
        point->salt = mix(point->salt, 1);
    }
    phases->between(phases->context);
    point_begin_phase(point, false, point->plan.requests);
    hand_over(&replay);
    cJSON *report = fak_load_send(point->load, &source);
    replay_free(&replay);
    return report;
}
