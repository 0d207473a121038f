/* libarchive only reads here. The files are written by this code, which makes no link and so can
 * follow none. */
#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <unistd.h>

#include "core/archive/archive.h"
#include "core/base/interrupt.h"
#include "core/base/tree.h"
#include "fakrun/file.h"

enum {
    BLOCK_BYTES = 1 << 16,
    TAR_BLOCK_BYTES = 512,
    LONGEST_NAME = 1024,
    DEEPEST_NAME = 32,
    HEADER_ALLOWANCE_BYTES = 16 << 20, /* beyond the files: a tar's padding and long headers */
};

/* A tar is read in two layers, so that its compressed stream can be followed to the very end. */
struct unpacking {
    struct archive *entries, *stream; /* a zip has no `stream` */
    const char *scratch;
    double max_bytes, declared_bytes, written_bytes, streamed_bytes;
    size_t count;
    char block[BLOCK_BYTES];
};

static bool refuse_damage(struct archive *archive, char **error)
{
    return fak_fail(error, "is damaged or cut short (%s); fetch it again",
                    fak_or(archive_error_string(archive), "unreadable"));
}

static bool refuse_size(const struct unpacking *unpacking, char **error)
{
    return fak_fail(error, "unpacks to more than the limit of %g GiB; --max-gib raises that",
                    unpacking->max_bytes / 0x1p30);
}

static la_ssize_t read_stream(struct archive *entries, void *context, const void **block)
{
    struct unpacking *unpacking = context;
    la_ssize_t size = archive_read_data(unpacking->stream, unpacking->block, BLOCK_BYTES);
    double expected = unpacking->declared_bytes + HEADER_ALLOWANCE_BYTES +
                      (double)unpacking->count * 4 * LONGEST_NAME;
    *block = unpacking->block;
    unpacking->streamed_bytes += size > 0 ? (double)size : 0;
    if (size >= 0 && unpacking->streamed_bytes <= expected)
        return size;
    archive_set_error(entries, EINVAL, "%s",
                      size < 0 ? fak_or(archive_error_string(unpacking->stream), "unreadable")
                               : "it holds far more than its files");
    return -1;
}

/* Without its library, libarchive would run a program to decompress. */
static void allow_builtin_filters(struct archive *stream)
{
    if (archive_zlib_version())
        archive_read_support_filter_gzip(stream);
    if (archive_libzstd_version())
        archive_read_support_filter_zstd(stream);
    if (archive_liblzma_version())
        archive_read_support_filter_xz(stream);
    if (archive_bzlib_version())
        archive_read_support_filter_bzip2(stream);
}

static bool open_archive(struct unpacking *unpacking, int fd, char **error)
{
    char magic[4] = "";
    struct archive_entry *entry;
    bool opened, is_zip = pread(fd, magic, sizeof magic, 0) > 0 && memcmp(magic, "PK\3\4", 4) == 0;
    if (is_zip) {
        archive_read_support_format_zip_seekable(unpacking->entries);
        opened = archive_read_open_fd(unpacking->entries, fd, BLOCK_BYTES) == ARCHIVE_OK;
    } else {
        unpacking->stream = archive_read_new();
        allow_builtin_filters(unpacking->stream);
        archive_read_support_format_raw(unpacking->stream);
        archive_read_support_format_tar(unpacking->entries);
        opened =
            archive_read_open_fd(unpacking->stream, fd, BLOCK_BYTES) == ARCHIVE_OK &&
            archive_read_next_header(unpacking->stream, &entry) == ARCHIVE_OK &&
            archive_read_open(unpacking->entries, unpacking, NULL, read_stream, NULL) == ARCHIVE_OK;
    }
    return opened ||
           fak_fail(error, "is cut short, or is no tar or zip archive; give a run's folder "
                           "or a whole archive of it");
}

static const char *fault_of(struct archive_entry *entry, const char *name)
{
    FAK_AUTO char *segments = fak_format("/%s/", name);
    size_t depth = 0;
    for (const char *at = name; *at; at++)
        depth += *at == '/';
    if (*name == '/')
        return "has an absolute path";
    if (strstr(segments, "/../"))
        return "has \"..\" in its path";
    if (!*name || strlen(name) > LONGEST_NAME || depth > DEEPEST_NAME)
        return "has no name, or one of over 1,024 bytes or 32 folders";
    if (archive_entry_hardlink(entry) || archive_entry_filetype(entry) == AE_IFLNK)
        return "is a link";
    if (archive_entry_filetype(entry) != AE_IFREG && archive_entry_filetype(entry) != AE_IFDIR)
        return "is a device or a pipe";
    return archive_entry_is_encrypted(entry) ? "is encrypted" : NULL;
}

