/* Reads an arm's metrics pages while a load runs, in a thread of its own at a low priority: the
 * engines' each second, and power meters ten times a second. */
#ifndef FAKRUN_SAMPLER_H
#define FAKRUN_SAMPLER_H /* Layer: sdk/client */

#include "fakrun/text.h"

/* A line for each rank and reading. `page` is its place in `metrics_urls`, and `rank` the number
 * that the page gives it. `preemptions` and the members after it are counters. A page that
 * could not be read at the start has one line in both, with `unread`. */
#define FAK_SERVER_SHAPE                                                                           \
    "{t_ms: number, page: count, role?: text, rank?: number, waiting?: number, "                   \
    "running?: number, kv_usage?: number, block_size?: number, preemptions?: number, "             \
    "cache_hits?: number, cache_queries?: number, requests?: number, unread?: bool}"
/* A line for a meter's first reading, and one whenever that has changed. NVML has no `page`. `each`
 * has the counter of each GPU, in the meter's own unit. */
#define FAK_ENERGY_SHAPE                                                                           \
    "{t_ms: number, page?: count, gpus?: count, joules?: number, each?: [number], "                \
    "watts?: number, unread?: bool}"

struct fak_sampler;

/* Takes the first readings, whose `t_ms` is 0. A page that says nothing known is not read again.
 * With `may_use_nvml`, this machine's GPUs are metered unless a page has a meter. */
struct fak_sampler *fak_sampler_new(const struct fak_arm *arm, bool may_use_nvml);
/* Times count from `start_ns`, on the monotonic clock. */
void fak_sampler_start(struct fak_sampler *sampler, int64_t start_ns);
/* Takes the last readings, appends all as JSON Lines of those shapes, and frees the sampler. */
void fak_sampler_finish(struct fak_sampler *sampler, struct fak_text *server,
                        struct fak_text *energy);

#endif
