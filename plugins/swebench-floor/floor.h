#ifndef PLUGINS_SWEBENCH_FLOOR_FLOOR_H
#define PLUGINS_SWEBENCH_FLOOR_FLOOR_H

#include "fakrun/evidence.h"
#include "fakrun/steps.h"
#include "kernels/radix/sessions.h"

#define REPORT_NAME "swebench-%zu-fak-floor.%s"

/* `turns` is there if a trajectory gave it, and `prefill` has [A, B, C] for each count of workers.
 */
#define INSTANCES_FILE "evidence/instances.json"
#define INSTANCES_SHAPE                                                                            \
    "{invented: bool, instances: [{id: text, bucket: '<15min'|'15min-1hr'|'1-4hr'|'>4hr', "        \
    "statement_tokens: count, turns?: count, prefill: [[count, count, count]]}]}"
/* A pair of `verdicts` is that in this process, and that of the spawned one. */
#define TIMING_FILE "evidence/timing.json"
#define TIMING_SHAPE                                                                               \
    "{in_process_ns: [number], spawned_ns: [number], bare_spawn_ns: [number], verdicts: [[text, "  \
    "text|null]]}"

/* geometry.c */
struct fak_geometry geometry_of(const cJSON *instance, size_t workers);
size_t statement_tokens(const char *statement);

/* instances.c. {invented, instances}, as the options select them. `*option` is the one at fault. */
cJSON *instances_load(const struct fak_given *given, const char **option, char **error);

/* timing.c */
cJSON *time_adjudication(char **error);

int floor_verify(const struct fak_verify *host);
int floor_emit(const struct fak_emit *host);

#endif
