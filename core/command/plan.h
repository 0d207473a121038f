/* What a run would do, and the forms in which `fakrun plan` shows it. */
#ifndef CORE_COMMAND_PLAN_H
#define CORE_COMMAND_PLAN_H

#include "fakrun/json.h"

char *plan_as_text(const cJSON *plan);
char *plan_as_markdown(const cJSON *plan);
/* A shell script that runs the battery, with the plan as its comment. */
char *plan_as_script(const cJSON *plan);

#endif
