#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/console.h"
#include "core/base/interrupt.h"
#include "core/battery/battery.h"
#include "core/command/commands.h"
#include "core/process/bundled.h"
#include "core/report/report.h"
#include "fakrun/file.h"

static const struct fak_usage usage = {
    .command = "fakrun run",
    .operand = "MANIFEST",
    .summary = "Runs a battery, and leaves a folder of evidence that `fakrun verify` can check.\n"
               "A name that is no file may be that of a bundled manifest.",
    .example = "fakrun endpoint --set base_url=http://127.0.0.1:8000 --set model=my-model",
    .flags = (const struct fak_flag[]){ONLY_FLAG, RUN_FLAGS, MANIFEST_FLAGS, {0}},
};

static const struct fak_usage demo_usage = {
    .command = "fakrun demo",
    .summary = "Rehearses the bundled battery on a simulator, within a minute and without a GPU.",
    .example = "fakrun demo --out runs/first",
    .flags = (const struct fak_flag[]){ONLY_FLAG, RUN_FLAGS, MANIFEST_FLAGS, {0}},
};

static int stop(int exit_code, const char *error)
{
    console_end();
    console_say("fakrun: %s", error);
    return exit_code;
}

/* Said first, so that the user need not wait for a model to load to learn of it. */
static void announce_obstacles(const struct battery *battery)
{
    FAK_EACH (arm, battery->plan.left_out_arms)
        console_say("arm \"%s\" is left out: %s", arm->string, arm->valuestring);
    PLAN_EACH (rung, *battery->plan.services ? battery->plan.rungs : NULL)
        if (battery_obstacle(battery, rung) && battery_selects(battery, rung) &&
            !fak_json_get(battery->record.seals, rung->id))
            console_say("%s will not be measured: %s", rung->id, battery_obstacle(battery, rung));
}

/* A rung before this one may have run again, and found something else about its arms. */
static bool keep(struct battery *battery, const struct plan_rung *rung, char **error)
{
    const struct record *record = &battery->record;
    console_say("%s: %s, kept", rung->id,
                fak_json_text(fak_json_get(record->results, rung->id), "status"));
    return arm_caveats_are_current(record, rung) || battery_conclude_again(battery, rung, error);
}

static cJSON *run_rungs(struct battery *battery, char **error)
{
    announce_obstacles(battery);
    PLAN_EACH (rung, battery->plan.rungs) {
        if (!(fak_json_get(battery->record.seals, rung->id)
                  ? keep(battery, rung, error)
                  : battery_run_rung(battery, rung, error)))
            return NULL;
        services_release(battery, rung);
    }
    return reports_write(&battery->record, error);
}

/* A figure that was set last week must not go unnoticed. */
static void recall_settings(const struct manifest *manifest, const cJSON *earlier,
                            const cJSON *flags)
{
    FAK_AUTO_TEXT struct fak_text kept = {0};
    FAK_EACH (profile, earlier && !fak_json_get(flags, "profile") ? manifest->profiles : NULL)
        fak_text_printf(&kept, " --profile %s", profile->valuestring);
    FAK_EACH (value, earlier ? manifest->variables.settings : NULL) {
        FAK_AUTO char *setting = fak_format("%s=%s", value->string, value->valuestring);
        if (!fak_json_lists(fak_json_get(flags, "set"), setting))
            fak_text_printf(&kept, " --set %s", setting);
    }
    FAK_EACH (values, earlier ? fak_json_get(manifest->from_flags, "matrix") : NULL) {
        FAK_AUTO char *flag = fak_format("%s=%s", values->string, values->valuestring);
        if (!fak_json_lists(fak_json_get(flags, "matrix"), flag))
            fak_text_printf(&kept, " --matrix %s", flag);
    }
    if (fak_json_get(manifest->from_flags, "repeats") && !fak_json_get(flags, "repeats"))
        fak_text_printf(&kept, " --repeats %lld", (long long)manifest->repeats);
    if (kept.size)
        console_say("as in the last attempt:%s", kept.bytes);
}

/* `earlier` is the run.json of the run in `out` that is resumed, or NULL. */
static int run_manifest(struct manifest *manifest, const char *out, const cJSON *earlier,
                        const cJSON *flags)
{
    FAK_AUTO char *error = NULL;
    if (out && !earlier && !folder_is_free(out, fak_json_true(flags, "resume"), &error))
        return stop(FAK_EXIT_USAGE, error);
    recall_settings(manifest, earlier, flags);
    AUTO_BATTERY struct battery battery = battery_new(manifest);
    battery.max_age_s = fak_json_number(flags, "max-age", INFINITY);
    if (!battery_prepare(&battery, earlier))
        return FAK_EXIT_USAGE;
    interrupt_watch();
    FAK_AUTO char *folder = earlier ? fak_copy(out) : folder_create(&battery, out, &error);
    if (!folder)
        return stop(FAK_EXIT_USAGE, error);
    bool ready = !earlier || battery_resume(&battery, folder, earlier, &error);
    FAK_AUTO_JSON cJSON *final_check = ready ? run_rungs(&battery, &error) : NULL;
    if (!final_check) {
        FAK_AUTO char *advice =
            fak_format("%s. Nothing is lost: --resume --out %s continues", error, folder);
        return stop(FAK_EXIT_FAILED, advice);
    }
    summary_print(&battery.record, final_check, folder);
    print_line("Report: %s/" HTML_FILE, folder);
    summary_print_verdict(fak_json_text(final_check, "status"), "%s. The run is in %s",
                          fak_json_text(final_check, "reason"), folder);
    int exit_code = gate_exit_code(final_check);
    return exit_code == FAK_EXIT_PENDING && fak_json_true(flags, "allow-pending") ? FAK_EXIT_OK
                                                                                  : exit_code;
}

