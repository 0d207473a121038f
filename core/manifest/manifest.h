/* A manifest, checked and put in order. */
#ifndef CORE_MANIFEST_MANIFEST_H
#define CORE_MANIFEST_MANIFEST_H

#include "core/launch/launcher.h"
#include "core/process/catalog.h"

#define MANIFEST_FORMAT 1
#define MOST_REPEATS 100

enum purpose {
    RUNNING,
    PLANNING,  /* unset variables and keys, and absent inputs, are no mistake */
    COMPARING, /* with a run: neither are absent plugins, and the run says which arms are left out
                */
    REPLAYING, /* a run's own copy: nothing is taken from this machine, and nothing is printed */
};

struct manifest_request {
    const char *path;
    const char *text;      /* in place of the file; `path` then only names it in messages */
    const cJSON *settings; /* ["name=value", …] */
    const cJSON *profiles;
    const cJSON *matrix;  /* ["name=a,b", …] */
    const cJSON *repeats; /* a number, or NULL */
    const cJSON *only;    /* lists of rungs' ids, or NULL for all */
    enum purpose purpose;
    bool has_remote_secrets; /* a job gets its keys and secret variables from elsewhere */
    /* The run.json of the run that is resumed, compared or replayed, or NULL. Except in comparing,
     * its variables, profiles, matrix and repeats hold where none is given. */
    const cJSON *run;
};

struct variables {
    cJSON *shown;   /* name: value, with each secret masked */
    cJSON *secrets; /* name: value */
    cJSON *unset;   /* [{name, env, help}], for those that are used and have no value */
    /* name: text, of the values from --set and from the environment; never a secret's */
    cJSON *settings, *environment;
    /* What names a variable of the matrix, directly or through other variables:
     * {service: [id], arm: [id], rung: [id], identity: bool, used: [variable]} */
    cJSON *varying;
};

struct manifest {
    struct fak_text text;
    char *folder;      /* absolute */
    struct node *root; /* under a matrix, it and the variables are those of the first combination */
    struct mistakes mistakes;
    struct variables variables;
    struct catalog *catalog;
    enum purpose purpose;
    bool has_remote_secrets;
    struct launch_settings *launching; /* of each launcher that has a table */
    size_t launching_count;
    cJSON *profiles;   /* those that were applied */
    cJSON *from_flags; /* {matrix?: {name: text}, repeats?}, from the flags of those names */
    int64_t repeats;
    const char *combination; /* the one that is being read, or NULL */
    bool is_last_reading;
    cJSON *selected; /* the ids of the rungs to run: those of `only`, and all that they need */

    cJSON *pins; /* the stored form of the plan; see plan.h. It goes into run.json as it is */
    cJSON *services, *arms, *left_out_arms, *rungs; /* its tables of those names */
};

#define AUTO_MANIFEST __attribute__((cleanup(manifest_free)))

/* False, having printed every mistake, unless the manifest is sound. Free it either way. */
bool manifest_load(struct manifest *manifest, const struct manifest_request *request,
                   struct catalog *catalog);
void manifest_free(struct manifest *manifest);

/* `kind` is "service", "arm" or "rung". */
const struct node *manifest_entry(const struct manifest *manifest, const char *kind,
                                  const char *id);
/* With no such key, this is the place of the entry. */
struct place manifest_place(const struct manifest *manifest, const char *kind, const char *id,
                            const char *key);
/* A mistake at that place, which opens with the entry's kind and id. */
void mistake_in(struct manifest *manifest, const char *kind, const cJSON *entry, const char *key,
                const char *format, ...) FAK_PRINTF(5);
char *manifest_path(const struct manifest *manifest, const char *path); /* made absolute */
/* A path as the user typed it, from their own folder or from ~. NULL leaves it as it is: it may lie
 * beside the manifest, or be a name and no path. */
char *manifest_callers_path(const struct manifest *manifest, const char *text);
const struct plugin *manifest_plugin(const struct manifest *manifest, const cJSON *rung);

/* The text with its secrets and a stand-in for each port; NULL if it rests on an unset variable. */
char *manifest_trial_text(const struct manifest *manifest, const cJSON *value);
/* A rung's file options, with their paths made absolute. `bindings` is for deferred_resolve. */
cJSON *manifest_inputs(const struct manifest *manifest, const cJSON *rung, const cJSON *bindings);

/* flatten.c. A manifest without variables or comments that gives this plan. Each
 * combination of a matrix becomes an [[override]]. */
char *flat_manifest(const struct plan *plan);

/* variables.c. Rewrites every string outside [vars] and [profile] into the form of deferred.h. A
 * value comes from `settings`, else the `recorded` run's settings, this machine, that run's
 * environment, or its default. `values` is a table of those that a combination of the matrix gives.
 * Each of the three may be NULL. */
void variables_expand(struct manifest *manifest, const cJSON *settings, const cJSON *recorded,
                      const struct node *values);
/* The same for one node, before the matrix is known. */
void variables_expand_node(struct manifest *manifest, const cJSON *settings, const cJSON *recorded,
                           struct node *node);
/* Adds what only another combination of the matrix used. */
void variables_join(struct variables *variables, const struct variables *other);
void variables_free(struct variables *variables);
void node_make_literal(struct node *node); /* so that no ${ in it is a reference */

/* The parts of manifest_load. Each reads what the ones before it put in `pins`. */
void manifest_set_pins(struct manifest *manifest, cJSON *pins); /* takes them over */
void entries_read(struct manifest *manifest);
void launchers_read(struct manifest *manifest);
void arms_link(struct manifest *manifest, const cJSON *run);
void rungs_link(struct manifest *manifest);
void requests_check(struct manifest *manifest); /* and gives gateways what they inherit */
void rungs_order(struct manifest *manifest);
void rungs_select(struct manifest *manifest, const cJSON *only);
/* Variables, keys and input files: of the `whole` manifest, or of the selected rungs alone. */
void scope_require(struct manifest *manifest, bool whole);
/* The environment variable that a secret variable is read from; NULL for any other variable. */
const char *secret_source(const struct manifest *manifest, const char *variable);
bool is_variable_name(const char *name);

#endif
