/* One workload through one cache, in the order that a policy gives. */
#include "kernels/radix/radix.h"
#include "plugins/radixbench/radixbench.h"

const char *const policy_names[POLICY_COUNT] = {"fcfs", "arrived", "sorted", "blocks"};

static int by_tokens(const void *left, const void *right, void *context)
{
    const struct request *requests = context;
    size_t i = *(const size_t *)left, j = *(const size_t *)right,
           same = common_prefix(&requests[i], &requests[j]);
    if (same < requests[i].count && same < requests[j].count)
        return requests[i].tokens[same] < requests[j].tokens[same] ? -1 : 1;
    if (requests[i].count != requests[j].count)
        return requests[i].count < requests[j].count ? -1 : 1;
    return (i > j) - (i < j);
}

size_t *sorted_order(const struct workload *workload)
{
    size_t *order = fak_alloc(workload->count, sizeof *order);
    for (size_t i = 0; i < workload->count; i++)
        order[i] = i;
    qsort_r(order, workload->count, sizeof *order, by_tokens, workload->requests);
    return order;
}

/* A request that continues another can't have been sent before that one was answered. */
struct queue {
    struct waiting {
        size_t request, continues; /* SIZE_MAX when it continues none that was waiting */
    } * items;
    size_t count, window, next;
    bool *served;
};

static void let_arrive(struct queue *queue, const struct workload *workload)
{
    for (; queue->count < queue->window && queue->next < workload->count; queue->next++) {
        const struct request *request = &workload->requests[queue->next];
        struct waiting arrival = {queue->next, SIZE_MAX};
        for (size_t i = 0, longest = 0; i < queue->count; i++) {
            const struct request *earlier = &workload->requests[queue->items[i].request];
            if (earlier->count >= longest && common_prefix(earlier, request) == earlier->count) {
                longest = earlier->count;
                arrival.continues = queue->items[i].request;
            }
        }
        queue->items[queue->count++] = arrival;
    }
}

static size_t take_best(struct queue *queue, const struct workload *workload,
                        const struct fak_radix *cache)
{
    size_t best = 0, most = 0;
    let_arrive(queue, workload);
    for (size_t i = 0; i < queue->count && queue->count > 1; i++) {
        struct waiting item = queue->items[i];
        const struct request *request = &workload->requests[item.request];
        size_t cached = item.continues == SIZE_MAX || queue->served[item.continues]
                            ? fak_radix_peek(cache, request->tokens, request->count)
                            : 0;
        best = cached > most ? i : best;
        most = cached > most ? cached : most;
    }
    size_t chosen = queue->items[best].request;
    memmove(&queue->items[best], &queue->items[best + 1],
            (--queue->count - best) * sizeof *queue->items);
    queue->served[chosen] = true;
    return chosen;
}

cJSON *pass_play(const struct fak_given *given, const struct workload *workload, enum policy policy,
                 size_t budget)
{
    size_t block = (size_t)given->integer("block_size"), window = (size_t)given->integer("window");
    FAK_AUTO_RADIX struct fak_radix *cache = policy == BLOCKS
                                                 ? fak_radix_new(budget / block, FAK_TRIM_ENDS)
                                                 : fak_radix_new(budget, FAK_WHOLE_LEAVES);
    FAK_AUTO size_t *order = policy == SORTED ? sorted_order(workload) : NULL;
    FAK_AUTO double *reused = fak_alloc(workload->count, sizeof *reused);
    FAK_AUTO struct waiting *items = fak_alloc(window, sizeof *items);
    FAK_AUTO bool *served = fak_alloc(workload->count, sizeof *served);
    struct queue queue = {items, 0, window, 0, served};
    for (size_t step = 0; step < workload->count; step++) {
        size_t index = policy == ARRIVED ? take_best(&queue, workload, cache)
                       : order           ? order[step]
                                         : step;
        const struct request *request = &workload->requests[index];
        reused[index] =
            (double)(policy == BLOCKS
                         ? fak_radix_use_blocks(cache, request->tokens, request->count, block)
                         : fak_radix_use(cache, request->tokens, request->count));
    }
    struct fak_radix_counts counts = fak_radix_counts(cache);
    return fak_json("{policy: %s, budget?: %p, splits: %zu, evictions: %zu, reused: %p}",
                    policy_names[policy], budget == SIZE_MAX ? NULL : fak_json("%zu", budget),
                    counts.splits, counts.evictions,
                    cJSON_CreateDoubleArray(reused, (int)workload->count));
}
