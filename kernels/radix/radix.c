#include "kernels/radix/radix.h"

#include <string.h>
#include <sys/queue.h>

#include "fakrun/memory.h"

struct node {
    struct node *parent; /* NULL under the root */
    struct node *next_in_bucket;
    TAILQ_ENTRY(node) by_use;
    uint32_t *tokens;
    size_t count;
};

/* Children are found through one hash table, by parent and first token, since the root may have a
 * child for every request. A node is always more recently used than its children, so the least
 * recent is a leaf. */
struct fak_radix {
    size_t budget, size, nodes;
    struct node **buckets;
    size_t bucket_count;
    TAILQ_HEAD(, node) by_use; /* least recent first */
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

static void enter(struct fak_radix *cache, struct node *node)
{
    node->next_in_bucket = NULL;
    *link_to(cache, node->parent, node->tokens[0]) = node;
}

static void withdraw(struct fak_radix *cache, struct node *node)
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
        enter(cache, node);
}

static struct node *add_node(struct fak_radix *cache, struct node *parent, const uint32_t *tokens,
                             size_t count)
{
    struct node *node = fak_alloc(1, sizeof *node);
    *node =
        (struct node){.parent = parent, .tokens = fak_alloc(count, sizeof *tokens), .count = count};
    memcpy(node->tokens, tokens, count * sizeof *tokens);
    TAILQ_INSERT_TAIL(&cache->by_use, node, by_use);
    enter(cache, node);
    cache->nodes++;
    return node;
}

/* The node keeps its end, and so its children; a new node above it takes the first `at` tokens. */
static struct node *split(struct fak_radix *cache, struct node *node, size_t at)
{
    withdraw(cache, node);
    node->parent = add_node(cache, node->parent, node->tokens, at);
    node->count -= at;
    memmove(node->tokens, node->tokens + at, node->count * sizeof *node->tokens);
    node->tokens = fak_resize(node->tokens, node->count, sizeof *node->tokens);
    enter(cache, node);
    return node->parent;
}

/* Trims leaves from their ends, so that what stays of a prompt is its start. */
static void shrink_to(struct fak_radix *cache, size_t size)
{
    for (struct node *leaf = TAILQ_FIRST(&cache->by_use), *next; leaf && cache->size > size;
         leaf = next) {
        next = TAILQ_NEXT(leaf, by_use);
        if (leaf->count > cache->size - size) {
            leaf->count -= cache->size - size;
            leaf->tokens = fak_resize(leaf->tokens, leaf->count, sizeof *leaf->tokens);
            cache->size = size;
            return;
        }
        cache->size -= leaf->count;
        cache->nodes--;
        withdraw(cache, leaf);
        TAILQ_REMOVE(&cache->by_use, leaf, by_use);
        free(leaf->tokens);
        free(leaf);
    }
}

size_t fak_radix_use(struct fak_radix *cache, const uint32_t *tokens, size_t count)
{
    struct node *last = NULL, *node;
    size_t matched = 0;
    while (matched < count && (node = *link_to(cache, last, tokens[matched]))) {
        size_t same = 1;
        while (same < node->count && matched + same < count &&
               node->tokens[same] == tokens[matched + same])
            same++;
        last = same < node->count ? split(cache, node, same) : node;
        matched += same;
    }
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

struct fak_radix *fak_radix_new(size_t budget_tokens)
{
    struct fak_radix *cache = fak_alloc(1, sizeof *cache);
    cache->budget = budget_tokens;
    TAILQ_INIT(&cache->by_use);
    rehash(cache, 64);
    return cache;
}

size_t fak_radix_size(const struct fak_radix *cache)
{
    return cache->size;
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
