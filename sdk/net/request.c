#include "sdk/net/request.h"

#include <errno.h>
#include <sys/socket.h>

#include "sdk/net/transport.h"

#define SCHEME "http://"

enum {
    PIECES_PER_WRITE = 1024,  /* the kernel's limit */
    BYTES_PER_TURN = 1 << 20, /* then the loop reads the other streams */
};

size_t fak_plain_origin_size(const struct fak_http_request *request)
{
    const char *url = request->url;
    if (!fak_starts_with(url, SCHEME) || !fak_is_empty(request->access.proxy) || !request->method)
        return 0;
    for (const char *at = url; *at; at++)
        if (*at <= ' ' || *at > '~' || *at == '#')
            return 0;
    for (const char *const *name =
             FAK_LIST("Content-Length", "Transfer-Encoding", "Expect", "Upgrade");
         *name; name++)
        if (fak_has_header(request, *name))
            return 0;
    size_t size = strlen(SCHEME) + strcspn(url + strlen(SCHEME), "/?@%");
    return url[size] == '/' && size > strlen(SCHEME) ? size : 0;
}

static bool is_host(const char *line)
{
    return strncasecmp(line, "Host:", strlen("Host:")) == 0;
}

static void put_line(struct fak_text *head, const char *line)
{
    const char *mark = line + strcspn(line, ":;");
    bool is_blank = !*mark || !mark[1 + strspn(mark + 1, " \t")];
    if (*mark == ';' && is_blank)
        fak_text_printf(head, "%.*s:\r\n", (int)(mark - line), line);
    if (*mark != ':' || is_blank)
        return;
    fak_text_put(head, line);
    fak_text_put(head, "\r\n");
}

static void put_host(void *head, const char *line)
{
    if (is_host(line))
        put_line(head, line);
}

static void put_other(void *head, const char *line)
{
    if (!is_host(line))
        put_line(head, line);
}

struct outgoing fak_outgoing_of(const struct fak_http_request *request, size_t origin_size)
{
    struct outgoing outgoing = {.list = request->body, .count = 1 + request->body_pieces};
    struct fak_text *head = &outgoing.head;
    const char *path = request->url + origin_size, *host = request->url + strlen(SCHEME);
    const char *host_end = fak_starts_with(path - strlen(":80"), ":80") ? path - 3 : path;
    fak_text_printf(head, "%s %s HTTP/1.1\r\n", request->method, path);
    if (fak_has_header(request, "Host"))
        fak_each_header(request, put_host, head);
    else
        fak_text_printf(head, "Host: %.*s\r\n", (int)(host_end - host), host);
    fak_each_header(request, put_other, head);
    size_t size = 0;
    for (size_t i = 0; i < request->body_pieces; i++)
        size += request->body[i].size;
    if (request->body_pieces == 1)
        outgoing.only = *request->body;
    if (request->body_pieces)
        fak_text_printf(head, "Content-Length: %zu\r\n", size);
    fak_text_put(head, "\r\n");
    return outgoing;
}

static struct fak_piece piece_at(const struct outgoing *outgoing, size_t index)
{
    if (index == 0)
        return (struct fak_piece){outgoing->head.bytes, outgoing->head.size};
    return outgoing->count == 2 ? outgoing->only : outgoing->list[index - 1];
}

static void advance(struct outgoing *outgoing, size_t written)
{
    outgoing->offset += written;
    while (outgoing->piece < outgoing->count &&
           outgoing->offset >= piece_at(outgoing, outgoing->piece).size)
        outgoing->offset -= piece_at(outgoing, outgoing->piece++).size;
}

bool fak_outgoing_write(struct outgoing *outgoing, int socket)
{
    struct iovec parts[PIECES_PER_WRITE];
    for (size_t room = BYTES_PER_TURN; room && outgoing->piece < outgoing->count;) {
        size_t count = 0, offset = outgoing->offset, size = 0;
        for (size_t i = outgoing->piece;
             i < outgoing->count && count < FAK_COUNT(parts) && size < room; i++, offset = 0) {
            struct fak_piece piece = piece_at(outgoing, i);
            size_t part = piece.size - offset < room - size ? piece.size - offset : room - size;
            if (part)
                parts[count++] = (struct iovec){(char *)piece.bytes + offset, part};
            size += part;
        }
        ssize_t written = sendmsg(socket, &(struct msghdr){.msg_iov = parts, .msg_iovlen = count},
                                  MSG_NOSIGNAL | MSG_DONTWAIT);
        if (written < 0)
            return errno != EAGAIN;
        advance(outgoing, (size_t)written);
        room = (size_t)written < size ? 0 : room - size;
    }
    return outgoing->piece == outgoing->count;
}
