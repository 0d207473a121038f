/* Threads that share out numbered tasks. The caller is one of them. */
#ifndef KERNELS_DSA_POOL_H
#define KERNELS_DSA_POOL_H

#include <stddef.h>

struct fak_pool;

/* `worker` is below the number of threads. */
typedef void fak_pool_task(void *context, size_t task, int worker);

struct fak_pool *fak_pool_new(int threads); /* NULL if they can't be started */
void fak_pool_run(struct fak_pool *pool, size_t tasks, fak_pool_task *task, void *context);
void fak_pool_free(struct fak_pool *pool);

#endif
