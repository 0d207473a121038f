#include "core/base/console.h"
#include "core/base/interrupt.h"
#include "core/battery/battery.h"
#include "core/plan/deferred.h"
#include "core/process/step.h"
#include "fakrun/clock.h"
#include "fakrun/digest.h"

struct climb {
    struct battery *battery;
    const cJSON *rung;
    const struct plugin *plugin;
    struct failure failure;
    const char *status; /* of a rung that did not start, where the failure does not tell it */
    cJSON *facts;       /* for the seal */
    cJSON *inputs;      /* file option: absolute path or paths */
    size_t units_noted; /* of the run step's own */
    bool without_services;
};

static bool is_managed(const cJSON *pins, const char *arm)
{
    const cJSON *url = fak_json_get(fak_json_get(fak_json_get(pins, "arms"), arm), "url");
    FAK_EACH (service, fak_json_get(pins, "services"))
        if (service_is_mentioned(service, url))
            return true;
    return false;
}

/* The arms as a worker opens them: with their keys, and with the models that were discovered. */
static cJSON *live_arms(const struct battery *battery)
{
    cJSON *arms =
        deferred_resolve(fak_json_get(battery->manifest->pins, "arms"), battery->bindings);
    const cJSON *observed = fak_json_get(battery->record.run, "observed");
    for (cJSON *arm = arms->child; arm; arm = arm->next) {
        const char *key_name = fak_json_text(arm, "api_key_env");
        const char *seen = fak_json_text(fak_json_get(observed, arm->string), "model");
        fak_json_set(arm, "managed",
                     fak_json("%i", is_managed(battery->manifest->pins, arm->string)));
        if (key_name)
            fak_json_set(arm, "api_key", fak_json("%s", getenv(key_name)));
        if (seen && !fak_json_get(arm, "model"))
            fak_json_set(arm, "model", fak_json("%s", seen));
    }
    return arms;
}

/* Returns whether the step has finished another unit. */
static bool note_progress(struct climb *climb, const struct step *step)
{
    size_t before = climb->units_noted;
    cJSON *meetings = fak_json_edit(climb->facts, "arms");
    meetings_collect(meetings, step_all(step, "arm"), step_all(step, "reply"));
    meetings_observe(fak_json_edit(climb->battery->record.run, "observed"), meetings);
    for (const cJSON *unit = fak_json_at(step_all(step, "unit"), before); unit; unit = unit->next) {
        const char *name = fak_json_words(unit, "name");
        fak_json_push(fak_json_edit(climb->facts, "units"), fak_json("%s", name));
        fak_json_set(fak_json_edit(climb->facts, "unit_contents"), name,
                     fak_json_pick(unit, FAK_LIST("finished_at", "parts")));
        climb->units_noted++;
    }
    return climb->units_noted > before;
}

/* What a kill would leave: the units so far, under a seal that says that it is unfinished. */
static bool seal_so_far(struct climb *climb, struct failure *failure)
{
    FAK_AUTO char *error = NULL;
    FAK_AUTO_JSON cJSON *facts = fak_json_clone(climb->facts);
    fak_json_set(facts, "stopped", fak_json("{status: 'PENDING', reason: 'it did not finish'}"));
    return seal_write(&climb->battery->record, climb->rung, facts, false, &error) ||
           failure_set(failure, "%s", error);
}

static bool may_go_on(void *context, struct step *step)
{
    struct climb *climb = context;
    if (note_progress(climb, step) && !seal_so_far(climb, &step->failure))
        return false;
    if (why_stop_measuring() && !step_all(step, "done"))
        return failure_set_pending(&step->failure, "%s", why_stop_measuring());
    return climb->without_services ||
           services_are_alive(climb->battery, climb->rung, &step->failure);
}

static bool measure(struct climb *climb, char **error)
{
    struct battery *battery = climb->battery;
    const char *id = climb->rung->string;
    int64_t attempt = record_superseded(&battery->record, id) + 1;
    fak_json_set(climb->facts, "measured", fak_json("true"));
    fak_json_set(climb->facts, "attempts", fak_json("%lld", (long long)attempt));
    fak_json_set(climb->facts, "inputs", inputs_hash(climb->inputs, &climb->failure));
    if (!units_carry(battery, climb->rung, climb->facts, error))
        return false;
    note_progress(climb, &(struct step){0});
    if (!seal_so_far(climb, &climb->failure))
        return true;
    cJSON *job = battery_job(battery, climb->rung);
    fak_json_set(job, "arms", live_arms(battery));
    fak_json_set(job, "attempt", fak_json("%lld", (long long)attempt));
    fak_json_set(job, "without_services", fak_json("%i", climb->without_services));
    fak_json_set(job, "carried", fak_json_clone(fak_json_get(climb->facts, "units")));
    FAK_AUTO char *log = record_path(&battery->record, "%s/private/run.log", id);
    console_begin("running %s", id);
    AUTO_STEP struct step step = step_run(&(struct step_request){
        .name = "run",
        .plugin = climb->plugin,
        .job = job,
        .timeout_s = fak_json_number(climb->rung, "timeout_s", 0),
        .log = log,
        .may_go_on = may_go_on,
        .context = climb,
    });
    failure_copy(&climb->failure, &step.failure);
    if (!climb->failure.reason && !climb->without_services) {
        services_settle(battery, climb->rung);
        services_are_alive(battery, climb->rung, &climb->failure);
    }
    return true;
}

