/* What the adjudicator decides, in the vocabulary of the `fak` object. */
#ifndef KERNELS_ADJUDICATOR_VERDICT_H
#define KERNELS_ADJUDICATOR_VERDICT_H

#include "fakrun/json.h"

enum fak_kind {
    FAK_ALLOW,
    FAK_DENY,
    FAK_QUARANTINE,
    FAK_TRANSFORM,
};

struct fak_reason {
    const char *name;
    const char *disposition; /* what the caller should do next */
};

struct fak_verdict {
    enum fak_kind kind;
    const struct fak_reason *reason; /* NULL when allowed */
    const char *by;
    const struct fak_reason *would_deny; /* of a call that only admit_and_log lets through */
};

extern const struct fak_reason fak_reasons[]; /* ends with {0} */

const struct fak_reason *fak_reason_named(const char *name); /* NULL if there is none */
void fak_verdict_write(struct fak_text *out, struct fak_verdict verdict); /* as JSON */
cJSON *fak_verdict_json(struct fak_verdict verdict);

#endif
