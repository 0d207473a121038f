/* The programs that a plugin starts. */
#include "core/process/process.h"
#include "core/record/record.h"
#include "core/worker/worker.h"
#include "fakrun/clock.h"
#include "fakrun/file.h"

enum {
    CAPTURE_MAX_BYTES = 1 << 20
};

static struct process *children;
static size_t child_count;

static int start(const struct fak_command *command, int log_fd)
{
    FAK_AUTO_JSON cJSON *argv = fak_json("[]");
    FAK_AUTO_JSON cJSON *env = fak_json("{}");
    for (const char *const *word = command->argv; word && *word; word++)
        fak_json_push(argv, fak_json("%s", *word));
    for (const char *const *pair = command->env; pair && *pair; pair++) {
        FAK_AUTO char *name = fak_copy_bytes(*pair, strcspn(*pair, "="));
        const char *equals = strchr(*pair, '=');
        fak_json_set(env, name, fak_json("%s", equals ? equals + 1 : ""));
    }
    FAK_AUTO char *folder = realpath(fak_or(command->folder, "."), NULL);
    struct process process;
    if (!folder ||
        !process_start(
            &process,
            &(struct launch){.argv = argv, .env = env, .folder = folder, .log_fd = log_fd}, NULL))
        return FAK_NOT_STARTED;
    *FAK_PUSH(children, child_count) = process;
    return (int)child_count - 1;
}

int child_spawn(const struct fak_command *theirs)
{
    struct fak_command command;
    copy_sized(&command, sizeof command, theirs, theirs->size);
    if (!command.log)
        return start(&command, -1);
    if (!is_sealed_name(command.log))
        worker_abandon("the plugin named the log \"%s\"; start it with private/", command.log);
    FAK_AUTO char *path = rung_file_path(job_text("rung"), command.log);
    FAK_AUTO char *error = NULL;
    FAK_AUTO_FD int log = log_open(path, &error);
    if (log < 0)
        worker_abandon("%s", error);
    return start(&command, log);
}

static bool is_child(int child)
{
    return child >= 0 && (size_t)child < child_count;
}

int child_wait(int child, double timeout_s)
{
    if (!is_child(child))
        return FAK_NOT_STARTED;
    int64_t deadline_ns = fak_deadline_ns(timeout_s);
    while (!process_wait(&children[child], fak_seconds(deadline_ns - fak_now_ns())))
        if (fak_now_ns() >= deadline_ns)
            return FAK_TIMED_OUT;
    return process_exit_code(&children[child]);
}

void child_stop(int child)
{
    if (is_child(child))
        process_stop(&children[child]);
}

const char *child_capture(const char *const *argv, double timeout_s, int *exit_code)
{
    FAK_AUTO_FD int log = log_open(NULL, NULL);
    int child = start(FAK_COMMAND(.argv = argv), log);
    *exit_code = child_wait(child, timeout_s);
    child_stop(child);
    return worker_keep(log_read(log, CAPTURE_MAX_BYTES));
}

void children_stop_all(void)
{
    for (size_t i = 0; i < child_count; i++)
        process_stop(&children[i]);
}
