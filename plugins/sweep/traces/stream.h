/* The bytes of a file as they stream by: plain, gzip or zstd. */
#ifndef PLUGINS_SWEEP_TRACES_STREAM_H
#define PLUGINS_SWEEP_TRACES_STREAM_H

#include "fakrun/text.h"

/* For bytes in memory, set `at` and `end` alone. */
struct stream {
    const char *at, *end; /* what has been read, and not yet taken */
    struct archive *archive;
    bool ended, broken; /* the latter: it could not be read to its end */
};

#define AUTO_STREAM __attribute__((cleanup(stream_close)))

/* Close it either way. */
bool stream_open(struct stream *stream, const char *path, char **error);
void stream_close(struct stream *stream);
bool stream_refill(struct stream *stream); /* false at the end */
const char *stream_damage(const struct stream *stream);

/* The next byte, or -1 at the end. */
static inline int stream_peek(struct stream *stream)
{
    return stream->at < stream->end || stream_refill(stream) ? (unsigned char)*stream->at : -1;
}

#endif
