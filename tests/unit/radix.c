#include "kernels/radix/radix.h"

#include "fakrun/random.h"
#include "kernels/radix/sessions.h"
#include "tests/unit/suites.h"

enum {
    LONGEST = 12,
    ROUNDS = 400,
};

struct sequence {
    uint32_t tokens[LONGEST];
    size_t count;
};

static size_t common_prefix(const struct sequence *a, const struct sequence *b)
{
    size_t same = 0;
    while (same < a->count && same < b->count && a->tokens[same] == b->tokens[same])
        same++;
    return same;
}

START_TEST(an_unbounded_cache_matches_the_longest_earlier_prefix)
{
    static struct sequence used[ROUNDS];
    struct fak_random random = {(uint64_t)_i};
    struct fak_radix *cache = fak_radix_new(SIZE_MAX, FAK_TRIM_ENDS),
                     *small = fak_radix_new(20, FAK_TRIM_ENDS);
    size_t size = 0;
    for (size_t round = 0; round < ROUNDS; round++) {
        struct sequence *next = &used[round];
        next->count = fak_random_below(&random, LONGEST + 1);
        for (size_t i = 0; i < next->count; i++)
            next->tokens[i] = (uint32_t)fak_random_below(&random, 3);
        size_t longest = 0;
        for (size_t i = 0; i < round; i++)
            longest =
                common_prefix(next, &used[i]) > longest ? common_prefix(next, &used[i]) : longest;
        ck_assert_uint_eq(fak_radix_use(cache, next->tokens, next->count), longest);
        ck_assert_uint_eq(fak_radix_counts(cache).tokens, size += next->count - longest);
        ck_assert_uint_le(fak_radix_use(small, next->tokens, next->count), longest);
        ck_assert_uint_eq(fak_radix_use(small, next->tokens, next->count), next->count);
        ck_assert_uint_le(fak_radix_counts(small).tokens, 20);
    }
    fak_radix_free(cache);
    fak_radix_free(small);
}

START_TEST(the_least_recently_used_end_goes_first)
{
    const uint32_t a[] = {1, 2, 3, 4}, b[] = {1, 2, 5, 6}, c[] = {7};
    struct fak_radix *cache = fak_radix_new(6, FAK_TRIM_ENDS);
    fak_radix_use(cache, a, 4);
    fak_radix_use(cache, b, 4);
    fak_radix_use(cache, a, 4);
    fak_radix_use(cache, c, 1);
    ck_assert_uint_eq(fak_radix_use(cache, a, 4), 4);
    ck_assert_uint_eq(fak_radix_use(cache, b, 4), 3);
    fak_radix_clear(cache);
    ck_assert_uint_eq(fak_radix_use(cache, a, 4), 0);
    fak_radix_free(cache);
}

/* The naive model has a cell for every possible sequence: the children of i are 3i+1 to 3i+3. */
enum {
    DEPTH = 6,
    CELLS = 1093,
};

struct model {
    size_t used_in[CELLS]; /* the round, or 0 when it is not cached */
    bool ends_edge[CELLS];
    struct fak_radix_counts counts;
};

static size_t parent_of(size_t cell)
{
    return (cell - 1) / 3;
}

static void model_cut_after(struct model *model, size_t cell)
{
    model->counts.splits += cell && !model->ends_edge[cell];
    model->ends_edge[cell] = true;
}

static size_t model_drop(struct model *model, size_t cell)
{
    if (cell >= CELLS || !model->used_in[cell])
        return 0;
    model->used_in[cell] = model->ends_edge[cell] = 0;
    model->counts.tokens--;
    return 1 + model_drop(model, 3 * cell + 1) + model_drop(model, 3 * cell + 2) +
           model_drop(model, 3 * cell + 3);
}

static void model_evict(struct model *model, size_t budget, enum fak_eviction how)
{
    while (model->counts.tokens > budget) {
        size_t oldest = 0;
        for (size_t cell = CELLS - 1; cell; cell--)
            if (model->used_in[cell] && (!oldest || model->used_in[cell] < model->used_in[oldest]))
                oldest = cell;
        while (how == FAK_WHOLE_LEAVES && parent_of(oldest) && !model->ends_edge[parent_of(oldest)])
            oldest = parent_of(oldest);
        model_drop(model, oldest);
        model->counts.evictions++;
    }
}

/* Returns the last cell of the longest cached prefix. */
static size_t model_match(const struct model *model, const struct sequence *next, size_t *matched)
{
    size_t cell = 0;
    for (*matched = 0;
         *matched < next->count && model->used_in[3 * cell + 1 + next->tokens[*matched]];)
        cell = 3 * cell + 1 + next->tokens[(*matched)++];
    return cell;
}

