/* The NVIDIA driver and the CUDA compiler, against what the engine needs. */
#include "plugins/preflight/preflight.h"

/* DeepGEMM compiles GLM-5.2's sparse indexer at run time, and vLLM's copy refuses older compilers.
 */
#define GLM52_ON_VLLM_NVCC "12.9"

/* The first driver of each major version of CUDA. It runs every minor version of that one. */
static const struct {
    long cuda, driver;
} first_drivers[] = {{11, 450}, {12, 525}, {13, 580}};

static cJSON *probe_driver(const struct fak_run *host)
{
    int exit_code;
    const char *output =
        host->capture(FAK_LIST("nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"),
                      PROBE_TIMEOUT_S, &exit_code);
    FAK_AUTO char *version = first_match(output, "^([0-9]{3,}(\\.[0-9]+)+)[[:space:]]*$");
    FAK_AUTO char *cuda = cuda_of_driver();
    return fak_json("{version: %s, cuda: %s}", version, cuda);
}

/* In vLLM's order. A variable that is set decides, whether or not nvcc is where it points. */
static cJSON *probe_nvcc(const struct fak_run *host)
{
    static const struct {
        const char *name, *variable, *path;
    } places[] = {
        {"$DG_JIT_NVCC_COMPILER", "DG_JIT_NVCC_COMPILER", ""},
        {"$CUDA_HOME", "CUDA_HOME", "/bin/nvcc"},
        {"$CUDA_PATH", "CUDA_PATH", "/bin/nvcc"},
        {"the PATH", NULL, "nvcc"},
        {"CUDA's usual folder", NULL, "/usr/local/cuda/bin/nvcc"},
    };
    for (size_t i = 0; i < FAK_COUNT(places); i++) {
        FAK_AUTO char *folder =
            places[i].variable ? engine_variable(host->given, places[i].variable) : NULL;
        FAK_AUTO char *program = fak_format("%s%s", fak_or(folder, ""), places[i].path);
        if (places[i].variable && !folder)
            continue;
        int exit_code;
        const char *output =
            capture_as_engine(host, FAK_LIST(program, "--version"), PROBE_TIMEOUT_S, &exit_code);
        FAK_AUTO char *version = first_match(output, "release ([0-9]+\\.[0-9]+)");
        if (folder || exit_code != FAK_NOT_STARTED)
            return fak_json("{version: %s, found_by: %s}", version, places[i].name);
    }
    return fak_json("{version: null, found_by: null}");
}

cJSON *toolkit_probe(const struct fak_run *host)
{
    cJSON *driver = probe_driver(host);
    return fak_json("{driver: %p, nvcc: %p}", driver, probe_nvcc(host));
}

static long major_of(const char *version)
{
    return strtol(fak_or(version, "0"), NULL, 10);
}

/* So that 12.10 is later than 12.9. */
static long rank_of(const char *version)
{
    const char *dot = strchr(version, '.');
    return 1000 * major_of(version) + (dot ? major_of(dot + 1) : 0);
}

static long first_driver_for(long cuda)
{
    for (size_t i = 0; i < FAK_COUNT(first_drivers); i++)
        if (first_drivers[i].cuda == cuda)
            return first_drivers[i].driver;
    return 0;
}

/* The CUDA that the driver's library supports is the better witness, since a compatibility package
 * raises it past the driver's own. */
static void judge_driver(struct decision *d, const cJSON *driver)
{
    const char *engine = d->engine, *built = d->engine_cuda;
    const char *version = fak_json_text(driver, "version"), *cuda = fak_json_text(driver, "cuda");
    long first = first_driver_for(major_of(built));
    if (!built || !(cuda || (version && first))) {
        d->host->note("the driver was not checked, since %s is not known",
                      built ? "its version" : "the CUDA version of the engine's build");
        return;
    }
    bool ok = cuda ? major_of(cuda) >= major_of(built) : major_of(version) >= first;
    FAK_AUTO char *detail = fak_format("%s is built for CUDA %s, and the driver%s%s%s%s", engine,
                                       built, version ? " is " : "", fak_or(version, ""),
                                       !cuda     ? ""
                                       : version ? ", which supports CUDA "
                                                 : " supports CUDA ",
                                       fak_or(cuda, ""));
    FAK_AUTO char *which =
        first ? fak_format("driver %ld or later", first) : fak_copy("a later driver");
    FAK_AUTO char *remedy = fak_format("%s, or a build of %s for an older CUDA", which, engine);
    add_finding(d, "driver", ok ? NULL : "BLOCKED_DRIVER", detail, remedy);
}

static void judge_nvcc(struct decision *d, const cJSON *nvcc, const char *least)
{
    const char *version = fak_json_text(nvcc, "version"), *place = fak_json_text(nvcc, "found_by");
    FAK_AUTO char *found = version ? fak_format("nvcc from %s is %s", place, version)
                           : place ? fak_format("%s leads to no working nvcc", place)
                                   : fak_copy("no nvcc was found");
    FAK_AUTO char *detail =
        fak_format("%s, and the model's kernels need %s or later", found, least);
    FAK_AUTO char *remedy =
        fak_format("the CUDA toolkit %s or later, with CUDA_HOME set to its folder", least);
    bool ok = version && rank_of(version) >= rank_of(least);
    add_finding(d, "nvcc", ok ? NULL : "BLOCKED_NVCC", detail, remedy);
}

void toolkit_judge(struct decision *d)
{
    const cJSON *toolkit = fak_json_get(d->probe, "toolkit");
    const char *least = d->given->text("min_nvcc");
    if (!least && is_glm52(d->given) && fak_equal(d->engine, "vllm"))
        least = GLM52_ON_VLLM_NVCC;
    if (toolkit && d->engine)
        judge_driver(d, fak_json_get(toolkit, "driver"));
    if (toolkit && least && rank_of(least) > 0)
        judge_nvcc(d, fak_json_get(toolkit, "nvcc"), least);
}
