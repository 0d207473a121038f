/* Nothing of this machine or this moment goes in: no owner, no mode, no clock and no time zone. */
#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "core/archive/archive.h"
#include "core/base/interrupt.h"
#include "core/base/tree.h"
#include "fakrun/file.h"

static const struct format {
    const char *ending;
    int (*container)(struct archive *);
    int (*filter)(struct archive *);
    const char *options;
} formats[] = {
    {".tar.zst", archive_write_set_format_pax_restricted, archive_write_add_filter_zstd,
     "zstd:compression-level=9"},
    {".tar.gz", archive_write_set_format_pax_restricted, archive_write_add_filter_gzip,
     "gzip:!timestamp"},
    {".tgz", archive_write_set_format_pax_restricted, archive_write_add_filter_gzip,
     "gzip:!timestamp"},
    {".zip", archive_write_set_format_zip, archive_write_add_filter_none,
     "zip:compression=deflate"},
};

static const struct format *format_of(const char *path)
{
    for (size_t i = 0; i < FAK_COUNT(formats); i++)
        if (fak_ends_with(path, formats[i].ending))
            return &formats[i];
    return NULL;
}

bool is_archive_name(const char *path)
{
    return format_of(path) != NULL;
}

static bool put_header(struct archive *archive, const struct archive_request *request,
                       const char *name, int64_t size)
{
    FAK_AUTO char *path = fak_format("%s/%s", request->top, name);
    struct archive_entry *entry = archive_entry_new();
    archive_entry_copy_pathname(entry, path);
    archive_entry_set_mode(entry, AE_IFREG | 0644);
    archive_entry_set_size(entry, size);
    archive_entry_set_mtime(entry, (time_t)request->time_s, 0);
    bool written = archive_write_header(archive, entry) >= ARCHIVE_WARN;
    archive_entry_free(entry);
    return written;
}

static bool put_bytes(struct archive *archive, const void *bytes, size_t size)
{
    return !size || archive_write_data(archive, bytes, size) == (la_ssize_t)size;
}

static bool put_file(struct archive *archive, const struct archive_request *request,
                     const char *name)
{
    for (const struct extra_file *extra = request->extra; extra->name; extra++)
        if (fak_equal(extra->name, name))
            return put_header(archive, request, name, (int64_t)extra->contents->size) &&
                   put_bytes(archive, extra->contents->bytes, extra->contents->size);
    FAK_AUTO char *path = fak_format("%s/%s", request->folder, name);
    FAK_AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    struct stat file;
    char block[65536];
    ssize_t size = -1;
    if (fd >= 0 && fstat(fd, &file) == 0 && put_header(archive, request, name, file.st_size))
        while ((size = read(fd, block, sizeof block)) > 0 && !interrupted() &&
               put_bytes(archive, block, (size_t)size))
            continue;
    return size == 0;
}

static bool fill(struct archive *archive, const struct archive_request *request, int fd)
{
    const struct format *format = format_of(request->path);
    if (format->container(archive) != ARCHIVE_OK || format->filter(archive) != ARCHIVE_OK ||
        archive_write_set_options(archive, format->options) != ARCHIVE_OK ||
        archive_write_set_bytes_in_last_block(archive, 1) != ARCHIVE_OK ||
        archive_write_open_fd(archive, fd) != ARCHIVE_OK)
        return false;
    FAK_AUTO const cJSON **files = tree_sorted(request->listing);
    for (const cJSON **file = files; *file; file++)
        if (!put_file(archive, request, (*file)->string))
            return false;
    return archive_write_close(archive) == ARCHIVE_OK && fsync(fd) == 0;
}

bool archive_create(const struct archive_request *request, char **error)
{
    FAK_AUTO char *staged = fak_format("%s.%d.part", request->path, (int)getpid());
    if (fak_json_size(request->listing) > ARCHIVE_MAX_ENTRIES)
        return fak_fail(error, "%s: an archive may have %d files at most; share the folder instead",
                        request->path, ARCHIVE_MAX_ENTRIES);
    if (!fak_make_parents(staged, error))
        return false;
    FAK_AUTO_FD int fd = open(staged, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0)
        return fak_fail(error, "%s: can't write it: %s", request->path, strerror(errno));
    setenv("TZ", "UTC", true); /* a zip holds local time */
    tzset();
    setlocale(LC_CTYPE, "C.UTF-8");
    struct archive *archive = archive_write_new();
    bool written = fill(archive, request, fd) && rename(staged, request->path) == 0;
    if (!written) {
        int cause = archive_errno(archive) > 0 ? archive_errno(archive) : errno;
        fak_fail(error, "%s: can't write it: %s%s%s", request->path, strerror(cause),
                 archive_error_string(archive) ? "; " : "",
                 fak_or(archive_error_string(archive), ""));
        unlink(staged);
    }
    archive_write_free(archive);
    setlocale(LC_CTYPE, "C");
    return written;
}
