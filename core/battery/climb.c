#include <sys/stat.h>

#include "core/battery/battery.h"
#include "core/console.h"
#include "core/manifest/deferred.h"
#include "core/manifest/keys.h"
#include "core/process/interrupt.h"
#include "core/process/step.h"
#include "core/record/tree.h"
#include "fakrun/clock.h"
#include "fakrun/digest.h"
#include "fakrun/file.h"

struct climb {
    struct battery *battery;
    const cJSON *rung;
    const struct plugin *plugin;
    struct failure failure;
    bool blocked;
    cJSON *facts;  /* for the seal */
    cJSON *inputs; /* file option: absolute path or paths */
};

static cJSON *hash_input(const char *path, struct failure *failure)
{
    struct stat file;
    struct fak_digest digest;
    FAK_AUTO char *error = NULL;
    if (stat(path, &file) != 0)
        return NULL;
    FAK_AUTO_JSON cJSON *listing = S_ISDIR(file.st_mode) ? tree_hash(path, &error) : NULL;
    if (listing)
        digest = fak_digest_json(listing);
    else if (error || !fak_digest_file(path, &digest, &error))
        failure_set(failure, "%s", error);
    return error ? NULL : fak_json("%s", digest.hex);
}

static void note_inputs(struct climb *climb, const cJSON *options)
{
    cJSON *hashes = fak_json("{}");
    for (const struct fak_option *row = climb->plugin->options; row->name; row++) {
        if (row->type != FAK_FILE || !fak_json_get(options, row->name))
            continue;
        FAK_AUTO_JSON cJSON *paths = option_values(options, row->name);
        fak_json_set(climb->inputs, row->name, fak_json_clone(fak_json_get(options, row->name)));
        fak_json_set(hashes, row->name, fak_json("[]"));
        FAK_EACH (path, paths)
            fak_json_push(fak_json_edit(hashes, row->name),
                          hash_input(path->valuestring, &climb->failure));
    }
    fak_json_set(climb->facts, "inputs", hashes);
}

static bool is_managed(const cJSON *pins, const char *arm)
{
    const cJSON *url = fak_json_get(fak_json_get(fak_json_get(pins, "arms"), arm), "url");
    FAK_EACH (service, fak_json_get(pins, "services")) {
        FAK_AUTO char *port = fak_format("%s.port", service->string);
        if (deferred_mentions(url, port))
            return true;
    }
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

static bool services_hold(void *context, struct failure *failure)
{
    struct climb *climb = context;
    return services_are_alive(climb->battery, climb->rung, failure);
}

static void measure(struct climb *climb)
{
    struct battery *battery = climb->battery;
    const char *id = climb->rung->string;
    cJSON *job = battery_job(battery, climb->rung);
    fak_json_set(job, "arms", live_arms(battery));
    note_inputs(climb, fak_json_get(job, "options"));
    FAK_AUTO char *log = record_path(&battery->record, "%s/private/run.log", id);
    console_begin("running %s", id);
    AUTO_STEP struct step step = step_run(&(struct step_request){
        .name = "run",
        .plugin = climb->plugin,
        .job = job,
        .timeout_s = fak_json_number(climb->rung, "timeout_s", 0),
        .log = log,
        .may_go_on = services_hold,
        .context = climb,
    });
    failure_copy(&climb->failure, &step.failure);
    fak_json_set(
        climb->facts, "arms",
        meetings_collect(&battery->record, step_all(&step, "arm"), step_all(&step, "reply")));
    if (step_all(&step, "unit"))
        fak_json_set(climb->facts, "units", fak_json_clone(step_all(&step, "unit")));
}

static bool may_start(struct climb *climb)
{
    const cJSON *held = fak_json_get(climb->battery->held, climb->rung->string);
    if (held)
        return failure_copy(&climb->failure,
                            &(struct failure){(char *)fak_json_text(held, "reason"),
                                              (char *)fak_json_text(held, "log_tail"),
                                              fak_json_true(held, "pending")});
    if (interrupted())
        return failure_set_pending(&climb->failure, "the run was interrupted before it");
    FAK_EACH (need, fak_json_get(climb->rung, "needs")) {
        climb->blocked = !record_passed(&climb->battery->record, need->valuestring);
        if (climb->blocked)
            return failure_set(&climb->failure, "it needs \"%s\", which did not pass",
                               need->valuestring);
    }
    return services_start(climb->battery, climb->rung, &climb->failure);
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
    const char *status = climb->blocked ? "BLOCKED" : climb->failure.pending ? "PENDING" : "ERROR";
    if (climb->failure.reason)
        fak_json_set(climb->facts, "stopped",
                     fak_json("{status: %s, reason: %s}", status, climb->failure.reason));
    fak_json_set(climb->facts, "finished_at", fak_json("%s", fak_date_now().text));
    return seal_write(&climb->battery->record, climb->rung, fak_json_clone(climb->facts), error);
}

static bool conclude(struct climb *climb, char **error)
{
    struct record *record = &climb->battery->record;
    const char *id = climb->rung->string;
    AUTO_ASSESSMENT struct assessment found =
        assess(record, climb->rung, climb->plugin, climb->inputs);
    failure_copy(&climb->failure, &found.failure);
    /* An interrupted verify would finish offline and then disagree, so the seal says it stopped. */
    climb->failure.pending |= found.failure.pending;
    if (found.failure.pending && !seal(climb, error))
        return false;
    FAK_AUTO char *path = record_path(record, "%s/result.json", id);
    if (!fak_file_write_json(path, found.result, error))
        return false;
    fak_json_set(record->results, id, FAK_TAKE(found.result));
    return true;
}

bool battery_climb(struct battery *battery, const cJSON *rung, char **error)
{
    const struct plugin *plugin = manifest_plugin(battery->manifest, rung);
    FAK_AUTO_JSON cJSON *facts =
        fak_json("{plugin: %p, started_at: %s, finished_at: null, inputs: {}, arms: {}, units: []}",
                 plugin_facts(plugin), fak_date_now().text);
    FAK_AUTO_JSON cJSON *inputs = fak_json("{}");
    struct climb climb = {battery, rung, plugin, {0}, false, facts, inputs};
    int64_t start_ns = fak_now_ns();
    if (may_start(&climb))
        measure(&climb);
    bool written = seal(&climb, error) && conclude(&climb, error);
    console_end();
    const cJSON *result = fak_json_get(battery->record.results, rung->string);
    const char *reason = fak_json_text(result, "reason");
    if (result)
        console_say("%s: %s (%.1f s)%s%s", rung->string, fak_json_text(result, "status"),
                    fak_seconds(fak_now_ns() - start_ns), reason ? ": " : "", fak_or(reason, ""));
    console_quote(climb.failure.pending ? NULL : climb.failure.log_tail);
    failure_free(&climb.failure);
    return written;
}
