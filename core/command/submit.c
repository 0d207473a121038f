#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/console.h"
#include "core/command/commands.h"
#include "core/launch/slurm/slurm.h"
#include "fakrun/display.h"
#include "fakrun/file.h"

static const struct fak_usage usage = {
    .command = "fakrun submit",
    .operand = "MANIFEST",
    .summary = "Runs a battery as one Slurm job, after checking all that can be checked here.",
    .example = "fakrun submit battery.toml --set account=team --set partition=gpu --wait",
    .flags =
        (const struct fak_flag[]){{"wait", NULL, "until the job ends, and exit as the run did"},
                                  {"dry-run", NULL, "print the sbatch command and its script"},
                                  ONLY_FLAG,
                                  RUN_FLAGS,
                                  MANIFEST_FLAGS,
                                  {0}},
};

static void require_job_keys(struct manifest *manifest)
{
    const struct node *table = node_get(manifest->root, "slurm");
    for (const char *const *key = FAK_LIST("account", "partition", "time"); *key; key++)
        if (fak_is_empty(fak_json_text(manifest->slurm, *key)))
            mistake(&manifest->mistakes,
                    node_get(table, *key) ? node_get(table, *key)->at
                    : table               ? table->at
                                          : (struct place){0},
                    "a job needs \"%s\" under [slurm]; give it a value", *key);
    FAK_EACH (argument, fak_json_get(manifest->slurm, "sbatch_args"))
        if (fak_starts_with(argument->valuestring, "--time=") ||
            fak_equal(argument->valuestring, "--time") ||
            fak_starts_with(argument->valuestring, "-t"))
            mistake(&manifest->mistakes, node_get(table, "sbatch_args")->at,
                    "[slurm]: give the limit as \"time\", which the plan is held against");
    const char *image = fak_json_words(manifest->slurm, "container");
    FAK_AUTO char *file = *image == '/' || *image == '.' ? manifest_path(manifest, image) : NULL;
    if (file && access(file, R_OK) != 0)
        mistake(&manifest->mistakes, node_get(table, "container")->at,
                "[slurm]: the image %s can't be read; import it first", file);
}

/* A resumed run has less left to do, and one with a deadline means to stop early. */
static void require_a_chance(struct battery *battery, const cJSON *flags, bool resumes)
{
    struct manifest *manifest = battery->manifest;
    FAK_EACH (rung, fak_json_get(manifest->pins, "rungs")) {
        const char *objection = fak_json_text(fak_json_get(rung, "pins"), "will_fail");
        if (objection && battery_selects(battery, rung))
            mistake(&manifest->mistakes, manifest_place(manifest, "rung", rung->string, NULL),
                    "rung \"%s\" would fail: %s", rung->string, objection);
    }
    double limit_s = slurm_time_s(fak_json_words(manifest->slurm, "time")),
           expected_s = battery_expected_s(battery);
    if (expected_s > limit_s - slurm_notice_s(limit_s) && !resumes &&
        fak_json_number(flags, "deadline", INFINITY) > limit_s)
        mistake(&manifest->mistakes, node_get(node_get(manifest->root, "slurm"), "time")->at,
                "this plan takes at least %.2f hours, and [slurm]'s time is %.2f; raise it, run a "
                "part with --only, "
                "or give a --deadline within it and --resume later",
                expected_s / 3600, limit_s / 3600);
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
    FAK_AUTO char *path = fak_format("%s/" RUN_FILE, out);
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
        return fak_complain(FAK_EXIT_PENDING, usage.command,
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
        return fak_complain(FAK_EXIT_FAILED, usage.command, "%s", error);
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
        return fak_complain(FAK_EXIT_PENDING, usage.command,
                            "the job ended without writing a run in %s, as when it is cancelled in "
                            "the queue; submit it again",
                            out);
    return exit_code;
}

static char *absolute(const char *path)
{
    FAK_AUTO char *here = getcwd(NULL, 0);
    char *whole = *path == '/' ? fak_copy(path) : fak_format("%s/%s", fak_or(here, ""), path);
    for (size_t size = strlen(whole); size > 1 && whole[size - 1] == '/';)
        whole[--size] = '\0';
    return whole;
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
    FAK_AUTO char *out = fak_copy(fak_json_text(flags, "out"));
    if (resuming && !out && access(request.path, R_OK) == 0)
        out = latest_run_of(request, &catalog);
    FAK_AUTO char *run_file = fak_format("%s/" RUN_FILE, fak_or(out, ""));
    FAK_AUTO_JSON cJSON *earlier =
        resuming && out ? fak_file_read_json(run_file, DOCUMENT_MAX_BYTES, NULL) : NULL;
    if (out && !earlier && !folder_is_free(out, resuming, &error))
        return fak_complain(FAK_EXIT_USAGE, usage.command, "%s", error);
    AUTO_MANIFEST struct manifest manifest;
    request.run = earlier;
    if (!manifest_load(&manifest, &request, &catalog))
        return FAK_EXIT_USAGE;
    require_job_keys(&manifest);
    AUTO_BATTERY struct battery battery = battery_new(&manifest);
    if (!battery_prepare(&battery, earlier))
        return FAK_EXIT_USAGE;
    require_a_chance(&battery, flags, earlier != NULL);
    if (mistakes_report(&manifest.mistakes))
        return FAK_EXIT_USAGE;
    if (!out)
        out = folder_name_new(fak_json_words(manifest.pins, "name"));
    FAK_AUTO char *folder = absolute(out);
    FAK_AUTO char *path = absolute(request.path);
    AUTO_JOB struct job job = job_for(&manifest, path, folder, flags);
    if (!fak_json_true(flags, "dry-run"))
        return submit(&job, folder, fak_json_true(flags, "wait"));
    print_job(&job);
    return FAK_EXIT_OK;
}
