/* The copy of a run that may be shown to anyone. */
#ifndef CORE_TOOLS_PUBLISH_PUBLISH_H
#define CORE_TOOLS_PUBLISH_PUBLISH_H

#include "core/audit/audit.h"

/* search.c. {hosts, paths, parts}; a part of a URL is {kind, before, secret, after}. */
cJSON *private_texts_of(const struct record *record);
bool is_word_letter(char letter);
bool continues_word(const char *text, const char *at);

/* redaction.c. Redactions are a list of {text, plain, stand_in, shown, anywhere}, the longest text
 * first. `plain` is the text without escapes, and `shown` is what a message may say of it. They
 * have the hosts, paths and parts of URLs that the run mentions and the texts of `hide`, but none
 * of `allow`. */
cJSON *redactions_for(const struct record *record, const cJSON *hide, const cJSON *allow);
/* Replaces each, however it is escaped. Returns whether there was one. */
bool redact_text(const cJSON *redactions, struct fak_text *text);
void redact_json(const cJSON *redactions, cJSON *json);

/* renaming.c. {id: new id} for the combinations with a value that is redacted. The other two put
 * them in place, also within the ids of rungs, arms and services. */
cJSON *new_ids_for(const struct plan *plan, const cJSON *redactions);
void rename_in_text(const cJSON *new_ids, struct fak_text *text);
void rename_in_json(const cJSON *new_ids, cJSON *json);

/* copy.c. Writes a whole run into an empty folder, from one without problems: the evidence
 * redacted, the conclusions drawn again, and nothing private. A rung that a public source can't
 * recompute keeps its conclusions. */
bool public_copy(const struct audit *source, const cJSON *redactions, const char *folder,
                 char **error);

/* scan.c. "FILE:LINE: …" for each thing in a folder that looks like a secret or is still not
 * redacted, unless it holds one of the texts of `allow`. */
cJSON *scan_for_secrets(const char *folder, const cJSON *redactions, const cJSON *allow);

#endif
