/* How much of a workload's possible prefix reuse an engine achieves. Each token becomes a word, and
 * each sequence one chat request, sent after the last has been answered. A workload opens with
 * words of its own, so the engine's cache starts cold, and is a unit named "live-NAME". */
#ifndef FAKRUN_REUSE_H
#define FAKRUN_REUSE_H /* Layer: sdk/rung */

#include "fakrun/chat.h"

/* The rows that a rung's option table needs for this. */
/* clang-format off */
#define FAK_REUSE_OPTIONS                                                                          \
    {.name = "arm", .type = FAK_ARM, .optional = true,                                             \
     .help = "also send the workload here, and report the engine's own reuse"},                    \
    {.name = "request_timeout_s", .type = FAK_NUMBER, .preset = "600", .min = 0.001, .max = 86400, \
     .help = "how long one of those requests may take"},                                           \
    {.name = "extra_body", .type = FAK_TABLE, .optional = true,                                    \
     .help = "more fields for each of them"}
/* clang-format on */

struct fak_reuse;

/* NULL when an earlier attempt has finished this workload. */
struct fak_reuse *fak_reuse_begin(const struct fak_run *host, const struct fak_arm *arm,
                                  const char *name, size_t requests);
/* Gives each token its word, in place if need be. Two tokens may get the same. */
void fak_reuse_spell(const uint32_t *tokens, size_t count, uint32_t *words);
/* `possible` is how many of the words an unlimited cache would hold. */
void fak_reuse_send(struct fak_reuse *reuse, const uint32_t *words, size_t count, size_t possible);
void fak_reuse_end(struct fak_reuse *reuse);

/* Reports the check and the live metrics, under `labels`. Returns the same figures as an object. */
cJSON *fak_reuse_judge(const struct fak_verify *host, const char *name, const char *const *labels,
                       size_t requests);

#endif
