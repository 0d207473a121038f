/* The [slurm] table, and what it means for the services that have `nodes`. */
#include <ctype.h>
#include <math.h>

#include "core/manifest/manifest.h"
#include "core/options/keys.h"
#include "core/plan/deferred.h"

static const struct fak_option slurm_keys[] = {
    {.name = "account", .type = FAK_TEXT, .optional = true},
    {.name = "partition", .type = FAK_TEXT, .optional = true},
    {.name = "nodes", .type = FAK_INT, .preset = "1", .min = 1, .max = MOST_NODES},
    {.name = "gpus_per_node", .type = FAK_INT, .preset = "0", .max = 1024},
    {.name = "time", .type = FAK_TEXT, .optional = true},
    {.name = "exclusive", .type = FAK_BOOL, .preset = "true"},
    {.name = "container", .type = FAK_TEXT, .optional = true},
    {.name = "mounts", .type = FAK_TEXT, .optional = true, .list = true},
    {.name = "sbatch_args", .type = FAK_TEXT, .optional = true, .list = true},
    {0},
};

double slurm_time_s(const char *text)
{
    static const double units[2][3][3] = {{{60}, {60, 1}, {3600, 60, 1}},
                                          {{3600}, {3600, 60}, {3600, 60, 1}}};
    double days = 0, parts[3] = {0};
    bool has_days = false;
    for (size_t count = 0; count < 3 && isdigit((unsigned char)*text);) {
        char *end;
        double number = (double)strtoul(text, &end, 10);
        text = end + 1;
        if (*end == '-' && !count && !has_days) {
            days = number;
            has_days = true;
            continue;
        }
        parts[count++] = number;
        const double *unit = units[has_days][count - 1];
        double seconds =
            86400 * days + parts[0] * unit[0] + parts[1] * unit[1] + parts[2] * unit[2];
        if (*end != ':')
            return !*end && seconds > 0 && seconds < 1e9 ? seconds : NAN;
    }
    return NAN;
}

/* The container goes with each service's keys, since what is measured rests on it. */
static void link_service(struct manifest *manifest, cJSON *service)
{
    int64_t nodes = fak_json_integer(service, "nodes", 0);
    if (!nodes)
        return;
    if (manifest->slurm && nodes > fak_json_integer(manifest->slurm, "nodes", nodes))
        mistake(&manifest->mistakes, manifest_place(manifest, "service", service->string, "nodes"),
                "service \"%s\" takes more nodes than [slurm] asks for; raise its \"nodes\"",
                service->string);
    FAK_AUTO char *everything = fak_json_compact(manifest->pins);
    FAK_AUTO char *opening = fak_format("${%s.host.", service->string);
    for (char *at = everything, *end; (at = strstr(at, opening)); at = end) {
        long rank = strtol(at + strlen(opening), &end, 10);
        if (!isdigit((unsigned char)at[strlen(opening)]) || *end != '}' || rank >= nodes)
            mistake(&manifest->mistakes,
                    manifest_place(manifest, "service", service->string, "nodes"),
                    "%.*s} is no host of service \"%s\"; they count from 0 to %lld",
                    (int)strcspn(at, "}"), at, service->string, (long long)nodes - 1);
    }
    FAK_AUTO_JSON cJSON *container =
        fak_json_pick(manifest->slurm, FAK_LIST("container", "mounts"));
    fak_json_merge(service, container);
}

void cluster_read(struct manifest *manifest)
{
    const struct node *table = node_get(manifest->root, "slurm");
    if (table && table->kind != NODE_TABLE)
        mistake(&manifest->mistakes, table->key_at, "\"slurm\" must be a table: write [slurm]");
    else if (table)
        manifest->slurm = keys_read(table, slurm_keys, NULL, "[slurm]", &manifest->mistakes);
    FAK_AUTO char *time = manifest_trial_text(manifest, fak_json_get(manifest->slurm, "time"));
    if (time && isnan(slurm_time_s(time)))
        mistake(&manifest->mistakes, node_get(table, "time")->at,
                "[slurm]: write \"time\" as Slurm does, such as \"08:00:00\" or \"1-12:00:00\"");
    for (cJSON *service = fak_json_edit(manifest->pins, "services")->child; service;
         service = service->next)
        link_service(manifest, service);
}

cJSON *service_references(const cJSON *service)
{
    cJSON *names = fak_json("[]");
    int64_t nodes = fak_json_integer(service, "nodes", 0);
    for (int64_t index = -2; index < nodes; index++) {
        FAK_AUTO char *name =
            index < 0 ? fak_format("%s.%s", service->string, index == -2 ? "port" : "hosts")
                      : fak_format("%s.host.%lld", service->string, (long long)index);
        if (nodes || index == -2)
            fak_json_push(names, fak_json("%s", name));
    }
    return names;
}

bool service_is_mentioned(const cJSON *service, const cJSON *tree)
{
    FAK_AUTO_JSON cJSON *names = service_references(service);
    FAK_EACH (name, names)
        if (deferred_mentions(tree, name->valuestring))
            return true;
    return false;
}
