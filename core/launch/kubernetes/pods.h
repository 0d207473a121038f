/* The pods beside this one, as the API server lists them for its service account. */
#ifndef CORE_LAUNCH_KUBERNETES_PODS_H
#define CORE_LAUNCH_KUBERNETES_PODS_H

#include "fakrun/json.h"

bool pods_can_be_listed(void);
/* [{name, host, life, fault?}], in the order of their names. `host` is the address as a URL has it.
 * `life` changes when the pod is replaced, or a container of it stops or restarts. `fault` says why
 * the pod does not serve. All of it is private, and so is the error. */
cJSON *pods_list(const char *selector, char **error);

#endif
