/* A prefix cache: a radix tree of token sequences that drops its least recently used branches to
 * stay within a budget. */
#ifndef KERNELS_RADIX_RADIX_H
#define KERNELS_RADIX_RADIX_H

#include <stddef.h>
#include <stdint.h>

struct fak_radix;

struct fak_radix *fak_radix_new(size_t budget_tokens);
void fak_radix_free(struct fak_radix *cache);

/* Returns how many leading tokens were cached, and caches as many of the rest as the budget holds.
 */
size_t fak_radix_use(struct fak_radix *cache, const uint32_t *tokens, size_t count);
size_t fak_radix_size(const struct fak_radix *cache); /* in tokens */
void fak_radix_clear(struct fak_radix *cache);

#endif
