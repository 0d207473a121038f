/* Which instances are counted, and what is known of each. */
#include "fakrun/file.h"
#include "plugins/swebench-floor/floor.h"

#define TRAJECTORY_MAX_BYTES ((size_t)256 << 20)

enum {
    MOST_TURNS = 2000
};

struct table {
    const char *option, *path;
    cJSON *document;
    const cJSON **by_id;
    size_t count;
};

static void table_free(struct table *table)
{
    cJSON_Delete(table->document);
    free(table->by_id);
}

static int by_id(const void *a, const void *b)
{
    return strcmp(fak_json_words(*(const cJSON *const *)a, "id"),
                  fak_json_words(*(const cJSON *const *)b, "id"));
}

static bool is_id(const char *text)
{
    for (const char *at = text; *at; at++)
        if ((unsigned char)*at <= ' ' || *at == '/' || (unsigned char)*at > '~')
            return false;
    return *text && *text != '.';
}

static bool table_read(struct table *table, char **error)
{
    if (!table->path || !(table->document = rows_read(table->path, error)))
        return !table->path;
    FAK_EACH (row, fak_json_get(table->document, "rows")) {
        if (!is_id(fak_json_words(row, "id")))
            return fak_fail(error,
                            "%s:%g: this has no instance_id in plain letters, such as "
                            "astropy__astropy-12907; from pandas, export with orient=\"records\"",
                            table->path, fak_json_number(row, "line", 0));
        *FAK_PUSH(table->by_id, table->count) = row;
    }
    if (!table->by_id)
        return fak_fail(error, "%s:1: it lists no instance", table->path);
    qsort(table->by_id, table->count, sizeof(cJSON *), by_id);
    for (size_t i = 1; i < table->count; i++)
        if (by_id(&table->by_id[i - 1], &table->by_id[i]) == 0)
            return fak_fail(error, "%s:%g: %s is also on line %g; keep one", table->path,
                            fak_json_number(table->by_id[i], "line", 0),
                            fak_json_words(table->by_id[i], "id"),
                            fak_json_number(table->by_id[i - 1], "line", 0));
    return true;
}

static const cJSON *table_find(const struct table *table, const char *id)
{
    FAK_AUTO_JSON cJSON *key = fak_json("{id: %s}", id);
    const cJSON **found =
        table->by_id ? bsearch(&key, table->by_id, table->count, sizeof(cJSON *), by_id) : NULL;
    return found ? *found : NULL;
}

static bool check_labels(const struct table *table, char **error)
{
    FAK_EACH (row, fak_json_get(table->document, "rows"))
        if (!bucket_of(fak_json_text(row, "label")))
            return fak_fail(error,
                            "%s:%g: %s has the difficulty \"%.40s\"; write <15 min fix, 15 min - 1 "
                            "hour, 1-4 hours or >4 hours",
                            table->path, fak_json_number(row, "line", 0), fak_json_words(row, "id"),
                            fak_json_words(row, "label"));
    return true;
}

/* A dataset keeps its own order, and a map is sorted. */
static cJSON *ids_chosen(const struct fak_given *given, const struct table *map,
                         const struct table *dataset)
{
    cJSON *ids = fak_option_list(given, "instance_ids");
    size_t limit = given->integer("limit") ? (size_t)given->integer("limit") : SIZE_MAX, taken = 0;
    if (ids->child)
        return ids;
    FAK_EACH (row, fak_json_get(dataset->document, "rows"))
        if (taken++ < limit)
            fak_json_push(ids, fak_json_clone(fak_json_get(row, "id")));
    for (; !dataset->path && taken < limit && taken < map->count; taken++)
        fak_json_push(ids, fak_json_clone(fak_json_get(map->by_id[taken], "id")));
    return ids;
}

static bool add_turns(cJSON *instance, const char *folder, char **error)
{
    const char *id = fak_json_text(instance, "id");
    FAK_AUTO char *path = fak_format("%s/%s/%s.traj.json", folder, id, id);
    FAK_AUTO_TEXT struct fak_text text = {0};
    if (!fak_file_read_text(path, TRAJECTORY_MAX_BYTES, &text, error))
        return false;
    FAK_AUTO_JSON cJSON *trajectory = fak_json_parse_lossy(text.bytes, text.size, NULL);
    int64_t turns = fak_json_integer(fak_json_get(fak_json_get(trajectory, "info"), "model_stats"),
                                     "api_calls", 0);
    fak_json_set(instance, "turns", fak_json("%lld", (long long)turns));
    return (turns > 0 && turns <= MOST_TURNS) ||
           fak_fail(error, "%s: info.model_stats.api_calls must be from 1 to %d", path, MOST_TURNS);
}

cJSON *instances_load(const struct fak_given *given, const char **option, char **error)
{
    __attribute__((cleanup(table_free))) struct table map = {"difficulty",
                                                             given->text("difficulty")};
    __attribute__((cleanup(table_free))) struct table dataset = {"dataset", given->text("dataset")};
    const struct table *labels = map.path ? &map : &dataset;
    *option = dataset.option;
    if (!table_read(&dataset, error))
        return NULL;
    *option = labels->option;
    if (!table_read(&map, error) || !check_labels(labels, error))
        return NULL;
    FAK_AUTO_JSON cJSON *ids = ids_chosen(given, &map, &dataset);
    FAK_AUTO_JSON cJSON *instances = fak_json("[]");
    FAK_EACH (id, ids) {
        const cJSON *labelled = table_find(labels, id->valuestring),
                    *stated = table_find(&dataset, id->valuestring);
        if (!labelled || (dataset.path && !stated)) {
            *option = labelled ? dataset.option : labels->option;
            fak_fail(error, "%s lacks %s", given->text(*option), id->valuestring);
            return NULL;
        }
        cJSON *instance = fak_json("{id: %s, bucket: %s, statement_tokens: %g}", id->valuestring,
                                   bucket_of(fak_json_text(labelled, "label")),
                                   fak_json_number(stated, "statement_tokens", 0));
        fak_json_push(instances, instance);
        *option = "trajectories";
        if (given->count(*option) && !add_turns(instance, given->text(*option), error))
            return NULL;
    }
    return fak_json("{invented: %i, instances: %p}",
                    fak_json_true(map.document, "invented") ||
                        fak_json_true(dataset.document, "invented"),
                    FAK_TAKE(instances));
}
