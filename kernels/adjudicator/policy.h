/* Which tool calls may go ahead. */
#ifndef KERNELS_ADJUDICATOR_POLICY_H
#define KERNELS_ADJUDICATOR_POLICY_H

#include "kernels/adjudicator/verdict.h"

struct fak_policy;

/* Reads a fak-policy/v1 document. It refuses by name any key that it would not enforce. */
struct fak_policy *fak_policy_new(const cJSON *document, char **error);
void fak_policy_free(struct fak_policy *policy);

struct fak_verdict fak_judge_name(const struct fak_policy *policy, const char *tool);
/* Whether it denies the tool by name, beyond not listing it. */
bool fak_policy_forbids(const struct fak_policy *policy, const char *tool);
/* Whether a result of that tool taints its chat. `tool` is NULL for one of unknown origin. A policy
 * that says nothing of taint distrusts none. */
bool fak_policy_distrusts(const struct fak_policy *policy, const char *tool);
/* `arguments` is JSON text, and `tainted` says that the chat holds a distrusted result. A NULL
 * policy allows every tool, and denies only a malformed call. With FAK_TRANSFORM, `redacted` gets
 * the arguments to go ahead with. */
struct fak_verdict fak_judge_call(const struct fak_policy *policy, const char *tool,
                                  const char *arguments, bool tainted, char **redacted);

#endif
