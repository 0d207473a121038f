#include "plugins/sweep/text/pool.h"

#include <ctype.h>
#include <math.h>

#include "fakrun/json.h"

enum {
    LONGEST_UNIT_BYTES = 48,
    FEWEST_UNITS = 8192, /* a shorter text is repeated */
    SHORT_WORD = 6,
};

static bool is_space(char byte)
{
    return isspace((unsigned char)byte);
}

/* A unit is its spaces and then its other characters. A long one is cut between characters. */
static size_t unit_size(const char *start)
{
    const char *at = start;
    while (is_space(*at) && at - start < LONGEST_UNIT_BYTES)
        at++;
    const char *run = at;
    while (*at && !is_space(*at) && (at - run < LONGEST_UNIT_BYTES || (*at & 0xC0) == 0x80))
        at++;
    return (size_t)(at - start);
}

static bool check_text(const struct fak_text *text, char **error)
{
    size_t line = 1;
    bool has_words = false;
    for (size_t at = 0, size; at < text->size; at += size) {
        size = text->bytes[at] ? fak_utf8_length(text->bytes + at, text->size - at) : 0;
        if (!size)
            return fak_fail(error, "%zu: this is not UTF-8 text; save it as that", line);
        line += text->bytes[at] == '\n';
        has_words |= !is_space(text->bytes[at]);
    }
    return has_words || fak_fail(error, "1: it holds no text");
}

/* The text opens with a space and ends without one, so that its end can join its start. */
bool pool_init(struct pool *pool, struct fak_text *text, char **error)
{
    FAK_AUTO_TEXT struct fak_text own = *text;
    *text = (struct fak_text){0};
    *pool = (struct pool){0};
    if (!check_text(&own, error))
        return false;
    while (is_space(own.bytes[own.size - 1]))
        fak_text_cut(&own, own.size - 1);
    FAK_AUTO_TEXT struct fak_text quoted = {0};
    for (size_t at = 0; pool->count < FEWEST_UNITS;) {
        fak_text_put(&pool->plain, "\n");
        fak_text_add(&pool->plain, own.bytes, own.size);
        for (size_t size; at < pool->plain.size; at += size) {
            size = unit_size(pool->plain.bytes + at);
            *FAK_PUSH(pool->units, pool->count) =
                (struct unit){(uint32_t)at, (uint32_t)pool->escaped.size};
            fak_text_cut(&quoted, 0);
            fak_json_write_string(&quoted, pool->plain.bytes + at, size);
            fak_text_add(&pool->escaped, quoted.bytes + 1, quoted.size - strlen("\"\""));
        }
    }
    *FAK_PUSH(pool->units, pool->count) =
        (struct unit){(uint32_t)pool->plain.size, (uint32_t)pool->escaped.size};
    pool->count--;
    pool_weigh(pool, usual_weights);
    return true;
}

void pool_free(struct pool *pool)
{
    fak_text_free(&pool->plain);
    fak_text_free(&pool->escaped);
    free(pool->units);
}

/* Each of these takes the run of its kind that starts at `at`, and returns what follows it. */
static const char *take_letters(const char *at, const char *end, char before, double *features)
{
    const char *start = at;
    features[PROPER_WORDS] += isupper((unsigned char)*at) != 0;
    for (size_t length = 0; at < end && isalpha((unsigned char)*at); at++, length++) {
        bool is_capital = isupper((unsigned char)*at),
             after_capital = at > start && isupper((unsigned char)at[-1]);
        length = is_capital && !after_capital ? 0 : length;
        features[CAPITALS] += is_capital && !after_capital && at > start;
        features[LONG_LETTERS] += length >= SHORT_WORD || (is_capital && after_capital);
    }
    if (isdigit((unsigned char)before) || (at < end && isdigit((unsigned char)*at)))
        features[LOOSE_LETTERS]++;
    else
        features[before == ' ' ? WORDS : JOINED_WORDS]++;
    return at;
}

static const char *take_digits(const char *at, const char *end, char before, double *features)
{
    features[SPACED_NUMBERS] += before == ' ';
    for (size_t length = 0; at < end && isdigit((unsigned char)*at); at++, length++) {
        features[DIGITS]++;
        features[DIGIT_GROUPS] += length % 3 == 0;
    }
    return at;
}

static const char *take_spaces(const char *at, const char *end, double *features)
{
    size_t breaks = 0, last_run = 0;
    for (; at < end && is_space(*at); at++) {
        breaks += *at == '\n';
        features[TABS] += *at == '\t';
        last_run = *at == '\n' ? 0 : last_run + 1 + (*at == '\t');
    }
    features[SPACED] += at < end;
    features[LINE_BREAKS] += breaks > 0;
    features[EMPTY_LINES] += breaks > 1;
    features[INDENTS] += last_run > 1;
    return at;
}

static const char *take_marks(const char *at, const char *end, char before, double *features)
{
    const char *start = at++;
    while (at < end && ispunct((unsigned char)*at))
        at++;
    bool leads = at - start == 1 && before != ' ' && at < end && isalpha((unsigned char)*at);
    features[leads ? LEADING_MARKS : MARK_RUNS]++;
    features[SPACED_MARKS] += before == ' ';
    for (const char *mark = start; mark < at; mark++) {
        features[QUOTES] += strchr("\"'`", *mark) != NULL;
        features[PARENTHESES] += *mark == '(';
        features[BRACKETS] += strchr("[]{}", *mark) != NULL;
        features[UNDERSCORES] += *mark == '_';
    }
    features[MORE_MARKS] += (double)(at - start - 1);
    return at;
}

void pool_features(const struct pool *pool, size_t first, size_t count, double *features)
{
    const char *at = pool->plain.bytes + pool->units[first].plain_at,
               *end = pool->plain.bytes + pool->units[first + count].plain_at;
    memset(features, 0, FEATURE_COUNT * sizeof *features);
    for (char before = '\0'; at < end; before = at[-1]) {
        unsigned char byte = (unsigned char)*at;
        features[WIDE_BYTES] += byte >= 0x80;
        at = byte >= 0x80    ? at + 1
             : isalpha(byte) ? take_letters(at, end, before, features)
             : isdigit(byte) ? take_digits(at, end, before, features)
             : isspace(byte) ? take_spaces(at, end, features)
                             : take_marks(at, end, before, features);
    }
}

/* A fitted weight may be negative. The units after it make up for that, so that none is free and
 * every stretch comes to an end. */
void pool_weigh(struct pool *pool, const double *weights)
{
    const double least_tokens = 1e-3;
    double tokens = 0;
    for (size_t unit = 0; unit < pool->count; unit++) {
        double features[FEATURE_COUNT];
        pool_features(pool, unit, 1, features);
        for (size_t i = 0; i < FEATURE_COUNT; i++)
            tokens += weights[i] * features[i];
        pool->units[unit + 1].tokens_before =
            fmax(tokens, pool->units[unit].tokens_before + least_tokens);
    }
}

struct fak_piece pool_piece(const struct pool *pool, size_t first, size_t count)
{
    uint32_t start = pool->units[first].escaped_at;
    return (struct fak_piece){pool->escaped.bytes + start,
                              pool->units[first + count].escaped_at - start};
}

double pool_tokens(const struct pool *pool, size_t first, size_t count)
{
    return pool->units[first + count].tokens_before - pool->units[first].tokens_before;
}

size_t pool_span(const struct pool *pool, size_t first, double tokens)
{
    size_t low = 0, high = pool->count - first;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (pool_tokens(pool, first, middle) + pool_tokens(pool, first + middle, 1) / 2 < tokens)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
