#include "core/base/index.h"

#include <search.h>

static int by_key(const void *a, const void *b)
{
    return strcmp(((const cJSON *)a)->string, ((const cJSON *)b)->string);
}

const cJSON *index_get(const struct index *index, const char *key)
{
    const cJSON *const *found = tfind(&(cJSON){.string = (char *)key}, &index->tree, by_key);
    return found ? *found : NULL;
}

void index_add(struct index *index, const char *key, cJSON *value)
{
    index->members = index->members ? index->members : fak_json("{}");
    cJSON_AddItemToObject(index->members, key, value);
    tsearch(value, &index->tree, by_key);
}

cJSON *index_list(struct index *index, const char *key)
{
    if (!index_get(index, key))
        index_add(index, key, fak_json("[]"));
    return (cJSON *)index_get(index, key);
}

static void leave_alone(void *member)
{
}

void index_free(struct index *index)
{
    tdestroy(index->tree, leave_alone);
    cJSON_Delete(index->members);
}
