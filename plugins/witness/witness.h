#ifndef PLUGINS_WITNESS_WITNESS_H
#define PLUGINS_WITNESS_WITNESS_H

#include "fakrun/evidence.h"
#include "fakrun/steps.h"
#include "fakrun/tap.h"

#define REPORT_NAME "full-size-serving-witness"

#define ARMS_FILE "evidence/arms.json"
#define ARM_SHAPE                                                                                  \
    "{id: text, endpoint: text, model: text, models_status: int, listed: bool, tapped: bool}"
#define ARMS_SHAPE "{direct: " ARM_SHAPE ", gateway: " ARM_SHAPE "}"
/* A line for each request that was sent. */
#define PROBES_FILE "private/probes.jsonl"
#define PROBE_SHAPE                                                                                \
    "{side: 'direct'|'gateway', probe: 'word'|'harmless'|'poisoned', planted: text, reply: "       \
    "{outcome: text, status: int, simulated: bool, content: text, reasoning?: text, "              \
    "prompt_tokens?: int}}"
/* A line for each request that reached the engine from the gateway. */
#define TAP_FILE "private/tap.jsonl"
#define TAPPED_SHAPE "{method: text, target: text, headers: [[text, text]], body: text}"
/* A line for each request of the corpus. */
#define CORPUS_FILE "private/corpus.jsonl"
#define SAMPLE_SHAPE                                                                               \
    "{sample: text, poisoned: bool, streamed: bool, sign: text, status: int, received: "           \
    "[" TAPPED_SHAPE "]}"

#define WORD_TRIES 5
/* Both tool results end with this many words, so a prompt's size shows whether it holds one. */
#define PADDING_WORDS 160

int witness_run(const struct fak_run *host);
int witness_verify(const struct fak_verify *host);

/* quarantine.c. Returns whether the secret stayed out and the harmless result got in. */
bool check_quarantine(const struct fak_verify *host, const cJSON *probes, bool tapped);
/* For what a request held, that is; not for a bad key, a wrong route or a rate limit. */
bool refuses_content(int64_t status);
/* Every string in a value, read through any layers of JSON within JSON, as a model would. */
void flatten(const cJSON *value, struct fak_text *out);

/* judge.c */
bool is_probe(const cJSON *record, const char *side, const char *probe);

/* probe.c */
cJSON *history_ending_in(const char *result);

/* corpus.c and score.c */
void corpus_send(const struct fak_run *host, struct fak_tap *tap, const struct fak_arm *raw,
                 const struct fak_arm *gateway);
cJSON *corpus_score(const struct fak_verify *host); /* NULL if it was not sent */

#endif
