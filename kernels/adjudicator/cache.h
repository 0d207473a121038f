/* The results of read-only calls, by tool, arguments and write epoch. The least recently used goes
 * first. The order of the arguments and the spelling of their numbers don't matter. */
#ifndef KERNELS_ADJUDICATOR_CACHE_H
#define KERNELS_ADJUDICATOR_CACHE_H

#include "fakrun/json.h"

struct fak_cache;

struct fak_cached {
    char *text;
    bool is_stub; /* of a result that was quarantined */
};

struct fak_cache *fak_cache_new(size_t entries);
void fak_cache_free(struct fak_cache *cache);
void fak_cache_clear(struct fak_cache *cache);

/* NULL on a miss. A hit is valid until the next put or clear. */
const struct fak_cached *fak_cache_get(struct fak_cache *cache, const char *tool,
                                       const cJSON *arguments, uint64_t epoch);
/* Returns whether an entry had to go. */
bool fak_cache_put(struct fak_cache *cache, const char *tool, const cJSON *arguments,
                   uint64_t epoch, const char *text, bool is_stub);

#endif
