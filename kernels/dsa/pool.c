#include "kernels/dsa/pool.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

/* Waking a thread takes as long as a whole stage may, so one looks for work this often first. */
enum {
    LOOKS = 2000
};

struct fak_pool {
    pthread_mutex_t lock;
    pthread_cond_t wake;
    atomic_size_t round, next;
    atomic_int working, named;
    size_t tasks;
    fak_pool_task *task; /* NULL ends the threads */
    void *context;
    int started;
    pthread_t threads[];
};

static void take_tasks(struct fak_pool *pool, int worker)
{
    for (size_t task; (task = atomic_fetch_add(&pool->next, 1)) < pool->tasks;)
        pool->task(pool->context, task, worker);
}

static void await_round(struct fak_pool *pool, size_t round)
{
    for (int look = 0; look < LOOKS; look++) {
        if (pool->round == round)
            return;
        sched_yield();
    }
    pthread_mutex_lock(&pool->lock);
    while (pool->round != round)
        pthread_cond_wait(&pool->wake, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

static void *serve(void *argument)
{
    struct fak_pool *pool = argument;
    int worker = ++pool->named;
    for (size_t round = 1;; round++) {
        await_round(pool, round);
        if (!pool->task)
            return NULL;
        take_tasks(pool, worker);
        pool->working--;
    }
}

static void begin_round(struct fak_pool *pool, fak_pool_task *task)
{
    pool->task = task;
    pool->next = 0;
    pool->working = pool->started;
    pthread_mutex_lock(&pool->lock);
    pool->round++;
    pthread_cond_broadcast(&pool->wake);
    pthread_mutex_unlock(&pool->lock);
}

struct fak_pool *fak_pool_new(int threads)
{
    struct fak_pool *pool = calloc(1, sizeof *pool + (size_t)threads * sizeof *pool->threads);
    if (!pool)
        return NULL;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->wake, NULL);
    for (; pool->started < threads - 1; pool->started++) {
        if (pthread_create(&pool->threads[pool->started], NULL, serve, pool) != 0) {
            fak_pool_free(pool);
            return NULL;
        }
    }
    return pool;
}

void fak_pool_run(struct fak_pool *pool, size_t tasks, fak_pool_task *task, void *context)
{
    if (tasks == 1) {
        task(context, 0, 0);
        return;
    }
    pool->tasks = tasks;
    pool->context = context;
    begin_round(pool, task);
    take_tasks(pool, 0);
    while (pool->working)
        sched_yield();
}

void fak_pool_free(struct fak_pool *pool)
{
    if (!pool)
        return;
    begin_round(pool, NULL);
    for (int i = 0; i < pool->started; i++)
        pthread_join(pool->threads[i], NULL);
    pthread_mutex_destroy(&pool->lock);
    pthread_cond_destroy(&pool->wake);
    free(pool);
}
