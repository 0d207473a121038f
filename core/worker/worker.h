/* The child's side of a step: it loads the plugin and serves it the tables of rung.h. A worker does
 * one step and exits, so its state is global. */
#ifndef CORE_WORKER_WORKER_H
#define CORE_WORKER_WORKER_H

#include "core/base/failure.h"
#include "fakrun/json.h"

struct worker {
    cJSON *job;
    struct fak_rung rung; /* zeroed past what the plugin's own header had */
    struct fak_option *options;
};

extern struct worker worker;

const char *job_text(const char *key); /* "" when absent */
/* Sends an event to the parent, taking `body` over. */
void worker_send(const char *kind, cJSON *body);
/* Takes memory over until the step ends, so that the plugin may be lent it. */
const char *worker_keep(char *memory);
int worker_fail(const char *format, ...) FAK_PRINTF(1);
void worker_pending(const char *format, ...) FAK_PRINTF(1);
void worker_report(const struct failure *failure);
/* For a misuse of the ABI or a failed write, after which the plugin must not go on. */
_Noreturn void worker_abandon(const char *format, ...) FAK_PRINTF(1);
/* Ends the step in good order, wherever the plugin is. */
_Noreturn void worker_leave(void);
/* Copies a struct from a plugin, whose header may be older or newer than ours. */
void copy_sized(void *ours, size_t our_size, const void *theirs, size_t their_size);
/* The absolute path of a name inside a rung's folder. It abandons the step on an unsafe name. */
char *rung_file_path(const char *rung, const char *file);
/* The same in another run folder. */
char *path_under(const char *folder, const char *rung, const char *file);

int plugin_load(void); /* 0, or the result of worker_fail */

const struct fak_given *given_table(void);
const struct fak_sealed *sealed_table(void);

int step_load(void);
int step_prepare(void);
int step_measure(void);
int step_verify(void);
int step_emit(void);
int step_rows(void);

void units_open(void);
void units_touch(const char *file);
void unit_commit(const char *unit);
bool unit_committed(const char *unit);

/* access.c. A copy that lasts until the step ends, or NULL for an empty list. */
const char *const *kept_list(const cJSON *texts);
/* Fills in where an arm's requests go and how they are written. `url` may have @PORT@. */
#define PROBE_TIMEOUT_S 10.0
bool access_read(struct fak_arm *arm, const cJSON *keys, const char *url, int port,
                 struct failure *failure);

/* pages.c */
struct found_pages {
    cJSON *urls;  /* as fak_arm has them */
    cJSON *marks; /* of the pods, as `find_pods` gives them; NULL if they could not be listed */
};

#define AUTO_FOUND_PAGES __attribute__((cleanup(found_pages_free)))

/* False unless every pod serves. Free `found` either way. */
bool pages_find(struct found_pages *found, const char *arm, const cJSON *stated,
                struct failure *failure);
void found_pages_free(struct found_pages *found);

const struct fak_arm *arm_open(const char *id, const char *upstream);
void arm_close(const struct fak_arm *arm);
void arm_met(const struct fak_arm *arm, const char *model, bool simulated);
const char *arm_find_pods(const struct fak_arm *arm);
void arms_close_all(void);

int child_spawn(const struct fak_command *command);
int child_wait(int child, double timeout_s);
void child_stop(int child);
const char *child_capture(const char *const *argv, double timeout_s, int *exit_code);
void children_stop_all(void);

/* present.c */
void add_presenting(struct fak_verify *host);
cJSON *texts_of(const char *const *list); /* which may be NULL */

#endif
