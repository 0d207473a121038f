/* Text in the form that is stored and sealed: every variable is expanded except secrets and ports,
 * which stay as ${name} until a step runs. In this form a literal "${" is written "${$}{". */
#ifndef CORE_PLAN_DEFERRED_H
#define CORE_PLAN_DEFERRED_H

#include "fakrun/json.h"

void deferred_add_literal(struct fak_text *out, const char *bytes, size_t size);
/* Appends text that is in this form already. */
void deferred_add(struct fak_text *out, const char *deferred);
/* Copies a tree, filling in each ${name} that the object `bindings` has. */
cJSON *deferred_resolve(const cJSON *json, const cJSON *bindings);
/* Whether any string in the tree holds ${name}. */
bool deferred_mentions(const cJSON *json, const char *name);

#endif
