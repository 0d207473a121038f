/* SHA-256, in lower-case hex. */
#ifndef FAKRUN_DIGEST_H
#define FAKRUN_DIGEST_H /* Layer: sdk/data */

#include "fakrun/json.h"

struct fak_digest {
    char hex[65];
};

struct fak_digest fak_digest(const void *bytes, size_t size);
struct fak_digest fak_digest_json(const cJSON *json); /* of its compact text */
bool fak_digest_file(const char *path, struct fak_digest *digest, char **error);
/* Of the bytes from offset `from` up to `to`, or to the end of a shorter file. */
bool fak_digest_part(const char *path, int64_t from, int64_t to, struct fak_digest *digest,
                     char **error);

#endif
