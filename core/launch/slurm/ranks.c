/* srun starts this program on each node, and hands it the service's keys on standard input. So no
 * shell reads the command, no setting rests on an inherited variable, and no secret is in `ps`. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "core/base/secrets.h"
#include "core/launch/slurm/slurm.h"
#include "fakrun/cluster.h"
#include "fakrun/file.h"

#define RANK_GRACE_S 60.0 /* a container takes a while to give up its GPUs */
#define RANK_FAILURE_MARK "fakrun: failed: "

/* Slurm signals every process of a step, and the command must not die of that. */
static const struct stopping rank_stopping = {
    .signal = SIGTERM, .grace_s = RANK_GRACE_S, .whole_group = true, .ignored_signal = SIGUSR1};

static volatile sig_atomic_t stop_signal; /* SIGUSR1 if the run is stopping the whole step */

#define REMOVAL_TIMEOUT_S 60

static char *container_name; /* once a service has run in one */

/* In a container, the same paths must lead to this program, the manifest and the run. */
static void add_container(cJSON *argv, const struct service_request *request, const char *self)
{
    FAK_AUTO_TEXT struct fak_text mounts = {0};
    FAK_AUTO char *home = fak_copy_bytes(self, (size_t)(strrchr(self, '/') - self));
    if (fak_is_empty(fak_json_text(request->keys, "container")))
        return;
    for (const char *const *path = FAK_LIST(home, request->folder, request->run_folder); *path;
         path++)
        fak_text_item(&mounts, ",", "%s:%s", *path, *path);
    FAK_EACH (mount, fak_json_get(request->keys, "mounts"))
        fak_text_item(&mounts, ",", "%s", mount->valuestring);
    fak_json_push_format(argv, "--container-image=%s", fak_json_text(request->keys, "container"));
    if (!container_name)
        container_name = fak_pyxis_name("service", fak_json_text(request->keys, "container"));
    fak_json_push_format(argv, "--container-name=%s", container_name);
    fak_json_push_format(argv, "--container-mounts=%s", mounts.bytes);
}

static cJSON *srun_command(const struct service_request *request, const cJSON *nodes, size_t count)
{
    FAK_AUTO char *self = program_self();
    FAK_AUTO_TEXT struct fak_text names = {0};
    for (size_t rank = 0; rank < count; rank++)
        fak_text_item(&names, ",", "%s", fak_json_words(fak_json_at(nodes, rank), "name"));
    cJSON *argv = fak_json("['sh', '-c', 'exec srun \"$@\" <&3', 'srun', '--kill-on-bad-exit=1', "
                           "'--unbuffered', '--overlap', '--export=NONE', '--ntasks-per-node=1']");
    fak_json_push_format(argv, "--nodes=%zu", count);
    fak_json_push_format(argv, "--ntasks=%zu", count);
    fak_json_push_format(argv, "--nodelist=%s", names.bytes);
    add_container(argv, request, self);
    fak_json_push_format(argv, "%s", self);
    fak_json_push_format(argv, RANK_ARGUMENT);
    return argv;
}

bool ranks_start(struct service *service, const struct service_request *request,
                 struct failure *failure)
{
    const cJSON *nodes = slurm_nodes();
    size_t count = (size_t)fak_json_integer(request->keys, "nodes", 0);
    if (count > fak_json_size(nodes))
        return failure_set_pending(
            failure,
            "%s takes %zu nodes of a Slurm job, and this process has %zu; use `fakrun submit`",
            request->title, count, fak_json_size(nodes));
    bool contained = !fak_is_empty(fak_json_text(request->keys, "container"));
    FAK_AUTO_JSON cJSON *order =
        fak_json("{keys: %p, nodes: %p, port: %d, folder: %s, run_folder: %s, log: %s, secrets: "
                 "%p, environment: {PATH?: %s, FAKRUN_PLUGIN_PATH?: %s}}",
                 fak_json_pick(request->keys, FAK_LIST("command", "env", "files", "help")),
                 fak_json_clone(nodes), request->port, request->folder, request->run_folder,
                 request->log, fak_json_clone(secrets_list()), contained ? NULL : getenv("PATH"),
                 getenv("FAKRUN_PLUGIN_PATH"));
    FAK_AUTO_TEXT struct fak_text line = {0};
    fak_json_write(&line, order);
    fak_text_put(&line, "\n");
    FAK_AUTO_FD int input = log_open(NULL, NULL);
    if (input < 0 || !fak_write_all(input, line.bytes, line.size) || lseek(input, 0, SEEK_SET) != 0)
        return failure_set(failure, "%s: there is no memory for its settings", request->title);
    FAK_AUTO_JSON cJSON *keys = fak_json_pick(request->keys, FAK_LIST("ready", "timeout_s"));
    fak_json_set(keys, "command", srun_command(request, nodes, count));
    struct service_request step = *request;
    step.keys = keys;
    /* srun passes SIGUSR1 on, and would answer SIGTERM with SIGKILL. */
    step.stopping = (struct stopping){.signal = SIGUSR1, .grace_s = RANK_GRACE_S + 10};
    step.failure_mark = RANK_FAILURE_MARK;
    step.passed_fd = input;
    step.awaits_port = false;
    step.is_remote = true;
    return service_start(service, &step, failure);
}

