#ifndef CORE_BASE_FAILURE_H
#define CORE_BASE_FAILURE_H

#include "fakrun/text.h"

/* Why a service or a step did not do its work. {0} is no failure. */
struct failure {
    char *reason;   /* one line, for result.json */
    char *log_tail; /* for the terminal only, since logs are private; may be NULL */
    bool pending;   /* nothing broke: a prerequisite is absent, or the run was interrupted */
};

#define AUTO_FAILURE __attribute__((cleanup(failure_free)))

/* The first failure is the cause, so these leave one that is set alone. They return false. */
bool failure_set(struct failure *failure, const char *format, ...) FAK_PRINTF(2);
bool failure_set_pending(struct failure *failure, const char *format, ...) FAK_PRINTF(2);
bool failure_copy(struct failure *failure, const struct failure *from);
void failure_free(struct failure *failure);

#endif
