#include "plugins/sweep/traces/trace.h"

/* Recorders number new blocks consecutively, so a prompt's own ids are usually one range. */
struct range {
    uint64_t first;
    size_t count;
};

/* A prompt's own ids, and so also the entry under which it branches off its parent. */
struct own_ids {
    size_t first_range;
    uint32_t next_in_bucket;
};

static uint32_t *bucket_for(const struct prefixes *prefixes, uint32_t parent, size_t shared,
                            uint64_t id)
{
    uint64_t hash =
        (id + ((uint64_t)parent << 32) + shared * 1000003) * UINT64_C(0x9E3779B97F4A7C15);
    return &prefixes->buckets[(hash >> 32) & (prefixes->bucket_count - 1)];
}

static uint64_t first_id(const struct prefixes *prefixes, uint32_t prompt)
{
    return prefixes->ranges[prefixes->own[prompt].first_range].first;
}

static void enter(struct prefixes *prefixes, const struct trace *trace, uint32_t index)
{
    const struct prompt *prompt = &trace->prompts[index];
    if (prompt->shared == prompt->blocks)
        return;
    uint32_t *bucket =
        bucket_for(prefixes, prompt->parent, prompt->shared, first_id(prefixes, index));
    prefixes->own[index].next_in_bucket = *bucket;
    *bucket = index;
}

static void grow(struct prefixes *prefixes, const struct trace *trace)
{
    prefixes->bucket_count = prefixes->bucket_count ? prefixes->bucket_count * 4 : 64;
    prefixes->buckets = fak_resize(prefixes->buckets, prefixes->bucket_count, sizeof(uint32_t));
    memset(prefixes->buckets, 0xFF, prefixes->bucket_count * sizeof(uint32_t));
    for (uint32_t index = 0; index < prefixes->count; index++)
        enter(prefixes, trace, index);
}

static uint32_t branch_at(const struct prefixes *prefixes, const struct trace *trace,
                          uint32_t parent, size_t shared, uint64_t id)
{
    uint32_t index = *bucket_for(prefixes, parent, shared, id);
    while (index != NOBODY &&
           (trace->prompts[index].parent != parent || trace->prompts[index].shared != shared ||
            first_id(prefixes, index) != id))
        index = prefixes->own[index].next_in_bucket;
    return index;
}

/* How deep `ids` go on matching the owner's own blocks, given that they do up to `depth`. */
static size_t follow(const struct prefixes *prefixes, const struct trace *trace, uint32_t owner,
                     const uint64_t *ids, size_t count, size_t depth)
{
    const struct prompt *prompt = &trace->prompts[owner];
    const struct range *range = &prefixes->ranges[prefixes->own[owner].first_range];
    for (size_t start = prompt->shared; depth < count && depth < prompt->blocks; depth++) {
        while (depth >= start + range->count)
            start += range++->count;
        if (ids[depth] != range->first + (depth - start))
            break;
    }
    return depth;
}

static uint32_t owner_of(const struct trace *trace, uint32_t prompt, size_t blocks)
{
    while (prompt != NOBODY && trace->prompts[prompt].shared >= blocks)
        prompt = trace->prompts[prompt].parent;
    return prompt;
}

uint32_t prefixes_add(struct prefixes *prefixes, struct trace *trace, const uint64_t *ids,
                      size_t count, size_t repeated)
{
    uint32_t index = (uint32_t)prefixes->count;
    if (index >= prefixes->bucket_count)
        grow(prefixes, trace);
    size_t depth = index ? repeated : 0;
    uint32_t owner = index ? owner_of(trace, index - 1, depth) : NOBODY;
    for (uint32_t next;; owner = next) {
        depth = owner == NOBODY ? 0 : follow(prefixes, trace, owner, ids, count, depth);
        next = depth < count ? branch_at(prefixes, trace, owner, depth, ids[depth]) : NOBODY;
        if (next == NOBODY)
            break;
    }
    *FAK_PUSH(trace->prompts, trace->prompt_count) =
        (struct prompt){owner, (uint32_t)depth, (uint32_t)count, 0, 0};
    FAK_PUSH(prefixes->own, prefixes->count)->first_range = prefixes->range_count;
    for (size_t i = depth; i < count; i++) {
        if (i == depth || ids[i] != ids[i - 1] + 1)
            FAK_PUSH(prefixes->ranges, prefixes->range_count)->first = ids[i];
        prefixes->ranges[prefixes->range_count - 1].count++;
    }
    enter(prefixes, trace, index);
    return index;
}

/* A parent comes before its children, so raising the later of the two finds where they meet. */
uint32_t common_blocks(const struct trace *trace, uint32_t a, uint32_t b)
{
    uint32_t depth_a = trace->prompts[a].blocks, depth_b = trace->prompts[b].blocks;
    while (a != b && a != NOBODY && b != NOBODY) {
        uint32_t *later = a > b ? &a : &b;
        *(a > b ? &depth_a : &depth_b) = trace->prompts[*later].shared;
        *later = trace->prompts[*later].parent;
    }
    return depth_a < depth_b ? depth_a : depth_b;
}

void prefixes_free(struct prefixes *prefixes)
{
    free(prefixes->ranges);
    free(prefixes->own);
    free(prefixes->buckets);
    *prefixes = (struct prefixes){0};
}
