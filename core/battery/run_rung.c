#include "core/base/console.h"
#include "core/base/interrupt.h"
#include "core/battery/battery.h"
#include "core/plan/deferred.h"
#include "core/process/step.h"
#include "core/report/report.h"
#include "fakrun/clock.h"
#include "fakrun/digest.h"

struct rung_run {
    struct battery *battery;
    const struct plan_rung *rung;
    const struct plugin *plugin;
    struct failure failure;
    enum status status; /* of a rung that did not start, where the failure does not tell it */
    cJSON *facts;       /* for the seal */
    cJSON *inputs;      /* file option: absolute path or paths */
    size_t units_noted; /* of the run step's own */
    bool without_services;
};

/* The arms as a worker opens them: with their keys, and with the models that were discovered. */
static cJSON *live_arms(const struct battery *battery, const struct plan_rung *rung)
{
    cJSON *arms = fak_json("{}");
    const cJSON *observed = fak_json_get(battery->record.run, "observed");
    PLAN_EACH (planned, battery->plan.arms) {
        if (planned->combination && !fak_equal(planned->combination, rung->combination))
            continue;
        cJSON *arm = deferred_resolve(planned->stored, battery->bindings);
        if (planned->behind)
            fak_json_set(arm, "fronts", fak_json("%s", planned->behind->name));
        const char *key_name = fak_json_text(arm, "api_key_env");
        const char *seen = fak_json_text(fak_json_get(observed, planned->id), "model");
        fak_json_set(arm, "managed", fak_json("%i", services_own(battery, rung, planned)));
        if (key_name)
            fak_json_set(arm, "api_key", fak_json("%s", getenv(key_name)));
        if (seen && !fak_json_get(arm, "model"))
            fak_json_set(arm, "model", fak_json("%s", seen));
        fak_json_set(arms, planned->name, arm);
    }
    return arms;
}

/* A step knows arms by their names, and the record by their ids. */
static cJSON *arm_events(const struct rung_run *run, const struct step *step, const char *kind)
{
    cJSON *events = fak_json_clone(step_all(step, kind));
    FAK_EACH (event, events) {
        const struct plan_arm *arm =
            plan_arm_named(&run->battery->plan, run->rung, fak_json_text(event, "id"));
        if (arm)
            fak_json_set((cJSON *)event, "id", fak_json("%s", arm->id));
    }
    return events;
}

/* Returns whether the step has finished another unit. */
static bool note_progress(struct rung_run *run, const struct step *step)
{
    size_t before = run->units_noted;
    cJSON *observations = fak_json_edit(run->facts, "arms");
    FAK_AUTO_JSON cJSON *opened = arm_events(run, step, "arm");
    FAK_AUTO_JSON cJSON *replies = arm_events(run, step, "reply");
    arm_observations_collect(observations, opened, replies);
    arm_observations_record(fak_json_edit(run->battery->record.run, "observed"), observations);
    for (const cJSON *unit = fak_json_at(step_all(step, "unit"), before); unit; unit = unit->next) {
        const char *name = fak_json_words(unit, "name");
        fak_json_push(fak_json_edit(run->facts, "units"), fak_json("%s", name));
        fak_json_set(fak_json_edit(run->facts, "unit_contents"), name,
                     fak_json_pick(unit, FAK_LIST("finished_at", "parts")));
        run->units_noted++;
    }
    return run->units_noted > before;
}

/* What a kill would leave: the units so far, under a seal that says that it is unfinished. */
static bool seal_so_far(struct rung_run *run, struct failure *failure)
{
    FAK_AUTO char *error = NULL;
    FAK_AUTO_JSON cJSON *facts = fak_json_clone(run->facts);
    fak_json_set(facts, "stopped", fak_json("{status: 'PENDING', reason: 'it did not finish'}"));
    return seal_write(&run->battery->record, run->rung, facts, false, &error) ||
           failure_set(failure, "%s", error);
}

