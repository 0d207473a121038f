#include <math.h>

#include "plugins/llmd/llmd.h"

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

cJSON *flag_json(const cJSON *words, const char *flag)
{
    return fak_json_from(flag_value(words, flag));
}

double draft_tokens(const struct role *role)
{
    FAK_AUTO_JSON cJSON *config = flag_json(role->words, "--speculative-config");
    return flag_word(role->words, "--speculative-config")
               ? fak_json_number(config, "num_speculative_tokens", 1)
               : 0;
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

static bool read_role(struct deployment *deployment, struct role *role, char **error)
{
    const struct source *recipe = &deployment->recipe;
    const cJSON *keys = role->keys = fak_json_get(recipe->root, role->name);
    const cJSON *arguments = fak_json_get(keys, "extra-args"), *env = fak_json_get(keys, "env");
    role->words = split_words(recipe, arguments);
    if (!cJSON_IsObject(keys))
        return fak_fail(error,
                        "%s:%d: a recipe has the tables \"prefill\" and \"decode\"; add \"%s\"",
                        recipe->path, line_of(keys), role->name);
    if ((arguments && !arguments->valuestring) || fak_json_size(role->words) > MOST_WORDS)
        return fak_fail(error, "%s:%d: write extra-args as one text of up to 4,096 words",
                        recipe->path, line_of(arguments));
    FAK_EACH (variable, env)
        if (!variable->valuestring || fak_is_empty(variable->string) ||
            strchr(variable->string, '='))
            return fak_fail(error, "%s:%d: write each of env as NAME: \"value\"", recipe->path,
                            line_of(variable));
    role->expert_parallel =
        !fak_json_get(keys, "enable-expert-parallel") || is_on(keys, "enable-expert-parallel");
    return true;
}

/* The item that was asked for, or the arm that names this recipe, or else the first that speculates
 * as it does. */
static const cJSON *arm_for(const struct deployment *deployment)
{
    if (fak_json_get(deployment->settings, "item"))
        return fak_json_at(deployment->arms,
                           (size_t)fak_json_integer(deployment->settings, "item", 0) - 1);
    const char *file = strrchr(deployment->recipe.path, '/');
    FAK_EACH (arm, deployment->arms)
        if (fak_equal(fak_json_text(arm, "recipe"), file ? file + 1 : deployment->recipe.path))
            return arm;
    FAK_EACH (arm, deployment->arms)
        if (fak_equal(fak_json_text(arm, "spec_decoding"), "none") ==
            (draft_tokens(&deployment->roles[DECODE]) == 0))
            return arm;
    return fak_json_first(deployment->arms);
}

/* A flag wins over the master entry. */
static double setting_of(const struct deployment *deployment, const char *flag, const char *role,
                         const char *name, double fallback)
{
    const char *text = arm_setting(fak_json_get(deployment->arm, "keys"), role, name);
    if (text && !fak_parse_number(text, &fallback))
        fallback = NAN;
    return fak_json_number(deployment->settings, flag, fallback);
}

static bool set_count(int *count, double value, const char *role, const char *what, char **error)
{
    if (!(value >= 1 && value <= MOST_COUNT && value == floor(value)))
        return fak_fail(error, "%s's %s must be a whole number from 1 to %d", role, what,
                        MOST_COUNT);
    *count = (int)value;
    return true;
}

static bool read_topology(struct deployment *deployment, char **error)
{
    for (struct role *role = deployment->roles; role < deployment->roles + ROLES; role++) {
        FAK_AUTO char *flag = fak_format("%s-nodes", role->name);
        const cJSON *stated = fak_json_get(fak_json_get(deployment->arm, "keys"), role->name);
        const char *name = role == deployment->roles ? "PREFILL_NODES" : "DECODE_NODES";
        if (!set_count(&role->nodes, setting_of(deployment, flag, role->name, name, 1), role->name,
                       "nodes", error) ||
            !set_count(&role->workers, number_in(stated, "num-worker", 1), role->name, "num-worker",
                       error) ||
            !set_count(&role->tp, number_in(role->keys, "tp", 1), role->name, "tp", error))
            return false;
    }
    return set_count(&deployment->gpus_per_node,
                     setting_of(deployment, "gpus-per-node", "prefill", "GPUS_PER_NODE", 8),
                     "a node", "GPUs", error);
}

bool deployment_load(struct deployment *deployment, const char *recipe, const cJSON *settings,
                     char **error)
{
    const char *master = fak_json_text(settings, "master");
    *deployment = (struct deployment){settings, .roles = {{"prefill"}, {"decode"}}};
    if (!source_read(&deployment->recipe, recipe, error) ||
        !read_role(deployment, &deployment->roles[PREFILL], error) ||
        !read_role(deployment, &deployment->roles[DECODE], error) ||
        (master && !master_load(deployment, master, fak_json_text(settings, "entry"), error)))
        return false;
    deployment->arm = arm_for(deployment);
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

void deployment_free(struct deployment *deployment)
{
    source_free(&deployment->recipe);
    source_free(&deployment->master);
    cJSON_Delete(deployment->arms);
    for (size_t i = 0; i < ROLES; i++)
        cJSON_Delete(deployment->roles[i].words);
}

int node_count(const struct deployment *deployment)
{
    return deployment->roles[PREFILL].nodes + deployment->roles[DECODE].nodes;
}

int data_parallel_size(const struct deployment *deployment, const struct role *role)
{
    return role->expert_parallel
               ? role->nodes / role->workers * deployment->gpus_per_node / role->tp
               : 1;
}
