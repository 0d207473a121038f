#include <math.h>

#include "plugins/preflight/preflight.h"

static const struct fak_option options[] = {
    {.name = "engine",
     .type = FAK_TEXT,
     .list = true,
     .preset = "sglang,vllm",
     .help = "engines to look for: Python modules, or programs"},
    {.name = "quant",
     .type = FAK_TEXT,
     .preset = "fp8",
     .help = "the weights' format; bf16, fp8, nvfp4, w4afp8 or int4 unless weights_gb is given. "
             "auto takes the size from the checkpoint's files"},
    {.name = "weights_gb",
     .type = FAK_NUMBER,
     .optional = true,
     .min = 0.001,
     .help = "the size of the weights; by default GLM-5.2's at that quant"},
    {.name = "min_capability",
     .type = FAK_NUMBER,
     .preset = "9.0",
     .max = 99,
     .help = "the least compute capability; 0 lets the model run on the CPU"},
    {.name = "device",
     .type = FAK_TEXT,
     .optional = true,
     .choices = "cpu,cuda",
     .help = "where the model runs, if min_capability is 0; by default wherever it fits"},
    {.name = "gpus_used",
     .type = FAK_INT,
     .optional = true,
     .help = "the engine takes only the first so many of this machine's GPUs"},
    {.name = "checkpoint",
     .type = FAK_TEXT,
     .optional = true,
     .help = "look for these weights: a model on the Hugging Face hub, or a folder"},
    {.name = "revision", .type = FAK_TEXT, .preset = "main", .help = "of that model on the hub"},
    {.name = "may_download",
     .type = FAK_BOOL,
     .preset = "false",
     .help = "pass without the weights if the disk has room, and let the engine fetch them"},
    {.name = "min_nvcc",
     .type = FAK_TEXT,
     .optional = true,
     .help = "the oldest nvcc that will do, or 0 for none; by default 12.9 for GLM-5.2 on vLLM"},
    {.name = "require_gpu_name",
     .type = FAK_TEXT,
     .optional = true,
     .help = "what every GPU's name must hold, such as H200"},
    {.name = "kv_overhead",
     .type = FAK_NUMBER,
     .preset = "0.15",
     .help = "memory beyond the weights, as a share of them"},
    {.name = "context_length",
     .type = FAK_INT,
     .optional = true,
     .min = 1,
     .help = "tokens that must fit; by default the identity's"},
    {.name = "kv_bytes_per_token",
     .type = FAK_INT,
     .optional = true,
     .min = 1,
     .help = "cache that each card holds for a token; GLM-5.2's unless weights_gb is given"},
    {.name = "probe_engines",
     .type = FAK_BOOL,
     .preset = "true",
     .help = "look for the engines on this machine"},
    {.name = "gpu_name",
     .type = FAK_TEXT,
     .optional = true,
     .help = "plan for another node, with this GPU; the evidence is then simulated"},
    {.name = "gpu_count",
     .type = FAK_INT,
     .optional = true,
     .min = 1,
     .help = "that node's number of GPUs; by default 1"},
    {.name = "gpu_memory_total_gb",
     .type = FAK_NUMBER,
     .optional = true,
     .min = 0.001,
     .help = "that node's memory over all its GPUs"},
    {0},
};

static int prepare(const struct fak_prepare *host)
{
    const struct fak_given *given = host->given;
    if (isnan(build_asked(given, NULL).weights_gb))
        return host->refuse("quant",
                            "the size of \"%s\" is not known; give weights_gb, or choose "
                            "from bf16, fp8, nvfp4, w4afp8, int4",
                            given->text("quant"));
    FAK_AUTO char *nvcc =
        first_match(fak_or(given->text("min_nvcc"), "0"), "^([0-9]{1,3}(\\.[0-9]{1,3})?)$");
    if (!nvcc)
        return host->refuse("min_nvcc", "write a version such as \"12.9\", or \"0\" for none");
    if (fak_equal(given->text("quant"), "auto") && !given->count("weights_gb") &&
        !given->text("checkpoint"))
        return host->refuse("quant",
                            "auto needs a checkpoint to take the size from, or weights_gb");
    if (wants_cpu(given) && given->number("min_capability") > 0)
        return host->refuse("device", "a CPU has no compute capability; set min_capability = 0");
    FAK_AUTO_JSON cJSON *probe =
        fak_json("{gpu_probe: %p}", is_planned(given) ? NULL : probe_gpus(host->capture));
    struct node node = gpu_node(given, probe);
    fak_pin(host, "gpu_count", fak_json("%lld", (long long)node.count));
    fak_pin(host, "gpu_name", fak_json("%s", node.name));
    host->will_emit("preflight.json");
    host->will_emit("preflight.md");
    host->will_take(given->flag("probe_engines") ? 5 * (double)given->count("engine") : 1);
    return 0;
}

FAK_RUNG(.name = "preflight",
         .summary = "Checks whether this machine can serve the model, and says what is missing",
         .example = "--gpu-name H100 --gpu-count 8 --gpu-memory-total-gb 640", .schema = 2,
         .options = options, .prepare = prepare, .run = preflight_run, .verify = preflight_verify,
         .emit = preflight_emit, .version = "2", .versions = "1,2");
