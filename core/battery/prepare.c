#include <math.h>

#include "core/base/console.h"
#include "core/base/secrets.h"
#include "core/battery/battery.h"
#include "core/plan/deferred.h"
#include "core/process/step.h"

#define NOT_SELECTED "--only left it out; --resume runs it"

struct battery battery_new(struct manifest *manifest)
{
    const cJSON *pins = manifest->pins;
    struct battery battery = {
        .manifest = manifest,
        .record = {.seals = fak_json("{}"), .results = fak_json("{}")},
        .bindings = fak_json_clone(manifest->variables.secrets),
        .max_age_s = INFINITY,
        .rungs = fak_alloc(fak_json_size(fak_json_get(pins, "rungs")), sizeof *battery.rungs),
        .gateways = fak_alloc(fak_json_size(fak_json_get(pins, "arms")), sizeof *battery.gateways),
    };
    plan_read(&battery.plan, pins, NULL);
    PLAN_EACH (rung, battery.plan.rungs)
        battery.rungs[rung->index] = (struct rung_state){
            .plugin = manifest_plugin(manifest, rung->stored),
            .selected = fak_json_lists(manifest->selected, rung->id),
            .expected_s = NAN,
        };
    services_open(&battery);
    return battery;
}

void battery_free(struct battery *battery)
{
    services_close(battery);
    record_free(&battery->record);
    cJSON_Delete(battery->bindings);
    PLAN_EACH (rung, battery->plan.rungs) {
        failure_free(&battery->rungs[rung->index].held);
        free(battery->rungs[rung->index].lacking);
    }
    PLAN_EACH (arm, battery->plan.arms)
        failure_free(&battery->gateways[arm->index].failure);
    free(battery->rungs);
    free(battery->gateways);
    plan_free(&battery->plan);
}

const struct plugin *battery_plugin(const struct battery *battery, const struct plan_rung *rung)
{
    return battery->rungs[rung->index].plugin;
}

cJSON *battery_inputs(const struct battery *battery, const struct plan_rung *rung)
{
    return manifest_inputs(battery->manifest, rung->stored, battery->bindings);
}

bool battery_selects(const struct battery *battery, const struct plan_rung *rung)
{
    return battery->rungs[rung->index].selected;
}

const char *battery_obstacle(const struct battery *battery, const struct plan_rung *rung)
{
    const struct rung_state *state = &battery->rungs[rung->index];
    return state->held.reason ? state->held.reason : state->lacking;
}

bool battery_wants_services(const struct battery *battery, const struct plan_rung *rung)
{
    return !battery_obstacle(battery, rung) && !fak_json_get(battery->record.seals, rung->id);
}

double battery_expected_s(const struct battery *battery)
{
    double total_s = 0;
    PLAN_EACH (rung, battery->plan.rungs)
        if (battery_selects(battery, rung) && !isnan(battery->rungs[rung->index].expected_s))
            total_s += battery->rungs[rung->index].expected_s;
    PLAN_EACH (service, battery->plan.services) {
        bool used = false;
        PLAN_EACH (rung, battery->plan.rungs)
            used |= battery_selects(battery, rung) && rung_uses_service(rung, service);
        total_s += used ? service->startup_s : 0;
    }
    return total_s;
}

cJSON *battery_job(const struct battery *battery, const struct plan_rung *rung)
{
    const struct manifest *manifest = battery->manifest;
    cJSON *options = deferred_resolve(rung->options, battery->bindings);
    FAK_AUTO_JSON cJSON *inputs = battery_inputs(battery, rung);
    fak_json_merge(options, inputs);
    return fak_json("{rung: %s, run_id: %s, run_folder: %s, folder: %s, options: %p, pins: %p, "
                    "secrets: %p}",
                    rung->id, fak_json_text(battery->record.run, "run_id"), battery->record.folder,
                    manifest->folder, options, deferred_resolve(manifest->pins, NULL),
                    fak_json_clone(secrets_list()));
}

static bool rests_on_unset(const struct manifest *manifest, const struct plan_rung *rung)
{
    FAK_EACH (variable, manifest->variables.unset)
        if (deferred_mentions(rung->options, fak_json_text(variable, "name")))
            return true;
    return false;
}

/* Returns what the rung publishes: its pins and the files that it will emit. */
static cJSON *prepare_rung(struct battery *battery, const struct plan_rung *rung)
{
    struct manifest *manifest = battery->manifest;
    struct rung_state *state = &battery->rungs[rung->index];
    const struct plugin *plugin = state->plugin;
    cJSON *published = fak_json("{pins: {}, files: []}");
    failure_copy(&state->held, &(struct failure){.reason = plugin->problem});
    if (rung->pending)
        failure_set_pending(&state->held, "%s", rung->pending);
    if (plugin->problem || rung->pending || rests_on_unset(manifest, rung) ||
        !fak_json_true(plugin->description, "prepares"))
        return published;

    AUTO_STEP struct step step = step_run(&(struct step_request){
        .name = "prepare",
        .plugin = plugin,
        .job = battery_job(battery, rung),
        .timeout_s = step_allowance_s(rung),
    });
    failure_copy(&state->held, &step.failure);
    state->lacking = fak_copy(cJSON_GetStringValue(step_last(&step, "lacking")));
    FAK_EACH (refusal, battery_selects(battery, rung) ? step_all(&step, "refusal") : NULL)
        mistake(&manifest->mistakes,
                manifest_place(manifest, "rung", rung->id, fak_json_text(refusal, "option")),
                "rung \"%s\": \"%s\": %s", rung->id, fak_json_words(refusal, "option"),
                fak_json_text(refusal, "complaint"));
    FAK_EACH (pin, step_all(&step, "pin"))
        fak_json_set(fak_json_edit(published, "pins"), fak_json_text(pin, "name"),
                     fak_json_clone(fak_json_get(pin, "value")));
    FAK_EACH (file, step_all(&step, "file"))
        fak_json_push_unique(fak_json_edit(published, "files"), file->valuestring);
    state->expected_s = cJSON_GetNumberValue(step_last(&step, "duration"));
    if (state->expected_s > rung->timeout_s && battery_selects(battery, rung))
        console_say(
            "%s: it may take %.0f s, and its timeout_s is %g; raise that, or be ready to --resume",
            rung->id, state->expected_s, rung->timeout_s);
    return published;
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

bool battery_prepare(struct battery *battery, const cJSON *earlier)
{
    cJSON *rungs = fak_json_edit(battery->manifest->pins, "rungs");
    FAK_AUTO_JSON cJSON *published = fak_json("{}");
    PLAN_EACH (rung, battery->plan.rungs) {
        cJSON *facts = published_earlier(battery, rung, earlier);
        if (!battery_selects(battery, rung))
            failure_set_pending(&battery->rungs[rung->index].held, NOT_SELECTED);
        fak_json_set(published, rung->id, facts ? facts : prepare_rung(battery, rung));
    }
    FAK_EACH (facts, published)
        fak_json_merge(fak_json_edit(rungs, facts->string), facts);
    plan_free(&battery->plan);
    plan_read(&battery->plan, battery->manifest->pins, NULL);
    return !mistakes_report(&battery->manifest->mistakes);
}