void ranks_finish(void)
{
    FAK_AUTO char *name = FAK_TAKE(container_name);
    if (!name)
        return;
    FAK_AUTO_JSON cJSON *removal = fak_pyxis_removal(name);
    FAK_AUTO_JSON cJSON *argv =
        fak_json("['srun', '--overlap', '--export=ALL', '--ntasks-per-node=1']");
    FAK_EACH (word, removal)
        fak_json_push(argv, fak_json_clone(word));
    FAK_AUTO_FD int log = log_open(NULL, NULL);
    struct process process;
    if (log < 0 || !process_start(&process, &(struct launch){.argv = argv, .log_fd = log}, NULL))
        return;
    process_wait(&process, REMOVAL_TIMEOUT_S);
    process_stop(&process);
}

/* By its place in the job's list, which is the order of ${ID.hosts}. */
static int rank_of(const cJSON *nodes, const char *node)
{
    int rank = 0;
    for (const cJSON *item = fak_json_first(nodes);
         item && !fak_equal(fak_json_text(item, "name"), node); item = item->next)
        rank++;
    return rank;
}

static cJSON *read_order(void)
{
    FAK_AUTO char *line = NULL;
    size_t capacity = 0;
    cJSON *order = getline(&line, &capacity, stdin) > 0 ? fak_json_from(line) : NULL;
    FAK_EACH (secret, fak_json_get(order, "secrets"))
        secrets_add(secret->valuestring);
    FAK_EACH (variable, fak_json_get(order, "environment"))
        setenv(variable->string, variable->valuestring, true);
    return order;
}

static void note_stop(int number)
{
    stop_signal = number;
}

static void watch_for_stop(void)
{
    static const int numbers[] = {SIGUSR1, SIGTERM, SIGINT, SIGHUP};
    struct sigaction note = {.sa_handler = note_stop, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < FAK_COUNT(numbers); i++)
        sigaction(numbers[i], &note, NULL);
}

/* An exit status but 0 would have srun kill the other ranks before they have cleaned up. So a rank
 * says that it failed, and the run, which reads that, stops them all. */
static void report_failure(const char *title, const struct failure *failure)
{
    FAK_AUTO char *signalled = fak_format("%s was stopped by a signal", title);
    fprintf(stderr, "%s\n" RANK_FAILURE_MARK "%s\n", fak_or(failure->log_tail, ""),
            fak_or(failure->reason, signalled));
    while (!stop_signal)
        sleep(1);
}

int rank_main(void)
{
    FAK_AUTO_JSON cJSON *order = read_order();
    const char *node = fak_or(getenv("SLURMD_NODENAME"), "node"),
               *step_log = fak_json_words(order, "log");
    if (!fak_ends_with(step_log, ".log"))
        return 1;
    FAK_AUTO char *rank = fak_format("%d", rank_of(fak_json_get(order, "nodes"), node));
    FAK_AUTO char *title = fak_format("rank %s on %s", rank, node);
    FAK_AUTO char *log =
        fak_format("%.*s-%s.log", (int)(strlen(step_log) - strlen(".log")), step_log, node);
    AUTO_FAILURE struct failure failure = {0};
    struct service service;
    FAK_AUTO char *private = fak_format("%s/private", fak_json_words(order, "run_folder"));
    cJSON *keys = fak_json_edit(order, "keys");
    if (!fak_json_get(keys, "env"))
        fak_json_set(keys, "env", fak_json("{}"));
    fak_json_set(fak_json_edit(keys, "env"), FAK_PRIVATE_FOLDER_VARIABLE, fak_json("%s", private));
    watch_for_stop();
    bool alive =
        service_start(&service,
                      &(struct service_request){.title = title,
                                                .keys = keys,
                                                .stopping = rank_stopping,
                                                .port = (int)fak_json_integer(order, "port", 0),
                                                .rank = rank,
                                                .is_remote = true,
                                                .folder = fak_json_text(order, "folder"),
                                                .run_folder = fak_json_text(order, "run_folder"),
                                                .log = log},
                      &failure);
    while (alive && !stop_signal) {
        process_wait(&service.process, 1);
        alive = service_is_alive(&service, &failure);
    }
    service_stop(&service);
    if (stop_signal != SIGUSR1)
        report_failure(title, &failure);
    return 0;
}
