/* What one role's flags and environment get wrong. */
#include <math.h>

#include "plugins/llmd/rules.h"

#define SPECULATION "--speculative-config"
#define BATCH "--max-num-batched-tokens"
#define UTILIZATION "--gpu-memory-utilization"
#define NVSHMEM_OWN_DEPTH 1024
#define VLLM_UTILIZATION 0.92
#define VLLM_FEWEST_SEQUENCES 256 /* of its defaults, which depend on the card */

static int line_at(const struct role *role, const char *flag)
{
    return line_of(flag_word(role->words, flag) ? flag_word(role->words, flag) : role->keys);
}

static void decode_batch(struct linting *linting, const struct role *role)
{
    double tokens = flag_number(role->words, BATCH, NAN), step = role->draft_tokens + 1;
    double sequences =
        flag_number(role->words, "--max-num-seqs", fmin(tokens, VLLM_FEWEST_SEQUENCES));
    if (tokens < sequences * step)
        in_recipe(
            linting, line_at(role, BATCH),
            "%s's batch of %g tokens holds %g sequences at %g tokens a step, not %g: that takes %g",
            role->name, tokens, floor(tokens / step), step, sequences, sequences * step);
}

static void queue_depth(struct linting *linting, const struct role *role)
{
    const char *backend = flag_value(role->words, "--all2all-backend");
    const cJSON *stated = fak_json_get(role->env, "NVSHMEM_QP_DEPTH");
    double depth = number_in(role->env, "NVSHMEM_QP_DEPTH", NVSHMEM_OWN_DEPTH),
           needed = 2 * (flag_number(role->words, BATCH, NAN) + 1);
    if (fak_equal(backend, "deepep_low_latency") && depth < needed)
        in_recipe(linting, stated ? line_of(stated) : line_at(role, BATCH),
                  "%s's NVSHMEM_QP_DEPTH is %g, and its batch needs %g", role->name, depth, needed);
}

static double card_gib(const struct deployment *deployment)
{
    const char *runner = fak_json_words(deployment->entry, "runner");
    return strstr(runner, "h100")   ? 80
           : strstr(runner, "b200") ? 180
           : strstr(runner, "b300") ? 270
                                    : 140;
}

static void memory_heap(struct linting *linting, const struct role *role)
{
    double share = flag_number(role->words, UTILIZATION, VLLM_UTILIZATION),
           card = card_gib(linting->deployment);
    const char *size = fak_or(fak_json_text(role->env, "NVSHMEM_SYMMETRIC_SIZE"), "16G");
    double heap = strtod(size, NULL) / (strpbrk(size, "Gg")   ? 1
                                        : strpbrk(size, "Mm") ? 1024
                                                              : 0x1p30);
    bool uses_nvshmem = fak_is_among(flag_value(role->words, "--all2all-backend"),
                                     "deepep_low_latency,deepep_high_throughput");
    if (uses_nvshmem && role->expert_parallel && role->nodes > role->workers &&
        (1 - share) * card < heap)
        in_recipe(linting, line_at(role, UTILIZATION),
                  "%s's utilization of %g leaves %.1f of %g GiB, and the NVSHMEM heap takes %g",
                  role->name, share, (1 - share) * card, card, heap);
}

static void graph_memory(struct linting *linting, const struct role *role)
{
    if (is_on(role->env, "VLLM_MEMORY_PROFILER_ESTIMATE_CUDAGRAPHS") &&
        flag_number(role->words, UTILIZATION, 0) >= 0.945)
        in_recipe(
            linting, line_at(role, UTILIZATION),
            "%s profiles its CUDA graphs at a utilization near 0.95, which can starve the KV cache",
            role->name);
}

static void model_runner(struct linting *linting, const struct role *role)
{
    const cJSON *runner = fak_json_get(role->env, "VLLM_USE_V2_MODEL_RUNNER");
    if (runner && !fak_equal(runner->valuestring, "1"))
        in_recipe(linting, line_of(runner), "%s's %s is not 1, so vLLM 0.35.0 does not start",
                  role->name, runner->string);
}

static void graph_size(struct linting *linting, const struct role *role)
{
    FAK_AUTO_JSON cJSON *config = fak_json_from(flag_value(role->words, "--compilation-config"));
    const char *flag = flag_word(role->words, "--max-cudagraph-capture-size")
                           ? "--max-cudagraph-capture-size"
                           : "--compilation-config";
    double size = flag_number(role->words, flag,
                              fak_json_number(config, "max_cudagraph_capture_size", NAN)),
           step = role->draft_tokens + 1;
    double all = most_concurrency(linting->deployment) * step, ranks = role->dp_size;
    if (size > flag_number(role->words, "--max-num-seqs", NAN) * step ||
        (all > step && ranks > 2 && size >= all))
        in_recipe(linting, line_at(role, flag),
                  "%s captures graphs of %g tokens, more than one of its %g ranks will see",
                  role->name, size, ranks);
}

