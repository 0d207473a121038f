#include "core/record/record.h"
#include "fakrun/chat.h"

static cJSON *observation_for(cJSON *observations, const cJSON *event)
{
    const char *id = fak_json_words(event, "id");
    if (!fak_json_get(observations, id))
        fak_json_set(observations, id, fak_json("{servers: [], replied_as: [], simulated: false}"));
    cJSON *observation = fak_json_edit(observations, id);
    if (fak_json_true(event, "simulated"))
        fak_json_set(observation, "simulated", fak_json("true"));
    return observation;
}

static void keep_first(cJSON *object, const cJSON *event, const char *key)
{
    if (!fak_json_get(object, key) && fak_json_get(event, key))
        fak_json_set(object, key, fak_json_clone(fak_json_get(event, key)));
}

void arm_observations_collect(cJSON *observations, const cJSON *opened, const cJSON *replies)
{
    FAK_EACH (event, opened) {
        cJSON *observation = observation_for(observations, event);
        keep_first(observation, event, "model");
        keep_first(observation, event, "described");
        keep_first(observation, event, "offered_instead");
        if (fak_json_true(event, "redirects"))
            keep_first(observation, event, "redirects");
        fak_json_push_unique(fak_json_edit(observation, "servers"), fak_json_text(event, "server"));
    }
    FAK_EACH (event, replies)
        fak_json_push_unique(fak_json_edit(observation_for(observations, event), "replied_as"),
                             fak_json_text(event, "model"));
}

void arm_observations_record(cJSON *observed, const cJSON *observations)
{
    FAK_EACH (observation, cJSON_IsObject(observations) ? observations : NULL) {
        FAK_AUTO_JSON cJSON *sight = fak_json_pick(observation, FAK_LIST("model", "described"));
        fak_json_set(sight, "server",
                     fak_json_clone(fak_json_first(fak_json_get(observation, "servers"))));
        if (!fak_json_get(observed, observation->string))
            fak_json_set(observed, observation->string, fak_json("{}"));
        FAK_EACH (fact, sight)
            keep_first(fak_json_edit(observed, observation->string), sight, fact->string);
    }
}

bool arm_observations_simulated(const cJSON *observations)
{
    FAK_EACH (observation, observations)
        if (fak_json_true(observation, "simulated"))
            return true;
    return false;
}

static const cJSON *observed_at(const struct record *record, const char *arm)
{
    return fak_json_get(fak_json_get(record->run, "observed"), arm);
}

static bool is_one_of_models(const cJSON *names, const char *model)
{
    FAK_EACH (name, names)
        if (fak_is_same_model(name->valuestring, model))
            return true;
    return false;
}

/* A gateway may answer under its own name for the model, or under the engine's. */
static void find_other_models(const struct record *record, const cJSON *observation,
                              struct fak_text *problems)
{
    FAK_AUTO_JSON cJSON *names = fak_json("[]");
    for (const struct plan_arm *arm = plan_arm(&record->plan, observation->string); arm;
         arm = arm->behind) {
        fak_json_push_unique(names, fak_json_text(observed_at(record, arm->id), "model"));
        fak_json_push_unique(names, arm->replies_as);
    }
    const char *pinned = fak_json_words(observation, "model");
    FAK_AUTO char *offered = fak_json_join(fak_json_get(observation, "offered_instead"), ", ");
    if (fak_json_get(observation, "offered_instead"))
        fak_text_item(problems, "; ", "arm \"%s\" is pinned to \"%s\" but lists %s",
                      observation->string, pinned, fak_or(offered, "no model"));
    FAK_EACH (model, fak_json_get(observation, "replied_as"))
        if (!is_one_of_models(names, model->valuestring))
            fak_text_item(problems, "; ",
                          "arm \"%s\" is pinned to \"%s\" but replied as \"%s\" "
                          "(if that is the same model, give the arm replies_as)",
                          observation->string, pinned, fak_or(model->valuestring, ""));
}

/* A rung may pin "arms", the only ones that its combination is then allowed to open. */
static bool allows(const struct plan *plan, const struct plan_rung *rung,
                   const struct plan_arm *arm)
{
    if (arm->combination && rung->combination && !fak_equal(arm->combination, rung->combination))
        return true;
    FAK_EACH (name, rung->allowed_arms) {
        const struct plan_arm *allowed[] = {plan_arm_named(plan, rung, name->valuestring), NULL};
        if (arms_reach(allowed, arm->name))
            return true;
    }
    return false;
}

static const char *rung_that_excludes(const struct record *record, const char *id)
{
    const struct plan_arm *arm = plan_arm(&record->plan, id);
    PLAN_EACH (rung, record->plan.rungs)
        if (rung->allowed_arms && !(arm && allows(&record->plan, rung, arm)))
            return rung->id;
    return NULL;
}

static void find_other_endpoints(const struct record *record, const cJSON *observation,
                                 struct fak_text *problems)
{
    const char *id = observation->string, *excluder = rung_that_excludes(record, id);
    if (excluder)
        fak_text_item(problems, "; ", "arm \"%s\" is not among those that \"%s\" pinned", id,
                      excluder);
    if (fak_json_true(observation, "redirects"))
        fak_text_item(problems, "; ", "arm \"%s\" redirects elsewhere; pin the final URL", id);
    FAK_EACH (server, fak_json_get(observation, "servers"))
        if (!fak_equal(server->valuestring, fak_json_text(observed_at(record, id), "server")))
            fak_text_item(problems, "; ",
                          "another server answers at arm \"%s\" than the run first "
                          "met there: it describes the model differently",
                          id);
}

void arm_observations_check(const struct record *record, const cJSON *observations, cJSON *checks)
{
    if (!fak_json_first(observations))
        return;
    FAK_AUTO_TEXT struct fak_text models = {0};
    FAK_AUTO_TEXT struct fak_text endpoints = {0};
    FAK_EACH (observation, cJSON_IsObject(observations) ? observations : NULL) {
        find_other_models(record, observation, &models);
        find_other_endpoints(record, observation, &endpoints);
    }
    fak_json_push(checks,
                  fak_json("{id: 'pinned_model', ok: %i, detail: %s}", !models.size,
                           fak_or(models.bytes, "no arm listed or replied as another model")));
    fak_json_push(checks,
                  fak_json("{id: 'pinned_endpoint', ok: %i, detail: %s}", !endpoints.size,
                           fak_or(endpoints.bytes, "no arm led to another server than at first")));
}
