/* Starts each gateway once before any service does, so that a mistake in its command or its files
 * shows before a model has loaded. */
#include <unistd.h>

#include "core/base/console.h"
#include "core/battery/battery.h"
#include "core/plan/deferred.h"
#include "core/process/port.h"
#include "core/process/service.h"
#include "fakrun/file.h"

static bool stands_behind_an_arm(const struct battery *battery, const struct plan_service *service)
{
    PLAN_EACH (arm, battery->plan.arms)
        if (service_is_mentioned(service->stored, fak_json_get(arm->stored, "url")))
            return true;
    return false;
}

/* Unless the manifest says: if it reaches the engine by @UPSTREAM@ and no other service is about.
 */
static bool can_start_alone(const struct battery *battery, const struct plan_arm *arm,
                            const struct plan_rung *rung)
{
    if (arm->starts_alone != ALONE_UNSTATED)
        return arm->starts_alone == ALONE_YES;
    FAK_AUTO char *keys = fak_json_compact(arm->stored);
    PLAN_EACH (service, battery->plan.services)
        if (service_is_mentioned(service->stored, arm->stored) ||
            (rung_uses_service(rung, service) && !stands_behind_an_arm(battery, service)))
            return false;
    return strstr(keys, "@UPSTREAM") && !arm->has_needs;
}

/* A gateway may depend on something that a service leaves behind, such as a file. So a failure is
 * final only if the manifest rules that out, or already makes the engine wait for a check. */
static bool failure_is_final(const struct plan_arm *arm, const struct plan_rung *rung)
{
    PLAN_EACH (service, rung->services)
        if (service->awaits_a_rung)
            return true;
    return arm->starts_alone == ALONE_YES;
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

static void try_gateway(struct battery *battery, const struct plan_arm *arm,
                        const struct plan_rung *rung)
{
    FAK_AUTO_JSON cJSON *keys = deferred_resolve(arm->stored, battery->bindings);
    FAK_AUTO char *title = fak_format("gateway \"%s\"", arm->id);
    FAK_AUTO char *log = fak_format("private/arm-%s.trial.log", arm->id);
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
    else if (arm->starts_alone == ALONE_UNSTATED && !arm->has_needs)
        service_is_installed(&request, &failure);
    bool is_final = failure_is_final(arm, rung);
    battery->gateways[arm->index].tried = true;
    if (is_final)
        failure_copy(&battery->gateways[arm->index].failure,
                     &(struct failure){failure.reason, NULL, failure.pending});
    if (failure.reason) {
        console_say("%s. %s", failure.reason,
                    is_final ? "No rung that uses it will run"
                             : "It is tried again once the engine has started");
        console_quote(failure.pending ? NULL : failure.log_tail);
    }
}

static void try_all(struct battery *battery, const struct plan_rung *next)
{
    PLAN_EACH (rung, battery->plan.rungs)
        PLAN_EACH (first, (!rung->combination || fak_equal(rung->combination, next->combination)) &&
                                  battery_wants_services(battery, rung) && *rung->services
                              ? rung->arms
                              : NULL)
            for (const struct plan_arm *arm = first; arm->behind; arm = arm->behind)
                if (arm->has_command && !battery->gateways[arm->index].tried)
                    try_gateway(battery, arm, rung);
}

bool gateways_can_start(struct battery *battery, const struct plan_rung *rung,
                        struct failure *failure)
{
    if (*rung->services)
        try_all(battery, rung);
    PLAN_EACH (first, rung->arms)
        for (const struct plan_arm *arm = first; arm; arm = arm->behind)
            if (battery->gateways[arm->index].failure.reason)
                return failure_copy(failure, &battery->gateways[arm->index].failure);
    return true;
}
