#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "kernels/dsa/dsa.h"

_Static_assert(sizeof(struct fak_dsa_buffers) == DSA_BUFFERS * sizeof(void *), "only pointers");

const char *const fak_dsa_stage_names[DSA_STAGES] = {"indexer", "topk", "attention"};

/* The scale is one over the root of a head's width before absorption: 192 + 64, or 128 + 64. */
static const struct fak_dsa_model models[] = {
    {"glm-5.2", 78, 21, {.heads = 64, .index_heads = 32, .scale = 0.0625F}},
    {"deepseek-v3.2", 61, 61, {.heads = 128, .index_heads = 64, .scale = 0.07216878F}},
};

const struct fak_dsa_model *fak_dsa_model_named(const char *name)
{
    for (size_t i = 0; name && i < sizeof models / sizeof *models; i++)
        if (strcmp(models[i].name, name) == 0)
            return &models[i];
    return NULL;
}

/* The sum of min(n, most) for n from 1 to `length`. */
static double pairs_in(double length, double most)
{
    double growing = fmin(length, most);
    return growing * (growing + 1) / 2 + (length - growing) * growing;
}

struct fak_dsa_work fak_dsa_work_of(const struct fak_dsa_problem *problem, enum fak_dsa_stage stage)
{
    double tokens = problem->context, queries = problem->queries;
    double seen = pairs_in(tokens, tokens) - pairs_in(tokens - queries, tokens);
    double attended = pairs_in(tokens, problem->topk) - pairs_in(tokens - queries, problem->topk);
    double per_head = 2.0 * (DSA_KEY_DIM + DSA_LATENT); /* FLOPs for a key; also bytes in and out */
    struct fak_dsa_work one = {0, 4 * seen + 4 * queries * problem->topk};
    if (stage == DSA_INDEXER)
        one = (struct fak_dsa_work){
            2.0 * problem->index_heads * DSA_INDEX_DIM * seen,
            (DSA_INDEX_DIM + 4) * (tokens + queries * problem->index_heads) + 4 * seen};
    if (stage == DSA_ATTENTION)
        one = (struct fak_dsa_work){per_head * problem->heads * attended,
                                    (double)dsa_row_bytes(problem) * fmin(attended, tokens) +
                                        4 * attended + per_head * problem->heads * queries};
    return (struct fak_dsa_work){one.flops * problem->batch, one.bytes * problem->batch};
}

static double bytes_of(const struct fak_dsa_problem *problem, int number)
{
    double rows = (double)dsa_rows(problem), batch = problem->batch;
    const double sizes[DSA_BUFFERS] = {
        rows * problem->index_heads * DSA_INDEX_DIM,
        rows * problem->index_heads * 4,
        batch * dsa_pages(problem) * DSA_PAGE_BYTES,
        rows * problem->heads * DSA_KEY_DIM * 2,
        batch * problem->context * (double)dsa_row_bytes(problem),
        rows * (double)dsa_score_stride(problem) * 4,
        rows * problem->topk * 4,
        rows * problem->heads * DSA_LATENT * 2,
        rows * problem->heads * 4,
    };
    return sizes[number];
}

size_t fak_dsa_buffer_bytes(const struct fak_dsa_problem *problem, int number)
{
    return (size_t)bytes_of(problem, number);
}

double fak_dsa_bytes(const struct fak_dsa_problem *problem)
{
    double bytes = 0;
    for (int number = 0; number < DSA_BUFFERS; number++)
        bytes += bytes_of(problem, number);
    return bytes;
}

void *fak_dsa_buffer(const struct fak_dsa_buffers *buffers, int number)
{
    void *memory;
    memcpy(&memory, (const char *)buffers + (size_t)number * sizeof memory, sizeof memory);
    return memory;
}

void fak_dsa_buffer_set(struct fak_dsa_buffers *buffers, int number, void *memory)
{
    memcpy((char *)buffers + (size_t)number * sizeof memory, &memory, sizeof memory);
}

bool fak_dsa_fail(struct fak_dsa_backend *backend, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!*backend->error)
        vsnprintf(backend->error, sizeof backend->error, format, arguments);
    va_end(arguments);
    return false;
}
