/* An HTTP client on a libevent loop.
 *
 * It speaks HTTP/1.1 with TCP_NODELAY, keeps connections alive, opens as many as there are
 * transfers, follows no redirect, and ignores the proxy variables of the environment. A request is
 * sent again only when a kept connection dies before any byte of the reply, and only once. */
#ifndef FAKRUN_TRANSFER_H
#define FAKRUN_TRANSFER_H /* Layer: sdk/net */

#include "fakrun/text.h"

enum fak_outcome {
    FAK_OK,
    FAK_REFUSED,      /* a status other than 200 */
    FAK_SERVER_ERROR, /* an error inside a 200 reply */
    FAK_TRUNCATED,
    FAK_EMPTY, /* a finished reply without a token */
    FAK_MALFORMED,
    FAK_TIMEOUT,
    FAK_UNREACHABLE,
    FAK_CLIENT_ERROR, /* this machine ran out of something; never the server's fault */
};

/* A loop with precise timers. It also makes the process ignore SIGPIPE. */
FAK_NEVER_NULL struct event_base *fak_loop_new(void);
/* The same with timers that may be a few milliseconds off, which saves a system call a turn. */
FAK_NEVER_NULL struct event_base *fak_coarse_loop_new(void);

/* One pool of connections, for one thread. With no `loop` it makes one of its own. */
struct fak_http;
struct fak_transfer;

#define FAK_AUTO_HTTP __attribute__((cleanup(fak_http_free_variable)))

FAK_NEVER_NULL struct fak_http *fak_http_new(struct event_base *loop);
struct event_base *fak_http_loop(const struct fak_http *http);
void fak_http_free(struct fak_http *http); /* once no transfer is open */
void fak_http_free_variable(struct fak_http **http);

/* How an endpoint is reached. Any member may be NULL. */
struct fak_access {
    const char *api_key; /* sent as a bearer token */
    const char *proxy;
    const char *ca_file; /* else $SSL_CERT_FILE, else the system's certificates */
    /* "Name: value", ended by NULL. They replace a request's own of the same name. */
    const char *const *headers;
};

/* A body given as pieces is never copied whole, so a prompt can point into shared text. */
struct fak_piece {
    const char *bytes;
    size_t size;
};

struct fak_http_end {
    enum fak_outcome outcome; /* FAK_OK for any reply that arrived whole, whatever its status */
    const char *detail;
    int64_t at_ns;
    int retries;
    bool reused_connection;
    const char *peer_address; /* empty when no connection was made */
    long peer_port;
};

/* Callbacks get `context`, and all but `on_end` may be NULL. Times are on the monotonic clock. */
struct fak_http_request {
    const char *method;
    const char *url;
    const char *const *headers; /* "Name: value", ended by NULL; may be NULL */
    const struct fak_piece
        *body;          /* its bytes, and a list of more than one, stay valid to the end */
    size_t body_pieces; /* 0 for no body */
    struct fak_access access;
    double timeout_s; /* 0 for none */
    bool sent_once;   /* not again even when a kept connection dies */

    void *context;
    void (*on_send)(void *context, int64_t now_ns); /* connected, and about to send */
    void (*on_header)(void *context, const char *name, const char *value);
    void (*on_status)(void *context, int status); /* after the last header */
    bool (*on_body)(void *context, const char *bytes, size_t size, int64_t now_ns); /* false ends */
    void (*on_end)(void *context, const struct fak_http_end *end);
};

/* The transfer belongs to `http`, and is gone after `on_end` or fak_transfer_cancel. */
struct fak_transfer *fak_http_start(struct fak_http *http, const struct fak_http_request *request);
/* While on, `on_body` is given the moment at which the kernel received the bytes, not the later one
 * at which they were read. Over TLS or a proxy, it costs three system calls a read. */
void fak_transfer_use_kernel_time(struct fak_transfer *transfer, bool on);
void fak_transfer_close_after(struct fak_transfer *transfer); /* its connection is not kept */
void fak_transfer_pause(struct fak_transfer *transfer);
/* None of these may be called from the transfer's own callbacks. Resuming may end it. */
void fak_transfer_resume(struct fak_transfer *transfer);
void fak_transfer_cancel(struct fak_transfer *transfer);
void fak_transfer_time_out(struct fak_transfer *transfer); /* now, with `on_end` */

/* A small document, fetched while the caller waits. */
struct fak_page {
    int status;  /* 0 when no reply came */
    char *error; /* NULL when a whole reply came */
    struct fak_text body;
    bool simulated; /* by its header */
    char *peer;     /* "address:port", or NULL when no connection was made */
    char *location; /* its header, or NULL */
};

#define FAK_AUTO_PAGE __attribute__((cleanup(fak_page_free)))

struct fak_page fak_http_get(const char *url, struct fak_access access, double timeout_s);
struct fak_page fak_http_post(const char *url, struct fak_access access,
                              double timeout_s); /* no body */
void fak_page_free(struct fak_page *page);

#endif
