/* One step of a plugin, run in a worker process. The worker reads its job as JSON from one
 * descriptor, and writes events to another, a line of JSON each.
 *
 * For `run` it is this program executed again, so that nothing of ours is in its memory while it
 * measures. For the other steps it is a fork: most take less time than loading our libraries. */
#ifndef CORE_PROCESS_STEP_H
#define CORE_PROCESS_STEP_H

#include "core/base/failure.h"
#include "core/plan/plan.h"
#include "core/process/catalog.h"
#include "core/process/process.h"

#define WORKER_ARGUMENT "--worker"
#define WORKER_JOB_FD PASSED_FD_BASE
#define WORKER_EVENT_FD (PASSED_FD_BASE + 1)

struct step;

struct step_request {
    const char *name; /* load, prepare, run, verify, emit or rows */
    const struct plugin *plugin;
    cJSON *job; /* taken over */
    double timeout_s;
    const char *log; /* a file for the worker's output, or NULL */
    /* Shown the step so far, after each event and several times a second. Returning false, with
     * the step's failure set, ends it. May be NULL. */
    bool (*may_go_on)(void *context, struct step *step);
    void *context;
};

struct step {
    struct failure failure;
    cJSON *events; /* kind: [body, …], also of a step that failed */
};

#define AUTO_STEP __attribute__((cleanup(step_free)))

/* How long prepare, verify and emit may take: the rung's timeout_s, but at least a few seconds, so
 * that a tight limit on its run does not fail a verification on a slower machine. */
double step_allowance_s(const struct plan_rung *rung);

struct step step_run(const struct step_request *request);

/* The same in two halves, so that several can be under way. Its time counts from `step_finish`. */
struct started_step {
    struct step_request request;
    struct process worker;
    int log, events;
    char *error; /* why it did not start, or NULL */
};

struct started_step step_start(const struct step_request *request);
struct step step_finish(struct started_step *started);

const cJSON *step_all(const struct step *step, const char *kind);
const cJSON *step_last(const struct step *step, const char *kind);
void step_free(struct step *step);

int worker_main(void);

#endif
