/* A growing string, and questions about strings. */
#ifndef FAKRUN_TEXT_H
#define FAKRUN_TEXT_H /* Layer: sdk/base */

#include <string.h>

#include "fakrun/memory.h"

/* {0} is empty. It may hold NULs, and always has one after its last byte. */
struct fak_text {
    char *bytes;
    size_t size, capacity;
};

#define FAK_AUTO_TEXT __attribute__((cleanup(fak_text_free)))

void fak_text_add(struct fak_text *text, const void *bytes, size_t size);
void fak_text_put(struct fak_text *text, const char *string);
void fak_text_printf(struct fak_text *text, const char *format, ...) FAK_PRINTF(2);
/* Adds a list item, after `separator` unless the text is empty. */
void fak_text_item(struct fak_text *text, const char *separator, const char *format, ...)
    FAK_PRINTF(3);
void fak_text_cut(struct fak_text *text, size_t size);  /* keeps the first `size` bytes */
void fak_text_drop(struct fak_text *text, size_t size); /* removes the first `size` bytes */
void fak_text_replace(struct fak_text *text, const char *old, const char *replacement);
FAK_NEVER_NULL const char *fak_text_string(const struct fak_text *text);
FAK_NEVER_NULL char *fak_text_take(struct fak_text *text); /* leaves it empty */
void fak_text_free(struct fak_text *text);

/* Each of these three is false when a string is NULL. */
static inline bool fak_equal(const char *a, const char *b)
{
    return a && b && *a == *b && strcmp(a, b) == 0;
}

bool fak_starts_with(const char *string, const char *prefix);
bool fak_ends_with(const char *string, const char *suffix);
bool fak_is_empty(const char *string);                                       /* NULL or "" */
FAK_NEVER_NULL const char *fak_or(const char *string, const char *fallback); /* when empty */

bool fak_is_one_of(const char *string, const char *const *choices); /* as FAK_LIST writes them */
bool fak_is_among(const char *string, const char *choices); /* separated by commas; may be NULL */

/* Whether `word` occurs, in any letter case, with no letter or digit beside it. */
bool fak_has_word(const char *string, const char *word);
/* Reads a finite decimal number that fills the whole string. */
bool fak_parse_number(const char *string, double *number);

/* The length of the valid UTF-8 character at `bytes`, or 0. */
size_t fak_utf8_length(const char *bytes, size_t available);
void fak_text_add_utf8(struct fak_text *text, uint32_t code_point);
/* The size of the Unicode byte-order mark that starts `bytes`: 3 or 0. */
size_t fak_bom_size(const char *bytes, size_t size);

/* Finds the candidate that a mistyped name most likely meant. Start with {.typed = name}. */
struct fak_guess {
    const char *typed;
    const char *best; /* NULL while no candidate is close */
    size_t distance;
    struct fak_text all;
};

void fak_guess_consider(struct fak_guess *guess, const char *candidate);
/* Ends the search with `did you mean "x"?`, else `choose from a, b`, else `otherwise`. */
char *fak_guess_advice(struct fak_guess *guess, const char *otherwise);

#endif
