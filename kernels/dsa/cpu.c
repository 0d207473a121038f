#include "kernels/dsa/cpu.h"

#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

enum {
    BURNS_PER_THREAD = 16,
    BURN_ROUNDS = 20,
    COPY_ROUNDS = 5,
};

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

static int usable_threads(void)
{
    cpu_set_t allowed;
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

static const struct fak_dsa_kernels *best_kernels(void)
{
    return fak_dsa_avx2_kernels() ? fak_dsa_avx2_kernels() : &fak_dsa_portable_kernels;
}

/* The ceiling is the processor's, whichever kernels are timed. */
static void burn(void *unused, size_t task, int worker)
{
    best_kernels()->burn();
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
    size_t burns = (size_t)cpu->call.threads * BURNS_PER_THREAD;
    ceilings->flops_per_s =
        best_kernels()->burn() * (double)burns / least_seconds(cpu, BURN_ROUNDS, burns, burn, NULL);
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

struct fak_dsa_backend *fak_dsa_cpu(int threads, bool plain)
{
    struct cpu *cpu = calloc(1, sizeof *cpu);
    if (!cpu)
        return NULL;
    threads = threads > 0 ? threads : usable_threads();
    cpu->kernels = plain ? &fak_dsa_portable_kernels : best_kernels();
    cpu->backend = (struct fak_dsa_backend){.variant = cpu->kernels->name,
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
    if (!cpu->call.pool || !cpu->call.scratch)
        fak_dsa_fail(&cpu->backend, "%d threads can't be started; ask for fewer", threads);
    return &cpu->backend;
}