static void model_insert(struct model *model, const struct sequence *next, size_t round)
{
    size_t cell = 0;
    for (size_t i = 0; i < next->count; i++) {
        cell = 3 * cell + 1 + next->tokens[i];
        model->counts.tokens += !model->used_in[cell];
        model->used_in[cell] = round;
    }
    model->ends_edge[cell] = true;
}

START_TEST(any_history_agrees_with_a_naive_model)
{
    struct fak_random random = {(uint64_t)_i};
    enum fak_eviction how = _i % 2 ? FAK_WHOLE_LEAVES : FAK_TRIM_ENDS;
    size_t budget = fak_random_below(&random, 120), matched;
    FAK_AUTO_RADIX struct fak_radix *cache = fak_radix_new(budget, how);
    FAK_AUTO struct model *model = fak_alloc(1, sizeof *model);
    for (size_t round = 1; round <= ROUNDS; round++) {
        struct sequence next = {.count = 1 + fak_random_below(&random, DEPTH)};
        for (size_t i = 0; i < next.count; i++)
            next.tokens[i] = (uint32_t)fak_random_below(&random, 3);
        size_t cell = model_match(model, &next, &matched);
        ck_assert_uint_eq(fak_radix_peek(cache, next.tokens, next.count), matched);
        if (fak_random_below(&random, 8)) {
            model_cut_after(model, cell);
            model_insert(model, &next, round);
            model_evict(model, budget, how);
            ck_assert_uint_eq(fak_radix_use(cache, next.tokens, next.count), matched);
        } else if (matched == next.count) {
            model_cut_after(model, parent_of(cell));
            ck_assert_uint_eq(fak_radix_forget(cache, next.tokens, next.count),
                              model_drop(model, cell));
        } else {
            ck_assert_uint_eq(fak_radix_forget(cache, next.tokens, next.count), 0);
        }
        struct fak_radix_counts counts = fak_radix_counts(cache);
        ck_assert_uint_le(counts.tokens, budget);
        ck_assert_uint_eq(counts.tokens, model->counts.tokens);
        ck_assert(how == FAK_TRIM_ENDS || memcmp(&counts, &model->counts, sizeof counts) == 0);
    }
}

START_TEST(blocks_match_whole_and_never_the_last_token)
{
    static struct sequence used[ROUNDS];
    struct fak_random random = {(uint64_t)_i};
    size_t block = (size_t)_i;
    FAK_AUTO_RADIX struct fak_radix *cache = fak_radix_new(SIZE_MAX, FAK_TRIM_ENDS);
    for (struct sequence *next = used; next < used + ROUNDS; next++) {
        next->count = 1 + fak_random_below(&random, LONGEST);
        for (size_t i = 0; i < next->count; i++)
            next->tokens[i] = (uint32_t)fak_random_below(&random, 2);
        size_t longest = 0;
        for (const struct sequence *earlier = used; earlier < next; earlier++)
            if (common_prefix(next, earlier) > longest)
                longest = common_prefix(next, earlier);
        ck_assert_uint_eq(fak_radix_use_blocks(cache, next->tokens, next->count, block),
                          (longest - (longest == next->count)) / block * block);
    }
}

START_TEST(sessions_through_the_cache_give_the_formulas)
{
    struct fak_random random = {(uint64_t)_i};
    struct fak_geometry geometry = {
        1 + fak_random_below(&random, 9), 1 + fak_random_below(&random, 9),
        1 + fak_random_below(&random, 9), 1 + fak_random_below(&random, 3),
        1 + fak_random_below(&random, 3)};
    for (enum fak_sharing sharing = 0; sharing < FAK_SHARING_COUNT; sharing++) {
        FAK_AUTO_JSON cJSON *played = fak_sessions_play(geometry, sharing);
        ck_assert_double_eq(fak_sessions_prefill(played), fak_sessions_formula(geometry, sharing));
    }
}

void add_radix_tests(TCase *tests)
{
    tcase_add_loop_test(tests, an_unbounded_cache_matches_the_longest_earlier_prefix, 0, 5);
    tcase_add_loop_test(tests, any_history_agrees_with_a_naive_model, 0, 40);
    tcase_add_loop_test(tests, blocks_match_whole_and_never_the_last_token, 1, 5);
    tcase_add_loop_test(tests, sessions_through_the_cache_give_the_formulas, 0, 20);
    tcase_add_test(tests, the_least_recently_used_end_goes_first);
}
