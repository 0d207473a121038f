#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "core/archive/archive.h"
#include "core/base/interrupt.h"
#include "core/base/tree.h"
#include "core/command/commands.h"
#include "core/launch/kubernetes/kubernetes.h"
#include "fakrun/file.h"

static const struct fak_usage usage = {
    .command = "fakrun fetch",
    .operand = "JOB",
    .summary = "Copies the run of a Kubernetes Job that has ended from its volume claim.",
    .example = "fakrun fetch fakrun-nightly --namespace serving --out runs/nightly",
    .flags =
        (const struct fak_flag[]){
            {"out", "DIR", "a new or empty folder for the run; by default runs/JOB"},
            {"namespace", "NAME", "the Job's; by default that of the context", .letter = 'n'},
            {"context", "NAME", "of kubectl; by default its current one"},
            SIZE_FLAG,
            {0}},
};

/* `scratch` lies beside `out`, which so appears whole or not at all. */
static int fetch(const cJSON *flags, const char *out, const char *scratch)
{
    FAK_AUTO char *error = NULL;
    FAK_AUTO char *archive = fak_format("%s/run.tar.gz", scratch);
    FAK_AUTO char *unpacked = fak_format("%s/unpacked", scratch);
    FAK_AUTO_FD int fd = log_open(archive, &error);
    if (fd < 0)
        return fak_complain(FAK_EXIT_FAILED, usage.command, "%s", error);
    struct cluster cluster = {fak_json_text(flags, "context"), fak_json_text(flags, "namespace")};
    int exit_code = job_fetch(cluster, fak_json_words(flags, "operand"), fd);
    if (exit_code)
        return exit_code;
    FAK_AUTO char *run =
        archive_unpack(archive, unpacked, fak_json_number(flags, "max-gib", 0) * 0x1p30, &error);
    if (!run)
        return fak_complain(FAK_EXIT_FAILED, usage.command, "the copy %s", error);
    if (rename(run, out) != 0)
        return fak_complain(FAK_EXIT_FAILED, usage.command, "%s: can't write it: %s", out,
                            strerror(errno));
    print_line("The run is in %s; `fakrun verify` checks it", out);
    return FAK_EXIT_OK;
}

int command_fetch(int argc, char **argv)
{
    int exit_code;
    FAK_AUTO_JSON cJSON *flags = fak_flags_read(&usage, argc, argv, &exit_code);
    if (!flags)
        return exit_code;
    FAK_AUTO char *error = NULL;
    FAK_AUTO char *out = fak_json_get(flags, "out")
                             ? fak_copy(fak_json_text(flags, "out"))
                             : fak_format("runs/%s", fak_json_words(flags, "operand"));
    for (size_t size = strlen(out); size > 1 && out[size - 1] == '/';)
        out[--size] = '\0';
    FAK_AUTO_JSON cJSON *names = tree_names(out);
    if (!*out || names->child)
        return fak_complain(FAK_EXIT_USAGE, usage.command,
                            "\"%s\" is no new or empty folder; give --out one that is", out);
    interrupt_watch();
    FAK_AUTO char *pattern = fak_format("%s.part-XXXXXX", out);
    if (!fak_make_parents(pattern, &error) || !mkdtemp(pattern))
        return fak_complain(FAK_EXIT_FAILED, usage.command, "can't write beside %s: %s", out,
                            error ? error : strerror(errno));
    AUTO_SCRATCH char *scratch = FAK_TAKE(pattern);
    return fetch(flags, out, scratch);
}
