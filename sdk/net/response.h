/* Reads one HTTP/1.x response (RFC 9112), however its bytes were cut into reads. */
#ifndef SDK_NET_RESPONSE_H
#define SDK_NET_RESPONSE_H

#include "fakrun/transfer.h"

enum response_state {
    AT_STATUS,
    AT_HEADER,
    IN_BODY,
    UNTIL_CLOSE,
    AT_CHUNK_SIZE,
    IN_CHUNK,
    AT_CHUNK_END,
    AT_TRAILER,
    RESPONSE_COMPLETE,
    RESPONSE_FAILED,
};

/* Set `request`, whose callbacks get the parts, and `answers_head`; zero the rest. */
struct response {
    const struct fak_http_request *request;
    bool answers_head;
    enum response_state state;
    const char *problem; /* once it has failed */
    int status;
    bool keeps_connection, asks_to_close, is_chunked, has_coding, has_length;
    uint64_t left;        /* of the body, or of the chunk */
    size_t line_bytes;    /* since the last of the body */
    struct fak_text line; /* for the owner to free */
};

/* Takes at most one line or one piece of the body, so that the caller can stop after any callback.
 * Returns the bytes taken. The response must not have ended. */
size_t fak_response_read(struct response *response, const char *bytes, size_t size, int64_t now_ns);

#endif
