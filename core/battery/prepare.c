#include <math.h>

#include "core/base/console.h"
#include "core/base/secrets.h"
#include "core/battery/battery.h"
#include "core/plan/deferred.h"
#include "core/process/step.h"

#define NOT_SELECTED "--only left it out; --resume runs it"

struct battery battery_new(struct manifest *manifest)
{
    struct battery battery = {
        .manifest = manifest,
        .record = {.seals = fak_json("{}"), .results = fak_json("{}")},
        .bindings = fak_json_clone(manifest->variables.secrets),
        .held = fak_json("{}"),
        .lacking = fak_json("{}"),
        .gateways = fak_json("{}"),
        .durations_s = fak_json("{}"),
        .max_age_s = INFINITY,
    };
    services_open(&battery);
    return battery;
}

void battery_free(struct battery *battery)
{
    services_close(battery);
    record_free(&battery->record);
    cJSON_Delete(battery->bindings);
    cJSON_Delete(battery->held);
    cJSON_Delete(battery->lacking);
    cJSON_Delete(battery->gateways);
    cJSON_Delete(battery->durations_s);
}

static void battery_hold(struct battery *battery, const char *rung, const struct failure *failure)
{
    if (failure->reason && !fak_json_get(battery->held, rung))
        fak_json_set(battery->held, rung,
                     fak_json("{reason: %s, log_tail?: %s, pending: %i}", failure->reason,
                              failure->log_tail, failure->pending));
}

bool battery_selects(const struct battery *battery, const cJSON *rung)
{
    return fak_json_lists(battery->manifest->selected, rung->string);
}

const char *battery_obstacle(const struct battery *battery, const char *rung)
{
    const cJSON *held = fak_json_get(battery->held, rung);
    return held ? fak_json_text(held, "reason") : fak_json_text(battery->lacking, rung);
}

bool battery_wants_services(const struct battery *battery, const cJSON *rung)
{
    return !battery_obstacle(battery, rung->string) &&
           !fak_json_get(battery->record.seals, rung->string);
}

double battery_expected_s(const struct battery *battery)
{
    const cJSON *pins = battery->manifest->pins;
    FAK_AUTO_JSON cJSON *services = fak_json("[]");
    double total_s = 0;
    FAK_EACH (id, battery->manifest->selected) {
        total_s += fak_json_number(battery->durations_s, id->valuestring, 0);
        FAK_EACH (service, fak_json_get(fak_json_get(fak_json_get(pins, "rungs"), id->valuestring),
                                        "services"))
            fak_json_push_unique(services, service->valuestring);
    }
    FAK_EACH (id, services)
        total_s += fak_json_number(fak_json_get(fak_json_get(pins, "services"), id->valuestring),
                                   "startup_s", 0);
    return total_s;
}

cJSON *battery_job(const struct battery *battery, const cJSON *rung)
{
    const struct manifest *manifest = battery->manifest;
    cJSON *options = deferred_resolve(fak_json_get(rung, "options"), battery->bindings);
    FAK_AUTO_JSON cJSON *inputs = manifest_inputs(manifest, rung, battery->bindings);
    fak_json_merge(options, inputs);
    return fak_json("{rung: %s, run_id: %s, run_folder: %s, folder: %s, options: %p, pins: %p, "
                    "secrets: %p}",
                    rung->string, fak_json_text(battery->record.run, "run_id"),
                    battery->record.folder, manifest->folder, options,
                    deferred_resolve(manifest->pins, NULL), fak_json_clone(secrets_list()));
}

static bool rests_on_unset(const struct manifest *manifest, const cJSON *rung)
{
    FAK_EACH (variable, manifest->variables.unset)
        if (deferred_mentions(fak_json_get(rung, "options"), fak_json_text(variable, "name")))
            return true;
    return false;
}

/* Returns what the rung publishes: its pins and the files that it will emit. */
static cJSON *prepare_rung(struct battery *battery, const cJSON *rung)
{
    struct manifest *manifest = battery->manifest;
    const struct plugin *plugin = manifest_plugin(manifest, rung);
    cJSON *published = fak_json("{pins: {}, files: []}");
    battery_hold(battery, rung->string, &(struct failure){.reason = plugin->problem});
    battery_hold(battery, rung->string,
                 &(struct failure){(char *)fak_json_text(rung, "pending"), NULL, true});
    if (plugin->problem || fak_json_get(rung, "pending") || rests_on_unset(manifest, rung) ||
        !fak_json_true(plugin->description, "prepares"))
        return published;

    AUTO_STEP struct step step = step_run(&(struct step_request){
        .name = "prepare",
        .plugin = plugin,
        .job = battery_job(battery, rung),
        .timeout_s = step_allowance_s(rung),
    });
    battery_hold(battery, rung->string, &step.failure);
    fak_json_set(battery->lacking, rung->string, fak_json_clone(step_last(&step, "lacking")));
    FAK_EACH (refusal, battery_selects(battery, rung) ? step_all(&step, "refusal") : NULL)
        mistake(&manifest->mistakes,
                manifest_place(manifest, "rung", rung->string, fak_json_text(refusal, "option")),
                "rung \"%s\": \"%s\": %s", rung->string, fak_json_words(refusal, "option"),
                fak_json_text(refusal, "complaint"));
    FAK_EACH (pin, step_all(&step, "pin"))
        fak_json_set(fak_json_edit(published, "pins"), fak_json_text(pin, "name"),
                     fak_json_clone(fak_json_get(pin, "value")));
    FAK_EACH (file, step_all(&step, "file"))
        fak_json_push_unique(fak_json_edit(published, "files"), file->valuestring);
    fak_json_set(battery->durations_s, rung->string, fak_json_clone(step_last(&step, "duration")));
    double expected_s = fak_json_number(battery->durations_s, rung->string, 0);
    if (expected_s > fak_json_number(rung, "timeout_s", 0) && battery_selects(battery, rung))
        console_say(
            "%s: it may take %.0f s, and its timeout_s is %g; raise that, or be ready to --resume",
            rung->string, expected_s, fak_json_number(rung, "timeout_s", 0));
    return published;
}

/* A rung that is not to run keeps its pins: they may describe another machine. */
static cJSON *published_earlier(const struct battery *battery, const cJSON *rung,
                                const cJSON *earlier)
{
    const cJSON *then =
        fak_json_get(fak_json_get(fak_json_get(earlier, "pins"), "rungs"), rung->string);
    bool same = fak_json_equal(fak_json_get(then, "options"), fak_json_get(rung, "options")) &&
                fak_json_equal(fak_json_get(then, "plugin"), fak_json_get(rung, "plugin"));
    return same && !battery_selects(battery, rung) ? fak_json_pick(then, FAK_LIST("pins", "files"))
                                                   : NULL;
}

bool battery_prepare(struct battery *battery, const cJSON *earlier)
{
    cJSON *rungs = fak_json_edit(battery->manifest->pins, "rungs");
    FAK_AUTO_JSON cJSON *published = fak_json("{}");
    FAK_EACH (rung, rungs) {
        cJSON *facts = published_earlier(battery, rung, earlier);
        if (!battery_selects(battery, rung))
            battery_hold(battery, rung->string, &(struct failure){NOT_SELECTED, NULL, true});
        fak_json_set(published, rung->string, facts ? facts : prepare_rung(battery, rung));
    }
    FAK_EACH (facts, published)
        fak_json_merge(fak_json_edit(rungs, facts->string), facts);
    return !mistakes_report(&battery->manifest->mistakes);
}
