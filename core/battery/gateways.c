/* Starts each gateway once before any service does, so that a mistake in its command or its files
 * shows before a model has loaded. */
#include <unistd.h>

#include "core/base/console.h"
#include "core/battery/battery.h"
#include "core/plan/deferred.h"
#include "core/process/port.h"
#include "core/process/service.h"
#include "fakrun/file.h"

static const cJSON *arm_named(const struct battery *battery, const char *id)
{
    return fak_json_get(fak_json_get(battery->manifest->pins, "arms"), id);
}

static const cJSON *arm_behind(const struct battery *battery, const cJSON *arm)
{
    return arm_named(battery, fak_json_text(arm, "fronts"));
}

static bool stands_behind_an_arm(const struct battery *battery, const cJSON *service)
{
    FAK_EACH (arm, fak_json_get(battery->manifest->pins, "arms"))
        if (service_is_mentioned(service, fak_json_get(arm, "url")))
            return true;
    return false;
}

/* Unless the manifest says: if it reaches the engine by @UPSTREAM@ and no other service is about.
 */
static bool can_start_alone(const struct battery *battery, const cJSON *arm, const cJSON *rung)
{
    if (fak_json_get(arm, "starts_alone"))
        return fak_json_true(arm, "starts_alone");
    FAK_AUTO char *keys = fak_json_compact(arm);
    FAK_EACH (service, fak_json_get(battery->manifest->pins, "services"))
        if (service_is_mentioned(service, arm) ||
            (fak_json_lists(fak_json_get(rung, "services"), service->string) &&
             !stands_behind_an_arm(battery, service)))
            return false;
    return strstr(keys, "@UPSTREAM") && !fak_json_first(fak_json_get(arm, "needs"));
}

/* A gateway may depend on something that a service leaves behind, such as a file. So a failure is
 * final only if the manifest rules that out, or already makes the engine wait for a check. */
static bool failure_is_final(const struct battery *battery, const cJSON *arm, const cJSON *rung)
{
    const cJSON *pins = battery->manifest->pins;
    bool waits_for_a_rung = false;
    FAK_EACH (id, fak_json_get(rung, "services"))
        FAK_EACH (need, fak_json_get(fak_json_get(fak_json_get(pins, "services"), id->valuestring),
                                     "needs"))
            waits_for_a_rung |=
                fak_json_get(fak_json_get(pins, "rungs"), need->valuestring) != NULL;
    return waits_for_a_rung || fak_json_true(arm, "starts_alone");
}

static void start_and_stop(struct service_request request, struct failure *failure)
{
    int upstream_port;
    FAK_AUTO_FD int listener = port_listen(&upstream_port);
    FAK_AUTO char *upstream = fak_format("http://127.0.0.1:%d/v1", upstream_port);
    if (listener < 0)
        return;
    if (!request.port) {
        int held = port_reserve(&request.port);
        fak_close_variable(&held);
    }
    request.upstream = upstream;
    request.upstream_listener = listener;
    struct service service;
    console_begin("checking that %s starts", request.title);
    bool started = service_start(&service, &request, failure);
    service_stop(&service);
    console_end();
    FAK_AUTO char *log = fak_format("%s/%s", request.run_folder, request.log);
    if (started)
        unlink(log);
}

static void try_gateway(struct battery *battery, const cJSON *arm, const cJSON *rung)
{
    FAK_AUTO_JSON cJSON *keys = deferred_resolve(arm, battery->bindings);
    FAK_AUTO char *title = fak_format("gateway \"%s\"", arm->string);
    FAK_AUTO char *log = fak_format("private/arm-%s.trial.log", arm->string);
    AUTO_FAILURE struct failure failure = {0};
    struct service_request request = {
        .title = title,
        .keys = keys,
        .port = (int)fak_json_integer(keys, "port", 0),
        .awaits_port = true,
        .folder = battery->manifest->folder,
        .run_folder = battery->record.folder,
        .log = log,
    };
    if (can_start_alone(battery, arm, rung))
        start_and_stop(request, &failure);
    else if (!fak_json_get(arm, "starts_alone") && !fak_json_first(fak_json_get(arm, "needs")))
        service_is_installed(&request, &failure);
    bool is_final = failure_is_final(battery, arm, rung);
    fak_json_set(
        battery->gateways, arm->string,
        fak_json("{reason?: %s, pending: %i}", is_final ? failure.reason : NULL, failure.pending));
    if (failure.reason) {
        console_say("%s. %s", failure.reason,
                    is_final ? "No rung that uses it will run"
                             : "It is tried again once the engine has started");
        console_quote(failure.pending ? NULL : failure.log_tail);
    }
}

static void try_all(struct battery *battery)
{
    FAK_EACH (rung, fak_json_get(battery->manifest->pins, "rungs")) {
        if (!battery_wants_services(battery, rung) ||
            !fak_json_first(fak_json_get(rung, "services")))
            continue;
        FAK_EACH (id, fak_json_get(rung, "arms"))
            for (const cJSON *arm = arm_named(battery, id->valuestring); arm_behind(battery, arm);
                 arm = arm_behind(battery, arm))
                if (fak_json_get(arm, "command") && !fak_json_get(battery->gateways, arm->string))
                    try_gateway(battery, arm, rung);
    }
}

bool gateways_can_start(struct battery *battery, const cJSON *rung, struct failure *failure)
{
    if (fak_json_first(fak_json_get(rung, "services")))
        try_all(battery);
    FAK_EACH (id, fak_json_get(rung, "arms")) {
        for (const cJSON *arm = arm_named(battery, id->valuestring); arm;
             arm = arm_behind(battery, arm)) {
            const cJSON *trial = fak_json_get(battery->gateways, arm->string);
            if (fak_json_get(trial, "reason"))
                return failure_copy(failure,
                                    &(struct failure){(char *)fak_json_text(trial, "reason"), NULL,
                                                      fak_json_true(trial, "pending")});
        }
    }
    return true;
}
