#include <openssl/evp.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include "core/archive/archive.h"
#include "fakrun/digest.h"
#include "fakrun/file.h"

enum {
    PEM_MAX_BYTES = 1 << 16,
    SIGNATURE_BYTES = 64,
};

struct key {
    EVP_PKEY *pair;
};

/* A public key has no passphrase, and a file that claims one must not make a verifier ask. */
static int no_passphrase(char *buffer, int size, int writing, void *context)
{
    return -1;
}

struct key *key_read(const char *path, bool secret, char **error)
{
    FAK_AUTO_TEXT struct fak_text text = {0};
    if (!fak_file_read_text(path, PEM_MAX_BYTES, &text, error))
        return NULL;
    BIO *stream = BIO_new_mem_buf(text.bytes, (int)text.size);
    AUTO_KEY struct key *key = fak_alloc(1, sizeof *key);
    key->pair = secret ? PEM_read_bio_PrivateKey(stream, NULL, NULL, NULL)
                       : PEM_read_bio_PUBKEY(stream, NULL, no_passphrase, NULL);
    BIO_free(stream);
    if (key->pair && EVP_PKEY_id(key->pair) == EVP_PKEY_ED25519)
        return FAK_TAKE(key);
    fak_fail(error, "%s is no %s Ed25519 key in PEM form; `%s` makes one", path,
             secret ? "private" : "public",
             secret ? "openssl genpkey -algorithm ed25519"
                    : "openssl pkey -in PRIVATE.pem -pubout");
    return NULL;
}

void key_free_variable(struct key **key)
{
    if (*key)
        EVP_PKEY_free((*key)->pair);
    free(*key);
    *key = NULL;
}

struct fak_text key_public_pem(const struct key *key)
{
    struct fak_text pem = {0};
    BIO *stream = BIO_new(BIO_s_mem());
    char *bytes = NULL;
    if (!stream || !PEM_write_bio_PUBKEY(stream, key->pair))
        abort();
    long size = BIO_get_mem_data(stream, &bytes);
    fak_text_add(&pem, bytes, (size_t)size);
    BIO_free(stream);
    return pem;
}

char *key_fingerprint(const struct key *key)
{
    unsigned char *der = NULL;
    int size = i2d_PUBKEY(key->pair, &der);
    char *fingerprint = fak_copy(fak_digest(der, size > 0 ? (size_t)size : 0).hex);
    OPENSSL_free(der);
    return fingerprint;
}

struct fak_text key_sign(const struct key *key, const struct fak_text *message)
{
    unsigned char bytes[SIGNATURE_BYTES];
    size_t size = sizeof bytes;
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    if (!context || EVP_DigestSignInit(context, NULL, NULL, NULL, key->pair) != 1 ||
        EVP_DigestSign(context, bytes, &size, (const unsigned char *)message->bytes,
                       message->size) != 1)
        abort();
    EVP_MD_CTX_free(context);
    struct fak_text signature = {0};
    fak_text_add(&signature, bytes, size);
    return signature;
}

bool key_has_signed(const struct key *key, const struct fak_text *message,
                    const struct fak_text *signature)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool holds = context && EVP_DigestVerifyInit(context, NULL, NULL, NULL, key->pair) == 1 &&
                 EVP_DigestVerify(context, (const unsigned char *)fak_text_string(signature),
                                  signature->size, (const unsigned char *)fak_text_string(message),
                                  message->size) == 1;
    EVP_MD_CTX_free(context);
    return holds;
}
