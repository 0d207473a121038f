#ifndef PLUGINS_SWEBENCH_FLOOR_FLOOR_H
#define PLUGINS_SWEBENCH_FLOOR_FLOOR_H

#include "fakrun/steps.h"
#include "kernels/radix/sessions.h"

#define REPORT_NAME "swebench-%zu-fak-floor.%s"

/* {invented, instances: [{id, bucket, statement_tokens, turns, prefill}]}. `turns` is there if a
 * trajectory gave it, and `prefill` has [A, B, C] for each count of workers. */
#define INSTANCES_FILE "evidence/instances.json"
/* {in_process_ns, spawned_ns, bare_spawn_ns, verdicts: [[in process, spawned], …]} */
#define TIMING_FILE "evidence/timing.json"

/* labels.c. The bucket of a label in either spelling, or NULL. */
const char *bucket_of(const char *label);
struct fak_geometry geometry_of(const cJSON *instance, size_t workers);
size_t statement_tokens(const char *statement);

/* rows.c. {invented, rows: [{line, id, label, statement_tokens}]}, from any of the formats. */
cJSON *rows_read(const char *path, char **error);

/* instances.c. {invented, instances}, as the options select them. `*option` is the one at fault. */
cJSON *instances_load(const struct fak_given *given, const char **option, char **error);

/* timing.c */
cJSON *time_adjudication(char **error);

int floor_verify(const struct fak_verify *host);
int floor_emit(const struct fak_emit *host);

#endif
