#include "core/battery/battery.h"
#include "core/command/commands.h"
#include "core/console.h"
#include "core/process/interrupt.h"

static const struct fak_usage usage = {
    .command = "fakrun run",
    .operand = "MANIFEST",
    .summary = "Runs a battery, and leaves a folder of evidence that `fakrun verify` can check.",
    .example = "fakrun manifests/demo.toml --out runs/first",
    .flags = (const struct fak_flag[]){RUN_FLAGS, MANIFEST_FLAGS, {0}},
};

static int stop(int exit_code, const char *error)
{
    console_end();
    console_say("fakrun: %s", error);
    return exit_code;
}

static cJSON *climb_all(struct battery *battery, char **error)
{
    FAK_EACH (arm, fak_json_get(battery->manifest->pins, "left_out_arms"))
        console_say("arm \"%s\" is left out: %s", arm->string, arm->valuestring);
    FAK_EACH (rung, fak_json_get(battery->manifest->pins, "rungs")) {
        if (!battery_climb(battery, rung, error))
            return NULL;
        services_release(battery, rung->next);
    }
    return folder_finish(battery, error);
}

static int run_manifest(struct manifest *manifest, const cJSON *flags)
{
    const char *out = fak_json_text(flags, "out");
    FAK_AUTO char *error = NULL;
    if (out && !folder_is_free(out, &error))
        return stop(FAK_EXIT_USAGE, error);
    AUTO_BATTERY struct battery battery = battery_new(manifest);
    if (!battery_prepare(&battery))
        return FAK_EXIT_USAGE;
    interrupt_watch();
    FAK_AUTO char *folder = folder_create(&battery, out, fak_json_get(flags, "profile"), &error);
    if (!folder)
        return stop(FAK_EXIT_USAGE, error);
    FAK_AUTO_JSON cJSON *final_check = climb_all(&battery, &error);
    if (!final_check)
        return stop(FAK_EXIT_FAILED, error);

    summary_print(&battery.record, final_check);
    summary_print_verdict(fak_json_text(final_check, "status"), "%s. The run is in %s",
                          fak_json_text(final_check, "reason"), folder);
    int exit_code = gate_exit_code(final_check);
    return exit_code == FAK_EXIT_PENDING && fak_json_true(flags, "allow-pending") ? FAK_EXIT_OK
                                                                                  : exit_code;
}

int run_battery(const struct manifest_request *request, struct catalog *catalog, const cJSON *flags)
{
    AUTO_MANIFEST struct manifest manifest;
    return manifest_load(&manifest, request, catalog) ? run_manifest(&manifest, flags)
                                                      : FAK_EXIT_USAGE;
}

int command_run(int argc, char **argv)
{
    int exit_code;
    FAK_AUTO_JSON cJSON *flags = fak_flags_read(&usage, argc, argv, &exit_code);
    if (!flags)
        return exit_code;
    AUTO_CATALOG struct catalog catalog = catalog_open(fak_json_get(flags, "plugin-path"));
    return run_battery(&(struct manifest_request){.path = fak_json_text(flags, "operand"),
                                                  .settings = fak_json_get(flags, "set"),
                                                  .profiles = fak_json_get(flags, "profile")},
                       &catalog, flags);
}
