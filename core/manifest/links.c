/* What arms and rungs refer to: URLs, other arms and rungs, and keys in the environment. */
#include "core/base/secrets.h"
#include "core/manifest/manifest.h"
#include "core/options/keys.h"
#include "core/plan/deferred.h"
#include "core/plan/pages.h"
#include "core/process/process.h"

enum {
    LONGEST_CHAIN = 32 /* of arms that front each other */
};

char *manifest_trial_text(const struct manifest *manifest, const cJSON *value)
{
    FAK_AUTO_JSON cJSON *bindings = fak_json_clone(manifest->variables.secrets);
    for (const char *at = cJSON_GetStringValue(value); at && (at = strstr(at, "${")); at++) {
        FAK_AUTO char *name = fak_copy_bytes(at + 2, strcspn(at + 2, "}"));
        FAK_AUTO char *id = fak_copy_bytes(name, strcspn(name, "."));
        const cJSON *service = fak_json_get(manifest->services, id);
        FAK_AUTO_JSON cJSON *names = service ? service_references(service) : NULL;
        if (fak_json_lists(names, name))
            fak_json_set(bindings, name,
                         fak_json("%s", fak_ends_with(name, ".port") ? "1" : "localhost"));
    }
    FAK_AUTO_JSON cJSON *resolved = deferred_resolve(value, bindings);
    const char *text = cJSON_GetStringValue(resolved);
    if (!text || strstr(text, "${"))
        return NULL;
    struct fak_text trial = {0};
    fak_text_put(&trial, text);
    fak_text_replace(&trial, "@PORT@", "1");
    return fak_text_take(&trial);
}

static bool is_url(const char *text)
{
    return fak_starts_with(text, "http://") || fak_starts_with(text, "https://");
}

static void check_ready(struct manifest *manifest, const char *kind, const cJSON *entry)
{
    FAK_AUTO char *ready = manifest_trial_text(manifest, fak_json_get(entry, "ready"));
    if (ready && !is_url(ready))
        mistake_in(manifest, kind, entry, "ready", "\"ready\" is a URL, so start it with http://");
}

static void check_metrics_urls(struct manifest *manifest, const cJSON *arm)
{
    FAK_EACH (entry, fak_json_get(arm, "metrics_urls")) {
        FAK_AUTO char *text = manifest_trial_text(manifest, entry);
        FAK_AUTO char *error = NULL;
        AUTO_PAGES struct pages pages = {0};
        if (text && !pages_read(text, &pages, &error))
            mistake_in(manifest, "arm", arm, "metrics_urls", "%s", error);
    }
}

bool is_variable_name(const char *name)
{
    return !name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")];
}

static void check_access(struct manifest *manifest, const cJSON *arm)
{
    if (strchr(fak_json_words(arm, "proxy"), '@') && !strstr(fak_json_text(arm, "proxy"), "${"))
        mistake_in(manifest, "arm", arm, "proxy", "put the proxy's password in a secret variable");

    FAK_AUTO char *name = manifest_trial_text(manifest, fak_json_get(arm, "api_key_env"));
    if (fak_is_empty(name) || manifest->purpose == REPLAYING)
        return;
    secrets_add(getenv(name));
    /* The name is not shown unless it looks like one: people paste the key itself here. */
    if (fak_is_empty(getenv(name)) && !is_variable_name(name))
        mistake_in(
            manifest, "arm", arm, "api_key_env",
            "export the key; \"api_key_env\" names the environment variable that holds the key");
}

static bool known_arm(struct manifest *manifest, const char *kind, const cJSON *entry,
                      const char *key, const char *id)
{
    if (fak_json_get(manifest->arms, id) || fak_json_get(manifest->left_out_arms, id))
        return true;
    FAK_AUTO char *advice = advice_among(id, manifest->arms, "declare it under [[arm]]");
    if (!manifest->mistakes.lines_lost && !strstr(id, "${"))
        mistake_in(manifest, kind, entry, key, "there is no arm \"%s\"; %s", id, advice);
    return false;
}

