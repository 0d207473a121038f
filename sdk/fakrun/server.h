/* An HTTP server on libevent that streams, paces itself to its reader, and notices a client that
 * leaves. */
#ifndef FAKRUN_SERVER_H
#define FAKRUN_SERVER_H /* Layer: sdk/net */

#include <event2/event.h>
#include <event2/keyvalq_struct.h>

#include "fakrun/json.h"

#define FAK_SERVER_MAX_BODY_BYTES ((size_t)64 << 20)

struct fak_server;

/* One request and its answer. It is gone after reply, json, error, end or cut, or `on_gone`. */
struct fak_exchange {
    const char *method;
    const char *target; /* the path and query, as they were sent */
    const char *path;   /* decoded, with "//", "." and ".." resolved and no final "/" */
    const struct evkeyvalq *headers;
    const char *body; /* with a NUL after it */
    size_t body_size;

    /* The handler sets these if it answers later. Any may be NULL. */
    void *context;
    void (*on_gone)(void *context);    /* the client left */
    void (*on_drained)(void *context); /* all that was sent has been written to the socket */
};

typedef void fak_handler(void *context, struct fak_exchange *exchange);

/* `address` is "HOST:PORT", or a port alone for loopback. Port 0 takes a free one. */
struct fak_server *fak_server_new(struct event_base *loop, const char *address,
                                  fak_handler *handler, void *context, char **error);
/* A body past the limit gets 413 unread. A client that sends nothing, or reads nothing, for
 * `idle_s` is dropped; its wait for an answer does not count. */
void fak_server_limit(struct fak_server *server, size_t body_bytes, double idle_s);
const char *fak_server_url(const struct fak_server *server); /* "http://127.0.0.1:8000" */
void fak_server_free(struct fak_server *server);
/* A program's whole life as a server: it prints "NAME: listening on URL", and serves until SIGINT
 * or SIGTERM with as many descriptors as the hard limit allows. False if it can't listen. */
bool fak_serve(struct event_base *loop, const char *name, const char *address, fak_handler *handler,
               void *context, char **error);
/* The same for a server that has been made, which it then frees. */
void fak_server_run(struct fak_server *server, const char *name);

const char *fak_exchange_header(const struct fak_exchange *exchange, const char *name);
void fak_exchange_add_header(struct fak_exchange *exchange, const char *name, const char *value);
void fak_exchange_clear_headers(struct fak_exchange *exchange);

/* A whole answer at once. `json` is taken over; an error has OpenAI's shape. */
void fak_exchange_reply(struct fak_exchange *exchange, int status, const char *body, size_t size);
void fak_exchange_json(struct fak_exchange *exchange, int status, cJSON *json);
void fak_exchange_error(struct fak_exchange *exchange, int status, const char *code,
                        const char *format, ...) FAK_PRINTF(4);

/* An answer in pieces: begin, send, and then end or cut. */
void fak_exchange_begin(struct fak_exchange *exchange, int status);
void fak_exchange_send(struct fak_exchange *exchange, const char *bytes, size_t size);
/* Whether the client reads so slowly that the sender should wait for `on_drained`. */
bool fak_exchange_is_backed_up(const struct fak_exchange *exchange);
void fak_exchange_end(struct fak_exchange *exchange);
/* Delivers what was sent and drops the connection, so that the client sees a broken reply. */
void fak_exchange_cut(struct fak_exchange *exchange);

#endif
