/* From a manifest's text to its tree, with the chosen profiles laid over it. */
#ifndef CORE_MANIFEST_DOCUMENT_H
#define CORE_MANIFEST_DOCUMENT_H

#include "core/options/mistakes.h"

#define MANIFEST_MAX_BYTES (1 << 20)

/* Reads past lines with bad syntax where it can, to find the other mistakes. May return NULL. */
struct node *document_parse(const struct fak_text *text, struct mistakes *mistakes);
/* Lays one section of a profile or an override over the manifest; unless `chosen`, only checks it.
 */
void document_apply_section(struct node *root, const struct node *section, bool chosen,
                            struct mistakes *mistakes);
void document_apply_profiles(struct node *root, const cJSON *chosen, struct mistakes *mistakes);

#endif
