#include "fakrun/cluster.h"

#include <arpa/inet.h>
#include <netdb.h>

#include "fakrun/digest.h"
#include "fakrun/file.h"

static bool is_loopback(struct in_addr address)
{
    return ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET;
}

/* It prefers one that is not loopback. 0 if there is none. */
static struct in_addr address_of(const char *name)
{
    struct addrinfo *found;
    struct in_addr best = {0};
    if (getaddrinfo(name, NULL, &(struct addrinfo){.ai_family = AF_INET}, &found) != 0)
        return best;
    for (const struct addrinfo *item = found; item && (!best.s_addr || is_loopback(best));
         item = item->ai_next)
        best = ((struct sockaddr_in *)item->ai_addr)->sin_addr;
    freeaddrinfo(found);
    return best;
}

/* This machine's address on its route to `peer`. Connecting a datagram socket sends nothing. */
static struct in_addr address_toward(struct in_addr peer)
{
    struct sockaddr_in end = {AF_INET, htons(1), peer};
    FAK_AUTO_FD int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool is_routed = peer.s_addr && fd >= 0 &&
                     connect(fd, (struct sockaddr *)&end, sizeof end) == 0 &&
                     getsockname(fd, (struct sockaddr *)&end, &(socklen_t){sizeof end}) == 0;
    return is_routed ? end.sin_addr : (struct in_addr){htonl(INADDR_LOOPBACK)};
}

cJSON *fak_node_addresses(const cJSON *names)
{
    FAK_AUTO struct in_addr *found = fak_alloc(fak_json_size(names), sizeof *found);
    struct in_addr peer = {0};
    size_t index = 0;
    FAK_EACH (name, names) {
        struct in_addr address = found[index++] = address_of(name->valuestring);
        peer = address.s_addr && !is_loopback(address) ? address : peer;
    }
    cJSON *addresses = fak_json("[]");
    index = 0;
    FAK_EACH (name, names) {
        struct in_addr address = found[index++];
        char text[INET_ADDRSTRLEN];
        if (is_loopback(address) && inet_addr(name->valuestring) == INADDR_NONE)
            address = address_toward(peer);
        fak_json_push(addresses, fak_json("%s", address.s_addr ? inet_ntop(AF_INET, &address, text,
                                                                           sizeof text)
                                                               : name->valuestring));
    }
    return addresses;
}

char *fak_pyxis_name(const char *purpose, const char *image)
{
    return fak_format("fakrun-%s-%s-%.12s", purpose, fak_or(getenv("SLURM_JOB_ID"), "0"),
                      fak_digest(image, strlen(image)).hex);
}

/* Pyxis adds the job's number to the name or not, by its setting container_scope. */
cJSON *fak_pyxis_removal(const char *name)
{
    return fak_json("['sh', '-c', %s, 'sh', %s, %s]",
                    "for name in \"pyxis_$1\" \"pyxis_$2_$1\"; do enroot remove --force \"$name\"; "
                    "done 2>/dev/null; true",
                    name, fak_or(getenv("SLURM_JOB_ID"), "0"));
}
