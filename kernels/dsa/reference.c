/* The three stages as their formulas read. */
#include <math.h>
#include <string.h>

#include "kernels/dsa/dsa.h"

/* `count` is a multiple of 4. */
static double dot(const float *a, const float *b, int count)
{
    double sums[4] = {0};
    for (int at = 0; at < count; at += 4)
        for (int i = 0; i < 4; i++)
            sums[i] += (double)a[at + i] * b[at + i];
    return sums[0] + sums[1] + sums[2] + sums[3];
}

void fak_dsa_reference_scores(const struct fak_dsa_problem *problem,
                              const struct fak_dsa_buffers *buffers, size_t row, int from, int to,
                              float *scores)
{
    const uint8_t *pages = dsa_pages_of(problem, buffers, row);
    size_t first_head = row * (size_t)problem->index_heads;
    float query[DSA_MOST_INDEX_HEADS][DSA_INDEX_DIM], key[DSA_INDEX_DIM];
    for (int head = 0; head < problem->index_heads; head++)
        for (int dim = 0; dim < DSA_INDEX_DIM; dim++)
            query[head][dim] =
                dsa_from_e4m3(buffers->index_q[(first_head + head) * DSA_INDEX_DIM + dim]);
    for (int token = from; token < to; token++) {
        double sum = 0;
        for (int dim = 0; dim < DSA_INDEX_DIM; dim++)
            key[dim] = dsa_from_e4m3(dsa_key(pages, token)[dim]);
        for (int head = 0; head < problem->index_heads; head++)
            sum +=
                buffers->weights[first_head + head] * fmax(0, dot(query[head], key, DSA_INDEX_DIM));
        scores[token - from] = token < dsa_visible(problem, row)
                                   ? (float)(sum * dsa_key_scale(pages, token))
                                   : -INFINITY;
    }
}

static int count_from(const float *scores, int count, float least)
{
    int found = 0;
    for (int at = 0; at < count; at++)
        found += scores[at] >= least;
    return found;
}

/* The floats from the lowest finite one up, by their place in that order. */
static float nth_float(int64_t place)
{
    return place < 0 ? -dsa_float_of((uint32_t)-place) : dsa_float_of((uint32_t)place);
}

/* It bisects for the highest score that `topk` reach. Of equal ones, the earliest are taken. */
void fak_dsa_reference_select(const float *scores, int count, int topk, int32_t *indices)
{
    int64_t high = dsa_bits_of(INFINITY), low = 1 - high;
    while (low < high) {
        int64_t middle = low + (high - low + 1) / 2;
        if (count_from(scores, count, nth_float(middle)) >= topk)
            low = middle;
        else
            high = middle - 1;
    }
    float cut = nth_float(low);
    int taken = 0, ties = topk;
    for (int at = 0; at < count; at++)
        ties -= scores[at] > cut;
    for (int at = 0; at < count; at++)
        if (scores[at] > cut || (scores[at] == cut && ties-- > 0))
            indices[taken++] = at;
    while (taken < topk)
        indices[taken++] = -1;
}

/* Takes one more key into a softmax that is kept normalised. */
static void add_to_softmax(double logit, const float *key, double *out, double *lse)
{
    double merged = fmax(*lse, logit) + log1p(exp(-fabs(*lse - logit)));
    double share = exp(logit - merged);
    for (int dim = 0; dim < DSA_LATENT; dim++)
        out[dim] += share * (key[dim] - out[dim]);
    *lse = merged;
}

void fak_dsa_reference_attend(const struct fak_dsa_problem *problem,
                              const struct fak_dsa_buffers *buffers, size_t row, int head,
                              double out[][DSA_LATENT], double *lse)
{
    const uint16_t *asked = buffers->q + (row * (size_t)problem->heads + head) * DSA_KEY_DIM;
    const int32_t *indices = buffers->indices + row * (size_t)problem->topk;
    float query[DSA_REFERENCE_HEADS][DSA_KEY_DIM], key[DSA_KEY_DIM];
    memset(out, 0, DSA_REFERENCE_HEADS * sizeof *out);
    for (int i = 0; i < DSA_REFERENCE_HEADS; i++) {
        lse[i] = -INFINITY;
        for (int dim = 0; dim < DSA_KEY_DIM; dim++)
            query[i][dim] = dsa_from_bf16(*asked++);
    }
    for (const int32_t *index = indices; index < indices + problem->topk; index++) {
        if (!dsa_attends(problem, *index))
            continue;
        const uint8_t *cached =
            dsa_cache_of(problem, buffers, row) + (size_t)*index * dsa_row_bytes(problem);
        for (int dim = 0; dim < DSA_KEY_DIM; dim++)
            key[dim] = dsa_cached(problem, cached, dim);
        for (int i = 0; i < DSA_REFERENCE_HEADS; i++)
            add_to_softmax(problem->scale * dot(query[i], key, DSA_KEY_DIM), key, out[i], &lse[i]);
    }
    for (int i = 0; i < DSA_REFERENCE_HEADS; i++)
        lse[i] = lse[i] == -INFINITY ? INFINITY : lse[i];
}
