#ifndef PLUGINS_GATEWAY_GATEWAY_H
#define PLUGINS_GATEWAY_GATEWAY_H

#include "fakrun/relay.h"
#include "fakrun/span.h"
#include "kernels/adjudicator/policy.h"
#include "kernels/adjudicator/screen.h"

/* results.c. Screens the tool results in a request, and returns a verdict for each. `screened`
 * gets the body with stubs in place of the quarantined ones, and stays empty if there is none. */
cJSON *admit_results(struct fak_screen *screen, const struct fak_exchange *exchange,
                     struct fak_span request, struct fak_text *screened);

/* choice.c. The verdicts of one exchange that its client has not been told yet. */
struct verdicts {
    const struct fak_policy *policy;
    cJSON *adjudications, *admissions;
};

/* What a choice has proposed so far. */
struct proposal {
    int64_t index;
    struct fak_calls calls;
    bool has_text;
};

/* Notes a message's or a delta's text and calls. Returns whether it had calls. */
bool proposal_add(struct proposal *proposal, struct fak_span message, bool whole);
/* Judges and forgets the calls, and rewrites the JSON text `choice` to hold only those admitted.
 * `part` is "message" or "delta". Returns whether any was refused. */
bool proposal_settle(struct proposal *proposal, struct verdicts *verdicts, struct fak_text *choice,
                     const char *part);
/* Sets `fak` on the JSON text `object`, if there is anything to tell, and returns whether so. */
bool verdicts_attach(struct verdicts *verdicts, struct fak_text *object);

/* replies.c. Takes `admissions` over. */
struct fak_filter reply_filter(const struct fak_policy *policy, cJSON *admissions);

#endif
