/* mini-swe-agent's command line, for one task on one arm. */
#include <unistd.h>

#include <fakrun/file.h>
#include <fakrun/random.h>

#include "compare.h"

#define CONFIG_MAX_BYTES ((size_t)1 << 20)
#define HOME_FOLDER "%s/%s/%s" /* the scratch folder, the task and the arm */

static void add_setting(cJSON *argv, const char *section, cJSON *value)
{
    FAK_AUTO char *text = fak_json_compact(value);
    fak_json_push_format(argv, "-c");
    fak_json_push_format(argv, "%s=%s", section, text);
    cJSON_Delete(value);
}

/* One agent works on one task, so that is its session. */
static void add_headers(cJSON *kwargs, const struct fak_arm *arm)
{
    FAK_AUTO_JSON cJSON *headers = fak_json("{}");
    char session[33];
    fak_random_hex(&(struct fak_random){fak_random_seed()}, session, sizeof session - 1);
    fak_json_merge(headers, fak_json_get(kwargs, "extra_headers"));
    for (const char *const *line = FAK_ARM_KEY(arm, headers); line && *line; line++) {
        FAK_AUTO char *name = fak_copy_bytes(*line, strcspn(*line, ":;"));
        const char *value = *line + strlen(name) + 1;
        fak_json_set(headers, name, fak_json("%s", value + strspn(value, " ")));
    }
    for (const char *const *name = FAK_ARM_KEY(arm, session_headers); name && *name; name++)
        if (strcasecmp(*name, FAK_SESSION_TOKEN_HEADER) != 0)
            fak_json_set(headers, *name, fak_json("%s", session));
    if (headers->child)
        fak_json_set(kwargs, "extra_headers", FAK_TAKE(headers));
}

/* The key goes by the environment, since the agent copies its settings into every trajectory. The
 * agent and its HTTP client each retry unless told not to. */
static cJSON *model_settings(const struct fak_given *given, const struct fak_arm *arm)
{
    cJSON *kwargs = fak_json("{temperature: 0, timeout: %g}", given->number("task_timeout_s"));
    fak_option_overlay(given, "model_kwargs", kwargs);
    FAK_AUTO_JSON cJSON *fixed =
        fak_json("{api_base: %s, api_key: null, max_retries: 0, num_retries: 0}", arm->url);
    fak_json_merge(kwargs, fixed);
    fak_arm_adapt(arm, kwargs);
    add_headers(kwargs, arm);
    return fak_json("{model_kwargs: %p}", kwargs);
}

static cJSON *environment_of(const struct fak_arm *arm, const char *home)
{
    cJSON *env =
        fak_json("['MSWEA_COST_TRACKING=ignore_errors', 'MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT=1', "
                 "'MSWEA_GLOBAL_COST_LIMIT=0', 'MSWEA_GLOBAL_CALL_LIMIT=0', "
                 "'LITELLM_LOCAL_MODEL_COST_MAP=True', 'LITELLM_MODE=PRODUCTION']");
    fak_json_push_format(env, "MSWEA_GLOBAL_CONFIG_DIR=%s", home);
    fak_json_push_format(env, "MSWEA_CONFIG_DIR=%s", home);
    fak_json_push_format(env, "OPENAI_API_KEY=%s", fak_or(arm->api_key, "none"));
    if (arm->ca_file)
        fak_json_push_format(env, "SSL_CERT_FILE=%s", arm->ca_file);
    if (arm->proxy) {
        fak_json_push_format(env, "http_proxy=%s", arm->proxy);
        fak_json_push_format(env, "https_proxy=%s", arm->proxy);
    }
    return env;
}

/* The agent sees no more of a row than it needs: not the reference patch, and not the tests. */
static bool write_inputs(const struct job *job, const char *id, const char *home)
{
    FAK_AUTO char *statement = task_text(job, id, "problem_statement");
    FAK_AUTO char *image = task_text(job, id, "image");
    FAK_AUTO_JSON cJSON *task =
        fak_json("{instance_id: %s, problem_statement: %s, image_name: %s}", id, statement, image);
    FAK_AUTO char *line = fak_json_compact(task);
    FAK_AUTO char *rows = fak_format("%s/task/test.jsonl", home);
    if (!job_write(job, rows, line))
        return false;
    const char *config = job->host->given->text("agent_config");
    FAK_AUTO char *error = NULL;
    FAK_AUTO_TEXT struct fak_text yaml = {0};
    if (config && !fak_file_read_text(config, CONFIG_MAX_BYTES, &yaml, &error))
        return job_fail(job, "%s", error);
    FAK_AUTO char *copy = fak_format("%s/extra.yaml", home);
    return !config || job_write(job, copy, fak_text_string(&yaml));
}

