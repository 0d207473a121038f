#include "core/command/submit_remote.h"

#include <unistd.h>

#include "core/options/keys.h"

/* The value of --set or --matrix for that variable, with its paths made absolute; or NULL. */
static const char *as_read(const struct manifest *manifest, const char *flag, const char *name)
{
    if (fak_equal(flag, "matrix"))
        return fak_json_text(fak_json_get(manifest->from_flags, "matrix"), name);
    const char *set = fak_json_text(manifest->variables.settings, name);
    return set ? set : fak_json_text(manifest->variables.environment, name);
}

/* "HERE/../x" leads nowhere for a job that lacks this folder. */
static void skip_own_folder(struct fak_text *paths)
{
    FAK_AUTO char *folder = getcwd(NULL, 0);
    for (char *slash; folder && (slash = strrchr(folder, '/'));) {
        FAK_AUTO char *detour = fak_format("%s/../", folder);
        *slash = '\0';
        FAK_AUTO char *parent = fak_format("%s/", folder);
        fak_text_replace(paths, detour, parent);
    }
}

void remote_resolve_paths(const struct manifest *manifest, cJSON *passed)
{
    FAK_EACH (flag, passed) {
        cJSON *value = flag->child->next;
        if (!fak_is_among(flag->child->valuestring, "set,matrix"))
            continue;
        FAK_AUTO char *name = fak_copy_bytes(value->valuestring, strcspn(value->valuestring, "="));
        const char *read = as_read(manifest, flag->child->valuestring, name);
        if (!read)
            continue;
        FAK_AUTO_TEXT struct fak_text resolved = {0};
        fak_text_printf(&resolved, "%s=%s", name, read);
        skip_own_folder(&resolved);
        cJSON_SetValuestring(value, resolved.bytes);
    }
}

void remote_add_secrets(const struct battery *battery, cJSON *secret_environment)
{
    FAK_AUTO_JSON cJSON *names = fak_json("[]");
    FAK_EACH (unset, battery->manifest->variables.unset)
        fak_json_push_unique(names, secret_source(battery->manifest, fak_json_text(unset, "name")));
    PLAN_EACH (arm, battery->plan.arms) {
        FAK_AUTO char *name =
            manifest_trial_text(battery->manifest, fak_json_get(arm->stored, "api_key_env"));
        fak_json_push_unique(names, name);
    }
    FAK_EACH (name, names)
        if (*name->valuestring && !fak_json_get(secret_environment, name->valuestring))
            fak_json_set(secret_environment, name->valuestring, fak_json("''"));
}

/* One that is absent is a file that its rung does not need, or the manifest would not have loaded.
 */
static void add_input(cJSON *inputs, const char *path)
{
    if (path && access(path, F_OK) == 0)
        fak_json_push_unique(inputs, path);
}

cJSON *remote_inputs(const struct battery *battery)
{
    cJSON *inputs = fak_json("[]");
    PLAN_EACH (rung, battery->plan.rungs) {
        FAK_AUTO_JSON cJSON *options =
            battery_selects(battery, rung) ? battery_inputs(battery, rung) : NULL;
        FAK_EACH (option, options) {
            FAK_AUTO_JSON cJSON *paths = option_values(options, option->string);
            FAK_EACH (path, paths)
                add_input(inputs, path->valuestring);
        }
    }
    PLAN_EACH (arm, battery->plan.arms) {
        FAK_AUTO char *file =
            manifest_trial_text(battery->manifest, fak_json_get(arm->stored, "ca_file"));
        FAK_AUTO char *path = fak_is_empty(file) ? NULL : manifest_path(battery->manifest, file);
        add_input(inputs, path);
    }
    return inputs;
}