static void inline_json(struct linting *linting, const struct role *role)
{
    FAK_EACH (word, role->words) {
        const char *text = word->valuestring,
                   *value = fak_starts_with(text, "--") && strchr(text, '=') ? strchr(text, '=') + 1
                                                                             : text;
        FAK_AUTO_JSON cJSON *parsed = fak_json_from(value);
        if (!parsed && value[strspn(value, "'\"")] == '{')
            in_recipe(linting, line_of(word),
                      "%.60s is no whole JSON value, and extra-args is split at every space",
                      value);
    }
}

static void owned_flag(struct linting *linting, const struct role *role)
{
    for (const char *const *flag =
             FAK_LIST("--port", "--host", "--tensor-parallel-size", "--data-parallel-size",
                      "--data-parallel-size-local", "--data-parallel-start-rank",
                      "--data-parallel-address", "--data-parallel-rpc-port",
                      "--data-parallel-supervisor-port", "--data-parallel-multi-port-external-lb",
                      "--kv-transfer-config", "-tp", "-dp", "--headless");
         *flag; flag++)
        if (flag_word(role->words, *flag))
            in_recipe(linting, line_at(role, *flag),
                      "%s sets %s, which the plan sets for each node", role->name, *flag);
    if (role->per_rank && flag_number(role->words, "--api-server-count", 1) != 1)
        in_recipe(linting, line_at(role, "--api-server-count"),
                  "%s sets --api-server-count, but with a port for each rank it must be 1",
                  role->name);
    const cJSON *host = fak_json_get(role->env, "VLLM_NIXL_SIDE_CHANNEL_HOST");
    if (host)
        in_recipe(linting, line_of(host), "%s sets %s, which differs from node to node", role->name,
                  host->string);
}

/* vLLM takes these too, but the plan and the other rules would see no speculation in them. */
static bool is_unread_speculation(const char *word)
{
    FAK_AUTO_TEXT struct fak_text name = {0};
    fak_text_add(&name, word, strcspn(word, "=."));
    fak_text_replace(&name, "_", "-");
    return fak_is_one_of(name.bytes,
                         FAK_LIST("-sc", "--spec-method", "--spec-model", "--spec-tokens")) ||
           (fak_equal(name.bytes, SPECULATION) && word[name.size] == '.');
}

static void bad_value(struct linting *linting, const struct role *role)
{
    for (const char *const *flag = FAK_LIST(BATCH, "--max-num-seqs", "--block-size", UTILIZATION);
         *flag; flag++) {
        double value = flag_number(role->words, *flag, NAN);
        bool is_share = fak_equal(*flag, UTILIZATION);
        if (flag_word(role->words, *flag) && !(value > 0 && (!is_share || value <= 1)))
            in_recipe(linting, line_at(role, *flag), "%s's %s must be %s", role->name, *flag,
                      is_share ? "a share, such as 0.8" : "a positive number");
    }
    FAK_EACH (word, role->words) {
        if (*word->valuestring == '#')
            in_recipe(linting, line_of(word), "inside extra-args, a comment becomes arguments");
        if (is_unread_speculation(word->valuestring))
            in_recipe(linting, line_of(word),
                      "speculation is read only as " SPECULATION
                      " with one JSON value, not as %.60s",
                      word->valuestring);
    }
    const cJSON *switched = fak_json_get(role->keys, "enable-expert-parallel");
    if (switched && !role->expert_parallel &&
        !fak_has_word("false no off 0", fak_or(switched->valuestring, "?")))
        in_recipe(linting, line_of(switched), "enable-expert-parallel is true or false");
}

static void secret(struct linting *linting, const struct role *role)
{
    FAK_EACH (variable, role->env)
        for (const char *const *end = FAK_LIST("_TOKEN", "_KEY", "_SECRET", "_PASSWORD"); *end;
             end++)
            if (*variable->valuestring && fak_ends_with(variable->string, *end))
                in_recipe(linting, line_of(variable), "%s would be stored with the plan",
                          variable->string);
    for (const char *const *flag = FAK_LIST("--api-key", "--hf-token"); *flag; flag++)
        if (flag_word(role->words, *flag))
            in_recipe(linting, line_at(role, *flag), "%s would be stored with the plan", *flag);
}

static void served_name(struct linting *linting, const struct role *role)
{
    const char *model = linting->deployment->model;
    for (const char *const *flag = FAK_LIST("--served-model-name", "--tokenizer"); *flag; flag++)
        if (*model && flag_word(role->words, *flag) &&
            !fak_equal(flag_value(role->words, *flag), model))
            in_recipe(linting, line_at(role, *flag), "%s's %s is \"%s\", and the model is \"%s\"",
                      role->name, *flag, flag_value(role->words, *flag), model);
}

static void altered_model(struct linting *linting, const struct role *role)
{
    for (const char *const *flag = FAK_LIST("--hf-overrides", "--worker-cls",
                                            "--worker-extension-cls", "--model-class-overrides");
         *flag; flag++)
        if (flag_word(role->words, *flag))
            in_recipe(linting, line_at(role, *flag),
                      "%s's %s changes the model or the engine that is measured", role->name,
                      *flag);
    if (fak_equal(flag_value(role->words, "--load-format"), "dummy"))
        in_recipe(linting, line_at(role, "--load-format"), "%s loads random weights", role->name);
}

