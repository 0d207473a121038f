#include "core/process/step.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <unistd.h>

#include "core/base/console.h"
#include "core/base/interrupt.h"
#include "fakrun/clock.h"
#include "fakrun/file.h"

#define TICK_MS 100
#define LEAST_ALLOWANCE_S 3.0

double step_allowance_s(const struct plan_rung *rung)
{
    return fmax(rung->timeout_s, LEAST_ALLOWANCE_S);
}

const cJSON *step_all(const struct step *step, const char *kind)
{
    return fak_json_get(step->events, kind);
}

const cJSON *step_last(const struct step *step, const char *kind)
{
    const cJSON *all = step_all(step, kind);
    return fak_json_at(all, fak_json_size(all) - 1);
}

void step_free(struct step *step)
{
    failure_free(&step->failure);
    cJSON_Delete(step->events);
}

static void take_event(struct step *step, const char *line, size_t size)
{
    FAK_AUTO_JSON cJSON *event = fak_json_parse(line, size, NULL);
    if (!cJSON_IsObject(event) || !event->child)
        return;
    const cJSON *body = event->child;
    if (fak_equal(body->string, "progress")) {
        console_progress((size_t)fak_json_integer(body, "done", 0),
                         (size_t)fak_json_integer(body, "total", 0),
                         fak_json_words(body, "detail"));
    } else if (fak_equal(body->string, "say")) {
        console_say("%s", fak_or(body->valuestring, ""));
    } else {
        if (!step_all(step, body->string))
            fak_json_set(step->events, body->string, fak_json("[]"));
        fak_json_push(fak_json_edit(step->events, body->string), fak_json_clone(body));
    }
}

/* Returns whether it read anything. */
static bool read_events(struct step *step, int *fd, struct fak_text *unread)
{
    char block[65536];
    ssize_t size = *fd >= 0 ? read(*fd, block, sizeof block) : -1;
    if (size == 0)
        fak_close_variable(fd);
    if (size <= 0)
        return false;
    size_t taken = 0, searched = unread->size;
    fak_text_add(unread, block, (size_t)size);
    for (char *end; (end = memchr(unread->bytes + searched, '\n', unread->size - searched));) {
        take_event(step, unread->bytes + taken, (size_t)(end - unread->bytes) - taken);
        taken = searched = (size_t)(end - unread->bytes) + 1;
    }
    fak_text_drop(unread, taken);
    return true;
}

static bool may_go_on(const struct step_request *request, int64_t deadline_ns, struct step *step)
{
    if (interrupted())
        return failure_set_pending(&step->failure, "interrupted");
    if (fak_now_ns() > deadline_ns)
        return failure_set(&step->failure, "%s did not finish within its timeout_s of %g s",
                           request->name, request->timeout_s);
    return !request->may_go_on || request->may_go_on(request->context, step);
}

static void follow(struct step *step, const struct step_request *request, struct process *worker,
                   int *events)
{
    FAK_AUTO_TEXT struct fak_text unread = {0};
    int64_t deadline_ns = fak_deadline_ns(request->timeout_s);
    while (!process_wait(worker, 0) && may_go_on(request, deadline_ns, step)) {
        struct pollfd watched[] = {{*events, POLLIN, 0}, {worker->lifeline, POLLIN, 0}};
        poll(watched, FAK_COUNT(watched), TICK_MS);
        read_events(step, events, &unread);
        console_tick();
    }
    process_stop(worker);
    while (read_events(step, events, &unread))
        continue;
    if (request->may_go_on)
        request->may_go_on(request->context, step);
}

static void judge_ending(struct step *step, const struct step_request *request,
                         const struct process *worker, int log_fd)
{
    const cJSON *failed = fak_json_first(step_all(step, "failure"));
    FAK_AUTO char *ending = process_ending(worker);
    if (failed)
        failure_copy(&step->failure, &(struct failure){(char *)fak_json_text(failed, "reason"),
                                                       (char *)fak_json_text(failed, "log_tail"),
                                                       fak_json_true(failed, "pending")});
    else if (!step_all(step, "done") || process_exit_code(worker) != 0)
        failure_set(&step->failure, "the plugin %s in %s", ending, request->name);
    if (step->failure.reason && !step->failure.log_tail)
        step->failure.log_tail = log_tail(log_fd);
}

/* The job holds keys, so it travels in memory: not in a file, an argument or the environment. */
static int job_in_memory(const struct step_request *request, char **error)
{
    FAK_AUTO_JSON cJSON *job = request->job;
    fak_json_set(job, "step", fak_json("%s", request->name));
    fak_json_set(job, "plugin", fak_json("%s", request->plugin->name));
    fak_json_set(job, "library", fak_json("%s", request->plugin->path));
    FAK_AUTO char *text = fak_json_compact(job);
    int fd = log_open(NULL, error);
    if (fd >= 0 && !fak_write_all(fd, text, strlen(text)))
        fak_close_variable(&fd);
    return fd;
}

struct started_step step_start(const struct step_request *request)
{
    FAK_AUTO char *error = NULL;
    FAK_AUTO_FD int job = job_in_memory(request, &error);
    FAK_AUTO_JSON cJSON *argv = fak_json("['fakrun', %s]", WORKER_ARGUMENT);
    struct started_step started = {*request, .log = log_open(request->log, &error)};
    int events[2] = {-1, -1};
    bool measures = fak_equal(request->name, "run");
    if (job < 0 || started.log < 0 || pipe2(events, O_CLOEXEC) != 0 ||
        !process_start(&started.worker,
                       &(struct launch){.argv = argv,
                                        .log_fd = started.log,
                                        .passed_fds = {job, events[1]},
                                        .nests = true,
                                        .main = measures ? NULL : worker_main},
                       &error))
        started.error = fak_copy(fak_or(error, strerror(errno)));
    fak_close_variable(&events[1]);
    started.events = events[0];
    return started;
}

struct step step_finish(struct started_step *started)
{
    const struct step_request *request = &started->request;
    struct step step = {.events = fak_json("{}")};
    if (started->error) {
        failure_set(&step.failure, "can't start %s: %s", request->name, started->error);
    } else {
        fcntl(started->events, F_SETFL, O_NONBLOCK);
        follow(&step, request, &started->worker, &started->events);
        judge_ending(&step, request, &started->worker, started->log);
    }
    if (request->log && lseek(started->log, 0, SEEK_END) == 0)
        unlink(request->log);
    fak_close_variable(&started->events);
    fak_close_variable(&started->log);
    free(FAK_TAKE(started->error));
    return step;
}

struct step step_run(const struct step_request *request)
{
    struct started_step started = step_start(request);
    return step_finish(&started);
}
