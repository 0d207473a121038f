#include "kernels/radix/radix.h"

#include "fakrun/random.h"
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
    struct fak_radix *cache = fak_radix_new(SIZE_MAX), *small = fak_radix_new(20);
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
        ck_assert_uint_eq(fak_radix_size(cache), size += next->count - longest);
        ck_assert_uint_le(fak_radix_use(small, next->tokens, next->count), longest);
        ck_assert_uint_eq(fak_radix_use(small, next->tokens, next->count), next->count);
        ck_assert_uint_le(fak_radix_size(small), 20);
    }
    fak_radix_free(cache);
    fak_radix_free(small);
}

START_TEST(the_least_recently_used_end_goes_first)
{
    const uint32_t a[] = {1, 2, 3, 4}, b[] = {1, 2, 5, 6}, c[] = {7};
    struct fak_radix *cache = fak_radix_new(6);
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

void add_radix_tests(TCase *tests)
{
    tcase_add_loop_test(tests, an_unbounded_cache_matches_the_longest_earlier_prefix, 0, 5);
    tcase_add_test(tests, the_least_recently_used_end_goes_first);
}
