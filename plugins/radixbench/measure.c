#include "fakrun/reuse.h"
#include "kernels/radix/radix.h"
#include "plugins/radixbench/radixbench.h"

/* Two branches grow from one prefix. The second is found poisoned, and is dropped. */
static cJSON *evict_poisoned_branch(size_t scale)
{
    struct request benign = {0}, poisoned = {0};
    request_extend(&benign, 16 * scale, 9001);
    request_extend(&benign, 8 * scale, 9100);
    request_extend(&poisoned, 16 * scale, 9001);
    request_extend(&poisoned, 8 * scale, 9200);
    FAK_AUTO uint32_t *benign_tokens = benign.tokens;
    FAK_AUTO uint32_t *poisoned_tokens = poisoned.tokens;
    FAK_AUTO_RADIX struct fak_radix *cache = fak_radix_new(SIZE_MAX, FAK_WHOLE_LEAVES);
    fak_radix_use(cache, benign_tokens, benign.count);
    size_t shared = fak_radix_use(cache, poisoned_tokens, poisoned.count);
    size_t before = fak_radix_peek(cache, poisoned_tokens, poisoned.count);
    size_t freed = fak_radix_forget(cache, poisoned_tokens, shared + 1);
    return fak_json(
        "{shared_tokens: %zu, request_tokens: %zu, poisoned_match_before: %zu, freed_tokens: %zu, "
        "poisoned_match_after: %zu, benign_match_after: %zu}",
        common_prefix(&benign, &poisoned), poisoned.count, before, freed,
        fak_radix_peek(cache, poisoned_tokens, poisoned.count),
        fak_radix_peek(cache, benign_tokens, benign.count));
}

/* What neighbours in sorted order have in common is what any cache without a limit reuses. It takes
 * no tree, and so checks the tree. Returns the longest request's length. */
static size_t describe(const struct fak_run *host, const struct workload *workload)
{
    const struct request *requests = workload->requests;
    FAK_AUTO size_t *order = sorted_order(workload);
    size_t overlap = 0, longest = 0;
    cJSON *lengths = fak_json("[]");
    for (size_t i = 0; i < workload->count; i++) {
        overlap += i ? common_prefix(&requests[order[i - 1]], &requests[order[i]]) : 0;
        longest = requests[i].count > longest ? requests[i].count : longest;
        fak_json_push(lengths, fak_json("%zu", requests[i].count));
    }
    fak_record(host, WORKLOADS_FILE,
               fak_json("{name: %s, common_prefix: %zu, sorted_overlap: %zu, lengths: %p}",
                        workload->name,
                        common_prefix(&requests[order[0]], &requests[order[workload->count - 1]]),
                        overlap, lengths));
    return longest;
}

static void measure(const struct fak_run *host, const struct workload *workload, size_t index)
{
    const struct fak_given *given = host->given;
    double longest = (double)describe(host, workload);
    FAK_AUTO char *file = fak_format(PASSES_FILE, index);
    FAK_AUTO_JSON cJSON *budgets = budgets_of(given);
    fak_record(host, file, pass_play(given, workload, FCFS, SIZE_MAX));
    fak_record(host, file, pass_play(given, workload, BLOCKS, SIZE_MAX));
    size_t done = 0;
    FAK_EACH (budget, budgets) {
        host->progress(done++, fak_json_size(budgets), "%s", workload->name);
        for (enum policy policy = 0; policy < POLICY_COUNT; policy++)
            fak_record(host, file,
                       pass_play(given, workload, policy, (size_t)(budget->valuedouble * longest)));
    }
}

static void send_workload(const struct fak_run *host, const struct fak_arm *arm,
                          const struct workload *workload)
{
    struct fak_reuse *reuse =
        fak_reuse_begin(host, arm, unit_name(host->given, workload->name), workload->count);
    if (!reuse)
        return;
    FAK_AUTO_RADIX struct fak_radix *cache = fak_radix_new(SIZE_MAX, FAK_TRIM_ENDS);
    for (const struct request *request = workload->requests;
         request < workload->requests + workload->count; request++) {
        FAK_AUTO uint32_t *words = fak_alloc(request->count, sizeof *words);
        fak_reuse_spell(request->tokens, request->count, words);
        fak_reuse_send(reuse, words, request->count, fak_radix_use(cache, words, request->count));
    }
    fak_reuse_end(reuse);
}

int radixbench_run(const struct fak_run *host)
{
    const struct fak_given *given = host->given;
    FAK_AUTO char *error = NULL;
    AUTO_WORKLOADS struct workload *workloads = workloads_load(given, &error);
    if (!workloads)
        return given->fail("%s", error);
    for (size_t i = 0; workloads[i].name; i++)
        measure(host, &workloads[i], i);
    fak_record(host, WITNESS_FILE, evict_poisoned_branch((size_t)given->integer("scale")));
    host->commit(NULL);
    if (!given->count("arm"))
        return 0;
    const struct fak_arm *arm = host->open_arm(given->text("arm"), NULL);
    for (size_t i = 0; arm && workloads[i].name; i++)
        send_workload(host, arm, &workloads[i]);
    return arm ? 0 : -1;
}
