/* From an instance to the size of its session. Every figure here is an assumption. */
#include <ctype.h>

#include "plugins/swebench-floor/floor.h"

enum {
    PREFIX_TOKENS = 2500,
    DECODE_TOKENS = 200,
    RESULT_TOKENS = 400,
};

static const struct {
    const char *bucket;
    size_t turns;
} buckets[] = {{"<15min", 12}, {"15min-1hr", 22}, {"1-4hr", 38}, {">4hr", 60}};

struct fak_geometry geometry_of(const cJSON *instance, size_t workers)
{
    size_t turns = 0;
    for (size_t i = 0; i < FAK_COUNT(buckets); i++)
        if (fak_equal(fak_json_text(instance, "bucket"), buckets[i].bucket))
            turns = buckets[i].turns;
    return (struct fak_geometry){
        (size_t)fak_json_integer(instance, "turns", (int64_t)turns), workers,
        PREFIX_TOKENS + (size_t)fak_json_integer(instance, "statement_tokens", 0), DECODE_TOKENS,
        RESULT_TOKENS};
}

/* The mean of two rough counts: a token for four characters, and one for each word or two marks.
 * Beyond ASCII, the blocks of punctuation and symbols are marks, and all else is letters. */
size_t statement_tokens(const char *statement)
{
    size_t characters = 0, words = 0, marks = 0;
    bool in_word = false;
    for (const unsigned char *at = (const unsigned char *)fak_or(statement, ""); *at; at++) {
        if ((*at & 0xC0) == 0x80)
            continue;
        bool is_letter = isalnum(*at) || (*at > 0xC2 && *at != 0xE2 && *at != 0xF0);
        characters++;
        words += is_letter && !in_word;
        marks += !is_letter && !isspace(*at);
        in_word = is_letter;
    }
    size_t tokens = (characters / 4 + words + marks / 2) / 2;
    return characters && !tokens ? 1 : tokens;
}
