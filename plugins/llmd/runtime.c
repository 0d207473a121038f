#include <unistd.h>

#include "fakrun/cluster.h"
#include "plugins/llmd/llmd.h"

/* With --router-dir, the router's programs come from there and not from the image. */
char *program_path(const cJSON *settings, const cJSON *process)
{
    const char *program = cJSON_GetStringValue(fak_json_first(fak_json_get(process, "argv"))),
               *folder = fak_json_words(settings, "router-dir");
    if (fak_equal(program, "vllm"))
        return fak_copy(fak_or(fak_json_text(settings, "vllm"), program));
    return *folder && !fak_equal(program, "sh") ? fak_format("%s/%s", folder, program)
                                                : fak_copy(program);
}

static void add_program(cJSON *argv, const cJSON *settings, const cJSON *process,
                        const char *between)
{
    FAK_AUTO char *program = program_path(settings, process);
    fak_json_push_format(argv, "%s", program);
    if (between)
        fak_json_push_format(argv, "%s", between);
    for (const cJSON *word = fak_json_at(fak_json_get(process, "argv"), 1); word; word = word->next)
        fak_json_push_format(argv, "%s", word->valuestring);
}

static cJSON *mounts_of(const cJSON *settings, const struct site *site)
{
    cJSON *mounts = fak_json("[]");
    for (const char *const *path = FAK_LIST(site->folder, fak_json_words(settings, "weights"),
                                            fak_json_words(settings, "router-dir"));
         *path; path++)
        if (**path == '/')
            fak_json_push_format(mounts, "%s:%s", *path, *path);
    FAK_EACH (mount, fak_json_get(settings, "mount"))
        if (*mount->valuestring)
            fak_json_push_format(mounts, "%s", mount->valuestring);
    return mounts;
}

static cJSON *in_docker(const struct deployment *deployment, const struct site *site,
                        const cJSON *process)
{
    FAK_AUTO_JSON cJSON *mounts = mounts_of(deployment->settings, site);
    cJSON *argv = fak_json("['docker', 'run', '--rm', '--init', '--user=0:0', '--network=host']");
    fak_json_push_format(argv, "--cidfile=%s/%s.cid", site->folder,
                         fak_json_words(process, "name"));
    for (const char *const *flag = FAK_LIST(
             "--ipc=host", "--gpus=all", "--privileged", "--shm-size=32G", "--ulimit=memlock=-1",
             "--ulimit=stack=67108864", "--device=/dev/infiniband", "--cap-add=SYS_PTRACE",
             "--cap-add=IPC_LOCK", "--cap-add=SYS_RAWIO", "--env=HF_TOKEN");
         *flag && fak_equal(fak_json_text(process, "name"), "vllm"); flag++)
        fak_json_push_format(argv, "%s", *flag);
    FAK_EACH (mount, mounts)
        fak_json_push_format(argv, "--volume=%s", mount->valuestring);
    FAK_EACH (variable, fak_json_get(process, "env"))
        fak_json_push_format(argv, "--env=%s=%s", variable->string, variable->valuestring);
    fak_json_push_format(argv, "--entrypoint");
    add_program(argv, deployment->settings, process, deployment->image);
    return argv;
}

/* What goes before a bare command. */
static cJSON *pyxis_prefix(const struct deployment *deployment, const struct site *site)
{
    FAK_AUTO_JSON cJSON *mounts = mounts_of(deployment->settings, site);
    FAK_AUTO char *joined = fak_json_join(mounts, ",");
    FAK_AUTO char *name = fak_pyxis_name("llmd", deployment->image);
    cJSON *argv = fak_json("['srun', '--overlap', '--nodes=1', '--ntasks=1', '--export=ALL', "
                           "'--container-remap-root', '--container-writable']");
    fak_json_push_format(argv, "--nodelist=%s", fak_or(getenv("SLURMD_NODENAME"), ""));
    fak_json_push_format(argv, "--container-image=%s", deployment->image);
    fak_json_push_format(argv, "--container-name=%s", name);
    fak_json_push_format(argv, "--container-mounts=%s", joined);
    return argv;
}

