/* Writes a request of plain HTTP/1.1, with the same bytes that libcurl would send. */
#ifndef SDK_NET_REQUEST_H
#define SDK_NET_REQUEST_H

#include "fakrun/transfer.h"

struct outgoing {
    struct fak_text head;         /* for the owner to free */
    struct fak_piece only;        /* a list of one need not outlive the start */
    const struct fak_piece *list; /* of more */
    size_t count;                 /* of the head and the body's pieces */
    size_t piece, offset;         /* where the next write starts */
};

/* The size of the URL's "http://host:port", or 0 if the request needs libcurl. */
size_t fak_plain_origin_size(const struct fak_http_request *request);
struct outgoing fak_outgoing_of(const struct fak_http_request *request, size_t origin_size);
/* Writes what the socket takes. False if it has no room for the rest yet. After an error the rest
 * is dropped: reading tells what happened, and may still find the server's refusal. */
bool fak_outgoing_write(struct outgoing *outgoing, int socket);

#endif
