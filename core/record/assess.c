#include <unistd.h>

#include "core/options/keys.h"
#include "core/plan/deferred.h"
#include "core/process/step.h"
#include "core/record/record.h"

struct subject {
    const struct record *record;
    const struct plan_rung *rung;
    const cJSON *seal;
    const struct plugin *plugin;
    bool simulated;
    const char *gathered; /* see fak_sealed */
};

void assessment_free(struct assessment *assessment)
{
    cJSON_Delete(assessment->result);
    cJSON_Delete(assessment->emitted);
    failure_free(&assessment->failure);
    free(assessment->withheld);
    cJSON_Delete(assessment->findings);
}

static struct subject subject_of(const struct record *record, const struct plan_rung *rung,
                                 const struct plugin *plugin)
{
    const cJSON *seal = fak_json_get(record->seals, rung->id);
    return (struct subject){record, rung, seal, plugin,
                            arm_observations_simulated(fak_json_get(seal, "arms"))};
}

static cJSON *bare_result(const struct subject *subject, enum status status, const char *reason,
                          const char *evidence)
{
    const struct record *record = subject->record;
    return fak_json("{format: %d, rung: %s, plugin: %s, status: %s, reason?: %s, evidence: %s, "
                    "run_id: %s, attempts: %g, identity: %p, matrix?: %p, repeat?: %p, checks: [], "
                    "metrics: [], notes: [], files: []}",
                    RUN_FORMAT, subject->rung->id, subject->rung->plugin, status_name(status),
                    reason, subject->simulated ? "simulated" : evidence,
                    fak_json_text(record->run, "run_id"),
                    fak_json_number(subject->seal, "attempts", 0),
                    fak_json_clone(subject->rung->identity), fak_json_clone(subject->rung->matrix),
                    fak_json_clone(fak_json_get(subject->rung->stored, "repeat")));
}

/* The seals that a step may read and their folders, by the names that it knows them by. */
static void add_seals(cJSON *job, const struct record *record, const struct plan_rung *rung)
{
    cJSON *seals = fak_json_pick(record->seals, FAK_LIST(rung->id)), *folders = fak_json("{}");
    PLAN_EACH (need, rung->needs) {
        const char *name = fak_json_lists(rung->gathers, need->id) ? need->id : need->name;
        fak_json_set(seals, name, fak_json_clone(fak_json_get(record->seals, need->id)));
        fak_json_set(folders, name, fak_json("%s", need->id));
    }
    fak_json_set(job, "seals", seals);
    fak_json_set(job, "folders", folders);
}

static char *gathered_by(const struct record *record, const struct plan_rung *rung)
{
    FAK_AUTO_JSON cJSON *gathered = fak_json("[]");
    PLAN_EACH (need, rung->needs) {
        if (need->repeat > 1 || !fak_json_lists(rung->gathers, need->id))
            continue;
        cJSON *item = result_pooled(record, need);
        FAK_AUTO_JSON cJSON *scope = scope_of(record->plan.stored, need->stored);
        fak_json_set(item, "scope", deferred_resolve(scope, NULL));
        fak_json_set(
            item, "hardware",
            fak_json_clone(fak_json_get(fak_json_get(record->seals, need->id), "hardware")));
        fak_json_push(gathered, item);
    }
    return fak_json_compact(gathered);
}

static struct step take_step(const struct subject *subject, const char *name, cJSON *extra)
{
    const struct record *record = subject->record;
    FAK_AUTO_JSON cJSON *pins =
        plan_view_of(&record->plan, subject->rung, fak_json_text(subject->seal, "saw_combination"));
    /* An option that the plugin gained after the run has its preset. */
    cJSON *options = keys_presets(subject->plugin->options);
    FAK_AUTO_JSON cJSON *sealed = deferred_resolve(fak_json_get(subject->seal, "options"), NULL);
    fak_json_merge(options, sealed);
    cJSON *job = fak_json("{rung: %s, run_id: %s, run_folder: %s, options: %p, pins: %p, "
                          "gathered: %s, simulated: %i, public: %i}",
                          subject->rung->id, fak_json_text(record->run, "run_id"), record->folder,
                          options, deferred_resolve(pins, NULL), subject->gathered,
                          subject->simulated, record_is_public(record));
    add_seals(job, record, subject->rung);
    fak_json_merge(job, extra);
    cJSON_Delete(extra);
    return step_run(&(struct step_request){
        .name = name,
        .plugin = subject->plugin,
        .job = job,
        .timeout_s = step_allowance_s(subject->rung),
    });
}

