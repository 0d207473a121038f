#include <math.h>

#include "fakrun/reuse.h"
#include "plugins/radixbench/radixbench.h"

static const struct fak_option options[] = {
    {.name = "scale",
     .type = FAK_INT,
     .preset = "1",
     .min = 1,
     .max = 10000,
     .shapes_workload = true,
     .help = "multiplies every length of the built-in workloads"},
    {.name = "workload",
     .type = FAK_FILE,
     .optional = true,
     .shapes_workload = true,
     .help = "your own in their place: {\"name\", \"requests\": [[token ids], ...]}"},
    {.name = "budgets",
     .type = FAK_NUMBER,
     .list = true,
     .preset = "0.5,1,1.5,2,4,8",
     .min = 0.001,
     .max = 1e6,
     .max_count = 32,
     .help = "the cache's sizes, as multiples of the longest request"},
    {.name = "block_size",
     .type = FAK_INT,
     .preset = "16",
     .min = 1,
     .max = 1e6,
     .help = "tokens in a block, for matching as vLLM does"},
    {.name = "window",
     .type = FAK_INT,
     .preset = "8",
     .min = 1,
     .max = 1024,
     .shapes_workload = true,
     .help = "how many requests have arrived when the scheduler chooses"},
    FAK_REUSE_OPTIONS,
    {0},
};

cJSON *budgets_of(const struct fak_given *given)
{
    cJSON *budgets = fak_json("[]");
    for (double last = 0, next;; last = next) {
        next = STANDARD_BUDGET > last ? STANDARD_BUDGET : INFINITY;
        for (size_t i = 0; i < given->count("budgets"); i++)
            if (given->number_at("budgets", i) > last)
                next = fmin(next, given->number_at("budgets", i));
        if (isinf(next))
            return budgets;
        fak_json_push(budgets, fak_json("%g", next));
    }
}

const char *unit_name(const struct fak_given *given, const char *workload)
{
    return given->count("workload") ? "workload" : workload;
}

static const char *report_name(const struct fak_given *given)
{
    return given->count("workload") ? "radixbench-workload.json" : "radixbench-synthetic.json";
}

static int prepare(const struct fak_prepare *host)
{
    const double typical_request_s = 0.2;
    const struct fak_given *given = host->given;
    FAK_AUTO char *error = NULL;
    if (given->count("workload") && given->integer("scale") != 1)
        return host->refuse("scale", "it stretches only the built-in workloads; remove it");
    AUTO_WORKLOADS struct workload *workloads = workloads_load(given, &error);
    if (!workloads)
        return host->refuse("workload", "%s", error);
    double expected_s = 1;
    for (const struct workload *workload = workloads; workload->name && given->count("arm");
         workload++)
        expected_s += (double)workload->count * typical_request_s;
    host->will_emit(report_name(given));
    host->will_take(expected_s);
    return 0;
}

static int emit(const struct fak_emit *host)
{
    fak_emit_report(host, report_name(host->given), fak_json_from(host->findings));
    return 0;
}

FAK_RUNG(.name = "radixbench",
         .summary = "Counts a radix cache's hits, by workload, cache size and scheduler",
         .example = "--budgets 1,2,4", .schema = 2, .options = options, .prepare = prepare,
         .run = radixbench_run, .verify = radixbench_verify, .emit = emit, .version = "3",
         .versions = "1,2,3", .protocols = "*");