static void check_chain(struct manifest *manifest, cJSON *arm)
{
    const cJSON *behind = arm;
    const char *fronts = fak_json_text(arm, "fronts");
    if (!fronts || !known_arm(manifest, "arm", arm, "fronts", fronts))
        return;
    size_t hops = 0;
    do
        behind = fak_json_get(manifest->arms, fak_json_text(behind, "fronts"));
    while (behind != arm && fak_json_text(behind, "fronts") && ++hops < LONGEST_CHAIN);
    if (behind == arm)
        mistake_in(manifest, "arm", arm, "fronts",
                   "\"fronts\" leads back to this arm in a cycle; end it at an arm with a url");
    else if (hops == LONGEST_CHAIN)
        mistake_in(
            manifest, "arm", arm, "fronts",
            "\"fronts\" leads into a cycle, or through over %d arms; end it at an arm with a url",
            LONGEST_CHAIN);
    if (behind == arm || hops == LONGEST_CHAIN)
        fak_json_remove(arm, "fronts");
}

static void check_shape(struct manifest *manifest, cJSON *arm)
{
    if (!fak_json_size(fak_json_get(arm, "command")))
        fak_json_remove(arm, "command");
    if (manifest->mistakes.lines_lost)
        return;
    FAK_AUTO char *all_keys = fak_json_compact(arm);
    if (!fak_json_get(arm, "command") && !fak_json_get(arm, "url"))
        mistake_in(manifest, "arm", arm, NULL, "give it a \"url\", or for a gateway a \"command\"");
    else if (fak_json_get(arm, "command") && !fak_json_get(arm, "fronts"))
        mistake_in(manifest, "arm", arm, "command",
                   "an arm with a command is a gateway, so say which arm it \"fronts\"; start an "
                   "engine as a [[service]]");
    else if (fak_json_get(arm, "command") && !strstr(all_keys, "@PORT@") &&
             !fak_json_integer(arm, "port", 0))
        mistake_in(manifest, "arm", arm, "command",
                   "tell the gateway where to listen with @PORT@, or give it a \"port\"");
}

/* An arm without a model has that of the arm behind it, and the last one the identity's. */
static const char *model_of(const struct manifest *manifest, const cJSON *arm)
{
    while (arm && !fak_json_text(arm, "model"))
        arm = fak_json_get(manifest->arms, fak_json_text(arm, "fronts"));
    return fak_json_text(arm ? arm : fak_json_get(manifest->pins, "identity"), "model");
}

static char *why_left_out(const struct manifest *manifest, const cJSON *arm, const cJSON *run)
{
    const char *fronts = fak_json_text(arm, "fronts");
    FAK_AUTO char *behind =
        fronts ? why_left_out(manifest, fak_json_get(manifest->arms, fronts), run) : NULL;
    if (behind)
        return fak_format("it fronts \"%s\", which is left out", fronts);
    if (run && fak_json_true(arm, "optional")) {
        const cJSON *then = fak_json_get(fak_json_get(run, "pins"), "left_out_arms");
        FAK_AUTO char *instance =
            fak_format("%s--%s", arm->string, fak_or(manifest->combination, ""));
        return fak_copy(fak_json_text(then, fak_json_get(then, instance) ? instance : arm->string));
    }
    FAK_AUTO char *name =
        manifest_trial_text(manifest, fak_json_first(fak_json_get(arm, "command")));
    if (!name || !fak_json_true(arm, "optional"))
        return NULL;
    FAK_AUTO char *program = program_find(name, manifest->folder, fak_json_get(arm, "env"));
    return program ? NULL : fak_format("its program, %s, is not installed", name);
}

void arms_link(struct manifest *manifest, const cJSON *run)
{
    FAK_EACH (service, manifest->services)
        check_ready(manifest, "service", service);
    for (cJSON *arm = manifest->arms->child; arm; arm = arm->next) {
        check_shape(manifest, arm);
        check_chain(manifest, arm);
        check_ready(manifest, "arm", arm);
        check_metrics_urls(manifest, arm);
    }
    for (cJSON *arm = manifest->arms->child; arm; arm = arm->next) {
        FAK_AUTO char *why = why_left_out(manifest, arm, run);
        if (why)
            fak_json_set(manifest->left_out_arms, arm->string, fak_json("%s", why));
        else
            check_access(manifest, arm);
        if (model_of(manifest, arm))
            fak_json_set(arm, "model", fak_json("%s", model_of(manifest, arm)));
    }
    FAK_EACH (why, manifest->left_out_arms)
        fak_json_remove(manifest->arms, why->string);
}

