/* The copy of a run that may be shown to anyone. */
#ifndef CORE_TOOLS_PUBLISH_PUBLISH_H
#define CORE_TOOLS_PUBLISH_PUBLISH_H

#include "core/record/record.h"

#define WITHHELD_MARK "withheld-" /* in what stands for a host's name or a path */

/* redaction.c. A veil is a list of [private text, its stand-in], the longest first. It has the hosts and
 * paths that the run mentions and the texts of `hide`, but none of `allow`. */
cJSON *veil_for(const struct record *record, const cJSON *hide, const cJSON *allow);
/* Each returns whether it replaced anything. A tree's keys are left alone. */
bool veil_text(const cJSON *veil, struct fak_text *text);
bool veil_json(const cJSON *veil, cJSON *json);

/* flatten.c. A manifest without variables or comments that gives these pins. */
char *flat_manifest(const cJSON *pins);

/* copy.c. Writes a whole run into an empty folder, from one that verifies: the evidence veiled, the
 * conclusions drawn again, and nothing private. `hashes` lists the source's files. */
bool public_copy(const struct record *source, const cJSON *hashes, const cJSON *veil,
                 struct catalog *catalog, const char *folder, char **error);

/* scan.c. "FILE:LINE: …" for each thing in a folder that looks like a secret or is still unveiled,
 * unless it holds one of the texts of `allow`. */
cJSON *scan_for_secrets(const char *folder, const cJSON *veil, const cJSON *allow);

#endif
