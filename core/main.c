#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "core/base/interrupt.h"
#include "core/command/commands.h"
#include "core/launch/launcher.h"
#include "core/process/bundled.h"
#include "core/process/step.h"

static const struct command {
    const char *name, *operand, *summary;
    int (*main)(int argc, char **argv);
} commands[] = {
    {"demo", "", "try the benchmarks on a simulated server, in under a minute", command_demo},
    {"rung", "PLUGIN", "run one benchmark, such as sweep, capacity or tax", command_rung},
    {"run", "MANIFEST", "run the benchmarks of a TOML file; `run` may be left out", command_run},
    {"plan", "MANIFEST", "check that file, and show what it would do", command_plan},
    {"submit", "MANIFEST", "run that file as a Slurm or Kubernetes job", command_submit},
    {"fetch", "JOB", "copy the run of a Kubernetes Job to this machine", command_fetch},
    {"verify", "RUN", "recompute a run's figures from its raw data, offline", command_verify},
    {"pack", "RUN", "write a run as one archive, signed or fit to publish", command_pack},
    {"diff", "A B", "compare runs, and fail on a regression", command_diff},
    {"export", "RUN", "print every metric or request as CSV or JSON", command_export},
    {"claims", "AUTH DOC", "check the numbers that documents quote", command_claims},
    {"plugins", "[NAME]", "list the benchmarks, or the options of one", command_plugins},
    {"new", "NAME", "start a benchmark of your own", command_new},
};

static void print_usage(FILE *stream, const struct catalog *catalog, const cJSON *programs)
{
    fputs("Usage: fakrun COMMAND [OPTION]...\n\n"
          "fakrun benchmarks LLM serving, and keeps the evidence for every number.\n\n",
          stream);
    for (size_t i = 0; i < FAK_COUNT(commands); i++)
        fprintf(stream, "  fakrun %-8s %-9s  %s\n", commands[i].name, commands[i].operand,
                commands[i].summary);
    FAK_EACH (name, programs) {
        FAK_AUTO char *summary = catalog_program_summary(catalog, name->valuestring);
        fprintf(stream, "  fakrun %-18s  %s\n", name->valuestring, summary);
    }
    FAK_AUTO_JSON cJSON *manifests = bundled_manifests();
    FAK_AUTO char *listed = fak_json_join(manifests, " ");
    fprintf(stream, "\nBundled manifests: %s\n", listed);
    fputs("\nEach command takes --help; --version names the release. Exit codes: 0 complete or\n"
          "rehearsed, 1 failed, 2 bad usage or manifest, 3 pending.\n\nExample: fakrun rung sweep "
          "--url http://127.0.0.1:8000\n",
          stream);
}

static int run_program(char *path, char **argv)
{
    signal(SIGPIPE, SIG_DFL);
    argv[0] = path;
    execv(path, argv);
    return fak_complain(FAK_EXIT_FAILED, "fakrun", "can't run %s: %s", path, strerror(errno));
}

static int dispatch(int argc, char **argv)
{
    const char *word = argc > 1 ? argv[1] : "";
    for (size_t i = 0; i < FAK_COUNT(commands); i++)
        if (fak_equal(word, commands[i].name))
            return commands[i].main(argc - 1, argv + 1);
    if (fak_equal(word, "help") && argc > 2 && !fak_equal(argv[2], "help"))
        return dispatch(3, (char *[]){argv[0], argv[2], "--help", NULL});
    if (fak_equal(word, WORKER_ARGUMENT))
        return worker_main();
    for (const struct launcher *const *launcher = launchers; *launcher; launcher++)
        if (fak_equal(word, (*launcher)->agent_argument))
            return (*launcher)->agent();
    if (fak_equal(word, "--version"))
        return puts("fakrun " PACKAGE_VERSION) < 0;

    AUTO_CATALOG struct catalog catalog = catalog_open(NULL);
    FAK_AUTO_JSON cJSON *names = catalog_names(&catalog, PLUGIN_PROGRAM);
    if (!*word || fak_equal(word, "--help") || fak_equal(word, "-h") || fak_equal(word, "help")) {
        print_usage(*word ? stdout : stderr, &catalog, names);
        return *word ? FAK_EXIT_OK : FAK_EXIT_USAGE;
    }
    FAK_AUTO char *program = catalog_find(&catalog, PLUGIN_PROGRAM, word);
    if (program)
        return run_program(program, argv + 1);
    FAK_AUTO char *bundled = bundled_manifest(word);
    if (bundled || !is_plain_name(word) || access(word, F_OK) == 0)
        return command_run(argc, argv);
    for (size_t i = 0; i < FAK_COUNT(commands); i++)
        fak_json_push_unique(names, commands[i].name);
    FAK_AUTO_JSON cJSON *manifests = bundled_manifests();
    FAK_EACH (name, manifests)
        fak_json_push_unique(names, name->valuestring);
    FAK_AUTO char *rung = catalog_find(&catalog, PLUGIN_RUNG, word);
    FAK_AUTO char *advice = rung ? fak_format("run that rung with `fakrun rung %s`", word)
                                 : advice_among(word, names, "");
    return fak_complain(FAK_EXIT_USAGE, "fakrun", "\"%s\" is no command and no manifest; %s", word,
                        advice);
}

int main(int argc, char **argv)
{
    /* Were one of these closed, the next file opened would take its number and its output. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return FAK_EXIT_FAILED;
    signal(SIGPIPE, SIG_IGN); /* a reader that leaves must not cost the run */
    signal(SIGCHLD, SIG_DFL);
    int exit_code = fak_end_output("fakrun", dispatch(argc, argv));
    interrupt_pass_on();
    return exit_code;
}