/* In a list, "*" stands for every arm that the list does not name. */
static cJSON *without_wildcard(const struct manifest *manifest, const cJSON *ids)
{
    cJSON *all = fak_json("[]");
    FAK_EACH (id, ids) {
        if (!fak_equal(id->valuestring, "*")) {
            fak_json_push(all, fak_json_clone(id));
            continue;
        }
        for (const char *const *table = FAK_LIST("arms", "left_out_arms"); *table; table++)
            FAK_EACH (arm, fak_json_get(manifest->pins, *table))
                if (!fak_json_lists(ids, arm->string))
                    fak_json_push_unique(all, arm->string);
    }
    return all;
}

/* Drops the arms that were left out. If too few remain, the rung can't run. */
static void link_arm_option(struct manifest *manifest, cJSON *rung, const struct fak_option *option,
                            const cJSON *written)
{
    FAK_AUTO_JSON cJSON *ids =
        option_is_list(option) ? without_wildcard(manifest, written) : fak_json_clone(written);
    if (option->max_count && fak_json_size(ids) > option->max_count && fak_json_lists(written, "*"))
        mistake_in(manifest, "rung", rung, option->name, "\"*\" makes more than %u arms; name them",
                   option->max_count);
    FAK_AUTO_JSON cJSON *present = fak_json("[]");
    FAK_EACH (id, ids) {
        if (!known_arm(manifest, "rung", rung, option->name, id->valuestring))
            continue;
        const char *why = fak_json_text(manifest->left_out_arms, id->valuestring);
        FAK_AUTO char *reason =
            why ? fak_format("arm \"%s\" is left out: %s", id->valuestring, why) : NULL;
        if (reason)
            fak_json_set(rung, "pending", fak_json("%s", reason));
        else
            fak_json_push(present, fak_json_clone(id));
        if (!reason && !option->name_only)
            fak_json_push_unique(fak_json_edit(rung, "arms"), id->valuestring);
    }
    if (fak_json_size(ids) < option->min_count && fak_json_lists(written, "*"))
        mistake_in(manifest, "rung", rung, option->name,
                   "\"*\" finds no other arm; add an [[arm]]");
    if (!option_is_list(option) || !fak_json_size(present) ||
        fak_json_size(present) < option->min_count)
        return;
    if (fak_json_size(present) < fak_json_size(ids))
        fak_json_remove(rung, "pending");
    fak_json_set(fak_json_edit(rung, "options"), option->name, FAK_TAKE(present));
}

static void link_option(struct manifest *manifest, cJSON *rung, const struct fak_option *option)
{
    FAK_AUTO_JSON cJSON *values = option_values(fak_json_get(rung, "options"), option->name);
    if (option_names_arms(option))
        link_arm_option(manifest, rung, option, values);
    if (option->gathers && !fak_json_get(rung, "gathers"))
        fak_json_set(rung, "gathers", fak_json("[]"));
    FAK_EACH (value, option->gathers ? values : NULL)
        fak_json_push_unique(fak_json_edit(rung, "gathers"), value->valuestring);
    FAK_EACH (value, option->type == FAK_RUNG_ID ? values : NULL) {
        FAK_AUTO char *advice = advice_among(value->valuestring, manifest->rungs, "");
        if (fak_json_get(manifest->rungs, value->valuestring))
            fak_json_push_unique(fak_json_edit(rung, "needs"), value->valuestring);
        else if (!manifest->mistakes.lines_lost && !strstr(value->valuestring, "${"))
            mistake_in(manifest, "rung", rung, option->name, "there is no rung \"%s\"; %s",
                       value->valuestring, advice);
    }
}

void rungs_link(struct manifest *manifest)
{
    for (cJSON *rung = manifest->rungs->child; rung; rung = rung->next) {
        if (!fak_json_get(rung, "needs"))
            fak_json_set(rung, "needs", fak_json("[]"));
        fak_json_set(rung, "arms", fak_json("[]"));
        const struct plugin *plugin = manifest_plugin(manifest, rung);
        for (const struct fak_option *option = plugin ? plugin->options : NULL;
             option && option->name; option++)
            link_option(manifest, rung, option);
    }
}
