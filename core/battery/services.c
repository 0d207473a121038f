#include <curl/curl.h>

#include "core/base/console.h"
#include "core/battery/battery.h"
#include "core/plan/deferred.h"
#include "core/process/port.h"
#include "fakrun/file.h"

struct slot {
    const struct launcher *launcher;
    int port, port_holder;
    struct service service;
    struct failure failure; /* it is not tried again before the next repeat */
};

/* The instances of a service never run at the same time, so they share a port that fakrun chose. */
static struct slot *port_owner(const struct battery *battery, const struct plan_service *service)
{
    PLAN_EACH (other, service->port ? NULL : battery->plan.services)
        if (!other->port && fak_equal(other->name, service->name))
            return &battery->slots[other->index];
    return &battery->slots[service->index];
}

static void bind_service(struct battery *battery, const struct plan_service *service)
{
    const struct slot *slot = &battery->slots[service->index];
    FAK_AUTO char *name = fak_format("%s.port", service->name);
    FAK_AUTO char *port = fak_format("%d", slot->port);
    if (slot->port)
        fak_json_set(battery->bindings, name, fak_json("%s", port));
    if (slot->launcher->bind && battery->manifest->purpose == RUNNING)
        slot->launcher->bind(battery->bindings, service);
}

void services_open(struct battery *battery)
{
    PLAN_EACH (service, battery->plan.services) {
        struct slot *slot = FAK_PUSH(battery->slots, battery->slot_count);
        *slot = (struct slot){launcher_of(service->stored), service->port, -1, {0}, {0}};
        slot->port = port_owner(battery, service)->port;
        if (!slot->port && battery->manifest->purpose == RUNNING)
            slot->port_holder = port_reserve(&slot->port);
        if (!service->combination)
            bind_service(battery, service);
    }
}

void services_bind(struct battery *battery, const struct plan_rung *rung)
{
    PLAN_EACH (service, rung->combination ? battery->plan.services : NULL)
        if (fak_equal(service->combination, rung->combination))
            bind_service(battery, service);
}

static void start(struct battery *battery, const struct plan_service *service)
{
    struct slot *slot = &battery->slots[service->index];
    FAK_AUTO_JSON cJSON *keys = deferred_resolve(service->stored, battery->bindings);
    FAK_AUTO char *title = fak_format("service \"%s\"", service->id);
    FAK_AUTO char *log = fak_format("private/%s.log", service->id);
    console_begin("starting %s", title);
    fak_close_variable(&port_owner(battery, service)->port_holder);
    struct service_request request = {
        .title = title,
        .keys = keys,
        .port = slot->port,
        .awaits_port = service->uses_port,
        .folder = battery->manifest->folder,
        .run_folder = battery->record.folder,
        .log = log,
    };
    if (!slot->launcher->start(&slot->service, &request, &slot->failure))
        slot->launcher->stop(&slot->service);
    console_end();
}

static bool is_alive(struct slot *slot, struct failure *failure)
{
    if (slot->service.title && !slot->launcher->alive(&slot->service, &slot->failure))
        slot->launcher->stop(&slot->service);
    if (!slot->failure.reason)
        return true;
    failure_copy(failure, &slot->failure);
    free(FAK_TAKE(slot->failure.log_tail)); /* shown once is enough */
    return false;
}

bool services_start(struct battery *battery, const struct plan_rung *rung, struct failure *failure)
{
    PLAN_EACH (service, rung->services) {
        struct slot *slot = &battery->slots[service->index];
        if (!slot->service.title && !slot->failure.reason)
            start(battery, service);
        if (!is_alive(slot, failure))
            return false;
    }
    return true;
}

bool services_are_alive(struct battery *battery, const struct plan_rung *rung,
                        struct failure *failure)
{
    PLAN_EACH (service, rung->services)
        if (!is_alive(&battery->slots[service->index], failure))
            return false;
    return true;
}

void services_settle(struct battery *battery, const struct plan_rung *rung)
{
    PLAN_EACH (service, rung->services) {
        struct slot *slot = &battery->slots[service->index];
        if (slot->service.title && slot->launcher->news_s > 0)
            process_wait(&slot->service.process, slot->launcher->news_s);
    }
}

/* "HOST:PORT", with one name for loopback. NULL for what is no URL. */
static char *address_of(const struct battery *battery, const cJSON *deferred, int port)
{
    FAK_AUTO_JSON cJSON *url = deferred_resolve(deferred, battery->bindings);
    FAK_AUTO char *number = fak_format("%d", port);
    FAK_AUTO_TEXT struct fak_text text = {0};
    fak_text_put(&text, fak_or(cJSON_GetStringValue(url), ""));
    fak_text_replace(&text, "@PORT@", number);
    CURLU *parsed = curl_url();
    char *host = NULL, *named_port = NULL, *address = NULL;
    if (!curl_url_set(parsed, CURLUPART_URL, fak_text_string(&text), 0) &&
        !curl_url_get(parsed, CURLUPART_HOST, &host, 0) &&
        !curl_url_get(parsed, CURLUPART_PORT, &named_port, CURLU_DEFAULT_PORT)) {
        bool loopback =
            fak_equal(host, "127.0.0.1") || fak_equal(host, "0.0.0.0") || fak_equal(host, "[::1]");
        address = fak_format("%s:%s", loopback ? "localhost" : host, named_port);
    }
    curl_free(host);
    curl_free(named_port);
    curl_url_cleanup(parsed);
    return address;
}

/* A service does not start if its port or its "ready" URL is taken, so what answers there is it. */
bool services_own(const struct battery *battery, const struct plan_rung *rung,
                  const struct plan_arm *arm)
{
    const cJSON *url = fak_json_get(arm->stored, "url");
    FAK_AUTO char *address = address_of(battery, url, 0);
    PLAN_EACH (service, rung->services) {
        int port = battery->slots[service->index].port;
        FAK_AUTO char *ready = address_of(battery, fak_json_get(service->stored, "ready"), port);
        FAK_AUTO char *own = service->nodes ? NULL : fak_format("localhost:%d", port);
        if (service_is_mentioned(service->stored, url) || fak_equal(address, ready) ||
            fak_equal(address, own))
            return true;
    }
    return false;
}

static bool is_needed(const struct battery *battery, const struct plan_service *service,
                      int64_t repeat)
{
    PLAN_EACH (rung, battery->plan.rungs)
        if (rung->repeat == repeat && rung_uses_service(rung, service) &&
            battery_wants_services(battery, rung))
            return true;
    return false;
}

/* Both of these stop services in the reverse of the manifest's order. */
void services_release(struct battery *battery, const struct plan_rung *done)
{
    for (size_t i = battery->slot_count; i--;) {
        struct slot *slot = &battery->slots[i];
        if ((!slot->service.title && !slot->failure.reason) ||
            is_needed(battery, battery->plan.services[i], done->repeat))
            continue;
        slot->launcher->stop(&slot->service);
        failure_free(&slot->failure);
    }
}

void services_close(struct battery *battery)
{
    while (battery->slot_count) {
        struct slot *slot = &battery->slots[--battery->slot_count];
        slot->launcher->stop(&slot->service);
        fak_close_variable(&slot->port_holder);
        failure_free(&slot->failure);
    }
    free(FAK_TAKE(battery->slots));
    for (const struct launcher *const *launcher = launchers; *launcher; launcher++)
        if ((*launcher)->finish)
            (*launcher)->finish();
}
