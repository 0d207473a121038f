/* A manifest, checked and put in order. */
#ifndef CORE_MANIFEST_MANIFEST_H
#define CORE_MANIFEST_MANIFEST_H

#include "core/catalog.h"
#include "core/manifest/variables.h"

#define MANIFEST_FORMAT 1

struct manifest_request {
    const char *path;
    const char *text;      /* in place of the file; `path` then only names it in messages */
    const cJSON *settings; /* ["name=value", …] */
    const cJSON *profiles;
    bool planning; /* unset variables and keys, and absent inputs, are no mistake */
};

struct manifest {
    struct fak_text text;
    char *folder; /* absolute */
    struct node *root;
    struct mistakes mistakes;
    struct variables variables;
    struct catalog *catalog;
    bool planning;

    /* All that the run is fixed to, in the form of deferred.h. It goes into run.json as it is:
     *   name, identity
     *   services {id: keys}
     *   arms     {id: keys}, and left_out_arms {id: why}
     *   rungs    {id: {plugin, required, timeout_s, options, needs, services, arms}}, in the order
     *            of running. `needs` lists the rungs it waits for, `services` those to start, in
     *            order, and `arms` those it may open. Preparing adds `pins` and `files`. */
    cJSON *pins;
};

#define AUTO_MANIFEST __attribute__((cleanup(manifest_free)))

/* False, having printed every mistake, unless the manifest is sound. Free it either way. */
bool manifest_load(struct manifest *manifest, const struct manifest_request *request,
                   struct catalog *catalog);
void manifest_free(struct manifest *manifest);

/* `kind` is "service", "arm" or "rung". With no such key, this is the place of the entry. */
struct place manifest_place(const struct manifest *manifest, const char *kind, const char *id,
                            const char *key);
char *manifest_path(const struct manifest *manifest, const char *path); /* made absolute */
const struct plugin *manifest_plugin(const struct manifest *manifest, const cJSON *rung);

/* The parts of manifest_load. Each reads what the ones before it put in `pins`. */
void entries_read(struct manifest *manifest);
void arms_link(struct manifest *manifest);
void rungs_link(struct manifest *manifest);
void rungs_order(struct manifest *manifest);

#endif
