/* A prefix cache: a radix tree of token sequences that drops its least recently used branches to
 * stay within a budget. */
#ifndef KERNELS_RADIX_RADIX_H
#define KERNELS_RADIX_RADIX_H

#include <stddef.h>
#include <stdint.h>

struct fak_radix;

enum fak_eviction {
    FAK_TRIM_ENDS,    /* a leaf loses as many of its last tokens as it takes */
    FAK_WHOLE_LEAVES, /* as in SGLang */
};

struct fak_radix_counts {
    size_t tokens, splits, evictions;
};

#define FAK_AUTO_RADIX __attribute__((cleanup(fak_radix_free_variable)))

struct fak_radix *fak_radix_new(size_t budget_tokens, enum fak_eviction eviction);
void fak_radix_free(struct fak_radix *cache);
void fak_radix_free_variable(struct fak_radix **cache);

/* Returns how many leading tokens were cached, and caches as many of the rest as the budget holds.
 */
size_t fak_radix_use(struct fak_radix *cache, const uint32_t *tokens, size_t count);
/* The same count, changing nothing. */
size_t fak_radix_peek(const struct fak_radix *cache, const uint32_t *tokens, size_t count);
/* Drops the last of these tokens and all that continues from it. Returns how many tokens went. */
size_t fak_radix_forget(struct fak_radix *cache, const uint32_t *tokens, size_t count);
struct fak_radix_counts fak_radix_counts(const struct fak_radix *cache);
void fak_radix_clear(struct fak_radix *cache);

/* As vLLM matches: whole blocks only, and never the last token, whose logits are needed. The cache
 * then counts in blocks, and knows each by a 32-bit hash. Returns tokens. */
size_t fak_radix_use_blocks(struct fak_radix *cache, const uint32_t *tokens, size_t count,
                            size_t block);

#endif
