#include <math.h>
#include <unistd.h>

#include "core/base/console.h"
#include "core/battery/battery.h"
#include "core/command/commands.h"
#include "core/command/submit_remote.h"
#include "fakrun/display.h"
#include "fakrun/file.h"

static const struct fak_usage usage = {
    .command = "fakrun submit",
    .operand = "MANIFEST",
    .summary = "Runs a battery as one Slurm or Kubernetes job, after checking all that can be\n"
               "checked here.",
    .example = "fakrun submit battery.toml --set account=team --set partition=gpu --wait",
    .flags =
        (const struct fak_flag[]){
            {"on", "LAUNCHER", "slurm or kubernetes; by default the one with a table"},
            {"wait", NULL, "until the job ends, and exit as the run did"},
            {"dry-run", NULL, "print the sbatch script or the Kubernetes objects"},
            ONLY_FLAG,
            RUN_FLAGS,
            MANIFEST_FLAGS,
            {0}},
};

static void add_flag(cJSON *flags, const char *name, const char *value)
{
    fak_json_push(flags, fak_json("[%s, %s]", name, value));
}

static cJSON *run_flags(const cJSON *flags, const char *out)
{
    cJSON *passed = fak_json("[['out', %s]]", out);
    for (const char *const *name = FAK_LIST("profile", "only", "matrix"); *name; name++)
        FAK_EACH (value, fak_json_get(flags, *name))
            add_flag(passed, *name, value->valuestring);
    for (const char *const *name = FAK_LIST("resume", "allow-pending"); *name; name++)
        if (fak_json_true(flags, *name))
            add_flag(passed, *name, NULL);
    for (const char *const *name = FAK_LIST("max-age", "deadline"); *name; name++) {
        FAK_AUTO char *seconds = fak_format("%.3fs", fak_json_number(flags, *name, 0));
        if (fak_json_get(flags, *name))
            add_flag(passed, *name, seconds);
    }
    if (fak_json_get(flags, "repeats"))
        add_flag(passed, "repeats", fak_figure_of(flags, "repeats").text);
    FAK_AUTO char *folders = fak_copy(getenv("FAKRUN_PLUGIN_PATH")); /* with those of the flag */
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));)
        if (*folder)
            add_flag(passed, "plugin-path", folder);
    return passed;
}

/* A job inherits no environment, so what the manifest took from there is handed over. */
static void add_variables(const struct battery *battery, const cJSON *flags, cJSON *passed,
                          cJSON *secret_flags, cJSON *secret_environment)
{
    const struct manifest *manifest = battery->manifest;
    const cJSON *secrets = manifest->variables.secrets;
    FAK_AUTO_JSON cJSON *set = fak_json("[]");
    FAK_EACH (setting, fak_json_get(flags, "set")) {
        FAK_AUTO char *name =
            fak_copy_bytes(setting->valuestring, strcspn(setting->valuestring, "="));
        fak_json_push_unique(set, name);
        add_flag(fak_json_get(secrets, name) ? secret_flags : passed, "set", setting->valuestring);
    }
    EACH_NODE (variable, node_get(manifest->root, "vars")) {
        const char *env = node_text(variable, "env"), *value = env ? getenv(env) : NULL;
        if (fak_is_empty(value) || fak_json_lists(set, variable->key))
            continue;
        FAK_AUTO char *setting = fak_format("%s=%s", variable->key, value);
        if (fak_json_get(secrets, variable->key))
            fak_json_set(secret_environment, env, fak_json("%s", value));
        else
            add_flag(passed, "set", setting);
    }
    PLAN_EACH (arm, battery->plan.arms) {
        FAK_AUTO char *name =
            manifest_trial_text(manifest, fak_json_get(arm->stored, "api_key_env"));
        if (!fak_is_empty(name) && getenv(name))
            fak_json_set(secret_environment, name, fak_json("%s", getenv(name)));
    }
}

static const struct launcher *launcher_named(const char *name)
{
    FAK_AUTO_JSON cJSON *names = fak_json("[]");
    for (const struct launcher *const *launcher = launchers; *launcher; launcher++) {
        if ((*launcher)->submit && fak_equal((*launcher)->name, name))
            return *launcher;
        fak_json_push_unique(names, (*launcher)->submit ? (*launcher)->name : NULL);
    }
    FAK_AUTO char *advice = advice_among(name, names, "");
    fak_complain(FAK_EXIT_USAGE, usage.command, "--on: there is no launcher \"%s\"; %s", name,
                 advice);
    return NULL;
}

/* The first whose table the manifest has. Without one, the first says what it lacks. The manifest
 * is read quietly here, since what it needs of this machine depends on the answer. */
