#include "core/base/console.h"
#include "core/battery/battery.h"
#include "core/launch/slurm/slurm.h"
#include "core/plan/deferred.h"
#include "core/process/port.h"
#include "fakrun/file.h"

#define RANK_NEWS_S 3

struct slot {
    const cJSON *keys; /* NULL ends the array */
    int port, port_holder;
    struct service service;
    struct failure failure; /* it is not tried again */
};

void services_open(struct battery *battery)
{
    const cJSON *services = fak_json_get(battery->manifest->pins, "services");
    struct slot *slot = battery->slots = fak_alloc(fak_json_size(services) + 1, sizeof *slot);
    FAK_EACH (keys, services) {
        *slot = (struct slot){keys, (int)fak_json_integer(keys, "port", 0), -1, {0}, {0}};
        if (!slot->port && battery->manifest->purpose == RUNNING)
            slot->port_holder = port_reserve(&slot->port);
        FAK_AUTO char *name = fak_format("%s.port", keys->string);
        FAK_AUTO char *port = fak_format("%d", slot->port);
        if (slot->port)
            fak_json_set(battery->bindings, name, fak_json("%s", port));
        if (fak_json_get(keys, "nodes") && !battery->nodes)
            battery->nodes = battery->manifest->purpose == RUNNING ? slurm_nodes() : fak_json("[]");
        slurm_bind_hosts(battery->bindings, keys, battery->nodes);
        slot++;
    }
}

static struct slot *slot_of(const struct battery *battery, const char *id)
{
    struct slot *slot = battery->slots;
    while (!fak_equal(slot->keys->string, id))
        slot++;
    return slot;
}

static void start(struct battery *battery, struct slot *slot)
{
    const char *id = slot->keys->string;
    FAK_AUTO_JSON cJSON *keys = deferred_resolve(slot->keys, battery->bindings);
    FAK_AUTO char *title = fak_format("service \"%s\"", id);
    FAK_AUTO char *log = fak_format("private/%s.log", id);
    FAK_AUTO char *port = fak_format("%s.port", id);
    console_begin("starting %s", title);
    fak_close_variable(&slot->port_holder);
    struct service_request request = {
        .title = title,
        .keys = keys,
        .port = slot->port,
        .awaits_port =
            fak_json_get(keys, "port") || deferred_mentions(battery->manifest->pins, port),
        .folder = battery->manifest->folder,
        .run_folder = battery->record.folder,
        .log = log,
    };
    if (!(fak_json_get(keys, "nodes")
              ? ranks_start(&slot->service, &request, battery->nodes, &slot->failure)
              : service_start(&slot->service, &request, &slot->failure)))
        service_stop(&slot->service);
    console_end();
}

static bool is_alive(struct slot *slot, struct failure *failure)
{
    if (slot->service.title && !service_is_alive(&slot->service, &slot->failure))
        service_stop(&slot->service);
    if (!slot->failure.reason)
        return true;
    failure_copy(failure, &slot->failure);
    free(FAK_TAKE(slot->failure.log_tail)); /* shown once is enough */
    return false;
}

bool services_start(struct battery *battery, const cJSON *rung, struct failure *failure)
{
    FAK_EACH (id, fak_json_get(rung, "services")) {
        struct slot *slot = slot_of(battery, id->valuestring);
        if (!slot->service.title && !slot->failure.reason)
            start(battery, slot);
        if (!is_alive(slot, failure))
            return false;
    }
    return true;
}

bool services_are_alive(struct battery *battery, const cJSON *rung, struct failure *failure)
{
    FAK_EACH (id, fak_json_get(rung, "services"))
        if (!is_alive(slot_of(battery, id->valuestring), failure))
            return false;
    return true;
}

void services_settle(struct battery *battery, const cJSON *rung)
{
    FAK_EACH (id, fak_json_get(rung, "services")) {
        struct slot *slot = slot_of(battery, id->valuestring);
        if (slot->service.title && fak_json_get(slot->keys, "nodes"))
            process_wait(&slot->service.process, RANK_NEWS_S);
    }
}

static bool is_needed(const struct battery *battery, const struct slot *slot, const cJSON *next)
{
    for (; next; next = next->next)
        if (fak_json_lists(fak_json_get(next, "services"), slot->keys->string) &&
            battery_wants_services(battery, next))
            return true;
    return false;
}

void services_release(struct battery *battery, const cJSON *next)
{
    size_t count = fak_json_size(fak_json_get(battery->manifest->pins, "services"));
    for (struct slot *slot = battery->slots + count; slot-- > battery->slots;)
        if (!is_needed(battery, slot, next))
            service_stop(&slot->service);
}

void services_close(struct battery *battery)
{
    services_release(battery, NULL);
    for (struct slot *slot = battery->slots; slot->keys; slot++) {
        fak_close_variable(&slot->port_holder);
        failure_free(&slot->failure);
    }
    free(FAK_TAKE(battery->slots));
    cJSON_Delete(FAK_TAKE(battery->nodes));
}
