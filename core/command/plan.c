#include <sys/stat.h>

#include "core/base/console.h"
#include "core/base/secrets.h"
#include "core/battery/battery.h"
#include "core/command/commands.h"
#include "core/plan/deferred.h"
#include "fakrun/file.h"

static const struct fak_usage usage = {
    .command = "fakrun plan",
    .operand = "MANIFEST",
    .summary = "Checks a manifest and shows what a run would do. It starts nothing.",
    .example = "fakrun plan manifests/demo.toml",
    .flags = (const struct fak_flag[]){{"json", NULL, "print the plan as JSON"},
                                       {"markdown", "FILE", "also write it as Markdown"},
                                       {"script", "FILE", "also write a script that runs it"},
                                       MANIFEST_FLAGS,
                                       {0}},
};

/* The command that runs what was planned. Secrets are left to the environment. */
static cJSON *run_command(const struct manifest *manifest, const cJSON *flags)
{
    FAK_AUTO char *path = realpath(fak_json_text(flags, "operand"), NULL);
    cJSON *argv = fak_json("['fakrun', 'run', %s]", path);
    FAK_EACH (flag, flags) {
        FAK_AUTO char *name = fak_format("--%s", flag->string);
        FAK_EACH (value, cJSON_IsArray(flag) ? flag : NULL) {
            FAK_AUTO char *variable =
                fak_copy_bytes(value->valuestring, strcspn(value->valuestring, "="));
            if (fak_equal(name, "--set") && fak_json_get(manifest->variables.secrets, variable))
                continue;
            fak_json_push(argv, fak_json("%s", name));
            fak_json_push(argv, fak_json_clone(value));
        }
    }
    if (fak_json_get(flags, "repeats")) {
        fak_json_push(argv, fak_json("'--repeats'"));
        fak_json_push_format(argv, "%lld", (long long)manifest->repeats);
    }
    return argv;
}

/* A table by id as a list, which every JSON reader keeps in order. */
static cJSON *listed(const cJSON *by_id)
{
    cJSON *list = fak_json("[]");
    FAK_EACH (entry, by_id) {
        cJSON *item = fak_json("{id: %s}", entry->string);
        fak_json_merge(item, entry);
        fak_json_push(list, item);
    }
    return list;
}

/* [{variable: value}], in the order of the first repeat. */
static cJSON *combinations_of(const struct plan *plan)
{
    cJSON *combinations = fak_json("[]");
    const char *last = NULL;
    PLAN_EACH (rung, plan->rungs) {
        if (rung->combination && rung->repeat <= 1 && !fak_equal(rung->combination, last))
            fak_json_push(combinations, fak_json_clone(rung->matrix));
        last = rung->combination;
    }
    return combinations;
}

static cJSON *plan_of(const struct battery *battery, const cJSON *flags)
{
    const struct manifest *manifest = battery->manifest;
    FAK_AUTO_JSON cJSON *ports = fak_json_clone(battery->bindings);
    FAK_EACH (secret, manifest->variables.secrets)
        fak_json_remove(ports, secret->string);
    PLAN_EACH (service, battery->plan.services) { /* a fixed one may differ between combinations */
        FAK_AUTO char *port = fak_format("%s.port", service->name);
        if (service->combination)
            fak_json_remove(ports, port);
    }
    FAK_AUTO_JSON cJSON *pins = deferred_resolve(manifest->pins, ports);
    cJSON *rungs = listed(fak_json_get(pins, "rungs"));
    PLAN_EACH (planned, battery->plan.rungs) {
        cJSON *rung = cJSON_GetArrayItem(rungs, (int)planned->index);
        const char *obstacle = battery_obstacle(battery, planned);
        fak_json_set(rung, "expected_s", fak_json("%g", battery->rungs[planned->index].expected_s));
        if (obstacle)
            fak_json_set(rung, "obstacle", fak_json("%s", obstacle));
    }
    return fak_json(
        "{format: %d, name: %s, command: %p, identity: %p, unset_variables: %p, "
        "services: %p, arms: %p, left_out_arms: %p, rungs: %p, expected_s: %g, "
        "combinations: %p, repeats: %lld}",
        MANIFEST_FORMAT, fak_json_text(pins, "name"), run_command(manifest, flags),
        fak_json_clone(fak_json_get(pins, "identity")), fak_json_clone(manifest->variables.unset),
        listed(fak_json_get(pins, "services")), listed(fak_json_get(pins, "arms")),
        fak_json_clone(fak_json_get(pins, "left_out_arms")), rungs, battery_expected_s(battery),
        combinations_of(&battery->plan), (long long)battery->plan.repeats);
}

/* Takes `form` over. With no path it goes to standard output. */
static bool deliver(const char *path, char *form, bool executable)
{
    FAK_AUTO_TEXT struct fak_text text = {form, strlen(form), strlen(form) + 1};
    FAK_AUTO char *error = NULL;
    struct stat file;
    secrets_mask_data(&text);
    if (!path)
        fputs(text.bytes, stdout);
    else if (!fak_file_write(path, text.bytes, text.size, &error))
        console_say("%s: %s", usage.command, error);
    else if (executable && stat(path, &file) == 0 && S_ISREG(file.st_mode))
        chmod(path, file.st_mode | (file.st_mode & 0444) >> 2);
    return !error;
}

int command_plan(int argc, char **argv)
{
    int exit_code;
    FAK_AUTO_JSON cJSON *flags = fak_flags_read(&usage, argc, argv, &exit_code);
    if (!flags)
        return exit_code;
    AUTO_CATALOG struct catalog catalog = catalog_open(fak_json_get(flags, "plugin-path"));
    AUTO_MANIFEST struct manifest manifest;
    struct manifest_request request = run_request_of(flags);
    request.purpose = PLANNING;
    if (!manifest_load(&manifest, &request, &catalog))
        return FAK_EXIT_USAGE;
    AUTO_BATTERY struct battery battery = battery_new(&manifest);
    if (!battery_prepare(&battery, NULL))
        return FAK_EXIT_USAGE;
    FAK_AUTO_JSON cJSON *plan = plan_of(&battery, flags);
    const char *markdown = fak_json_text(flags, "markdown"),
               *script = fak_json_text(flags, "script");
    deliver(NULL, fak_json_true(flags, "json") ? fak_json_pretty(plan) : plan_as_page(plan, false),
            false);
    bool written = (!markdown || deliver(markdown, plan_as_page(plan, true), false)) &&
                   (!script || deliver(script, plan_as_script(plan), true));
    return written ? FAK_EXIT_OK : FAK_EXIT_FAILED;
}
