/* Of this process's variables, the job inherits only SLURM_*. What the manifest took from the
 * environment becomes an argument in the script, or if it is secret, a line in a file that only its
 * owner reads and the job removes. */
#include <fcntl.h>
#include <math.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/console.h"
#include "core/launch/slurm/slurm.h"
#include "fakrun/display.h"
#include "fakrun/file.h"
#include "fakrun/flags.h"

#define COMMAND "fakrun submit"

static void put_flags(struct fak_text *out, const cJSON *flags)
{
    FAK_EACH (flag, flags) {
        const char *value = flag->child->next->valuestring;
        fak_text_printf(out, " \\\n    --%s%s", flag->child->valuestring, value ? "=" : "");
        if (value)
            fak_put_shell(out, value);
    }
}

static void put_export(struct fak_text *out, const char *name, const char *value)
{
    FAK_AUTO char *assignment = fak_format("%s=%s", name, value);
    fak_text_put(out, "export ");
    fak_put_shell(out, assignment);
    fak_text_put(out, "\n");
}

static void put_secrets(struct fak_text *out, const struct submission *submission)
{
    FAK_EACH (variable, submission->secret_environment)
        put_export(out, variable->string, variable->valuestring);
    if (!submission->secret_flags->child)
        return;
    fak_text_put(out, "set -- \"$@\"");
    put_flags(out, submission->secret_flags);
    fak_text_put(out, "\n");
}

/* The job runs this very program, and a login node may have another processor than the nodes. */
static void put_processor_check(struct fak_text *out)
{
    struct utsname system;
    if (uname(&system) != 0)
        return;
    fak_text_put(out, "built_for=");
    fak_put_shell(out, system.machine);
    fak_text_put(out,
                 "\nif [ \"$(uname -m)\" != \"$built_for\" ]; then\n"
                 "    echo \"fakrun is built for $built_for, and this node is $(uname -m);\" \\\n"
                 "        \"build it on such a node, and submit the job from there\" >&2\n"
                 "    exit 2\nfi\n");
}