static bool write_file(struct unpacking *unpacking, const char *name, char **error)
{
    FAK_AUTO char *path = fak_format("%s/%s", unpacking->scratch, name);
    fak_make_parents(path, NULL);
    FAK_AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0 && (errno == EEXIST || errno == ENOTDIR))
        return fak_fail(error, "is refused: the name \"%.200s\" occurs twice in it", name);
    char block[BLOCK_BYTES];
    la_ssize_t size = 0;
    while (fd >= 0 && (size = archive_read_data(unpacking->entries, block, sizeof block)) > 0) {
        if ((unpacking->written_bytes += (double)size) > unpacking->max_bytes)
            return refuse_size(unpacking, error);
        if (interrupted() || !fak_write_all(fd, block, (size_t)size))
            break;
    }
    if (fd < 0 || size > 0)
        return fak_fail(error, "can't be unpacked in %s: %s; $TMPDIR names another place",
                        unpacking->scratch, strerror(errno));
    return size == 0 || refuse_damage(unpacking->entries, error);
}

static bool take_entry(struct unpacking *unpacking, struct archive_entry *entry, char **error)
{
    const char *name = fak_or(archive_entry_pathname(entry), ""), *fault = fault_of(entry, name);
    if (fault)
        return fak_fail(error, "is refused: \"%.200s\" %s, and a run holds plain files only", name,
                        fault);
    if (++unpacking->count > ARCHIVE_MAX_ENTRIES)
        return fak_fail(error, "is refused: it has over %d entries", ARCHIVE_MAX_ENTRIES);
    if (archive_entry_filetype(entry) == AE_IFDIR)
        return true;
    if ((unpacking->declared_bytes += (double)archive_entry_size(entry)) > unpacking->max_bytes)
        return refuse_size(unpacking, error);
    return write_file(unpacking, name, error);
}

static bool reaches_its_end(struct unpacking *unpacking, char **error)
{
    const void *block;
    la_ssize_t size;
    while ((size = read_stream(unpacking->entries, unpacking, &block)) > 0)
        continue;
    if (size < 0)
        return refuse_damage(unpacking->entries, error);
    double last_header = (double)archive_read_header_position(unpacking->entries);
    return unpacking->streamed_bytes >= last_header + 2 * TAR_BLOCK_BYTES ||
           fak_fail(error, "is cut short (it lacks a tar's closing blocks); fetch it again");
}

static bool unpack(struct unpacking *unpacking, const char *path, char **error)
{
    FAK_AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || fcntl(fd, F_SETFL, 0) != 0) /* a pipe without a writer now reads as empty */
        return fak_fail(error, "can't be read: %s", strerror(errno));
    if (!open_archive(unpacking, fd, error))
        return false;
    for (struct archive_entry *entry;;) {
        int status = archive_read_next_header(unpacking->entries, &entry);
        if (status == ARCHIVE_EOF)
            return !unpacking->stream || reaches_its_end(unpacking, error);
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN) /* it warns of a name's encoding */
            return refuse_damage(unpacking->entries, error);
        if (!take_entry(unpacking, entry, error))
            return false;
    }
}

static char *innermost(char *folder)
{
    FAK_AUTO_JSON cJSON *names = tree_names(folder);
    FAK_AUTO char *inner =
        fak_json_size(names) == 1 ? fak_format("%s/%s/", folder, names->child->valuestring) : NULL;
    if (!inner || access(inner, F_OK) != 0)
        return folder;
    free(folder);
    inner[strlen(inner) - 1] = '\0';
    return innermost(FAK_TAKE(inner));
}

char *archive_unpack(const char *path, const char *scratch, double max_bytes, char **error)
{
    FAK_AUTO struct unpacking *unpacking = fak_alloc(1, sizeof *unpacking);
    unpacking->entries = archive_read_new();
    unpacking->scratch = scratch;
    unpacking->max_bytes = max_bytes;
    setlocale(LC_CTYPE, "C.UTF-8"); /* libarchive gives names in the locale's encoding */
    bool whole = unpack(unpacking, path, error);
    setlocale(LC_CTYPE, "C");
    archive_read_free(unpacking->entries);
    archive_read_free(unpacking->stream);
    return whole ? innermost(fak_copy(scratch)) : NULL;
}
