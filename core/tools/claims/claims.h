/* Numbers quoted in documents, held against the authority's entries and their artifacts. */
#ifndef CORE_TOOLS_CLAIMS_CLAIMS_H
#define CORE_TOOLS_CLAIMS_CLAIMS_H

#include "core/audit/audit.h"
#include "core/base/index.h"

/* quantity.c. A number as it is printed, with its unit. */
struct quantity {
    const char *at;
    size_t size;
    double value, half_step; /* it stands for anything within half a step of its last digit */
    const struct unit *unit; /* NULL when it has none that is known */
    const char *spelling;    /* of that unit */
    size_t suffix_size;      /* of other letters right after it */
};

/* The first number from `from` on that is no part of a word, such as p90, 99th or H200. */
bool quantity_next(const char *text, const char *from, struct quantity *quantity);
/* Whether it is `value`, in `unit`, to its printed precision. */
bool quantity_is(const struct quantity *quantity, double value, const char *unit);
/* The same, for any value within `slack` of that one. */
bool quantity_is_near(const struct quantity *quantity, double value, double slack,
                      const char *unit);

/* document.c. [{line, text, anchor}] for each link of a Markdown or HTML document to the authority,
 * and [{line, text}] for each number with a unit outside such links and outside code. */
cJSON *document_claims(const char *text, const char *authority, bool is_authority,
                       cJSON **unlinked);

/* entries.c */
struct authority {
    const char *path;
    struct audit_request request;
    const cJSON *places;  /* where the user says that the runs are */
    struct index entries; /* anchor: {line, Figure, Value, Evidence, Run, Artifact, SHA-256} */
    struct audit *audits;
    struct index searches; /* where each run may be */
    size_t audit_count, wrong_anchors;
};

#define AUTO_AUTHORITY __attribute__((cleanup(authority_free)))

bool authority_read(struct authority *authority, char **error);
void authority_free(struct authority *authority);
/* The metric behind an entry, recomputed from its run. Or else NULL, with the reason, which is
 * `pending` when nothing is known to be wrong. The authority owns the metric. */
const cJSON *authority_metric(struct authority *authority, const cJSON *entry,
                              struct failure *failure);

/* claim.c. {line, text, anchor, status, detail}; the status is HOLDS, FAILS or UNVERIFIED. */
cJSON *claim_check(struct authority *authority, const cJSON *claim);

#endif
