#include "core/base/failure.h"

#include "core/base/secrets.h"

bool failure_copy(struct failure *failure, const struct failure *from)
{
    if (failure->reason || !from->reason)
        return false;
    struct fak_text reason = {0};
    fak_text_put(&reason, from->reason);
    secrets_mask(&reason, SECRET_IN_LOGS);
    *failure = (struct failure){fak_text_take(&reason), fak_copy(from->log_tail), from->pending};
    return false;
}

bool failure_set(struct failure *failure, const char *format, ...)
{
    FAK_FORMATTED(reason, format);
    return failure_copy(failure, &(struct failure){.reason = reason});
}

bool failure_set_pending(struct failure *failure, const char *format, ...)
{
    FAK_FORMATTED(reason, format);
    return failure_copy(failure, &(struct failure){.reason = reason, .pending = true});
}

void failure_free(struct failure *failure)
{
    free(failure->reason);
    free(failure->log_tail);
    *failure = (struct failure){0};
}