/* Why the last result of a rung that is not to run was set aside, or NULL if it had none. */
static const char *why_outdated(const struct climb *climb)
{
    const char *why = NULL;
    FAK_EACH (entry, fak_json_get(climb->battery->record.run, "superseded"))
        if (fak_equal(fak_json_text(entry, "rung"), climb->rung->string))
            why = fak_equal(fak_json_text(entry, "status"), "PENDING")
                      ? NULL
                      : fak_json_text(entry, "why");
    return battery_selects(climb->battery, climb->rung) ? NULL : why;
}

static bool may_start(struct climb *climb)
{
    const cJSON *held = fak_json_get(climb->battery->held, climb->rung->string);
    if (why_outdated(climb)) {
        climb->status = "STALE";
        return failure_set(&climb->failure, "%s; --resume runs it again", why_outdated(climb));
    }
    if (held)
        return failure_copy(&climb->failure,
                            &(struct failure){(char *)fak_json_text(held, "reason"),
                                              (char *)fak_json_text(held, "log_tail"),
                                              fak_json_true(held, "pending")});
    if (why_stop_measuring())
        return failure_set_pending(&climb->failure, "the run was %s before it",
                                   why_stop_measuring());
    FAK_EACH (need, fak_json_get(climb->rung, "needs")) {
        if (record_passed(&climb->battery->record, need->valuestring))
            continue;
        climb->status = "BLOCKED";
        return failure_set(&climb->failure, "it needs \"%s\", which did not pass",
                           need->valuestring);
    }
    climb->without_services = fak_json_get(climb->battery->lacking, climb->rung->string) &&
                              fak_json_first(fak_json_get(climb->rung, "services"));
    return climb->without_services ||
           (gateways_can_start(climb->battery, climb->rung, &climb->failure) &&
            services_start(climb->battery, climb->rung, &climb->failure));
}

/* The clock's date, but never before the run's start or a dependency's end: clocks get stepped. */
static cJSON *date_in_order(const struct climb *climb)
{
    const struct record *record = &climb->battery->record;
    struct fak_date now = fak_date_now();
    FAK_AUTO_JSON cJSON *dates = fak_json("[%s, %s]", fak_json_words(record->run, "started_at"),
                                          fak_json_words(climb->facts, "started_at"));
    FAK_EACH (need, fak_json_get(climb->rung, "needs"))
        fak_json_push_unique(
            dates, fak_json_text(fak_json_get(record->seals, need->valuestring), "finished_at"));
    const char *latest = now.text;
    FAK_EACH (date, dates)
        latest = strcmp(date->valuestring, latest) > 0 ? date->valuestring : latest;
    return fak_json("%s", latest);
}

static cJSON *plugin_facts(const struct plugin *plugin)
{
    struct fak_digest digest = {""};
    fak_digest_file(plugin->path, &digest, NULL);
    return fak_json("{name: %s, version?: %s, schema?: %p, sha256: %s}", plugin->name,
                    fak_json_text(plugin->description, "version"),
                    fak_json_clone(fak_json_get(plugin->description, "schema")), digest.hex);
}

static bool seal(struct climb *climb, char **error)
{
    const char *status = fak_or(climb->status, climb->failure.pending ? "PENDING" : "ERROR");
    if (climb->failure.reason)
        fak_json_set(climb->facts, "stopped",
                     fak_json("{status: %s, reason: %s}", status, climb->failure.reason));
    int64_t attempts = record_superseded(&climb->battery->record, climb->rung->string) +
                       seal_is_an_attempt(climb->facts);
    fak_json_set(climb->facts, "attempts", fak_json("%lld", (long long)attempts));
    fak_json_set(climb->facts, "finished_at", date_in_order(climb));
    return seal_write(&climb->battery->record, climb->rung, climb->facts, true, error);
}

static bool conclude(struct climb *climb, char **error)
{
    struct record *record = &climb->battery->record;
    AUTO_ASSESSMENT struct assessment found =
        assess(record, climb->rung, climb->plugin, climb->inputs);
    failure_copy(&climb->failure, &found.failure);
    /* An interrupted verify would finish offline and then disagree, so the seal says it stopped. */
    climb->failure.pending |= found.failure.pending;
    return (!found.failure.pending || seal(climb, error)) &&
           record_write_result(record, climb->rung->string, found.result, error);
}

bool battery_climb(struct battery *battery, const cJSON *rung, char **error)
{
    const struct plugin *plugin = manifest_plugin(battery->manifest, rung);
    FAK_AUTO_JSON cJSON *facts =
        fak_json("{plugin: %p, measured: false, attempts: 0, hardware: %p, started_at: null, "
                 "finished_at: null, "
                 "inputs: {}, arms: {}, units: [], unit_contents: {}}",
                 plugin_facts(plugin),
                 fak_json_pick(fak_json_get(battery->record.run, "hardware"),
                               FAK_LIST("cpu", "cores", "architecture")));
    FAK_AUTO_JSON cJSON *inputs = manifest_inputs(battery->manifest, rung, battery->bindings);
    struct climb climb = {
        .battery = battery, .rung = rung, .plugin = plugin, .facts = facts, .inputs = inputs};
    fak_json_set(facts, "started_at", date_in_order(&climb));
    int64_t start_ns = fak_now_ns();
    bool written = (!may_start(&climb) || measure(&climb, error)) && seal(&climb, error) &&
                   conclude(&climb, error);
    console_end();
    const cJSON *result = fak_json_get(battery->record.results, rung->string);
    const char *reason = fak_json_text(result, "reason");
    if (written)
        console_say("%s: %s (%.1f s)%s%s", rung->string, fak_json_text(result, "status"),
                    fak_seconds(fak_now_ns() - start_ns), reason ? ": " : "", fak_or(reason, ""));
    console_quote(climb.failure.pending ? NULL : climb.failure.log_tail);
    failure_free(&climb.failure);
    return written;
}
