#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/dsa/dsa.h"

enum {
    FEWEST_SAMPLES = 7,
    SHORT_CONTEXT = 77,
    BEYOND_TOPK = 211,
    LONG_CONTEXT = 50021, /* more than a GPU holds of one row in shared memory */
};

static bool make_buffers(struct fak_dsa_backend *backend, const struct fak_dsa_problem *problem,
                         uint64_t seed, struct fak_dsa_buffers *buffers)
{
    return fak_dsa_buffers_make(problem, seed, buffers) ||
           fak_dsa_fail(backend, "the host has no room for %.3g GB", fak_dsa_bytes(problem) / 1e9);
}

/* Between the stages, the first row gets what random inputs never give: ties, both zeros and scores
 * that can't be selected; and then, if there is another row, nothing to attend to. */
static void plant_edge_cases(const struct fak_dsa_problem *problem, struct fak_dsa_buffers *buffers,
                             enum fak_dsa_stage next, bool only_numbers)
{
    static const float few[] = {0.0F, -0.0F, 1,     -1,   0.0F, -0.0F,    -0.0F,
                                0.0F, 0.0F,  -0.0F, 0.0F, NAN,  -INFINITY};
    size_t kinds = sizeof few / sizeof *few - (only_numbers ? 2 : 0);
    for (int at = 0; next == DSA_TOPK && at < dsa_visible(problem, 0); at++)
        buffers->scores[at] = at < BEYOND_TOPK ? few[(size_t)at % kinds] : few[at % 3];
    if (next == DSA_ATTENTION && dsa_rows(problem) > 1)
        memset(buffers->indices, 0xFF, (size_t)problem->topk * sizeof *buffers->indices);
}

static bool check_case(struct fak_dsa_backend *backend, const struct fak_dsa_problem *problem,
                       uint64_t seed, struct fak_dsa_trial *trial)
{
    struct fak_dsa_buffers buffers;
    bool ok = make_buffers(backend, problem, seed, &buffers);
    for (enum fak_dsa_stage stage = 0; ok && stage < DSA_STAGES; stage++) {
        double ms;
        if (dsa_rows(problem) > 1)
            plant_edge_cases(problem, &buffers, stage, backend->selects_in_any_order);
        ok = backend->load(backend, problem, &buffers) && backend->run(backend, stage, &ms) &&
             backend->fetch(backend) &&
             fak_dsa_compare(backend, problem, &buffers, stage, problem->context < LONG_CONTEXT,
                             seed, &trial->agreements[stage]);
        backend->unload(backend);
    }
    fak_dsa_buffers_free(&buffers);
    return ok && !*backend->error;
}

bool fak_dsa_self_check(struct fak_dsa_backend *backend, const struct fak_dsa_problem *like,
                        uint64_t seed, struct fak_dsa_trial *trial)
{
    struct fak_dsa_problem cases[] = {*like, *like, *like};
    cases[0].batch = 1;
    cases[0].context = SHORT_CONTEXT;
    cases[0].queries = 1;
    cases[1].batch = like->prefill ? 1 : 2;
    cases[1].context = like->topk + BEYOND_TOPK;
    cases[1].queries = like->prefill ? 2 : 1;
    *trial = (struct fak_dsa_trial){0};
    cases[2].batch = cases[2].queries = 1;
    cases[2].context = backend->emulated ? cases[1].context : like->topk + LONG_CONTEXT;
    bool ok = check_case(backend, &cases[0], seed, trial) &&
              check_case(backend, &cases[1], seed + 1, trial);
    backend->undivided = true;
    ok = ok && check_case(backend, &cases[2], seed + 2, trial);
    backend->undivided = false;
    return ok;
}

/* The first round is a warm-up. */
static bool take_samples(struct fak_dsa_backend *backend, double seconds,
                         struct fak_dsa_trial *trial)
{
    double spent_ms = 0;
    size_t fewest = backend->emulated ? 1 : FEWEST_SAMPLES;
    for (size_t round = 0;
         trial->samples < DSA_MOST_SAMPLES &&
         (trial->samples < fewest || (spent_ms < seconds * 1000 && !backend->emulated));
         round++) {
        for (enum fak_dsa_stage stage = 0; stage < DSA_STAGES; stage++) {
            if (!backend->run(backend, stage, &trial->ms[stage][trial->samples]))
                return false;
            spent_ms += round ? trial->ms[stage][trial->samples] : 0;
        }
        trial->samples += round > 0;
    }
    if (backend->emulated)
        trial->samples = 0;
    return true;
}

bool fak_dsa_time(struct fak_dsa_backend *backend, const struct fak_dsa_problem *problem,
                  uint64_t seed, double seconds, struct fak_dsa_trial *trial)
{
    struct fak_dsa_buffers buffers;
    *trial = (struct fak_dsa_trial){0};
    bool ok = make_buffers(backend, problem, seed, &buffers) &&
              backend->load(backend, problem, &buffers) && take_samples(backend, seconds, trial) &&
              backend->fetch(backend);
    backend->unload(backend);
    for (enum fak_dsa_stage stage = 0; ok && stage < DSA_STAGES; stage++)
        ok = fak_dsa_compare(backend, problem, &buffers, stage, false, seed,
                             &trial->agreements[stage]);
    fak_dsa_buffers_free(&buffers);
    return ok && !*backend->error;
}

bool fak_dsa_trial_agrees(const struct fak_dsa_trial *trial, bool prefill)
{
    bool agrees = true;
    for (enum fak_dsa_stage stage = 0; stage < DSA_STAGES; stage++)
        agrees &= fak_dsa_agrees(trial->agreements[stage], stage, prefill);
    return agrees;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double fak_dsa_median_ms(const struct fak_dsa_trial *trial, enum fak_dsa_stage stage)
{
    double sorted[DSA_MOST_SAMPLES];
    size_t count = trial->samples;
    memcpy(sorted, trial->ms[stage], sizeof sorted);
    qsort(sorted, count, sizeof *sorted, by_value);
    return count ? (sorted[(count - 1) / 2] + sorted[count / 2]) / 2 : NAN;
}
