#ifndef PLUGINS_FIDELITY_FIDELITY_H
#define PLUGINS_FIDELITY_FIDELITY_H

#include "fakrun/reply.h"
#include "fakrun/steps.h"

/* A line for each probe of each arm: {arm, probe, sent, script, received, status, whole, timed_out,
 * reply, engine_saw_departure}. `received` lists the bodies of the chats that reached the tap. */
#define PROBES_FILE "private/probes.jsonl"

enum probe_outcome {
    KEPT,
    CHANGED,
    DROPPED,
    REFUSED,
};

/* One line of PROBES_FILE, and what is worked out from it. */
struct trial {
    const cJSON *record, *script;
    const cJSON *defaults;         /* added fields that are not held against it; or NULL */
    const struct fak_reply *reply; /* as the client would read it */
};

typedef enum probe_outcome probe_judge(const struct trial *trial, struct fak_text *detail);

struct probe {
    const char *name;
    bool is_vital; /* a change would make the arms incomparable */
    probe_judge *judge;
    cJSON *fields; /* the request's, beside the model; may be NULL */
    cJSON *script; /* the tap's */
};

#define AUTO_PROBES __attribute__((cleanup(probes_free)))

/* probes.c. The array ends with {0}, and its scripts answer as `model`. */
struct probe *probes_new(const char *model);
void probes_free(struct probe **probes);

/* The probe that sets no field, and so shows which ones a gateway fills in. */
#define PLAIN_PROBE "unset_fields"

/* compare.c. The fields that the engine got and the client did not send. */
cJSON *fields_added(const cJSON *record);
probe_judge compare_fields, compare_answer, compare_reasoning, compare_usage;
probe_judge compare_error, compare_cut, compare_failure, compare_departure;

int fidelity_run(const struct fak_run *host);
int fidelity_verify(const struct fak_verify *host);
int fidelity_emit(const struct fak_emit *host);

#endif
