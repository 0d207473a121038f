#include <ctype.h>

#include "fakrun/text.h"

enum {
    LONGEST_NAME = 64,
    FURTHEST = 3, /* in edits */
    LONGEST_LIST = 1000,
};

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Insertions, deletions, substitutions and swaps of neighbours, ignoring letter case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t rows = strlen(a), columns = strlen(b);
    if (rows > LONGEST_NAME || columns > LONGEST_NAME || rows > columns + FURTHEST ||
        columns > rows + FURTHEST)
        return SIZE_MAX;
    size_t cost[LONGEST_NAME + 1][LONGEST_NAME + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            bool differ = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            cost[i][j] =
                least(least(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + differ);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = least(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[rows][columns];
}

void fak_guess_consider(struct fak_guess *guess, const char *candidate)
{
    if (!candidate)
        return;
    if (guess->all.size <= LONGEST_LIST) {
        fak_text_item(&guess->all, ", ", "%s", candidate);
        fak_text_put(&guess->all, guess->all.size > LONGEST_LIST ? ", ..." : "");
    }
    size_t distance = edit_distance(guess->typed, candidate);
    bool close = distance <= least(FURTHEST, 1 + strlen(guess->typed) / 5);
    if (close && (!guess->best || distance < guess->distance)) {
        guess->best = candidate;
        guess->distance = distance;
    }
}

char *fak_guess_advice(struct fak_guess *guess, const char *otherwise)
{
    FAK_AUTO char *all = fak_text_take(&guess->all);
    if (guess->best)
        return fak_format("did you mean \"%s\"?", guess->best);
    return *all ? fak_format("choose from %s", all) : fak_copy(otherwise);
}
