/* Checks and times the DSA kernels with nothing but the C library. */
#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "kernels/dsa/dsa.h"
#include "plugins/dsa/memory.h"

static const char usage[] =
    "Usage: dsa-driver [FLAG]...\n"
    "Checks a backend against the reference, and times each stage. This is synthetic kernel "
    "cost.\n\n"
    "  --cuda, --device N   a GPU in place of the CPU\n"
    "  --plain              the reference, or on a GPU the kernels without tensor cores\n"
    "  --instructions NAME  on the CPU: auto, avx2, avx512 or avx512-bf16\n"
    "  --shape NAME         glm-5.2 or deepseek-v3.2\n"
    "  --prefill QUERIES    in place of decode\n"
    "  --context N (32768), --batch N (1), --topk N (2048), --threads N, --seconds N (1), --seed "
    "N\n"
    "  --save FILE          only run each stage once, and write all buffers in layout.h's order\n"
    "  --load FILE          with --save: start from these buffers\n"
    "  --stage N            with --save: run only that stage, of 1 to 3\n\n"
    "Example: dsa-driver --cuda --batch 128\n";

enum number {
    DEVICE,
    PREFILL,
    CONTEXT,
    BATCH,
    TOPK,
    THREADS,
    SECONDS,
    SEED,
    STAGE,
    NUMBERS
};

#define LARGEST_NUMBER (1L << 24)

struct request {
    int numbers[NUMBERS];
    int cuda, plain;
    const char *shape, *instructions, *save, *load;
};

static bool read_flags(int argc, char **argv, struct request *request)
{
    const struct option flags[] = {{"device", 1, NULL, 'n'},         {"prefill", 1, NULL, 'n'},
                                   {"context", 1, NULL, 'n'},        {"batch", 1, NULL, 'n'},
                                   {"topk", 1, NULL, 'n'},           {"threads", 1, NULL, 'n'},
                                   {"seconds", 1, NULL, 'n'},        {"seed", 1, NULL, 'n'},
                                   {"stage", 1, NULL, 'n'},          {"cuda", 0, &request->cuda, 1},
                                   {"plain", 0, &request->plain, 1}, {"shape", 1, NULL, 'm'},
                                   {"save", 1, NULL, 's'},           {"load", 1, NULL, 'l'},
                                   {"instructions", 1, NULL, 'i'},   {0}};
    for (int kind, index = 0; (kind = getopt_long(argc, argv, "", flags, &index)) != -1;) {
        char *end = NULL;
        long number = kind == 'n' ? strtol(optarg, &end, 10) : 0;
        if (kind == '?' ||
            (end && (end == optarg || *end || number < 0 || number > LARGEST_NUMBER)))
            return false;
        if (kind == 'n')
            request->numbers[index] = (int)number;
        else if (kind)
            *(kind == 'm'   ? &request->shape
              : kind == 'i' ? &request->instructions
              : kind == 's' ? &request->save
                            : &request->load) = optarg;
    }
    const int *numbers = request->numbers;
    return optind == argc && fak_dsa_model_named(request->shape) && numbers[CONTEXT] &&
           numbers[BATCH] && numbers[TOPK] && numbers[PREFILL] <= numbers[CONTEXT] &&
           numbers[STAGE] <= DSA_STAGES;
}

static bool transfer(struct fak_dsa_backend *backend, const char *path, bool saving,
                     const struct fak_dsa_problem *problem, struct fak_dsa_buffers *buffers)
{
    FILE *file = fopen(path, saving ? "wb" : "rb");
    bool ok = file != NULL;
    for (int number = 0; ok && number < DSA_BUFFERS; number++) {
        size_t bytes = fak_dsa_buffer_bytes(problem, number);
        void *memory = fak_dsa_buffer(buffers, number);
        ok = (saving ? fwrite(memory, 1, bytes, file) : fread(memory, 1, bytes, file)) == bytes;
    }
    ok &= file && fclose(file) == 0;
    return ok || fak_dsa_fail(backend, "can't %s %.0f bytes at %s", saving ? "write" : "read",
                              fak_dsa_bytes(problem), path);
}

static bool run_once(struct fak_dsa_backend *backend, const struct request *request,
                     const struct fak_dsa_problem *problem)
{
    struct fak_dsa_buffers buffers;
    double ms;
    bool ok = (fak_dsa_buffers_make(problem, (uint64_t)request->numbers[SEED], &buffers) ||
               fak_dsa_fail(backend, "the host is out of memory")) &&
              (!request->load || transfer(backend, request->load, false, problem, &buffers)) &&
              backend->load(backend, problem, &buffers);
    for (int stage = 0; ok && stage < DSA_STAGES; stage++)
        if (!request->numbers[STAGE] || request->numbers[STAGE] == stage + 1)
            ok = backend->run(backend, (enum fak_dsa_stage)stage, &ms);
    ok = ok && backend->fetch(backend) && transfer(backend, request->save, true, problem, &buffers);
    backend->unload(backend);
    fak_dsa_buffers_free(&buffers);
    return ok;
}

