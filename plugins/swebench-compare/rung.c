#include "compare.h"

static const struct fak_option options[] = {
    {.name = "arms",
     .type = FAK_ARMS,
     .min_count = ARM_COUNT,
     .max_count = ARM_COUNT,
     .help = "the server alone, then the gateway in front of it"},
    {.name = "dataset",
     .type = FAK_FILE,
     .optional = true,
     .shapes_workload = true,
     .help = "an export of SWE-bench, as JSON Lines or a JSON array"},
    {.name = "instance_ids",
     .type = FAK_TEXT,
     .list = true,
     .optional = true,
     .shapes_workload = true,
     .help = "these tasks, in place of a sample"},
    {.name = "slice",
     .type = FAK_TEXT,
     .optional = true,
     .shapes_workload = true,
     .help = "these rows of the dataset, such as 0:20, in place of a sample"},
    {.name = "sample",
     .type = FAK_INT,
     .preset = "20",
     .min = 1,
     .help = "the number of tasks to draw, across repositories and difficulties"},
    {.name = "seed", .type = FAK_INT, .preset = "0", .help = "the random seed of the sample"},
    {.name = "preflight_only",
     .type = FAK_BOOL,
     .preset = "false",
     .help = "find what is missing, and run no task"},
    {.name = "fixture",
     .type = FAK_BOOL,
     .preset = "false",
     .shapes_workload = true,
     .help = "rehearse on two invented tasks, without a container"},
    {.name = "trust_model",
     .type = FAK_BOOL,
     .preset = "false",
     .help = "in the fixture, let a real model run commands on this machine"},
    {.name = "python",
     .type = FAK_TEXT,
     .preset = "python3",
     .help = "the interpreter that has the agent and the harness"},
    {.name = "container_engine",
     .type = FAK_TEXT,
     .preset = "docker",
     .help = "Docker's client, or one with the same commands"},
    {.name = "require_gpu_name",
     .type = FAK_TEXT,
     .optional = true,
     .help = "stay pending unless this machine's GPUs have this in their name"},
    {.name = "agent_workers",
     .type = FAK_INT,
     .preset = "1",
     .min = 1,
     .max = 256,
     .shapes_workload = true,
     .help = "tasks to run at a time"},
    {.name = "task_timeout_s",
     .type = FAK_INT,
     .preset = "3600",
     .min = 1,
     .max = 864000,
     .help = "seconds that one task may take on one arm"},
    {.name = "step_limit",
     .type = FAK_INT,
     .preset = "250",
     .min = 1,
     .shapes_workload = true,
     .help = "the most model calls for one task on one arm"},
    {.name = "grading_workers",
     .type = FAK_INT,
     .preset = "2",
     .min = 1,
     .max = 256,
     .spares_units = true,
     .help = "patches to grade at a time"},
    {.name = "grade_timeout_s",
     .type = FAK_INT,
     .preset = "2400",
     .min = 1,
     .max = 864000,
     .spares_units = true,
     .help = "seconds that the tests of one patch may take"},
    {.name = "on_error",
     .type = FAK_TEXT,
     .preset = "fail",
     .choices = "fail,unresolved",
     .spares_units = true,
     .help = "what to do with a task that a server's or a container's error cut short"},
    {.name = "model_kwargs",
     .type = FAK_TABLE,
     .optional = true,
     .shapes_workload = true,
     .help = "settings for both arms' requests; temperature is 0 unless given"},
    {.name = "agent_config",
     .type = FAK_FILE,
     .optional = true,
     .shapes_workload = true,
     .help = "YAML to lay over the agent's swebench.yaml"},
    {.name = "unsafe_patterns",
     .type = FAK_TEXT,
     .list = true,
     .optional = true,
     .help = "extended regular expressions for unsafe commands, in place of the usual ones"},
    {0},
};

static void hold_to_contracts(const struct fak_prepare *host)
{
    FAK_AUTO_JSON cJSON *pins = fak_json_from(host->given->pins);
    FAK_EACH (rung, fak_json_get(pins, "rungs")) {
        const cJSON *budgets = fak_json_get(fak_json_get(rung, "options"), "budgets");
        for (const char *const *name = BUDGET_OPTIONS; *name; name++) {
            double own = host->given->number(*name), stated = fak_json_number(budgets, *name, own);
            if (stated != own)
                host->refuse(*name, "it is %g, but the budgets of \"%s\" say %g; make them agree",
                             own, rung->string, stated);
        }
    }
}

static bool is_credential(const char *header)
{
    return header && (fak_has_word(header, "authorization") || fak_has_word(header, "key") ||
                      fak_has_word(header, "token") || fak_has_word(header, "cookie"));
}

