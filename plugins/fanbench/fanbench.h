#ifndef PLUGINS_FANBENCH_FANBENCH_H
#define PLUGINS_FANBENCH_FANBENCH_H

#include "fakrun/evidence.h"
#include "fakrun/steps.h"
#include "kernels/agent/agent.h"

/* A line for each cell, and for each control. */
#define CELLS_FILE "evidence/cells.jsonl"
#define CONTROLS_FILE "evidence/controls.jsonl"
#define COUNTERS_SHAPE                                                                             \
    "{judged: count, answered: count, repaired: count, executed: count, evictions: count}"
#define CELL_SHAPE                                                                                 \
    "{profile: 'research'|'write-heavy'|'no-share', agents: count, sub_turns: count, trials: "     \
    "[{shared: " COUNTERS_SHAPE ", isolated: " COUNTERS_SHAPE "}]}"
#define TIMING_FILE "evidence/timing.json"

#define CONTROL_AGENTS 64
#define CONTROL_TURNS 4
#define CONTROL_TRIALS 12

/* workload.c */
enum action {
    SHARED,
    REPEAT,
    ALIAS,
    PURE,
    STATIC,
    WRITE,
    ACTION_COUNT, /* the remainder: a private read */
};

struct profile {
    const char *name, *reported_name;
    size_t plan_reads;
    double chances[ACTION_COUNT];
};

const struct profile *profile_named(const char *name);

/* The plan's calls, and then each agent's turns, agent after agent. */
struct workload {
    struct fak_tool_call *calls;
    size_t plan, agents, turns;
};

struct workload workload_draw(const struct profile *profile, size_t agents, size_t turns,
                              uint64_t seed, size_t trial);
void workload_free(struct workload *workload);

/* model.c. The columns of a row, and the row for a cell's median savings. */
struct column {
    const char *name, *basis; /* exact, sampled or modelled */
    int decimals;             /* in the CSV; -1 for a column of the JSON alone */
};

extern const struct column columns[]; /* ends with {0} */
extern const char *const cost_options[];

struct cell {
    double agents, turns, prefix, calls, shared, isolated, uplift;
};

cJSON *model_row(const struct fak_given *given, struct cell cell);

int fanbench_run(const struct fak_run *host);
int fanbench_verify(const struct fak_verify *host);

#endif
