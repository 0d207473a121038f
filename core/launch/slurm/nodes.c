#include "core/launch/slurm/slurm.h"
#include "fakrun/cluster.h"
#include "fakrun/file.h"

#define ASK_TIMEOUT_S 60

enum {
    ANSWER_MAX_BYTES = 16 << 20
};

static char *ask_scontrol(const char *what, const char *nodes)
{
    FAK_AUTO_JSON cJSON *argv = fak_json("['scontrol', '--oneliner', 'show', %s, %s]", what, nodes);
    FAK_AUTO_FD int log = log_open(NULL, NULL);
    struct process process;
    if (log < 0 || !process_start(&process, &(struct launch){.argv = argv, .log_fd = log}, NULL))
        return NULL;
    bool answered = process_wait(&process, ASK_TIMEOUT_S) && process_exit_code(&process) == 0;
    process_stop(&process);
    return answered ? log_read(log, ANSWER_MAX_BYTES) : NULL;
}

/* A node's name need not resolve, so Slurm's own address for it is used. */
static char *address_of(const char *details, const char *name)
{
    FAK_AUTO char *opening = fak_format("NodeName=%s ", name);
    const char *line = strstr(details, opening), *field = line ? strstr(line, " NodeAddr=") : NULL;
    const char *address =
        field && field < strchrnul(line, '\n') ? field + strlen(" NodeAddr=") : name;
    return fak_copy_bytes(address, strcspn(address, " \n"));
}

const cJSON *slurm_nodes(void)
{
    static cJSON *nodes;
    if (nodes)
        return nodes;
    const char *list = getenv("SLURM_JOB_NODELIST");
    FAK_AUTO char *names = fak_is_empty(list) ? NULL : ask_scontrol("hostnames", list);
    FAK_AUTO char *details = names ? ask_scontrol("node", list) : NULL;
    FAK_AUTO_JSON cJSON *given = fak_json("[]");
    nodes = fak_json("[]");
    for (char *rest = names, *name; (name = strsep(&rest, "\n"));) {
        FAK_AUTO char *address = address_of(fak_or(details, ""), name);
        if (!*name || strchr(name, ' '))
            continue;
        fak_json_push(nodes, fak_json("{name: %s}", name));
        fak_json_push(given, fak_json("%s", address));
    }
    /* Settled here, once, since each node may resolve a name differently. */
    FAK_AUTO_JSON cJSON *addresses = fak_node_addresses(given);
    cJSON *node = nodes->child;
    FAK_EACH (address, addresses) {
        fak_json_set(node, "address", fak_json_clone(address));
        node = node->next;
    }
    return nodes;
}

void slurm_bind_hosts(cJSON *bindings, const struct plan_service *service)
{
    const cJSON *nodes = slurm_nodes();
    size_t count = (size_t)service->nodes;
    FAK_AUTO_TEXT struct fak_text all = {0};
    if (!count || count > fak_json_size(nodes))
        return;
    for (size_t rank = 0; rank < count; rank++) {
        const char *address = fak_json_words(fak_json_at(nodes, rank), "address");
        FAK_AUTO char *name = fak_format("%s.host.%zu", service->name, rank);
        fak_json_set(bindings, name, fak_json("%s", address));
        fak_text_item(&all, ",", "%s", address);
    }
    FAK_AUTO char *name = fak_format("%s.hosts", service->name);
    fak_json_set(bindings, name, fak_json("%s", all.bytes));
}
