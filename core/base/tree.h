/* Folders as a whole. Nothing here follows a link below the folder that it is given. */
#ifndef CORE_BASE_TREE_H
#define CORE_BASE_TREE_H

#include "fakrun/json.h"

#define NOT_A_FILE "not a plain file" /* in place of the hash of a link, a pipe or a device */

/* {relative path: SHA-256} for all under `folder`, sorted; {} when there is no such folder. */
cJSON *tree_hash(const char *folder, char **error);
/* The same with each plain file's size in place of its hash. A file lists itself as "". */
cJSON *tree_sizes(const char *folder, char **error);
cJSON *tree_names(const char *folder); /* of what lies directly in it, sorted */
/* A listing's members in the order of their names' bytes, ended by NULL. Free the array only. */
FAK_NEVER_NULL const cJSON **tree_sorted(const cJSON *listing);
/* The members of a listing that start with `prefix`, without it. */
cJSON *tree_under(const cJSON *listing, const char *prefix);
/* Whether a path, which need not exist yet, lies below `folder`, an absolute path without links. */
bool tree_holds_path(const char *path, const char *folder);
void tree_remove(const char *folder);
/* A new folder under $TMPDIR that only this user can enter. */
#define AUTO_SCRATCH __attribute__((cleanup(tree_remove_variable)))
char *tree_scratch(char **error);
void tree_remove_variable(char **folder);
/* Appends to `target` the bytes of `source` from one offset up to another, durably. */
bool tree_copy_part(const char *source, int64_t from, int64_t to, const char *target, char **error);

/* A listing as sha256sum writes it, and back. The error starts with "LINE: ". */
char *checksums_write(const cJSON *listing);
cJSON *checksums_read(const struct fak_text *text, char **error);

#endif
