#include <math.h>

#include "fakrun/display.h"
#include "plugins/swebench-floor/floor.h"

struct report {
    const struct fak_verify *host;
    const cJSON *instances;
    bool invented;
    cJSON *families;
};

static cJSON *add_family(struct report *report, const char *name, const char *kind,
                         const char *provenance)
{
    cJSON *metrics = fak_json("[]");
    fak_json_push(report->families, fak_json("{name: %s, kind: %s, provenance: %s, metrics: %p}",
                                             name, kind, provenance, metrics));
    return metrics;
}

/* The report has it to two decimals, with its workers in its name; result.json has it whole. */
static void put(const struct report *report, cJSON *family, struct fak_metric metric,
                const char *workers)
{
    FAK_AUTO char *name =
        workers ? fak_format("%s@workers=%s", metric.name, workers) : fak_copy(metric.name);
    const char *const *labels = FAK_LIST("workers", workers);
    fak_json_push(family, fak_json("{name: %s, value: %g, unit: %s}", name,
                                   floor(metric.value * 100 + 0.5) / 100, metric.unit));
    metric.size = sizeof metric;
    metric.labels = workers ? labels : NULL;
    metric.unquotable = report->invented && !metric.evidence;
    report->host->metric(&metric);
}

static void put_time(const struct report *report, cJSON *family, const char *name,
                     struct fak_estimate ns)
{
    put(report, family,
        (struct fak_metric){.name = name,
                            .value = ns.value,
                            .unit = "ns",
                            .better = FAK_LOWER,
                            .has_ci95 = !isnan(ns.low),
                            .ci95_low = ns.low,
                            .ci95_high = ns.high,
                            .n = (int64_t)ns.n,
                            .evidence = FAK_KERNEL,
                            .headline = true},
        NULL);
}

/* Returns A over B, which no count of workers changes. */
static double judge_prefill(struct report *report)
{
    const struct fak_given *given = report->host->given;
    cJSON *family = add_family(report, "prefill work", "floor",
                               "counted through the radix cache; each worker runs every instance");
    double sums[FAK_SHARING_COUNT] = {0};
    size_t mismatches = 0, cases = 0;
    for (size_t i = 0; i < given->count("workers"); i++) {
        struct fak_figure workers = fak_figure(given->number_at("workers", i));
        memset(sums, 0, sizeof sums);
        FAK_EACH (instance, report->instances) {
            for (enum fak_sharing arm = 0; arm < FAK_SHARING_COUNT; arm++, cases++) {
                double tokens =
                    fak_json_number_at(fak_json_at(fak_json_get(instance, "prefill"), i), arm);
                mismatches +=
                    tokens !=
                    fak_sessions_formula(
                        geometry_of(instance, (size_t)given->number_at("workers", i)), arm);
                sums[arm] += tokens;
            }
        }
        put(report, family,
            (struct fak_metric){.name = "prefill_work_elimination_A_over_C",
                                .value = sums[FAK_STATELESS] / sums[FAK_SHARED],
                                .unit = "x",
                                .better = FAK_HIGHER},
            workers.text);
        put(report, family,
            (struct fak_metric){.name = "cross_worker_prefix_reuse_B_over_C",
                                .value = sums[FAK_PRIVATE] / sums[FAK_SHARED],
                                .unit = "x",
                                .better = FAK_HIGHER,
                                .headline = true},
            workers.text);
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
    cJSON *family =
        add_family(report, "agent steps", "floor",
                   assumed ? "assumed from each difficulty label" : "counted in trajectories");
    double median = round(
        fak_quantile(turns, count, count > 1 ? floor((double)count / 2) / (double)(count - 1) : 0));
    put(report, family,
        (struct fak_metric){
            .name = "total_agent_steps", .value = total, .unit = "turns", .headline = true},
        NULL);
    put(report, family,
        (struct fak_metric){.name = "median_agent_steps", .value = median, .unit = "turns"}, NULL);
    put(report, family,
        (struct fak_metric){.name = "turn_tax_A_over_B", .value = turn_tax, .unit = "x"}, NULL);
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
    cJSON *family = add_family(report, "adjudication", "kernel",
                               "timed on this machine, apart from the instances");
    struct fak_estimate inside = fak_median_of(fak_json_get(timing, "in_process_ns")),
                        spawned = fak_median_of(fak_json_get(timing, "spawned_ns"));
    size_t agreed = 0;
    FAK_EACH (pair, fak_json_get(timing, "verdicts"))
        agreed += fak_json_equal(fak_json_at(pair, 0), fak_json_at(pair, 1));
    report->host->check("spawned_verdicts_agree", agreed && agreed == spawned.n,
                        "%zu of %zu spawned adjudications", agreed, spawned.n);
    put_time(report, family, "in_process_adjudication_p50", inside);
    put_time(report, family, "spawn_per_hook_p50", spawned);
    put_time(report, family, "bare_spawn_p50",
             fak_median_of(fak_json_get(timing, "bare_spawn_ns")));
    put(report, family,
        (struct fak_metric){.name = "fusion_speedup",
                            .value = spawned.value / inside.value,
                            .unit = "x",
                            .evidence = FAK_KERNEL},
        NULL);
    report->host->note("fusion_speedup mostly measures starting a process: bare_spawn_p50 is one "
                       "that does nothing");
}

int floor_verify(const struct fak_verify *host)
{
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
    put(&report,
        add_family(&report, "resolution", "ungraded", "no model ran, and nothing was graded"),
        (struct fak_metric){.name = "pass_rate_pct", .value = NAN, .unit = "%"}, NULL);
    fak_hand_over(
        host, fak_json("{schema: 'fak-swebench-compare/1', dataset: %p, workers: %p, families: %p}",
                       dataset, fak_option_numbers(given, "workers"), report.families));
    return 0;
}
