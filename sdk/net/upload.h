/* Hands libcurl a request body that comes in pieces. */
#ifndef SDK_NET_UPLOAD_H
#define SDK_NET_UPLOAD_H

#include <curl/curl.h>

#include "fakrun/transfer.h"

struct upload {
    const struct fak_piece *pieces;
    size_t count, piece, offset;
    struct fak_text joined; /* for the owner to free after the transfer */
};

void fak_upload_attach(struct upload *upload, CURL *easy, const struct fak_piece *pieces,
                       size_t count);

#endif