static bool may_go_on(void *context, struct step *step)
{
    struct rung_run *run = context;
    if (note_progress(run, step) && !seal_so_far(run, &step->failure))
        return false;
    if (why_stop_measuring() && !step_all(step, "done"))
        return failure_set_pending(&step->failure, "%s", why_stop_measuring());
    return run->without_services || services_are_alive(run->battery, run->rung, &step->failure);
}

static bool measure(struct rung_run *run, char **error)
{
    struct battery *battery = run->battery;
    const char *id = run->rung->id;
    int64_t attempt = record_superseded(&battery->record, id) + 1;
    fak_json_set(run->facts, "measured", fak_json("true"));
    fak_json_set(run->facts, "attempts", fak_json("%lld", (long long)attempt));
    fak_json_set(run->facts, "inputs", inputs_hash(run->inputs, &run->failure));
    if (!units_keep(battery, run->rung, run->facts, error))
        return false;
    note_progress(run, &(struct step){0});
    if (!seal_so_far(run, &run->failure))
        return true;
    cJSON *job = battery_job(battery, run->rung);
    fak_json_set(job, "arms", live_arms(battery, run->rung));
    fak_json_set(job, "attempt", fak_json("%lld", (long long)attempt));
    fak_json_set(job, "without_services", fak_json("%i", run->without_services));
    fak_json_set(job, "kept_units", fak_json_clone(fak_json_get(run->facts, "units")));
    FAK_AUTO char *log = record_path(&battery->record, "%s/private/run.log", id);
    size_t count = 0;
    PLAN_EACH (rung, battery->plan.rungs)
        count++;
    FAK_AUTO char *place = fak_format(", rung %zu of %zu", run->rung->index + 1, count);
    console_begin("running %s%s", id, count > 1 ? place : "");
    AUTO_STEP struct step step = step_run(&(struct step_request){
        .name = "run",
        .plugin = run->plugin,
        .job = job,
        .timeout_s = run->rung->timeout_s,
        .log = log,
        .may_go_on = may_go_on,
        .context = run,
    });
    failure_copy(&run->failure, &step.failure);
    if (!run->failure.reason && !run->without_services) {
        services_settle(battery, run->rung);
        services_are_alive(battery, run->rung, &run->failure);
    }
    return true;
}

/* Why the last result of a rung that is not to run was set aside, or NULL if it had none. */
static const char *why_outdated(const struct rung_run *run)
{
    const char *why = NULL;
    FAK_EACH (entry, fak_json_get(run->battery->record.run, "superseded"))
        if (fak_equal(fak_json_text(entry, "rung"), run->rung->id))
            why = status_of(entry) == STATUS_PENDING ? NULL : fak_json_text(entry, "why");
    return battery_selects(run->battery, run->rung) ? NULL : why;
}

static bool may_start(struct rung_run *run)
{
    const struct rung_state *state = &run->battery->rungs[run->rung->index];
    if (why_outdated(run)) {
        run->status = STATUS_STALE;
        return failure_set(&run->failure, "%s; --resume runs it again", why_outdated(run));
    }
    if (state->held.reason)
        return failure_copy(&run->failure, &state->held);
    if (why_stop_measuring())
        return failure_set_pending(&run->failure, "the run was %s before it", why_stop_measuring());
    PLAN_EACH (need, run->rung->needs) {
        if (record_passed(&run->battery->record, need->id) ||
            fak_json_lists(run->rung->gathers, need->id))
            continue;
        run->status = STATUS_BLOCKED;
        return failure_set(&run->failure, "it needs \"%s\", which did not pass", need->id);
    }
    run->without_services = state->lacking && *run->rung->services;
    return run->without_services || (gateways_can_start(run->battery, run->rung, &run->failure) &&
                                     services_start(run->battery, run->rung, &run->failure));
}