/* One simulated router stands for both the picker and Envoy. */
static cJSON *simulated(const struct deployment *deployment, const struct site *site,
                        const cJSON *plan, int rank, const char *name)
{
    if (fak_equal(name, "epp"))
        return NULL;
    FAK_AUTO char *self = realpath("/proc/self/exe", NULL);
    cJSON *argv = fak_json("[]");
    enum port port = fak_equal(name, "vllm")      ? ENGINE_PORT
                     : fak_equal(name, "sidecar") ? SIDECAR_PORT
                                                  : FRONT_PORT;
    fak_json_push_format(argv, "%.*s/fakrun-sim", self ? (int)(strrchr(self, '/') - self) : 0,
                         fak_or(self, ""));
    fak_json_push_format(argv, "--model=%s", fak_json_words(plan, "model"));
    fak_json_push_format(argv, "--listen=%s:%d", host_of(site, rank),
                         port_of(deployment, site, port, rank));
    const struct role *role = role_of(deployment, rank);
    const char *const roles[] = {
        [ENGINE_PORT] = role->name, [SIDECAR_PORT] = "sidecar", [FRONT_PORT] = "router"};
    fak_json_push_format(argv, "--role=%s", roles[port]);
    if (port == ENGINE_PORT || (port == SIDECAR_PORT && role->per_rank))
        fak_json_push_format(argv, "--ranks=%d", local_ranks(deployment, role));
    if (port != FRONT_PORT && role->per_rank)
        fak_json_push_format(argv, "--port-per-rank");
    if (port == ENGINE_PORT && role->draft_tokens > 0) {
        fak_json_push_format(argv, "--draft-tokens=%g", role->draft_tokens);
        fak_json_push_format(argv, "--acceptance-length=%g",
                             fak_json_number(role->speculation, "synthetic_acceptance_length",
                                             1 + role->draft_tokens / 2));
    }
    if (port == SIDECAR_PORT)
        fak_json_push_format(argv, "--decode=%s:%d", host_of(site, rank),
                             port_of(deployment, site, ENGINE_PORT, rank));
    FAK_EACH (node, port == FRONT_PORT ? fak_json_get(plan, "nodes") : NULL)
        for (int i = 0; fak_json_integer(node, "port", 0) && i < fak_json_integer(node, "ports", 1);
             i++)
            fak_json_push_format(argv, "--%s=%s:%g", fak_json_words(node, "role"),
                                 fak_json_words(node, "host"),
                                 fak_json_number(node, "port", 0) + i);
    return argv;
}

cJSON *runtime_command(const struct deployment *deployment, const struct site *site,
                       const cJSON *plan, int rank, const cJSON *process)
{
    const char *runtime = fak_json_text(deployment->settings, "runtime");
    if (fak_equal(runtime, "sim"))
        return simulated(deployment, site, plan, rank, fak_json_text(process, "name"));
    if (fak_equal(runtime, "docker"))
        return in_docker(deployment, site, process);
    cJSON *argv = fak_equal(runtime, "pyxis") ? pyxis_prefix(deployment, site) : fak_json("[]");
    fak_json_push_format(argv, "env");
    FAK_EACH (variable, fak_json_get(process, "env"))
        fak_json_push_format(argv, "%s=%s", variable->string, variable->valuestring);
    add_program(argv, deployment->settings, process, NULL);
    return argv;
}

/* A shell gives one exit status for a program that is absent, and another for one that this machine
 * can't execute. The picker's trial also shows whether the container sees its files. */
cJSON *runtime_trial(const struct deployment *deployment, const struct site *site,
                     const cJSON *process)
{
    const char *name = fak_json_words(process, "name");
    FAK_AUTO char *program = program_path(deployment->settings, process);
    FAK_AUTO char *file =
        fak_equal(name, "epp") ? fak_format("%s/epp.yaml", site->folder) : fak_copy("/");
    FAK_AUTO char *script =
        fak_format("test -r \"$1\" || exit %d; shift; exec \"$@\"", FILES_UNSEEN);
    FAK_AUTO_JSON cJSON *trial = fak_json(
        "{name: %s, argv: ['sh', '-c', %s, 'sh', %s, %s, '--help']}", name, script, file, program);
    return runtime_command(deployment, site, NULL, 0, trial);
}

cJSON *runtime_leftovers(const struct deployment *deployment)
{
    FAK_AUTO char *name = fak_pyxis_name("llmd", deployment->image);
    return fak_equal(fak_json_text(deployment->settings, "runtime"), "pyxis")
               ? fak_pyxis_removal(name)
               : NULL;
}

char *runtime_objection(const cJSON *settings, const char *image)
{
    const char *runtime = fak_json_text(settings, "runtime");
    if (fak_equal(runtime, "bare") || fak_equal(runtime, "sim") || runs_on_cpu(settings))
        return NULL;
    if (!fak_equal(runtime, "docker") && !fak_equal(runtime, "pyxis"))
        return fak_copy("--runtime is bare, docker, pyxis, sim, cpu or cpu-replicas");
    if (!*image)
        return fak_copy("give --image, or a --master that has it");
    if (*image == '/' && access(image, R_OK) != 0)
        return fak_format("the image %s can't be read; import it first", image);
    for (const char *const *key = FAK_LIST("weights", "router-dir"); *key; key++)
        if (*fak_or(fak_json_text(settings, *key), "/") != '/')
            return fak_format("--%s is mounted in the container, so give its absolute path", *key);
    return NULL;
}
