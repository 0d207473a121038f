#ifndef PLUGINS_DSA_DSA_H
#define PLUGINS_DSA_DSA_H

#include "fakrun/evidence.h"
#include "fakrun/steps.h"
#include "kernels/dsa/dsa.h"
#include "plugins/dsa/memory.h"

#define BY_STAGE(shape) "{indexer: " shape ", topk: " shape ", attention: " shape "}"
#define AGREEMENTS_SHAPE BY_STAGE("{compared: count, outside: count, gap: number|null}")
#define TIMES_SHAPE BY_STAGE("[number]")

/* A line for each set of kernels that was tried; the last is the one that was timed. A GPU that
 * could not be opened has a line with only the reason, as `absent`. */
#define KERNELS_FILE "evidence/kernels.jsonl"
#define KERNELS_SHAPE                                                                              \
    "{variant: text, device: text, emulated: bool, error?: text, agreements: " AGREEMENTS_SHAPE "}"
#define CEILINGS_FILE "evidence/ceilings.json"
#define CEILINGS_SHAPE                                                                             \
    "{flops_per_s: number|null, bytes_per_s: number|null, instructions?: text, unmeasured?: "      \
    "text, own_flops_per_s?: number}"
/* A line for each point. Its kind is "context" for one that was asked for, and "sparse" or "dense"
 * in the search for the crossover. */
#define POINTS_FILE "evidence/points.jsonl"
#define POINT_SHAPE                                                                                \
    "{kind: 'context'|'sparse'|'dense', context: count, queries: count, "                          \
    "agreements: " AGREEMENTS_SHAPE ", ms: " TIMES_SHAPE "}"

#define SCOPE "synthetic kernel cost on random inputs, not serving throughput"
#define LONGEST_CROSSOVER 16 /* times topk */

/* rung.c */
const struct fak_dsa_model *model_of(const struct fak_given *given);
/* `queries` counts only in prefill, and is cut to the context. */
struct fak_dsa_problem problem_of(const struct fak_given *given, int context, int queries);
int queries_of(const struct fak_given *given, bool on_gpu);
/* The largest problem that the options lead to. */
struct fak_dsa_problem largest_problem(const struct fak_given *given, bool on_gpu);

bool is_external(const struct fak_given *given);

/* external.c. A backend to close, which can't be used if it has an error. `is_absent` then says
 * whether that is for want of a program or a GPU. */
struct fak_dsa_backend *external_open(const struct fak_run *host, bool *is_absent);

int dsa_run(const struct fak_run *host);
int dsa_verify(const struct fak_verify *host);

/* judge.c */
struct point {
    struct fak_dsa_problem problem;
    struct fak_estimate ms[DSA_STAGES];
};

struct point point_of(const struct fak_given *given, const cJSON *record);

/* figures.c. The time that a token takes in all layers. Dense attention selects no keys. */
double token_ms(const struct fak_given *given, const struct point *point, bool dense);
/* Reports the metrics and charts, and returns dsa.json's. */
cJSON *report_figures(const struct fak_verify *host, struct fak_dsa_ceilings peak,
                      const cJSON *points);

#endif
