/* What the entries of a plan rest on. */
#include "core/plan/deferred.h"
#include "core/plan/plan.h"

const char *entry_name(const cJSON *entry)
{
    return fak_or(fak_json_text(entry, "of"), fak_or(entry->string, ""));
}

/* Patience, advice and prices change no measurement. */
static cJSON *essence_of(const cJSON *entry)
{
    cJSON *essence = fak_json_clone(entry);
    for (const char *const *key =
             FAK_LIST("timeout_s", "startup_s", "required", "help", "gpu_hour_cost");
         *key; key++)
        fak_json_remove(essence, *key);
    return essence;
}

cJSON *scope_of(const cJSON *pins, const cJSON *rung)
{
    cJSON *services = fak_json("{}"), *arms = fak_json("{}");
    FAK_EACH (id, fak_json_get(rung, "services")) {
        const char *name = fak_or(id->valuestring, "");
        fak_json_set(services, name,
                     essence_of(fak_json_get(fak_json_get(pins, "services"), name)));
    }
    const cJSON *all = fak_json_get(pins, "arms");
    FAK_EACH (id, fak_json_get(rung, "arms"))
        for (const cJSON *arm = fak_json_get(all, id->valuestring);
             arm && !fak_json_get(arms, arm->string);
             arm = fak_json_get(all, fak_json_text(arm, "fronts")))
            fak_json_set(arms, arm->string, essence_of(arm));
    const cJSON *owner = fak_json_get(rung, "identity") ? rung : pins;
    return fak_json("{identity: %p, rung: %p, services: %p, arms: %p}",
                    fak_json_clone(fak_json_get(owner, "identity")), essence_of(rung), services,
                    arms);
}

cJSON *service_references(const cJSON *service)
{
    cJSON *names = fak_json("[]");
    int64_t nodes = fak_json_integer(service, "nodes", 0);
    fak_json_push_format(names, "%s.port", entry_name(service));
    if (nodes > 0)
        fak_json_push_format(names, "%s.hosts", entry_name(service));
    for (long long index = 0; index < nodes; index++)
        fak_json_push_format(names, "%s.host.%lld", entry_name(service), index);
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
