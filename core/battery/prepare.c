/* Runs each rung's prepare, and adds what it publishes to the plan. */
#include "core/base/console.h"
#include "core/base/index.h"
#include "core/battery/battery.h"
#include "core/plan/deferred.h"
#include "core/process/step.h"
#include "fakrun/digest.h"

#define NOT_SELECTED "--only left it out; --resume runs it"

enum {
    MOST_AT_ONCE = 8
};

struct preparation {
    cJSON *published; /* {pins, files} */
    const struct preparation
        *model; /* the one whose step speaks for it, which may be itself; or NULL */
    struct started_step started;
    struct step step;
};

static bool rests_on_unset(const struct manifest *manifest, const struct plan_rung *rung)
{
    FAK_EACH (variable, manifest->variables.unset)
        if (deferred_mentions(rung->options, fak_json_text(variable, "name")))
            return true;
    return false;
}

/* A rung that is not to run keeps its pins: they may describe another machine. */
static cJSON *published_earlier(const struct battery *battery, const struct plan_rung *rung,
                                const cJSON *earlier)
{
    const cJSON *then =
        fak_json_get(fak_json_get(fak_json_get(earlier, "pins"), "rungs"), rung->id);
    bool same = fak_json_equal(fak_json_get(then, "options"), rung->options) &&
                fak_equal(fak_json_text(then, "plugin"), rung->plugin);
    return same && !battery_selects(battery, rung) ? fak_json_pick(then, FAK_LIST("pins", "files"))
                                                   : NULL;
}

/* Instances with the same key would be told the same. */
static char *key_of(const struct battery *battery, const struct plan_rung *rung)
{
    if (!rung->combination ||
        !fak_json_true(battery_plugin(battery, rung)->description, "prepare_ignores_services"))
        return fak_copy(rung->pooled_id);
    FAK_AUTO_JSON cJSON *pins = plan_view(&battery->plan, rung->combination, 1);
    fak_json_remove(pins, "services");
    return fak_format("%s %s", rung->name, fak_digest_json(pins).hex);
}

/* `models` has the index of the first rung with each key. */
static void begin(struct battery *battery, const struct plan_rung *rung, const cJSON *earlier,
                  struct preparation *all, struct index *models)
{
    struct preparation *own = &all[rung->index];
    struct rung_state *state = &battery->rungs[rung->index];
    const struct plugin *plugin = state->plugin;
    if (!battery_selects(battery, rung))
        failure_set_pending(&state->held, NOT_SELECTED);
    if ((own->published = published_earlier(battery, rung, earlier)))
        return;
    own->published = fak_json("{pins: {}, files: []}");
    failure_copy(&state->held, &(struct failure){.reason = plugin->problem});
    if (rung->pending)
        failure_set_pending(&state->held, "%s", rung->pending);
    if (plugin->problem || rung->pending || rests_on_unset(battery->manifest, rung) ||
        !fak_json_true(plugin->description, "prepares"))
        return;
    FAK_AUTO char *key = key_of(battery, rung);
    if (!index_get(models, key))
        index_add(models, key, fak_json("%zu", rung->index));
    own->model = &all[(size_t)index_get(models, key)->valuedouble];
    services_bind(battery, rung);
    if (own->model == own)
        own->started = step_start(&(struct step_request){
            .name = "prepare",
            .plugin = plugin,
            .job = battery_job(battery, rung),
            .timeout_s = step_allowance_s(rung),
        });
}

static void finish(struct battery *battery, const struct plan_rung *rung, struct preparation *own)
{
    struct manifest *manifest = battery->manifest;
    struct rung_state *state = &battery->rungs[rung->index];
    if (!own->model)
        return;
    if (own->model == own)
        own->step = step_finish(&own->started);
    const struct step *step = &own->model->step;
    failure_copy(&state->held, &step->failure);
    state->lacking = fak_copy(cJSON_GetStringValue(step_last(step, "lacking")));
    FAK_EACH (refusal, battery_selects(battery, rung) ? step_all(step, "refusal") : NULL)
        mistake(&manifest->mistakes,
                manifest_place(manifest, "rung", rung->name, fak_json_text(refusal, "option")),
                "rung \"%s\": \"%s\": %s", rung->name, fak_json_words(refusal, "option"),
                fak_json_text(refusal, "complaint"));
    FAK_EACH (pin, step_all(step, "pin"))
        fak_json_set(fak_json_edit(own->published, "pins"), fak_json_text(pin, "name"),
                     fak_json_clone(fak_json_get(pin, "value")));
    FAK_EACH (file, step_all(step, "file"))
        fak_json_push_unique(fak_json_edit(own->published, "files"), file->valuestring);
    state->expected_s = cJSON_GetNumberValue(step_last(step, "duration"));
    if (state->expected_s > rung->timeout_s && own->model == own && battery_selects(battery, rung))
        console_say(
            "%s: it may take %.0f s, and its timeout_s is %g; raise that, or be ready to --resume",
            rung->id, state->expected_s, rung->timeout_s);
}

/* A matrix has many steps of a few milliseconds each, so it runs several at once. */
bool battery_prepare(struct battery *battery, const cJSON *earlier)
{
    cJSON *rungs = fak_json_edit(battery->manifest->pins, "rungs");
    const struct plan_rung *const *list = battery->plan.rungs;
    size_t count = fak_json_size(rungs), at_once = battery->plan.has_instances ? MOST_AT_ONCE : 1,
           begun = 0;
    FAK_AUTO struct preparation *all = fak_alloc(count, sizeof *all);
    AUTO_INDEX struct index models = {0};
    for (size_t i = 0; i < count; i++) {
        for (; begun < count && begun < i + at_once; begun++)
            begin(battery, list[begun], earlier, all, &models);
        finish(battery, list[i], &all[i]);
    }
    struct preparation *own = all;
    for (cJSON *rung = rungs->child; rung; rung = rung->next, own++) {
        fak_json_merge(rung, own->published);
        cJSON_Delete(own->published);
        step_free(&own->step);
    }
    plan_free(&battery->plan);
    plan_read(&battery->plan, battery->manifest->pins, NULL);
    return !mistakes_report(&battery->manifest->mistakes);
}
