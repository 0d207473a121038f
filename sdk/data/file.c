#include "fakrun/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static bool fail_with_errno(char **error, const char *verb, const char *path)
{
    return fak_fail(error, "%s: can't %s it: %s", path, verb, strerror(errno));
}

static bool refuse_size(const char *path, size_t limit, char **error)
{
    bool whole = limit && limit % (1 << 20) == 0;
    return fak_fail(error, "%s: larger than the limit of %zu %s; is it the right file?", path,
                    whole ? limit >> 20 : limit, whole ? "MiB" : "bytes");
}

bool fak_file_read(const char *path, size_t limit, struct fak_text *out, char **error)
{
    FAK_AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_with_errno(error, "read", path);
    fak_text_put(out, "");
    struct stat file;
    if (fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && (size_t)file.st_size > limit)
        return refuse_size(path, limit, error);
    char block[65536];
    ssize_t size;
    for (size_t total = 0; (size = TEMP_FAILURE_RETRY(read(fd, block, sizeof block))) > 0;) {
        total += (size_t)size;
        if (total > limit)
            return refuse_size(path, limit, error);
        fak_text_add(out, block, (size_t)size);
    }
    return size == 0 || fail_with_errno(error, "read", path);
}

bool fak_file_read_text(const char *path, size_t limit, struct fak_text *out, char **error)
{
    if (!fak_file_read(path, limit, out, error))
        return false;
    if (fak_starts_with(out->bytes, "\xFF\xFE") || fak_starts_with(out->bytes, "\xFE\xFF") ||
        memchr(fak_text_string(out), '\0', out->size))
        return fak_fail(error, "%s:1:1: this is UTF-16 or binary; save it as UTF-8", path);
    fak_text_drop(out, fak_bom_size(out->bytes, out->size));
    return true;
}

cJSON *fak_file_read_json(const char *path, size_t limit, char **error)
{
    FAK_AUTO_TEXT struct fak_text text = {0};
    if (!fak_file_read_text(path, limit, &text, error))
        return NULL;
    FAK_AUTO char *problem = NULL;
    cJSON *json = fak_json_parse(text.bytes, text.size, &problem);
    if (!json)
        fak_fail(error, "%s:%s", path, problem);
    return json;
}

bool fak_write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));
        if (written < 0)
            return false;
        done += (size_t)written;
    }
    return true;
}

static bool fill(int fd, const void *bytes, size_t size)
{
    return fd >= 0 && fak_write_all(fd, bytes, size) && fsync(fd) == 0;
}

/* A file that gets its name only once it is whole leaves nothing behind if the writer is killed.
 * Some file systems have no such files. */
static bool write_unnamed(const char *folder, const char *name, const void *bytes, size_t size)
{
    FAK_AUTO_FD int fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    FAK_AUTO char *handle = fak_format("/proc/self/fd/%d", fd);
    return fill(fd, bytes, size) &&
           linkat(AT_FDCWD, handle, AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
}

static bool write_named(const char *name, const void *bytes, size_t size)
{
    FAK_AUTO_FD int fd = open(name, O_CREAT | O_TRUNC | O_WRONLY | O_CLOEXEC, 0666);
    return fill(fd, bytes, size);
}

bool fak_file_write(const char *path, const void *bytes, size_t size, char **error)
{
    struct stat existing;
    bool exists = stat(path, &existing) == 0;
    if (exists && !S_ISREG(existing.st_mode)) { /* such as /dev/stdout, which must stay */
        FAK_AUTO_FD int fd = open(path, O_WRONLY | O_CLOEXEC);
        return (fd >= 0 && fak_write_all(fd, bytes, size)) || fail_with_errno(error, "write", path);
    }
    FAK_AUTO char *resolved = exists ? realpath(path, NULL) : NULL;
    const char *target = resolved ? resolved : path, *slash = strrchr(target, '/');
    FAK_AUTO char *folder =
        slash ? fak_copy_bytes(target, (size_t)(slash - target) + 1) : fak_copy("./");
    if (!exists && write_unnamed(folder, target, bytes, size))
        return true;
    FAK_AUTO char *staged = fak_format("%s.fakrun-%d.part", folder, (int)getpid());
    if ((write_unnamed(folder, staged, bytes, size) || write_named(staged, bytes, size)) &&
        rename(staged, target) == 0)
        return true;
    fail_with_errno(error, "write", path);
    unlink(staged);
    return false;
}

bool fak_file_write_json(const char *path, const cJSON *json, char **error)
{
    FAK_AUTO char *text = fak_json_pretty(json);
    return fak_file_write(path, text, strlen(text), error);
}

bool fak_make_parents(const char *path, char **error)
{
    for (const char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        FAK_AUTO char *folder = fak_copy_bytes(path, (size_t)(slash - path));
        if (mkdir(folder, 0777) != 0 && errno != EEXIST)
            return fail_with_errno(error, "create", folder);
    }
    return true;
}

void fak_close_variable(int *fd)
{
    int saved_errno = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved_errno;
}
