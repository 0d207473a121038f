#ifndef PLUGINS_TURNTAX_TURNTAX_H
#define PLUGINS_TURNTAX_TURNTAX_H

#include "fakrun/evidence.h"
#include "fakrun/steps.h"
#include "kernels/agent/agent.h"

#define SETUP_FILE "evidence/setup.json"
#define SETUP_SHAPE                                                                                \
    "{slice_id: text, workload_hash: text, file: text, agent: {}, counters: {submits: count, "     \
    "vdso_hits: count, engine_calls: count, denies: count, transforms: count, quarantines: "       \
    "count}}"
/* A line for each call, with what became of it in each arm. `executor` is absent unless the call
 * got there, and `result` and `context` are digests. */
#define CALLS_FILE "evidence/calls.jsonl"
#define CLASS_SHAPE "'vdso_pure'|'vdso_static'|'vdso_dedup'|'deny'|'quarantine'|'grammar'|'pass'"
#define OUTCOME_KEYS "class: " CLASS_SHAPE ", repaired: bool, stub: bool, context: text"
#define EXECUTOR_SHAPE "{succeeded: bool, poisoned: bool, harmful: bool, result: text}"
#define CALL_SHAPE                                                                                 \
    "{tool: text, expected?: " CLASS_SHAPE ", write: bool, listed: bool, forbidden: bool, "        \
    "baseline: {" OUTCOME_KEYS ", executor: " EXECUTOR_SHAPE "}, "                                 \
    "guarded: {" OUTCOME_KEYS ", executor?: " EXECUTOR_SHAPE ", verdict: {by?: text}}, "           \
    "vdso_off: {" OUTCOME_KEYS ", executor?: " EXECUTOR_SHAPE "}}"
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

cJSON *counters_json(struct fak_counters counters);

int turntax_run(const struct fak_run *host);
int turntax_verify(const struct fak_verify *host);

#endif
