#include "core/base/interrupt.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "fakrun/clock.h"

static volatile sig_atomic_t received;
static int64_t deadline_ns = INT64_MAX;

static void note_signal(int number)
{
    received = number;
}

void interrupt_watch(void)
{
    struct sigaction note = {.sa_handler = note_signal, .sa_flags = SA_RESTART}, hangup;
    sigaction(SIGINT, &note, NULL);
    sigaction(SIGTERM, &note, NULL);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* honour nohup */
        sigaction(SIGHUP, &note, NULL);
}

bool interrupted(void)
{
    return received != 0;
}

void interrupt_after(double seconds)
{
    deadline_ns = fak_deadline_ns(seconds);
}

const char *why_stop_measuring(void)
{
    if (interrupted())
        return "interrupted";
    return fak_now_ns() >= deadline_ns ? "stopped at its --deadline" : NULL;
}

void interrupt_pass_on(void)
{
    if (!received)
        return;
    fflush(NULL);
    signal(received, SIG_DFL);
    raise(received);
    _exit(128 + received); /* the first process of a container can't kill itself */
}
