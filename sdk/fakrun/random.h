/* A seeded generator (SplitMix64) that gives the same numbers on every machine. Not for keys. */
#ifndef FAKRUN_RANDOM_H
#define FAKRUN_RANDOM_H /* Layer: sdk/base */

#include <stddef.h>
#include <stdint.h>

struct fak_random {
    uint64_t state; /* the seed, to begin with */
};

/* A fresh seed from the system, small enough for JSON to hold exactly. */
uint64_t fak_random_seed(void);
uint64_t fak_random_next(struct fak_random *random);
size_t fak_random_below(struct fak_random *random, size_t bound);
/* Fills `order` with 0 to count - 1, shuffled. */
void fak_random_order(struct fak_random *random, size_t *order, size_t count);
/* Writes `count` hex digits and a NUL. */
void fak_random_hex(struct fak_random *random, char *digits, size_t count);

/* Common English nouns, each one token after a space in the usual vocabularies. */
#define FAK_WORD_COUNT 64
extern const char *const fak_words[FAK_WORD_COUNT];
/* So many of those words, with spaces between. */
char *fak_random_words(struct fak_random *random, size_t count);

#endif
