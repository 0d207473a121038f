/* [vars]: where each value comes from, and ${name} in the rest of the manifest. */
#ifndef CORE_MANIFEST_VARIABLES_H
#define CORE_MANIFEST_VARIABLES_H

#include "core/options/mistakes.h"

struct variables {
    cJSON *shown;   /* name: value, with each secret masked */
    cJSON *secrets; /* name: value */
    cJSON *unset;   /* [{name, env, help}], for those that are used and have no value */
    /* name: text, of the values from --set and from the environment; never a secret's */
    cJSON *settings, *environment;
};

/* Where values come from besides their defaults, the strongest first. Each may be NULL. */
struct sources {
    const cJSON *settings; /* ["name=value", …] */
    const cJSON *recorded_settings;
    bool reads_environment;
    const cJSON *recorded_environment;
    const char *folder; /* the manifest's */
};

/* Rewrites every string outside [vars] and [profile] into the form of deferred.h. */
struct variables variables_expand(struct node *root, struct sources sources,
                                  struct mistakes *mistakes);
void variables_free(struct variables *variables);

#endif
