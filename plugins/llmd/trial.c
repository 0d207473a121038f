/* The router's programs start after the model has loaded: too late to learn that one can't. */
#include <elf.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fakrun/file.h"
#include "plugins/llmd/llmd.h"

pid_t spawn(const cJSON *command)
{
    FAK_AUTO char **argv = (char **)fak_json_argv(command);
    pid_t pid;
    return posix_spawnp(&pid, fak_or(argv[0], ""), NULL, NULL, argv, environ) == 0 ? pid : 0;
}

char *take_container_id(const char *folder, const char *name)
{
    FAK_AUTO char *path = fak_format("%s/%s.cid", folder, name);
    FAK_AUTO_TEXT struct fak_text id = {0};
    fak_file_read(path, 4096, &id, NULL);
    unlink(path);
    return id.size ? fak_text_take(&id) : NULL;
}

/* EM_NONE for a script, or a file that is not there. */
static unsigned machine_of(const char *path)
{
    Elf64_Ehdr header;
    FAK_AUTO_FD int fd = *path == '/' ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    return fd >= 0 && read(fd, &header, sizeof header) == sizeof header &&
                   memcmp(header.e_ident, ELFMAG, SELFMAG) == 0
               ? header.e_machine
               : EM_NONE;
}

static const char *machine_name(unsigned machine)
{
    return machine == EM_X86_64 ? "x86-64" : machine == EM_AARCH64 ? "arm64" : "another processor";
}

char *trial_objection(const struct deployment *deployment, const struct site *site,
                      const cJSON *process)
{
    FAK_AUTO char *path = program_path(deployment->settings, process);
    const char *program = cJSON_GetStringValue(fak_json_first(fak_json_get(process, "argv")));
    unsigned theirs = machine_of(path), ours = machine_of("/proc/self/exe");
    if (theirs != EM_NONE && theirs != ours)
        return fak_format("%s is built for %s, and this node is %s; get the build for it", path,
                          machine_name(theirs), machine_name(ours));
    FAK_AUTO_JSON cJSON *command = runtime_trial(deployment, site, process);
    int status = 0;
    pid_t pid = spawn(command);
    if (pid)
        waitpid(pid, &status, 0);
    free(take_container_id(site->folder, fak_json_words(process, "name")));
    switch (WIFEXITED(status) ? WEXITSTATUS(status) : 0) {
    case NOT_FOUND:
        return fak_format("%s is not installed; give the folder that holds it as --router-dir",
                          program);
    case CANNOT_EXECUTE:
        return fak_format(
            "%s can't be executed; it may lack the permission, or be built for another "
            "processor than %s",
            path, machine_name(ours));
    case FILES_UNSEEN:
        return fak_format(
            "the container does not see the router's files in %s; give a folder that it "
            "can mount as --files-dir",
            site->folder);
    default:
        return NULL;
    }
}
