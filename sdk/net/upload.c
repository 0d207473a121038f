#include "sdk/net/upload.h"

/* Up to this size, libcurl sends a body that is in one place in the same write as the headers. */
#define JOINED_MAX_BYTES ((size_t)60 << 10)
/* A larger one it copies and sends a buffer at a time, with a turn of the loop between. */
#define BUFFER_MAX_BYTES ((size_t)256 << 10)

static size_t read_pieces(char *buffer, size_t unit, size_t room, void *context)
{
    struct upload *upload = context;
    size_t filled = 0;
    while (filled < room && upload->piece < upload->count) {
        const struct fak_piece *piece = &upload->pieces[upload->piece];
        size_t left = piece->size - upload->offset,
               size = left < room - filled ? left : room - filled;
        memcpy(buffer + filled, piece->bytes + upload->offset, size);
        filled += size;
        upload->offset = size == left ? 0 : upload->offset + size;
        upload->piece += size == left;
    }
    return filled;
}

static int rewind_pieces(void *context, curl_off_t offset, int origin)
{
    struct upload *upload = context;
    upload->piece = upload->offset = 0;
    return offset == 0 ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_FAIL;
}

void fak_upload_attach(struct upload *upload, CURL *easy, const struct fak_piece *pieces,
                       size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += pieces[i].size;
    curl_easy_setopt(easy, CURLOPT_POST, 1L);
    curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size);
    if (count == 1) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, pieces->bytes);
        if (size > JOINED_MAX_BYTES)
            curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE,
                             (long)(size < BUFFER_MAX_BYTES ? size : BUFFER_MAX_BYTES));
    } else if (size <= JOINED_MAX_BYTES) {
        for (size_t i = 0; i < count; i++)
            fak_text_add(&upload->joined, pieces[i].bytes, pieces[i].size);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, fak_text_string(&upload->joined));
    } else {
        *upload = (struct upload){.pieces = pieces, .count = count};
        curl_easy_setopt(easy, CURLOPT_READFUNCTION, read_pieces);
        curl_easy_setopt(easy, CURLOPT_READDATA, upload);
        curl_easy_setopt(easy, CURLOPT_SEEKFUNCTION, rewind_pieces);
        curl_easy_setopt(easy, CURLOPT_SEEKDATA, upload);
    }
}
