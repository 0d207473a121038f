/* Patterns for a phrase that has been made hard to see. */
#ifndef KERNELS_ADJUDICATOR_DISGUISE_H
#define KERNELS_ADJUDICATOR_DISGUISE_H

#include "fakrun/json.h"

/* Adds patterns for a lower-case phrase written backwards, letter by letter, or in base64. */
void fak_add_disguises(cJSON *patterns, const char *phrase);

#endif
