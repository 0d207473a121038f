#include <math.h>

#include "fakrun/display.h"
#include "plugins/swebench-floor/floor.h"

struct report {
    const struct fak_verify *host;
    const cJSON *instances;
    bool invented;
    cJSON *families;
    cJSON *metrics; /* of the latest family */
};

static void begin_family(struct report *report, const char *name, const char *kind,
                         const char *provenance)
{
    report->metrics = fak_json("[]");
    fak_json_push(report->families, fak_json("{name: %s, kind: %s, provenance: %s, metrics: %p}",
                                             name, kind, provenance, report->metrics));
}

/* The report has it to two decimals, with its workers in its name; result.json has it whole. */
static void put(const struct report *report, struct fak_metric *metric)
{
    FAK_AUTO char *name = metric->labels
                              ? fak_format("%s@workers=%s", metric->name, metric->labels[1])
                              : fak_copy(metric->name);
    fak_json_push(report->metrics, fak_json("{name: %s, value: %g, unit: %s}", name,
                                            floor(metric->value * 100 + 0.5) / 100, metric->unit));
    metric->unquotable = report->invented && !metric->evidence;
    report->host->metric(metric);
}

static void put_time(const struct report *report, const char *name, struct fak_estimate ns)
{
    put(report, FAK_METRIC(.name = name, .value = ns.value, .unit = "ns", .better = FAK_LOWER,
                           .has_ci95 = !isnan(ns.low), .ci95_low = ns.low, .ci95_high = ns.high,
                           .n = (int64_t)ns.n, .evidence = FAK_KERNEL, .headline = true));
}

/* Returns A over B, which no count of workers changes. */
static double judge_prefill(struct report *report)
{
    const struct fak_given *given = report->host->given;
    begin_family(report, "prefill work", "floor",
                 "counted through the radix cache; each worker runs every instance");
    double sums[FAK_SHARING_COUNT] = {0};
    size_t mismatches = 0, cases = 0;
    for (size_t i = 0; i < given->count("workers"); i++) {
        double workers = given->number_at("workers", i);
        struct fak_figure label = fak_figure(workers);
        memset(sums, 0, sizeof sums);
        FAK_EACH (instance, report->instances) {
            const cJSON *prefill = fak_json_at(fak_json_get(instance, "prefill"), i);
            struct fak_geometry geometry = geometry_of(instance, (size_t)workers);
            for (enum fak_sharing arm = 0; arm < FAK_SHARING_COUNT; arm++, cases++) {
                double tokens = fak_json_number_at(prefill, arm);
                mismatches += tokens != fak_sessions_formula(geometry, arm);
                sums[arm] += tokens;
            }
        }
        put(report, FAK_METRIC(.name = "prefill_work_elimination_A_over_C",
                               .labels = FAK_LIST("workers", label.text),
                               .value = sums[FAK_STATELESS] / sums[FAK_SHARED], .unit = "x",
                               .better = FAK_HIGHER));
        put(report, FAK_METRIC(.name = "cross_worker_prefix_reuse_B_over_C",
                               .labels = FAK_LIST("workers", label.text),
                               .value = sums[FAK_PRIVATE] / sums[FAK_SHARED], .unit = "x",
                               .better = FAK_HIGHER, .headline = true));
    }
    report->host->check("counts_match_formulas", !mismatches, "%zu of %zu counts through the cache",
                        cases - mismatches, cases);
    return sums[FAK_STATELESS] / sums[FAK_PRIVATE];
}

static cJSON *judge_turns(struct report *report, double turn_tax)
{
    size_t count = fak_json_size(report->instances), index = 0;
    FAK_AUTO double *turns = fak_alloc(count, sizeof *turns);
    FAK_AUTO_JSON cJSON *repositories = fak_json("{}");
    cJSON *buckets = fak_json("{}"), *sources = fak_json("{}");
    double total = 0;
    FAK_EACH (instance, report->instances) {
        const char *id = fak_json_words(instance, "id"), *dash = strrchr(id, '-');
        FAK_AUTO char *repository = fak_copy_bytes(id, dash ? (size_t)(dash - id) : strlen(id));
        total += turns[index++] = (double)geometry_of(instance, 1).turns;
        fak_json_count(buckets, fak_json_words(instance, "bucket"));
        fak_json_count(sources, fak_json_get(instance, "turns") ? "trajectory" : "difficulty");
        if (fak_json_size(repositories) < 2)
            fak_json_count(repositories, repository);
    }
    bool assumed = fak_json_get(sources, "difficulty") != NULL;
    begin_family(report, "agent steps", "floor",
                 assumed ? "assumed from each difficulty label" : "counted in trajectories");
    double median = round(
        fak_quantile(turns, count, count > 1 ? floor((double)count / 2) / (double)(count - 1) : 0));
    put(report,
        FAK_METRIC(.name = "total_agent_steps", .value = total, .unit = "turns", .headline = true));
    put(report, FAK_METRIC(.name = "median_agent_steps", .value = median, .unit = "turns"));
    put(report, FAK_METRIC(.name = "turn_tax_A_over_B", .value = turn_tax, .unit = "x"));
    if (assumed)
        report->host->note(
            "the turns are assumed from the labels, not observed; `trajectories` gives real ones");
    if (count > 1 && fak_json_size(repositories) == 1)
        report->host->note("all %zu instances are from %s; `instance_ids` chooses others", count,
                           repositories->child->string);
    return fak_json("{instances: %zu, invented: %i, difficulty_distribution: %p, geometry_sources: "
                    "%p, total_turns: %g}",
                    count, report->invented, buckets, sources, total);
}

