#include "core/process/service.h"

#include <unistd.h>

#include "core/base/console.h"
#include "core/base/interrupt.h"
#include "core/base/tree.h"
#include "core/process/port.h"
#include "fakrun/clock.h"
#include "fakrun/file.h"
#include "fakrun/http.h"

#define PROBE_TIMEOUT_S 2.0

enum {
    QUICK_ROUNDS = 100, /* of the wait for readiness */
    PROGRESS_BYTES = 160,
};

struct start {
    const struct service_request *request;
    char *scratch; /* holds `files`, outside the run's folder because they may hold secrets */
};

static char *fill(const struct start *start, const cJSON *value)
{
    FAK_AUTO char *spelled = fak_json_spell(value);
    FAK_AUTO char *port = fak_format("%d", start->request->port);
    struct fak_text text = {0};
    fak_text_put(&text, spelled);
    fak_text_replace(&text, "@PORT@", port);
    if (start->scratch)
        fak_text_replace(&text, "@DIR@", start->scratch);
    if (start->request->upstream) {
        const char *url = start->request->upstream, *host = strchr(url, '/') + strlen("//");
        FAK_AUTO char *address = fak_copy_bytes(host, strcspn(host, "/"));
        fak_text_replace(&text, "@UPSTREAM_ADDRESS@", address);
        fak_text_replace(&text, "@UPSTREAM@", url);
    }
    fak_text_replace(&text, "@NO_PROXY@",
                     fak_or(getenv("no_proxy"), fak_or(getenv("NO_PROXY"), "")));
    if (start->request->rank)
        fak_text_replace(&text, "@RANK@", start->request->rank);
    return fak_text_take(&text);
}

static bool write_files(struct start *start, char **error)
{
    FAK_AUTO char *keys = fak_json_compact(start->request->keys);
    if (!fak_json_get(start->request->keys, "files") && !strstr(keys, "@DIR@"))
        return true;
    if (!(start->scratch = tree_scratch(error)))
        return false;
    FAK_EACH (file, fak_json_get(start->request->keys, "files")) {
        FAK_AUTO char *path = fak_format("%s/%s", start->scratch, file->string);
        FAK_AUTO char *text = fill(start, file);
        if (!fak_file_write(path, text, strlen(text), error))
            return false;
    }
    return true;
}

/* An argument that is the name of one of its `files` stands for that file's path. */
static cJSON *command_of(const struct start *start)
{
    cJSON *argv = fak_json("[]");
    FAK_EACH (word, fak_json_get(start->request->keys, "command")) {
        bool names_file =
            fak_json_get(fak_json_get(start->request->keys, "files"), word->valuestring) != NULL;
        FAK_AUTO char *filled =
            names_file ? fak_format("%s/%s", start->scratch, word->valuestring) : fill(start, word);
        fak_json_push(argv, fak_json("%s", filled));
    }
    return argv;
}

static bool launch(struct service *service, struct start *start, char **error)
{
    const struct service_request *request = start->request;
    FAK_AUTO char *log_path = fak_format("%s/%s", request->run_folder, request->log);
    service->log_fd = log_open(log_path, error);
    if (service->log_fd < 0 || !write_files(start, error))
        return false;
    service->log_start = lseek(service->log_fd, 0, SEEK_END);
    service->failure_mark = request->failure_mark;
    FAK_AUTO_JSON cJSON *argv = command_of(start);
    FAK_AUTO_JSON cJSON *env = fak_json("{}");
    FAK_EACH (variable, fak_json_get(request->keys, "env")) {
        FAK_AUTO char *value = fill(start, variable);
        fak_json_set(env, variable->string, fak_json("%s", value));
    }
    return process_start(&service->process,
                         &(struct launch){.argv = argv,
                                          .env = env,
                                          .stopping = request->stopping,
                                          .folder = request->folder,
                                          .log_fd = service->log_fd,
                                          .scratch = start->scratch,
                                          .passed_fds = {request->passed_fd},
                                          .nests = request->is_remote},
                         error);
}

static bool fail_with_log(struct service *service, struct failure *failure, const char *what)
{
    FAK_AUTO char *reason = fak_format("%s %s; its log is %s", service->title, what, service->log);
    FAK_AUTO char *tail = log_tail(service->log_fd);
    return failure_copy(failure, &(struct failure){reason, tail, false});
}

/* A service on several nodes ends because one rank did, and the first to say so is the cause. */
static bool fail_with_rank(struct service *service, struct failure *failure)
{
    FAK_AUTO char *log = log_read(
        service->log_fd, (size_t)(lseek(service->log_fd, 0, SEEK_END) - service->log_start));
    char *line = log ? strstr(log, service->failure_mark) : NULL;
    if (!line)
        return true;
    *strchrnul(line, '\n') = '\0';
    FAK_AUTO char *reason =
        fak_format("%s failed: %s", service->title, line + strlen(service->failure_mark));
    FAK_AUTO char *tail = log_tail(service->log_fd);
    return failure_copy(failure, &(struct failure){reason, tail, false});
}

