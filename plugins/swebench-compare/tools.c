/* What the comparison needs besides its arms: the agent, the harness, containers and the dataset.
 */
#include "compare.h"

#define INSTALL "-m pip install '" AGENT_PACKAGE ">=2.4,<3' '" HARNESS_PACKAGE ">=5,<6'"

void add_item(struct preflight *preflight, const char *id, bool ok, const char *remedy,
              const char *format, ...)
{
    FAK_FORMATTED(detail, format);
    preflight->ok &= ok;
    fak_json_push(preflight->items, fak_json("{id: %s, ok: %i, detail: %s, remedy?: %s}", id, ok,
                                             detail, ok ? NULL : remedy));
}

/* The last line that a program printed, or NULL if it failed. Warnings come before it. */
static char *ask(const struct preflight *preflight, const char *const *argv)
{
    int exit_code;
    const char *output = preflight->capture(argv, PROBE_TIMEOUT_S, &exit_code);
    size_t end = exit_code == 0 ? strlen(output) : 0;
    while (end && strchr(" \r\n", output[end - 1]))
        end--;
    size_t start = end;
    while (start && output[start - 1] != '\n')
        start--;
    return end ? fak_copy_bytes(output + start, end - start) : NULL;
}

static cJSON *probe_package(struct preflight *preflight, const char *id, const char *package,
                            const char *major, long least_minor)
{
    FAK_AUTO char *remedy = fak_format("run: %s " INSTALL, preflight->given->text("python"));
    FAK_AUTO char *version = ask(
        preflight,
        FAK_LIST(preflight->python, "-c",
                 "import importlib.metadata as m, sys; print(m.version(sys.argv[1]))", package));
    bool same_major = fak_starts_with(version, major),
         fits = same_major && strtol(version + strlen(major), NULL, 10) >= least_minor;
    add_item(preflight, id, fits, remedy, "%s %s%s", package, fak_or(version, "is not installed"),
             !version || fits ? ""
             : same_major     ? " is too old"
                              : " is another major version");
    return fak_json("%s", version);
}

static cJSON *probe_containers(struct preflight *preflight)
{
    const char *engine = preflight->given->text("container_engine");
    if (preflight->given->flag("fixture")) {
        FAK_AUTO char *git = ask(preflight, FAK_LIST("git", "--version"));
        add_item(preflight, "git", git != NULL, "run: sudo apt-get install git", "%s",
                 fak_or(git, "git is not installed"));
        return NULL;
    }
    FAK_AUTO char *version =
        ask(preflight, FAK_LIST(engine, "version", "--format", "{{.Server.Version}}"));
    add_item(preflight, "container_engine", version != NULL,
             "run: sudo apt-get install docker.io && sudo usermod -aG docker $USER; or rehearse "
             "with fixture = true",
             "%s %s", engine, fak_or(version, "reaches no engine"));
    return fak_json("%s", version);
}

/* By the agent's own YAML parser. NULL if there are none to read. */
static cJSON *probe_run_args(struct preflight *preflight)
{
    static const char script[] =
        "import json, sys, yaml; config = yaml.safe_load(open(sys.argv[1], 'rb')) or {}; "
        "print(json.dumps((config.get('environment') or {}).get('run_args') or []))";
    const char *config = preflight->given->text("agent_config");
    if (!config || preflight->given->flag("fixture"))
        return NULL;
    FAK_AUTO char *line = ask(preflight, FAK_LIST(preflight->python, "-c", script, config));
    FAK_AUTO_JSON cJSON *run_args = fak_json_from(line);
    bool ok = cJSON_IsArray(run_args);
    FAK_EACH (word, run_args)
        ok &= cJSON_IsString(word);
    add_item(preflight, "agent_config", ok,
             "write it as a YAML table, with environment.run_args as a list of texts", "%s",
             ok ? "agent_config is read" : "agent_config or its run_args can't be read");
    return ok ? FAK_TAKE(run_args) : NULL;
}

/* The harness talks to the engine's socket and not through its client, so one may work without the
 * other. Loading the harness also shows that what it imports is there. */
static void probe_harness_engine(struct preflight *preflight)
{
    static const char script[] =
        "import importlib, importlib.metadata as m, sys; importlib.import_module(sys.argv[2]); "
        "import docker; docker.from_env().containers.list(limit=1); print(m.version(sys.argv[1]))";
    FAK_AUTO char *answer =
        ask(preflight, FAK_LIST(preflight->python, "-c", script, HARNESS_PACKAGE, HARNESS_MODULE));
    add_item(
        preflight, "harness_engine", answer != NULL,
        "set DOCKER_HOST to the engine's socket; for podman, `podman system service` opens one",
        "the harness %s", answer ? "reaches the engine" : "does not load, or reaches no engine");
}

/* What the agent or the harness needs and the row lacks, or NULL. */
static const char *row_lacks(const struct fak_row *row)
{
    static const char *const needed[] = {"problem_statement", "repo",         "version",
                                         "FAIL_TO_PASS",      "PASS_TO_PASS", "image",
                                         "eval_script",       "log_parser",   "eval_type"};
    if (!row || !row->source.at)
        return "row in JSON, and CSV or a map serves only to select";
    for (size_t i = 0; i < FAK_COUNT(needed); i++)
        if (!fak_span_get(row->source, needed[i]).at)
            return needed[i];
    return NULL;
}

static void probe_dataset(struct preflight *preflight)
{
    const char *remedy = "set `dataset` to the file from: " HOW_TO_EXPORT;
    FAK_EACH (id, preflight->dataset->count ? preflight->selection : NULL) {
        const char *column = row_lacks(fak_dataset_find(preflight->dataset, id->valuestring));
        if (column) {
            add_item(preflight, "dataset", false, remedy, "%s has no %s", id->valuestring, column);
            return;
        }
    }
    if (preflight->dataset->count)
        add_item(preflight, "dataset", true, NULL, "%zu of %zu tasks",
                 fak_json_size(preflight->selection), preflight->dataset->count);
    else
        add_item(preflight, "dataset", false, remedy, "no dataset is given");
}

cJSON *probe_tools(struct preflight *preflight, cJSON *versions)
{
    /* An agent before 2.4 has no wall_time_limit_seconds. */
    fak_json_set(versions, "agent", probe_package(preflight, "agent", AGENT_PACKAGE, "2.", 4));
    fak_json_set(versions, "harness",
                 probe_package(preflight, "harness", HARNESS_PACKAGE, "5.", 0));
    fak_json_set(versions, "container_engine", probe_containers(preflight));
    if (preflight->ok && !preflight->given->flag("fixture"))
        probe_harness_engine(preflight);
    cJSON *run_args = probe_run_args(preflight);
    probe_dataset(preflight);
    return run_args;
}

char *describe_missing(const cJSON *items)
{
    struct fak_text missing = {0};
    const char *last_remedy = NULL;
    FAK_EACH (item, items) {
        const char *remedy = fak_json_words(item, "remedy");
        if (fak_json_true(item, "ok"))
            continue;
        fak_text_item(&missing, "; ", "%s", fak_json_words(item, "detail"));
        if (!fak_equal(remedy, last_remedy))
            fak_text_printf(&missing, " (%s)", remedy);
        last_remedy = remedy;
    }
    return fak_text_take(&missing);
}
