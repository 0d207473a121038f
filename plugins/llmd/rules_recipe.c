/* What a recipe gets wrong as a whole: between its roles, in the picker's part, and in its image.
 */
#include "plugins/llmd/rules.h"

static void compare_roles(struct linting *linting, const struct deployment *deployment)
{
    const struct role *roles = deployment->roles;
    for (const char *const *flag = linting->rule->flags; *flag; flag++) {
        const char *prefill = flag_value(roles[PREFILL].words, *flag),
                   *decode = flag_value(roles[DECODE].words, *flag);
        FAK_AUTO_JSON cJSON *a = fak_json_from(prefill);
        FAK_AUTO_JSON cJSON *b = fak_json_from(decode);
        bool alike = cJSON_IsObject(a) && cJSON_IsObject(b)
                         ? fak_equal(fak_json_words(a, "method"), fak_json_words(b, "method")) &&
                               roles[PREFILL].draft_tokens == roles[DECODE].draft_tokens
                         : fak_equal(fak_or(prefill, ""), fak_or(decode, ""));
        if (!alike)
            in_recipe(linting, line_of(flag_word(roles[decode ? DECODE : PREFILL].words, *flag)),
                      "%s is %s for prefill and %s for decode", *flag, fak_or(prefill, "unset"),
                      fak_or(decode, "unset"));
    }
}

static void require_plugin(struct linting *linting, const cJSON *reference)
{
    FAK_EACH (plugin, fak_json_get(linting->deployment->recipe.root, "plugins"))
        if (fak_equal(fak_or(fak_json_text(plugin, "name"), fak_json_words(plugin, "type")),
                      reference->valuestring))
            return;
    in_recipe(linting, line_of(reference), "\"%s\" is none of the plugins",
              fak_or(reference->valuestring, ""));
}

static void follow_references(struct linting *linting, const cJSON *node)
{
    FAK_EACH (child, node) {
        if (fak_equal(child->string, "pluginRef") || fak_equal(child->string, "deciderPluginName"))
            require_plugin(linting, child);
        follow_references(linting, child);
    }
}

static void plugin_ref(struct linting *linting, const struct deployment *deployment)
{
    const cJSON *root = deployment->recipe.root;
    if (runs_on_cpu(deployment->settings))
        return;
    follow_references(linting, root);
    if (!fak_json_get(fak_json_get(fak_json_get(root, "dataLayer"), "discovery"), "pluginRef"))
        in_recipe(linting, line_of(fak_json_get(root, "dataLayer")),
                  "dataLayer.discovery names no plugin, so the picker would ask Kubernetes for its "
                  "endpoints");
}

static const cJSON *find_by(const cJSON *list, const char *key, const char *value)
{
    FAK_EACH (item, list)
        if (fak_equal(fak_json_text(item, key), value))
            return item;
    return NULL;
}

/* Without these the picker still answers, and sends whole requests to any engine. */
static void not_disaggregated(struct linting *linting, const struct deployment *deployment)
{
    const cJSON *root = deployment->recipe.root, *plugins = fak_json_get(root, "plugins"),
                *profiles = fak_json_get(root, "schedulingProfiles");
    if (runs_on_cpu(deployment->settings))
        return;
    if (!find_by(plugins, "type", "disagg-profile-handler") &&
        !find_by(plugins, "type", "pd-profile-handler"))
        in_recipe(linting, line_of(plugins), "there is no disagg-profile-handler");
    for (size_t i = 0; i < ROLES; i++) {
        const char *role = deployment->roles[i].name;
        const cJSON *profile = find_by(profiles, "name", role);
        bool filters = false;
        FAK_EACH (step, fak_json_get(profile, "plugins")) {
            const char *name = fak_json_words(step, "pluginRef");
            const char *type = fak_or(fak_json_text(find_by(plugins, "name", name), "type"), name);
            filters |= fak_starts_with(type, role) || strstr(type, "label");
        }
        if (!filters)
            in_recipe(linting, line_of(profile ? profile : profiles),
                      "no scheduling profile \"%s\" keeps to that role's engines", role);
    }
}

