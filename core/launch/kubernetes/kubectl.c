/* kubectl gets the user's whole environment and terminal, which its ways of logging in may need. */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/launch/kubernetes/kubernetes.h"
#include "fakrun/display.h"
#include "fakrun/file.h"
#include "fakrun/flags.h"

#define OUTPUT_MAX_BYTES ((size_t)64 << 20)

bool kubectl_is_installed(const char *command)
{
    FAK_AUTO char *program = program_find("kubectl", NULL, NULL);
    if (!program)
        fak_complain(FAK_EXIT_PENDING, command, "there is no kubectl on the PATH; install it");
    return program != NULL;
}

static void add_cluster_flags(cJSON *argv, struct cluster cluster)
{
    if (!fak_is_empty(cluster.context))
        fak_json_push_format(argv, "--context=%s", cluster.context);
    if (!fak_is_empty(cluster.namespace))
        fak_json_push_format(argv, "--namespace=%s", cluster.namespace);
}

static void add_words(cJSON *argv, const char *const *words)
{
    for (; *words; words++)
        fak_json_push(argv, fak_json("%s", *words));
}

char *cluster_command(struct cluster cluster, const char *const *words)
{
    FAK_AUTO_JSON cJSON *argv = fak_json("[]");
    add_words(argv, words);
    add_cluster_flags(argv, cluster);
    struct fak_text line = {0};
    FAK_EACH (word, argv) {
        fak_text_put(&line, line.size ? " " : "");
        fak_put_shell(&line, word->valuestring);
    }
    return fak_text_take(&line);
}

/* A file in memory, to be read from its start; -1 on failure. */
static int holding(const cJSON *json)
{
    FAK_AUTO char *text = fak_json_compact(json);
    int fd = log_open(NULL, NULL);
    if (fd >= 0 && (!fak_write_all(fd, text, strlen(text)) || lseek(fd, 0, SEEK_SET) != 0))
        fak_close_variable(&fd);
    return fd;
}

bool kubectl(struct cluster cluster, const char *const *words, const cJSON *input, int output_fd)
{
    FAK_AUTO_JSON cJSON *command = fak_json("['kubectl']");
    add_cluster_flags(command, cluster);
    add_words(command, words);
    FAK_AUTO char **argv = (char **)fak_json_argv(command);
    FAK_AUTO_FD int input_fd = input ? holding(input) : -1;
    if (input && input_fd < 0)
        return false;
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    if (input)
        posix_spawn_file_actions_adddup2(&files, input_fd, STDIN_FILENO);
    if (output_fd >= 0)
        posix_spawn_file_actions_adddup2(&files, output_fd, STDOUT_FILENO);
    else
        posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t child;
    int status = 0;
    bool ran = posix_spawnp(&child, "kubectl", &files, NULL, argv, environ) == 0 &&
               TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child;
    posix_spawn_file_actions_destroy(&files);
    return ran && status == 0;
}

char *kubectl_text(struct cluster cluster, const char *const *words)
{
    FAK_AUTO_FD int output = log_open(NULL, NULL);
    return output >= 0 && kubectl(cluster, words, NULL, output) ? log_read(output, OUTPUT_MAX_BYTES)
                                                                : NULL;
}

static bool get(struct cluster cluster, const char *kind, const char *name, cJSON **object)
{
    FAK_AUTO char *which = fak_format("%s/%s", kind, name);
    FAK_AUTO char *text =
        kubectl_text(cluster, FAK_LIST("get", which, "--ignore-not-found", "--output=json"));
    *object = fak_json_from(text);
    return text && (*object || !*text);
}

bool kubectl_get_job(struct cluster cluster, const char *name, cJSON **job)
{
    return get(cluster, "job", name, job);
}

bool kubectl_recall_job(struct cluster cluster, const char *name, cJSON **job)
{
    if (!kubectl_get_job(cluster, name, job))
        return false;
    if (*job)
        return true;
    FAK_AUTO_JSON cJSON *map = NULL;
    if (!get(cluster, "configmap", name, &map))
        return false;
    const cJSON *metadata = fak_json_get(map, "metadata");
    cJSON *reader =
        fak_json_from(fak_json_text(fak_json_get(metadata, "annotations"), READER_ANNOTATION));
    if (reader)
        *job = fak_json("{apiVersion: 'v1', kind: 'ConfigMap', metadata: %p, spec: {template: %p}, "
                        "status: {conditions: [{type: 'Failed', status: 'True'}]}}",
                        fak_json_clone(metadata), reader);
    return true;
}
