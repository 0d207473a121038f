/* DeepSeek Sparse Attention in three stages, on several backends. This folder needs only the C
 * library, so that it builds on a GPU node without the rest of fakrun. */
#ifndef KERNELS_DSA_DSA_H
#define KERNELS_DSA_DSA_H

#include "kernels/dsa/layout.h"

enum fak_dsa_stage {
    DSA_INDEXER,
    DSA_TOPK,
    DSA_ATTENTION,
    DSA_STAGES,
};

extern const char *const fak_dsa_stage_names[DSA_STAGES];

/* problem.c */
struct fak_dsa_model {
    const char *name;
    int layers, indexer_layers;
    struct fak_dsa_problem shape; /* without a mode and sizes */
};

const struct fak_dsa_model *fak_dsa_model_named(const char *name); /* or NULL */

struct fak_dsa_work {
    double flops, bytes;
};

/* For the whole batch. The bytes are the fewest that any kernel must move. */
struct fak_dsa_work fak_dsa_work_of(const struct fak_dsa_problem *problem,
                                    enum fak_dsa_stage stage);

enum {
    DSA_INPUTS = 5,
    DSA_BUFFERS = 9,
};

/* The members of fak_dsa_buffers by their number. */
size_t fak_dsa_buffer_bytes(const struct fak_dsa_problem *problem, int number);
void *fak_dsa_buffer(const struct fak_dsa_buffers *buffers, int number);
void fak_dsa_buffer_set(struct fak_dsa_buffers *buffers, int number, void *memory);
double fak_dsa_bytes(const struct fak_dsa_problem *problem); /* of all; it does not overflow */

/* inputs.c. Random inputs, and outputs that no kernel would write. False if memory ran out. Free
 * them either way. */
bool fak_dsa_buffers_make(const struct fak_dsa_problem *problem, uint64_t seed,
                          struct fak_dsa_buffers *buffers);
void fak_dsa_buffers_free(struct fak_dsa_buffers *buffers);
uint64_t fak_dsa_random(uint64_t *state);

/* reference.c. Plain C in double precision. */
#define DSA_REFERENCE_HEADS 8

void fak_dsa_reference_scores(const struct fak_dsa_problem *problem,
                              const struct fak_dsa_buffers *buffers, size_t row, int from, int to,
                              float *scores);
void fak_dsa_reference_select(const float *scores, int count, int topk, int32_t *indices);
/* For that many heads, from `head` on. */
void fak_dsa_reference_attend(const struct fak_dsa_problem *problem,
                              const struct fak_dsa_buffers *buffers, size_t row, int head,
                              double out[][DSA_LATENT], double *lse);

struct fak_dsa_ceilings {
    double flops_per_s, bytes_per_s;
    const char *instructions; /* that reached those FLOPs */
    const char *unmeasured;   /* faster ones that the hardware has, or NULL */
    double own_flops_per_s;   /* of the instructions that the timed kernels use; 0 if unknown */
};

/* A call that returns false leaves its reason in `error`. */
struct fak_dsa_backend {
    const char *variant; /* such as "avx2" or "reference"; "mma" or "plain" */
    char device[128], error[256];
    bool on_gpu;
    /* Its top-k breaks ties as it likes, keeps no order, and may take a score that is no number. */
    bool selects_in_any_order;
    bool emulated;     /* its times mean nothing */
    bool undivided;    /* for the caller to set: run as for a large batch, without splitting rows */
    double free_bytes; /* of its own memory; infinite when it uses the host's */
    double busy_share; /* of that memory, which others hold */

    /* The problem and the buffers must stay until `unload`, which also follows a failed `load`. */
    bool (*load)(struct fak_dsa_backend *self, const struct fak_dsa_problem *problem,
                 struct fak_dsa_buffers *buffers);
    bool (*run)(struct fak_dsa_backend *self, enum fak_dsa_stage stage, double *ms);
    bool (*fetch)(struct fak_dsa_backend *self); /* the outputs, into the buffers */
    void (*unload)(struct fak_dsa_backend *self);
    bool (*measure_ceilings)(struct fak_dsa_backend *self, struct fak_dsa_ceilings *ceilings);
    void (*close)(struct fak_dsa_backend *self);
};

/* Each of these returns a backend to close, which can't be used if it has an `error`, or NULL if
 * memory ran out. 0 threads are all that may be used, and the variant "auto" is the fastest
 * that the processor can run. `plain` passes over the tensor cores. */
struct fak_dsa_backend *fak_dsa_cpu(int threads, const char *variant);
struct fak_dsa_backend *fak_dsa_cuda(int device, bool plain);
int fak_dsa_threads(int asked);
/* Sets the error, unless there is one, and returns false. */
bool fak_dsa_fail(struct fak_dsa_backend *backend, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* agreement.c. How far a backend's outputs are from the reference's, each stage on the outputs that
 * the stage before it really gave. */
struct fak_dsa_agreement {
    size_t compared, outside; /* values, and those beyond their tolerance */
    double gap;               /* the largest 1 - 2 x.y / (x.x + y.y) */
};

/* Adds to `agreement`. Unless `whole`, it takes a sample. Lack of memory fails the backend. */
bool fak_dsa_compare(struct fak_dsa_backend *backend, const struct fak_dsa_problem *problem,
                     const struct fak_dsa_buffers *buffers, enum fak_dsa_stage stage, bool whole,
                     uint64_t seed, struct fak_dsa_agreement *agreement);
bool fak_dsa_agrees(struct fak_dsa_agreement agreement, enum fak_dsa_stage stage, bool prefill);

/* trial.c. Each returns false if the backend failed. */
#define DSA_MOST_SAMPLES 200

struct fak_dsa_trial {
    struct fak_dsa_agreement agreements[DSA_STAGES];
    double ms[DSA_STAGES][DSA_MOST_SAMPLES];
    size_t samples;
};

/* Small and awkward cases of `like`'s shape and mode, compared whole. It takes no samples. */
bool fak_dsa_self_check(struct fak_dsa_backend *backend, const struct fak_dsa_problem *like,
                        uint64_t seed, struct fak_dsa_trial *trial);
/* Runs the stages in turn, again and again, and then compares a sample of what they gave. */
bool fak_dsa_time(struct fak_dsa_backend *backend, const struct fak_dsa_problem *problem,
                  uint64_t seed, double seconds, struct fak_dsa_trial *trial);
bool fak_dsa_trial_agrees(const struct fak_dsa_trial *trial, bool prefill);
double fak_dsa_median_ms(const struct fak_dsa_trial *trial, enum fak_dsa_stage stage);

#endif
