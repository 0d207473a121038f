#include "core/process/process.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fakrun/file.h"

char *program_self(void)
{
    char *path = realpath("/proc/self/exe", NULL);
    return path ? path : fak_format("/proc/%d/exe", (int)getpid());
}

static char *executable(const char *folder, const char *path)
{
    FAK_AUTO char *full =
        *path == '/' || !folder ? fak_copy(path) : fak_format("%s/%s", folder, path);
    struct stat file;
    bool runs = stat(full, &file) == 0 && S_ISREG(file.st_mode) && access(full, X_OK) == 0;
    return runs ? FAK_TAKE(full) : NULL;
}

char *program_find(const char *name, const char *folder, const cJSON *env)
{
    if (fak_equal(name, "fakrun"))
        return program_self();
    if (strchr(name, '/'))
        return executable(folder, name);
    FAK_AUTO char *search =
        fak_copy(fak_or(fak_json_text(env, "PATH"), fak_or(getenv("PATH"), "/usr/bin:/bin")));
    for (char *rest = search, *place; (place = strsep(&rest, ":"));) {
        FAK_AUTO char *candidate = fak_format("%s/%s", fak_or(place, "."), name);
        char *found = executable(folder, candidate);
        if (found)
            return found;
    }
    return NULL;
}

bool process_start(struct process *process, const struct launch *launch, char **error)
{
    *process = (struct process){0};
    const char *name = fak_or(cJSON_GetStringValue(fak_json_first(launch->argv)), "");
    FAK_AUTO char *program = program_find(name, launch->folder, launch->env);
    if (!program)
        return fak_fail(error, "the program \"%s\" is not installed, or not executable", name);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return fak_fail(error, "can't start %s: %s", name, strerror(errno));
    pid_t keeper = fork();
    if (keeper == 0)
        keeper_main(launch, program, ends[1]);
    fak_close_variable(&ends[1]);
    if (keeper < 0) {
        fak_close_variable(&ends[0]);
        return fak_fail(error, "can't start %s: %s", name, strerror(errno));
    }
    char started; /* until the keeper says so, it holds copies of our sockets and their ports */
    TEMP_FAILURE_RETRY(read(ends[0], &started, 1));
    *process = (struct process){.keeper = keeper, .lifeline = ends[0]};
    return true;
}

static void reap(struct process *process)
{
    int keeper_status = 0;
    ssize_t size =
        TEMP_FAILURE_RETRY(read(process->lifeline, &process->status, sizeof process->status));
    TEMP_FAILURE_RETRY(waitpid(process->keeper, &keeper_status, 0));
    if (size != sizeof process->status)
        process->status = keeper_status;
    fak_close_variable(&process->lifeline);
    process->keeper = 0;
}

bool process_wait(struct process *process, double timeout_s)
{
    struct pollfd lifeline = {.fd = process->lifeline, .events = POLLIN};
    int timeout_ms = (int)fmin(fmax(ceil(timeout_s * 1000), 0), INT32_MAX);
    if (process->keeper && poll(&lifeline, 1, timeout_ms) > 0)
        reap(process);
    return !process->keeper;
}

void process_stop(struct process *process)
{
    if (!process->keeper)
        return;
    shutdown(process->lifeline, SHUT_WR);
    reap(process);
}

int process_exit_code(const struct process *process)
{
    return WIFSIGNALED(process->status) ? 128 + WTERMSIG(process->status)
                                        : WEXITSTATUS(process->status);
}

char *process_ending(const struct process *process)
{
    if (!WIFSIGNALED(process->status))
        return fak_format("exited with status %d", WEXITSTATUS(process->status));
    return fak_format("died of SIG%s", fak_or(sigabbrev_np(WTERMSIG(process->status)), "NAL"));
}
