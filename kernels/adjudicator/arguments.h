/* What a policy says of a call's arguments: arg_rules, self_modify_globs and redact_fields. */
#ifndef KERNELS_ADJUDICATOR_ARGUMENTS_H
#define KERNELS_ADJUDICATOR_ARGUMENTS_H

#include "fakrun/span.h"

/* For one thread. */
struct fak_argument_rules;

/* `policy` must outlive the rules. */
struct fak_argument_rules *fak_argument_rules_new(const cJSON *policy, char **error);
void fak_argument_rules_free(struct fak_argument_rules *rules);

/* The reason to refuse the call, or NULL. */
const char *fak_argument_refusal(const struct fak_argument_rules *rules, const char *tool,
                                 struct fak_span arguments);
/* The arguments with each redacted field's value replaced, or NULL if they have none. */
char *fak_arguments_redacted(const struct fak_argument_rules *rules, struct fak_span arguments);

#endif
