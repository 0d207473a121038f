#include "plugins/sweep/traces/stream.h"

#include <archive.h>

#define READ_BYTES ((size_t)256 << 10)

bool stream_open(struct stream *stream, const char *path, char **error)
{
    struct archive *archive = archive_read_new();
    struct archive_entry *entry;
    archive_read_support_filter_gzip(archive);
    archive_read_support_filter_zstd(archive);
    archive_read_support_format_raw(archive);
    archive_read_support_format_empty(archive);
    int code = archive_read_open_filename(archive, path, READ_BYTES);
    code = code == ARCHIVE_OK ? archive_read_next_header(archive, &entry) : code;
    *stream = (struct stream){.archive = archive, .ended = code != ARCHIVE_OK};
    return code == ARCHIVE_OK || code == ARCHIVE_EOF ||
           fak_fail(error, "%s: can't read it: %s", path, stream_damage(stream));
}

void stream_close(struct stream *stream)
{
    if (stream->archive)
        archive_read_free(stream->archive);
}

bool stream_refill(struct stream *stream)
{
    while (stream->at == stream->end) {
        const void *block;
        size_t size;
        la_int64_t offset;
        int code = stream->archive && !stream->ended
                       ? archive_read_data_block(stream->archive, &block, &size, &offset)
                       : ARCHIVE_EOF;
        stream->broken |= code != ARCHIVE_OK && code != ARCHIVE_EOF;
        stream->ended = code != ARCHIVE_OK;
        if (stream->ended)
            return false;
        stream->at = block;
        stream->end = stream->at + size;
    }
    return true;
}

const char *stream_damage(const struct stream *stream)
{
    return fak_or(archive_error_string(stream->archive), "it can't be unpacked");
}
