/* A JSON object that may have very many members, which cJSON would search one by one. */
#ifndef CORE_TOOLS_CLAIMS_INDEX_H
#define CORE_TOOLS_CLAIMS_INDEX_H

#include "fakrun/json.h"

/* {0} is empty. */
struct index {
    cJSON *members;
    void *tree;
};

const cJSON *index_get(const struct index *index, const char *key);
/* Takes `value` over. A key that is there already keeps its value. */
void index_add(struct index *index, const char *key, cJSON *value);
void index_free(struct index *index);

#endif
