#include "core/process/port.h"

#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fakrun/file.h"

enum {
    FIRST_PORT = 61000,
    PORT_COUNT = 4535,
    PORTS_APART = 4,
    MOST_TRIES = 64,
};

static struct sockaddr_in address_of(in_addr_t host, int port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons((uint16_t)port), .sin_addr = {htonl(host)}};
}

/* `*port` is the one to take, or 0 for any. */
static int bind_port(in_addr_t host, int *port)
{
    struct sockaddr_in address = address_of(host, *port);
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) != 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) != 0)
        fak_close_variable(&fd);
    *port = ntohs(address.sin_port);
    return fd;
}

/* The port is let go before its program binds it. So it lies above those that Linux hands out, and
 * processes that run at the same time start their search at different places. */
int port_reserve(int *port)
{
    static unsigned tried;
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        *port = FIRST_PORT + (int)(((unsigned)getpid() * PORTS_APART + tried++) % PORT_COUNT);
        int fd = bind_port(INADDR_ANY, port);
        if (fd >= 0)
            return fd;
    }
    *port = 0;
    return bind_port(INADDR_ANY, port);
}

int port_listen(int *port)
{
    *port = 0;
    int fd = bind_port(INADDR_LOOPBACK, port);
    if (fd >= 0 && listen(fd, SOMAXCONN) != 0)
        fak_close_variable(&fd);
    return fd;
}

bool port_was_called(int listener)
{
    return poll(&(struct pollfd){listener, POLLIN, 0}, 1, 0) > 0;
}

bool port_is_taken(int port)
{
    struct sockaddr_in address = address_of(INADDR_ANY, port);
    FAK_AUTO_FD int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    return bind(fd, (struct sockaddr *)&address, sizeof address) != 0 && errno == EADDRINUSE;
}

bool port_answers(int port)
{
    struct sockaddr_in address = address_of(INADDR_LOOPBACK, port);
    FAK_AUTO_FD int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return connect(fd, (struct sockaddr *)&address, sizeof address) == 0;
}
