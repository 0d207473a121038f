#ifndef CORE_PROCESS_PORT_H
#define CORE_PROCESS_PORT_H

#include <stdbool.h>

/* Finds a free TCP port, and returns a descriptor that holds it until it is closed; or -1. */
int port_reserve(int *port);
/* Whether anything listens on it, at any local address. */
bool port_is_taken(int port);
/* Whether it accepts a connection on loopback. */
bool port_answers(int port);
/* Listens on a free port of loopback, and accepts nothing. -1 on failure. */
int port_listen(int *port);
bool port_was_called(int listener); /* whether a connection waits there */

#endif
