/* Which instances are counted, and what is known of each. */
#include "fakrun/dataset.h"
#include "fakrun/file.h"
#include "plugins/swebench-floor/floor.h"

#define TRAJECTORY_MAX_BYTES ((size_t)256 << 20)

enum {
    MOST_TURNS = 2000
};

static bool check_labels(const struct fak_dataset *labels, const char *path, char **error)
{
    for (const struct fak_row *row = labels->rows; row < labels->rows + labels->count; row++)
        if (!fak_difficulty_bucket(row->difficulty))
            return fak_fail(
                error,
                "%s:%zu: %s has the difficulty \"%.40s\"; write <15 min fix, 15 min - 1 "
                "hour, 1-4 hours or >4 hours",
                path, row->line, row->id, fak_or(row->difficulty, ""));
    return true;
}

/* A dataset keeps its own order, and a map is sorted. */
static cJSON *ids_chosen(const struct fak_given *given, const struct fak_dataset *map,
                         const struct fak_dataset *dataset)
{
    cJSON *ids = fak_option_list(given, "instance_ids");
    size_t count = ids->child ? 0 : dataset->count ? dataset->count : map->count;
    size_t limit = (size_t)given->integer("limit");
    for (size_t i = 0; i < count && (!limit || i < limit); i++)
        fak_json_push_format(ids, "%s", dataset->count ? dataset->rows[i].id : map->by_id[i]->id);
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
    FAK_AUTO_DATASET struct fak_dataset map = {0};
    FAK_AUTO_DATASET struct fak_dataset dataset = {0};
    const char *map_path = given->text("difficulty"), *path = given->text("dataset");
    const char *labels_option = map_path ? "difficulty" : "dataset";
    const struct fak_dataset *labels = map_path ? &map : &dataset;
    *option = "dataset";
    if (path && !fak_dataset_read(&dataset, path, error))
        return NULL;
    *option = labels_option;
    if ((map_path && !fak_dataset_read(&map, map_path, error)) ||
        !check_labels(labels, given->text(labels_option), error))
        return NULL;
    FAK_AUTO_JSON cJSON *ids = ids_chosen(given, &map, &dataset);
    FAK_AUTO_JSON cJSON *instances = fak_json("[]");
    FAK_EACH (id, ids) {
        const struct fak_row *labelled = fak_dataset_find(labels, id->valuestring),
                             *stated = fak_dataset_find(&dataset, id->valuestring);
        *option = labelled ? "dataset" : labels_option;
        if (!labelled || (path && !stated))
            return FAK_FAIL_NULL(error, "%s lacks %s", given->text(*option), id->valuestring);
        cJSON *instance = fak_json("{id: %s, bucket: %s, statement_tokens: %zu}", id->valuestring,
                                   fak_difficulty_bucket(labelled->difficulty),
                                   stated ? statement_tokens(stated->statement) : 0);
        fak_json_push(instances, instance);
        *option = "trajectories";
        if (given->count(*option) && !add_turns(instance, given->text(*option), error))
            return NULL;
    }
    return fak_json("{invented: %i, instances: %p}", map.invented || dataset.invented,
                    FAK_TAKE(instances));
}