static void add_place(cJSON *argv, const struct job *job, const char *id, const char *home)
{
    const struct fak_given *given = job->host->given;
    if (given->flag("fixture")) {
        FAK_AUTO char *repository = fak_format("%s/repository", home);
        FAK_AUTO char *inside = fak_format("%s/.", repository);
        FAK_AUTO char *setup = task_text(job, id, "setup_script");
        fak_make_parents(inside, NULL);
        add_setting(
            argv, "environment",
            fak_json(
                "{environment_class: 'local', cwd: %s, env: {BASH_ENV: '', OPENAI_API_KEY: ''}}",
                repository));
        add_setting(argv, "run", fak_json("{env_startup_command: %s}", setup));
        return;
    }
    /* The container ends by itself, should this process be killed. */
    FAK_AUTO char *lifetime =
        fak_format("%lld", 3 * (long long)given->integer("task_timeout_s") + 600);
    /* The agent replaces a list where it merges settings, so this one repeats the user's. */
    cJSON *run_args = job->run_args ? fak_json_clone(job->run_args) : fak_json("[]");
    fak_json_push_format(run_args, "--rm");
    fak_json_push_format(run_args, "--cidfile=%s/container", home);
    add_setting(argv, "environment",
                fak_json("{environment_class: 'docker', executable: %s, container_timeout: %s, "
                         "run_args: %p}",
                         given->text("container_engine"), lifetime, run_args));
}

int agent_start(const struct job *job, const char *id, const struct fak_arm *arm)
{
    const struct fak_given *given = job->host->given;
    FAK_AUTO char *home = fak_format(HOME_FOLDER, job->scratch, id, arm->id);
    if (!write_inputs(job, id, home))
        return FAK_NOT_STARTED;
    FAK_AUTO char *subset = fak_format("%s/task", home);
    FAK_AUTO char *model = fak_format("openai/%s", arm->model);
    FAK_AUTO char *output = fak_format("%s/" TASK_FOLDER "/%s", job->folder, id, arm->id);
    FAK_AUTO char *log = fak_format(TASK_FOLDER "/%s/agent.log", id, arm->id);
    FAK_AUTO_JSON cJSON *argv = fak_json(
        "[%s, '-m', 'minisweagent.run.benchmarks.swebench', '--subset', %s, '--split', 'test', "
        "'-o', %s, '-m', %s, '-c', 'swebench.yaml']",
        job->python, subset, output, model);
    if (given->count("agent_config")) {
        fak_json_push_format(argv, "-c");
        fak_json_push_format(argv, "extra.yaml");
    }
    add_setting(argv, "agent",
                fak_json("{step_limit: %g, wall_time_limit_seconds: %g, cost_limit: 0}",
                         given->number("step_limit"), given->number("task_timeout_s")));
    add_setting(argv, "model", model_settings(given, arm));
    add_place(argv, job, id, home);
    FAK_AUTO_JSON cJSON *env = environment_of(arm, home);
    int process = job_spawn(job, argv, env, home, log);
    if (process == FAK_NOT_STARTED)
        given->fail("can't start %s", job->python);
    return process;
}

/* The agent stops its container from the background, which its own end cuts short. */
void agent_clean_up(const struct job *job, const char *id, const struct fak_arm *arm)
{
    FAK_AUTO char *path = fak_format(HOME_FOLDER "/container", job->scratch, id, arm->id);
    FAK_AUTO_TEXT struct fak_text container = {0};
    if (fak_file_read(path, CONFIG_MAX_BYTES, &container, NULL) && container.size) {
        FAK_AUTO_JSON cJSON *names = fak_json("[%s]", container.bytes);
        containers_remove(job, names);
    }
    unlink(path);
}
