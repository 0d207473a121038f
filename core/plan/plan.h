/* The plan: what a run is fixed to. It is stored as JSON, the "pins" of run.json, with its texts in
 * the form of deferred.h. These structs are a checked, read-only view of that JSON, and point into
 * it. Seals hash the JSON in the order of its keys, so it is never written back from them.
 *
 * A matrix and repeats make several *instances* of one entry of the manifest. Each has an id of its
 * own, such as sweep--8--r2. Its `name` is the id that the manifest gives it, by which options and
 * ${…} refer to it. Any other entry's name is its id.
 *
 * Each list of pointers ends with NULL. */
#ifndef CORE_PLAN_PLAN_H
#define CORE_PLAN_PLAN_H

#include "fakrun/json.h"

struct plan_service {
    const char *id, *name;
    const char *combination; /* of the matrix; NULL if the entry does not depend on that */
    size_t index;            /* in the plan's list */
    int port;                /* 0 when fakrun chooses it */
    bool uses_port;          /* the manifest fixes its port, or refers to it */
    int64_t nodes;           /* of a cluster; 0 on this machine */
    double startup_s;
    bool awaits_a_rung; /* which must pass before it starts */
    const cJSON *stored;
};

struct plan_arm {
    const char *id, *name, *combination;
    size_t index;
    const char *replies_as;        /* may be NULL */
    const struct plan_arm *behind; /* the arm that it fronts, or NULL */
    bool has_command;              /* it is a gateway that the run starts */
    bool has_needs;
    enum {
        ALONE_UNSTATED,
        ALONE_YES,
        ALONE_NO
    } starts_alone;
    const cJSON *stored;
};

struct plan_rung {
    const char *id, *name, *combination, *plugin;
    int64_t repeat;        /* from 1; 0 if it runs once */
    const char *pooled_id; /* its id without the repeat */
    const cJSON *matrix;   /* variable: value as text, or NULL */
    const cJSON *identity; /* the plan's, unless that depends on the matrix */
    size_t index;
    bool required;
    double timeout_s;
    const char *pending;            /* why it can't run with the arms that are left, or NULL */
    const struct plan_rung **needs; /* all come before it */
    const cJSON *gathers;           /* the ids of those that need not pass, or NULL */
    const struct plan_service **services; /* in the order of starting */
    const struct plan_arm **arms;         /* those that it may open */
    const cJSON *options;

    /* What its prepare pinned; see `pin` in rung.h. Each may be NULL. */
    const char *will_fail;
    const cJSON *metrics_required, *checks_arms, *allowed_arms;

    const cJSON *stored;
};

struct plan {
    const char *name;
    const cJSON *identity;
    const cJSON *left_out_arms; /* id: why */
    const struct plan_service **services;
    const struct plan_arm **arms;
    const struct plan_rung **rungs; /* in the order of running */
    int64_t repeats;
    bool has_instances;
    const cJSON *stored;

    void **memory;
    size_t memory_count;
};

/* Visits a list: PLAN_EACH (need, rung->needs). The list may be NULL. */
#define PLAN_EACH(item, list)                                                                      \
    for (__typeof__(**(list)) *const *item##_at = (list), *(item);                                 \
         item##_at && ((item) = *item##_at); item##_at++)

/* False if a key is missing or of the wrong type, or an id leads nowhere. `field` is then the path
 * of the first such key, unless it is NULL. Free the plan either way. */
bool plan_read(struct plan *plan, const cJSON *pins, char **field);
void plan_free(struct plan *plan);

/* Each gives NULL for an unknown id. */
const struct plan_rung *plan_rung(const struct plan *plan, const char *id);
const struct plan_arm *plan_arm(const struct plan *plan, const char *id);
/* The arm of that name in the rung's combination, or else in any. */
const struct plan_arm *plan_arm_named(const struct plan *plan, const struct plan_rung *rung,
                                      const char *name);
/* Whether one of `arms` has that name, or stands in front of one that does. */
bool arms_reach(const struct plan_arm *const *arms, const char *name);
/* Whether the two are of one repeat and combination, as far as both have those. */
bool rungs_go_together(const struct plan_rung *a, const struct plan_rung *b);
bool rung_uses_service(const struct plan_rung *rung, const struct plan_service *service);

/* scope.c. These take stored JSON, so that a manifest can use them while it still builds that. */

const char *entry_name(const cJSON *entry);
/* The part of `pins` that a rung's measurement rests on: {identity, rung, services, arms}. */
cJSON *scope_of(const cJSON *pins, const cJSON *rung);
/* The names by which other entries refer to a service: ID.port, ID.hosts and ID.host.N. */
cJSON *service_references(const cJSON *service);
bool service_is_mentioned(const cJSON *service, const cJSON *tree);

/* view.c. The pins of one combination and repeat, by name, as if the manifest had no others. */
cJSON *plan_view(const struct plan *plan, const char *combination, int64_t repeat);
/* The same for a step of that rung, which has its id there. A rung that is of no combination sees
 * the one in `otherwise` if there is such a one, or else the first. */
cJSON *plan_view_of(const struct plan *plan, const struct plan_rung *rung, const char *otherwise);
const char *plan_first_combination(const struct plan *plan); /* NULL without a matrix */
/* The pins with one rung, under its pooled_id, in place of its repeats. */
cJSON *plan_without_repeats(const struct plan *plan);
/* "a=1, b=2", for a rung's `matrix`. */
char *matrix_text(const cJSON *matrix);

#endif
