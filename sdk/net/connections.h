/* The connections of plain HTTP that are kept open between requests. */
#ifndef SDK_NET_CONNECTIONS_H
#define SDK_NET_CONNECTIONS_H

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/queue.h>

struct connection {
    int socket;
    bool has_timestamps;
    char peer_address[INET6_ADDRSTRLEN];
    long peer_port;
    int64_t idle_since_ns;
    TAILQ_ENTRY(connection) link;
};

struct origin {
    struct origin *next;
    char *url;                              /* "http://host:port" */
    TAILQ_HEAD(idle_list, connection) idle; /* the latest first */
};

/* Finds the origin that the first `size` bytes of `url` name, or adds it. */
struct origin *fak_origin_of(struct origin **origins, const char *url, size_t size);
void fak_origins_free(struct origin *origins);

/* One that is still open and has been idle for less than `idle_s`, or NULL. */
struct connection *fak_connection_take(struct origin *origin, double idle_s);
void fak_connection_keep(struct origin *origin, struct connection *connection);
struct connection *fak_connection_new(int socket);        /* takes over a connected socket */
void fak_connection_close(struct connection *connection); /* may be NULL */

#define LONGEST_IDLE_S 118 /* as libcurl has it */

#endif
