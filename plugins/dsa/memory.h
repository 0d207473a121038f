#ifndef PLUGINS_DSA_MEMORY_H
#define PLUGINS_DSA_MEMORY_H

/* The most that this process can allocate and use. */
double host_bytes(void);

#endif
