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
/* The same for a file. */
cJSON *config_read(const char *path, char **error);

/* layers.c. A reader keeps the first fault that it meets, and its sizes are then NaN. */
struct fault {
    const char *key, *must_be; /* NULL if there is none */
};

struct reader {
    const cJSON *config;
    struct fault *fault;
};

/* How many layers have each kind of part. */
struct layers {
    double all;
    double full, windowed, linear, mamba; /* which mix tokens; only the first two have a KV cache */
    double dense, sparse;                 /* feed-forward parts, without and with experts */
    bool single_part; /* as in Nemotron-H: one part in a layer, and no gate in feed-forward parts */
};

void require(struct reader *reader, bool holds, const char *key, const char *must_be);
/* `fallback` is NaN for a size that must be there. Only with a fallback of 0 may a size be 0. */
double size_of(struct reader *reader, const char *key, double fallback);
double expert_count(struct reader *reader);
struct layers layers_of(struct reader *reader);

/* shape.c. FLOPs count two for a multiply and an add. */
struct shape {
    double flops_per_token, flops_per_request;
    double flops_per_pair, index_flops_per_pair; /* of a token and one at or before it */
    double most_attended;                        /* infinite unless attention is sparse */
    double kv_bytes_per_token;
    struct layers layers;
    struct fault fault; /* if there is one, the rest means nothing */
};

struct shape shape_of(const cJSON *config);
/* Of computing a prompt's tokens past those that are cached. */
double prefill_flops(const struct shape *shape, double length, double cached);

int sessionbench_run(const struct fak_run *host);
int sessionbench_verify(const struct fak_verify *host);

#endif
