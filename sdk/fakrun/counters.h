/* An engine's own counters, from its Prometheus pages: generated_tokens, prompt_tokens, requests,
 * cache_queries, cache_hits, drafts, draft_tokens and accepted_tokens; and for a KV connector,
 * computed_tokens, transferred_tokens, external_queries and external_hits. SGLang's speculation is
 * verify_calls, and `started` is when the server's process did. */
#ifndef FAKRUN_COUNTERS_H
#define FAKRUN_COUNTERS_H /* Layer: sdk/client */

#include "fakrun/json.h"

#define FAK_ACCEPTED_AT "accepted_at_%zu" /* the counter of a draft's position, from 0 */

/* The URL in an entry of an arm's `metrics_urls`. `*role`, if asked for, is its role or NULL. */
const char *fak_metrics_url(const char *entry, char **role);
/* Whether a page is a power meter's, and tells of no engine. */
bool fak_is_meter_page(const char *text);

/* {counter: value}: each known series of one page, summed over all its labels. */
cJSON *fak_counters_parse(const char *text);
/* [{role, counters}] for the arm's pages; `counters` is null for one that could not be read. A page
 * that several servers answer in turn also has `replicas: true`. A redirect on its host is
 * followed. */
cJSON *fak_counters_read(const struct fak_arm *arm);
/* Summed over the pages of that role or of none. NaN if one was not read or is not one server's, or
 * if none has the counter. */
double fak_counters_rise(const cJSON *before, const cJSON *after, const char *counter,
                         const char *role);
bool fak_counters_have_replicas(const cJSON *pages);
/* Whether the pages missed some of our own successful requests, or of their output tokens. */
bool fak_counters_undercount(const cJSON *before, const cJSON *after, double tokens,
                             double requests);

#endif
