#include "plugins/sweep/options.h"
#include "plugins/sweep/workload/point.h"

static const struct fak_option options[] = {
    {.name = "arm", .type = FAK_ARM, .help = "the server to measure"},
    {.name = "concurrency",
     .type = FAK_INT,
     .list = true,
     .preset = USUAL_CONCURRENCIES,
     .min = 1,
     .max = 100000,
     .help = "requests in flight at each load point; for traces, sessions. With several rates it "
             "is only a cap, by default 1024"},
    WORKLOAD_OPTION,
    {.name = "preset",
     .type = FAK_TEXT,
     .optional = true,
     .choices = "agentx",
     .shapes_workload = true,
     .help = "apply the settings and validity rules of the AgentX benchmark, and list what still "
             "differs"},
    TEXT_OPTIONS,
    {.name = "requests",
     .type = FAK_INT,
     .optional = true,
     .min = 1,
     .help = "requests to measure at each point; by default 10 times its concurrency and at least "
             "16, or 20 seconds of each of several rates"},
    {.name = "duration_s",
     .type = FAK_NUMBER,
     .optional = true,
     .min = 0.001,
     .max = 1e6,
     .help = "measure each point for this many seconds, in place of requests; by default 1800 for "
             "sessions"},
    {.name = "grace_s",
     .type = FAK_NUMBER,
     .preset = "30",
     .max = 1e6,
     .help = "seconds after duration_s in which an open request may still finish and count"},
    {.name = "warmup",
     .type = FAK_INT,
     .optional = true,
     .help = "unmeasured requests before each point; by default 2 times its concurrency, 10 times "
             "for sessions, or one second of a rate"},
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
     .help =
         "input length of synthetic requests, with the chat template; each value makes a point"},
    {.name = "output_tokens",
     .type = FAK_INT,
     .preset = "64",
     .min = 1,
     .max = MAX_PROMPT_TOKENS,
     .shapes_workload = true,
     .list = true,
     .bare_if_single = true,
     .help = "output length of synthetic requests; each value makes a point"},
    RANGE_RATIO_OPTION,
    {.name = "rate",
     .type = FAK_NUMBER,
     .optional = true,
     .min = 0.001,
     .shapes_workload = true,
     .list = true,
     .bare_if_single = true,
     .help = "send this many requests a second, whether or not replies have come; each value makes "
             "a point, and concurrency is then only a cap"},
    TRAFFIC_OPTIONS,

    {.name = "goodput_ttft_ms",
     .type = FAK_NUMBER,
     .optional = true,
     .help = "the SLO: a request's longest time to the first token"},
    {.name = "goodput_tpot_ms",
     .type = FAK_NUMBER,
     .optional = true,
     .help = "the SLO: a request's longest time per output token"},
    {.name = "goodput_e2el_ms",
     .type = FAK_NUMBER,
     .optional = true,
     .help = "the SLO: a request's longest end-to-end latency"},
    {.name = "goodput_attainment",
     .type = FAK_NUMBER,
     .optional = true,
     .min = 0.01,
     .max = 1,
     .spares_units = true,
     .help = "the SLO: the share of a point's requests that must meet its limits; by default 0.99"},
    {.name = "baseline",
     .type = FAK_RUNG_ID,
     .optional = true,
     .help = "another sweep of the same workload; figures are also given as ratios to its figures"},
    CANARY_OPTIONS,
    CLIENT_OPTIONS,
    {.name = "export_fields",
     .type = FAK_TABLE,
     .optional = true,
     .help = "fields to add to the export in InferenceX's format, such as hw, image and "
             "num_prefill_gpu"},
    {0},
};

static int measure_points(struct point point)
{
    const struct fak_run *host = point.host;
    for (size_t i = 0; i < (size_t)point_count(host->given); i++) {
        point.plan = point_at(host->given, i);
        point.plan.number = i + 1;
        point.plan.count = (size_t)point_count(host->given);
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

FAK_RUNG(.name = "sweep", .summary = "Measures a server's throughput and latency at several loads",
         .example = "--url http://127.0.0.1:8000 --concurrency 1,8,32 --input-tokens 1024 "
                    "--output-tokens 128",
         .schema = SWEEP_SCHEMA, .options = options, .prepare = sweep_prepare, .run = run,
         .verify = sweep_verify, .emit = sweep_emit, .version = SWEEP_VERSION, .versions = "1,2,3",
         .protocols = "*", .rows = sweep_rows, .prepare_ignores_services = true);
