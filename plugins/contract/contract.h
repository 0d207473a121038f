#ifndef PLUGINS_CONTRACT_CONTRACT_H
#define PLUGINS_CONTRACT_CONTRACT_H

#include "fakrun/evidence.h"
#include "fakrun/steps.h"

#define STATEMENT_FILE "evidence/statement.json"
#define STATEMENT_SHAPE                                                                            \
    "{stated_at: text, terms: {identity: {}, arms: [{id: text, model?: text}], selection: "        \
    "[text], claim_frame: {allowed: text, forbidden: [text]}, rungs: {*: {arms: [text], pins: "    \
    "{}}}}}"

char *contract_file_name(const struct fak_given *given);
/* The contract's terms, from the pins and the options. */
cJSON *contract_terms(const struct fak_given *given);

int contract_verify(const struct fak_verify *host);

#endif
