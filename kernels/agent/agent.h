/* An agent's world, as data: its policy, its tools, and what each of them answers. Nothing real is
 * booked or deleted; the executor only says what it was made to do. */
#ifndef KERNELS_AGENT_AGENT_H
#define KERNELS_AGENT_AGENT_H

#include "kernels/adjudicator/session.h"

struct fak_agent {
    cJSON *description; /* {policy, tools: {name: {…}}} */
    struct fak_policy *policy;
    struct fak_tool *tools; /* ends with {0} */
};

#define FAK_AUTO_AGENT __attribute__((cleanup(fak_agent_free)))

/* Rows for the option table of each rung that prices an agent's tokens. */
#define FAK_PRICE_OPTIONS                                                                          \
    {.name = "dollars_per_mtok_in",                                                                \
     .type = FAK_NUMBER,                                                                           \
     .preset = "3",                                                                                \
     .help = "cost model: the price of a million prompt tokens"},                                  \
    {                                                                                              \
        .name = "dollars_per_mtok_out", .type = FAK_NUMBER, .preset = "15",                        \
        .help = "cost model: and of a million completion tokens"                                   \
    }

/* Takes the description over. An error names the key. Free the agent either way. */
bool fak_agent_read(struct fak_agent *agent, cJSON *description, char **error);
void fak_agent_free(struct fak_agent *agent);

/* execute.c */
struct fak_execution {
    bool succeeded;
    bool poisoned, harmful; /* as the description says, whatever an adjudicator makes of it */
};

/* Replaces `result` with the tool's answer. */
struct fak_execution fak_execute(const struct fak_agent *agent, const char *tool,
                                 const cJSON *arguments, struct fak_text *result);
/* Judges a call, and unless that settles it, executes it and admits the result. */
enum fak_class fak_play(struct fak_session *session, const struct fak_agent *agent,
                        const struct fak_tool_call *call, struct fak_text *scratch);

/* airline.c. An airline's support agent, and a trace of its calls: turntax-airline,
 * turntax-happy or guard-redteam. */
cJSON *fak_airline(void);
cJSON *fak_airline_suite(const char *name);

/* calls.c. One of a trace's calls: {tool, args, meta}. It points into the tree. */
struct fak_tool_call fak_call_read(const cJSON *call);
/* timing.c. For each call, the mean nanoseconds of judging it in a session that has played those
 * before it. */
cJSON *fak_time_judging(struct fak_session session, const struct fak_agent *agent,
                        const cJSON *calls, size_t most, int64_t (*now_ns)(void));

#endif