/* Locks the folder and reads its run.json. NULL without an error when no run has begun there. */
static cJSON *earlier_run(const char *folder, char **error)
{
    FAK_AUTO char *path = fak_format("%s/" RUN_FILE, folder);
    FAK_AUTO_JSON cJSON *first_look =
        access(path, F_OK) == 0 ? fak_file_read_json(path, DOCUMENT_MAX_BYTES, error) : NULL;
    if (!first_look)
        return NULL;
    if (fak_json_integer(first_look, "format", 0) != RUN_FORMAT ||
        !is_plain_name(fak_json_words(first_look, "run_id")))
        fak_fail(error, "%s is of no run of format %d; a later format needs a later fakrun", path,
                 RUN_FORMAT);
    else if (fak_json_get(first_look, "public"))
        fak_fail(error, "%s is a public copy; resume the run that it was made from", folder);
    else if (folder_lock(folder, error))
        return fak_file_read_json(path, DOCUMENT_MAX_BYTES, error);
    return NULL;
}

char *run_folder_of(struct manifest_request request, struct catalog *catalog, const cJSON *flags)
{
    const char *out = fak_json_text(flags, "out");
    if (out || !fak_json_true(flags, "resume") ||
        (!request.text && access(request.path, R_OK) != 0))
        return fak_copy(out);
    AUTO_MANIFEST struct manifest manifest;
    request.purpose = REPLAYING;
    manifest_load(&manifest, &request, catalog);
    return folder_latest(fak_json_words(manifest.pins, "name"));
}

int run_battery(struct manifest_request request, struct catalog *catalog, const cJSON *flags)
{
    bool resuming = fak_json_true(flags, "resume");
    if (fak_json_get(flags, "max-age") && !resuming)
        return stop(FAK_EXIT_USAGE, "--max-age goes with --resume, or with `fakrun verify`");
    if (fak_json_get(flags, "deadline"))
        interrupt_after(fak_json_number(flags, "deadline", 0));
    FAK_AUTO char *error = NULL;
    FAK_AUTO char *out = run_folder_of(request, catalog, flags);
    FAK_AUTO_JSON cJSON *earlier = resuming && !fak_is_empty(out) ? earlier_run(out, &error) : NULL;
    if (error)
        return stop(FAK_EXIT_USAGE, error);
    AUTO_MANIFEST struct manifest manifest;
    request.run = earlier;
    if (!manifest_load(&manifest, &request, catalog))
        return FAK_EXIT_USAGE;
    const char *name = fak_json_words(fak_json_get(earlier, "pins"), "name");
    if (earlier && !fak_equal(name, fak_json_text(manifest.pins, "name")))
        return fak_complain(FAK_EXIT_USAGE, "fakrun",
                            "%s is a run of \"%s\"; resume it with that manifest", out, name);
    if (resuming)
        console_say(earlier ? "resuming %s" : "there is no run to resume%.0s, so a new one begins",
                    fak_or(out, ""));
    return run_manifest(&manifest, out, earlier, flags);
}

struct manifest_request run_request_of(cJSON *flags)
{
    const char *name = fak_json_words(flags, "operand");
    struct stat file;
    FAK_AUTO char *bundled =
        stat(name, &file) == 0 && !S_ISDIR(file.st_mode) ? NULL : bundled_manifest(name);
    if (bundled) {
        console_say("using the bundled %s", bundled);
        fak_json_set(flags, "operand", fak_json("%s", bundled));
    }
    return (struct manifest_request){.path = fak_json_text(flags, "operand"),
                                     .settings = fak_json_get(flags, "set"),
                                     .profiles = fak_json_get(flags, "profile"),
                                     .matrix = fak_json_get(flags, "matrix"),
                                     .repeats = fak_json_get(flags, "repeats"),
                                     .only = fak_json_get(flags, "only")};
}

static int run_with(const struct fak_usage *form, int argc, char **argv)
{
    int exit_code;
    FAK_AUTO_JSON cJSON *flags = fak_flags_read(form, argc, argv, &exit_code);
    if (!flags)
        return exit_code;
    FAK_AUTO char *demo = bundled_manifest("demo");
    if (form == &demo_usage)
        fak_json_set(flags, "operand", fak_json("%s", fak_or(demo, "demo.toml")));
    AUTO_CATALOG struct catalog catalog = catalog_open(fak_json_get(flags, "plugin-path"));
    return run_battery(run_request_of(flags), &catalog, flags);
}

int command_run(int argc, char **argv)
{
    return run_with(&usage, argc, argv);
}

int command_demo(int argc, char **argv)
{
    return run_with(&demo_usage, argc, argv);
}