static const struct launcher *usual_launcher(struct manifest_request request,
                                             struct catalog *catalog)
{
    AUTO_MANIFEST struct manifest manifest = {0};
    request.purpose = REPLAYING;
    if (access(request.path, R_OK) == 0)
        manifest_load(&manifest, &request, catalog);
    const struct launcher *first = NULL, *chosen = NULL;
    for (const struct launcher *const *launcher = launchers; *launcher; launcher++) {
        first = first || !(*launcher)->submit ? first : *launcher;
        if (!(*launcher)->submit || !node_get(manifest.root, (*launcher)->name))
            continue;
        if (chosen)
            console_say("this goes to %s; the manifest also has [%s], which --on %s chooses",
                        chosen->name, (*launcher)->name, (*launcher)->name);
        chosen = chosen ? chosen : *launcher;
    }
    return chosen ? chosen : first;
}

static const struct launch_settings *settings_of(const struct manifest *manifest,
                                                 const struct launcher *launcher)
{
    const struct launch_settings *settings = manifest->launching;
    while (settings->launcher != launcher)
        settings++;
    return settings;
}

static char *absolute(const char *path)
{
    FAK_AUTO char *here = getcwd(NULL, 0);
    char *whole = *path == '/' ? fak_copy(path) : fak_format("%s/%s", fak_or(here, ""), path);
    for (size_t size = strlen(whole); size > 1 && whole[size - 1] == '/';)
        whole[--size] = '\0';
    return whole;
}

static int submit(const struct battery *battery, const struct launcher *launcher, const char *out,
                  const cJSON *flags, bool resumes)
{
    struct manifest *manifest = battery->manifest;
    FAK_AUTO char *folder = absolute(out);
    FAK_AUTO char *path = absolute(manifest->mistakes.file);
    FAK_AUTO_JSON cJSON *passed = run_flags(flags, folder);
    FAK_AUTO_JSON cJSON *secret_flags = fak_json("[]");
    FAK_AUTO_JSON cJSON *secret_environment = fak_json("{}");
    add_variables(battery, flags, passed, secret_flags, secret_environment);
    if (launcher->is_remote) {
        remote_resolve_paths(manifest, passed);
        remote_add_secrets(battery, secret_environment);
    }
    FAK_AUTO_JSON cJSON *inputs = remote_inputs(battery);
    struct submission submission = {
        .settings = settings_of(manifest, launcher),
        .plan = &battery->plan,
        .inputs = inputs,
        .name = battery->plan.name,
        .manifest = path,
        .manifest_folder = manifest->folder,
        .out = folder,
        .flags = passed,
        .secret_flags = secret_flags,
        .secret_environment = secret_environment,
        .expected_s = resumes ? 0 : battery_expected_s(battery),
        .deadline_s = fak_json_number(flags, "deadline", INFINITY),
        .waits = fak_json_true(flags, "wait"),
        .is_dry_run = fak_json_true(flags, "dry-run"),
    };
    PLAN_EACH (rung, battery->plan.rungs)
        if (rung->will_fail && battery_selects(battery, rung))
            mistake(&manifest->mistakes, manifest_place(manifest, "rung", rung->name, NULL),
                    "rung \"%s\" would fail: %s", rung->name, rung->will_fail);
    launcher->check_job(&submission);
    return mistakes_report(&manifest->mistakes) ? FAK_EXIT_USAGE : launcher->submit(&submission);
}

int command_submit(int argc, char **argv)
{
    int exit_code;
    FAK_AUTO_JSON cJSON *flags = fak_flags_read(&usage, argc, argv, &exit_code);
    if (!flags)
        return exit_code;
    AUTO_CATALOG struct catalog catalog = catalog_open(fak_json_get(flags, "plugin-path"));
    struct manifest_request request = run_request_of(flags);
    bool resuming = fak_json_true(flags, "resume");
    FAK_AUTO char *error = NULL;
    FAK_AUTO char *out = run_folder_of(request, &catalog, flags);
    FAK_AUTO char *run_file = fak_format("%s/" RUN_FILE, fak_or(out, ""));
    FAK_AUTO_JSON cJSON *earlier =
        resuming && out ? fak_file_read_json(run_file, DOCUMENT_MAX_BYTES, NULL) : NULL;
    if (out && !earlier && !folder_is_free(out, resuming, &error))
        return fak_complain(FAK_EXIT_USAGE, usage.command, "%s", error);
    request.run = earlier;
    const char *on = fak_json_text(flags, "on");
    const struct launcher *launcher = on ? launcher_named(on) : usual_launcher(request, &catalog);
    if (!launcher)
        return FAK_EXIT_USAGE;
    request.has_remote_secrets = launcher->is_remote;
    AUTO_MANIFEST struct manifest manifest;
    if (!manifest_load(&manifest, &request, &catalog))
        return FAK_EXIT_USAGE;
    AUTO_BATTERY struct battery battery = battery_new(&manifest);
    if (!battery_prepare(&battery, earlier))
        return FAK_EXIT_USAGE;
    if (!out)
        out = folder_name_new(battery.plan.name);
    return submit(&battery, launcher, out, flags, earlier != NULL);
}
