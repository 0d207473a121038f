#include "core/plan/plan.h"

struct reader {
    struct plan *plan;
    const cJSON *table, *entry; /* where it is reading; NULL at the top */
    char *fault;
    char *text; /* of the whole plan */
};

static void *allocate(struct plan *plan, size_t count, size_t size)
{
    return *FAK_PUSH(plan->memory, plan->memory_count) = fak_alloc(count + 1, size);
}

/* A rung that is not to run may rest on a variable without a value, which stays as ${name}. */
static void note_fault(struct reader *reader, const char *key, const cJSON *value)
{
    if (reader->fault || strstr(fak_or(cJSON_GetStringValue(value), ""), "${"))
        return;
    reader->fault = reader->entry ? fak_format("pins.%s.%s.%s", reader->table->string,
                                               reader->entry->string, key)
                                  : fak_format("pins.%s", key);
}

static const cJSON *required(struct reader *reader, const char *key,
                             cJSON_bool (*has_type)(const cJSON *))
{
    const cJSON *value = fak_json_get(reader->entry ? reader->entry : reader->plan->stored, key);
    if (has_type(value))
        return value;
    note_fault(reader, key, value);
    return NULL;
}

static const cJSON *optional(struct reader *reader, const char *key,
                             cJSON_bool (*has_type)(const cJSON *))
{
    return fak_json_get(reader->entry, key) ? required(reader, key, has_type) : NULL;
}

static const char *optional_text(struct reader *reader, const char *key)
{
    return cJSON_GetStringValue(optional(reader, key, cJSON_IsString));
}

static double number_in(const cJSON *value)
{
    return value ? value->valuedouble : 0;
}

const struct plan_rung *plan_rung(const struct plan *plan, const char *id)
{
    PLAN_EACH (rung, plan->rungs)
        if (fak_equal(rung->id, id))
            return rung;
    return NULL;
}

const struct plan_arm *plan_arm(const struct plan *plan, const char *id)
{
    PLAN_EACH (arm, plan->arms)
        if (fak_equal(arm->id, id))
            return arm;
    return NULL;
}

const struct plan_arm *plan_arm_named(const struct plan *plan, const struct plan_rung *rung,
                                      const char *name)
{
    const struct plan_arm *found = NULL;
    PLAN_EACH (arm, plan->arms)
        if (fak_equal(arm->name, name) &&
            (!found || fak_equal(arm->combination, rung->combination)))
            found = arm;
    return found;
}

static const struct plan_service *plan_service(const struct plan *plan, const char *id)
{
    PLAN_EACH (service, plan->services)
        if (fak_equal(service->id, id))
            return service;
    return NULL;
}

/* Fills `list` with what `find` gives for each id under `key`. An unknown id is that key's fault.
 */
#define LINK(reader, list, find, key)                                                              \
    do {                                                                                           \
        const cJSON *all = required(reader, key, cJSON_IsArray);                                   \
        __typeof__(list) end = (list) =                                                            \
            allocate((reader)->plan, fak_json_size(all), sizeof(void *));                          \
        FAK_EACH (id, all) {                                                                       \
            if ((*end = find((reader)->plan, id->valuestring)))                                    \
                end++;                                                                             \
            else                                                                                   \
                note_fault(reader, key, id);                                                       \
        }                                                                                          \
    } while (0)

static void read_service(struct reader *reader, struct plan_service *service)
{
    FAK_AUTO char *port = fak_format("${%s.port}", service->name);
    service->port = (int)fak_json_integer(service->stored, "port", 0);
    service->uses_port = optional(reader, "port", cJSON_IsNumber) || strstr(reader->text, port);
    service->nodes = fak_json_integer(service->stored, "nodes", 0);
    service->startup_s = number_in(optional(reader, "startup_s", cJSON_IsNumber));
    service->combination = optional_text(reader, "combination");
    FAK_EACH (need, optional(reader, "needs", cJSON_IsArray))
        PLAN_EACH (rung, service->awaits_a_rung ? NULL : reader->plan->rungs)
            service->awaits_a_rung |= fak_equal(rung->name, need->valuestring);
}

static void read_arm(struct reader *reader, struct plan_arm *arm)
{
    const cJSON *fronts = optional(reader, "fronts", cJSON_IsString),
                *alone = optional(reader, "starts_alone", cJSON_IsBool);
    const struct plan_arm *behind = plan_arm(reader->plan, cJSON_GetStringValue(fronts));
    if (behind && !arms_reach((const struct plan_arm *[]){behind, NULL}, arm->name))
        arm->behind = behind;
    else if (fronts)
        note_fault(reader, "fronts", fronts);
    arm->combination = optional_text(reader, "combination");
    arm->replies_as = optional_text(reader, "replies_as");
    arm->has_command = optional(reader, "command", cJSON_IsArray) != NULL;
    arm->has_needs = fak_json_first(optional(reader, "needs", cJSON_IsArray)) != NULL;
    arm->starts_alone = !alone ? ALONE_UNSTATED : cJSON_IsTrue(alone) ? ALONE_YES : ALONE_NO;
}

