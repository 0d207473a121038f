/* One playing of a trace: which of its turns may be sent, and when. */
#ifndef PLUGINS_SWEEP_TRACES_SESSION_H
#define PLUGINS_SWEEP_TRACES_SESSION_H

#include "plugins/sweep/traces/trace.h"

struct session {
    const struct trace *trace;
    size_t number, first_cluster;
    double time_scale; /* 0 drops every wait */
    bool is_untimed;   /* an open loop whose caller says when each agent starts */
    /* Its own clock is the real one plus this, so that all its timers move together. */
    int64_t skipped_ns;
    int64_t *due_ns;
    uint32_t *waits, *seen_blocks;
    uint32_t *ready, *primers; /* turns that wait only for their time; and for a warm-up to send */
    size_t ready_count, primer_count;
    size_t open, priming;
    bool cut_short;
    uint32_t next_start; /* in an open loop: the first turn that may still start an agent */
    struct agent_state {
        cJSON *history;       /* of one with text of its own: the messages so far */
        char *token;          /* a router's, from its last reply */
        size_t turns;         /* that it has sent, or that were before the session's start */
        size_t prompt_tokens; /* of its last request, as the server counted them */
        int64_t replied_ns;
    } * agents;
    int64_t active_ns; /* when it last heard from the server */
};

/* Starts `share` of the way through the recording. `primers` are then the last turn that each agent
 * still at work had sent. */
struct session *session_new(const struct trace *trace, double share, double time_scale,
                            int64_t now_ns);
void session_free(struct session *session);

/* How long until its next turn is due, which is negative if it is late. It must have one ready. */
int64_t session_wait_ns(const struct session *session, int64_t now_ns);
uint32_t session_take(struct session *session);
void session_finish_turn(struct session *session, uint32_t turn, int64_t now_ns);

/* In an open loop. Lets one more agent start: when it is due, or if the session is untimed, now.
 * False if there is none left. */
bool session_start_agent(struct session *session, int64_t now_ns);
/* In place of finishing a turn: its agent sends no more. */
void session_end_agent(struct session *session, uint32_t turn);

#endif
