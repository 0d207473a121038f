/* Invented coding sessions: a history that grows by replies and tool results, is compacted when it
 * nears the peak, and now and then hands work to a sub-agent. */
#include <stdio.h>

#include "fakrun/random.h"
#include "plugins/sweep/traces/trace.h"

enum {
    BLOCK_TOKENS = 64,
    SUBAGENT_ONE_IN = 12,
};

struct history {
    struct fak_text ids;
    size_t tokens, blocks, system_blocks, system_size;
    bool is_main;
};

struct session {
    struct fak_text *out;
    struct fak_random random;
    size_t next_id, peak_tokens;
    size_t mean_out, opening_tokens; /* the latter follow the system prompt, and each compaction */
    size_t
        edits_one_in; /* of the turns, in which the agent has rewritten its history; 0 for none */
};

static size_t between(struct session *session, size_t low, size_t high)
{
    return low + fak_random_below(&session->random, high - low + 1);
}

/* Mostly small, now and then large, like tool results and pauses. */
static size_t skewed(struct session *session, size_t mean)
{
    return 1 + between(session, 0, between(session, 0, 4 * mean));
}

static void extend(struct session *session, struct history *history, size_t tokens)
{
    for (history->tokens += tokens; history->blocks < history->tokens / BLOCK_TOKENS;
         history->blocks++) {
        char id[24];
        fak_text_add(&history->ids, id,
                     (size_t)snprintf(id, sizeof id, ",%zu", session->next_id++));
    }
}

static struct history new_history(struct session *session, size_t system_blocks)
{
    struct history history = {.system_blocks = system_blocks};
    extend(session, &history, system_blocks * BLOCK_TOKENS);
    history.system_size = history.ids.size;
    return history;
}

/* As when an agent clears old tool results: the history keeps its length, and loses its ending. */
static void rewrite(struct session *session, struct history *history)
{
    size_t kept = history->blocks * between(session, 10, 85) / 100, size = history->ids.size;
    for (; history->blocks > kept && history->blocks > history->system_blocks; history->blocks--)
        size = (size_t)((char *)memrchr(history->ids.bytes, ',', size) - history->ids.bytes);
    fak_text_cut(&history->ids, size);
}

/* Returns when the reply had ended. */
static double put_turn(struct session *session, struct history *history, double t, size_t growth)
{
    size_t out = 8 + skewed(session, session->mean_out);
    size_t added = BLOCK_TOKENS + skewed(session, growth);
    if (history->tokens + added + out > session->peak_tokens) {
        fak_text_cut(&history->ids, history->system_size);
        history->blocks = history->system_blocks;
        history->tokens = history->blocks * BLOCK_TOKENS;
        added = added < session->peak_tokens / 4 ? added : session->peak_tokens / 4;
    }
    if (history->tokens == history->system_blocks * BLOCK_TOKENS && history->is_main)
        added += session->opening_tokens;
    else if (session->edits_one_in && between(session, 1, session->edits_one_in) == 1)
        rewrite(session, history);
    extend(session, history, added);
    double api_time = 0.5 + (double)out / 50;
    fak_text_printf(
        session->out,
        "{\"t\":%.2f,\"type\":\"s\",\"in\":%zu,\"out\":%zu,\"api_time\":%.2f,\"hash_ids\":[", t,
        history->tokens, out, api_time);
    fak_text_add(session->out, history->ids.bytes + 1, history->ids.size - 1);
    fak_text_put(session->out, "]}");
    extend(session, history, out);
    return t + api_time;
}

static double put_subagent(struct session *session, double t, size_t turns, size_t system_blocks,
                           size_t growth)
{
    struct history history = new_history(session, system_blocks);
    fak_text_printf(session->out,
                    ",{\"t\":%.2f,\"type\":\"subagent\",\"system_tokens\":%zu,\"requests\":[", t,
                    system_blocks * BLOCK_TOKENS);
    for (size_t turn = 0; turn < turns; turn++) {
        fak_text_put(session->out, turn ? "," : "");
        t = put_turn(session, &history, t, growth) + 0.25;
    }
    fak_text_put(session->out, "]}");
    fak_text_free(&history.ids);
    return t;
}

static void put_session(struct session session, size_t number, size_t turns, size_t growth)
{
    struct fak_text *out = session.out;
    size_t system_blocks =
        (session.peak_tokens / 8 < 15000 ? session.peak_tokens / 8 : 15000) / BLOCK_TOKENS;
    struct history history = new_history(&session, system_blocks);
    history.is_main = true;
    fak_text_printf(out,
                    "{\"id\":\"generated-%zu\",\"block_size\":%d,\"hash_id_scope\":\"local\","
                    "\"system_tokens\":%zu,\"requests\":[",
                    number, BLOCK_TOKENS, system_blocks * BLOCK_TOKENS);
    double t = 0;
    for (size_t turn = 0; turn < turns; turn++) {
        fak_text_put(out, turn ? "," : "");
        t = put_turn(&session, &history, t, growth) + (double)skewed(&session, 30) / 10;
        size_t delegated = between(&session, 1, 4);
        if (turn + delegated + 1 < turns && between(&session, 1, SUBAGENT_ONE_IN) == 1) {
            t = put_subagent(&session, t, delegated, (system_blocks + 1) / 2, growth);
            turn += delegated;
        }
    }
    fak_text_put(out, "]}\n");
    fak_text_free(&history.ids);
}

void generate_session(struct fak_text *out, uint64_t seed, size_t number, size_t turns,
                      size_t peak_tokens)
{
    size_t growth = peak_tokens / (turns + 4);
    struct session session = {
        out, {seed * 1000003 + number}, 1, peak_tokens, growth / 8 < 300 ? growth / 8 : 300};
    put_session(session, number, turns, growth);
}

/* Tuned so that the main agent's medians are those of the sessions behind AgentX: 107 turns,
 * 195,000 tokens in and 317 out, with 96% of turns reusing 90% of their input. In a smaller
 * context, all shrinks in proportion. */
void generate_long_session(struct fak_text *out, uint64_t seed, size_t number, size_t peak_tokens)
{
    enum {
        ROOMY_TOKENS = 450000,
        MEAN_OUT = 410,
        MEAN_GROWTH = 1750,
        EDITS_ONE_IN = 32,
        OPENING_TOKENS = 55000,
    };
    size_t room = peak_tokens < ROOMY_TOKENS ? peak_tokens : ROOMY_TOKENS;
    struct session session = {out,
                              {seed * 1000003 + number},
                              1,
                              peak_tokens,
                              room / 64 < MEAN_OUT ? room / 64 : MEAN_OUT,
                              OPENING_TOKENS * room / ROOMY_TOKENS,
                              EDITS_ONE_IN};
    size_t turns = 10 + between(&session, 0, 119) + between(&session, 0, 119);
    put_session(session, number, turns, MEAN_GROWTH * room / ROOMY_TOKENS);
}
