#include <math.h>

#include "fakrun/reuse.h"
#include "plugins/radixbench/radixbench.h"

struct workload_reuse {
    const cJSON *lengths;
    double total, longest;
    cJSON *passes; /* [{policy, budget, splits, evictions, reused_tokens, hit_rate}] */
    bool possible; /* no request reused more than it has, or than the budget holds */
};

static void add_pass(void *context, const cJSON *pass)
{
    struct workload_reuse *reuse = context;
    const cJSON *length = fak_json_first(reuse->lengths);
    double reused = 0, budget = fak_json_number(pass, "budget", INFINITY);
    reuse->possible &= fak_json_size(fak_json_get(pass, "reused")) == fak_json_size(reuse->lengths);
    for (const cJSON *count = fak_json_get(pass, "reused")->child; count && length;
         count = count->next) {
        reuse->possible &= count->valuedouble <= fmin(length->valuedouble, budget);
        reused += count->valuedouble;
        length = length->next;
    }
    cJSON *summary = fak_json_pick(pass, FAK_LIST("policy", "budget", "splits", "evictions"));
    fak_json_set(summary, "reused_tokens", fak_json("%g", reused));
    fak_json_set(summary, "hit_rate", fak_json("%g", reused / reuse->total));
    fak_json_push(reuse->passes, summary);
}

/* `budget` is negative for the pass without one. */
static double figure_of(const struct workload_reuse *reuse, enum policy policy, double budget,
                        const char *key)
{
    FAK_EACH (pass, reuse->passes)
        if (fak_equal(fak_json_text(pass, "policy"), policy_names[policy]) &&
            fak_json_number(pass, "budget", -1) == budget)
            return fak_json_number(pass, key, NAN);
    return NAN;
}

static double ratio(double above, double below)
{
    return below == 0 ? 0 : above / below;
}

static cJSON *workload_json(const cJSON *workload, const struct workload_reuse *reuse)
{
    double requests = (double)fak_json_size(reuse->lengths), total = reuse->total,
           budget = floor(STANDARD_BUDGET * reuse->longest);
    double reused = figure_of(reuse, FCFS, -1, "reused_tokens"),
           common = fak_json_number(workload, "common_prefix", NAN);
    double declared = (requests - 1) * common,
           sorted = figure_of(reuse, SORTED, budget, "hit_rate");
    return fak_json(
        "{name: %s, requests: %g, total_prompt_tokens: %g, radix_reused_tokens: %g, "
        "radix_computed_tokens: %g, cache_hit_rate: %g, "
        "prefill_token_speedup: %g, radix_edge_splits: %g, declare_one_prefix_lcp: %g, "
        "declare_one_prefix_reused_tokens: %g, "
        "declare_one_prefix_hit_rate: %g, radix_reuse_over_declare_one: %g, bounded_budget_tokens: "
        "%g, max_request_len: %g, "
        "bounded_fcfs_hit_rate: %g, bounded_fcfs_evictions: %g, bounded_cacheaware_hit_rate: %g, "
        "cacheaware_pct_of_optimal: %g, "
        "bounded_arrived_hit_rate: %g, block_reused_tokens: %g, block_hit_rate: %g, passes: %p}",
        fak_json_text(workload, "name"), requests, total, reused, total - reused, reused / total,
        ratio(total, total - reused), figure_of(reuse, FCFS, -1, "splits"), common, declared,
        declared / total, ratio(reused, declared), budget, reuse->longest,
        figure_of(reuse, FCFS, budget, "hit_rate"), figure_of(reuse, FCFS, budget, "evictions"),
        sorted, ratio(sorted, reused / total), figure_of(reuse, ARRIVED, budget, "hit_rate"),
        figure_of(reuse, BLOCKS, -1, "reused_tokens"), figure_of(reuse, BLOCKS, -1, "hit_rate"),
        fak_json_clone(reuse->passes));
}

/* Returns whether every pass is there, and within what an unlimited cache reuses. */
static bool report_sweep(const struct fak_verify *host, const char *name,
                         const struct workload_reuse *reuse)
{
    FAK_AUTO_JSON cJSON *budgets = budgets_of(host->given);
    FAK_AUTO char *title = fak_format("%s: hits by budget and scheduler", name);
    double best = figure_of(reuse, FCFS, -1, "hit_rate");
    bool bounded = reuse->possible;
    host->metric(FAK_METRIC(.name = "cache_hit_rate", .labels = FAK_LIST("workload", name),
                            .value = best, .better = FAK_HIGHER, .headline = true,
                            .evidence = FAK_FLOOR));
    host->metric(FAK_METRIC(.name = "block_hit_rate", .labels = FAK_LIST("workload", name),
                            .value = figure_of(reuse, BLOCKS, -1, "hit_rate"), .better = FAK_HIGHER,
                            .evidence = FAK_FLOOR));
    host->chart(FAK_CHART(.title = title, .x_title = "Budget, in longest requests",
                          .y_title = "Hit rate", .evidence = FAK_FLOOR));
    FAK_EACH (budget, budgets) {
        FAK_AUTO char *multiple = fak_json_compact(budget);
        for (enum policy policy = 0; policy < POLICY_COUNT; policy++) {
            double rate =
                figure_of(reuse, policy, floor(budget->valuedouble * reuse->longest), "hit_rate");
            bounded &= rate <= best;
            host->metric(FAK_METRIC(.name = "bounded_hit_rate",
                                    .labels = FAK_LIST("workload", name, "budget", multiple,
                                                       "policy", policy_names[policy]),
                                    .value = rate, .better = FAK_HIGHER, .evidence = FAK_FLOOR));
            fak_plot(host, policy_names[policy], NULL, FAK_EXACTLY(budget->valuedouble),
                     FAK_EXACTLY(rate));
        }
    }
    return bounded;
}

