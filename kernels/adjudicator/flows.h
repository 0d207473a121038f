/* What a policy says of taint: sources, safe_sinks and authorize. A chat is tainted once it holds a
 * result that is not trusted. A sink is a call that could carry data out, run code or destroy. */
#ifndef KERNELS_ADJUDICATOR_FLOWS_H
#define KERNELS_ADJUDICATOR_FLOWS_H

#include "fakrun/span.h"

/* The members point into the policy's document. */
struct fak_flows {
    const cJSON *sources, *safe_sinks, *authorize;
};

bool fak_is_source_name(const char *name);
bool fak_is_sink_name(const char *name);

/* Only a policy that has one of the three keys tracks taint. */
bool fak_flows_are_tracked(const struct fak_flows *flows);
/* `tool` is NULL for a result of unknown origin. */
bool fak_flows_trust(const struct fak_flows *flows, const char *tool);
/* Whether a tainted chat may make this call. */
bool fak_flows_permit(const struct fak_flows *flows, const char *tool, struct fak_span arguments);

#endif
