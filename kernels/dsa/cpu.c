#include "kernels/dsa/cpu.h"

#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#define MIB ((size_t)1 << 20)
#define AMX_BF16 (1U << 22) /* of EDX, in CPUID's leaf 7 */

enum {
    BURNS_PER_THREAD = 16,
    BURN_ROUNDS = 20,
    COPY_ROUNDS = 5,
};

/* The fastest first. */
static const struct fak_dsa_kernels *const all_kernels[] = {
#ifdef __x86_64__
    &fak_dsa_avx512_bf16_kernels, &fak_dsa_avx512_kernels, &fak_dsa_avx2_kernels,
#endif
    &fak_dsa_portable_kernels, NULL};

struct cpu {
    struct fak_dsa_backend backend;
    const struct fak_dsa_kernels *kernels;
    struct fak_dsa_call call;
};

static double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int fak_dsa_threads(int asked)
{
    cpu_set_t allowed;
    if (asked > 0)
        return asked;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

static bool load(struct fak_dsa_backend *self, const struct fak_dsa_problem *problem,
                 struct fak_dsa_buffers *buffers)
{
    struct cpu *cpu = (struct cpu *)self;
    cpu->call.problem = problem;
    cpu->call.buffers = buffers;
    for (int i = 0; i < cpu->call.threads; i++)
        if (posix_memalign(&cpu->call.scratch[i], 64, cpu->kernels->scratch_bytes(problem)) != 0)
            return fak_dsa_fail(self, "the host is out of memory");
    return true;
}

static bool run(struct fak_dsa_backend *self, enum fak_dsa_stage stage, double *ms)
{
    struct cpu *cpu = (struct cpu *)self;
    double start_s = now_s();
    cpu->kernels->stages[stage](&cpu->call);
    *ms = (now_s() - start_s) * 1000;
    return true;
}

static bool fetch(struct fak_dsa_backend *self)
{
    return true; /* they were written in place */
}

static void unload(struct fak_dsa_backend *self)
{
    struct cpu *cpu = (struct cpu *)self;
    for (int i = 0; i < cpu->call.threads; i++) {
        free(cpu->call.scratch[i]);
        cpu->call.scratch[i] = NULL;
    }
}

/* A ceiling is the best of several rounds. */
static double least_seconds(struct cpu *cpu, int rounds, size_t tasks, fak_pool_task *task,
                            void *context)
{
    double least_s = INFINITY;
    while (rounds--) {
        double start_s = now_s();
        fak_pool_run(cpu->call.pool, tasks, task, context);
        least_s = fmin(least_s, now_s() - start_s);
    }
    return least_s;
}

static void burn(void *kernels, size_t task, int worker)
{
    ((const struct fak_dsa_kernels *)kernels)->burn();
}

/* Instructions that could do this work faster, and that no kernels here use. */
static const char *unmeasured_instructions(void)
{
#ifdef __x86_64__
    unsigned other, features = 0;
    __get_cpuid_count(7, 0, &other, &other, &other, &features);
    return features & AMX_BF16 ? "AMX" : NULL;
#else
    return "wider vector instructions";
#endif
}

/* The ceiling is the processor's, whichever kernels are timed. */
static void measure_arithmetic(struct cpu *cpu, struct fak_dsa_ceilings *ceilings)
{
    size_t burns = (size_t)cpu->call.threads * BURNS_PER_THREAD;
    *ceilings = (struct fak_dsa_ceilings){.unmeasured = unmeasured_instructions()};
    for (const struct fak_dsa_kernels *const *each = all_kernels; *each; each++) {
        if (!(*each)->usable())
            continue;
        double flops_per_s = (*each)->burn() * (double)burns /
                             least_seconds(cpu, BURN_ROUNDS, burns, burn, (void *)*each);
        if (*each == cpu->kernels)
            ceilings->own_flops_per_s = flops_per_s;
        if (flops_per_s > ceilings->flops_per_s) {
            ceilings->flops_per_s = flops_per_s;
            ceilings->instructions = (*each)->instructions;
        }
    }
}

static void fill_mib(void *pairs, size_t task, int worker)
{
    memset((char *)pairs + 2 * task * MIB, 1, 2 * MIB);
}

static void copy_mib(void *pairs, size_t task, int worker)
{
    char *pair = (char *)pairs + 2 * task * MIB;
    memcpy(pair + MIB, pair, MIB);
}

static bool measure_ceilings(struct fak_dsa_backend *self, struct fak_dsa_ceilings *ceilings)
{
    struct cpu *cpu = (struct cpu *)self;
    measure_arithmetic(cpu, ceilings);
    /* Well beyond the caches. A copy's bytes count as read and again as written. */
    size_t pair_count = (size_t)fmin(fmax(8.0 * cpu->call.threads, 128), 1024);
    void *pairs = malloc(2 * pair_count * MIB);
    if (!pairs)
        return fak_dsa_fail(self, "the host is out of memory");
    fak_pool_run(cpu->call.pool, pair_count, fill_mib, pairs);
    ceilings->bytes_per_s = (double)(2 * pair_count * MIB) /
                            least_seconds(cpu, COPY_ROUNDS, pair_count, copy_mib, pairs);
    free(pairs);
    return true;
}

static void close_cpu(struct fak_dsa_backend *self)
{
    struct cpu *cpu = (struct cpu *)self;
    fak_pool_free(cpu->call.pool);
    free(cpu->call.scratch);
    free(cpu);
}

static const struct fak_dsa_kernels *kernels_named(const char *name)
{
    for (const struct fak_dsa_kernels *const *each = all_kernels; *each; each++)
        if ((*each)->usable() && (!strcmp(name, "auto") || !strcmp(name, (*each)->name)))
            return *each;
    return NULL;
}

struct fak_dsa_backend *fak_dsa_cpu(int threads, const char *variant)
{
    struct cpu *cpu = calloc(1, sizeof *cpu);
    if (!cpu)
        return NULL;
    threads = fak_dsa_threads(threads);
    cpu->kernels = kernels_named(variant);
    cpu->backend = (struct fak_dsa_backend){.variant = cpu->kernels ? cpu->kernels->name : variant,
                                            .free_bytes = INFINITY,
                                            .load = load,
                                            .run = run,
                                            .fetch = fetch,
                                            .unload = unload,
                                            .measure_ceilings = measure_ceilings,
                                            .close = close_cpu};
    snprintf(cpu->backend.device, sizeof cpu->backend.device, "the CPU, on %d thread%s", threads,
             threads == 1 ? "" : "s");
    cpu->call = (struct fak_dsa_call){.pool = fak_pool_new(threads),
                                      .threads = threads,
                                      .scratch = calloc((size_t)threads, sizeof(void *))};
    if (!cpu->kernels)
        fak_dsa_fail(&cpu->backend, "this processor can't run the %s kernels", variant);
    if (!cpu->call.pool || !cpu->call.scratch)
        fak_dsa_fail(&cpu->backend, "%d threads can't be started; ask for fewer", threads);
    return &cpu->backend;
}
