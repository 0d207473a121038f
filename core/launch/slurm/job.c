/* Of this process's variables, the job inherits only SLURM_*. What the manifest took from the
 * environment becomes an argument in the script, or if it is secret, a line in a file that only its
 * owner reads and the job removes. */
#include <math.h>
#include <unistd.h>

#include "core/launch/slurm/slurm.h"
#include "core/plan/deferred.h"
#include "fakrun/display.h"

#define MOST_NOTICE_S 120

static void put_flag(struct fak_text *out, const char *name, const char *value)
{
    fak_text_printf(out, " \\\n    --%s%s", name, value ? "=" : "");
    if (value)
        fak_put_shell(out, value);
}

static void put_export(struct fak_text *out, const char *name, const char *value)
{
    FAK_AUTO char *assignment = fak_format("%s=%s", name, value);
    fak_text_put(out, "export ");
    fak_put_shell(out, assignment);
    fak_text_put(out, "\n");
}

static bool is_set(const cJSON *flags, const char *variable)
{
    FAK_EACH (setting, fak_json_get(flags, "set"))
        if (fak_starts_with(setting->valuestring, variable) &&
            setting->valuestring[strlen(variable)] == '=')
            return true;
    return false;
}

static void put_setting(struct job *job, const struct manifest *manifest, struct fak_text *command,
                        const char *setting)
{
    FAK_AUTO char *name = fak_copy_bytes(setting, strcspn(setting, "="));
    if (!fak_json_get(manifest->variables.secrets, name)) {
        put_flag(command, "set", setting);
        return;
    }
    fak_text_put(&job->secrets, "set -- \"$@\"");
    put_flag(&job->secrets, "set", setting);
    fak_text_put(&job->secrets, "\n");
}

static void put_variables(struct job *job, const struct manifest *manifest, const cJSON *flags,
                          struct fak_text *command)
{
    FAK_EACH (setting, fak_json_get(flags, "set"))
        put_setting(job, manifest, command, setting->valuestring);
    EACH_NODE (variable, node_get(manifest->root, "vars")) {
        const char *env = node_text(variable, "env"), *value = env ? getenv(env) : NULL;
        if (fak_is_empty(value) || is_set(flags, variable->key))
            continue;
        FAK_AUTO char *setting = fak_format("%s=%s", variable->key, value);
        if (fak_json_get(manifest->variables.secrets, variable->key))
            put_export(&job->secrets, env, value);
        else
            put_setting(job, manifest, command, setting);
    }
    FAK_EACH (arm, fak_json_get(manifest->pins, "arms")) {
        FAK_AUTO char *name = manifest_trial_text(manifest, fak_json_get(arm, "api_key_env"));
        if (!fak_is_empty(name) && getenv(name))
            put_export(&job->secrets, name, getenv(name));
    }
}

static void put_run_flags(const cJSON *flags, struct fak_text *command)
{
    for (const char *const *name = FAK_LIST("profile", "only"); *name; name++)
        FAK_EACH (value, fak_json_get(flags, *name))
            put_flag(command, *name, value->valuestring);
    for (const char *const *name = FAK_LIST("resume", "allow-pending"); *name; name++)
        if (fak_json_true(flags, *name))
            put_flag(command, *name, NULL);
    for (const char *const *name = FAK_LIST("max-age", "deadline"); *name; name++) {
        FAK_AUTO char *seconds = fak_format("%.3fs", fak_json_number(flags, *name, 0));
        if (fak_json_get(flags, *name))
            put_flag(command, *name, seconds);
    }
    FAK_AUTO char *folders = fak_copy(getenv("FAKRUN_PLUGIN_PATH")); /* with those of the flag */
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));)
        if (*folder)
            put_flag(command, "plugin-path", folder);
}

