#include <math.h>

#include "plugins/llmd/llmd.h"

#define BALANCINGS "per-rank,hybrid"

enum {
    MOST_COUNT = 512, /* of nodes, workers, or GPUs in a node */
    MOST_WORDS = 4096,
};

static bool is_flag(const char *word, const char *flag)
{
    for (; *flag; word++, flag++)
        if (*word != *flag && !(*flag == '-' && *word == '_'))
            return false;
    return !*word || *word == '=';
}

const cJSON *flag_word(const cJSON *words, const char *flag)
{
    const cJSON *last = NULL;
    FAK_EACH (word, words)
        last = is_flag(word->valuestring, flag) ? word : last;
    return last;
}

const char *flag_value(const cJSON *words, const char *flag)
{
    const cJSON *word = flag_word(words, flag);
    if (!word)
        return NULL;
    if (strchr(word->valuestring, '='))
        return strchr(word->valuestring, '=') + 1;
    return word->next && !fak_starts_with(word->next->valuestring, "--") ? word->next->valuestring
                                                                         : "";
}

double flag_number(const cJSON *words, const char *flag, double fallback)
{
    FAK_AUTO char *text = fak_copy(fak_or(flag_value(words, flag), ""));
    char *suffix = text + strcspn(text, "kKmM");
    double number, base = *suffix == 'K' || *suffix == 'M' ? 1024 : 1000, unit = 1; /* as vLLM's */
    if (*suffix && !suffix[1]) {
        unit = strchr("kK", *suffix) ? base : base * base;
        *suffix = '\0';
    }
    return fak_parse_number(text, &number) ? number * unit : fallback;
}

/* At white space alone, as the recipes' own launcher does. Each word is then found in the file,
 * since folding has lost its line. */
static cJSON *split_words(const struct source *recipe, const cJSON *arguments)
{
    cJSON *words = fak_json("[]");
    FAK_AUTO char *text = fak_copy(cJSON_GetStringValue(arguments));
    const char *at = recipe->text.bytes;
    int line = 1, count = 0;
    for (; line < line_of(arguments) && strchr(at, '\n'); line++)
        at = strchr(at, '\n') + 1;
    for (char *rest = text, *word; count <= MOST_WORDS && (word = strsep(&rest, " \t\r\n"));) {
        if (!*word)
            continue;
        for (const char *found = strstr(at, word); found && at < found + strlen(word); at++)
            line += *at == '\n';
        cJSON *item = fak_json("%s", word);
        item->valueint = line;
        fak_json_push(words, item);
        count++;
    }
    return words;
}

static bool read_role(const struct source *recipe, struct role *role, char **error)
{
    const cJSON *keys = role->keys = fak_json_get(recipe->root, role->name);
    const cJSON *arguments = fak_json_get(keys, "extra-args");
    role->env = fak_json_get(keys, "env");
    role->words = split_words(recipe, arguments);
    if (!cJSON_IsObject(keys))
        return fak_fail(error,
                        "%s:%d: a recipe has the tables \"prefill\" and \"decode\"; add \"%s\"",
                        recipe->path, line_of(keys), role->name);
    if ((arguments && !arguments->valuestring) || fak_json_size(role->words) > MOST_WORDS)
        return fak_fail(error, "%s:%d: write extra-args as one text of up to 4,096 words",
                        recipe->path, line_of(arguments));
    FAK_EACH (variable, role->env)
        if (!variable->valuestring || fak_is_empty(variable->string) ||
            strchr(variable->string, '='))
            return fak_fail(error, "%s:%d: write each of env as NAME: \"value\"", recipe->path,
                            line_of(variable));
    role->expert_parallel =
        !fak_json_get(keys, "enable-expert-parallel") || is_on(keys, "enable-expert-parallel");
    const cJSON *balancing = fak_json_get(keys, "load-balancing");
    if (balancing && !fak_is_among(balancing->valuestring, BALANCINGS))
        return fak_fail(error, "%s:%d: load-balancing is per-rank or hybrid", recipe->path,
                        line_of(balancing));
    const char *config = flag_value(role->words, "--speculative-config");
    role->speculation = fak_json_from(config);
    role->draft_tokens =
        config ? fak_json_number(role->speculation, "num_speculative_tokens", 1) : 0;
    return true;
}

/* The item that was asked for, or the arm that names this recipe, or else the first that speculates
 * as it does. */
