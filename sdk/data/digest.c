#include "fakrun/digest.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/evp.h>
#include <unistd.h>

#include "fakrun/file.h"

static EVP_MD_CTX *begin(void)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    if (!context || !EVP_DigestInit_ex(context, EVP_sha256(), NULL))
        abort();
    return context;
}

static struct fak_digest finish(EVP_MD_CTX *context)
{
    unsigned char bytes[32];
    EVP_DigestFinal_ex(context, bytes, NULL);
    EVP_MD_CTX_free(context);
    struct fak_digest digest = {0};
    for (size_t i = 0; i < sizeof bytes; i++) {
        digest.hex[2 * i] = "0123456789abcdef"[bytes[i] >> 4];
        digest.hex[2 * i + 1] = "0123456789abcdef"[bytes[i] & 15];
    }
    return digest;
}

struct fak_digest fak_digest(const void *bytes, size_t size)
{
    EVP_MD_CTX *context = begin();
    EVP_DigestUpdate(context, bytes, size);
    return finish(context);
}

struct fak_digest fak_digest_json(const cJSON *json)
{
    FAK_AUTO char *text = fak_json_compact(json);
    return fak_digest(text, strlen(text));
}

bool fak_digest_part(const char *path, int64_t from, int64_t to, struct fak_digest *digest,
                     char **error)
{
    FAK_AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || (from && lseek(fd, from, SEEK_SET) < 0))
        return fak_fail(error, "%s: can't read it: %s", path, strerror(errno));
    EVP_MD_CTX *context = begin();
    char block[65536];
    ssize_t size = 1;
    for (; from < to && size > 0; from += size) {
        size_t wanted = to - from < (int64_t)sizeof block ? (size_t)(to - from) : sizeof block;
        size = TEMP_FAILURE_RETRY(read(fd, block, wanted));
        EVP_DigestUpdate(context, block, size > 0 ? (size_t)size : 0);
    }
    if (size < 0)
        fak_fail(error, "%s: can't read it: %s", path, strerror(errno));
    *digest = finish(context);
    return size >= 0;
}

bool fak_digest_file(const char *path, struct fak_digest *digest, char **error)
{
    return fak_digest_part(path, 0, INT64_MAX, digest, error);
}
