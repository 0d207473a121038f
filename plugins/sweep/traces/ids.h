/* Reads the text of one `hash_ids` array after another. Each mostly repeats the one before, and
 * that part is compared instead of parsed. */
#ifndef PLUGINS_SWEEP_TRACES_IDS_H
#define PLUGINS_SWEEP_TRACES_IDS_H

#include "fakrun/text.h"

struct ids {
    struct fak_text text; /* between the brackets; the caller fills it */
    uint64_t *values;
    size_t count, repeated;

    struct fak_text previous;
    size_t *ends; /* the offset of the comma, or the end, after each value */
    size_t capacity;
};

/* False unless the text is whole numbers between commas. It leaves `text` empty. */
bool ids_parse(struct ids *ids);
void ids_free(struct ids *ids);

#endif