static const cJSON *first_failed(const cJSON *checks)
{
    FAK_EACH (check, checks)
        if (!fak_json_true(check, "ok"))
            return check;
    return NULL;
}

static cJSON *classed(const struct subject *subject, const cJSON *reported)
{
    cJSON *copy = fak_json_clone(reported);
    if (subject->simulated && fak_equal(fak_json_text(copy, "evidence"), "live"))
        fak_json_set(copy, "evidence", fak_json("'simulated'"));
    return copy;
}

/* The events are charts, each followed by its points. One without a point is left out. */
static cJSON *charts_of(const struct subject *subject, const cJSON *events)
{
    FAK_AUTO_JSON cJSON *charts = fak_json("[]");
    cJSON *latest = NULL;
    FAK_EACH (event, events) {
        if (!fak_json_get(event, "points"))
            fak_json_push(fak_json_edit(latest, "points"), fak_json_clone(event));
        else if (event->next && !fak_json_get(event->next, "points"))
            fak_json_push(charts, latest = classed(subject, event));
    }
    return latest ? FAK_TAKE(charts) : NULL;
}

/* The events are tables, each followed by its rows. */
static cJSON *tables_of(const cJSON *events)
{
    FAK_AUTO_JSON cJSON *tables = fak_json("[]");
    cJSON *latest = NULL;
    FAK_EACH (event, events) {
        if (cJSON_IsArray(event))
            fak_json_push(fak_json_edit(latest, "rows"), fak_json_clone(event));
        else
            fak_json_push(tables, latest = fak_json_clone(event));
    }
    return latest ? FAK_TAKE(tables) : NULL;
}

static cJSON *presentation_of(const struct step *verify)
{
    FAK_AUTO_JSON cJSON *presentation = fak_json(
        "{tables?: %p, findings?: %p, settings?: %p, slo?: %p}",
        fak_json_clone(step_all(verify, "metric_table")),
        fak_json_clone(step_all(verify, "finding")), fak_json_clone(step_all(verify, "setting")),
        fak_json_clone(step_last(verify, "slo")));
    return presentation->child ? FAK_TAKE(presentation) : NULL;
}

/* Caveats are notes too, and the first ones, so that every report shows them beside the figures. */
static void add_findings(cJSON *result, const struct subject *subject, const struct step *verify)
{
    FAK_AUTO_JSON cJSON *caveats = arm_caveats_inherited(subject->record, subject->rung);
    FAK_EACH (caveat, step_all(verify, "caveat"))
        fak_json_push(caveats, fak_json_clone(caveat));
    FAK_EACH (caveat, caveats)
        fak_json_push_unique(fak_json_edit(result, "notes"), fak_json_text(caveat, "text"));
    FAK_EACH (note, step_all(verify, "note"))
        fak_json_push(fak_json_edit(result, "notes"), fak_json_clone(note));
    FAK_EACH (metric, step_all(verify, "metric"))
        fak_json_push(fak_json_edit(result, "metrics"), classed(subject, metric));
    FAK_AUTO_JSON cJSON *extras = fak_json(
        "{caveats?: %p, waivers?: %p, charts?: %p, tables?: %p, presentation?: %p}",
        caveats->child ? FAK_TAKE(caveats) : NULL, fak_json_clone(step_all(verify, "waiver")),
        charts_of(subject, step_all(verify, "drawing")), tables_of(step_all(verify, "table")),
        presentation_of(verify));
    fak_json_merge(result, extras);
}

static cJSON *result_of(const struct subject *subject, const struct step *verify)
{
    cJSON *checks = fak_json("[]");
    arm_observations_check(subject->record, fak_json_get(subject->seal, "arms"), checks);
    const char *pending =
        first_failed(checks) ? NULL : cJSON_GetStringValue(step_last(verify, "pending"));
    FAK_EACH (check, step_all(verify, "check"))
        fak_json_push(checks, fak_json_clone(check));

    const cJSON *failed = first_failed(checks), *stopped = fak_json_get(subject->seal, "stopped");
    FAK_AUTO char *reason = NULL;
    if (stopped)
        reason = fak_copy(fak_json_text(stopped, "reason"));
    else if (pending)
        reason = fak_copy(pending);
    else if (failed)
        reason = fak_format("%s: %s", fak_json_text(failed, "id"), fak_json_text(failed, "detail"));
    else if (!step_all(verify, "check"))
        reason = fak_copy("the plugin checked nothing, and passing takes at least one check");
    enum status status = reason ? STATUS_FAIL : STATUS_PASS;
    if (stopped || pending)
        status = stopped ? STATUS_ERROR : STATUS_PENDING;
    cJSON *result = bare_result(subject, status, reason,
                                fak_or(cJSON_GetStringValue(step_last(verify, "class")), "live"));
    fak_json_set(result, "checks", checks);
    add_findings(result, subject, verify);
    return result;
}

