#ifndef PLUGINS_FIDELITY_FIDELITY_H
#define PLUGINS_FIDELITY_FIDELITY_H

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

struct probe {
    const char *name;
    bool is_vital; /* a change would make the arms incomparable */
    /* The request's fields beside the model, and the tap's script; NULL for the plain one. */
    cJSON *(*fields)(void);
    cJSON *(*script)(const char *model);
    enum probe_outcome (*judge)(const cJSON *record, struct fak_text *detail);
};

extern const struct probe probes[]; /* ends with {0} */

/* The probe that sets no field, and so shows which ones a gateway fills in. */
#define PLAIN_PROBE "unset_fields"

/* compare.c. The fields that the engine got and the client did not send. */
cJSON *fields_added(const cJSON *record);
/* An added field that is among the record's `defaults` is not held against this probe. */
enum probe_outcome compare_fields(const cJSON *record, struct fak_text *detail);
enum probe_outcome compare_answer(const cJSON *record, struct fak_text *detail);
enum probe_outcome compare_reasoning(const cJSON *record, struct fak_text *detail);
enum probe_outcome compare_usage(const cJSON *record, struct fak_text *detail);
enum probe_outcome compare_error(const cJSON *record, struct fak_text *detail);
enum probe_outcome compare_cut(const cJSON *record, struct fak_text *detail);
enum probe_outcome compare_failure(const cJSON *record, struct fak_text *detail);
enum probe_outcome compare_departure(const cJSON *record, struct fak_text *detail);

int fidelity_run(const struct fak_run *host);
int fidelity_verify(const struct fak_verify *host);
int fidelity_emit(const struct fak_emit *host);

#endif
