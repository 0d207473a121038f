#include <math.h>

#include "fakrun/display.h"
#include "plugins/sweep/capacity/capacity.h"
#include "plugins/sweep/options.h"
#include "plugins/sweep/workload/point.h"

#define USUAL_SEARCH_S 300
#define USUAL_PROBES 8

static const struct fak_option options[] = {
    {.name = "arm", .type = FAK_ARM, .help = "the server to measure"},
    {.name = "search",
     .type = FAK_TEXT,
     .optional = true,
     .choices = "rate,concurrency",
     .shapes_workload = true,
     .help =
         "which load to raise; by default the rate, and for traces and sessions the concurrency"},
    SLO_OPTIONS,
    {.name = "min_load",
     .type = FAK_NUMBER,
     .optional = true,
     .min = 0.001,
     .max = 1e6,
     .help = "the lowest load to try; by default 1 request at a time, or a rate at which requests "
             "hardly overlap"},
    {.name = "max_load",
     .type = FAK_NUMBER,
     .optional = true,
     .min = 0.001,
     .max = 100000,
     .help = "the highest load to try; by default 20000 a second, or 4096 at a time"},
    {.name = "max_probe_s",
     .type = FAK_NUMBER,
     .preset = "600",
     .min = 0.1,
     .max = 1e6,
     .help = "the most seconds for trying one load, even if its result is not yet clear"},
    {.name = "grace_s",
     .type = FAK_NUMBER,
     .preset = "30",
     .max = 1e6,
     .help = "seconds after max_probe_s in which an open request may still finish"},
    {.name = "warmup",
     .type = FAK_INT,
     .optional = true,
     .help = "unmeasured requests before each probe; by default as in the sweep"},
    WORKLOAD_OPTION,
    TEXT_OPTIONS,
    REQUEST_OPTIONS,
    {.name = "input_tokens",
     .type = FAK_INT,
     .preset = "512",
     .min = 1,
     .max = MAX_PROMPT_TOKENS,
     .shapes_workload = true,
     .help = "input length of synthetic requests, with the chat template"},
    {.name = "output_tokens",
     .type = FAK_INT,
     .preset = "64",
     .min = 1,
     .max = MAX_PROMPT_TOKENS,
     .shapes_workload = true,
     .help = "output length of synthetic requests"},
    RANGE_RATIO_OPTION,
    TRAFFIC_OPTIONS,
    CANARY_OPTIONS,
    CLIENT_OPTIONS,
    {0},
};

static int prepare(const struct fak_prepare *host)
{
    const struct fak_given *given = host->given;
    struct search search = search_new(given);
    workload_check(host, false);
    if (!slo_is_set(slo_of(given, "")))
        host->refuse(
            "ttft_ms",
            "a capacity is the highest load within an SLO; give ttft_ms, tpot_ms or e2el_ms");
    if (given->number("min_load") > search_most_load(&search) || search_most_load(&search) == 0)
        host->refuse("max_load", "it is below the least load; raise it");
    if (!search.by_rate && fak_equal(given->text("arrivals"), "poisson"))
        host->refuse("arrivals", "only a search by rate has arrivals; remove this");
    if (fak_equal(given->text("replay"), "once"))
        host->refuse("replay", "a probe runs until its verdict is clear; remove this");
    if (canary_share_of(given) + given->number("abort_share") > MOST_INSERTED)
        host->refuse("canary_share", "canaries and aborts do not count toward the SLO, so they may "
                                     "be half of the requests at most");
    AUTO_WORKLOAD struct workload workload;
    FAK_AUTO char *error = NULL;
    const char *option;
    if (!workload_load(&workload, given, (struct extent){.is_search = true, .sends_nothing = true},
                       &option, &error))
        return host->refuse(option, "%s", error);
    FAK_AUTO_JSON cJSON *description = workload_describe(&workload, given);
    if (fak_json_true(description, "open_loop"))
        host->refuse(
            "traces",
            "this trace sets its own load; set think_time = false to search for a concurrency");
    else if (search.by_rate && (workload.kind == TRACE || workload.has_sessions))
        host->refuse("search",
                     "a trace or a session has its own timing; search for \"concurrency\"");
    fak_pin(host, "workload", FAK_TAKE(description));
    fak_pin(host, "search", fak_json("%s", search.by_rate ? "rate" : "concurrency"));
    host->will_take(fmin(USUAL_SEARCH_S, USUAL_PROBES * given->number("max_probe_s")));
    host->will_emit("capacity.json");
    host->will_emit("capacity.md");
    return 0;
}

/* A scout runs to its end, so that its throughput is that of a full server. */
static bool observe(void *context, size_t index, const struct fak_timing *timing)
{
    struct probe *probe = context;
    probe_add(probe, index, timing);
    return probe->plan.requests == SIZE_MAX && probe_is_decided(probe);
}

/* Each probe depends on all before it, so none is a unit, and a resumed search begins anew. */
static int measure_probes(struct point point)
{
    const struct fak_given *given = point.host->given;
    struct search search = search_new(given);
    for (struct trial *trial; (trial = search_next(&search));) {
        AUTO_PROBE struct probe probe = probe_for(&search, trial);
        bool needs_warmup =
            trial->plan.rate > 0 || point.workload->has_sessions; /* else the first round is one */
        point.plan = trial->plan;
        point.plan.warmup = given->count("warmup") ? (size_t)given->integer("warmup")
                            : needs_warmup ? workload_warmup(point.workload, point.plan.concurrency,
                                                             point.plan.rate)
                                           : 0;
        point.is_enough = observe;
        point.observer = &probe;
        FAK_AUTO_JSON cJSON *facts = measure_point(point);
        if (!facts)
            return -1;
        point.host->commit(NULL);
        trial->verdict = probe_verdict(&probe, facts);
    }
    return 0;
}

static int run(const struct fak_run *host)
{
    return measure_with(host, (struct extent){.is_search = true}, measure_probes);
}

static int emit(const struct fak_emit *host)
{
    FAK_AUTO_JSON cJSON *result = fak_json_from(host->result);
    FAK_AUTO_TEXT struct fak_text page = {0};
    fak_markdown_heading(&page, 1, "Capacity of \"%s\"", host->given->text("arm"));
    fak_emit_markdown(host, "capacity.md", &page);
    fak_emit_report(host, "capacity.json",
                    fak_json("{setup: %p, tables: %p}", fak_sealed_json(host->sealed, SETUP_FILE),
                             fak_json_clone(fak_json_get(result, "tables"))));
    return 0;
}

FAK_RUNG(.name = "capacity",
         .summary = "Finds the highest request rate or concurrency that stays within an SLO",
         .example = "--url http://127.0.0.1:8000 --ttft-ms 500 --tpot-ms 50",
         .schema = SWEEP_SCHEMA, .options = options, .prepare = prepare, .run = run,
         .verify = capacity_verify, .emit = emit, .version = "1", .versions = "1", .protocols = "*",
         .rows = capacity_rows, .prepare_ignores_services = true);