static void emit(struct assessment *assessment, const struct subject *subject, const char *folder,
                 const cJSON *inputs)
{
    if (!fak_json_true(subject->plugin->description, "emits"))
        return;
    AUTO_STEP struct step step =
        take_step(subject, "emit",
                  fak_json("{result: %p, findings: %p, reports_folder: %s, inputs: %p}",
                           fak_json_clone(assessment->result), fak_json_clone(assessment->findings),
                           folder, fak_json_clone(inputs)));
    failure_copy(&assessment->failure, &step.failure);
    if (!assessment->withheld)
        assessment->withheld = fak_copy(cJSON_GetStringValue(step_last(&step, "withheld")));
    FAK_EACH (file, step_all(&step, "file")) {
        const char *name = fak_json_text(file, "name");
        FAK_AUTO char *path = fak_format("%s/%s/%s", fak_or(folder, ""), subject->rung->id, name);
        if (!step.failure.reason) {
            fak_json_set(assessment->emitted, name, fak_json_clone(fak_json_get(file, "sha256")));
            fak_json_push_unique(fak_json_edit(assessment->result, "files"), name);
        } else if (folder) {
            unlink(path); /* it may state a status that no longer holds */
        }
    }
}

struct assessment assess(const struct record *record, const struct plan_rung *rung,
                         const struct plugin *plugin, const char *folder, const cJSON *inputs)
{
    struct subject subject = subject_of(record, rung, plugin);
    const cJSON *stopped = fak_json_get(subject.seal, "stopped");
    struct assessment assessment = {.emitted = fak_json("{}")};
    if (!seal_is_assessed(subject.seal)) {
        enum status status = status_of(stopped);
        bool harmless =
            status == STATUS_PENDING || status == STATUS_BLOCKED || status == STATUS_STALE;
        assessment.result = bare_result(&subject, harmless ? status : STATUS_ERROR,
                                        fak_json_text(stopped, "reason"), "plan");
        return assessment;
    }
    FAK_AUTO char *gathered = gathered_by(record, rung);
    subject.gathered = gathered;
    AUTO_STEP struct step verify = take_step(&subject, "verify", NULL);
    failure_copy(&assessment.failure, &verify.failure);
    if (!verify.failure.reason) {
        assessment.result = result_of(&subject, &verify);
        assessment.withheld = fak_copy(cJSON_GetStringValue(step_last(&verify, "withheld")));
        assessment.findings = fak_json_clone(step_last(&verify, "findings"));
        if (!assessment.withheld)
            emit(&assessment, &subject, folder, inputs);
    }
    if (assessment.failure.reason) {
        cJSON_Delete(assessment.result);
        assessment.result = bare_result(
            &subject, assessment.failure.pending ? STATUS_PENDING : STATUS_ERROR,
            fak_or(fak_json_text(stopped, "reason"), assessment.failure.reason), "plan");
    }
    return assessment;
}

void assessment_emit(struct assessment *assessment, const struct record *record,
                     const struct plan_rung *rung, const struct plugin *plugin, const char *folder)
{
    struct subject subject = subject_of(record, rung, plugin);
    FAK_AUTO char *gathered = gathered_by(record, rung);
    FAK_AUTO_JSON cJSON *stored = fak_json_clone(fak_json_get(assessment->result, "files"));
    subject.gathered = gathered;
    fak_json_set(assessment->result, "files", fak_json("[]"));
    emit(assessment, &subject, folder, NULL);
    FAK_EACH (name, stored)
        fak_json_push_unique(fak_json_edit(assessment->result, "files"), name->valuestring);
}

bool rows_write(const struct record *record, const struct plan_rung *rung,
                const struct plugin *plugin, const char *kind, const char *file, char **error)
{
    struct subject subject = subject_of(record, rung, plugin);
    AUTO_STEP struct step step =
        take_step(&subject, "rows", fak_json("{kind: %s, rows_file: %s}", kind, file));
    return !step.failure.reason || fak_fail(error, "%s: %s", rung->id, step.failure.reason);
}