static cJSON *judge_workload(const struct fak_verify *host, const cJSON *workload, size_t index)
{
    FAK_AUTO_JSON cJSON *passes = fak_json("[]");
    struct workload_reuse reuse = {fak_json_get(workload, "lengths"), 0, 0, passes, true};
    const char *name = fak_json_words(workload, "name"), *unit = unit_name(host->given, name);
    FAK_EACH (length, reuse.lengths) {
        reuse.total += length->valuedouble;
        reuse.longest = fmax(reuse.longest, length->valuedouble);
    }
    FAK_AUTO char *file = fak_format(PASSES_FILE, index);
    FAK_AUTO char *hits = fak_format("%s.cache_hits", unit);
    FAK_AUTO char *swept = fak_format("%s.budgets_swept", unit);
    fak_evidence_each(host, NULL, file, PASS_SHAPE, add_pass, &reuse);
    double reused = figure_of(&reuse, FCFS, -1, "reused_tokens"),
           overlap = fak_json_number(workload, "sorted_overlap", NAN);
    host->check(hits, reused == overlap && (reused > 0 || host->given->count("workload")),
                "the tree reused %.0f of %.0f tokens, and sorting the requests finds %.0f", reused,
                reuse.total, overlap);
    bool bounded = report_sweep(host, name, &reuse);
    host->check(swept, bounded, "%zu passes%s", fak_json_size(passes),
                bounded ? ", none above the unlimited cache"
                        : "; one is missing, or above its budget or the unlimited cache");
    cJSON *json = workload_json(workload, &reuse);
    if (host->given->count("arm"))
        fak_json_set(
            json, "live",
            fak_reuse_judge(host, unit, FAK_LIST("workload", name), fak_json_size(reuse.lengths)));
    return json;
}

static cJSON *judge_witness(const struct fak_verify *host, const cJSON *witness)
{
    double shared = fak_json_number(witness, "shared_tokens", NAN),
           length = fak_json_number(witness, "request_tokens", NAN);
    double before = fak_json_number(witness, "poisoned_match_before", NAN),
           after = fak_json_number(witness, "poisoned_match_after", NAN);
    double benign = fak_json_number(witness, "benign_match_after", NAN),
           freed = fak_json_number(witness, "freed_tokens", NAN);
    bool gone = host->check(
        "poisoned_suffix_gone",
        before == length && after == shared && freed == length - shared && freed > 0,
        "the poisoned request matched %g tokens before and %g after, of which %g are shared",
        before, after, shared);
    bool kept = host->check("benign_sibling_kept", benign == length,
                            "its sibling still matches %g of %g", benign, length);
    cJSON *json = fak_json("{demonstrated: %i, benign_sibling_kept: %i, poisoned_suffix_gone: %i}",
                           gone && kept, kept, gone);
    fak_json_merge(json, witness);
    return json;
}

static void present(const struct fak_verify *host)
{
    if (host->given->count("workload"))
        host->finding(
            FAK_FINDING("A radix cache without a size limit holds {%} of the prompt tokens.",
                        FAK_LIST("cache_hit_rate")));
    else
        host->finding(FAK_FINDING("A radix cache without a size limit holds {%} of agents' prompt "
                                  "tokens, and {%} of multi-turn chat's.",
                                  FAK_LIST("cache_hit_rate{workload=agents}",
                                           "cache_hit_rate{workload=multi-turn-chat}")));
    host->metric_table(FAK_METRIC_TABLE("Hit rate without a size limit",
                                        FAK_LIST("workload", "Workload"),
                                        FAK_COLUMNS({"Matching tokens", "cache_hit_rate", true},
                                                    {"Matching blocks", "block_hit_rate", true})));
}

int radixbench_verify(const struct fak_verify *host)
{
    present(host);
    const struct fak_given *given = host->given;
    FAK_AUTO_JSON cJSON *workloads = fak_evidence_records(host, WORKLOADS_FILE, WORKLOAD_SHAPE);
    FAK_AUTO_JSON cJSON *witness = fak_evidence_json(host, WITNESS_FILE, WITNESS_SHAPE);
    if (fak_json_size(workloads) != (given->count("workload") ? 1 : BUILT_IN_WORKLOADS))
        fak_evidence_fault(host, WORKLOADS_FILE, "it must have a line for each workload");
    cJSON *entries = fak_json("[]");
    host->classify(FAK_FLOOR);
    FAK_EACH (workload, workloads)
        fak_json_push(entries, judge_workload(host, workload, fak_json_size(entries)));
    host->note("the sorted policy knows every request to come, so it is a bound and no scheduler; "
               "arrived is one");
    fak_hand_over(
        host,
        fak_json("{scale: %g, block_size: %g, window: %g, policy_eviction: %p, workloads: %p}",
                 given->number("scale"), given->number("block_size"), given->number("window"),
                 judge_witness(host, witness), entries));
    return 0;
}
