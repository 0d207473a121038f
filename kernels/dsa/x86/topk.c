/* A sample gives a threshold that a few more than k scores reach. One vector pass keeps those, in
 * order, and a radix selection among them finds the exact cut. Nothing is sorted. */
#include "kernels/dsa/cpu.h"

#ifdef __x86_64__
#include <float.h>
#include <math.h>
#include <pthread.h>
#include <string.h>

#include "kernels/dsa/x86/x86.h"

enum {
    SAMPLES = 1024,
    DIGIT_BITS = 8,
    DIGITS = 1 << DIGIT_BITS,
};

static uint8_t set_bits[256][8]; /* of each byte, lowest first */

static void list_set_bits(void)
{
    for (int byte = 0; byte < 256; byte++)
        for (int bit = 0, found = 0; bit < 8; bit++)
            if (byte >> bit & 1)
                set_bits[byte][found++] = (uint8_t)bit;
}

/* Three arrays, each with room for a vector past its end. Only their starts are usually touched. */
static size_t array_length(const struct fak_dsa_problem *problem)
{
    return dsa_score_stride(problem) + SAMPLES;
}

size_t fak_x86_topk_scratch(const struct fak_dsa_problem *problem)
{
    return 3 * array_length(problem) * sizeof(uint32_t);
}

struct cut {
    uint32_t rank;
    size_t ties; /* how many of that very rank are taken */
};

/* The `wanted`th highest, from 1. Each digit leaves fewer to look at, in `spare`. */
static struct cut cut_among(const uint32_t *ranks, size_t count, size_t wanted, uint32_t *spare)
{
    for (int shift = 32 - DIGIT_BITS; shift >= 0; shift -= DIGIT_BITS) {
        uint32_t counts[2][DIGITS] = {{0}},
                 digit = DIGITS - 1; /* two, as neighbours often collide */
        for (size_t i = 0; i < count; i++)
            counts[i & 1][ranks[i] >> shift & (DIGITS - 1)]++;
        for (; counts[0][digit] + counts[1][digit] < wanted; digit--)
            wanted -= counts[0][digit] + counts[1][digit];
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            uint32_t rank = spare[kept] = ranks[i];
            kept += (rank >> shift & (DIGITS - 1)) == digit;
        }
        ranks = spare;
        count = kept;
    }
    return (struct cut){ranks[0], wanted};
}

static float guess_threshold(const float *scores, size_t count, size_t topk, uint32_t *ranks,
                             uint32_t *spare)
{
    double expected = (double)topk * SAMPLES / (double)count;
    size_t wanted = (size_t)(expected + 3 * sqrt(expected)) + 3, step = count / SAMPLES;
    if (wanted > SAMPLES / 2 || step < 2)
        return -FLT_MAX;
    for (size_t i = 0; i < SAMPLES; i++)
        ranks[i] = dsa_rank_of(scores[i * step]);
    uint32_t rank = cut_among(ranks, SAMPLES, wanted, spare).rank;
    return rank ? dsa_float_of(rank >> 31 ? rank ^ 0x80000000U : ~rank) : -FLT_MAX;
}

/* A row of scores is a whole number of vectors. */
AVX2 static size_t keep_above(const float *scores, size_t count, float threshold,
                              uint32_t *positions)
{
    __m256i base = _mm256_setzero_si256();
    size_t found = 0;
#pragma GCC unroll 4
    for (size_t at = 0; at < count; at += 8) {
        unsigned mask = (unsigned)_mm256_movemask_ps(
            _mm256_cmp_ps(_mm256_load_ps(scores + at), _mm256_set1_ps(threshold), _CMP_GE_OQ));
        __m256i lanes = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)set_bits[mask]));
        _mm256_storeu_si256((__m256i *)(positions + found), _mm256_add_epi32(base, lanes));
        found += (size_t)__builtin_popcount(mask);
        base = _mm256_add_epi32(base, _mm256_set1_epi32(8));
    }
    while (found && positions[found - 1] >= count)
        found--;
    return found;
}

static void select_row(void *context, size_t row, int worker)
{
    const struct fak_dsa_call *call = context;
    const struct fak_dsa_problem *problem = call->problem;
    const float *scores = call->buffers->scores + row * dsa_score_stride(problem);
    size_t count = (size_t)dsa_visible(problem, row), topk = (size_t)problem->topk, taken = 0;
    uint32_t *positions = call->scratch[worker], *ranks = positions + array_length(problem),
             *spare = ranks + array_length(problem);
    int32_t *indices = call->buffers->indices + row * topk;
    float threshold = guess_threshold(scores, count, topk, ranks, spare);
    size_t found = keep_above(scores, count, threshold, positions);
    if (found < topk && threshold > -FLT_MAX)
        found = keep_above(scores, count, -FLT_MAX, positions);
    for (size_t i = 0; i < found; i++)
        ranks[i] = dsa_rank_of(scores[positions[i]]);
    struct cut cut = found > topk ? cut_among(ranks, found, topk, spare) : (struct cut){0};
    for (size_t i = 0; i < found && taken < topk; i++) {
        bool tied = (ranks[i] == cut.rank) & (cut.ties > 0);
        indices[taken] = (int32_t)positions[i];
        taken += (ranks[i] > cut.rank) | tied;
        cut.ties -= tied;
    }
    memset(indices + taken, 0xFF, (topk - taken) * sizeof *indices);
}

void fak_x86_topk(struct fak_dsa_call *call)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, list_set_bits);
    fak_pool_run(call->pool, dsa_rows(call->problem), select_row, call);
}
#endif
