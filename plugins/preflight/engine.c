/* Whether an engine is installed, its version, and the CUDA that it was built for. */
#include <regex.h>

#include "plugins/preflight/preflight.h"

/* vLLM takes 25 s to answer on a quiet machine, and minutes from a network file system. */
#define ENGINE_TIMEOUT_S 600.0
#define VERSION_TAG "fakrun-version="
#define IMPORT_CLEANLY "import importlib, sys; sys.path[:] = filter(None, sys.path)\n"

char *first_match(const char *text, const char *expression)
{
    regex_t pattern;
    regmatch_t groups[2];
    if (regcomp(&pattern, expression, REG_EXTENDED | REG_NEWLINE) != 0)
        return NULL;
    bool found = regexec(&pattern, text, FAK_COUNT(groups), groups, 0) == 0 &&
                 groups[1].rm_eo > groups[1].rm_so;
    regfree(&pattern);
    return found
               ? fak_copy_bytes(text + groups[1].rm_so, (size_t)(groups[1].rm_eo - groups[1].rm_so))
               : NULL;
}

/* The `env` of the services that wait for this rung, but for values that are filled in later. */
static cJSON *engine_environment(const struct fak_given *given)
{
    FAK_AUTO_JSON cJSON *services = fak_pinned(given, FAK_LIST("services"));
    cJSON *environment = fak_json("{}");
    FAK_EACH (service, services) {
        if (!fak_json_lists(fak_json_get(service, "needs"), given->rung))
            continue;
        FAK_EACH (variable, fak_json_get(service, "env")) {
            FAK_AUTO char *value = fak_json_spell(variable);
            FAK_AUTO char *later = first_match(value, "(\\$\\{|@[A-Z_]+@)");
            if (!later)
                fak_json_set(environment, variable->string, fak_json("%s", value));
        }
    }
    return environment;
}

char *engine_variable(const struct fak_given *given, const char *name)
{
    FAK_AUTO_JSON cJSON *own = engine_environment(given);
    const char *value = fak_json_get(own, name) ? fak_json_text(own, name) : getenv(name);
    return fak_is_empty(value) ? NULL : fak_copy(value);
}

const char *capture_as_engine(const struct fak_run *host, const char *const *argv, double timeout_s,
                              int *exit_code)
{
    enum {
        NOT_FOUND = 127
    };
    FAK_AUTO_JSON cJSON *environment = engine_environment(host->given);
    if (!environment->child)
        return host->capture(argv, timeout_s, exit_code);
    FAK_AUTO_JSON cJSON *command = fak_json("['env', '--']");
    FAK_EACH (variable, environment)
        fak_json_push_format(command, "%s=%s", variable->string, variable->valuestring);
    while (*argv)
        fak_json_push_format(command, "%s", *argv++);
    FAK_AUTO const char **words = fak_json_argv(command);
    const char *output = host->capture(words, timeout_s, exit_code);
    *exit_code = *exit_code == NOT_FOUND ? FAK_NOT_STARTED : *exit_code;
    return output;
}

/* Warnings and log lines come mixed with the answer, so only these forms of line are taken. */
static char *version_in(const char *output)
{
    static const char *const forms[] = {
        "^(v?[0-9]+\\.[0-9][^[:space:]]*)[[:space:]]*$",
        "^version: ([^\r\n]+)",
        "^([[:alnum:]_.-]+,? (version:? )?v?[0-9]+\\.[0-9][^[:space:]]*)( \\(.*\\))?[[:space:]]*$",
    };
    char *version = NULL;
    for (size_t i = 0; i < FAK_COUNT(forms) && !version; i++)
        version = first_match(output, forms[i]);
    return version;
}

/* As the engine's PyTorch has it. A program's Python is the one beside it. */
static char *cuda_of_build(const struct fak_run *host, const char *program)
{
    static const char script[] =
        IMPORT_CLEANLY "import torch; print('" VERSION_TAG "' + (torch.version.cuda or ''))";
    static const char beside[] =
        "python=$(dirname \"$(realpath \"$(command -v \"$0\")\")\")/python3; "
        "test -x \"$python\" || python=python3; exec \"$python\" -c \"$1\"";
    int exit_code;
    const char *output = capture_as_engine(host,
                                           program ? FAK_LIST("sh", "-c", beside, program, script)
                                                   : FAK_LIST("python3", "-c", script),
                                           ENGINE_TIMEOUT_S, &exit_code);
    return first_match(output, VERSION_TAG "([0-9]+\\.[0-9]+)");
}

cJSON *probe_engine(const struct fak_run *host, const char *engine, bool on_gpu)
{
    static const char import[] =
        IMPORT_CLEANLY "module = importlib.import_module(sys.argv[1])\n"
                       "print('" VERSION_TAG "' + str(getattr(module, '__version__', '')))";
    int exit_code = FAK_NOT_STARTED;
    const char *output = "", *program = NULL;
    if (!strpbrk(engine, "/-"))
        output = capture_as_engine(host, FAK_LIST("python3", "-c", import, engine),
                                   ENGINE_TIMEOUT_S, &exit_code);
    if (exit_code != 0 || !strstr(output, VERSION_TAG)) {
        program = fak_equal(engine, "llama.cpp") ? "llama-server" : engine;
        output =
            capture_as_engine(host, FAK_LIST(program, "--version"), ENGINE_TIMEOUT_S, &exit_code);
    }
    if (exit_code != 0)
        return fak_json(
            "{present: false, version: null, detail: %s}",
            exit_code == FAK_NOT_STARTED ? "python3 can't import it, and it is no program"
            : exit_code == FAK_TIMED_OUT ? "its program did not answer --version in time"
                                         : "its program fails on --version");
    FAK_AUTO char *version =
        program ? version_in(output) : first_match(output, VERSION_TAG "([^\r\n]*)");
    FAK_AUTO char *cuda = on_gpu && !strstr(engine, "llama") ? cuda_of_build(host, program) : NULL;
    return fak_json("{present: true, version: %s, detail: %s, cuda?: %s}", version,
                    program ? "its program runs" : "python3 imports it", cuda);
}
