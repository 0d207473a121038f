/* [vars]: where each value comes from, and ${name} in the rest of the manifest. */
#ifndef CORE_MANIFEST_VARIABLES_H
#define CORE_MANIFEST_VARIABLES_H

#include "core/manifest/mistakes.h"

struct variables {
    cJSON *shown;   /* name: value, with each secret masked */
    cJSON *secrets; /* name: value */
    cJSON *unset;   /* [{name, env, help}], for those that are used and have no value */
};

/* Rewrites every string outside [vars] and [profile] into the form of deferred.h. `settings` lists
 * "name=value" from the command line. An unset variable is a mistake unless `may_be_unset`. */
struct variables variables_expand(struct node *root, const cJSON *settings, bool may_be_unset,
                                  struct mistakes *mistakes);
void variables_free(struct variables *variables);

#endif
