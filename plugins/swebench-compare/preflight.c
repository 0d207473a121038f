/* Is everything there that hours of tasks will need? */
#include <fakrun/chat.h>

#include "compare.h"

#define SELF_TEST_TIMEOUT_S 600

enum {
    SELF_TEST_TOKENS = 4096 /* a model may reason first */
};

/* The name that another rung pinned, else that of each GPU here. */
static char *gpu_names(const struct preflight *preflight)
{
    FAK_AUTO_JSON cJSON *pins = fak_json_from(preflight->given->pins);
    FAK_EACH (rung, fak_json_get(pins, "rungs"))
        if (fak_json_text(fak_json_get(rung, "pins"), "gpu_name"))
            return fak_copy(fak_json_text(fak_json_get(rung, "pins"), "gpu_name"));
    int exit_code;
    const char *output =
        preflight->capture(FAK_LIST("nvidia-smi", "--query-gpu=name", "--format=csv,noheader"),
                           PROBE_TIMEOUT_S, &exit_code);
    return fak_copy(exit_code == 0 ? output : "");
}

static cJSON *probe_gpus(struct preflight *preflight)
{
    const char *required = preflight->given->text("require_gpu_name"), *shown = NULL;
    if (fak_is_empty(required))
        return fak_json("{required: null}");
    FAK_AUTO char *names = gpu_names(preflight);
    for (char *rest = names, *name; (name = strsep(&rest, "\n"));)
        if (*name && (!shown || fak_has_word(shown, required)))
            shown = name;
    bool ok = shown && fak_has_word(shown, required);
    add_item(preflight, "gpu_name", ok, "run on that hardware, or change require_gpu_name",
             "%s, where %s is required", fak_or(shown, "no GPU"), required);
    return fak_json("{required: %s, found: %s, ok: %i}", required, shown, ok);
}

static cJSON *self_test_body(const struct fak_given *given, const struct fak_arm *arm)
{
    cJSON *body = fak_chat_body(arm->model, fak_chat_prompt("Call the bash tool to run: echo ok"),
                                SELF_TEST_TOKENS, false);
    FAK_AUTO_JSON cJSON *settings = fak_json_from(given->text("model_kwargs"));
    fak_json_merge(body, fak_json_get(settings, "extra_body"));
    fak_json_set(
        body, "tools",
        fak_json("[{type: 'function', function: {name: 'bash', description: 'Run a shell command', "
                 "parameters: {type: 'object', properties: {command: {type: 'string'}}, required: "
                 "['command']}}}]"));
    return body;
}

/* A call that the gateway denied was still parsed, and what it denies is for the tasks to show. */
static cJSON *self_test(struct preflight *preflight, const struct fak_run *host,
                        const struct fak_arm *arm, struct fak_http *http)
{
    FAK_AUTO_JSON cJSON *body = self_test_body(host->given, arm);
    FAK_AUTO_REPLY struct fak_reply reply = fak_chat_ask(http, arm, body, SELF_TEST_TIMEOUT_S);
    fak_met(host, arm, &reply);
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

static cJSON *probe_arm(struct preflight *preflight, const struct fak_run *host,
                        const struct fak_arm *arm, struct fak_http *http)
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
                    arm->endpoint, arm->model, listed, self_test(preflight, host, arm, http));
}

bool preflight_run(struct job *job)
{
    const struct fak_run *host = job->host;
    FAK_AUTO_HTTP struct fak_http *http = fak_http_new(NULL);
    struct preflight preflight = {host->given,    host->capture,  job->python, &job->dataset,
                                  job->selection, fak_json("[]"), true};
    FAK_AUTO char *engine = job->arms[0] ? fak_engine_version(job->arms[0], PROBE_TIMEOUT_S) : NULL;
    cJSON *versions = fak_json("{engine: %s}", engine), *arms = fak_json("[]");
    host->progress(0, 0, "preflight");
    job->run_args = probe_tools(&preflight, versions);
    cJSON *gpu = probe_gpus(&preflight);
    for (size_t i = 0; i < ARM_COUNT && job->arms[i]; i++)
        fak_json_push(arms, probe_arm(&preflight, host, job->arms[i], http));
    if (preflight.ok && !job->arms[0])
        add_item(&preflight, "services", false, "--resume runs it",
                 "what was missing when the run began is there now, but no server was started");
    fak_record(host, PREFLIGHT_FILE,
               fak_json("{items: %p, versions: %p, gpu: %p, arms: %p}", preflight.items, versions,
                        gpu, arms));
    return preflight.ok;
}

void preflight_early(const struct fak_prepare *host, const struct fak_dataset *dataset,
                     const cJSON *selection)
{
    FAK_AUTO_JSON cJSON *services =
        fak_pinned(host->given, FAK_LIST("rungs", host->given->rung, "services"));
    if (!fak_json_first(services) || !FAK_HAS(host, will_be_pending))
        return;
    FAK_AUTO_JSON cJSON *items = fak_json("[]");
    FAK_AUTO_JSON cJSON *versions = fak_json("{}");
    struct preflight preflight = {
        host->given, host->capture, host->given->text("python"), dataset, selection, items, true};
    cJSON_Delete(probe_tools(&preflight, versions));
    FAK_AUTO char *missing = describe_missing(items);
    if (!preflight.ok)
        host->will_be_pending("%s", missing);
}
