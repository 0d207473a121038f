/* The same calls, judged in this process and by a program started for each, as a hook would be. The
 * host's `spawn` would add its supervisor's time to the hook's, so this starts them itself. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fakrun/clock.h"
#include "fakrun/file.h"
#include "kernels/agent/agent.h"
#include "plugins/swebench-floor/floor.h"

#define PROGRAM "fakrun-adjudicate"

enum {
    SPAWNS = 30
};

static char *program_beside_plugin(void)
{
    static const char anchor = 0;
    Dl_info library = {.dli_fname = ""};
    dladdr(&anchor, &library);
    const char *slash = strrchr(library.dli_fname, '/');
    return fak_format("%.*s" PROGRAM, slash ? (int)(slash - library.dli_fname) + 1 : 0,
                      library.dli_fname);
}

/* Adds its nanoseconds to `times`, and returns its output. `input` must fit a pipe. */
static char *run_program(const char *program, const char *input, cJSON *times, char **error)
{
    int in[2] = {-1, -1}, out[2] = {-1, -1};
    FAK_AUTO_TEXT struct fak_text output = {0};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    pid_t child;
    int64_t start_ns = fak_now_ns();
    int failure = pipe2(in, O_CLOEXEC) == 0 && pipe2(out, O_CLOEXEC) == 0 &&
                          fak_write_all(in[1], input, strlen(input))
                      ? 0
                      : errno;
    fak_close_variable(&in[1]);
    posix_spawn_file_actions_adddup2(&actions, in[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, out[1], STDOUT_FILENO);
    if (!failure)
        failure = posix_spawnp(&child, program, &actions, NULL, (char *[]){(char *)program, NULL},
                               environ);
    fak_close_variable(&in[0]);
    fak_close_variable(&out[1]);
    char block[4096];
    for (ssize_t size; !failure && (size = read(out[0], block, sizeof block)) > 0;)
        fak_text_add(&output, block, (size_t)size);
    if (!failure)
        waitpid(child, NULL, 0);
    fak_json_push(times, fak_json("%lld", (long long)(fak_now_ns() - start_ns)));
    fak_close_variable(&out[0]);
    posix_spawn_file_actions_destroy(&actions);
    if (failure)
        fak_fail(error, "can't run %s: %s", program, strerror(failure));
    return failure ? NULL : fak_text_take(&output);
}

/* A hook has no memory, so its verdict is held against that of a new session. */
static bool spawn_one(cJSON *timing, struct fak_session fresh, const cJSON *item, char **error)
{
    FAK_AUTO char *program = program_beside_plugin();
    FAK_AUTO char *input = fak_json_compact(item);
    FAK_AUTO char *output = run_program(program, input, fak_json_edit(timing, "spawned_ns"), error);
    FAK_AUTO char *nothing =
        output ? run_program("true", "", fak_json_edit(timing, "bare_spawn_ns"), error) : NULL;
    FAK_AUTO_JSON cJSON *answer = fak_json_from(output);
    FAK_AUTO_SESSION struct fak_session session = fresh;
    struct fak_tool_call call = fak_call_read(item);
    struct fak_ruling ruling = fak_session_judge(&session, &call);
    cJSON_Delete(ruling.repaired);
    fak_json_push(
        fak_json_edit(timing, "verdicts"),
        fak_json("[%s, %s]", fak_class_names[ruling.class], fak_json_text(answer, "class")));
    return nothing != NULL;
}

cJSON *time_adjudication(char **error)
{
    FAK_AUTO_AGENT struct fak_agent agent;
    if (!fak_agent_read(&agent, fak_airline(), error))
        return NULL;
    FAK_AUTO_JSON cJSON *suite = fak_airline_suite("turntax-airline");
    const cJSON *calls = fak_json_get(suite, "calls");
    struct fak_session fresh = {agent.tools, agent.policy, NULL, fak_cache_new(FAK_CACHE_ENTRIES)};
    FAK_AUTO_JSON cJSON *timing =
        fak_json("{in_process_ns: %p, spawned_ns: [], bare_spawn_ns: [], verdicts: []}",
                 fak_time_judging(fresh, &agent, calls, SIZE_MAX, fak_now_ns));
    bool ok = true;
    for (size_t i = 0; ok && i < SPAWNS; i++)
        ok = spawn_one(timing, fresh, fak_json_at(calls, i % fak_json_size(calls)), error);
    fak_cache_free(fresh.cache);
    return ok ? FAK_TAKE(timing) : NULL;
}
