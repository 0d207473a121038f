/* How a rung ended. docs/runs.md says what each status means. */
#ifndef CORE_PLAN_STATUS_H
#define CORE_PLAN_STATUS_H

#include "fakrun/json.h"

enum status {
    STATUS_NONE, /* there is no result, or it names no status that this fakrun knows */
    STATUS_PASS,
    STATUS_FAIL,
    STATUS_ERROR,
    STATUS_PENDING,
    STATUS_BLOCKED,
    STATUS_STALE,
    STATUS_UNVERIFIED,
};

const char *status_name(enum status status); /* as it is stored: "PASS" */
enum status status_of(const cJSON *stored);  /* reads the member "status" */

#endif