static bool agrees(struct fak_dsa_backend *backend, const struct fak_dsa_trial *trial, bool prefill)
{
    for (enum fak_dsa_stage stage = 0; stage < DSA_STAGES; stage++) {
        struct fak_dsa_agreement found = trial->agreements[stage];
        if (!fak_dsa_agrees(found, stage, prefill))
            return fak_dsa_fail(
                backend, "%s differs from the reference: %zu of %zu values, and a gap of %.2g",
                fak_dsa_stage_names[stage], found.outside, found.compared, found.gap);
    }
    return true;
}

static bool measure(struct fak_dsa_backend *backend, const struct request *request,
                    const struct fak_dsa_problem *problem)
{
    struct fak_dsa_trial trial;
    struct fak_dsa_ceilings ceilings;
    uint64_t seed = (uint64_t)request->numbers[SEED];
    if (!fak_dsa_self_check(backend, problem, seed, &trial) ||
        !agrees(backend, &trial, problem->prefill) ||
        !backend->measure_ceilings(backend, &ceilings) ||
        !fak_dsa_time(backend, problem, seed, request->numbers[SECONDS], &trial) ||
        !agrees(backend, &trial, problem->prefill))
        return false;
    printf("%s kernels on %s agree with the reference%s\n", backend->variant, backend->device,
           backend->emulated ? "; an emulation is not timed" : "");
    if (backend->emulated)
        return true;
    printf("the ceiling is that of %s\n", ceilings.instructions);
    printf("%-10s %12s %12s %12s %8s\n%-10s %12s %12.1f %12.1f\n", "stage", "ms", "GFLOP/s", "GB/s",
           "of peak", "ceilings", "-", ceilings.flops_per_s / 1e9, ceilings.bytes_per_s / 1e9);
    for (enum fak_dsa_stage stage = 0; stage < DSA_STAGES; stage++) {
        struct fak_dsa_work work = fak_dsa_work_of(problem, stage);
        double seconds = fak_dsa_median_ms(&trial, stage) / 1000;
        printf("%-10s %12.4f %12.1f %12.1f %8.3f\n", fak_dsa_stage_names[stage], seconds * 1000,
               work.flops / seconds / 1e9, work.bytes / seconds / 1e9,
               fmax(work.flops / ceilings.flops_per_s, work.bytes / ceilings.bytes_per_s) /
                   seconds);
    }
    return true;
}

int main(int argc, char **argv)
{
    struct request request = {{[CONTEXT] = 32768,
                               [BATCH] = 1,
                               [TOPK] = 2048,
                               [SECONDS] = 1,
                               [SEED] = (int)(time(NULL) % LARGEST_NUMBER)},
                              .shape = "glm-5.2",
                              .instructions = "auto"};
    bool asks_for_help = argc == 2 && strcmp(argv[1], "--help") == 0;
    if (asks_for_help || !read_flags(argc, argv, &request)) {
        fputs(usage, asks_for_help ? stdout : stderr);
        return asks_for_help ? 0 : 2;
    }
    struct fak_dsa_problem problem = fak_dsa_model_named(request.shape)->shape;
    problem.prefill = request.numbers[PREFILL] > 0;
    problem.queries = problem.prefill ? request.numbers[PREFILL] : 1;
    problem.context = request.numbers[CONTEXT];
    problem.batch = request.numbers[BATCH];
    problem.topk = request.numbers[TOPK];
    struct fak_dsa_backend *backend =
        request.cuda ? fak_dsa_cuda(request.numbers[DEVICE], request.plain)
                     : fak_dsa_cpu(request.numbers[THREADS],
                                   request.plain ? "reference" : request.instructions);
    if (!backend)
        return 1;
    if (fak_dsa_bytes(&problem) > fmin(backend->free_bytes, host_bytes()))
        fak_dsa_fail(backend, "%.3g GB don't fit in memory; lower --context or --batch",
                     fak_dsa_bytes(&problem) / 1e9);
    bool ok = !*backend->error &&
              (request.save ? run_once : measure)(backend, &request, &problem) && !*backend->error;
    if (!ok)
        fprintf(stderr, "dsa-driver: %s\n", backend->error);
    backend->close(backend);
    return !ok;
}