static const cJSON *arm_for(const struct deployment *deployment)
{
    if (fak_json_get(deployment->settings, "item"))
        return fak_json_at(deployment->arms,
                           (size_t)fak_json_integer(deployment->settings, "item", 0) - 1);
    FAK_EACH (arm, deployment->arms)
        if (fak_equal(fak_json_text(arm, "recipe"), basename(deployment->recipe.path)))
            return arm;
    FAK_EACH (arm, deployment->arms)
        if (fak_json_true(arm, "speculates") == (deployment->roles[DECODE].draft_tokens != 0))
            return arm;
    return fak_json_first(deployment->arms);
}

static bool set_count(int *count, double value, const char *role, const char *what, char **error)
{
    if (!(value >= 1 && value <= MOST_COUNT && value == floor(value)))
        return fak_fail(error, "%s's %s must be a whole number from 1 to %d", role, what,
                        MOST_COUNT);
    *count = (int)value;
    return true;
}

/* A flag wins over the master entry. */
static bool read_topology(struct deployment *deployment, char **error)
{
    struct role *roles = deployment->roles;
    const char *balancing = fak_json_words(deployment->settings, "load-balancing");
    if (*balancing && !fak_is_among(balancing, BALANCINGS))
        return fak_fail(error, "--load-balancing is per-rank or hybrid");
    for (struct role *role = roles; role < roles + ROLES; role++) {
        FAK_AUTO char *flag = fak_format("%s-nodes", role->name);
        role->stated = fak_json_get(deployment->keys, role->name);
        double nodes =
            setting_in(role->stated, role == roles ? "PREFILL_NODES" : "DECODE_NODES", 1);
        if (!set_count(&role->nodes, fak_json_number(deployment->settings, flag, nodes), role->name,
                       "nodes", error) ||
            !set_count(&role->workers, number_in(role->stated, "num-worker", 1), role->name,
                       "num-worker", error) ||
            !set_count(&role->tp, number_in(role->keys, "tp", 1), role->name, "tp", error))
            return false;
    }
    double gpus = fak_json_number(deployment->settings, "gpus-per-node",
                                  setting_in(roles[PREFILL].stated, "GPUS_PER_NODE", 8));
    if (!set_count(&deployment->gpus_per_node, gpus, "a node", "GPUs", error))
        return false;
    for (struct role *role = roles; role < roles + ROLES; role++) {
        role->span = role->nodes / role->workers;
        role->dp_size =
            role->expert_parallel ? role->span * deployment->gpus_per_node / role->tp : 1;
        role->per_rank =
            role->expert_parallel &&
            fak_equal(fak_or(balancing, fak_json_words(role->keys, "load-balancing")), "per-rank");
        deployment->nodes += role->nodes;
    }
    deployment->gpus = deployment->nodes * deployment->gpus_per_node;
    return true;
}

bool deployment_load(struct deployment *deployment, const char *recipe, const cJSON *settings,
                     char **error)
{
    const char *master = fak_json_text(settings, "master");
    *deployment = (struct deployment){
        settings, .roles = {{"prefill", "kv_producer"}, {"decode", "kv_consumer"}}};
    if (!source_read(&deployment->recipe, recipe, error) ||
        !read_role(&deployment->recipe, &deployment->roles[PREFILL], error) ||
        !read_role(&deployment->recipe, &deployment->roles[DECODE], error) ||
        (master && !master_load(deployment, master, fak_json_text(settings, "entry"), error)))
        return false;
    deployment->arm = arm_for(deployment);
    deployment->keys = fak_json_get(deployment->arm, "keys");
    if (!deployment->arm && fak_json_get(settings, "item"))
        return fak_fail(error, "--item counts the master entry's %zu arms from 1",
                        fak_json_size(deployment->arms));
    deployment->model =
        fak_or(fak_json_text(settings, "model"), fak_json_words(deployment->entry, "model"));
    deployment->image = fak_or(fak_json_text(settings, "image"),
                               fak_or(fak_json_text(deployment->entry, "image"),
                                      fak_json_words(deployment->recipe.root, "image")));
    return read_topology(deployment, error);
}

int local_ranks(const struct deployment *deployment, const struct role *role)
{
    return role->expert_parallel ? deployment->gpus_per_node / role->tp : 1;
}

bool runs_on_cpu(const cJSON *settings)
{
    return fak_is_among(fak_json_text(settings, "runtime"), "cpu,cpu-replicas");
}

void deployment_free(struct deployment *deployment)
{
    source_free(&deployment->recipe);
    source_free(&deployment->master);
    cJSON_Delete(deployment->arms);
    for (size_t i = 0; i < ROLES; i++) {
        cJSON_Delete(deployment->roles[i].words);
        cJSON_Delete(deployment->roles[i].speculation);
    }
}
