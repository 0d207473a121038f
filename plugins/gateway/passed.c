/* Agents send their whole history on every turn, so the results that passed the screen are kept,
 * and need no second screening. A result counts as one of them only if every byte is the same: the
 * hash merely finds the place. The bytes lie in a ring, where the newest replace the oldest. */
#include "plugins/gateway/gateway.h"

enum {
    SLOT_BITS = 16,
    HASHED_WORDS = 16,
    SHORTEST_BYTES = 8 * HASHED_WORDS, /* below that, screening costs as little */
    LONGEST_SHARE = 8,                 /* of the ring */
};

struct passed {
    char *ring;
    size_t capacity;
    uint64_t written; /* in all; a result starts at `start % capacity`, and is never split */
    struct slot {
        uint64_t start;
        size_t size;
    } slots[1 << SLOT_BITS];
};

struct passed *passed_new(size_t capacity)
{
    struct passed *passed = fak_alloc(1, sizeof *passed);
    passed->ring = fak_alloc(capacity + 1, 1);
    passed->capacity = capacity;
    return passed;
}

void passed_free(struct passed *passed)
{
    if (passed)
        free(passed->ring);
    free(passed);
}

static bool is_worth_keeping(const struct passed *passed, struct fak_span result)
{
    return result.size >= SHORTEST_BYTES && result.size <= passed->capacity / LONGEST_SHARE;
}

/* By its size, and by words spread from its first to its last. */
static size_t slot_of(struct fak_span result)
{
    uint64_t hash = result.size, word;
    for (size_t i = 0; i < HASHED_WORDS; i++) {
        memcpy(&word, result.at + (result.size - sizeof word) * i / (HASHED_WORDS - 1),
               sizeof word);
        hash = (hash ^ hash >> 32 ^ word) * UINT64_C(0x9E3779B97F4A7C15);
    }
    return (size_t)(hash >> (64 - SLOT_BITS));
}

bool passed_has(const struct passed *passed, struct fak_span result)
{
    if (!is_worth_keeping(passed, result))
        return false;
    struct slot slot = passed->slots[slot_of(result)];
    return slot.size == result.size && passed->written - slot.start <= passed->capacity &&
           memcmp(passed->ring + slot.start % passed->capacity, result.at, result.size) == 0;
}

void passed_add(struct passed *passed, struct fak_span result)
{
    if (!is_worth_keeping(passed, result))
        return;
    size_t room = passed->capacity - passed->written % passed->capacity;
    if (room < result.size)
        passed->written += room;
    memcpy(passed->ring + passed->written % passed->capacity, result.at, result.size);
    passed->slots[slot_of(result)] = (struct slot){passed->written, result.size};
    passed->written += result.size;
}
