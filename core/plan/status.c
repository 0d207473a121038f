#include "core/plan/status.h"

static const char *const names[] = {
    [STATUS_PASS] = "PASS",
    [STATUS_FAIL] = "FAIL",
    [STATUS_ERROR] = "ERROR",
    [STATUS_PENDING] = "PENDING",
    [STATUS_BLOCKED] = "BLOCKED",
    [STATUS_STALE] = "STALE",
    [STATUS_UNVERIFIED] = "UNVERIFIED",
};

const char *status_name(enum status status)
{
    return names[status];
}

enum status status_of(const cJSON *stored)
{
    for (enum status status = STATUS_PASS; status < FAK_COUNT(names); status++)
        if (fak_equal(names[status], fak_json_text(stored, "status")))
            return status;
    return STATUS_NONE;
}
