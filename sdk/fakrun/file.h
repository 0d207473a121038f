#ifndef FAKRUN_FILE_H
#define FAKRUN_FILE_H /* Layer: sdk/data */

#include "fakrun/json.h"

#define FAK_AUTO_FD __attribute__((cleanup(fak_close_variable)))

/* Appends a whole file, refusing one of more than `limit` bytes. Errors name the path. */
bool fak_file_read(const char *path, size_t limit, struct fak_text *out, char **error);
/* The same for a file that a person saved: it drops a byte-order mark and refuses UTF-16. */
bool fak_file_read_text(const char *path, size_t limit, struct fak_text *out, char **error);
cJSON *fak_file_read_json(const char *path, size_t limit, char **error);

/* Replaces a file durably and in one step: a reader or a crash meets the old or the new. */
bool fak_file_write(const char *path, const void *bytes, size_t size, char **error);
bool fak_file_write_json(const char *path, const cJSON *json, char **error);
/* Creates the folders that lead to `path`. */
bool fak_make_parents(const char *path, char **error);

bool fak_write_all(int fd, const void *bytes, size_t size); /* sets errno */
void fak_close_variable(int *fd);

#endif
