/* The tolerances are those of FlashMLA's and DeepGEMM's own tests. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/dsa/dsa.h"

enum {
    STRETCH = 256,    /* scores compared at a time */
    FEWEST_KEYS = 64, /* under which lse may lie too near 0 for a relative bound */
};

struct bounds {
    double absolute, relative; /* a value must meet one */
};

static const struct {
    struct bounds out, lse;
    double gap;
} attention_limits[] = {
    [false] = {{1e-3, 2.01 / 128}, {1e-6, 8.01 / 65536}, 5e-6},
    [true] = {{8e-4, 3.01 / 128}, {1e-6, 2.01 / 65536}, 7e-6},
};

#define FEW_KEYS_LSE_ERROR 2e-5
#define INDEXER_GAP 5e-6

struct comparison {
    const struct fak_dsa_problem *problem;
    const struct fak_dsa_buffers *buffers;
    struct fak_dsa_agreement *agreement;
    bool whole;
    uint64_t random;
    double difference, size; /* sums of squares, for the gap */
};

static void compare_value(struct comparison *comparison, double found, double expected,
                          struct bounds bounds)
{
    double error = fabs(found - expected);
    comparison->agreement->compared++;
    comparison->agreement->outside +=
        !(isfinite(error) ? error <= fmax(bounds.absolute, bounds.relative * fabs(expected))
                          : found == expected);
}

static void add_to_gap(struct comparison *comparison, double found, double expected)
{
    if (!isfinite(found - expected))
        return;
    comparison->difference += (found - expected) * (found - expected);
    comparison->size += found * found + expected * expected;
}

/* Whether to compare a part. A sample has the first, the last and one drawn. */
static bool takes(const struct comparison *comparison, size_t part, size_t parts)
{
    return comparison->whole || part == 0 || part == parts - 1 ||
           part == comparison->random % parts;
}

static void compare_scores(struct comparison *comparison, size_t row)
{
    int stride = (int)dsa_score_stride(comparison->problem);
    const float *found = comparison->buffers->scores + row * (size_t)stride;
    for (int from = 0; from < stride; from += STRETCH) {
        float expected[STRETCH];
        int to = from + STRETCH < stride ? from + STRETCH : stride;
        if (!takes(comparison, (size_t)from / STRETCH, (size_t)(stride + STRETCH - 1) / STRETCH))
            continue;
        fak_dsa_reference_scores(comparison->problem, comparison->buffers, row, from, to, expected);
        for (int token = from; token < to; token++) {
            compare_value(comparison, found[token], expected[token - from],
                          (struct bounds){INFINITY});
            add_to_gap(comparison, found[token], expected[token - from]);
        }
    }
}

struct scored {
    const float *scores;
    int visible;
};

/* -inf for an unused place, and +inf, which no score is, for a token that the row can't see. */
static float score_at(const struct scored *row, int32_t index)
{
    return index == -1                          ? -INFINITY
           : index < 0 || index >= row->visible ? INFINITY
                                                : row->scores[index];
}

static int by_score(const void *a, const void *b, void *row)
{
    int32_t first = *(const int32_t *)a, second = *(const int32_t *)b;
    float x = score_at(row, first), y = score_at(row, second);
    return x != y ? (x > y) - (x < y) : (first > second) - (first < second);
}

/* The same scores must be chosen, and no token twice. */
static void compare_as_sets(struct comparison *comparison, struct scored row, int32_t *found,
                            int32_t *expected)
{
    size_t topk = (size_t)comparison->problem->topk;
    qsort_r(found, topk, sizeof *found, by_score, &row);
    qsort_r(expected, topk, sizeof *expected, by_score, &row);
    for (size_t i = 0; i < topk; i++) {
        bool repeated = i && found[i] != -1 && found[i] == found[i - 1];
        compare_value(comparison, repeated ? NAN : score_at(&row, found[i]),
                      score_at(&row, expected[i]), (struct bounds){0});
    }
}

static bool compare_indices(struct comparison *comparison, size_t row, bool in_any_order)
{
    const struct fak_dsa_problem *problem = comparison->problem;
    size_t topk = (size_t)problem->topk;
    struct scored scored = {comparison->buffers->scores + row * dsa_score_stride(problem),
                            dsa_visible(problem, row)};
    int32_t *expected = malloc(2 * topk * sizeof *expected);
    if (!expected)
        return false;
    int32_t *found =
        memcpy(expected + topk, comparison->buffers->indices + row * topk, topk * sizeof *found);
    fak_dsa_reference_select(scored.scores, scored.visible, problem->topk, expected);
    if (in_any_order)
        compare_as_sets(comparison, scored, found, expected);
    for (size_t i = 0; !in_any_order && i < topk; i++)
        compare_value(comparison, found[i], expected[i], (struct bounds){0});
    free(expected);
    return true;
}

static void compare_outputs(struct comparison *comparison, size_t row)
{
    const struct fak_dsa_problem *problem = comparison->problem;
    struct bounds lse_bounds = attention_limits[problem->prefill].lse;
    if (problem->topk < FEWEST_KEYS || dsa_visible(problem, row) < FEWEST_KEYS)
        lse_bounds.absolute = FEW_KEYS_LSE_ERROR;
    size_t groups = (size_t)problem->heads / DSA_REFERENCE_HEADS;
    for (size_t group = 0; group < groups; group++) {
        double out[DSA_REFERENCE_HEADS][DSA_LATENT], lse[DSA_REFERENCE_HEADS];
        if (!takes(comparison, group, groups))
            continue;
        fak_dsa_reference_attend(problem, comparison->buffers, row,
                                 (int)group * DSA_REFERENCE_HEADS, out, lse);
        for (size_t i = 0; i < DSA_REFERENCE_HEADS; i++) {
            size_t head = (row * groups + group) * DSA_REFERENCE_HEADS + i;
            compare_value(comparison, comparison->buffers->lse[head], lse[i], lse_bounds);
            for (size_t dim = 0; dim < DSA_LATENT; dim++) {
                double found = dsa_from_bf16(comparison->buffers->out[head * DSA_LATENT + dim]);
                compare_value(comparison, found, out[i][dim],
                              attention_limits[problem->prefill].out);
                add_to_gap(comparison, found, out[i][dim]);
            }
        }
    }
}

bool fak_dsa_compare(struct fak_dsa_backend *backend, const struct fak_dsa_problem *problem,
                     const struct fak_dsa_buffers *buffers, enum fak_dsa_stage stage, bool whole,
                     uint64_t seed, struct fak_dsa_agreement *agreement)
{
    struct comparison comparison = {problem, buffers, agreement, whole, fak_dsa_random(&seed)};
    size_t rows = dsa_rows(problem);
    for (size_t row = 0; row < rows; row++) {
        if (!takes(&comparison, row, rows))
            continue;
        if (stage == DSA_INDEXER)
            compare_scores(&comparison, row);
        else if (stage == DSA_ATTENTION)
            compare_outputs(&comparison, row);
        else if (!compare_indices(&comparison, row, backend->selects_in_any_order))
            return fak_dsa_fail(backend, "the host is out of memory");
    }
    if (comparison.size > 0)
        agreement->gap = fmax(agreement->gap, comparison.difference / comparison.size);
    return true;
}

bool fak_dsa_agrees(struct fak_dsa_agreement agreement, enum fak_dsa_stage stage, bool prefill)
{
    return agreement.compared && !agreement.outside &&
           agreement.gap <= (stage == DSA_ATTENTION ? attention_limits[prefill].gap : INDEXER_GAP);
}
