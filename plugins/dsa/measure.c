#include <math.h>

#include "fakrun/random.h"
#include "plugins/dsa/dsa.h"

#define MOST_BUSY_SHARE 0.1 /* of a GPU's memory; a context alone takes about 1% */

struct bench {
    const struct fak_run *host;
    struct fak_dsa_backend *backend;
    uint64_t seed;
};

static void bench_close(struct bench *bench)
{
    if (bench->backend)
        bench->backend->close(bench->backend);
    bench->backend = NULL;
}

/* Why the backend can't be used, or NULL. */
static const char *fault_of(struct fak_dsa_backend *backend)
{
    if (backend->busy_share > MOST_BUSY_SHARE)
        fak_dsa_fail(backend, "another program holds %.0f%% of %s", 100 * backend->busy_share,
                     backend->device);
    return *backend->error ? backend->error : NULL;
}

static const char *open_backend(struct bench *bench, bool on_gpu, bool plain)
{
    const struct fak_given *given = bench->host->given;
    bench_close(bench);
    bench->backend = on_gpu ? fak_dsa_cuda((int)given->integer("device"), plain)
                            : fak_dsa_cpu((int)given->integer("threads"),
                                          plain ? "reference" : given->text("instructions"));
    if (!bench->backend)
        abort(); /* as the SDK does without memory */
    return fault_of(bench->backend);
}

static cJSON *agreements_json(const struct fak_dsa_trial *trial)
{
    cJSON *json = fak_json("{}");
    for (enum fak_dsa_stage stage = 0; stage < DSA_STAGES; stage++) {
        struct fak_dsa_agreement found = trial->agreements[stage];
        fak_json_set(json, fak_dsa_stage_names[stage],
                     fak_json("{compared: %zu, outside: %zu, gap: %g}", found.compared,
                              found.outside, found.gap));
    }
    return json;
}

static bool self_check(struct bench *bench)
{
    struct fak_dsa_backend *backend = bench->backend;
    struct fak_dsa_problem like = problem_of(bench->host->given, 1, 1);
    struct fak_dsa_trial trial = {0};
    bench->host->progress(0, 0, "checking the %s kernels", backend->variant);
    bool ran = !*backend->error && fak_dsa_self_check(backend, &like, bench->seed, &trial);
    fak_record(bench->host, KERNELS_FILE,
               fak_json("{backend: %s, variant: %s, device: %s, emulated: %i, seed: %lld, error?: "
                        "%s, agreements: %p}",
                        bench->backend->on_gpu ? "cuda" : "cpu", backend->variant, backend->device,
                        backend->emulated, (long long)bench->seed, ran ? NULL : backend->error,
                        agreements_json(&trial)));
    return ran && fak_dsa_trial_agrees(&trial, like.prefill);
}

/* Sets each stage's median, which for an emulation is NaN. */
static bool time_point(struct bench *bench, const char *kind, struct point *point)
{
    const struct fak_run *host = bench->host;
    struct fak_dsa_trial trial;
    if (!fak_dsa_time(bench->backend, &point->problem, ++bench->seed,
                      host->given->number("duration_s"), &trial))
        return false;
    cJSON *samples = fak_json("{}");
    for (enum fak_dsa_stage stage = 0; stage < DSA_STAGES; stage++) {
        point->ms[stage].value = fak_dsa_median_ms(&trial, stage);
        fak_json_set(samples, fak_dsa_stage_names[stage],
                     cJSON_CreateDoubleArray(trial.ms[stage], (int)trial.samples));
    }
    fak_record(host, POINTS_FILE,
               fak_json("{kind: %s, context: %d, queries: %d, agreements: %p, ms: %p}", kind,
                        point->problem.context, point->problem.queries, agreements_json(&trial),
                        samples));
    return true;
}

static double room_of(const struct bench *bench)
{
    return fmin(bench->backend->free_bytes * 0.9, host_bytes());
}

