/* A manifest spells out the hosts and ports that the plan chooses. A mismatch would show only once
 * the model had loaded, so it is looked for first. */
#include "plugins/llmd/llmd.h"

struct address {
    const char *role; /* of a metrics page; or NULL */
    long node, first, last;
};

/* False unless it has the form [ROLE=]http://${SERVICE.host.N}:PORT[-PORT]. */
static bool read_address(const char *text, const char *service, struct address *address)
{
    FAK_AUTO char *opening = fak_format("://${%s.host.", service);
    char *at = text ? strstr(text, opening) : NULL;
    if (!at)
        return false;
    address->role = fak_starts_with(text, "prefill=")  ? "prefill"
                    : fak_starts_with(text, "decode=") ? "decode"
                                                       : NULL;
    address->node = strtol(at + strlen(opening), &at, 10);
    if (!fak_starts_with(at, "}:"))
        return false;
    address->first = strtol(at + strlen("}:"), &at, 10);
    address->last = *at == '-' ? strtol(at + 1, &at, 10) : address->first;
    return address->first > 0 && (!*at || *at == '/');
}

static bool is_among(const struct deployment *deployment, const struct site *site, enum port port,
                     struct address address)
{
    int first = port_of(deployment, site, port, (int)address.node);
    int count = port <= SIDECAR_PORT ? ports_on(deployment, (int)address.node) : 1;
    return address.first >= first && address.last < first + count;
}

static char *objection_to(const struct deployment *deployment, const struct site *site,
                          const char *service, const char *text)
{
    struct address address;
    int front = deployment->roles[PREFILL].nodes;
    if (!read_address(text, service, &address) || address.node >= deployment->nodes)
        return NULL;
    int node = (int)address.node, engine = port_of(deployment, site, ENGINE_PORT, node);
    const char *role = role_of(deployment, node)->name;
    if (address.role && !fak_equal(address.role, role))
        return fak_format("%s is on a %s node; decode's nodes start at %d", text, role, front);
    for (enum port port = ENGINE_PORT; port <= (address.role ? SIDECAR_PORT : ADMIN_PORT); port++) {
        bool runs_there =
            port >= FRONT_PORT ? node == front : port != SIDECAR_PORT || node >= front;
        if (runs_there && is_among(deployment, site, port, address))
            return NULL;
    }
    if (address.role)
        return fak_format("%s is not where that node's engine listens, which is port %d to %d; "
                          "correct it, or choose the other load_balancing",
                          text, engine, engine + ports_on(deployment, node) - 1);
    return fak_format("nothing listens at %s; clients' port is %d on node %d, where %d says that "
                      "all is ready",
                      text, port_of(deployment, site, FRONT_PORT, front), front,
                      port_of(deployment, site, READY_PORT, front));
}

char *address_objection(const struct deployment *deployment, const cJSON *service, const cJSON *arm)
{
    const cJSON *command = fak_json_get(service, "command");
    struct site site = {.base_port = (int)flag_number(command, "--base-port", 0)};
    if (!fak_json_lists(command, "llmd") || !fak_json_lists(command, "serve") ||
        (flag_word(command, "--base-port") && site.base_port <= 0))
        return NULL;
    char *objection =
        objection_to(deployment, &site, service->string, fak_json_text(service, "ready"));
    if (!objection)
        objection = objection_to(deployment, &site, service->string, fak_json_text(arm, "url"));
    FAK_EACH (page, fak_json_get(arm, "metrics_urls"))
        if (!objection)
            objection = objection_to(deployment, &site, service->string, page->valuestring);
    return objection;
}
