#include <math.h>

#include "fakrun/chart.h"
#include "fakrun/display.h"
#include "plugins/dsa/dsa.h"

enum {
    CPU_QUERIES = 32,
    GPU_QUERIES = 4096,
};

static const struct fak_option options[] = {
    {.name = "backend",
     .type = FAK_TEXT,
     .preset = "auto",
     .choices = "auto,cpu,cuda,pytorch,vllm,external",
     .help = "whose kernels to time; auto takes ours, on a capable GPU if there is one"},
    {.name = "instructions",
     .type = FAK_TEXT,
     .preset = "auto",
     .choices = "auto,avx2,avx512,avx512-bf16",
     .help = "the instruction set of our CPU kernels; auto takes the processor's widest"},
    {.name = "implementation",
     .type = FAK_FILE,
     .optional = true,
     .help = "the Python file of the external backend's kernels"},
    {.name = "python",
     .type = FAK_TEXT,
     .preset = "python3",
     .help = "the interpreter that has PyTorch, for kernels that are not ours"},
    {.name = "mode",
     .type = FAK_TEXT,
     .preset = "decode",
     .choices = "decode,prefill",
     .shapes_workload = true,
     .help = "decode has one query for each sequence, and prefill has many"},
    {.name = "context",
     .type = FAK_INT,
     .list = true,
     .preset = "8192,32768,131072",
     .min = 1,
     .max = 1 << 24,
     .max_count = 32,
     .help = "tokens in each sequence"},
    {.name = "batch",
     .type = FAK_INT,
     .preset = "1",
     .min = 1,
     .max = 1 << 16,
     .shapes_workload = true,
     .help = "sequences, each with its own cache"},
    {.name = "threads",
     .type = FAK_INT,
     .preset = "0",
     .max = 1024,
     .help = "CPU threads to use; 0 for all that are allowed"},
    {.name = "queries",
     .type = FAK_INT,
     .optional = true,
     .min = 1,
     .max = 1 << 16,
     .shapes_workload = true,
     .help = "queries for each sequence in prefill; by default 32, and 4096 on a GPU"},
    {.name = "shape",
     .type = FAK_TEXT,
     .preset = "glm-5.2",
     .choices = "glm-5.2,deepseek-v3.2",
     .shapes_workload = true,
     .help = "the model whose heads and layers are used"},
    {.name = "topk",
     .type = FAK_INT,
     .preset = "2048",
     .min = 1,
     .max = 1 << 16,
     .shapes_workload = true,
     .help = "keys that a query attends to"},
    {.name = "plain",
     .type = FAK_BOOL,
     .preset = "false",
     .help = "time the reference, or on a GPU the kernels without tensor cores"},
    {.name = "device", .type = FAK_INT, .preset = "0", .max = 1023, .help = "the GPU's number"},
    {.name = "duration_s",
     .type = FAK_NUMBER,
     .preset = "0.5",
     .max = 3600,
     .help = "seconds of timing for each context, which gives 7 to 200 samples"},
    {.name = "crossover",
     .type = FAK_BOOL,
     .preset = "true",
     .help = "also find the context from which sparse beats dense"},
    {0},
};

const struct fak_dsa_model *model_of(const struct fak_given *given)
{
    return fak_dsa_model_named(given->text("shape"));
}

struct fak_dsa_problem problem_of(const struct fak_given *given, int context, int queries)
{
    struct fak_dsa_problem problem = model_of(given)->shape;
    problem.topk = (int)given->integer("topk");
    problem.prefill = fak_equal(given->text("mode"), "prefill");
    problem.batch = (int)given->integer("batch");
    problem.context = context;
    problem.queries = !problem.prefill ? 1 : queries < context ? queries : context;
    return problem;
}

int queries_of(const struct fak_given *given, bool on_gpu)
{
    return given->count("queries") ? (int)given->integer("queries")
           : on_gpu                ? GPU_QUERIES
                                   : CPU_QUERIES;
}

struct fak_dsa_problem largest_problem(const struct fak_given *given, bool on_gpu)
{
    double context = 0;
    for (size_t i = 0; i < given->count("context"); i++)
        context = fmax(context, given->number_at("context", i));
    return problem_of(given, (int)context, queries_of(given, on_gpu));
}

bool is_external(const struct fak_given *given)
{
    const char *backend = given->text("backend");
    return !fak_equal(backend, "auto") && !fak_equal(backend, "cpu") && !fak_equal(backend, "cuda");
}

static int check_backend(const struct fak_prepare *host)
{
    const struct fak_given *given = host->given;
    const char *backend = given->text("backend");
    if (fak_equal(backend, "external") != (given->count("implementation") > 0))
        return host->refuse("implementation",
                            "it goes with backend = \"external\"; set both or neither");
    if (given->flag("plain") && is_external(given))
        return host->refuse("plain", "only our own kernels have a plain form; remove it");
    if (!fak_equal(given->text("instructions"), "auto") &&
        (given->flag("plain") || !fak_equal(backend, "cpu")))
        return host->refuse(
            "instructions",
            "it chooses among our tuned kernels for the CPU; set backend = \"cpu\", without plain");
    return 0;
}

/* The host holds the inputs for a GPU too. No GPU is opened here, as an engine may need it all. */
static int prepare(const struct fak_prepare *host)
{
    const struct fak_given *given = host->given;
    struct fak_dsa_problem largest =
        largest_problem(given, fak_equal(given->text("backend"), "cuda"));
    fak_refuse_repeats(host, "context");
    if (check_backend(host) != 0)
        return -1;
    if (given->count("queries") && !largest.prefill)
        return host->refuse("queries",
                            "decode has one query; remove it, or set mode = \"prefill\"");
    if (fak_dsa_bytes(&largest) > host_bytes())
        return host->refuse("context",
                            "%d tokens in a batch of %d take %.3g GB, and %.3g GB are available; "
                            "lower one of the two",
                            largest.context, largest.batch, fak_dsa_bytes(&largest) / 1e9,
                            host_bytes() / 1e9);
    host->will_emit("dsa.json");
    host->will_emit("dsa.md");
    host->will_take((is_external(given) ? 30 : 3) +
                    ((double)given->count("context") + 3) * (1 + given->number("duration_s")));
    return 0;
}

static int emit(const struct fak_emit *host)
{
    FAK_AUTO_JSON cJSON *result = fak_json_from(host->result);
    FAK_AUTO_TEXT struct fak_text page = {0};
    const cJSON *roofline = fak_json_first(fak_json_get(result, "charts"));
    fak_markdown_heading(&page, 1, "Sparse attention of %s, in %s", host->given->text("shape"),
                         host->given->text("mode"));
    fak_markdown_paragraph(&page, "This is " SCOPE ".");
    if (roofline) {
        FAK_AUTO char *picture = fak_chart_svg(roofline, "kernel evidence: " SCOPE);
        host->write("roofline.svg", picture, strlen(picture));
        fak_text_put(&page, "\n![The roofline](roofline.svg)\n");
    }
    fak_emit_markdown(host, "dsa.md", &page);
    fak_emit_report(host, "dsa.json", fak_json_from(host->findings));
    return 0;
}

FAK_RUNG(.name = "dsa",
         .summary =
             "Times the kernels of sparse attention, and compares them with the hardware's peak",
         .example = "--backend cpu --context 4096,32768", .schema = 1, .options = options,
         .prepare = prepare, .run = dsa_run, .verify = dsa_verify, .emit = emit, .version = "2",
         .versions = "1,2");
