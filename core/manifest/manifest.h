/* A manifest, checked and put in order. */
#ifndef CORE_MANIFEST_MANIFEST_H
#define CORE_MANIFEST_MANIFEST_H

#include "core/launch/launcher.h"
#include "core/process/catalog.h"

#define MANIFEST_FORMAT 1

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
    const cJSON *only; /* lists of rungs' ids, or NULL for all */
    enum purpose purpose;
    /* The run.json of the run that is resumed, compared or replayed, or NULL. Except in comparing,
     * its variables and profiles hold where none is given. */
    const cJSON *run;
};

struct variables {
    cJSON *shown;   /* name: value, with each secret masked */
    cJSON *secrets; /* name: value */
    cJSON *unset;   /* [{name, env, help}], for those that are used and have no value */
    /* name: text, of the values from --set and from the environment; never a secret's */
    cJSON *settings, *environment;
};

struct manifest {
    struct fak_text text;
    char *folder; /* absolute */
    struct node *root;
    struct mistakes mistakes;
    struct variables variables;
    struct catalog *catalog;
    enum purpose purpose;
    struct launch_settings *launching; /* of each launcher that has a table */
    size_t launching_count;
    cJSON *profiles; /* those that were applied */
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
const struct plugin *manifest_plugin(const struct manifest *manifest, const cJSON *rung);

/* The text with its secrets and a stand-in for each port; NULL if it rests on an unset variable. */
char *manifest_trial_text(const struct manifest *manifest, const cJSON *value);
/* A rung's file options, with their paths made absolute. `bindings` is for deferred_resolve. */
cJSON *manifest_inputs(const struct manifest *manifest, const cJSON *rung, const cJSON *bindings);

/* flatten.c. A manifest without variables or comments that gives these pins. */
char *flat_manifest(const cJSON *pins);

/* variables.c. Rewrites every string outside [vars] and [profile] into the form of deferred.h. A
 * value comes from `settings`, else the `recorded` run's settings, this machine, that run's
 * environment, or its default. Either argument may be NULL. */
void variables_expand(struct manifest *manifest, const cJSON *settings, const cJSON *recorded);

/* The parts of manifest_load. Each reads what the ones before it put in `pins`. */
void entries_read(struct manifest *manifest);
void launchers_read(struct manifest *manifest);
void arms_link(struct manifest *manifest, const cJSON *run);
void rungs_link(struct manifest *manifest);
void requests_check(struct manifest *manifest); /* and gives gateways what they inherit */
void rungs_order(struct manifest *manifest);
void rungs_select(struct manifest *manifest, const cJSON *only);
/* Variables, keys and input files: of the `whole` manifest, or of the selected rungs alone. */
void scope_require(struct manifest *manifest, bool whole);
bool is_variable_name(const char *name);

#endif