static void chat_template(struct linting *linting, const struct role *role)
{
    const struct deployment *deployment = linting->deployment;
    if (role->draft_tokens > 0 && flag_word(role->words, "--skip-tokenizer-init"))
        in_recipe(linting, line_at(role, "--skip-tokenizer-init"),
                  "%s speculates, but has no tokenizer and so no chat template", role->name);
    if (role->draft_tokens > 0 && role == &deployment->roles[DECODE] &&
        fak_equal(fak_json_text(deployment->arm, "scenario"), "fixed-seq-len"))
        in_master(linting, deployment->keys,
                  "this arm speculates in fixed-seq-len, whose random prompts skip the chat "
                  "template unless its client is told otherwise");
}

static void synthetic_acceptance(struct linting *linting, const struct role *role)
{
    static const double glm52_lengths[] = {
        1.84, 2.50, 2.99, 3.33, 3.61, 3.78, 3.91, 4.06}; /* by draft tokens, with thinking on */
    const struct deployment *deployment = linting->deployment;
    const cJSON *config = role->speculation;
    double length = fak_json_number(config, "synthetic_acceptance_length", NAN);
    int64_t drafts = fak_json_integer(config, "num_speculative_tokens", 0);
    if (!config || role != &deployment->roles[DECODE] ||
        fak_equal(fak_json_text(deployment->arm, "scenario"), "fixed-seq-len"))
        return;
    if (!fak_equal(fak_json_text(config, "rejection_sample_method"), "synthetic") || isnan(length))
        in_recipe(linting, line_at(role, SPECULATION),
                  "a replayed trace has filler for text, so the acceptance that it would measure "
                  "means nothing");
    else if (strcasestr(deployment->model, "glm-5.2") && drafts >= 1 &&
             drafts <= (int64_t)FAK_COUNT(glm52_lengths) &&
             fabs(length - glm52_lengths[drafts - 1]) > 0.005)
        in_recipe(linting, line_at(role, SPECULATION),
                  "the acceptance length is %g, and GLM-5.2's for %lld drafts is %g", length,
                  (long long)drafts, glm52_lengths[drafts - 1]);
}

static void context_fit(struct linting *linting, const struct role *role)
{
    double context = flag_number(role->words, "--max-model-len", NAN),
           asked = fak_json_number(linting->deployment->settings, "max-context", 0);
    if (asked > context)
        in_recipe(linting, line_at(role, "--max-model-len"),
                  "%s's context is %.0f tokens, and max_context is %.0f", role->name, context,
                  asked);
    FAK_EACH (arm, linting->deployment->arms) {
        const cJSON *lengths = fak_json_get(arm, "lengths");
        double longest = number_in(lengths, "isl", 0) + number_in(lengths, "osl", 0);
        if (fak_equal(fak_json_words(arm, "recipe"),
                      fak_json_words(linting->deployment->arm, "recipe")) &&
            longest > context)
            in_recipe(linting, line_at(role, "--max-model-len"),
                      "%s's context is %g tokens, and the master entry sends %g", role->name,
                      context, longest);
    }
}

static void auto_context(struct linting *linting, const struct role *role)
{
    if (fak_is_among(flag_value(role->words, "--max-model-len"), "auto,-1"))
        in_recipe(
            linting, line_at(role, "--max-model-len"),
            "%s's context is fitted to the free memory at each start, so a resumed run may take "
            "it for another server",
            role->name);
}

static void divisibility(struct linting *linting, const struct role *role)
{
    const char *reason = indivisible(linting->deployment, role);
    if (reason)
        in_recipe(linting, line_of(role->keys), "%s: %s", role->name, reason);
}

const struct rule engine_rules[] = {
    {"chat-template", true, "measure speculation through the chat endpoint", chat_template},
    {"decode-batch", true, "raise --max-num-batched-tokens, or lower --max-num-seqs", decode_batch},
    {"queue-depth", true, "set it to twice one more than the batched tokens", queue_depth},
    {"inline-json", true, "write it without spaces or quotes around it", inline_json},
    {"owned-flag", true, "remove it, or ports and ranks will clash", owned_flag},
    {"bad-value", true, "correct it", bad_value},
    {"secret", true, "pass it in the service's env, from a secret variable", secret},
    {"served-name", true, "remove the flag, or make the two agree", served_name},
    {"altered-model", true, "remove it, or waive this with the reason", altered_model},
    {"context-fit", true, "raise --max-model-len", context_fit},
    {"divisibility", true, "change tp, the workers or the nodes", divisibility},
    {"synthetic-acceptance", false,
     "set rejection_sample_method to synthetic, and synthetic_acceptance_length as measured",
     synthetic_acceptance},
    {"memory-heap", false, "lower " UTILIZATION "; llm-d's own manifests use 0.80 across nodes",
     memory_heap},
    {"graph-memory", false, "lower " UTILIZATION, graph_memory},
    {"graph-size", false, "size it for one data-parallel rank", graph_size},
    {"model-runner", false, "remove it, or waive this for an older image", model_runner},
    {"auto-context", false, "give a fixed length", auto_context, .is_note = true},
    {0},
};
