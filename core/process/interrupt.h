/* Ctrl-C, SIGTERM and SIGHUP ask a run to stop in good order. */
#ifndef CORE_PROCESS_INTERRUPT_H
#define CORE_PROCESS_INTERRUPT_H

#include <stdbool.h>

void interrupt_watch(void);
bool interrupted(void);
/* If a signal came, dies of it now, so that a calling shell stops too. */
void interrupt_pass_on(void);

#endif