/* The clock's date, but never before the run's start or a dependency's end: clocks get stepped. */
static cJSON *date_in_order(const struct rung_run *run)
{
    const struct record *record = &run->battery->record;
    struct fak_date now = fak_date_now();
    FAK_AUTO_JSON cJSON *dates = fak_json("[%s, %s]", fak_json_words(record->run, "started_at"),
                                          fak_json_words(run->facts, "started_at"));
    PLAN_EACH (need, run->rung->needs)
        fak_json_push_unique(dates,
                             fak_json_text(fak_json_get(record->seals, need->id), "finished_at"));
    const char *latest = now.text;
    FAK_EACH (date, dates)
        latest = strcmp(date->valuestring, latest) > 0 ? date->valuestring : latest;
    return fak_json("%s", latest);
}

static cJSON *plugin_facts(const struct plugin *plugin)
{
    struct fak_digest digest = {""};
    fak_digest_file(plugin->path, &digest, NULL);
    return fak_json("{name: %s, version?: %s, schema?: %p, sha256: %s, summary?: %s}", plugin->name,
                    fak_json_text(plugin->description, "version"),
                    fak_json_clone(fak_json_get(plugin->description, "schema")), digest.hex,
                    fak_json_text(plugin->description, "summary"));
}

static bool seal(struct rung_run *run, char **error)
{
    enum status otherwise = run->failure.pending ? STATUS_PENDING : STATUS_ERROR;
    const char *status = status_name(run->status ? run->status : otherwise);
    if (run->failure.reason)
        fak_json_set(run->facts, "stopped",
                     fak_json("{status: %s, reason: %s}", status, run->failure.reason));
    int64_t attempts =
        record_superseded(&run->battery->record, run->rung->id) + seal_is_an_attempt(run->facts);
    fak_json_set(run->facts, "attempts", fak_json("%lld", (long long)attempts));
    fak_json_set(run->facts, "finished_at", date_in_order(run));
    return seal_write(&run->battery->record, run->rung, run->facts, true, error);
}

static bool conclude(struct rung_run *run, char **error)
{
    struct record *record = &run->battery->record;
    AUTO_ASSESSMENT struct assessment found =
        assess(record, run->rung, run->plugin, record->folder, run->inputs);
    failure_copy(&run->failure, &found.failure);
    /* An interrupted verify would finish offline and then disagree, so the seal says it stopped. */
    run->failure.pending |= found.failure.pending;
    return (!found.failure.pending || seal(run, error)) &&
           record_write_result(record, run->rung->id, found.result, error);
}

bool battery_run_rung(struct battery *battery, const struct plan_rung *rung, char **error)
{
    const struct plugin *plugin = battery_plugin(battery, rung);
    FAK_AUTO_JSON cJSON *facts =
        fak_json("{plugin: %p, measured: false, attempts: 0, hardware: %p, started_at: null, "
                 "finished_at: null, inputs: {}, arms: {}, units: [], unit_contents: {}}",
                 plugin_facts(plugin),
                 fak_json_pick(fak_json_get(battery->record.run, "hardware"),
                               FAK_LIST("cpu", "cores", "architecture")));
    if (!rung->combination && plan_first_combination(&battery->plan))
        fak_json_set(facts, "saw_combination",
                     fak_json("%s", plan_first_combination(&battery->plan)));
    services_bind(battery, rung);
    FAK_AUTO_JSON cJSON *inputs = battery_inputs(battery, rung);
    struct rung_run run = {
        .battery = battery, .rung = rung, .plugin = plugin, .facts = facts, .inputs = inputs};
    fak_json_set(facts, "started_at", date_in_order(&run));
    int64_t start_ns = fak_now_ns();
    bool written =
        (!may_start(&run) || measure(&run, error)) && seal(&run, error) && conclude(&run, error);
    console_end();
    const cJSON *result = fak_json_get(battery->record.results, rung->id);
    FAK_AUTO char *reason =
        with_full_paths(fak_json_words(result, "reason"), battery->record.folder, rung->id);
    if (written)
        console_say("%s: %s (%.1f s)%s%s", rung->id, fak_json_text(result, "status"),
                    fak_seconds(fak_now_ns() - start_ns), *reason ? ": " : "", reason);
    console_quote(run.failure.pending ? NULL : run.failure.log_tail);
    failure_free(&run.failure);
    return written;
}
