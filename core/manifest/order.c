/* The dependency graph of rungs and services, and the order of running. Its `edges` give, for each
 * id, the rungs and services that it needs directly. */
#include "core/manifest/manifest.h"

/* Whatever names a service's port or hosts needs that service, whether or not it says so. */
static void add_needs(struct manifest *manifest, const cJSON *edges, cJSON *needs, const char *kind,
                      const cJSON *entry)
{
    FAK_EACH (need, fak_json_get(entry, "needs")) {
        if (fak_json_get(edges, need->valuestring)) {
            fak_json_push_unique(needs, need->valuestring);
            continue;
        }
        FAK_AUTO char *advice = advice_among(need->valuestring, edges, "");
        if (!manifest->mistakes.lines_lost && !strstr(need->valuestring, "${"))
            mistake(&manifest->mistakes, manifest_place(manifest, kind, entry->string, "needs"),
                    "%s \"%s\" needs \"%s\", which is no rung and no service; %s", kind,
                    entry->string, need->valuestring, advice);
    }
    FAK_AUTO char *text = fak_json_compact(entry);
    FAK_EACH (service, strstr(text, "${") ? manifest->services : NULL) {
        FAK_AUTO char *opening = fak_format("${%s.", service->string);
        if (service != entry && strstr(text, opening) && service_is_mentioned(service, entry))
            fak_json_push_unique(needs, service->string);
    }
}

static cJSON *edges_of(struct manifest *manifest)
{
    cJSON *edges = fak_json("{}");
    FAK_EACH (service, manifest->services)
        fak_json_set(edges, service->string, fak_json("[]"));
    FAK_EACH (rung, manifest->rungs)
        fak_json_set(edges, rung->string, fak_json("[]"));
    FAK_EACH (service, manifest->services)
        add_needs(manifest, edges, fak_json_edit(edges, service->string), "service", service);
    FAK_EACH (rung, manifest->rungs) {
        cJSON *needs = fak_json_edit(edges, rung->string);
        add_needs(manifest, edges, needs, "rung", rung);
        FAK_EACH (id, fak_json_get(rung, "arms"))
            for (const cJSON *arm = fak_json_get(manifest->arms, id->valuestring); arm;
                 arm = fak_json_get(manifest->arms, fak_json_words(arm, "fronts")))
                add_needs(manifest, edges, needs, "arm", arm);
    }
    return edges;
}

static void report_cycle(struct manifest *manifest, const cJSON *path, const char *id)
{
    FAK_AUTO_TEXT struct fak_text cycle = {0};
    FAK_EACH (step, path)
        if (cycle.size || fak_equal(step->valuestring, id))
            fak_text_item(&cycle, " needs ", "%s", step->valuestring);
    const char *kind = fak_json_get(manifest->rungs, id) ? "rung" : "service";
    mistake(&manifest->mistakes, manifest_place(manifest, kind, id, "needs"),
            "a cycle: %s needs %s; remove one of these needs", cycle.bytes, id);
}

static bool has_cycle(struct manifest *manifest, const cJSON *edges, const char *id, cJSON *path,
                      cJSON *cleared)
{
    if (fak_json_lists(path, id)) {
        report_cycle(manifest, path, id);
        return true;
    }
    if (fak_json_lists(cleared, id))
        return false;
    bool found = false;
    fak_json_push(path, fak_json("%s", id));
    FAK_EACH (need, fak_json_get(edges, id))
        found |= has_cycle(manifest, edges, need->valuestring, path, cleared);
    cJSON_DeleteItemFromArray(path, (int)fak_json_size(path) - 1);
    fak_json_push(cleared, fak_json("%s", id));
    return found;
}

/* Follows needs through services, listing each service after those that it needs. */
static void collect(const struct manifest *manifest, const cJSON *edges, const char *id,
                    cJSON *rungs, cJSON *services)
{
    FAK_EACH (need, fak_json_get(edges, id)) {
        if (fak_json_get(manifest->rungs, need->valuestring)) {
            fak_json_push_unique(rungs, need->valuestring);
        } else if (!fak_json_lists(services, need->valuestring)) {
            collect(manifest, edges, need->valuestring, rungs, services);
            fak_json_push_unique(services, need->valuestring);
        }
    }
}

static bool is_due(const cJSON *rung, const cJSON *placed)
{
    FAK_EACH (need, fak_json_get(rung, "needs"))
        if (!fak_json_get(placed, need->valuestring))
            return false;
    return true;
}

void rungs_order(struct manifest *manifest)
{
    cJSON *waiting = manifest->rungs;
    FAK_AUTO_JSON cJSON *edges = edges_of(manifest);
    FAK_AUTO_JSON cJSON *path = fak_json("[]");
    FAK_AUTO_JSON cJSON *cleared = fak_json("[]");
    bool cyclic = false;
    FAK_EACH (node, edges)
        cyclic |= has_cycle(manifest, edges, node->string, path, cleared);
    if (cyclic)
        return;

    for (cJSON *rung = waiting->child; rung; rung = rung->next) {
        cJSON *rungs = fak_json("[]"), *services = fak_json("[]");
        collect(manifest, edges, rung->string, rungs, services);
        fak_json_set(rung, "needs", rungs);
        fak_json_set(rung, "services", services);
    }
    cJSON *placed = fak_json("{}");
    while (waiting->child) {
        cJSON *rung = waiting->child;
        while (rung->next && !is_due(rung, placed))
            rung = rung->next;
        FAK_AUTO char *id = fak_copy(rung->string);
        fak_json_set(placed, id, cJSON_DetachItemViaPointer(waiting, rung));
    }
    fak_json_set(manifest->pins, "rungs", placed);
    manifest->rungs = placed;
}
