/* The two ways in which a transfer is carried. Plain HTTP has our own, whose cost for each read and
 * request does not grow with the number of connections. libcurl has the rest: TLS, proxies, unusual
 * requests, and the opening of every connection. */
#ifndef SDK_NET_TRANSPORT_H
#define SDK_NET_TRANSPORT_H

#include "fakrun/transfer.h"
#include "sdk/net/arrival.h"
#include "sdk/net/connections.h"

/* vLLM closes a connection after 5 idle seconds, and a request that meets the close is lost unless
 * it may be sent again. So one that is sent once takes no connection that was idle this long. */
#define CAUTIOUS_IDLE_S 4

#define CLOSED_UNANSWERED "the server closed the connection without a reply"
#define CLOSED_UNANSWERED_TWICE "the server closed the connection twice without a reply"

struct fak_http {
    struct event_base *loop;
    bool owns_loop;
    struct wall_watch wall;
    struct curl_client *curl;
    struct origin *origins;
};

struct transport {
    void (*resume)(struct fak_transfer *transfer);
    void (*time_out)(struct fak_transfer *transfer);
    void (*cancel)(struct fak_transfer *transfer);
    void (*close_after)(struct fak_transfer *transfer);
};

/* Each transport's own record of a transfer starts with this. */
struct fak_transfer {
    const struct transport *transport;
    struct fak_http *http;
    struct fak_http_request request; /* only its callbacks and context outlive the start */
    bool paused, uses_kernel_time;
};

/* http.c. Gives `add` the request's header lines and those of its access, in libcurl's notation:
 * "Name:" stands for no such header, and "Name;" for an empty one. */
void fak_each_header(const struct fak_http_request *request,
                     void (*add)(void *context, const char *line), void *context);
bool fak_has_header(const struct fak_http_request *request, const char *line); /* of that name */

/* curl_transport.c */
struct curl_client *fak_curl_new(struct fak_http *http);
void fak_curl_free(struct curl_client *curl);
struct fak_transfer *fak_curl_start(struct fak_http *http, const struct fak_http_request *request);
/* Only connects. If `on_end` gets FAK_OK, `*socket` is the caller's. */
struct fak_transfer *fak_curl_connect(struct fak_http *http, const struct fak_http_request *request,
                                      int *socket);

/* plain_transport.c. NULL if the request is one for libcurl. */
struct fak_transfer *fak_plain_start(struct fak_http *http, const struct fak_http_request *request);

#endif
