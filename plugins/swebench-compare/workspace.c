/* What the agent and the harness run in. Their caches and inputs go in a scratch folder. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include <fakrun/file.h>

#include "compare.h"

#define REMOVE_TIMEOUT_S 120

/* The host ends this with SIGTERM, however the step ends. $0 is the folder and $1 Docker's client.
 */
static const char cleaner[] =
    "tidy() { for ids in \"$0\"/*/*/container \"$0\"/" GRADERS_FILE "; do "
    "test -s \"$ids\" && \"$1\" rm -f $(cat \"$ids\") & done; "
    "wait; rm -rf \"$0\"; exit; }; trap 'tidy \"$1\"' TERM; "
    "while sleep 86400; do :; done 2>/dev/null";

/* Not by realpath: an interpreter finds its virtual environment by the link's own name. */
static char *absolute_if_path(const char *program)
{
    FAK_AUTO char *here = getcwd(NULL, 0);
    return here && *program != '/' && strchr(program, '/') ? fak_format("%s/%s", here, program)
                                                           : fak_copy(program);
}

bool job_fail(const struct job *job, const char *format, ...)
{
    FAK_FORMATTED(reason, format);
    job->host->given->fail("%s", reason);
    return false;
}

bool job_open(struct job *job, const struct fak_run *host)
{
    FAK_AUTO char *error = NULL;
    const char *private = host->path("private/tasks");
    FAK_AUTO char *temporary = realpath(fak_or(getenv("TMPDIR"), "/tmp"), NULL);
    FAK_AUTO char *scratch = fak_format("%s/fakrun-swebench-XXXXXX", fak_or(temporary, "/tmp"));
    *job = (struct job){
        .host = host,
        .selection = pinned(host->given, "selection"),
        .python = absolute_if_path(host->given->text("python")),
        .folder = fak_copy_bytes(private, strlen(private) - strlen("/private/tasks")),
    };
    if (!dataset_load(host->given, &job->dataset, &error))
        return job_fail(job, "%s", error);
    if (!mkdtemp(scratch))
        return job_fail(job, "can't make %s: %s; set TMPDIR", scratch, strerror(errno));
    job->scratch = FAK_TAKE(scratch);
    job->cleaner =
        host->spawn(FAK_COMMAND(.argv = FAK_LIST("sh", "-c", cleaner, job->scratch,
                                                 host->given->text("container_engine"))));
    return true;
}

void job_close(struct job *job)
{
    if (job->scratch)
        job->host->stop(job->cleaner);
    fak_dataset_free(&job->dataset);
    cJSON_Delete(job->selection);
    cJSON_Delete(job->run_args);
    free(job->python);
    free(job->scratch);
    free(job->folder);
}

char *task_text(const struct job *job, const char *id, const char *column)
{
    return fak_span_text(fak_span_get(fak_dataset_find(&job->dataset, id)->source, column));
}

bool job_write(const struct job *job, const char *path, const char *text)
{
    FAK_AUTO char *error = NULL;
    return (fak_make_parents(path, &error) && fak_file_write(path, text, strlen(text), &error)) ||
           job_fail(job, "%s", error);
}

void containers_remove(const struct job *job, const cJSON *names)
{
    FAK_AUTO_JSON cJSON *argv =
        fak_json("[%s, 'rm', '-f']", job->host->given->text("container_engine"));
    FAK_EACH (name, names)
        fak_json_push(argv, fak_json_clone(name));
    FAK_AUTO const char **arguments = fak_json_argv(argv);
    int exit_code;
    if (names->child)
        job->host->capture(arguments, REMOVE_TIMEOUT_S, &exit_code);
}

int job_spawn(const struct job *job, const cJSON *argv, const cJSON *env, const char *folder,
              const char *log)
{
    FAK_AUTO char *cache = fak_format("HF_HOME=%s/cache", job->scratch);
    FAK_AUTO_JSON cJSON *all = fak_json("['PYTHONUTF8=1', 'HF_HUB_OFFLINE=1', %s]", cache);
    FAK_EACH (pair, env)
        fak_json_push(all, fak_json_clone(pair));
    FAK_AUTO const char **arguments = fak_json_argv(argv);
    FAK_AUTO const char **variables = fak_json_argv(all);
    return job->host->spawn(
        FAK_COMMAND(.argv = arguments, .env = variables, .folder = folder, .log = log));
}
