#include "plugins/swebench-floor/floor.h"

static const struct fak_option options[] = {
    {.name = "difficulty",
     .type = FAK_FILE,
     .optional = true,
     .shapes_workload = true,
     .help = "instance ids and their labels: a JSON map, CSV or a dataset's export"},
    {.name = "dataset",
     .type = FAK_FILE,
     .optional = true,
     .shapes_workload = true,
     .help = "an export whose problem statements also count, in its own order"},
    {.name = "workers",
     .type = FAK_INT,
     .list = true,
     .preset = "1,2,4,8",
     .min = 1,
     .max = 128,
     .max_count = 16,
     .help = "agents that work on each instance"},
    {.name = "limit",
     .type = FAK_INT,
     .preset = "0",
     .shapes_workload = true,
     .help = "count only this many instances, from the first; 0 for all"},
    {.name = "instance_ids",
     .type = FAK_TEXT,
     .list = true,
     .optional = true,
     .shapes_workload = true,
     .help = "count these instances, in place of the first ones"},
    {.name = "trajectories",
     .type = FAK_FILE,
     .optional = true,
     .shapes_workload = true,
     .help = "mini-swe-agent's output folder, for real turns in place of assumed ones"},
    {0},
};

static int prepare(const struct fak_prepare *host)
{
    const struct fak_given *given = host->given;
    FAK_AUTO char *error = NULL;
    const char *option;
    fak_refuse_repeats(host, "workers");
    fak_refuse_repeats(host, "instance_ids");
    if (given->integer("limit") && given->count("instance_ids"))
        return host->refuse("limit", "instance_ids already says which to count; remove one");
    if (!given->count("difficulty") && !given->count("dataset")) {
        host->pending(
            "it needs SWE-bench's difficulty labels; give `difficulty` or `dataset` a file");
        return 0;
    }
    FAK_AUTO_JSON cJSON *loaded = instances_load(given, &option, &error);
    if (!loaded)
        return host->refuse(option, "%s", error);
    size_t count = fak_json_size(fak_json_get(loaded, "instances"));
    if (count < (size_t)given->integer("limit"))
        return host->refuse("limit", "there are only %zu instances; lower it", count);
    FAK_EACH (instance, fak_json_get(loaded, "instances"))
        for (size_t i = 0; i < given->count("workers"); i++)
            if (fak_sessions_excess(geometry_of(instance, (size_t)given->number_at("workers", i))))
                return host->refuse("workers", "%s is too long a session for so many; lower it",
                                    fak_json_text(instance, "id"));
    for (const char *const *ending = FAK_LIST("json", "md"); *ending; ending++) {
        FAK_AUTO char *file = fak_format(REPORT_NAME, count, *ending);
        host->will_emit(file);
    }
    host->will_take(1 + (double)count / 100);
    return 0;
}

static cJSON *play(const struct fak_given *given, const cJSON *instance)
{
    cJSON *by_workers = fak_json("[]");
    for (size_t i = 0; i < given->count("workers"); i++) {
        cJSON *by_arm = fak_json("[]");
        for (enum fak_sharing arm = 0; arm < FAK_SHARING_COUNT; arm++) {
            FAK_AUTO_JSON cJSON *played = fak_sessions_play(
                geometry_of(instance, (size_t)given->number_at("workers", i)), arm);
            fak_json_push(by_arm, fak_json("%g", fak_sessions_prefill(played)));
        }
        fak_json_push(by_workers, by_arm);
    }
    return by_workers;
}

static int run(const struct fak_run *host)
{
    FAK_AUTO char *error = NULL;
    const char *option;
    FAK_AUTO_JSON cJSON *loaded = instances_load(host->given, &option, &error);
    cJSON *timing = loaded ? time_adjudication(&error) : NULL;
    if (!timing)
        return host->given->fail("%s", error);
    fak_record(host, TIMING_FILE, timing);
    FAK_AUTO_JSON cJSON *by_size = fak_json("{}"); /* sessions of one size play alike */
    cJSON *instances = fak_json_edit(loaded, "instances");
    size_t done = 0, total = fak_json_size(instances);
    for (cJSON *instance = instances->child; instance; instance = instance->next) {
        struct fak_geometry geometry = geometry_of(instance, 1);
        FAK_AUTO char *size = fak_format("%zu %zu", geometry.turns, geometry.prefix);
        host->progress(done++, total, "%s", fak_json_text(instance, "id"));
        if (!fak_json_get(by_size, size))
            fak_json_set(by_size, size, play(host->given, instance));
        fak_json_set(instance, "prefill", fak_json_clone(fak_json_get(by_size, size)));
    }
    fak_record(host, INSTANCES_FILE, FAK_TAKE(loaded));
    return 0;
}

FAK_RUNG(.name = "swebench-floor",
         .summary = "Counts prefill and the cost of judging tool calls at SWE-bench's sizes, "
                    "without a model",
         .example = "--difficulty difficulty.json", .schema = 1, .options = options,
         .prepare = prepare, .run = run, .verify = floor_verify, .emit = floor_emit, .version = "2",
         .versions = "1,2");