/* Dense attention is the same kernel over every key. The context doubles until sparse is ahead. */
static bool search_crossover(struct bench *bench)
{
    const struct fak_given *given = bench->host->given;
    int topk = (int)given->integer("topk");
    for (int context = topk; context <= LONGEST_CROSSOVER * topk; context *= 2) {
        struct point sparse = {
            problem_of(given, context, queries_of(given, bench->backend->on_gpu))};
        struct point dense = sparse;
        dense.problem.topk = context;
        if (fak_dsa_bytes(&dense.problem) > room_of(bench))
            return true;
        bench->host->progress(0, 0, "sparse against dense at %d tokens", context);
        if (!time_point(bench, "sparse", &sparse))
            return false;
        if (context == topk)
            continue; /* where the two attend alike */
        if (!time_point(bench, "dense", &dense))
            return false;
        if (token_ms(given, &sparse, false) < token_ms(given, &dense, true))
            return true;
    }
    return true;
}

static bool measure(struct bench *bench)
{
    const struct fak_run *host = bench->host;
    const struct fak_given *given = host->given;
    struct fak_dsa_ceilings ceilings;
    if (!bench->backend->measure_ceilings(bench->backend, &ceilings))
        return false;
    if (!bench->backend->emulated)
        fak_record(host, CEILINGS_FILE,
                   fak_json("{flops_per_s: %g, bytes_per_s: %g, instructions: %s, unmeasured?: %s, "
                            "own_flops_per_s?: %g}",
                            ceilings.flops_per_s, ceilings.bytes_per_s, ceilings.instructions,
                            ceilings.unmeasured,
                            ceilings.own_flops_per_s > 0 ? ceilings.own_flops_per_s : NAN));
    for (size_t i = 0; i < given->count("context"); i++) {
        int context = (int)given->number_at("context", i);
        host->progress(i, given->count("context"), "%d tokens", context);
        struct point point = {
            problem_of(given, context, queries_of(given, bench->backend->on_gpu))};
        if (!time_point(bench, "context", &point))
            return false;
    }
    return !given->flag("crossover") || bench->backend->emulated || search_crossover(bench);
}

/* These return whether there is a backend to check. */
static bool choose_external(struct bench *bench)
{
    bool is_absent;
    bench->backend = external_open(bench->host, &is_absent);
    if (!is_absent && (*bench->backend->error || !fault_of(bench->backend)))
        return true;
    bench->host->pending("%s", bench->backend->error);
    return false;
}

static bool choose_own(struct bench *bench)
{
    const struct fak_run *host = bench->host;
    const char *wanted = host->given->text("backend");
    bool plain = host->given->flag("plain");
    const char *no_gpu = fak_equal(wanted, "cpu") ? "" : open_backend(bench, true, plain);
    if (no_gpu && fak_equal(wanted, "cuda")) {
        host->pending("%s; run on a free Hopper GPU, or set backend = \"cpu\"", no_gpu);
        return false;
    }
    if (no_gpu && *no_gpu)
        fak_record(host, KERNELS_FILE, fak_json("{backend: 'cuda', absent: %s}", no_gpu));
    const char *no_cpu = no_gpu ? open_backend(bench, false, plain) : NULL;
    if (no_cpu && !fak_equal(host->given->text("instructions"), "auto")) {
        host->pending("%s; leave the option instructions out", no_cpu);
        return false;
    }
    return true;
}

static bool choose_backend(struct bench *bench)
{
    const struct fak_run *host = bench->host;
    if (!(is_external(host->given) ? choose_external : choose_own)(bench))
        return false;
    struct fak_dsa_problem largest = largest_problem(host->given, bench->backend->on_gpu);
    if (fak_dsa_bytes(&largest) <= room_of(bench))
        return true;
    host->pending("this shape takes %.3g GB, and there is room for %.3g GB; lower context or batch",
                  fak_dsa_bytes(&largest) / 1e9, room_of(bench) / 1e9);
    return false;
}

int dsa_run(const struct fak_run *host)
{
    __attribute__((cleanup(bench_close))) struct bench bench = {host,
                                                                .seed = fak_random_seed() / 2};
    if (!choose_backend(&bench))
        return 0;
    bool agrees = self_check(&bench);
    if (!agrees && bench.backend->on_gpu && !host->given->flag("plain") &&
        !is_external(host->given)) {
        open_backend(&bench, true, true);
        agrees = self_check(&bench);
    }
    return !agrees || measure(&bench) ? 0 : host->given->fail("%s", bench.backend->error);
}
