/* What a master entry gets wrong, and where a recipe no longer agrees with it. */
#include <ctype.h>
#include <math.h>
#include <unistd.h>

#include "plugins/llmd/rules.h"

#define AGENTIC "agentic-coding"

/* Whether any arm has this size: of expert parallelism, or as a setting. */
static bool exists(const struct deployment *deployment, const char *setting, double size)
{
    FAK_EACH (arm, deployment->arms) {
        for (size_t i = 0; i < ROLES; i++) {
            const cJSON *stated =
                fak_json_get(fak_json_get(arm, "keys"), deployment->roles[i].name);
            if ((setting ? setting_in(stated, setting, NAN) : number_in(stated, "ep", NAN)) == size)
                return true;
        }
    }
    return false;
}

/* It takes the comment apart. */
static char *stale_words(const struct deployment *deployment, char *comment)
{
    FAK_AUTO_JSON cJSON *stale = fak_json("[]");
    for (char *rest = comment, *word; (word = strsep(&rest, " \t,;:()/+."));) {
        char *value = strchr(word, '=');
        FAK_AUTO char *name = value ? fak_copy_bytes(word, (size_t)(value - word)) : NULL;
        bool is_setting =
            fak_is_one_of(name, FAK_LIST("PREFILL_NODES", "DECODE_NODES", "GPUS_PER_NODE"));
        bool is_size = (fak_starts_with(word, "DEP") || fak_starts_with(word, "TEP")) &&
                       isdigit((unsigned char)word[3]);
        bool is_scenario = fak_equal(word, "fixed-seq-len") || fak_equal(word, AGENTIC);
        if ((is_size && !exists(deployment, NULL, strtod(word + 3, NULL))) ||
            (value && is_setting && isdigit((unsigned char)value[1]) &&
             !exists(deployment, name, strtod(value + 1, NULL))) ||
            (is_scenario && !fak_json_get(fak_json_get(deployment->entry, "scenarios"), word)))
            fak_json_push_unique(stale, word);
    }
    return fak_json_join(stale, ", ");
}

static void stale_topology(struct linting *linting, const struct deployment *deployment)
{
    FAK_AUTO_JSON cJSON *comments = deployment->entry ? comments_of(&deployment->recipe) : NULL;
    FAK_EACH (comment, comments) {
        FAK_AUTO char *words = stale_words(deployment, comment->valuestring);
        if (*words)
            in_recipe(linting, line_of(comment),
                      "this comment speaks of %s, which the master entry does not have", words);
    }
}

static double counted_gpus(const cJSON *stated)
{
    return number_in(stated, "num-worker", 1) * number_in(stated, "tp", 1) *
           number_in(stated, "pp", 1) * number_in(stated, "pcp-size", 1);
}

static void gpu_count(struct linting *linting, const struct role *role)
{
    const cJSON *stated = role->stated;
    int gpus = role->nodes * linting->deployment->gpus_per_node;
    double derived =
        fmax(counted_gpus(stated),
             is_on(stated, "dp-attn") ? role->workers * number_in(stated, "ep", 1) : 0);
    if (stated && derived != gpus)
        in_master(linting, stated, "%s's parallel sizes make %g GPUs, and its nodes have %d",
                  role->name, derived, gpus);
    else if (stated && number_in(stated, "tp", 1) != role->tp)
        in_master(linting, stated, "%s's tp is %g here and %d in the recipe", role->name,
                  number_in(stated, "tp", 1), role->tp);
}

static void aggregated_gpus(struct linting *linting, const struct deployment *deployment)
{
    double counted = counted_gpus(deployment->roles[PREFILL].stated) +
                     counted_gpus(deployment->roles[DECODE].stated);
    if (fak_equal(fak_json_text(deployment->arm, "scenario"), AGENTIC) &&
        counted != deployment->gpus)
        in_master(linting, deployment->keys,
                  "InferenceX's agentic aggregation counts workers x tp x pp x pcp, which is %g "
                  "GPUs of these %d",
                  counted, deployment->gpus);
}

static void spec_mismatch(struct linting *linting, const struct deployment *deployment)
{
    bool speculates = deployment->roles[DECODE].draft_tokens > 0;
    if (deployment->arm && fak_json_true(deployment->arm, "speculates") != speculates)
        in_master(linting, deployment->keys, "its spec-decoding is %s, and its recipe %s",
                  fak_json_words(deployment->arm, "spec_decoding"),
                  speculates ? "speculates" : "does not speculate");
}

static void missing_recipe(struct linting *linting, const struct deployment *deployment)
{
    FAK_EACH (arm, deployment->arms) {
        const char *name = fak_json_words(arm, "recipe");
        FAK_AUTO char *by_recipe = path_beside(deployment->recipe.path, name);
        FAK_AUTO char *by_master = path_beside(deployment->master.path, name);
        if (!*name || (access(by_recipe, R_OK) != 0 && access(by_master, R_OK) != 0))
            in_master(linting, fak_json_get(arm, "keys"),
                      "this arm's CONFIG_FILE, \"%s\", lies neither beside the recipe nor beside "
                      "this file",
                      name);
    }
}

static void scenario(struct linting *linting, const struct deployment *deployment)
{
    FAK_EACH (arm, deployment->arms) {
        const cJSON *keys = fak_json_get(arm, "keys"), *lengths = fak_json_get(arm, "lengths");
        const char *name = fak_json_words(arm, "scenario");
        if (!fak_json_first(fak_json_get(arm, "concurrency")))
            in_master(linting, keys, "this arm has no concurrency");
        if (fak_equal(name, "fixed-seq-len") &&
            !(number_in(lengths, "isl", 0) > 0 && number_in(lengths, "osl", 0) > 0))
            in_master(linting, keys, "fixed-seq-len needs an isl and an osl above 0");
        else if (fak_equal(name, AGENTIC) &&
                 !fak_starts_with(fak_json_text(deployment->entry, "runner"), "cluster:"))
            in_master(linting, fak_json_get(deployment->entry, "runner"),
                      "an agentic scenario needs a runner that starts with cluster:");
        else if (!fak_equal(name, AGENTIC) && !fak_equal(name, "fixed-seq-len"))
            in_master(linting, keys, "\"%s\" is no scenario", name);
    }
}

const struct rule master_rules[] = {
    {"gpu-count", true, "make the sizes and the nodes agree", gpu_count},
    {"spec-mismatch", true, "give the arm the other recipe", NULL, spec_mismatch},
    {"missing-recipe", true, "add the file, or correct its name", NULL, missing_recipe},
    {"scenario", true, "complete it as fixed-seq-len or " AGENTIC, NULL, scenario},
    {"stale-topology", false, "rewrite or remove it", NULL, stale_topology},
    {"aggregated-gpus", false, "quote figures per GPU from a sweep, which counts the nodes' GPUs",
     NULL, aggregated_gpus},
    {0},
};
