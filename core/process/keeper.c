#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/secrets.h"
#include "core/base/tree.h"
#include "core/process/process.h"
#include "fakrun/clock.h"
#include "fakrun/file.h"

#define GRACE_S 2.0 /* between SIGTERM and SIGKILL */
#define NESTED_GRACE_S 3.0

struct keeper {
    pid_t child;
    bool child_ended, stop_asked;
    int status;
    int lifeline, signals, output, log;
    struct fak_text unwritten; /* may be the start of a secret */
};

static int held_fd = -1;

void keepers_hold(int fd)
{
    held_fd = fd;
}

static bool is_kept(int fd, const int *kept, size_t count)
{
    while (count--)
        if (kept[count] == fd)
            return true;
    return fd == held_fd;
}

/* An inherited lifeline would keep another keeper waiting, and an inherited standard output would
 * keep the reader of a pipe waiting. */
static void close_all_but(const int *kept, size_t count)
{
    int null = open("/dev/null", O_RDWR);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    DIR *listing = opendir("/proc/self/fd");
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fd != dirfd(listing) && !is_kept(fd, kept, count))
            close(fd);
    }
    if (listing)
        closedir(listing);
}

static void set_environment(const cJSON *additions)
{
    static const char *const proxies[] = {"http_proxy",  "HTTP_PROXY", "https_proxy",
                                          "HTTPS_PROXY", "all_proxy",  "ALL_PROXY"};
    for (size_t i = 0; i < FAK_COUNT(proxies); i++)
        unsetenv(proxies[i]);
    FAK_EACH (variable, additions) {
        FAK_AUTO char *value = fak_json_spell(variable);
        setenv(variable->string, value, true);
    }
}

static void *main_and_exit(void *launch)
{
    exit(((const struct launch *)launch)->main());
}

/* Sheds what executing a program would have. */
static _Noreturn void call_main(const struct launch *launch)
{
    prctl(PR_SET_NAME, "fakrun");
    closefrom(PASSED_FD_BASE + FAK_COUNT(launch->passed_fds));
    held_fd = -1;
    __fpurge(stdout);
    secrets_forget();
    /* A new thread gets a heap of its own. Filling the gaps in ours would copy a page for each. */
    pthread_t thread;
    if (pthread_create(&thread, NULL, main_and_exit, (void *)launch) == 0)
        pthread_join(thread, NULL);
    exit(launch->main());
}

static _Noreturn void become_program(const struct launch *launch, const char *program, int output)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* should the keeper itself be killed */
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    int parked[FAK_COUNT(launch->passed_fds)]; /* out of the way of the numbers that they get */
    for (size_t i = 0; i < FAK_COUNT(parked); i++)
        parked[i] = launch->passed_fds[i] ? fcntl(launch->passed_fds[i], F_DUPFD_CLOEXEC, 10) : -1;
    for (size_t i = 0; i < FAK_COUNT(parked); i++)
        if (parked[i] >= 0)
            dup2(parked[i], PASSED_FD_BASE + (int)i);
    sigset_t none;
    sigemptyset(&none);
    for (int number = 1; number < SIGRTMIN; number++)
        signal(number, SIG_DFL);
    if (launch->stopping.ignored_signal)
        signal(launch->stopping.ignored_signal, SIG_IGN);
    sigprocmask(SIG_SETMASK, &none, NULL);
    set_environment(launch->env);
    if (launch->main)
        call_main(launch);

    char **argv = (char **)fak_json_argv(launch->argv);
    argv[0] = (char *)program;
    if (!launch->folder || chdir(launch->folder) == 0)
        execv(program, argv);
    dprintf(STDERR_FILENO, "can't run %s: %s\n", program, strerror(errno));
    _exit(127);
}

static void write_log(struct keeper *keeper, bool at_end)
{
    secrets_mask(&keeper->unwritten, SECRET_IN_LOGS);
    size_t size = keeper->unwritten.size - (at_end ? 0 : secrets_unfinished(&keeper->unwritten));
    if (keeper->log >= 0)
        fak_write_all(keeper->log, keeper->unwritten.bytes, size);
    fak_text_drop(&keeper->unwritten, size);
}

static bool copy_output(struct keeper *keeper)
{
    char block[65536];
    ssize_t size = keeper->output >= 0 ? read(keeper->output, block, sizeof block) : -1;
    if (size == 0)
        fak_close_variable(&keeper->output);
    if (size > 0) {
        fak_text_add(&keeper->unwritten, block, (size_t)size);
        write_log(keeper, false);
    }
    return size > 0;
}

