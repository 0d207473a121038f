/* A plan with instances, as those see it who need not know of them. */
#include "core/plan/plan.h"

static cJSON *as_written(const cJSON *instance)
{
    cJSON *entry = fak_json_clone(instance);
    for (const char *const *key = FAK_LIST("of", "combination", "repeat", "matrix", "identity");
         *key; key++)
        fak_json_remove(entry, *key);
    return entry;
}

static cJSON *rung_by_names(const struct plan_rung *rung)
{
    cJSON *entry = as_written(rung->stored), *needs = fak_json("[]"), *services = fak_json("[]"),
          *arms = fak_json("[]");
    PLAN_EACH (need, rung->needs)
        fak_json_push_unique(needs, need->name);
    PLAN_EACH (service, rung->services)
        fak_json_push_unique(services, service->name);
    PLAN_EACH (arm, rung->arms)
        fak_json_push_unique(arms, arm->name);
    fak_json_set(entry, "needs", needs);
    fak_json_set(entry, "services", services);
    fak_json_set(entry, "arms", arms);
    fak_json_remove(entry, "gathers");
    return entry;
}

static bool is_in(const char *own, const char *combination)
{
    return !own || fak_equal(own, combination);
}

/* `own`, which may be NULL, keeps its id. */
static cJSON *view(const struct plan *plan, const char *combination, int64_t repeat,
                   const struct plan_rung *own)
{
    cJSON *services = fak_json("{}"), *arms = fak_json("{}"), *rungs = fak_json("{}");
    const cJSON *identity = plan->identity;
    PLAN_EACH (service, plan->services)
        if (is_in(service->combination, combination))
            fak_json_set(services, service->name, as_written(service->stored));
    PLAN_EACH (arm, plan->arms) {
        if (!is_in(arm->combination, combination))
            continue;
        fak_json_set(arms, arm->name, as_written(arm->stored));
        if (arm->behind)
            fak_json_set(fak_json_edit(arms, arm->name), "fronts",
                         fak_json("%s", arm->behind->name));
    }
    PLAN_EACH (rung, plan->rungs) {
        if (!is_in(rung->combination, combination) || (rung->repeat && rung->repeat != repeat))
            continue;
        fak_json_set(rungs, rung == own ? rung->id : rung->name, rung_by_names(rung));
        identity = rung->combination ? rung->identity : identity;
    }
    return fak_json("{name: %s, repeats: %lld, identity: %p, services: %p, arms: %p, "
                    "left_out_arms: %p, rungs: %p}",
                    plan->name, (long long)plan->repeats,
                    fak_json_clone(own ? own->identity : identity), services, arms,
                    fak_json_clone(plan->left_out_arms), rungs);
}

cJSON *plan_view(const struct plan *plan, const char *combination, int64_t repeat)
{
    return plan->has_instances ? view(plan, combination, repeat, NULL)
                               : fak_json_clone(plan->stored);
}

const char *plan_first_combination(const struct plan *plan)
{
    PLAN_EACH (rung, plan->rungs)
        if (rung->combination)
            return rung->combination;
    return NULL;
}

/* So that its prepare can refuse what it will not be able to compare. */
static cJSON *gathered_by(const struct plan_rung *rung)
{
    cJSON *gathered = fak_json("[]");
    PLAN_EACH (need, rung->needs)
        if (need->repeat <= 1 && fak_json_lists(rung->gathers, need->id))
            fak_json_push(gathered, fak_json("{rung: %s, plugin: %s, options: %p}", need->pooled_id,
                                             need->plugin, fak_json_clone(need->options)));
    return gathered;
}

cJSON *plan_view_of(const struct plan *plan, const struct plan_rung *rung, const char *otherwise)
{
    const char *combination = rung->combination;
    PLAN_EACH (other, combination ? NULL : plan->rungs)
        if (other->combination && (!combination || fak_equal(other->combination, otherwise)))
            combination = other->combination;
    cJSON *pins = plan->has_instances ? view(plan, combination, rung->repeat ? rung->repeat : 1,
                                             plan_rung(plan, rung->id))
                                      : fak_json_clone(plan->stored);
    if (rung->gathers)
        fak_json_set(pins, "gathered", gathered_by(rung));
    return pins;
}

cJSON *plan_without_repeats(const struct plan *plan)
{
    cJSON *pins = fak_json_pick(plan->stored,
                                FAK_LIST("name", "identity", "services", "arms", "left_out_arms"));
    cJSON *rungs = fak_json("{}");
    PLAN_EACH (rung, plan->rungs) {
        if (rung->repeat > 1)
            continue;
        cJSON *entry = fak_json_clone(rung->stored), *needs = fak_json("[]");
        PLAN_EACH (need, rung->needs)
            fak_json_push_unique(needs, need->pooled_id);
        fak_json_set(entry, "needs", needs);
        fak_json_remove(entry, "repeat");
        fak_json_remove(entry, "gathers");
        fak_json_set(rungs, rung->pooled_id, entry);
    }
    fak_json_set(pins, "rungs", rungs);
    return pins;
}

char *matrix_text(const cJSON *matrix)
{
    struct fak_text text = {0};
    FAK_EACH (value, matrix)
        fak_text_item(&text, ", ", "%s=%s", fak_or(value->string, ""),
                      fak_or(value->valuestring, ""));
    return fak_text_take(&text);
}