static void require_keys(struct linting *linting, const struct source *source, const cJSON *table,
                         const char *const *known)
{
    FAK_EACH (member, cJSON_IsObject(table) ? table : NULL) {
        struct fak_guess guess = {.typed = member->string};
        for (const char *const *key = known; *key; key++)
            fak_guess_consider(&guess, *key);
        FAK_AUTO char *advice = fak_guess_advice(&guess, "");
        FAK_AUTO char *reason = fak_format("nothing reads \"%s\" here; %s", member->string, advice);
        if (!fak_is_one_of(member->string, known))
            add_finding(linting, source, line_of(member), reason);
    }
}

static void foreign_key(struct linting *linting, const struct deployment *deployment)
{
    require_keys(linting, &deployment->recipe, deployment->recipe.root,
                 FAK_LIST("apiVersion", "kind", "featureGates", "plugins", "schedulingProfiles",
                          "dataLayer", "saturationDetector", "flowControl", "parser", "prefill",
                          "decode", "slurm", "image"));
    for (size_t i = 0; i < ROLES; i++)
        require_keys(
            linting, &deployment->recipe, deployment->roles[i].keys,
            FAK_LIST("tp", "enable-expert-parallel", "load-balancing", "extra-args", "env"));
    require_keys(linting, &deployment->master, deployment->entry,
                 FAK_LIST("image", "model", "model-prefix", "runner", "precision", "framework",
                          "multinode", "disagg", "router", "kv-p2p-transfer", "scenarios"));
    FAK_EACH (arm, deployment->arms) {
        const cJSON *keys = fak_json_get(arm, "keys");
        require_keys(linting, &deployment->master, keys,
                     FAK_LIST("spec-decoding", "conc-list", "conc-start", "conc-end", "prefill",
                              "decode", "kv-offloading", "kv-offload-backend"));
        for (size_t i = 0; i < ROLES; i++)
            require_keys(linting, &deployment->master,
                         fak_json_get(keys, deployment->roles[i].name),
                         FAK_LIST("num-worker", "tp", "ep", "dp-attn", "pp", "dcp-size", "pcp-size",
                                  "hardware", "additional-settings"));
    }
}

/* By a version or a commit; "cu130-nightly" has neither. */
static bool is_pinned(const char *tag)
{
    const size_t commit_digits = 7;
    for (const char *at = tag; at && *at; at++)
        if (strspn(at, "0123456789abcdef") >= commit_digits ||
            (*at == '.' && at[1] >= '0' && at[1] <= '9'))
            return true;
    return false;
}

static void floating_image(struct linting *linting, const struct deployment *deployment)
{
    const char *image = deployment->image, *tag = strchr(basename(image), ':');
    if (!*image || *image == '/' || *image == '.' || is_pinned(tag))
        return;
    FAK_AUTO char *reason = fak_format("the image %s may be another one tomorrow", image);
    bool of_master = fak_equal(image, fak_json_text(deployment->entry, "image"));
    add_finding(
        linting, of_master ? &deployment->master : &deployment->recipe,
        line_of(fak_json_get(of_master ? deployment->entry : deployment->recipe.root, "image")),
        reason);
}

static void image_mismatch(struct linting *linting, const struct deployment *deployment)
{
    const cJSON *own = fak_json_get(deployment->recipe.root, "image");
    if (own && !fak_equal(own->valuestring, deployment->image))
        in_recipe(linting, line_of(own), "the recipe's image is not %s, which would run",
                  deployment->image);
}

static void breaker(struct linting *linting, const struct deployment *deployment)
{
    if (most_concurrency(deployment) >= ENVOY_BREAKER)
        in_recipe(linting, 1, "Envoy's circuit breakers open at %d requests, and %g are planned",
                  ENVOY_BREAKER, most_concurrency(deployment));
}

const struct rule recipe_rules[] = {
    {"kv-mismatch", true, "give both roles the same, or decode can't use prefill's KV", NULL,
     compare_roles, FAK_LIST("--kv-cache-dtype", "--speculative-config")},
    {"plugin-ref", true, "declare it under plugins", NULL, plugin_ref},
    {"not-disaggregated", true, "declare the handler, and a profile with its filter for each role",
     NULL, not_disaggregated},
    {"foreign-key", true, "correct or remove it", NULL, foreign_key},
    {"image-mismatch", true, "name one image", NULL, image_mismatch},
    {"breaker", true, "lower the concurrency", NULL, breaker},
    {"role-mismatch", false, "set it for both roles", NULL, compare_roles,
     FAK_LIST("--block-size", "--max-model-len", "--moe-backend")},
    {"floating-image", false, "pin a version or a digest", NULL, floating_image},
    {0},
};
