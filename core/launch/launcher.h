/* A launcher starts services in one kind of place: on this machine, or on a cluster. It may also
 * run a whole battery there, as a job. */
#ifndef CORE_LAUNCH_LAUNCHER_H
#define CORE_LAUNCH_LAUNCHER_H

#include "core/options/mistakes.h"
#include "core/plan/plan.h"
#include "core/process/service.h"

#define MOST_NODES 1024

/* A launcher's table in the manifest. It is no pin, so a resumed run may change it. */
struct launch_settings {
    const struct launcher *launcher;
    const struct node *source; /* for the places of mistakes; NULL when the manifest has none */
    cJSON *values;             /* with secret variables resolved; NULL likewise */
    struct mistakes *mistakes;
};

/* What `fakrun submit` hands over. Its paths are absolute. */
struct submission {
    const struct launch_settings *settings;
    const char *name; /* the battery's */
    const struct plan *plan;
    const char *manifest, *manifest_folder, *out;
    const cJSON *inputs; /* the files and folders that the selected rungs and their arms name */
    /* [[name, value or null], …] for `fakrun run MANIFEST`. The secret ones may stand in no script,
     * and nor may `secret_environment`, {name: value}. */
    const cJSON *flags, *secret_flags, *secret_environment;
    double expected_s; /* 0 for a resumed run, which has less left to do */
    double deadline_s; /* infinite without one */
    bool waits, is_dry_run;
};

struct launcher {
    const char *name;              /* of its table in the manifest */
    const struct fak_option *keys; /* of that table; NULL if it has none */
    const char *service_key;       /* a [[service]] that has this key is this launcher's */
    /* The keys of its table that go into each of its services, since measurements rest on them. */
    const char *const *inherited;
    /* Reports the mistakes in its table. May be NULL. */
    void (*check)(const struct launch_settings *settings);
    /* Why a service does not fit that table, or NULL. May be NULL. */
    const char *(*misfit)(const struct launch_settings *settings, const cJSON *service);

    /* Sets the ${ID.…} of a service that only it knows. May be NULL. */
    void (*bind)(cJSON *bindings, const struct plan_service *service);
    /* As service_start, service_is_alive and service_stop. NULL if it starts none. */
    bool (*start)(struct service *service, const struct service_request *request,
                  struct failure *failure);
    bool (*alive)(struct service *service, struct failure *failure);
    void (*stop)(struct service *service);
    void (*finish)(void); /* after the run's last service has stopped. May be NULL */
    double news_s;        /* how long after its clients it may learn that a service has died */

    /* Reports what a job lacks, and then queues it. `submit` returns the exit code. NULL if it runs
     * no jobs. */
    void (*check_job)(const struct submission *submission);
    int (*submit)(const struct submission *submission);
    /* Its jobs share no files with this machine, and have their secrets from elsewhere. A secret
     * that is not set here is then in `secret_environment` with an empty value. */
    bool is_remote;

    /* `fakrun AGENT_ARGUMENT` runs `agent`: the part of it that runs where a service does. */
    const char *agent_argument;
    int (*agent)(void);
};

extern const struct launcher *const launchers[]; /* ended by NULL */
const struct launcher *launcher_of(const cJSON *service);

#endif