static void judge_timing(struct report *report, const cJSON *timing)
{
    begin_family(report, "adjudication", "kernel",
                 "timed on this machine, apart from the instances");
    struct fak_estimate inside = fak_median_of(fak_json_get(timing, "in_process_ns")),
                        spawned = fak_median_of(fak_json_get(timing, "spawned_ns"));
    size_t agreed = 0;
    FAK_EACH (pair, fak_json_get(timing, "verdicts"))
        agreed += fak_json_equal(fak_json_at(pair, 0), fak_json_at(pair, 1));
    report->host->check("spawned_verdicts_agree", agreed && agreed == spawned.n,
                        "%zu of %zu spawned adjudications", agreed, spawned.n);
    put_time(report, "in_process_adjudication_p50", inside);
    put_time(report, "spawn_per_hook_p50", spawned);
    put_time(report, "bare_spawn_p50", fak_median_of(fak_json_get(timing, "bare_spawn_ns")));
    put(report, FAK_METRIC(.name = "fusion_speedup", .value = spawned.value / inside.value,
                           .unit = "x", .evidence = FAK_KERNEL));
    report->host->note("fusion_speedup mostly measures starting a process: bare_spawn_p50 is one "
                       "that does nothing");
}

static void present(const struct fak_verify *host)
{
    host->finding(FAK_FINDING(
        "Judging one tool call takes {} in the agent's process, and {} in a spawned hook.",
        FAK_LIST("in_process_adjudication_p50", "spawn_per_hook_p50")));
    host->metric_table(
        FAK_METRIC_TABLE("How many times less prefill a shared cache needs",
                         FAK_LIST("workers", "Agents on each task"),
                         FAK_COLUMNS({"Than no cache", "prefill_work_elimination_A_over_C"},
                                     {"Than a cache each", "cross_worker_prefix_reuse_B_over_C"})));
}

int floor_verify(const struct fak_verify *host)
{
    present(host);
    const struct fak_given *given = host->given;
    FAK_AUTO_JSON cJSON *loaded = fak_evidence_json(host, INSTANCES_FILE, INSTANCES_SHAPE);
    FAK_AUTO_JSON cJSON *timing = fak_evidence_json(host, TIMING_FILE, TIMING_SHAPE);
    size_t count = fak_json_size(fak_json_get(loaded, "instances"));
    size_t wanted = given->count("instance_ids") + (size_t)given->integer("limit");
    if (given->count("trajectories"))
        fak_evidence_require(host, INSTANCES_FILE, loaded, "{instances: [{turns: count}]}");
    if (!count)
        fak_evidence_fault(host, INSTANCES_FILE, "\"instances\" is empty");
    struct report report = {host, fak_json_get(loaded, "instances"),
                            fak_json_true(loaded, "invented"), fak_json("[]")};
    host->classify(FAK_FLOOR);
    if (report.invented)
        host->note(
            "INVENTED: these instances and labels are made up, and say nothing about SWE-bench");
    if (wanted)
        host->check("all_instances", count == wanted, "%zu of %zu", count, wanted);
    cJSON *dataset = judge_turns(&report, judge_prefill(&report));
    judge_timing(&report, timing);
    begin_family(&report, "resolution", "ungraded", "no model ran, and nothing was graded");
    put(&report, FAK_METRIC(.name = "pass_rate_pct", .value = NAN, .unit = "%"));
    fak_hand_over(
        host, fak_json("{schema: 'fak-swebench-compare/1', dataset: %p, workers: %p, families: %p}",
                       dataset, fak_option_numbers(given, "workers"), report.families));
    return 0;
}
