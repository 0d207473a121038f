/* One node's processes, each started when the one before it is ready, and all ended with the first.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fakrun/clock.h"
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

/* 0 if it can't be started. */
static pid_t spawn(const cJSON *command)
{
    FAK_AUTO char **argv = (char **)fak_json_argv(command);
    pid_t pid;
    return posix_spawnp(&pid, fak_or(argv[0], ""), NULL, NULL, argv, environ) == 0 ? pid : 0;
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

static void report_ready(void *context, struct fak_exchange *exchange)
{
    fak_exchange_json(exchange, 200, fak_json("{ready: true}"));
}

/* The router's node answers on its ready port once every engine and sidecar of every node does. */
static void announce(struct children *children, const struct site *site, const cJSON *plan,
                     int rank)
{
    FAK_EACH (node, fak_json_get(plan, "nodes"))
        FAK_EACH (process, fak_json_integer(node, "rank", 0) == rank
                               ? NULL
                               : fak_json_get(node, "processes"))
            if (!await(children, process, fak_json_text(process, "ready")))
                return;
    struct event_base *loop = fak_loop_new();
    FAK_AUTO char *address =
        fak_format("%s:%d", host_of(site, rank), port_of(site, READY_PORT, rank));
    struct fak_server *server = fak_server_new(loop, address, report_ready, NULL, &children->error);
    while (server && all_running(children)) {
        event_base_loopexit(loop, &(struct timeval){0, PAUSE_US});
        event_base_dispatch(loop);
    }
    fak_server_free(server);
    event_base_free(loop);
}

static char *take_container_id(const char *folder, const char *name)
{
    FAK_AUTO char *path = fak_format("%s/%s.cid", folder, name);
    FAK_AUTO_TEXT struct fak_text id = {0};
    fak_file_read(path, 4096, &id, NULL);
    unlink(path);
    return id.size ? fak_text_take(&id) : NULL;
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

/* The router's programs start after the model has loaded: too late to learn that one is absent. */
static bool is_installed(struct children *children, const struct deployment *deployment,
                         const struct site *site, const cJSON *process)
{
    const int not_found = 127;
    const char *name = fak_json_words(process, "name"),
               *program = cJSON_GetStringValue(fak_json_first(fak_json_get(process, "argv")));
    FAK_AUTO_JSON cJSON *trial = fak_json("{name: %s, argv: [%s, '--help']}", name, program);
    FAK_AUTO_JSON cJSON *command = runtime_command(deployment, site, NULL, 0, trial);
    int status = 0;
    pid_t pid = spawn(command);
    if (pid)
        waitpid(pid, &status, 0);
    free(take_container_id(site->folder, name));
    return !WIFEXITED(status) || WEXITSTATUS(status) != not_found ||
           fak_fail(&children->error,
                    "%s is not installed; give the folder that holds it as --router-dir", program);
}

static void run_node(struct children *children, const struct deployment *deployment,
                     const struct site *site, const cJSON *plan, int rank)
{
    bool simulated = fak_equal(fak_json_text(deployment->settings, "runtime"), "sim");
    FAK_AUTO char *front =
        fak_format("%s:%d", host_of(site, rank), port_of(site, FRONT_PORT, rank));
    FAK_EACH (file, fak_json_get(plan, "files")) {
        FAK_AUTO char *path = fak_format("%s/%s", site->folder, file->string);
        if (!fak_file_write_json(path, file, &children->error))
            return;
    }
    const cJSON *processes =
        fak_json_get(fak_json_at(fak_json_get(plan, "nodes"), (size_t)rank), "processes");
    FAK_EACH (process, simulated ? NULL : processes)
        if (process != fak_json_first(processes) &&
            !is_installed(children, deployment, site, process))
            return;
    FAK_EACH (process, processes) {
        FAK_AUTO_JSON cJSON *command = runtime_command(deployment, site, plan, rank, process);
        bool has_no_admin = simulated && fak_equal(fak_json_text(process, "name"), "envoy");
        if (command && !start(children, process, command,
                              has_no_admin ? front : fak_json_text(process, "ready")))
            return;
    }
    if (rank == deployment->roles[PREFILL].nodes)
        announce(children, site, plan, rank);
    while (all_running(children))
        usleep(PAUSE_US);
}

/* NIXL and the picker take addresses, not names. */
static cJSON *resolve_hosts(const char *list, char **error)
{
    FAK_AUTO_JSON cJSON *hosts = fak_json("[]");
    FAK_AUTO char *names = fak_copy(list);
    for (char *rest = names, *name; (name = strsep(&rest, ","));) {
        struct addrinfo *found;
        if (getaddrinfo(name, NULL, &(struct addrinfo){.ai_family = AF_INET}, &found) != 0)
            return FAK_FAIL_NULL(error, "--hosts: \"%s\" has no IPv4 address", name);
        fak_json_push_format(hosts, "%s",
                             inet_ntoa(((struct sockaddr_in *)found->ai_addr)->sin_addr));
        freeaddrinfo(found);
    }
    return FAK_TAKE(hosts);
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
    FAK_AUTO char *folder = fak_format("%s/fakrun-llmd-XXXXXX", fak_or(getenv("TMPDIR"), "/tmp"));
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
    error = children.error;
    return error ? fak_complain(plan ? FAK_EXIT_FAILED : FAK_EXIT_USAGE, COMMAND, "rank %d: %s",
                                rank, error)
                 : FAK_EXIT_OK;
}
