/* Child processes that can't outlive their parent.
 *
 * Each program runs under a keeper: a process in a session of its own that holds one end of a
 * socket, the lifeline. When the program ends, or the parent's end closes for any reason, SIGKILL
 * included, the keeper ends every descendant, even one that left the process group. */
#ifndef CORE_PROCESS_PROCESS_H
#define CORE_PROCESS_PROCESS_H

#include <sys/types.h>

#include "fakrun/json.h"

#define PASSED_FD_BASE 3

/* How a program is asked to end, before all its descendants are ended. {0} does not ask. */
struct stopping {
    int signal;
    double grace_s;
    bool whole_group;
    int ignored_signal; /* one that the program starts out ignoring, or 0 */
};

struct launch {
    const cJSON *argv;
    const cJSON *env;    /* name: value, added to this process's own less its proxy variables */
    const char *folder;  /* the working folder, which relative programs start from; may be NULL */
    int log_fd;          /* takes standard output and error, with secrets masked; -1 for none */
    const char *scratch; /* a folder to remove at the end, or NULL */
    int passed_fds[2];   /* become descriptors 3 and 4; 0 for none */
    bool nests;          /* it starts keepers of its own, which need time to clean up */
    struct stopping stopping;
    int (*main)(void); /* if set, a copy of this process calls it, and nothing is executed */
};

struct process {
    pid_t keeper; /* 0 before the start and after the end */
    int lifeline; /* readable once it has ended */
    int status;   /* as waitpid gives it */
};

bool process_start(struct process *process, const struct launch *launch, char **error);
/* Whether it has ended, with all its descendants. A signal cuts the wait short. */
bool process_wait(struct process *process, double timeout_s);
void process_stop(struct process *process);
int process_exit_code(const struct process *process); /* 128 + n for signal n */
char *process_ending(const struct process *process);  /* "exited with status 1" */

/* log.c. A log to read back: a file to append to, or with no path, memory. -1 on failure. */
int log_open(const char *path, char **error);
char *log_read(int log_fd, size_t last_bytes);
char *log_tail(int log_fd); /* its last lines */
/* The last line that is no warning, without colours and without a logger's opening. */
char *log_latest(int log_fd);

/* The absolute path that a command's first word stands for, or NULL. "fakrun" is this program. */
char *program_find(const char *name, const char *folder, const cJSON *env);
FAK_NEVER_NULL char *program_self(void);

/* Every later keeper holds this descriptor open until all that it started has ended. */
void keepers_hold(int fd);
/* The keeper's whole life, in the child of a fork. */
_Noreturn void keeper_main(const struct launch *launch, const char *program, int lifeline);

#endif
