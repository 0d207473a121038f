#include "plugins/sweep/options.h"
#include "plugins/sweep/workload/point.h"

static const struct fak_option options[] = {
    {.name = "arm", .type = FAK_ARM, .help = "the endpoint to load"},
    {.name = "concurrency",
     .type = FAK_INT,
     .list = true,
     .preset = USUAL_CONCURRENCIES,
     .min = 1,
     .max = 100000,
     .help = "the points: requests, or for traces sessions, at a time. With several rates, the "
             "default gives way to one cap of 1024"},
    WORKLOAD_OPTION,
    {.name = "preset",
     .type = FAK_TEXT,
     .optional = true,
     .choices = "agentx",
     .shapes_workload = true,
     .help = "agentx applies AgentX's settings and validity rules, and lists what still differs"},
    TEXT_OPTIONS,
    {.name = "requests",
     .type = FAK_INT,
     .optional = true,
     .min = 1,
     .help = "for each point; by default 10 times its concurrency, and at least 16; with several "
             "rates, 20 seconds' worth"},
    {.name = "duration_s",
     .type = FAK_NUMBER,
     .optional = true,
     .min = 0.001,
     .max = 1e6,
     .help = "for each point, in place of requests; by default 1800 for sessions"},
    {.name = "grace_s",
     .type = FAK_NUMBER,
     .preset = "30",
     .max = 1e6,
     .help = "how long after that a request may still finish and count"},
    {.name = "warmup",
     .type = FAK_INT,
     .optional = true,
     .help = "unmeasured requests for each point; by default 2 times its concurrency, 10 times for "
             "sessions, or a second's worth at a rate"},
    {.name = "max_error_rate",
     .type = FAK_NUMBER,
     .preset = "0.01",
     .max = 1,
     .help = "the share of a point's requests that may fail"},
    REQUEST_OPTIONS,

    {.name = "input_tokens",
     .type = FAK_INT,
     .preset = "512",
     .min = 1,
     .max = MAX_PROMPT_TOKENS,
     .shapes_workload = true,
     .list = true,
     .bare_if_single = true,
     .help = "fixed: the prompt's length, its template included; several make a point each"},
    {.name = "output_tokens",
     .type = FAK_INT,
     .preset = "64",
     .min = 1,
     .max = MAX_PROMPT_TOKENS,
     .shapes_workload = true,
     .list = true,
     .bare_if_single = true,
     .help = "fixed: the reply's length; several make a point each"},
    RANGE_RATIO_OPTION,
    {.name = "rate",
     .type = FAK_NUMBER,
     .optional = true,
     .min = 0.001,
     .shapes_workload = true,
     .list = true,
     .bare_if_single = true,
     .help = "requests a second, open-loop; several make a point each. The concurrency is then "
             "only a cap"},
    TRAFFIC_OPTIONS,

    {.name = "goodput_ttft_ms",
     .type = FAK_NUMBER,
     .optional = true,
     .help = "a good request's longest TTFT"},
    {.name = "goodput_tpot_ms",
     .type = FAK_NUMBER,
     .optional = true,
     .help = "its longest time per token"},
    {.name = "goodput_e2el_ms",
     .type = FAK_NUMBER,
     .optional = true,
     .help = "its longest latency"},
    {.name = "baseline",
     .type = FAK_RUNG_ID,
     .optional = true,
     .help = "another sweep of the same workload, to give ratios to"},
    CANARY_OPTIONS,
    CLIENT_OPTIONS,
    {.name = "export_fields",
     .type = FAK_TABLE,
     .optional = true,
     .help = "for InferenceX's aggregates: hw, image, num_prefill_gpu and the like"},
    {0},
};

static int measure_points(struct point point)
{
    const struct fak_run *host = point.host;
    for (size_t i = 0; i < (size_t)point_count(host->given); i++) {
        point.plan = point_at(host->given, i);
        point_set_size(&point.plan, host->given, point.workload);
        if (host->committed(point.plan.name))
            continue;
        FAK_AUTO_JSON cJSON *facts = measure_point(point);
        if (!facts)
            return -1;
        host->commit(point.plan.name);
    }
    return 0;
}

static int run(const struct fak_run *host)
{
    return measure_with(host, extent_of(host->given), measure_points);
}

FAK_RUNG(.name = "sweep",
         .summary = "Throughput against interactivity, over a range of concurrency",
         .schema = SWEEP_SCHEMA, .options = options, .prepare = sweep_prepare, .run = run,
         .verify = sweep_verify, .emit = sweep_emit, .version = SWEEP_VERSION, .versions = "1,2,3",
         .protocols = "*", .rows = sweep_rows, .prepare_ignores_services = true);