/* `secrets_path` is NULL if there are none. */
static void put_script(struct fak_text *out, const struct submission *submission,
                       const char *secrets_path)
{
    FAK_AUTO char *self = program_self();
    fak_text_put(out, "#!/bin/sh\n");
    put_export(out, "PATH", fak_or(getenv("PATH"), "/usr/local/bin:/usr/bin:/bin"));
    for (const char *const *verb = FAK_LIST(". ", "rm -f "); secrets_path && *verb; verb++) {
        fak_text_put(out, *verb);
        fak_put_shell(out, secrets_path);
        fak_text_put(out, "\n");
    }
    put_processor_check(out);
    fak_text_put(out, "exec ");
    fak_put_shell(out, self);
    fak_text_put(out, " run ");
    fak_put_shell(out, submission->manifest);
    put_flags(out, submission->flags);
    fak_text_put(out, " \"$@\"\n");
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

static cJSON *sbatch_command(const struct submission *submission, const char *script_path,
                             const char *log_path)
{
    const cJSON *slurm = submission->settings->values;
    double limit_s = slurm_time_s(fak_json_words(slurm, "time"));
    FAK_AUTO char *here = getcwd(NULL, 0);
    FAK_AUTO_TEXT struct fak_text log = {0};
    fak_text_put(&log, log_path);
    fak_text_replace(&log, "%", "%%");
    cJSON *argv = fak_json("['sbatch', '--parsable', '--export=NONE', '--no-requeue', "
                           "'--ntasks-per-node=1', '--open-mode=append']");
    for (const char *const *key = FAK_LIST("account", "partition"); *key; key++)
        fak_json_push_format(argv, "--%s=%s", *key, fak_json_words(slurm, *key));
    fak_json_push_format(argv, "--nodes=%lld", (long long)fak_json_integer(slurm, "nodes", 1));
    if (fak_json_integer(slurm, "gpus_per_node", 0))
        fak_json_push_format(argv, "--gres=gpu:%lld",
                             (long long)fak_json_integer(slurm, "gpus_per_node", 0));
    if (fak_json_true(slurm, "exclusive"))
        fak_json_push_format(argv, "--exclusive");
    if (fak_json_true(slurm, "exclusive") && !asks_for_memory(slurm))
        fak_json_push_format(argv, "--mem=0"); /* --exclusive covers only CPUs and GPUs */
    long minutes = (long)ceil(limit_s / 60);
    fak_json_push_format(argv, "--time=%02ld:%02ld:00", minutes / 60, minutes % 60);
    fak_json_push_format(argv, "--signal=B:TERM@%.0f", slurm_notice_s(limit_s));
    fak_json_push_format(argv, "--job-name=%s", submission->name);
    fak_json_push_format(argv, "--chdir=%s", fak_or(here, "/"));
    fak_json_push_format(argv, "--output=%s", log.bytes);
    if (submission->waits)
        fak_json_push_format(argv, "--wait");
    FAK_EACH (argument, fak_json_get(slurm, "sbatch_args"))
        fak_json_push_format(argv, "%s", argument->valuestring);
    fak_json_push_format(argv, "%s", script_path);
    return argv;
}

static int print_job(const cJSON *sbatch, const char *script)
{
    FAK_AUTO_TEXT struct fak_text line = {0};
    FAK_EACH (word, sbatch) {
        fak_text_put(&line, line.size ? " " : "");
        fak_put_shell(&line, word->valuestring);
    }
    printf("%s\n\n%s", line.bytes, script);
    return FAK_EXIT_OK;
}

/* sbatch prints the job's number itself. */
static int call_sbatch(const cJSON *sbatch, const char *program)
{
    FAK_AUTO char **argv = (char **)fak_json_argv(sbatch);
    pid_t child;
    int status = 0;
    if (posix_spawn(&child, program, NULL, NULL, argv, environ) != 0 ||
        waitpid(child, &status, 0) < 0)
        return FAK_EXIT_FAILED;
    return WIFEXITED(status) ? WEXITSTATUS(status) : FAK_EXIT_FAILED;
}

/* Zeros if there is none. Opening it makes a shared file system look afresh. */
static struct stat run_file_state(const char *out)
{
    FAK_AUTO char *path = fak_format("%s/run.json", out);
    FAK_AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat file;
    return fd >= 0 && fstat(fd, &file) == 0 ? file : (struct stat){0};
}

/* Against its earlier state and not the time, since the nodes have clocks of their own. */
static bool run_was_written(const char *out, const struct stat *before)
{
    struct stat now = run_file_state(out);
    return now.st_size &&
           (now.st_ino != before->st_ino || now.st_mtim.tv_sec != before->st_mtim.tv_sec ||
            now.st_mtim.tv_nsec != before->st_mtim.tv_nsec);
}

int slurm_submit(const struct submission *submission)
{
    const char *out = submission->out;
    FAK_AUTO char *script_path = fak_format("%s.sbatch", out);
    FAK_AUTO char *secrets_path = fak_format("%s.secrets", out);
    FAK_AUTO char *log_path = fak_format("%s.log", out);
    FAK_AUTO_TEXT struct fak_text secrets = {0};
    FAK_AUTO_TEXT struct fak_text script = {0};
    put_secrets(&secrets, submission);
    put_script(&script, submission, secrets.size ? secrets_path : NULL);
    FAK_AUTO_JSON cJSON *sbatch = sbatch_command(submission, script_path, log_path);
    if (submission->is_dry_run)
        return print_job(sbatch, script.bytes);
    bool waits = submission->waits;
    FAK_AUTO char *error = NULL;
    FAK_AUTO char *program = program_find("sbatch", NULL, NULL);
    if (!program)
        return fak_complain(FAK_EXIT_PENDING, COMMAND,
                            "there is no sbatch on the PATH; run this on a login node");
    bool written = fak_make_parents(script_path, &error) &&
                   fak_file_write(script_path, script.bytes, script.size, &error);
    unlink(secrets_path);
    mode_t mask = umask(077);
    written = written &&
              (!secrets.size || fak_file_write(secrets_path, secrets.bytes, secrets.size, &error));
    umask(mask);
    if (!written)
        return fak_complain(FAK_EXIT_FAILED, COMMAND, "%s", error);
    console_say("the run will be in %s, and the job's output in %s", out, log_path);
    struct stat before = run_file_state(out);
    int exit_code = call_sbatch(sbatch, program);
    if (waits || exit_code)
        unlink(secrets_path);
    FAK_AUTO_FD int log = waits && access(log_path, F_OK) == 0 ? log_open(log_path, NULL) : -1;
    FAK_AUTO char *tail = log >= 0 ? log_tail(log) : NULL;
    console_quote(tail);
    if (waits && !exit_code && !run_was_written(out, &before))
        return fak_complain(FAK_EXIT_PENDING, COMMAND,
                            "the job ended without writing a run in %s, as when it is cancelled in "
                            "the queue; submit it again",
                            out);
    return exit_code;
}
