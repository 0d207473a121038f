/* One node's processes, each started when the one before it is ready, and all ended with the first.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fakrun/clock.h"
#include "fakrun/cluster.h"
#include "fakrun/file.h"
#include "fakrun/flags.h"
#include "fakrun/http.h"
#include "fakrun/server.h"
#include "plugins/llmd/llmd.h"

#define COMMAND "fakrun llmd serve"
#define PROBE_TIMEOUT_S 2
#define GRACE_S 1.5
#define PORT_FREE_TIMEOUT_S 60 /* for the deployment before this one */

enum {
    MOST_PROCESSES = 4,
    MOST_REMOVALS = 5,
    PAUSE_US = 50000,
};

struct children {
    struct {
        const char *name;
        pid_t pid; /* 0 once it has ended */
    } members[MOST_PROCESSES];
    size_t count;
    char *error;
};

static volatile sig_atomic_t stop_asked;

static void ask_to_stop(int number)
{
    stop_asked = 1;
}

static bool all_running(struct children *children)
{
    for (size_t i = 0; i < children->count && !stop_asked && !children->error; i++) {
        int status;
        if (waitpid(children->members[i].pid, &status, WNOHANG) <= 0)
            continue;
        children->members[i].pid = 0;
        fak_fail(&children->error, "%s ended with %s %d", children->members[i].name,
                 WIFEXITED(status) ? "status" : "signal",
                 WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
    }
    return !stop_asked && !children->error;
}

/* HOST:PORT need only take a connection. */
static bool answers(const char *ready)
{
    bool by_http = fak_starts_with(ready, "http://");
    FAK_AUTO char *url = fak_format("%s%s", by_http ? "" : "http://", ready);
    FAK_AUTO_PAGE struct fak_page page = fak_http_get(url, (struct fak_access){0}, PROBE_TIMEOUT_S);
    return by_http ? page.status == 200 : page.peer != NULL;
}

static bool await(struct children *children, const cJSON *process, const char *ready)
{
    double timeout_s = fak_json_number(process, "timeout_s", 0);
    int64_t deadline_ns = fak_deadline_ns(timeout_s);
    while (all_running(children) && ready && !answers(ready)) {
        if (fak_now_ns() > deadline_ns)
            return fak_fail(&children->error, "%s was not ready at %s within %g s",
                            fak_json_words(process, "name"), ready, timeout_s);
        usleep(PAUSE_US);
    }
    return all_running(children);
}

static bool start(struct children *children, const cJSON *process, const cJSON *command,
                  const char *ready)
{
    const char *name = fak_json_words(process, "name");
    for (int64_t deadline_ns = fak_deadline_ns(PORT_FREE_TIMEOUT_S); ready && answers(ready);
         usleep(PAUSE_US)) {
        if (!all_running(children))
            return false;
        if (fak_now_ns() > deadline_ns)
            return fak_fail(&children->error,
                            "something else answers at %s, where %s would; stop it", ready, name);
    }
    fak_complain(0, COMMAND, "starting %s", name);
    children->members[children->count].name = name;
    if (!(children->members[children->count].pid = spawn(command)))
        return fak_fail(&children->error, "can't start %s: %s is not installed", name,
                        command->child->valuestring);
    children->count++;
    return await(children, process, ready);
}

/* A simulated process has no supervisor and no page of an administrator. */
static char *ready_url(const struct deployment *deployment, const struct site *site, int rank,
                       const cJSON *process)
{
    const char *name = fak_json_text(process, "name"), *ready = fak_json_text(process, "ready");
    if (!fak_equal(fak_json_text(deployment->settings, "runtime"), "sim") || !ready ||
        fak_equal(name, "sidecar"))
        return fak_copy(ready);
    return fak_format(
        "%s:%d", host_of(site, rank),
        port_of(deployment, site, fak_equal(name, "vllm") ? ENGINE_PORT : FRONT_PORT, rank));
}

static void report_ready(void *context, struct fak_exchange *exchange)
{
    fak_exchange_json(exchange, 200, fak_json("{ready: true}"));
}

/* The router's node answers on its ready port once every engine and sidecar of every node does. */
static void announce(struct children *children, const struct deployment *deployment,
                     const struct site *site, const cJSON *plan, int rank)
{
    FAK_EACH (node, fak_json_get(plan, "nodes")) {
        int other = (int)fak_json_integer(node, "rank", 0);
        FAK_EACH (process, other == rank ? NULL : fak_json_get(node, "processes")) {
            FAK_AUTO char *ready = ready_url(deployment, site, other, process);
            if (!await(children, process, ready))
                return;
        }
    }
    struct event_base *loop = fak_loop_new();
    FAK_AUTO char *address =
        fak_format("%s:%d", host_of(site, rank), port_of(deployment, site, READY_PORT, rank));
    struct fak_server *server = fak_server_new(loop, address, report_ready, NULL, &children->error);
    while (server && all_running(children)) {
        event_base_loopexit(loop, &(struct timeval){0, PAUSE_US});
        event_base_dispatch(loop);
    }
    fak_server_free(server);
    event_base_free(loop);
}

/* A container outlives its client. One call names them all, so that the daemon finishes the work
 * even if this process is killed meanwhile. Returns that call, or NULL. */
static cJSON *removal_of_containers(const struct children *children, const char *folder)
{
    FAK_AUTO_JSON cJSON *command = fak_json("['docker', 'rm', '--force']");
    bool any = false;
    for (size_t i = 0; i < children->count; i++) {
        FAK_AUTO char *id = take_container_id(folder, children->members[i].name);
        if (id)
            fak_json_push_format(command, "%s", id);
        any |= id != NULL;
    }
    return any ? FAK_TAKE(command) : NULL;
}

/* A cancelled job's processes all get SIGTERM, more than once, and the call may be among them. */
static void finish_removal(const cJSON *command, pid_t remover)
{
    for (int tries = 1, status; remover; tries++) {
        bool signalled = TEMP_FAILURE_RETRY(waitpid(remover, &status, 0)) > 0 &&
                         (WIFSIGNALED(status) || WEXITSTATUS(status) > 128);
        remover = signalled && tries < MOST_REMOVALS ? spawn(command) : 0;
    }
}

static void end_all(struct children *children)
{
    int64_t deadline_ns = fak_deadline_ns(GRACE_S);
    for (size_t i = 0; i < children->count; i++)
        if (children->members[i].pid)
            kill(children->members[i].pid, SIGTERM);
    for (size_t i = 0; i < children->count; i++) {
        while (children->members[i].pid && waitpid(children->members[i].pid, NULL, WNOHANG) == 0) {
            if (fak_now_ns() > deadline_ns)
                kill(children->members[i].pid, SIGKILL);
            usleep(PAUSE_US / 10);
        }
    }
}

static void run_node(struct children *children, const struct deployment *deployment,
                     const struct site *site, const cJSON *plan, int rank)
{
    bool simulated = fak_equal(fak_json_text(deployment->settings, "runtime"), "sim");
    FAK_EACH (file, fak_json_get(plan, "files")) {
        FAK_AUTO char *path = fak_format("%s/%s", site->folder, file->string);
        if (!fak_file_write_json(path, file, &children->error))
            return;
    }
    const cJSON *processes =
        fak_json_get(fak_json_at(fak_json_get(plan, "nodes"), (size_t)rank), "processes");
    FAK_EACH (process, simulated ? NULL : processes)
        if (process != fak_json_first(processes) &&
            (children->error = trial_objection(deployment, site, process)))
            return;
    FAK_EACH (process, processes) {
        FAK_AUTO_JSON cJSON *command = runtime_command(deployment, site, plan, rank, process);
        FAK_AUTO char *ready = ready_url(deployment, site, rank, process);
        if (command && !start(children, process, command, ready))
            return;
    }
    if (rank == deployment->roles[PREFILL].nodes)
        announce(children, deployment, site, plan, rank);
    while (all_running(children))
        usleep(PAUSE_US);
}

/* NIXL and the picker take addresses, not names. */
static cJSON *resolve_hosts(const char *list, char **error)
{
    FAK_AUTO_JSON cJSON *hosts = fak_json("[]");
    FAK_AUTO char *names = fak_copy(list);
    for (char *rest = names, *name; (name = strsep(&rest, ","));)
        fak_json_push(hosts, fak_json("%s", name));
    FAK_AUTO_JSON cJSON *addresses = fak_node_addresses(hosts);
    FAK_EACH (address, addresses)
        if (inet_addr(address->valuestring) == INADDR_NONE)
            return FAK_FAIL_NULL(error, "--hosts: \"%s\" has no IPv4 address",
                                 address->valuestring);
    return FAK_TAKE(addresses);
}

static char *interface_with(const char *host)
{
    struct ifaddrs *all = NULL;
    char *name = NULL;
    getifaddrs(&all);
    for (const struct ifaddrs *item = all; item && !name; item = item->ifa_next)
        if (item->ifa_addr && item->ifa_addr->sa_family == AF_INET &&
            fak_equal(host, inet_ntoa(((struct sockaddr_in *)item->ifa_addr)->sin_addr)))
            name = fak_copy(item->ifa_name);
    freeifaddrs(all);
    return name;
}

/* A job may have a /tmp of its own, which Docker's daemon does not see. */
static const char *parent_of_files(const cJSON *settings)
{
    return fak_or(fak_json_text(settings, "files-dir"),
                  fak_or(getenv(FAK_PRIVATE_FOLDER_VARIABLE), fak_or(getenv("TMPDIR"), "/tmp")));
}

int serve(const struct deployment *deployment)
{
    const cJSON *settings = deployment->settings;
    FAK_AUTO char *error = NULL;
    FAK_AUTO_JSON cJSON *hosts = resolve_hosts(fak_json_words(settings, "hosts"), &error);
    int rank = (int)fak_json_integer(settings, "rank", -1);
    if (!hosts || rank < 0 || rank >= deployment->nodes)
        return fak_complain(FAK_EXIT_USAGE, COMMAND, "%s",
                            fak_or(error, "--rank counts this deployment's nodes from 0"));
    struct site site = {hosts, .base_port = (int)fak_json_integer(settings, "base-port", 0)};
    FAK_AUTO char *interface = interface_with(host_of(&site, rank));
    FAK_AUTO char *folder = fak_format("%s/fakrun-llmd-XXXXXX", parent_of_files(settings));
    if (!interface)
        return fak_complain(FAK_EXIT_USAGE, COMMAND,
                            "rank %d is at \"%s\" in --hosts, which is no address of this machine",
                            rank, host_of(&site, rank));
    if (!mkdtemp(folder))
        return fak_complain(FAK_EXIT_FAILED, COMMAND, "can't make %s: %s", folder, strerror(errno));
    site.interface = interface;
    site.folder = folder;
    struct children children = {0};
    FAK_AUTO_JSON cJSON *plan = plan_make(deployment, &site, &children.error);
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = ask_to_stop}, NULL);
    sigaction(SIGINT, &(struct sigaction){.sa_handler = ask_to_stop}, NULL);
    if (plan)
        run_node(&children, deployment, &site, plan, rank);
    FAK_AUTO_JSON cJSON *removal = removal_of_containers(&children, folder);
    pid_t remover = removal ? spawn(removal) : 0;
    FAK_EACH (file, fak_json_get(plan, "files")) {
        FAK_AUTO char *path = fak_format("%s/%s", folder, file->string);
        unlink(path);
    }
    rmdir(folder);
    end_all(&children);
    finish_removal(removal, remover);
    FAK_AUTO_JSON cJSON *leftovers = runtime_leftovers(deployment);
    finish_removal(leftovers, leftovers ? spawn(leftovers) : 0);
    error = children.error;
    return error ? fak_complain(plan ? FAK_EXIT_FAILED : FAK_EXIT_USAGE, COMMAND, "rank %d: %s",
                                rank, error)
                 : FAK_EXIT_OK;
}
