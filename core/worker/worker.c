#include "core/worker/worker.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "core/base/secrets.h"
#include "core/process/step.h"
#include "fakrun/file.h"
#include "fakrun/flags.h"

struct worker worker;

static char **lent;
static size_t lent_count;
static bool has_failed;

const char *job_text(const char *key)
{
    return fak_json_words(worker.job, key);
}

void worker_send(const char *kind, cJSON *body)
{
    FAK_AUTO_JSON cJSON *event = fak_json("{}");
    fak_json_set(event, kind, body);
    secrets_mask_json(event);
    FAK_AUTO_TEXT struct fak_text line = {0};
    fak_json_write(&line, event);
    fak_text_put(&line, "\n");

    if (!fak_write_all(WORKER_EVENT_FD, line.bytes, line.size))
        _exit(FAK_EXIT_FAILED);
}

const char *worker_keep(char *memory)
{
    return *FAK_PUSH(lent, lent_count) = memory;
}

void worker_report(const struct failure *failure)
{
    has_failed = true;
    worker_send("failure", fak_json("{reason: %s, log_tail?: %s, pending: %i}", failure->reason,
                                    failure->log_tail, failure->pending));
}

int worker_fail(const char *format, ...)
{
    FAK_FORMATTED(reason, format);
    worker_report(&(struct failure){.reason = reason});
    return -1;
}

void worker_pending(const char *format, ...)
{
    FAK_FORMATTED(reason, format);
    worker_report(&(struct failure){.reason = reason, .pending = true});
}

void worker_abandon(const char *format, ...)
{
    FAK_FORMATTED(reason, format);
    worker_report(&(struct failure){.reason = reason});
    _exit(FAK_EXIT_FAILED);
}

void worker_leave(void)
{
    worker_send("done", NULL);
    _exit(FAK_EXIT_OK);
}

void copy_sized(void *ours, size_t our_size, const void *theirs, size_t their_size)
{
    memset(ours, 0, our_size);
    memcpy(ours, theirs, their_size < our_size ? their_size : our_size);
}

char *path_under(const char *folder, const char *rung, const char *file)
{
    FAK_AUTO char *segments = fak_format("/%s/", fak_or(file, ""));
    if (strstr(segments, "/../") || strstr(segments, "/./") || strstr(segments, "//"))
        worker_abandon("the plugin named the file \"%s\"; use a plain relative name", file);
    return fak_format("%s/%s/%s", folder, rung, file);
}

char *rung_file_path(const char *rung, const char *file)
{
    return path_under(job_text("run_folder"), rung, file);
}

static int take_step(const char *name)
{
    static const struct {
        const char *name;
        int (*take)(void);
        bool pure;
    } steps[] = {
        {"load", step_load, false},   {"prepare", step_prepare, false},
        {"run", step_measure, false}, {"verify", step_verify, true},
        {"emit", step_emit, true},    {"rows", step_rows, true},
    };
    for (size_t i = 0; i < FAK_COUNT(steps); i++) {
        if (!fak_equal(steps[i].name, name))
            continue;
        if (steps[i].pure)
            clearenv();
        if (chdir(steps[i].pure ? "/" : fak_or(job_text("folder"), "/")) != 0)
            return worker_fail("can't enter %s", job_text("folder"));
        return steps[i].take();
    }
    return worker_fail("there is no step \"%s\"", name);
}

int worker_main(void)
{
    FAK_AUTO char *job = log_read(WORKER_JOB_FD, SIZE_MAX);
    worker.job = fak_json_from(job);
    if (!worker.job)
        return fak_complain(FAK_EXIT_USAGE, "fakrun", WORKER_ARGUMENT " is for fakrun's own use");
    close(WORKER_JOB_FD);
    fcntl(WORKER_EVENT_FD, F_SETFD, FD_CLOEXEC);
    signal(SIGPIPE, SIG_IGN);
    setvbuf(stdout, NULL, _IOLBF, 0);
    FAK_EACH (secret, fak_json_get(worker.job, "secrets"))
        secrets_add(secret->valuestring);

    if (plugin_load() == 0 && take_step(job_text("step")) != 0 && !has_failed)
        worker_fail("the plugin's %s failed without saying why", job_text("step"));
    arms_close_all();
    children_stop_all();
    worker_send("done", NULL);
    return FAK_EXIT_OK;
}
