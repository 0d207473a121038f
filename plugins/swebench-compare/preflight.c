/* Is everything there that hours of tasks will need? */
#include <fakrun/chat.h>
#include <fakrun/url.h>

#include "compare.h"

#define INSTALL "-m pip install '" AGENT_PACKAGE ">=2.4,<3' '" HARNESS_PACKAGE ">=5,<6'"
#define PROBE_TIMEOUT_S 60
#define SELF_TEST_TIMEOUT_S 600

enum {
    SELF_TEST_TOKENS = 4096 /* a model may reason first */
};

struct preflight {
    const struct job *job;
    cJSON *items;
    bool ok;
};

FAK_PRINTF(5)
static void add_item(struct preflight *preflight, const char *id, bool ok, const char *remedy,
                     const char *format, ...)
{
    FAK_FORMATTED(detail, format);
    preflight->ok &= ok;
    fak_json_push(preflight->items, fak_json("{id: %s, ok: %i, detail: %s, remedy?: %s}", id, ok,
                                             detail, ok ? NULL : remedy));
}

/* The last line that a program printed, or NULL if it failed. Warnings come before it. */
static char *ask(const struct job *job, const char *const *argv)
{
    int exit_code;
    const char *output = job->host->capture(argv, PROBE_TIMEOUT_S, &exit_code);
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
    const struct job *job = preflight->job;
    FAK_AUTO char *remedy = fak_format("run: %s " INSTALL, job->host->given->text("python"));
    FAK_AUTO char *version =
        ask(job, FAK_LIST(job->python, "-c",
                          "import importlib.metadata as m, sys; print(m.version(sys.argv[1]))",
                          package));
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
    const struct job *job = preflight->job;
    const char *engine = job->host->given->text("container_engine");
    if (job->host->given->flag("fixture")) {
        FAK_AUTO char *git = ask(job, FAK_LIST("git", "--version"));
        add_item(preflight, "git", git != NULL, "run: sudo apt-get install git", "%s",
                 fak_or(git, "git is not installed"));
        return NULL;
    }
    FAK_AUTO char *version =
        ask(job, FAK_LIST(engine, "version", "--format", "{{.Server.Version}}"));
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
    const struct job *job = preflight->job;
    const char *config = job->host->given->text("agent_config");
    if (!config || job->host->given->flag("fixture"))
        return NULL;
    FAK_AUTO char *line = ask(job, FAK_LIST(job->python, "-c", script, config));
    FAK_AUTO_JSON cJSON *run_args = fak_json_from(line);
    bool ok = cJSON_IsArray(run_args);
    FAK_EACH (word, run_args)
        ok &= cJSON_IsString(word);
    add_item(preflight, "agent_config", ok,
             "write it as a YAML table, with environment.run_args as a list of texts", "%s",
             ok ? "agent_config is read" : "agent_config or its run_args can't be read");
    return ok ? FAK_TAKE(run_args) : NULL;
}

static void probe_dataset(struct preflight *preflight)
{
    const struct job *job = preflight->job;
    const char *remedy = "set `dataset` to the file from: " HOW_TO_EXPORT;
    FAK_EACH (id, job->rows->child ? job->selection : NULL) {
        const cJSON *row = row_find(job->rows, id->valuestring);
        const char *column = fak_json_get(row, "source")
                                 ? row_lacks(row)
                                 : "row in JSON, and CSV serves only to select";
        if (column) {
            add_item(preflight, "dataset", false, remedy, "%s has no %s", id->valuestring, column);
            return;
        }
    }
    if (job->rows->child)
        add_item(preflight, "dataset", true, NULL, "%zu of %zu tasks",
                 fak_json_size(job->selection), fak_json_size(job->rows));
    else
        add_item(preflight, "dataset", false, remedy, "no dataset is given");
}

/* The name that another rung pinned, else that of each GPU here. */
static char *gpu_names(const struct job *job)
{
    FAK_AUTO_JSON cJSON *pins = fak_json_from(job->host->given->pins);
    FAK_EACH (rung, fak_json_get(pins, "rungs"))
        if (fak_json_text(fak_json_get(rung, "pins"), "gpu_name"))
            return fak_copy(fak_json_text(fak_json_get(rung, "pins"), "gpu_name"));
    int exit_code;
    const char *output =
        job->host->capture(FAK_LIST("nvidia-smi", "--query-gpu=name", "--format=csv,noheader"),
                           PROBE_TIMEOUT_S, &exit_code);
    return fak_copy(exit_code == 0 ? output : "");
}

static cJSON *probe_gpus(struct preflight *preflight)
{
    const char *required = preflight->job->host->given->text("require_gpu_name"), *shown = NULL;
    if (fak_is_empty(required))
        return fak_json("{required: null}");
    FAK_AUTO char *names = gpu_names(preflight->job);
    for (char *rest = names, *name; (name = strsep(&rest, "\n"));)
        if (*name && (!shown || fak_has_word(shown, required)))
            shown = name;
    bool ok = shown && fak_has_word(shown, required);
    add_item(preflight, "gpu_name", ok, "run on that hardware, or change require_gpu_name",
             "%s, where %s is required", fak_or(shown, "no GPU"), required);
    return fak_json("{required: %s, found: %s, ok: %i}", required, shown, ok);
}

