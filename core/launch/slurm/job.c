/* Of this process's variables, the job inherits only SLURM_*. What the manifest took from the
 * environment becomes an argument in the script, or if it is secret, a line in a file that only its
 * owner reads and the job removes. */
#include <math.h>
#include <unistd.h>

#include "core/base/console.h"
#include "core/launch/slurm/slurm.h"
#include "fakrun/display.h"
#include "fakrun/file.h"
#include "fakrun/flags.h"
#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define COMMAND "fakrun submit"

struct job {
    cJSON *sbatch; /* its arguments, the script last */
    char *script_path, *secrets_path, *log_path;
    struct fak_text script, secrets;
};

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

static void write_secrets(struct job *job, const struct submission *submission)
{
    FAK_EACH (variable, submission->secret_environment)
        put_export(&job->secrets, variable->string, variable->valuestring);
    if (!submission->secret_flags->child)
        return;
    fak_text_put(&job->secrets, "set -- \"$@\"");
    put_flags(&job->secrets, submission->secret_flags);
    fak_text_put(&job->secrets, "\n");
}

static void write_script(struct job *job, const struct submission *submission)
{
    FAK_AUTO char *self = program_self();
    fak_text_put(&job->script, "#!/bin/sh\n");
    put_export(&job->script, "PATH", fak_or(getenv("PATH"), "/usr/local/bin:/usr/bin:/bin"));
    for (const char *const *verb = FAK_LIST(". ", "rm -f "); job->secrets.size && *verb; verb++) {
        fak_text_put(&job->script, *verb);
        fak_put_shell(&job->script, job->secrets_path);
        fak_text_put(&job->script, "\n");
    }
    fak_text_put(&job->script, "exec ");
    fak_put_shell(&job->script, self);
    fak_text_put(&job->script, " run ");
    fak_put_shell(&job->script, submission->manifest);
    put_flags(&job->script, submission->flags);
    fak_text_put(&job->script, " \"$@\"\n");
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

static void write_sbatch(struct job *job, const struct submission *submission)
{
    const cJSON *slurm = submission->settings->values;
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
    fak_json_push_format(job->sbatch, "--job-name=%s", submission->name);
    fak_json_push_format(job->sbatch, "--chdir=%s", fak_or(here, "/"));
    fak_json_push_format(job->sbatch, "--output=%s", log.bytes);
    if (submission->waits)
        fak_json_push_format(job->sbatch, "--wait");
    FAK_EACH (argument, fak_json_get(slurm, "sbatch_args"))
        fak_json_push_format(job->sbatch, "%s", argument->valuestring);
    fak_json_push_format(job->sbatch, "%s", job->script_path);
}

static void job_free(struct job *job)
{
    cJSON_Delete(job->sbatch);
    free(job->script_path);
    free(job->secrets_path);
    free(job->log_path);
    fak_text_free(&job->script);
    fak_text_free(&job->secrets);
}

static void print_job(const struct job *job)
{
    FAK_AUTO_TEXT struct fak_text line = {0};
    FAK_EACH (word, job->sbatch) {
        fak_text_put(&line, line.size ? " " : "");
        fak_put_shell(&line, word->valuestring);
    }
    printf("%s\n\n%s", line.bytes, job->script.bytes);
}

/* sbatch prints the job's number itself. */
static int call_sbatch(const struct job *job, const char *program)
{
    FAK_AUTO char **argv = (char **)fak_json_argv(job->sbatch);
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

static int submit(const struct job *job, const char *out, bool waits)
{
    FAK_AUTO char *error = NULL;
    FAK_AUTO char *program = program_find("sbatch", NULL, NULL);
    if (!program)
        return fak_complain(FAK_EXIT_PENDING, COMMAND,
                            "there is no sbatch on the PATH; run this on a login node");
    bool written = fak_make_parents(job->script_path, &error) &&
                   fak_file_write(job->script_path, job->script.bytes, job->script.size, &error);
    unlink(job->secrets_path);
    mode_t mask = umask(077);
    written = written &&
              (!job->secrets.size ||
               fak_file_write(job->secrets_path, job->secrets.bytes, job->secrets.size, &error));
    umask(mask);
    if (!written)
        return fak_complain(FAK_EXIT_FAILED, COMMAND, "%s", error);
    console_say("the run will be in %s, and the job's output in %s", out, job->log_path);
    struct stat before = run_file_state(out);
    int exit_code = call_sbatch(job, program);
    if (waits || exit_code)
        unlink(job->secrets_path);
    FAK_AUTO_FD int log =
        waits && access(job->log_path, F_OK) == 0 ? log_open(job->log_path, NULL) : -1;
    FAK_AUTO char *tail = log >= 0 ? log_tail(log) : NULL;
    if (tail)
        console_quote(tail);
    if (waits && !exit_code && !run_was_written(out, &before))
        return fak_complain(FAK_EXIT_PENDING, COMMAND,
                            "the job ended without writing a run in %s, as when it is cancelled in "
                            "the queue; submit it again",
                            out);
    return exit_code;
}

int slurm_submit(const struct submission *submission)
{
    const char *out = submission->out;
    __attribute__((cleanup(job_free))) struct job job = {NULL, fak_format("%s.sbatch", out),
                                                         fak_format("%s.secrets", out),
                                                         fak_format("%s.log", out)};
    write_secrets(&job, submission);
    write_script(&job, submission);
    write_sbatch(&job, submission);
    if (!submission->is_dry_run)
        return submit(&job, out, submission->waits);
    print_job(&job);
    return FAK_EXIT_OK;
}
