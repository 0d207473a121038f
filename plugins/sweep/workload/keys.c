/* A hash table by a key's first bytes, so that a text is read once however many keys there are. */
#include "plugins/sweep/workload/point.h"

static size_t slot_for(const struct keys *keys, const char *bytes)
{
    uint64_t opening;
    memcpy(&opening, bytes, SHORTEST_KEY);
    return (size_t)((opening * UINT64_C(0x9E3779B97F4A7C15)) >> 32) & (keys->slot_count - 1);
}

static void place(struct keys *keys, const char *key)
{
    size_t slot = slot_for(keys, key);
    while (keys->slots[slot])
        slot = (slot + 1) & (keys->slot_count - 1);
    keys->slots[slot] = key;
}

void keys_add(struct keys *keys, const char *key)
{
    enum {
        SLOTS_FOR_A_KEY = 8
    };
    if (++keys->count * SLOTS_FOR_A_KEY > keys->slot_count) {
        struct keys old = *keys;
        keys->slot_count = old.slot_count ? 2 * old.slot_count : SLOTS_FOR_A_KEY;
        keys->slots = fak_alloc(keys->slot_count, sizeof *keys->slots);
        for (size_t i = 0; i < old.slot_count; i++)
            if (old.slots[i])
                place(keys, old.slots[i]);
        free(old.slots);
    }
    place(keys, key);
}

const char *keys_find(const struct keys *keys, const char *text, const char *known)
{
    for (size_t left = keys->count ? strlen(text) : 0; left >= SHORTEST_KEY; left--, text++)
        for (size_t slot = slot_for(keys, text); keys->slots[slot];
             slot = (slot + 1) & (keys->slot_count - 1))
            if (fak_starts_with(text, keys->slots[slot]) && !strstr(known, keys->slots[slot]))
                return keys->slots[slot];
    return NULL;
}