/* Waits for something to happen, and returns whether any child is left. */
static bool attend(struct keeper *keeper, int timeout_ms)
{
    struct pollfd watched[] = {{keeper->stop_asked ? -1 : keeper->lifeline, POLLIN, 0},
                               {keeper->signals, POLLIN, 0},
                               {keeper->output, POLLIN, 0}};
    poll(watched, FAK_COUNT(watched), timeout_ms);
    keeper->stop_asked |= watched[0].revents != 0;
    struct signalfd_siginfo signal;
    while (read(keeper->signals, &signal, sizeof signal) > 0)
        keeper->stop_asked |= signal.ssi_signo != SIGCHLD;
    copy_output(keeper);
    int status;
    pid_t ended;
    while ((ended = waitpid(-1, &status, WNOHANG)) > 0) {
        if (ended == keeper->child) {
            keeper->child_ended = true;
            keeper->status = status;
        }
    }
    return ended == 0;
}

static pid_t parent_of(const char *pid)
{
    FAK_AUTO char *path = fak_format("/proc/%s/stat", pid);
    FAK_AUTO_TEXT struct fak_text stat = {0};
    const char *name_end = fak_file_read(path, 4096, &stat, NULL) ? strrchr(stat.bytes, ')') : NULL;
    return name_end && strlen(name_end) > 4 ? (pid_t)strtol(name_end + 4, NULL, 10) : 0;
}

/* Orphans become the keeper's children, so going round again reaches every descendant. */
static void signal_children(int number)
{
    DIR *listing = opendir("/proc");
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && parent_of(entry->d_name) == getpid())
            kill(getpgid(pid) == pid ? -pid : pid, number);
    }
    if (listing)
        closedir(listing);
}

static void ask_to_end(struct keeper *keeper, const struct stopping *stopping)
{
    int64_t deadline_ns = fak_deadline_ns(stopping->grace_s);
    pid_t target = stopping->whole_group ? -keeper->child : keeper->child;
    if (!stopping->signal || keeper->child_ended || kill(target, stopping->signal) != 0)
        return;
    while (!keeper->child_ended && fak_now_ns() < deadline_ns)
        attend(keeper, 100);
}

static void end_descendants(struct keeper *keeper, double grace_s)
{
    int64_t deadline_ns = fak_deadline_ns(grace_s);
    for (bool first = true; attend(keeper, first ? 0 : 20); first = false) {
        if (fak_now_ns() > deadline_ns)
            signal_children(SIGKILL);
        else if (first || keeper->child_ended)
            signal_children(SIGTERM);
    }
}

void keeper_main(const struct launch *launch, const char *program, int lifeline)
{
    setsid();
    prctl(PR_SET_NAME, "fak-keeper"); /* so that `pkill fakrun` leaves it to clean up */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    sigset_t handled;
    sigemptyset(&handled);
    sigaddset(&handled, SIGCHLD);
    sigaddset(&handled, SIGTERM);
    sigprocmask(SIG_BLOCK, &handled, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    close_all_but((int[]){lifeline, launch->log_fd, launch->passed_fds[0], launch->passed_fds[1]},
                  4);

    int output[2];
    struct keeper keeper = {.lifeline = lifeline, .log = launch->log_fd};
    keeper.signals = signalfd(-1, &handled, SFD_NONBLOCK | SFD_CLOEXEC);
    if (keeper.signals < 0 || pipe2(output, O_CLOEXEC) != 0 || (keeper.child = fork()) < 0)
        _exit(127);
    if (keeper.child == 0)
        become_program(launch, program, output[1]);
    keeper.output = output[0];
    fcntl(keeper.output, F_SETFL, O_NONBLOCK);
    close_all_but((int[]){lifeline, keeper.log, keeper.signals, keeper.output}, 4);
    fak_write_all(lifeline, "", 1);

    while (!keeper.child_ended && !keeper.stop_asked)
        attend(&keeper, -1);
    ask_to_end(&keeper, &launch->stopping);
    end_descendants(&keeper, launch->nests ? NESTED_GRACE_S : GRACE_S);
    while (copy_output(&keeper))
        continue;
    write_log(&keeper, true);
    if (launch->scratch)
        tree_remove(launch->scratch);
    fak_write_all(lifeline, &keeper.status, sizeof keeper.status);
    _exit(0);
}
