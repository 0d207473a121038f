/* What `fakrun submit` adds for a job that shares neither files nor secrets with this machine. */
#ifndef CORE_COMMAND_SUBMIT_REMOTE_H
#define CORE_COMMAND_SUBMIT_REMOTE_H

#include "core/battery/battery.h"

/* The job does not start in this folder, so its flags get each path as the manifest has read it. */
void remote_resolve_paths(const struct manifest *manifest, cJSON *passed);
/* Adds, with empty values, the secrets that the run needs and this machine lacks. */
void remote_add_secrets(const struct battery *battery, cJSON *secret_environment);
cJSON *remote_inputs(const struct battery *battery); /* as a submission has them */

#endif