static void write_script(struct job *job, const struct manifest *manifest,
                         const char *manifest_path, const char *out, const cJSON *flags)
{
    FAK_AUTO char *self = program_self();
    FAK_AUTO_TEXT struct fak_text command = {0};
    fak_put_shell(&command, self);
    fak_text_put(&command, " run ");
    fak_put_shell(&command, manifest_path);
    put_flag(&command, "out", out);
    put_run_flags(flags, &command);
    put_variables(job, manifest, flags, &command);
    fak_text_put(&job->script, "#!/bin/sh\n");
    put_export(&job->script, "PATH", fak_or(getenv("PATH"), "/usr/local/bin:/usr/bin:/bin"));
    for (const char *const *verb = FAK_LIST(". ", "rm -f "); job->secrets.size && *verb; verb++) {
        fak_text_put(&job->script, *verb);
        fak_put_shell(&job->script, job->secrets_path);
        fak_text_put(&job->script, "\n");
    }
    fak_text_printf(&job->script, "exec %s \"$@\"\n", command.bytes);
}

double slurm_notice_s(double limit_s)
{
    return fmin(limit_s / 20, MOST_NOTICE_S);
}

/* --mem, --mem-per-cpu and --mem-per-gpu exclude each other. --mem-bind asks for no amount. */
static bool asks_for_memory(const cJSON *slurm)
{
    FAK_EACH (argument, fak_json_get(slurm, "sbatch_args"))
        if (fak_starts_with(argument->valuestring, "--mem") &&
            !fak_starts_with(argument->valuestring, "--mem-bind"))
            return true;
    return false;
}

static void write_sbatch(struct job *job, const struct manifest *manifest, const cJSON *slurm,
                         const cJSON *flags)
{
    double limit_s = slurm_time_s(fak_json_words(slurm, "time"));
    FAK_AUTO char *here = getcwd(NULL, 0);
    FAK_AUTO_TEXT struct fak_text log = {0};
    fak_text_put(&log, job->log_path);
    fak_text_replace(&log, "%", "%%");
    job->sbatch = fak_json("['sbatch', '--parsable', '--export=NONE', '--no-requeue', "
                           "'--ntasks-per-node=1', '--open-mode=append']");
    for (const char *const *key = FAK_LIST("account", "partition"); *key; key++)
        fak_json_push_format(job->sbatch, "--%s=%s", *key, fak_json_words(slurm, *key));
    fak_json_push_format(job->sbatch, "--nodes=%lld",
                         (long long)fak_json_integer(slurm, "nodes", 1));
    if (fak_json_integer(slurm, "gpus_per_node", 0))
        fak_json_push_format(job->sbatch, "--gres=gpu:%lld",
                             (long long)fak_json_integer(slurm, "gpus_per_node", 0));
    if (fak_json_true(slurm, "exclusive"))
        fak_json_push_format(job->sbatch, "--exclusive");
    if (fak_json_true(slurm, "exclusive") && !asks_for_memory(slurm))
        fak_json_push_format(job->sbatch, "--mem=0"); /* --exclusive covers only CPUs and GPUs */
    long minutes = (long)ceil(limit_s / 60);
    fak_json_push_format(job->sbatch, "--time=%02ld:%02ld:00", minutes / 60, minutes % 60);
    fak_json_push_format(job->sbatch, "--signal=B:TERM@%.0f", slurm_notice_s(limit_s));
    fak_json_push_format(job->sbatch, "--job-name=%s", fak_json_words(manifest->pins, "name"));
    fak_json_push_format(job->sbatch, "--chdir=%s", fak_or(here, "/"));
    fak_json_push_format(job->sbatch, "--output=%s", log.bytes);
    if (fak_json_true(flags, "wait"))
        fak_json_push_format(job->sbatch, "--wait");
    FAK_EACH (argument, fak_json_get(slurm, "sbatch_args"))
        fak_json_push_format(job->sbatch, "%s", argument->valuestring);
    fak_json_push_format(job->sbatch, "%s", job->script_path);
}

struct job job_for(const struct manifest *manifest, const char *manifest_path, const char *out,
                   const cJSON *flags)
{
    struct job job = {NULL, fak_format("%s.sbatch", out), fak_format("%s.secrets", out),
                      fak_format("%s.log", out)};
    FAK_AUTO_JSON cJSON *slurm = deferred_resolve(manifest->slurm, manifest->variables.secrets);
    write_script(&job, manifest, manifest_path, out, flags);
    write_sbatch(&job, manifest, slurm, flags);
    return job;
}

void job_free(struct job *job)
{
    cJSON_Delete(job->sbatch);
    free(job->script_path);
    free(job->secrets_path);
    free(job->log_path);
    fak_text_free(&job->script);
    fak_text_free(&job->secrets);
}
