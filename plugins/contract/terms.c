#include "plugins/contract/contract.h"

enum {
    LONGEST_FILE_NAME = 200
};

/* The ids of the arms under contract: those of the option, or else all. */
static cJSON *contract_arms(const struct fak_given *given)
{
    cJSON *ids = fak_option_list(given, "arms");
    FAK_AUTO_JSON cJSON *pins = ids->child ? NULL : fak_json_from(given->pins);
    FAK_EACH (arm, fak_json_get(pins, "arms"))
        fak_json_push_unique(ids, arm->string);
    return ids;
}

char *contract_file_name(const struct fak_given *given)
{
    FAK_AUTO_JSON cJSON *ids = contract_arms(given);
    FAK_AUTO char *pairing = fak_json_join(ids, "-vs-");
    return *pairing && strlen(pairing) < LONGEST_FILE_NAME ? fak_format("%s-contract.json", pairing)
                                                           : fak_copy("contract.json");
}

static cJSON *arms_in(const struct fak_given *given, const cJSON *pins)
{
    FAK_AUTO_JSON cJSON *ids = contract_arms(given);
    cJSON *arms = fak_json("[]");
    FAK_EACH (id, ids) {
        cJSON *arm = fak_json("{id: %s}", id->valuestring);
        fak_json_merge(arm, fak_json_get(fak_json_get(pins, "arms"), id->valuestring));
        fak_json_push(arms, arm);
    }
    return arms;
}

static cJSON *selection_in(const cJSON *rungs)
{
    FAK_EACH (rung, rungs)
        if (fak_json_get(fak_json_get(rung, "pins"), "selection"))
            return fak_json_clone(fak_json_get(fak_json_get(rung, "pins"), "selection"));
    return fak_json("[]");
}

/* A rung's own seal binds its options and services, so a resumed run may change them and keep the
 * contract. */
static cJSON *outline_of(const cJSON *rungs)
{
    cJSON *outline = fak_json("{}");
    FAK_EACH (rung, rungs) {
        cJSON *entry = fak_json_pick(rung, FAK_LIST("plugin", "required", "arms"));
        fak_json_set(entry, "pins",
                     fak_json_pick(fak_json_get(rung, "pins"), FAK_LIST("selection")));
        fak_json_set(outline, rung->string, entry);
    }
    return outline;
}

static cJSON *result_paths(const cJSON *rungs)
{
    cJSON *paths = fak_json("[]");
    FAK_EACH (rung, rungs) {
        FAK_AUTO_JSON cJSON *files = fak_json_clone(fak_json_get(rung, "files"));
        fak_json_push_unique(files, "result.json");
        FAK_EACH (file, files)
            fak_json_push_format(paths, "%s/%s", rung->string, file->valuestring);
    }
    return paths;
}

cJSON *contract_terms(const struct fak_given *given)
{
    FAK_AUTO_JSON cJSON *pins = fak_json_from(given->pins);
    const cJSON *rungs = fak_json_get(pins, "rungs");
    /* The pinned options, not the given ones: those hold secrets and ports in the run step. */
    const cJSON *own = fak_json_get(fak_json_get(rungs, given->rung), "options");
    FAK_AUTO_JSON cJSON *stated =
        fak_json("{budgets: {}, metrics_required: [], claims_forbidden: []}");
    fak_json_merge(stated, own);
    return fak_json("{result_claim_allowed: false, identity: %p, arms: %p, "
                    "selection: %p, budgets: %p, metrics_required: %p, result_paths: %p, "
                    "claim_frame: {allowed: %s, forbidden: %p}, rungs: %p}",
                    fak_json_clone(fak_json_get(pins, "identity")), arms_in(given, pins),
                    selection_in(rungs), fak_json_clone(fak_json_get(stated, "budgets")),
                    fak_json_clone(fak_json_get(stated, "metrics_required")), result_paths(rungs),
                    fak_json_text(stated, "claim"),
                    fak_json_clone(fak_json_get(stated, "claims_forbidden")), outline_of(rungs));
}
