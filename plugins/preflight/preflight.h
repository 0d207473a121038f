#ifndef PLUGINS_PREFLIGHT_PREFLIGHT_H
#define PLUGINS_PREFLIGHT_PREFLIGHT_H

#include "fakrun/evidence.h"
#include "fakrun/steps.h"

#define PROBE_FILE "evidence/probe.json"
#define MEMORY_KEYS "memory_total_mib: number|null, memory_free_mib: number|null"
#define PROBE_SHAPE                                                                                \
    "{probed_at: text, gpu_probe: {source: text, status: text, detail: text, gpus: [{index: "      \
    "number, name: text, compute_cap: number|null, " MEMORY_KEYS "}]}, host: {" MEMORY_KEYS        \
    "}|null, engines: [{present: bool|null, version: text|null, detail: text, cuda?: text}]}"
/* A probe also has these, if an engine is to use this machine's GPUs or a checkpoint on it. */
#define TOOLKIT_SHAPE                                                                              \
    "{toolkit@2: {driver: {version: text|null, cuda: text|null}, nvcc: {version: text|null, "      \
    "found_by: text|null}}}"
#define WEIGHTS_SHAPE                                                                              \
    "{weights@2: {place: 'folder'|'cache', files: count, missing_files: count, bytes: count, "     \
    "disk_free_bytes?: number}}"

#define PROBE_TIMEOUT_S 30.0

typedef const char *capture_function(const char *const *argv, double timeout_s, int *exit_code);

/* probe.c. The `gpu_probe`, from the CUDA driver or else from nvidia-smi. */
cJSON *probe_gpus(capture_function *capture);
int preflight_run(const struct fak_run *host);
bool uses_cuda(const struct fak_given *given, const cJSON *gpu_probe);
/* cuda.c. Its `gpus`, or NULL with the reason. */
cJSON *cuda_gpus(char **error);
char *cuda_of_driver(void); /* the latest CUDA that it supports, such as "12.9"; or NULL */

/* engine.c */
cJSON *probe_engine(const struct fak_run *host, const char *engine, bool on_gpu);
/* An environment variable as the service that waits for this rung will have it, or NULL. */
char *engine_variable(const struct fak_given *given, const char *name);
/* Runs a program with that service's environment. */
const char *capture_as_engine(const struct fak_run *host, const char *const *argv, double timeout_s,
                              int *exit_code);
/* The first group of an extended regular expression, in which ^ and $ are a line's ends; or NULL.
 */
char *first_match(const char *text, const char *expression);

/* hardware.c. Figures are NaN when unknown, and memory is in GB of 1,024 MiB. */
struct node {
    bool planned;       /* typed in, for another machine */
    bool uses_host;     /* the model goes into the host's memory */
    const char *name;   /* of the first card, or NULL */
    const cJSON *cards; /* those that were found; NULL when planned */
    int64_t count;
    double capability, total_gb, smallest_gb, free_gb, least_free_gb;
    const char *capability_source, *memory_source;
};

bool is_planned(const struct fak_given *given);
bool wants_cpu(const struct fak_given *given);
struct node gpu_node(const struct fak_given *given, const cJSON *probe);
struct node host_node(const cJSON *probe);
/* The known GPU models of at least this compute capability. */
cJSON *models_from(double capability);
/* The name of a card that is not of the required kind, or NULL. */
const char *card_unlike(const struct node *node, const char *required);

/* fit.c. */
struct build {
    const char *quant;
    double weights_gb;
    double floor; /* the least compute capability */
};

struct fit {
    struct build build;
    double need_gb, need_per_card_gb;
    bool arch_ok, quant_arch_ok, memory_ok, free_ok;
};

bool is_glm52(const struct fak_given *given);
/* NaN weights when there is no `weights_gb` and the quant is not one of GLM-5.2's. With the quant
 * "auto" they are those that `probe` found, or 0. */
struct build build_asked(const struct fak_given *given, const cJSON *probe);
struct fit fit_of(const struct fak_given *given, struct build build, const struct node *node);
bool fits(const struct fit *fit);
const char *recommended_quant(const struct fak_given *given, struct build asked,
                              const struct node *node);
/* For a build that does not fit: what stands in the way and what would work. */
void explain(struct fak_text *out, const struct fak_given *given, const struct fit *fit,
             const struct node *node);
double context_tokens(const struct fak_given *given);
double tenth(double value);

/* judge.c */
struct decision {
    const struct fak_verify *host;
    const struct fak_given *given;
    const cJSON *probe;
    struct node node;
    struct fit fit;
    char *arch;
    const char *recommended;          /* a quant that would fit, or NULL */
    const char *engine, *engine_cuda; /* of the first one that is installed, or NULL */
    const char *block; /* the verdict of every engine, or NULL if nothing stands in the way */
    struct fak_text explanation; /* of the block */
};

/* A check of what is installed. `block` is the verdict, or NULL if the check passed. */
void add_finding(struct decision *d, const char *id, const char *block, const char *detail,
                 const char *remedy);

/* toolkit.c */
cJSON *toolkit_probe(const struct fak_run *host);
void toolkit_judge(struct decision *d);

/* weights.c */
cJSON *weights_probe(const struct fak_given *given);
bool weights_are_whole(const cJSON *weights);
void weights_judge(struct decision *d);

int preflight_verify(const struct fak_verify *host);
int preflight_emit(const struct fak_emit *host);

#endif
