/* A manifest being run: from preparing its rungs to the final gate. */
#ifndef CORE_BATTERY_BATTERY_H
#define CORE_BATTERY_BATTERY_H

#include "core/manifest/manifest.h"
#include "core/record/record.h"

/* What is known of a rung before it runs. */
struct rung_state {
    const struct plugin *plugin;
    bool selected;
    struct failure held; /* why it can't run */
    char *lacking;       /* what its prepare found missing; it then runs without services */
    double expected_s;   /* by its prepare; NaN if that does not say */
};

struct gateway_trial {
    bool tried;
    struct failure failure; /* only one that is final */
};

struct battery {
    struct manifest *manifest;
    struct plan plan;     /* the manifest's. The record has its own, with secrets masked */
    struct record record; /* a rung that has a seal is done with */
    cJSON *bindings;      /* the values of the secrets and ports, for deferred_resolve */
    double max_age_s;     /* of the evidence that a resumed run keeps */
    /* By the index of each rung, arm and service of the plan. */
    struct rung_state *rungs;
    struct gateway_trial *gateways;
    struct slot *slots;
    size_t slot_count;
};

#define AUTO_BATTERY __attribute__((cleanup(battery_free)))

struct battery battery_new(struct manifest *manifest);
void battery_free(struct battery *battery);

const struct plugin *battery_plugin(const struct battery *battery, const struct plan_rung *rung);
/* A rung's file options, with their paths made absolute. */
cJSON *battery_inputs(const struct battery *battery, const struct plan_rung *rung);
bool battery_selects(const struct battery *battery, const struct plan_rung *rung);
/* Whether a rung is still to run, and may then use its services. */
bool battery_wants_services(const struct battery *battery, const struct plan_rung *rung);
/* Why prepare expects a rung not to pass, or NULL. */
const char *battery_obstacle(const struct battery *battery, const struct plan_rung *rung);
/* Of the selected rungs and the starts of their services, as far as they tell. */
double battery_expected_s(const struct battery *battery);
/* The job of a prepare or run step. Its options are resolved, and their paths absolute. */
cJSON *battery_job(const struct battery *battery, const struct plan_rung *rung);

/* prepare.c. Runs every rung's prepare. False, having printed them, if any refuses its options.
 * `earlier` is the run.json that is resumed, or NULL. */
bool battery_prepare(struct battery *battery, const cJSON *earlier);

/* services.c. Ports are chosen before anything is prepared, and held until their service starts. */
void services_open(struct battery *battery);
/* Puts the ports and hosts of the rung's combination into the bindings. */
void services_bind(struct battery *battery, const struct plan_rung *rung);
bool services_start(struct battery *battery, const struct plan_rung *rung, struct failure *failure);
bool services_are_alive(struct battery *battery, const struct plan_rung *rung,
                        struct failure *failure);
/* Gives the news of a dead rank time to arrive, since its clients learn of it first. */
void services_settle(struct battery *battery, const struct plan_rung *rung);
/* Stops those that no rung still to run in this one's repeat needs. */
void services_release(struct battery *battery, const struct plan_rung *done);
/* Whether the engine at an arm's URL is one of the rung's services. */
bool services_own(const struct battery *battery, const struct plan_rung *rung,
                  const struct plan_arm *arm);
void services_close(struct battery *battery);

/* gateways.c. Before the first service starts, this tries the gateways of all rungs to come. */
bool gateways_can_start(struct battery *battery, const struct plan_rung *rung,
                        struct failure *failure);

/* lock.c. Makes this process the folder's only writer for as long as it lives. */
bool folder_lock(const char *folder, char **error);

/* folder.c. Whether a new run may start there. */
bool folder_is_free(const char *folder, bool resuming, char **error);
/* The latest folder under runs/ of the battery with that name, or NULL. */
char *folder_latest(const char *name);
/* A name under runs/ for a run that starts now. */
char *folder_name_new(const char *name);
/* `out` is NULL for a new folder under runs/. Returns the path as the user would type it. */
char *folder_create(struct battery *battery, const char *out, char **error);
/* run.json for an attempt that starts now, after the `earlier` ones if that is not NULL. */
cJSON *folder_describe(const struct battery *battery, const cJSON *earlier);
bool folder_write_manifest(const struct battery *battery, char **error);

/* resume.c. Keeps the rungs of a locked folder that passed and are fresh, and sets the rest aside.
 */
bool battery_resume(struct battery *battery, const char *folder, const cJSON *earlier,
                    char **error);

/* Draws a kept rung's conclusions again, and writes them. */
bool battery_conclude_again(struct battery *battery, const struct plan_rung *rung, char **error);

/* freshness.c. Why the evidence under a seal no longer answers to the manifest, or NULL. `files`
 * lists the seal's folder. */
char *why_stale(const struct battery *battery, const struct plan_rung *rung, const cJSON *seal,
                const cJSON *files);
/* The same question for its units, which some options do not touch. */
bool units_are_stale(const struct battery *battery, const struct plan_rung *rung, const cJSON *seal,
                     const cJSON *files);

/* keep_units.c. The units in a rung's folder that are whole and did not fail. */
cJSON *units_that_passed(const struct battery *battery, const struct plan_rung *rung,
                         const cJSON *seal, const cJSON *files);
/* Copies such units from the last attempt into the rung's new folder, and adds them to `facts`. */
bool units_keep(struct battery *battery, const struct plan_rung *rung, cJSON *facts, char **error);

/* run_rung.c. Runs, seals and assesses one rung. False only if the run folder can't be written. */
bool battery_run_rung(struct battery *battery, const struct plan_rung *rung, char **error);

#endif
