/* A manifest being run: from preparing its rungs to the final gate. */
#ifndef CORE_BATTERY_BATTERY_H
#define CORE_BATTERY_BATTERY_H

#include "core/manifest/manifest.h"
#include "core/record/record.h"

struct battery {
    struct manifest *manifest;
    struct record record;
    cJSON *bindings;    /* the values of the secrets and ports, for deferred_resolve */
    cJSON *held;        /* rung id: {reason, pending}, for those that can't run */
    cJSON *durations_s; /* rung id: what its prepare expects it to take */
    struct slot *slots; /* one for each service */
};

#define AUTO_BATTERY __attribute__((cleanup(battery_free)))

struct battery battery_new(struct manifest *manifest);
void battery_free(struct battery *battery);

/* prepare.c. Runs every rung's prepare. False, having printed them, if any refuses its options. */
bool battery_prepare(struct battery *battery);
void battery_hold(struct battery *battery, const char *rung, const struct failure *failure);
/* The job of a prepare or run step. Its options are resolved, and their paths absolute. */
cJSON *battery_job(const struct battery *battery, const cJSON *rung);

/* services.c. Ports are chosen before anything is prepared, and held until their service starts. */
void services_open(struct battery *battery);
bool services_start(struct battery *battery, const cJSON *rung, struct failure *failure);
bool services_are_alive(struct battery *battery, const cJSON *rung, struct failure *failure);
/* Stops those that no rung from `next` on needs; all of them when it is NULL. */
void services_release(struct battery *battery, const cJSON *next);
void services_close(struct battery *battery);

/* folder.c. `out` is NULL for a new folder under runs/. Returns the path as the user would type it.
 */
bool folder_is_free(const char *out, char **error);
char *folder_create(struct battery *battery, const char *out, const cJSON *profiles, char **error);
/* Writes run.json, the gate's files and the checksums. Returns final-check.json. */
cJSON *folder_finish(struct battery *battery, char **error);

/* climb.c. Runs, seals and assesses one rung. False only if the run folder can't be written. */
bool battery_climb(struct battery *battery, const cJSON *rung, char **error);

#endif
