/* Which rungs are to run, and whether this machine has what they rest on. */
#include <sys/stat.h>
#include <unistd.h>

#include "core/manifest/manifest.h"
#include "core/options/keys.h"
#include "core/plan/deferred.h"

static void select_with_needs(struct manifest *manifest, const cJSON *rung)
{
    if (!rung || fak_json_lists(manifest->selected, rung->string))
        return;
    fak_json_push_unique(manifest->selected, rung->string);
    FAK_EACH (need, fak_json_get(rung, "needs"))
        select_with_needs(manifest, fak_json_get(manifest->rungs, need->valuestring));
}

void rungs_select(struct manifest *manifest, const cJSON *only)
{
    manifest->selected = fak_json("[]");
    FAK_AUTO_JSON cJSON *names = fak_json("[]");
    FAK_EACH (rung, manifest->rungs) {
        fak_json_push_unique(names, entry_name(rung));
        if (!only)
            fak_json_push(manifest->selected, fak_json("%s", rung->string));
    }
    FAK_AUTO char *joined = fak_json_join(only, ",");
    struct node *ids = node_read_as(joined, NODE_LIST);
    EACH_NODE (item, ids) {
        const char *id = fak_or(item->text, "");
        FAK_AUTO char *advice = advice_among(id, names, "");
        FAK_EACH (rung, manifest->rungs)
            if (fak_equal(rung->string, id) || fak_equal(entry_name(rung), id))
                select_with_needs(manifest, rung);
        if (!fak_json_get(manifest->rungs, id) && !fak_json_lists(names, id))
            mistake(&manifest->mistakes, (struct place){0}, "--only: there is no rung \"%s\"; %s",
                    id, advice);
    }
    if (only && (!ids || !ids->first))
        mistake(&manifest->mistakes, (struct place){0}, "--only takes rungs' ids, such as a,b");
    node_free(ids);
}

static void require_file(struct manifest *manifest, const char *kind, const cJSON *entry,
                         const char *key, const cJSON *value)
{
    FAK_AUTO char *written = manifest_trial_text(manifest, value);
    FAK_AUTO char *path = written ? manifest_path(manifest, written) : NULL;
    struct stat file;
    if (path && access(path, R_OK) != 0)
        mistake_in(manifest, kind, entry, key,
                   "can't read %s; a relative path starts at the manifest's folder", path);
    else if (path && stat(path, &file) == 0 && !S_ISREG(file.st_mode) && !S_ISDIR(file.st_mode))
        mistake_in(manifest, kind, entry, key,
                   "%s is a pipe or a device; an input is hashed too, so save it as a file", path);
}

static void require_for_arm(struct manifest *manifest, const cJSON *arm)
{
    FAK_AUTO char *name = manifest_trial_text(manifest, fak_json_get(arm, "api_key_env"));
    require_file(manifest, "arm", arm, "ca_file", fak_json_get(arm, "ca_file"));
    if (!fak_is_empty(name) && is_variable_name(name) && fak_is_empty(getenv(name)) &&
        !manifest->has_remote_secrets)
        mistake_in(manifest, "arm", arm, "api_key_env",
                   "export %s; \"api_key_env\" names the environment variable that holds the key",
                   name);
}

static void require_inputs(struct manifest *manifest, const cJSON *rung)
{
    const struct plugin *plugin = manifest_plugin(manifest, rung);
    for (const struct fak_option *row = plugin ? plugin->options : NULL; row && row->name; row++) {
        FAK_AUTO_JSON cJSON *values = option_values(fak_json_get(rung, "options"), row->name);
        FAK_EACH (value, row->type == FAK_FILE && !row->name_only ? values : NULL)
            if (!fak_is_among(value->valuestring, row->builtins))
                require_file(manifest, "rung", rung, row->name, value);
    }
}

const char *secret_source(const struct manifest *manifest, const char *variable)
{
    const struct node *declared = node_get(node_get(manifest->root, "vars"), variable);
    const struct node *secret = node_get(declared, "secret");
    return secret && secret->number != 0 ? node_text(declared, "env") : NULL;
}

static void require_variable(struct manifest *manifest, const cJSON *unset)
{
    const char *name = fak_json_text(unset, "name"), *env = fak_json_text(unset, "env"),
               *help = fak_json_text(unset, "help");
    const struct node *declared = node_get(node_get(manifest->root, "vars"), name);
    if (manifest->has_remote_secrets && secret_source(manifest, name))
        return;
    mistake(&manifest->mistakes, declared ? declared->key_at : (struct place){0},
            "variable \"%s\"%s%s%s is not set; %s%s%spass --set %s=VALUE", name, help ? " (" : "",
            fak_or(help, ""), help ? ")" : "", env ? "export " : "", fak_or(env, ""),
            env ? " or " : "", name);
}

void scope_require(struct manifest *manifest, bool whole)
{
    FAK_AUTO_JSON cJSON *scopes =
        whole ? fak_json("[%p]", fak_json_clone(manifest->pins)) : fak_json("[]");
    FAK_EACH (id, manifest->selected) {
        const cJSON *rung = fak_json_get(manifest->rungs, id->valuestring);
        require_inputs(manifest, rung);
        fak_json_push(scopes, scope_of(manifest->pins, rung));
    }
    FAK_EACH (scope, scopes)
        FAK_EACH (arm, fak_json_get(scope, "arms"))
            require_for_arm(manifest, arm);
    FAK_EACH (unset, manifest->variables.unset)
        if (whole || deferred_mentions(scopes, fak_json_text(unset, "name")))
            require_variable(manifest, unset);
}
