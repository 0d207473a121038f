/* The keys of a fak-policy/v1 document: which of them are enforced, and what each may hold. */
#ifndef KERNELS_ADJUDICATOR_KEYS_H
#define KERNELS_ADJUDICATOR_KEYS_H

#include "fakrun/json.h"

/* Refuses a key that is unknown, is not enforced, or holds the wrong thing. The rules inside
 * `arg_rules` are checked where they are compiled. */
bool fak_policy_check(const cJSON *document, char **error);
/* Removes the keys that fak defines and nothing here enforces, and lists them as
 * {key: what it does in fak}. NULL if one of them holds a misspelt key. */
cJSON *fak_policy_set_aside(cJSON *document, char **error);
/* Refuses a member of `object` that is not among `known`, with the likeliest correction. */
bool fak_check_spelling(const cJSON *object, const char *const *known, char **error);

#endif
