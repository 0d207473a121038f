#include "kernels/adjudicator/cache.h"

#include <math.h>
#include <sys/queue.h>

enum {
    FEW_MEMBERS = 16
};

struct entry {
    struct entry *next_in_bucket;
    TAILQ_ENTRY(entry) by_use;
    struct fak_cached result;
    uint64_t hash;
    size_t key_size;
    char key[];
};

struct fak_cache {
    size_t capacity, count, bucket_count;
    struct entry **buckets;
    TAILQ_HEAD(, entry) by_use; /* least recent first */
    struct fak_text key;        /* of the call at hand */
    uint64_t hash;
};

struct fak_cache *fak_cache_new(size_t entries)
{
    struct fak_cache *cache = fak_alloc(1, sizeof *cache);
    cache->capacity = entries;
    for (cache->bucket_count = 16; cache->bucket_count < entries;)
        cache->bucket_count *= 2;
    cache->buckets = fak_alloc(cache->bucket_count, sizeof(struct entry *));
    TAILQ_INIT(&cache->by_use);
    return cache;
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(const cJSON *const *)a)->string, (*(const cJSON *const *)b)->string);
}

static bool add_value(struct fak_text *key, const cJSON *value);

static bool add_members(struct fak_text *key, const cJSON *object)
{
    const cJSON *few[FEW_MEMBERS];
    size_t count = fak_json_size(object), filled = 0;
    FAK_AUTO const cJSON **many = count > FEW_MEMBERS ? fak_alloc(count, sizeof(cJSON *)) : NULL;
    const cJSON **members = many ? many : few;
    FAK_EACH (member, object) {
        size_t at = filled++;
        for (; !many && at && strcmp(members[at - 1]->string, member->string) > 0; at--)
            members[at] = members[at - 1];
        members[at] = member;
    }
    if (many)
        qsort(many, count, sizeof(cJSON *), by_name);
    bool exact = true;
    for (size_t i = 0; i < filled; i++) {
        fak_text_add(key, members[i]->string, strlen(members[i]->string) + 1);
        exact &= add_value(key, members[i]);
    }
    return exact;
}

/* False for a number so large that two different ones could have been read as it. */
static bool add_value(struct fak_text *key, const cJSON *value)
{
    uint32_t head[] = {(uint32_t)value->type & 0xFF, (uint32_t)fak_json_size(value)};
    double number = value->valuedouble + 0.0; /* -0 is 0 */
    fak_text_add(key, head, sizeof head);
    if (value->valuestring)
        fak_text_add(key, value->valuestring, strlen(value->valuestring) + 1);
    else if (cJSON_IsNumber(value))
        fak_text_add(key, &number, sizeof number);
    else if (cJSON_IsObject(value))
        return add_members(key, value);
    bool exact = fabs(number) < 0x1p53;
    FAK_EACH (item, value)
        exact &= add_value(key, item);
    return exact;
}

static bool set_key(struct fak_cache *cache, const char *tool, const cJSON *arguments,
                    uint64_t epoch)
{
    struct fak_text *key = &cache->key;
    fak_text_cut(key, 0);
    fak_text_add(key, &epoch, sizeof epoch);
    fak_text_add(key, tool, strlen(tool) + 1);
    bool exact = add_value(key, arguments);
    fak_text_add(key, &(uint64_t){0}, -key->size % sizeof(uint64_t));
    cache->hash = 0;
    for (size_t at = 0; at < key->size; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, key->bytes + at, sizeof word);
        cache->hash = (cache->hash ^ word) * UINT64_C(0x9E3779B97F4A7C15);
        cache->hash ^= cache->hash >> 32;
    }
    return exact;
}

static struct entry **link_to(const struct fak_cache *cache, uint64_t hash, const char *key,
                              size_t size)
{
    struct entry **link = &cache->buckets[hash & (cache->bucket_count - 1)];
    while (*link && ((*link)->hash != hash || (*link)->key_size != size ||
                     memcmp((*link)->key, key, size) != 0))
        link = &(*link)->next_in_bucket;
    return link;
}

static void drop(struct fak_cache *cache, struct entry *entry)
{
    *link_to(cache, entry->hash, entry->key, entry->key_size) = entry->next_in_bucket;
    TAILQ_REMOVE(&cache->by_use, entry, by_use);
    cache->count--;
    free(entry->result.text);
    free(entry);
}

const struct fak_cached *fak_cache_get(struct fak_cache *cache, const char *tool,
                                       const cJSON *arguments, uint64_t epoch)
{
    if (!cache->count || !set_key(cache, tool, arguments, epoch))
        return NULL;
    struct entry *entry = *link_to(cache, cache->hash, cache->key.bytes, cache->key.size);
    if (!entry)
        return NULL;
    TAILQ_REMOVE(&cache->by_use, entry, by_use);
    TAILQ_INSERT_TAIL(&cache->by_use, entry, by_use);
    return &entry->result;
}

bool fak_cache_put(struct fak_cache *cache, const char *tool, const cJSON *arguments,
                   uint64_t epoch, const char *text, bool is_stub)
{
    if (!set_key(cache, tool, arguments, epoch))
        return false;
    const struct fak_text *key = &cache->key;
    struct entry *entry = *link_to(cache, cache->hash, key->bytes, key->size);
    if (entry)
        drop(cache, entry);
    entry = fak_alloc(1, sizeof *entry + key->size);
    *entry = (struct entry){
        .result = {fak_copy(text), is_stub}, .hash = cache->hash, .key_size = key->size};
    memcpy(entry->key, key->bytes, key->size);
    *link_to(cache, cache->hash, key->bytes, key->size) = entry;
    TAILQ_INSERT_TAIL(&cache->by_use, entry, by_use);
    bool full = ++cache->count > cache->capacity;
    if (full)
        drop(cache, TAILQ_FIRST(&cache->by_use));
    return full;
}

void fak_cache_clear(struct fak_cache *cache)
{
    for (struct entry *entry = TAILQ_FIRST(&cache->by_use), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, by_use);
        drop(cache, entry);
    }
}

void fak_cache_free(struct fak_cache *cache)
{
    fak_cache_clear(cache);
    fak_text_free(&cache->key);
    free(cache->buckets);
    free(cache);
}
