#include <math.h>

#include "core/base/secrets.h"
#include "core/battery/battery.h"
#include "core/plan/deferred.h"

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
        int64_t started_in = -1; /* the repeat */
        PLAN_EACH (rung, service->startup_s > 0 ? battery->plan.rungs : NULL) {
            if (rung->repeat == started_in || !battery_selects(battery, rung) ||
                !rung_uses_service(rung, service))
                continue;
            started_in = rung->repeat;
            total_s += service->startup_s;
        }
    }
    return total_s;
}

cJSON *battery_job(const struct battery *battery, const struct plan_rung *rung)
{
    const struct manifest *manifest = battery->manifest;
    cJSON *options = deferred_resolve(rung->options, battery->bindings);
    FAK_AUTO_JSON cJSON *inputs = battery_inputs(battery, rung);
    FAK_AUTO_JSON cJSON *pins = plan_view_of(&battery->plan, rung, NULL);
    fak_json_merge(options, inputs);
    return fak_json("{rung: %s, run_id: %s, run_folder: %s, folder: %s, options: %p, pins: %p, "
                    "secrets: %p}",
                    rung->id, fak_json_text(battery->record.run, "run_id"), battery->record.folder,
                    manifest->folder, options, deferred_resolve(pins, NULL),
                    fak_json_clone(secrets_list()));
}
