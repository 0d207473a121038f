/* A JSON object that may have very many members, which cJSON would search one by one. */
#ifndef CORE_BASE_INDEX_H
#define CORE_BASE_INDEX_H

#include "fakrun/json.h"

/* {0} is empty. */
struct index {
    cJSON *members;
    void *tree;
};

#define AUTO_INDEX __attribute__((cleanup(index_free)))

const cJSON *index_get(const struct index *index, const char *key);
/* Takes `value` over. A key that is there already keeps its value. */
void index_add(struct index *index, const char *key, cJSON *value);
/* The array under that key, which is added if there is none. The index owns it. */
cJSON *index_list(struct index *index, const char *key);
void index_free(struct index *index);

#endif
