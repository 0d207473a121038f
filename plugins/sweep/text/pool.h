/* Varied text to cut prompts from, and how many tokens a server makes of any stretch of it.
 *
 * There is no tokenizer here. The text is cut into units at its spaces, where tokenizers cut it
 * too. A unit's tokens are estimated from its features, with weights that are fitted to what the
 * server counts for some dozens of stretches. */
#ifndef PLUGINS_SWEEP_TEXT_POOL_H
#define PLUGINS_SWEEP_TEXT_POOL_H

#include "fakrun/transfer.h"

#define POOL_MAX_BYTES ((size_t)16 << 20)

enum feature {
    SPACED,        /* a run between spaces: all that a counter of words sees */
    WORDS,         /* a run of letters after a space */
    JOINED_WORDS,  /* one after a mark, a digit or a line break */
    CAPITALS,      /* a capital that opens a later part of a word */
    LONG_LETTERS,  /* a letter past a word's sixth, or a capital after another */
    LOOSE_LETTERS, /* a run of letters that touches a digit, as in a hash */
    DIGITS,
    DIGIT_GROUPS, /* of up to three */
    SPACED_NUMBERS,
    MARK_RUNS,
    MORE_MARKS,    /* after the first of a run */
    LEADING_MARKS, /* a single one that a word follows */
    SPACED_MARKS,
    QUOTES,
    PARENTHESES,
    BRACKETS,
    UNDERSCORES,
    PROPER_WORDS, /* a run of letters that opens with a capital */
    TABS,
    EMPTY_LINES,
    LINE_BREAKS,
    INDENTS,
    WIDE_BYTES, /* outside ASCII */
    FEATURE_COUNT,
};

struct pool {
    struct fak_text plain, escaped; /* the latter as the inside of a JSON string */
    struct unit {
        uint32_t plain_at, escaped_at;
        double tokens_before;
    } * units; /* one more than `count`, which marks the end */
    size_t count;
};

/* pool.c. It takes `text` over, and starts with the weights of a usual tokenizer. An error starts
 * with "LINE: ". Free the pool either way. */
bool pool_init(struct pool *pool, struct fak_text *text, char **error);
void pool_free(struct pool *pool);
void pool_features(const struct pool *pool, size_t first, size_t count, double *features);
void pool_weigh(struct pool *pool, const double *weights);
struct fak_piece pool_piece(const struct pool *pool, size_t first, size_t count);
/* How many units from `first` come nearest to so many tokens, up to the pool's end. */
size_t pool_span(const struct pool *pool, size_t first, double tokens);
double pool_tokens(const struct pool *pool, size_t first, size_t count);

/* fit.c. */
extern const double usual_weights[FEATURE_COUNT];

struct text_probe {
    double features[FEATURE_COUNT], tokens;
};

/* Returns the mean square of what the features leave unexplained. */
double weights_fit(const struct text_probe *probes, size_t count, double *weights);

/* code.c. Source, logs, JSON and prose, the same bytes every time. */
struct fak_text code_text(void);

#endif
