#include "sdk/net/connections.h"

#include <errno.h>
#include <netdb.h>
#include <unistd.h>

#include "fakrun/clock.h"
#include "fakrun/text.h"

struct origin *fak_origin_of(struct origin **origins, const char *url, size_t size)
{
    for (; *origins; origins = &(*origins)->next)
        if (strncmp((*origins)->url, url, size) == 0 && !(*origins)->url[size])
            return *origins;
    struct origin *origin = *origins = fak_alloc(1, sizeof *origin);
    origin->url = fak_copy_bytes(url, size);
    TAILQ_INIT(&origin->idle);
    return origin;
}

void fak_origins_free(struct origin *origins)
{
    for (struct origin *next; origins; origins = next) {
        next = origins->next;
        fak_connection_take(origins, 0);
        free(origins->url);
        free(origins);
    }
}

struct connection *fak_connection_new(int socket)
{
    struct connection *connection = fak_alloc(1, sizeof *connection);
    struct sockaddr_storage peer = {0};
    socklen_t size = sizeof peer;
    char port[NI_MAXSERV] = "";
    connection->socket = socket;
    if (getpeername(socket, (struct sockaddr *)&peer, &size) == 0)
        getnameinfo((struct sockaddr *)&peer, size, connection->peer_address,
                    sizeof connection->peer_address, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV);
    connection->peer_port = strtol(port, NULL, 10);
    return connection;
}

void fak_connection_close(struct connection *connection)
{
    if (connection)
        close(connection->socket);
    free(connection);
}

/* A server that has closed an idle connection, or has sent anything on it, makes it readable. */
static bool is_usable(const struct connection *connection, double idle_s)
{
    return fak_seconds(fak_now_ns() - connection->idle_since_ns) < idle_s &&
           recv(connection->socket, &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT) < 0 && errno == EAGAIN;
}

struct connection *fak_connection_take(struct origin *origin, double idle_s)
{
    for (struct connection *connection = TAILQ_FIRST(&origin->idle), *next; connection;
         connection = next) {
        next = TAILQ_NEXT(connection, link);
        TAILQ_REMOVE(&origin->idle, connection, link);
        if (is_usable(connection, idle_s))
            return connection;
        fak_connection_close(connection);
    }
    return NULL;
}

/* Each one that is kept lets one go that is too old, so that a past burst's do not stay for ever.
 */
void fak_connection_keep(struct origin *origin, struct connection *connection)
{
    struct connection *oldest = TAILQ_LAST(&origin->idle, idle_list);
    connection->idle_since_ns = fak_now_ns();
    TAILQ_INSERT_HEAD(&origin->idle, connection, link);
    if (oldest && fak_seconds(connection->idle_since_ns - oldest->idle_since_ns) > LONGEST_IDLE_S) {
        TAILQ_REMOVE(&origin->idle, oldest, link);
        fak_connection_close(oldest);
    }
}
