#ifndef PLUGINS_SESSIONBENCH_SESSIONBENCH_H
#define PLUGINS_SESSIONBENCH_SESSIONBENCH_H

#include "fakrun/evidence.h"
#include "fakrun/steps.h"
#include "kernels/radix/sessions.h"

#define REPORT_NAME "sessionbench-synthetic.json"

#define CONFIG_FILE "evidence/config.json"
#define CONFIG_SHAPE "{name: text, config: {}}"
/* A line for each cell, with each arm as fak_sessions_play records it. */
#define CELLS_FILE "evidence/cells.jsonl"
#define ARM_SHAPE "{requests: [[count, count, count]], held_tokens: count}"
#define CELL_SHAPE "{arms: [" ARM_SHAPE ", " ARM_SHAPE ", " ARM_SHAPE "]}"
#define CELL_NAME "t%zu-a%zu"

size_t cell_count(const struct fak_given *given);
struct fak_geometry cell_at(const struct fak_given *given, size_t index);

/* config.c. {name, config}: the members of a Hugging Face config.json that decide the cost. */
cJSON *config_load(const struct fak_given *given, char **error);

/* shape.c. FLOPs count two for a multiply and an add. */
struct shape {
    double flops_per_token, flops_per_request;
    double flops_per_pair, index_flops_per_pair; /* of a token and one at or before it */
    double most_attended;                        /* infinite unless attention is sparse */
    double kv_bytes_per_token;
};

/* NaN where the configuration lacks something, which `*lacking` then names. */
struct shape shape_of(const cJSON *config, const char **lacking);
/* Of computing a prompt's tokens past those that are cached. */
double prefill_flops(const struct shape *shape, double length, double cached);

int sessionbench_run(const struct fak_run *host);
int sessionbench_verify(const struct fak_verify *host);

#endif
