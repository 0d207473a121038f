#include "kernels/radix/radix.h"

#include <string.h>
#include <sys/queue.h>

#include "fakrun/memory.h"
#include "fakrun/random.h"

struct node {
    struct node *parent; /* NULL under the root */
    struct node *next_in_bucket;
    TAILQ_ENTRY(node) by_use;
    uint32_t *tokens;
    size_t count;
    bool doomed;
};

/* Children are found through one hash table, by parent and first token, since the root may have a
 * child for every request. A node is always more recently used than its children, so the least
 * recent is a leaf. */
struct fak_radix {
    size_t budget, size, nodes, splits, evictions;
    enum fak_eviction eviction;
    struct node **buckets;
    size_t bucket_count;
    TAILQ_HEAD(by_recency, node) by_use; /* least recent first */
};

static struct node **link_to(const struct fak_radix *cache, const struct node *parent,
                             uint32_t token)
{
    uint64_t hash =
        ((uintptr_t)parent ^ ((uint64_t)token << 32 | token)) * UINT64_C(0x9E3779B97F4A7C15);
    struct node **link = &cache->buckets[(hash >> 32) & (cache->bucket_count - 1)];
    while (*link && ((*link)->parent != parent || (*link)->tokens[0] != token))
        link = &(*link)->next_in_bucket;
    return link;
}

static void bucket_add(struct fak_radix *cache, struct node *node)
{
    node->next_in_bucket = NULL;
    *link_to(cache, node->parent, node->tokens[0]) = node;
}

static void bucket_remove(struct fak_radix *cache, struct node *node)
{
    *link_to(cache, node->parent, node->tokens[0]) = node->next_in_bucket;
}

static void rehash(struct fak_radix *cache, size_t bucket_count)
{
    free(cache->buckets);
    cache->buckets = fak_alloc(bucket_count, sizeof(struct node *));
    cache->bucket_count = bucket_count;
    struct node *node;
    TAILQ_FOREACH (node, &cache->by_use, by_use)
        bucket_add(cache, node);
}

static struct node *add_node(struct fak_radix *cache, struct node *parent, const uint32_t *tokens,
                             size_t count)
{
    struct node *node = fak_alloc(1, sizeof *node);
    *node =
        (struct node){.parent = parent, .tokens = fak_alloc(count, sizeof *tokens), .count = count};
    memcpy(node->tokens, tokens, count * sizeof *tokens);
    TAILQ_INSERT_TAIL(&cache->by_use, node, by_use);
    bucket_add(cache, node);
    cache->nodes++;
    return node;
}

/* The node keeps its end, and so its children; a new node above it takes the first `at` tokens. */
static struct node *split(struct fak_radix *cache, struct node *node, size_t at)
{
    cache->splits++;
    bucket_remove(cache, node);
    node->parent = add_node(cache, node->parent, node->tokens, at);
    node->count -= at;
    memmove(node->tokens, node->tokens + at, node->count * sizeof *node->tokens);
    node->tokens = fak_resize(node->tokens, node->count, sizeof *node->tokens);
    bucket_add(cache, node);
    return node->parent;
}

static void drop(struct fak_radix *cache, struct node *leaf)
{
    cache->size -= leaf->count;
    cache->nodes--;
    bucket_remove(cache, leaf);
    TAILQ_REMOVE(&cache->by_use, leaf, by_use);
    free(leaf->tokens);
    free(leaf);
}

static void shrink_to(struct fak_radix *cache, size_t size)
{
    for (struct node *leaf = TAILQ_FIRST(&cache->by_use), *next; leaf && cache->size > size;
         leaf = next) {
        next = TAILQ_NEXT(leaf, by_use);
        cache->evictions++;
        if (cache->eviction == FAK_TRIM_ENDS && leaf->count > cache->size - size) {
            leaf->count -= cache->size - size;
            leaf->tokens = fak_resize(leaf->tokens, leaf->count, sizeof *leaf->tokens);
            cache->size = size;
            return;
        }
        drop(cache, leaf);
    }
}

/* Where a sequence leaves the tree: after `within` tokens of `node`. */
struct match {
    struct node *node;
    size_t within, tokens;
};