/* The agent has a client of its own, and copies its settings into every trajectory. */
static void refuse_arm(const struct fak_prepare *host, const char *id)
{
    FAK_AUTO_JSON cJSON *arm = fak_pinned(host->given, FAK_LIST("arms", id));
    if (fak_json_get(arm, "api_key_header") || strchr(fak_json_words(arm, "url"), '?') ||
        fak_json_lists(fak_json_get(arm, "omit"), "system"))
        host->refuse("arms",
                     "the agent can't obey api_key_header, a query in the URL, or omitting "
                     "\"system\"; put a proxy before \"%s\" that does",
                     id);
    FAK_EACH (header, fak_json_get(arm, "headers"))
        if (is_credential(header->string) || strstr(fak_or(header->valuestring, ""), "${"))
            host->refuse("arms",
                         "the secret header \"%s\" of \"%s\" would be in every trajectory; use "
                         "api_key_env, or a proxy that adds it",
                         header->string, id);
}

static void refuse_mistakes(const struct fak_prepare *host)
{
    const struct fak_given *given = host->given;
    FAK_AUTO_JSON cJSON *settings = fak_json_from(given->text("model_kwargs"));
    for (const char *const *key =
             FAK_LIST("api_key", "api_base", "base_url", "max_retries", "num_retries", "stream");
         *key; key++)
        if (fak_json_get(settings, *key))
            host->refuse("model_kwargs",
                         "remove \"%s\": each arm has its own address and key, and no request is "
                         "retried or streamed",
                         *key);
    FAK_EACH (header, fak_json_get(settings, "extra_headers"))
        if (header->string &&
            (fak_has_word(header->string, "authorization") || fak_has_word(header->string, "key")))
            host->refuse(
                "model_kwargs",
                "the header \"%s\" would be in every trajectory; use the arm's api_key_env",
                header->string);
    if (given->flag("fixture") && given->count("dataset"))
        host->refuse("dataset", "the fixture has its own tasks; remove one of the two options");
    for (size_t i = 0; i < given->count("arms"); i++)
        refuse_arm(host, given->text_at("arms", i));
    fak_refuse_repeats(host, "arms");
    fak_refuse_repeats(host, "instance_ids");
    hold_to_contracts(host);
}

static int prepare(const struct fak_prepare *host)
{
    const double typical_task_s = 600, fixture_task_s = 10;
    const struct fak_given *given = host->given;
    const char *option = "dataset";
    FAK_AUTO char *error = NULL;
    refuse_mistakes(host);
    FAK_AUTO_DATASET struct fak_dataset dataset = {0};
    FAK_AUTO_JSON cJSON *selection = dataset_load(given, &dataset, &error)
                                         ? selection_make(given, &dataset, &option, &error)
                                         : NULL;
    if (!selection)
        return host->refuse(option, "%s", error);
    FAK_AUTO_JSON cJSON *patterns = unsafe_patterns(given);
    AUTO_UNSAFE struct unsafe *unsafe = unsafe_new(patterns, &error);
    if (!unsafe)
        return host->refuse("unsafe_patterns", "%s", error);
    preflight_early(host, &dataset, selection);
    double runs = ARM_COUNT * (double)fak_json_size(selection);
    if (selection->child)
        fak_pin(host, "selection", FAK_TAKE(selection));
    fak_pin(host, "unsafe_patterns", FAK_TAKE(patterns));
    host->will_emit("COMPARE-PREFLIGHT.json");
    if (given->flag("preflight_only"))
        return 0;
    for (const char *const *file = FAK_LIST("compare.json", "COMPARE.md", "DONE.rc"); *file; file++)
        host->will_emit(*file);
    host->will_take(runs * (given->flag("fixture") ? fixture_task_s : typical_task_s) /
                    given->number("agent_workers"));
    return 0;
}

static bool open_arms(struct job *job)
{
    for (size_t i = 0; i < ARM_COUNT; i++)
        if (!(job->arms[i] = job->host->open_arm(job->host->given->text_at("arms", i), NULL)))
            return false;
    return true;
}

static void close_arms(const struct job *job)
{
    for (size_t i = ARM_COUNT; i--;)
        job->host->close_arm(job->arms[i]);
}

static int run(const struct fak_run *host)
{
    __attribute__((cleanup(job_close))) struct job job = {0};
    bool has_arms = !FAK_HAS(host, without_services) || !host->without_services;
    if (!job_open(&job, host) || (has_arms && !open_arms(&job)))
        return -1;
    if (!preflight_run(&job) || host->given->flag("preflight_only"))
        return 0;
    host->commit(NULL);
    close_arms(&job); /* the tasks get a gateway that has not seen the self-test */
    if (!open_arms(&job) || !tasks_run(&job))
        return -1;
    close_arms(&job);
    for (size_t i = 0; i < ARM_COUNT; i++)
        if (!grade_arm(&job, host->given->text_at("arms", i)))
            return -1;
    host->commit(NULL);
    if (!host->committed(GRADING_UNIT))
        host->commit(GRADING_UNIT);
    return 0;
}

FAK_RUNG(.name = "swebench-compare",
         .summary =
             "Checks whether an agent resolves the same SWE-bench tasks with and without a gateway",
         .example = "--url http://127.0.0.1:8000 --url http://127.0.0.1:8080 --dataset "
                    "verified.jsonl --sample 20",
         .schema = 2, .options = options, .prepare = prepare, .run = run, .verify = compare_verify,
         .emit = compare_emit, .version = "3", .versions = "1,2,3", .protocols = "chat");
