#ifndef PLUGINS_RADIXBENCH_RADIXBENCH_H
#define PLUGINS_RADIXBENCH_RADIXBENCH_H

#include "fakrun/evidence.h"
#include "fakrun/steps.h"

/* A line for each workload. */
#define WORKLOADS_FILE "evidence/workloads.jsonl"
#define WORKLOAD_SHAPE "{name: text, lengths: [count], common_prefix: count, sorted_overlap: count}"
/* For each of them, a line for each pass. `reused` is by request, in the order of arrival. The
 * first two passes have no budget. */
#define PASSES_FILE "evidence/passes-%zu.jsonl"
#define PASS_SHAPE                                                                                 \
    "{policy: text, budget?: count, reused: [count], splits: count, evictions: count}"
#define WITNESS_FILE "evidence/witness.json"
#define WITNESS_SHAPE                                                                              \
    "{shared_tokens: count, request_tokens: count, freed_tokens: count, poisoned_match_before: "   \
    "count, poisoned_match_after: count, benign_match_after: count}"

#define STANDARD_BUDGET 1.5 /* times the longest request: that of the bounded_ fields */

#define BUILT_IN_WORKLOADS 4

/* Those of the option and the standard one, ascending. */
cJSON *budgets_of(const struct fak_given *given);
/* A file's own name for its workload is not fit to name a folder. */
const char *unit_name(const struct fak_given *given, const char *workload);

/* workloads.c */
struct request {
    uint32_t *tokens;
    size_t count;
};

struct workload {
    char *name; /* NULL ends an array */
    struct request *requests;
    size_t count;
};

#define AUTO_WORKLOADS __attribute__((cleanup(workloads_free)))

struct workload *workloads_load(const struct fak_given *given, char **error);
void workloads_free(struct workload **workloads);
void request_extend(struct request *request, size_t count, uint32_t seed);
size_t common_prefix(const struct request *a, const struct request *b);

/* passes.c */
enum policy {
    FCFS,
    ARRIVED, /* the longest cached prefix first, among the requests that have arrived */
    SORTED,  /* with knowledge of all requests to come */
    BLOCKS,  /* first come, first served, in blocks */
    POLICY_COUNT,
};

extern const char *const policy_names[POLICY_COUNT];

/* The requests' places when sorted, each before those that it is a prefix of. */
size_t *sorted_order(const struct workload *workload);
cJSON *pass_play(const struct fak_given *given, const struct workload *workload, enum policy policy,
                 size_t budget);

int radixbench_run(const struct fak_run *host);
int radixbench_verify(const struct fak_verify *host);

#endif