static struct match match_of(const struct fak_radix *cache, const uint32_t *tokens, size_t count)
{
    struct match match = {0};
    for (struct node *next; match.tokens < count &&
                            (!match.node || match.within == match.node->count) &&
                            (next = *link_to(cache, match.node, tokens[match.tokens]));) {
        const uint32_t *rest = tokens + match.tokens;
        size_t most = count - match.tokens < next->count ? count - match.tokens : next->count;
        size_t same = memcmp(next->tokens, rest, most * sizeof *rest) == 0 ? most : 1;
        while (same < most && next->tokens[same] == rest[same])
            same++;
        match = (struct match){next, same, match.tokens + same};
    }
    return match;
}

size_t fak_radix_peek(const struct fak_radix *cache, const uint32_t *tokens, size_t count)
{
    return match_of(cache, tokens, count).tokens;
}

size_t fak_radix_use(struct fak_radix *cache, const uint32_t *tokens, size_t count)
{
    struct match match = match_of(cache, tokens, count);
    struct node *last = match.node;
    size_t matched = match.tokens;
    if (last && match.within < last->count)
        last = split(cache, last, match.within);
    if (matched < count)
        last = add_node(cache, last, tokens + matched, count - matched);
    cache->size += count - matched;
    for (; last; last = last->parent) {
        TAILQ_REMOVE(&cache->by_use, last, by_use);
        TAILQ_INSERT_TAIL(&cache->by_use, last, by_use);
    }
    shrink_to(cache, cache->budget);
    if (cache->nodes > cache->bucket_count)
        rehash(cache, cache->bucket_count * 4);
    return matched;
}

size_t fak_radix_use_blocks(struct fak_radix *cache, const uint32_t *tokens, size_t count,
                            size_t block)
{
    size_t blocks = count / block;
    FAK_AUTO uint32_t *hashes = fak_alloc(blocks, sizeof *hashes);
    for (size_t i = 0; i < blocks; i++) {
        uint64_t hash = 0;
        for (size_t at = i * block; at < (i + 1) * block; at++)
            hash = fak_random_next(&(struct fak_random){hash ^ tokens[at]});
        hashes[i] = (uint32_t)hash;
    }
    size_t matched = fak_radix_use(cache, hashes, blocks) * block;
    return matched && matched == count ? matched - block : matched;
}

size_t fak_radix_forget(struct fak_radix *cache, const uint32_t *tokens, size_t count)
{
    struct match match = match_of(cache, tokens, count);
    size_t before = cache->size;
    if (!match.node || match.tokens < count)
        return 0;
    if (match.within > 1) { /* what comes before that token stays, and is no more recent for it */
        struct node *kept = split(cache, match.node, match.within - 1);
        TAILQ_REMOVE(&cache->by_use, kept, by_use);
        TAILQ_INSERT_AFTER(&cache->by_use, match.node, kept, by_use);
    }
    struct node *node, *next;
    TAILQ_FOREACH_REVERSE(node, &cache->by_use, by_recency, by_use)
    node->doomed = node == match.node || (node->parent && node->parent->doomed);
    for (node = TAILQ_FIRST(&cache->by_use); node; node = next) {
        next = TAILQ_NEXT(node, by_use);
        if (node->doomed)
            drop(cache, node);
    }
    return before - cache->size;
}

struct fak_radix *fak_radix_new(size_t budget_tokens, enum fak_eviction eviction)
{
    struct fak_radix *cache = fak_alloc(1, sizeof *cache);
    cache->budget = budget_tokens;
    cache->eviction = eviction;
    TAILQ_INIT(&cache->by_use);
    rehash(cache, 64);
    return cache;
}

struct fak_radix_counts fak_radix_counts(const struct fak_radix *cache)
{
    return (struct fak_radix_counts){cache->size, cache->splits, cache->evictions};
}

void fak_radix_clear(struct fak_radix *cache)
{
    shrink_to(cache, 0);
}

void fak_radix_free(struct fak_radix *cache)
{
    fak_radix_clear(cache);
    free(cache->buckets);
    free(cache);
}

void fak_radix_free_variable(struct fak_radix **cache)
{
    fak_radix_free(*cache);
}
