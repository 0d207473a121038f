/* A run as one file. */
#ifndef CORE_ARCHIVE_ARCHIVE_H
#define CORE_ARCHIVE_ARCHIVE_H

#include "fakrun/json.h"

#define SIGNATURE_FILE "SHA256SUMS.sig"
#define SIGNER_FILE "SIGNER.pem"

#define ARCHIVE_MAX_ENTRIES 200000

/* unpack.c. Writes plain files under `scratch`, an empty folder, and nothing else anywhere. Returns
 * the folder that holds them all. */
char *archive_unpack(const char *path, const char *scratch, double max_bytes, char **error);

/* write.c */
struct archive_request {
    const char *path;   /* its ending chooses the format */
    const char *top;    /* the one folder in the archive */
    double time_s;      /* of every file */
    const char *folder; /* holds the files of `listing`, but for those in `extra` */
    const cJSON *listing;
    const struct extra_file *extra; /* ends with {0} */
};

struct extra_file {
    const char *name;
    const struct fak_text *contents;
};

bool is_archive_name(const char *path);
bool archive_create(const struct archive_request *request, char **error);

/* signature.c. Ed25519, over the bytes of SHA256SUMS. Keys are PEM files. */
struct key;

#define AUTO_KEY __attribute__((cleanup(key_free_variable)))

struct key *key_read(const char *path, bool secret, char **error);
void key_free_variable(struct key **key);
struct fak_text key_public_pem(const struct key *key);
char *key_fingerprint(const struct key *key); /* the SHA-256 of the public key's DER */
struct fak_text key_sign(const struct key *key, const struct fak_text *message);
bool key_has_signed(const struct key *key, const struct fak_text *message,
                    const struct fak_text *signature);

#endif