static void read_instance(struct reader *reader, struct plan_rung *rung)
{
    struct plan *plan = reader->plan;
    const cJSON *identity = optional(reader, "identity", cJSON_IsObject);
    rung->name = entry_name(rung->stored);
    rung->combination = optional_text(reader, "combination");
    rung->repeat = fak_json_integer(rung->stored, "repeat", 0);
    rung->matrix = optional(reader, "matrix", cJSON_IsObject);
    rung->identity = identity ? identity : plan->identity;
    rung->pooled_id = rung->repeat && rung->combination
                          ? (*FAK_PUSH(plan->memory, plan->memory_count) =
                                 fak_format("%s--%s", rung->name, rung->combination))
                      : rung->repeat ? rung->name
                                     : rung->id;
    plan->has_instances |= rung->combination || rung->repeat;
}

/* The rungs after this one are not listed yet, so it can't need one of them. */
static void read_rung(struct reader *reader, struct plan_rung *rung)
{
    rung->plugin = fak_or(cJSON_GetStringValue(required(reader, "plugin", cJSON_IsString)), "");
    rung->required = cJSON_IsTrue(required(reader, "required", cJSON_IsBool));
    rung->timeout_s = number_in(required(reader, "timeout_s", cJSON_IsNumber));
    rung->options = required(reader, "options", cJSON_IsObject);
    rung->pending = optional_text(reader, "pending");
    rung->gathers = optional(reader, "gathers", cJSON_IsArray);
    LINK(reader, rung->needs, plan_rung, "needs");
    LINK(reader, rung->services, plan_service, "services");
    LINK(reader, rung->arms, plan_arm, "arms");
    read_instance(reader, rung);

    const cJSON *pins = optional(reader, "pins", cJSON_IsObject);
    rung->will_fail = fak_json_text(pins, "will_fail");
    rung->metrics_required = fak_json_get(pins, "metrics_required");
    rung->checks_arms = fak_json_get(pins, "checks_arms");
    rung->allowed_arms = fak_json_get(pins, "arms");
}

/* Services need rungs and rungs need services, so these are listed first and read last. */
static struct plan_service *list_services(struct plan *plan, const cJSON *table)
{
    struct plan_service *services = allocate(plan, fak_json_size(table), sizeof *services);
    plan->services = allocate(plan, fak_json_size(table), sizeof(void *));
    size_t i = 0;
    FAK_EACH (entry, table) {
        services[i] = (struct plan_service){
            .id = entry->string, .name = entry_name(entry), .index = i, .stored = entry};
        plan->services[i] = &services[i];
        i++;
    }
    return services;
}

static void read_arms(struct reader *reader, const cJSON *table)
{
    struct plan *plan = reader->plan;
    struct plan_arm *arms = allocate(plan, fak_json_size(table), sizeof *arms);
    plan->arms = allocate(plan, fak_json_size(table), sizeof(void *));
    size_t i = 0;
    FAK_EACH (entry, table) {
        arms[i] = (struct plan_arm){
            .id = entry->string, .name = entry_name(entry), .index = i, .stored = entry};
        plan->arms[i] = &arms[i];
        i++;
    }
    reader->table = table;
    for (; (reader->entry = arms->stored); arms++)
        read_arm(reader, arms);
}

static void read_rungs(struct reader *reader, const cJSON *table)
{
    struct plan *plan = reader->plan;
    struct plan_rung *rungs = allocate(plan, fak_json_size(table), sizeof *rungs);
    plan->rungs = allocate(plan, fak_json_size(table), sizeof(void *));
    reader->table = table;
    size_t i = 0;
    FAK_EACH (entry, table) {
        rungs[i] = (struct plan_rung){.id = entry->string, .index = i, .stored = entry};
        reader->entry = entry;
        read_rung(reader, &rungs[i]);
        plan->rungs[i] = &rungs[i];
        i++;
    }
}

bool plan_read(struct plan *plan, const cJSON *pins, char **field)
{
    *plan = (struct plan){.stored = pins, .repeats = fak_json_integer(pins, "repeats", 1)};
    FAK_AUTO char *text = fak_json_compact(pins);
    struct reader reader = {.plan = plan, .text = text};
    const cJSON *rungs = required(&reader, "rungs", cJSON_IsObject),
                *services = required(&reader, "services", cJSON_IsObject),
                *arms = required(&reader, "arms", cJSON_IsObject);
    plan->name = cJSON_GetStringValue(required(&reader, "name", cJSON_IsString));
    plan->identity = required(&reader, "identity", cJSON_IsObject);
    plan->left_out_arms = required(&reader, "left_out_arms", cJSON_IsObject);
    struct plan_service *service = list_services(plan, services);
    read_arms(&reader, arms);
    read_rungs(&reader, rungs);
    reader.table = services;
    for (; (reader.entry = service->stored); service++)
        read_service(&reader, service);
    FAK_AUTO char *fault = reader.fault;
    if (field)
        *field = fak_copy(fault);
    return !fault;
}

void plan_free(struct plan *plan)
{
    for (size_t i = 0; i < plan->memory_count; i++)
        free(plan->memory[i]);
    free(plan->memory);
    *plan = (struct plan){0};
}

bool arms_reach(const struct plan_arm *const *arms, const char *name)
{
    PLAN_EACH (first, arms)
        for (const struct plan_arm *arm = first; arm; arm = arm->behind)
            if (fak_equal(arm->name, name))
                return true;
    return false;
}

bool rungs_go_together(const struct plan_rung *a, const struct plan_rung *b)
{
    return (!a->repeat || !b->repeat || a->repeat == b->repeat) &&
           (!a->combination || !b->combination || fak_equal(a->combination, b->combination));
}

bool rung_uses_service(const struct plan_rung *rung, const struct plan_service *service)
{
    PLAN_EACH (used, rung->services)
        if (used == service)
            return true;
    return false;
}
