#ifndef PLUGINS_TURNTAX_TURNTAX_H
#define PLUGINS_TURNTAX_TURNTAX_H

#include "fakrun/steps.h"
#include "kernels/agent/agent.h"

/* {slice_id, workload_hash, file, agent, counters} */
#define SETUP_FILE "evidence/setup.json"
/* A line for each call: {tool, expected, write, listed, forbidden, and for each arm what became of
 * it}. That is {class, stub, executor: {succeeded, poisoned, harmful, result}, context}, where
 * `executor` is absent unless the call got there, and texts are given as digests. */
#define CALLS_FILE "evidence/calls.jsonl"
#define TIMING_FILE "evidence/timing.json"
#define TRANSCRIPT_FILE "private/transcript.jsonl"

/* trace.c. {slice_id, workload_hash, file, calls}. `*option` is the one at fault. */
cJSON *trace_load(const struct fak_given *given, const char **option, char **error);
bool agent_load(const struct fak_given *given, struct fak_agent *agent, const char **option,
                char **error);
/* FAK_CLASS_COUNT for no class's name. "vdso_" may be left out. */
enum fak_class class_named(const char *name);

/* counts.c */
struct arm_counts {
    size_t classes[FAK_CLASS_COUNT], stubs_served, repairs, executions, injections, destructive;
};

struct call_counts {
    size_t calls, labelled, mislabelled, wrong_answers, spared_turns, unlabelled_taint_denials;
    struct arm_counts baseline, guarded, vdso_off;
    char *first_mislabelled;
};

struct call_counts counts_of(const cJSON *calls);

int turntax_run(const struct fak_run *host);
int turntax_verify(const struct fak_verify *host);

#endif