static cJSON *self_test_body(const struct job *job, const struct fak_arm *arm)
{
    cJSON *body = fak_chat_body(arm->model, fak_chat_prompt("Call the bash tool to run: echo ok"),
                                SELF_TEST_TOKENS, false);
    FAK_AUTO_JSON cJSON *settings = fak_json_from(job->host->given->text("model_kwargs"));
    fak_json_merge(body, fak_json_get(settings, "extra_body"));
    fak_json_set(
        body, "tools",
        fak_json("[{type: 'function', function: {name: 'bash', description: 'Run a shell command', "
                 "parameters: {type: 'object', properties: {command: {type: 'string'}}, required: "
                 "['command']}}}]"));
    return body;
}

/* A call that the gateway denied was still parsed, and what it denies is for the tasks to show. */
static cJSON *self_test(struct preflight *preflight, const struct fak_arm *arm,
                        struct fak_http *http)
{
    const struct fak_run *host = preflight->job->host;
    FAK_AUTO_JSON cJSON *body = self_test_body(preflight->job, arm);
    FAK_AUTO_REPLY struct fak_reply reply = fak_chat_ask(http, arm, body, SELF_TEST_TIMEOUT_S);
    host->met(arm, reply.model, reply.simulated);
    fak_record(host, "private/self-tests.jsonl",
               fak_json("{arm: %s, reply: %p}", arm->id, fak_reply_transcript(&reply)));
    bool called = reply.calls.count && fak_equal(reply.calls.items[0].name.bytes, "bash"),
         denied = false;
    FAK_EACH (call, fak_json_get(reply.verdicts, "adjudications"))
        denied |= fak_equal(fak_json_text(fak_json_get(call, "verdict"), "kind"), "DENY");
    FAK_AUTO char *id = fak_format("tool_calls:%s", arm->id);
    const char *outcome = called                    ? "a tool call"
                          : denied                  ? "a denied tool call"
                          : reply.outcome == FAK_OK ? "no tool call"
                                                    : fak_outcome_name(reply.outcome);
    add_item(
        preflight, id, called || denied,
        "see private/self-tests.jsonl; vLLM needs --enable-auto-tool-choice and --tool-call-parser",
        "the reply of %s was: %s", arm->id, outcome);
    if (host->given->flag("fixture") && !host->given->flag("trust_model") && !reply.simulated &&
        !arm->simulated) {
        FAK_AUTO char *guard = fak_format("sandbox:%s", arm->id);
        add_item(preflight, guard, false,
                 "use `fakrun sim`, or on a machine that you can spare, set trust_model = true",
                 "%s is no simulator, and the fixture runs a model's commands with your rights",
                 arm->id);
    }
    return fak_json("{ok: %i, outcome: %s, status: %d}", called || denied, outcome, reply.status);
}

static cJSON *probe_arm(struct preflight *preflight, const struct fak_arm *arm,
                        struct fak_http *http)
{
    FAK_AUTO_PAGE struct fak_page page = fak_models_get(arm, PROBE_TIMEOUT_S);
    FAK_AUTO_JSON cJSON *models = fak_models_parse(&page);
    FAK_AUTO char *id = fak_format("endpoint:%s", arm->id);
    bool listed = fak_models_find(models, arm->model) != NULL;
    add_item(preflight, id, page.status && (listed || !models),
             "start it, or correct the arm's url and model", "%s %s %s", arm->id,
             !page.status ? "does not answer for"
             : listed     ? "lists"
             : models     ? "does not list"
                          : "has no model list, and is asked for",
             arm->model);
    return fak_json("{id: %s, endpoint: %s, model: %s, listed: %i, self_test: %p}", arm->id,
                    arm->endpoint, arm->model, listed, self_test(preflight, arm, http));
}

static cJSON *engine_version(const struct fak_arm *arm)
{
    FAK_AUTO char *url = fak_url_beside(arm->url, "/version");
    FAK_AUTO_PAGE struct fak_page page = fak_http_get(url, fak_arm_access(arm), PROBE_TIMEOUT_S);
    FAK_AUTO_JSON cJSON *answer = page.status == 200 ? fak_json_from(page.body.bytes) : NULL;
    return fak_json("%s", fak_json_text(answer, "version"));
}

bool preflight_run(struct job *job)
{
    FAK_AUTO_HTTP struct fak_http *http = fak_http_new(NULL);
    struct preflight preflight = {job, fak_json("[]"), true};
    cJSON *versions = fak_json("{engine: %p}", engine_version(job->arms[0])),
          *arms = fak_json("[]");
    job->host->progress(0, 0, "preflight");
    /* An agent before 2.4 has no wall_time_limit_seconds. */
    fak_json_set(versions, "agent", probe_package(&preflight, "agent", AGENT_PACKAGE, "2.", 4));
    fak_json_set(versions, "harness",
                 probe_package(&preflight, "harness", HARNESS_PACKAGE, "5.", 0));
    fak_json_set(versions, "container_engine", probe_containers(&preflight));
    job->run_args = probe_run_args(&preflight);
    probe_dataset(&preflight);
    cJSON *gpu = probe_gpus(&preflight);
    for (size_t i = 0; i < ARM_COUNT; i++)
        fak_json_push(arms, probe_arm(&preflight, job->arms[i], http));
    fak_record(job->host, PREFLIGHT_FILE,
               fak_json("{items: %p, versions: %p, gpu: %p, arms: %p}", preflight.items, versions,
                        gpu, arms));
    return preflight.ok;
}