bool service_is_alive(struct service *service, struct failure *failure)
{
    bool ended = process_wait(&service->process, 0);
    if (service->failure_mark && !fail_with_rank(service, failure))
        return false;
    if (!ended)
        return true;
    FAK_AUTO char *ending = process_ending(&service->process);
    FAK_AUTO char *what = fak_format(
        "%s%s", ending,
        process_exit_code(&service->process) ? "" : " (a server must stay in the foreground)");
    return fail_with_log(service, failure, what);
}

/* NULL once it is ready; until then, what the last probe met. */
static char *unreadiness(const struct service_request *request, const char *ready)
{
    if (!ready)
        return !request->awaits_port || port_answers(request->port)
                   ? NULL
                   : fak_format("nothing listens on port %d", request->port);
    struct fak_access access = {.ca_file = fak_json_text(request->keys, "ca_file")};
    FAK_AUTO_PAGE struct fak_page page = fak_http_get(ready, access, PROBE_TIMEOUT_S);
    if (page.status / 100 == 2)
        return NULL;
    return page.status ? fak_format("its \"ready\" URL answers %d", page.status)
                       : fak_copy(page.error);
}

/* A server that loads for an hour says in its log what it is doing. */
static void show_progress(const struct service *service)
{
    FAK_AUTO char *latest = log_latest(service->log_fd);
    FAK_AUTO char *shown = fak_format("%.*s", PROGRESS_BYTES, latest);
    if (*shown)
        console_progress(0, 0, shown);
    console_tick();
}

static bool await_ready(struct service *service, const struct service_request *request,
                        const char *ready, struct failure *failure)
{
    double timeout_s = fak_json_number(request->keys, "timeout_s", SERVICE_TIMEOUT_S);
    int64_t deadline_ns = fak_deadline_ns(timeout_s);
    for (int round = 0;; round++) {
        FAK_AUTO char *obstacle = unreadiness(request, ready);
        if (request->upstream_listener && port_was_called(request->upstream_listener))
            return true;
        if (!service_is_alive(service, failure))
            return false;
        if (!obstacle)
            return true;
        if (why_stop_measuring())
            return failure_set_pending(failure, "%s", why_stop_measuring());
        if (fak_now_ns() > deadline_ns) {
            FAK_AUTO char *what =
                fak_format("was not ready within its timeout_s of %g s (%s)", timeout_s, obstacle);
            process_stop(&service->process);
            return fail_with_log(service, failure, what);
        }
        process_wait(&service->process, round < QUICK_ROUNDS ? 0.01 : 0.2);
        if (round >= QUICK_ROUNDS)
            show_progress(service);
    }
}

/* Otherwise the newcomer would die, the incumbent would answer, and the wrong one be measured. */
static bool place_is_free(const struct service_request *request, const char *ready,
                          struct failure *failure)
{
    if (!request->is_remote && port_is_taken(request->port))
        return failure_set(failure,
                           "%s was not started: port %d is already in use; stop what "
                           "listens there, or choose another port",
                           request->title, request->port);
    FAK_AUTO_PAGE struct fak_page page = {0};
    if (ready)
        page = fak_http_get(ready, (struct fak_access){0}, PROBE_TIMEOUT_S);
    return !page.peer ||
           failure_set(failure,
                       "%s was not started: the port of its \"ready\" URL is already in "
                       "use; stop what listens there, or choose another port",
                       request->title);
}

bool service_is_installed(const struct service_request *request, struct failure *failure)
{
    const cJSON *keys = request->keys;
    const char *name = fak_json_first(fak_json_get(keys, "command"))->valuestring;
    FAK_AUTO char *program = program_find(name, request->folder, fak_json_get(keys, "env"));
    return program ||
           failure_set_pending(failure, "%s needs the program \"%s\"; %s", request->title, name,
                               fak_or(fak_json_text(keys, "help"), "install it"));
}

bool service_start(struct service *service, const struct service_request *request,
                   struct failure *failure)
{
    *service = (struct service){fak_copy(request->title), fak_copy(request->log), -1, {0}};
    struct start start = {request, NULL};
    const cJSON *keys = request->keys;
    if (!service_is_installed(request, failure))
        return false;
    FAK_AUTO char *ready =
        fak_json_get(keys, "ready") ? fill(&start, fak_json_get(keys, "ready")) : NULL;
    if (!place_is_free(request, ready, failure))
        return false;
    FAK_AUTO char *error = NULL;
    bool launched = launch(service, &start, &error);
    if (!launched && start.scratch)
        tree_remove(start.scratch);
    free(start.scratch);
    return launched ? await_ready(service, request, ready, failure)
                    : failure_set(failure, "%s: %s", request->title, error);
}

void service_stop(struct service *service)
{
    if (!service->title)
        return;
    process_stop(&service->process);
    fak_close_variable(&service->log_fd);
    free(FAK_TAKE(service->title));
    free(FAK_TAKE(service->log));
}
