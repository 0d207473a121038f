/* Which entries depend on the matrix: those that name one of its variables, and all that rest on
 * those. */
#include "core/manifest/matrix.h"

static bool lists_any(const cJSON *names, const cJSON *wanted)
{
    FAK_EACH (name, wanted)
        if (fak_json_lists(names, name->valuestring))
            return true;
    return false;
}

/* `among` is NULL for any service. */
static bool mentions_service(const cJSON *pins, const cJSON *entry, const cJSON *among)
{
    FAK_EACH (service, fak_json_get(pins, "services"))
        if ((!among || fak_json_lists(among, service->string)) &&
            service_is_mentioned(service, entry))
            return true;
    return false;
}

static bool server_varies(const cJSON *varying, const cJSON *pins, const cJSON *server)
{
    const cJSON *needs = fak_json_get(server, "needs"),
                *services = fak_json_get(varying, "services");
    return lists_any(services, needs) || lists_any(fak_json_get(varying, "rungs"), needs) ||
           fak_json_lists(fak_json_get(varying, "arms"), fak_json_text(server, "fronts")) ||
           mentions_service(pins, server, services);
}

/* An arm with a fixed port does not show which service answers there, so it goes with its rung's.
 */
static void add_fixed_arms(cJSON *varying, const cJSON *pins, const cJSON *rung)
{
    FAK_AUTO_JSON cJSON *scope = scope_of(pins, rung);
    FAK_EACH (arm, fak_json_get(scope, "arms"))
        if (!fak_json_get(arm, "fronts") && !mentions_service(pins, arm, NULL))
            fak_json_push_unique(fak_json_edit(varying, "arms"), arm->string);
}

static void spread_to_rung(cJSON *varying, const cJSON *pins, const cJSON *rung)
{
    const cJSON *needs = fak_json_get(rung, "needs");
    bool restarts = lists_any(fak_json_get(varying, "services"), fak_json_get(rung, "services"));
    bool is_last = fak_json_get(rung, "gathers") || lists_any(fak_json_get(varying, "last"), needs);
    if (is_last)
        fak_json_push_unique(fak_json_edit(varying, "last"), rung->string);
    if (restarts)
        add_fixed_arms(varying, pins, rung);
    if (restarts || lists_any(fak_json_get(varying, "arms"), fak_json_get(rung, "arms")) ||
        (!is_last &&
         (fak_json_true(varying, "identity") || lists_any(fak_json_get(varying, "rungs"), needs))))
        fak_json_push_unique(fak_json_edit(varying, "rungs"), rung->string);
}

static void spread(cJSON *varying, const cJSON *pins)
{
    FAK_EACH (service, fak_json_get(pins, "services"))
        if (!fak_json_lists(fak_json_get(varying, "services"), service->string) &&
            server_varies(varying, pins, service))
            fak_json_push_unique(fak_json_edit(varying, "services"), service->string);
    FAK_EACH (arm, fak_json_get(pins, "arms"))
        if (!fak_json_lists(fak_json_get(varying, "arms"), arm->string) &&
            (fak_json_true(varying, "identity") || server_varies(varying, pins, arm)))
            fak_json_push_unique(fak_json_edit(varying, "arms"), arm->string);
    FAK_EACH (rung, fak_json_get(pins, "rungs"))
        spread_to_rung(varying, pins, rung);
}

/* What any override changes varies, and the variables that choose it are in use. */
static void add_overridden(struct manifest *manifest, cJSON *varying)
{
    EACH_NODE (override, node_get(manifest->root, "override")) {
        EACH_NODE (variable, node_get(override, "when"))
            fak_json_push_unique(fak_json_edit(manifest->variables.varying, "used"), variable->key);
        if (node_get(override, "identity"))
            fak_json_set(varying, "identity", fak_json("true"));
        for (const char *const *kind = FAK_LIST("service", "arm", "rung"); *kind; kind++) {
            FAK_AUTO char *plural = fak_format("%ss", *kind);
            EACH_NODE (entry, node_get(override, *kind))
                fak_json_push_unique(fak_json_edit(varying, plural), entry->key);
        }
    }
}

static void check_use(struct manifest *manifest, const struct matrix *matrix, const cJSON *varying)
{
    const cJSON *used = fak_json_get(manifest->variables.varying, "used");
    if (manifest->mistakes.lines_lost)
        return;
    EACH_NODE (variable, matrix->combinations->values)
        if (!fak_json_lists(used, variable->key) || !fak_json_first(fak_json_get(varying, "rungs")))
            mistake(&manifest->mistakes, variable->key_at,
                    "no rung depends on \"%s\", so its values would measure the same; write ${%s} "
                    "where it belongs, or check its spelling",
                    variable->key, variable->key);
    FAK_EACH (name, fak_json_get(varying, "last"))
        if (fak_json_lists(fak_json_get(varying, "rungs"), name->valuestring))
            mistake(&manifest->mistakes, manifest_place(manifest, "rung", name->valuestring, NULL),
                    "rung \"%s\" runs once, after all combinations, so it can't depend on a "
                    "variable of the matrix",
                    name->valuestring);
}

cJSON *varying_entries(struct manifest *manifest, const struct matrix *matrix)
{
    const cJSON *direct = manifest->variables.varying;
    cJSON *varying =
        fak_json("{services: %p, arms: %p, rungs: %p, last: [], identity: %i}",
                 fak_json_clone(fak_json_get(direct, "service")),
                 fak_json_clone(fak_json_get(direct, "arm")),
                 fak_json_clone(fak_json_get(direct, "rung")), fak_json_true(direct, "identity"));
    add_overridden(manifest, varying);
    for (bool grew = true; grew;) {
        FAK_AUTO_JSON cJSON *before = fak_json_clone(varying);
        for (size_t i = 0; i < matrix->count; i++)
            spread(varying, matrix->combinations[i].pins);
        grew = !fak_json_equal(before, varying);
    }
    check_use(manifest, matrix, varying);
    return varying;
}
