#include "sdk/net/response.h"

#include <ctype.h>

enum {
    MOST_LINE_BYTES = 300 << 10, /* of all the headers, as in libcurl */
    MOST_SIZE_DIGITS = 15,
};

static void fail(struct response *response, const char *problem)
{
    response->state = RESPONSE_FAILED;
    response->problem = problem;
}

static void read_status(struct response *response, const char *line)
{
    const char *code = line + strcspn(line, " ");
    code += strspn(code, " ");
    if (!fak_starts_with(line, "HTTP/1.") || strspn(code, "0123456789") != 3 || *code == '0') {
        fail(response, "the reply is not HTTP/1; check the port, and whether it needs https");
        return;
    }
    response->status = (int)strtol(code, NULL, 10);
    response->keeps_connection = !fak_starts_with(line, "HTTP/1.0");
    response->state = AT_HEADER;
}

static void read_length(struct response *response, const char *value)
{
    size_t digits = strspn(value, "0123456789");
    uint64_t length = strtoull(value, NULL, 10);
    if (!digits || digits > MOST_SIZE_DIGITS || !strchr(" \t,", value[digits]) ||
        (response->has_length && length != response->left))
        fail(response, "the reply has no valid Content-Length");
    response->has_length = true;
    response->left = length;
}

static void read_header(struct response *response, char *line)
{
    const struct fak_http_request *request = response->request;
    char *value = strchr(line, ':');
    if (!value || response->status < 200)
        return;
    *value++ = '\0';
    value += strspn(value, " \t");
    if (strcasecmp(line, "Content-Length") == 0) {
        read_length(response, value);
    } else if (strcasecmp(line, "Transfer-Encoding") == 0) {
        response->has_coding |= !fak_has_word(value, "identity");
        response->is_chunked |= fak_has_word(value, "chunked");
    } else if (strcasecmp(line, "Connection") == 0) {
        response->keeps_connection |= fak_has_word(value, "keep-alive");
        response->asks_to_close |= fak_has_word(value, "close");
    }
    if (request->on_header && response->state != RESPONSE_FAILED)
        request->on_header(request->context, line, value);
}

static enum response_state state_after_headers(const struct response *response)
{
    if (response->status < 200)
        return AT_STATUS;
    if (response->answers_head || response->status == 204 || response->status == 304)
        return RESPONSE_COMPLETE;
    if (response->is_chunked)
        return AT_CHUNK_SIZE;
    if (response->has_coding || !response->has_length)
        return UNTIL_CLOSE;
    return response->left ? IN_BODY : RESPONSE_COMPLETE;
}

static void end_headers(struct response *response)
{
    const struct fak_http_request *request = response->request;
    response->state = state_after_headers(response);
    response->keeps_connection &= !response->asks_to_close && response->state != UNTIL_CLOSE;
    if (response->status >= 200 && request->on_status)
        request->on_status(request->context, response->status);
}

static void read_chunk_size(struct response *response, const char *line, size_t size)
{
    size_t digits = 0;
    response->left = 0;
    for (; digits < size && isxdigit((unsigned char)line[digits]) && !(response->left >> 56);
         digits++)
        response->left = response->left * 16 + (line[digits] & 15U) + (line[digits] > '9' ? 9 : 0);
    if (!digits || (digits < size && !strchr("; \t", line[digits])))
        fail(response, "a chunk of the reply has no valid size");
    else
        response->state = response->left ? IN_CHUNK : AT_TRAILER;
}

/* A line of the headers is in `response->line`, and so may be changed. */
static void end_line(struct response *response, const char *line, size_t size)
{
    if (response->state == AT_CHUNK_SIZE)
        read_chunk_size(response, line, size);
    else if (response->state == AT_CHUNK_END && size)
        fail(response, "a chunk of the reply is longer than its size");
    else if (response->state == AT_CHUNK_END)
        response->state = AT_CHUNK_SIZE;
    else if (response->state == AT_TRAILER)
        response->state = size ? AT_TRAILER : RESPONSE_COMPLETE;
    else if (strcspn(line, "\r\n") != size)
        fail(response, "a header of the reply holds a NUL or a carriage return");
    else if (response->state == AT_STATUS && size)
        read_status(response, response->line.bytes);
    else if (response->state == AT_HEADER && size)
        read_header(response, response->line.bytes);
    else if (response->state == AT_HEADER)
        end_headers(response);
}

static size_t read_line(struct response *response, const char *bytes, size_t size)
{
    struct fak_text *held = &response->line;
    const char *feed = memchr(bytes, '\n', size), *line = bytes;
    size_t length = feed ? (size_t)(feed - bytes) : size, taken = length + (feed != NULL);
    response->line_bytes += taken;
    if (response->line_bytes > MOST_LINE_BYTES) {
        fail(response, "the reply's headers are over 300 KiB");
        return taken;
    }
    bool is_held = !feed || held->size || response->state <= AT_HEADER;
    if (is_held) {
        fak_text_add(held, bytes, length);
        line = fak_text_string(held);
        length = held->size;
    }
    if (!feed)
        return taken;
    length -= length && line[length - 1] == '\r';
    if (is_held)
        fak_text_cut(held, length);
    end_line(response, line, length);
    if (is_held)
        fak_text_cut(held, 0);
    return taken;
}

size_t fak_response_read(struct response *response, const char *bytes, size_t size, int64_t now_ns)
{
    const struct fak_http_request *request = response->request;
    enum response_state state = response->state;
    if (state != IN_BODY && state != IN_CHUNK && state != UNTIL_CLOSE)
        return read_line(response, bytes, size);
    response->line_bytes = 0;
    if (state != UNTIL_CLOSE) {
        size = size < response->left ? size : (size_t)response->left;
        response->left -= size;
        if (!response->left)
            response->state = state == IN_BODY ? RESPONSE_COMPLETE : AT_CHUNK_END;
    }
    if (request->on_body && !request->on_body(request->context, bytes, size, now_ns))
        fail(response, "the client stopped reading the reply");
    return size;
}
