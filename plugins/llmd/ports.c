/* Where each process listens. docs/llmd.md has the table. */
#include "plugins/llmd/llmd.h"

enum {
    RANK_BLOCKS_FROM = 50,
    BLOCK_UNIT = 10, /* so that the last digit of a rank's port counts the ranks */
    USUAL_SUPERVISOR_GAP = 8,
};

const char *host_of(const struct site *site, int rank)
{
    return fak_or(cJSON_GetStringValue(fak_json_at(site->hosts, (size_t)rank)), "");
}

const struct role *role_of(const struct deployment *deployment, int rank)
{
    return &deployment->roles[rank >= deployment->roles[PREFILL].nodes];
}

int ports_on(const struct deployment *deployment, int rank)
{
    const struct role *role = role_of(deployment, rank);
    return role->per_rank ? local_ranks(deployment, role) : 1;
}

/* Each engine, and then each sidecar, has a block of ports. */
static int first_of_block(const struct deployment *deployment, int block)
{
    int size = (deployment->gpus_per_node / BLOCK_UNIT + 1) * BLOCK_UNIT;
    return RANK_BLOCKS_FROM + block * size + 1;
}

static int offset_of(const struct deployment *deployment, enum port port, int rank)
{
    if (port >= FRONT_PORT)
        return 2 * PORT_ROOM + (int)(port - FRONT_PORT);
    if (port == SUPERVISOR_PORT || !role_of(deployment, rank)->per_rank)
        return (port == SIDECAR_PORT ? PORT_ROOM : 0) + rank;
    return first_of_block(deployment,
                          rank + (port == SIDECAR_PORT ? deployment->roles[DECODE].nodes : 0));
}

int port_of(const struct deployment *deployment, const struct site *site, enum port port, int rank)
{
    static const int usual[] = {8200, 8000, 8200, 8080, 8090, 9002, 9003, 9090, 9901};
    if (site->base_port)
        return site->base_port + offset_of(deployment, port, rank);
    int ports = ports_on(deployment, rank);
    return usual[port] + (port != SUPERVISOR_PORT        ? 0
                          : ports > USUAL_SUPERVISOR_GAP ? ports
                                                         : USUAL_SUPERVISOR_GAP);
}
