/* Folders as a whole. Nothing here follows a link. */
#ifndef CORE_RECORD_TREE_H
#define CORE_RECORD_TREE_H

#include "fakrun/json.h"

#define NOT_A_FILE "not a plain file" /* in place of the hash of a link, a pipe or a device */

/* {relative path: SHA-256} for all under `folder`, sorted; {} when there is no such folder. */
cJSON *tree_hash(const char *folder, char **error);
/* The members of such a listing that start with `prefix`, without it. */
cJSON *tree_under(const cJSON *listing, const char *prefix);
void tree_remove(const char *folder);

/* A listing as sha256sum writes it, and back. The error starts with "LINE: ". */
char *checksums_write(const cJSON *listing);
cJSON *checksums_read(const char *text, char **error);

#endif
