/* Ctrl-C, SIGTERM, SIGHUP and --deadline ask a run to stop in good order. */
#ifndef CORE_BASE_INTERRUPT_H
#define CORE_BASE_INTERRUPT_H

#include <stdbool.h>

void interrupt_watch(void);
bool interrupted(void);
/* A deadline ends measuring only: what was measured by then is still verified. */
void interrupt_after(double seconds);
const char *why_stop_measuring(void); /* NULL while it may go on */
/* If a signal came, dies of it now, so that a calling shell stops too. */
void interrupt_pass_on(void);

#endif
