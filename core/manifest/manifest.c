#include "core/manifest/manifest.h"

#include "core/base/console.h"
#include "core/manifest/document.h"
#include "core/plan/deferred.h"
#include "fakrun/file.h"

static bool read_source(struct manifest *manifest, const struct manifest_request *request)
{
    FAK_AUTO char *error = NULL;
    const char *slash = request->text ? NULL : strrchr(request->path, '/');
    FAK_AUTO char *folder =
        slash ? fak_copy_bytes(request->path, (size_t)(slash - request->path) + 1) : fak_copy(".");
    manifest->folder = realpath(folder, NULL);
    if (request->text)
        fak_text_put(&manifest->text, request->text);
    else if (!fak_file_read_text(request->path, MANIFEST_MAX_BYTES, &manifest->text, &error))
        console_say("%s", error);
    if (request->text && manifest->text.size > MANIFEST_MAX_BYTES) {
        console_say("%s: these options make a manifest of over 1 MiB; give fewer", request->path);
        return false;
    }
    if (!error && !manifest->folder)
        console_say("%s: its folder can't be found", request->path);
    return !error && manifest->folder;
}

static void interpret(struct manifest *manifest, const struct manifest_request *request)
{
    const cJSON *recorded =
        request->purpose == COMPARING ? NULL : fak_json_get(request->run, "manifest");
    const cJSON *profiles =
        request->profiles ? request->profiles : fak_json_get(recorded, "profiles");
    manifest->profiles = fak_json("[]");
    FAK_EACH (profile, profiles)
        fak_json_push(manifest->profiles, fak_json("%s", fak_or(profile->valuestring, "")));
    document_apply_profiles(manifest->root, manifest->profiles, &manifest->mistakes);
    variables_expand(manifest, request->settings, recorded);
    entries_read(manifest);
    launchers_read(manifest);
    arms_link(manifest, request->purpose >= COMPARING ? request->run : NULL);
    rungs_link(manifest);
    requests_check(manifest);
    rungs_order(manifest);
    rungs_select(manifest, request->only);
    if (request->purpose == RUNNING)
        scope_require(manifest, !request->only);
}

bool manifest_load(struct manifest *manifest, const struct manifest_request *request,
                   struct catalog *catalog)
{
    *manifest = (struct manifest){
        .mistakes = {.file = request->path,
                     .typed = request->text != NULL,
                     .quiet = request->purpose == REPLAYING},
        .catalog = catalog,
        .purpose = request->purpose,
    };
    if (!read_source(manifest, request))
        return false;
    manifest->root = document_parse(&manifest->text, &manifest->mistakes);
    if (manifest->root)
        interpret(manifest, request);
    return !mistakes_report(&manifest->mistakes);
}

void manifest_free(struct manifest *manifest)
{
    fak_text_free(&manifest->text);
    free(manifest->folder);
    node_free(manifest->root);
    cJSON_Delete(manifest->variables.shown);
    cJSON_Delete(manifest->variables.secrets);
    cJSON_Delete(manifest->variables.unset);
    cJSON_Delete(manifest->variables.settings);
    cJSON_Delete(manifest->variables.environment);
    for (size_t i = 0; i < manifest->launching_count; i++)
        cJSON_Delete(manifest->launching[i].values);
    free(manifest->launching);
    cJSON_Delete(manifest->profiles);
    cJSON_Delete(manifest->selected);
    cJSON_Delete(manifest->pins);
}

const struct node *manifest_entry(const struct manifest *manifest, const char *kind, const char *id)
{
    EACH_NODE (entry, node_get(manifest->root, kind))
        if (fak_equal(node_text(entry, "id"), id))
            return entry;
    return NULL;
}

struct place manifest_place(const struct manifest *manifest, const char *kind, const char *id,
                            const char *key)
{
    const struct node *entry = manifest_entry(manifest, kind, id), *value = node_get(entry, key);
    return value ? value->at : entry ? entry->at : (struct place){0};
}

void mistake_in(struct manifest *manifest, const char *kind, const cJSON *entry, const char *key,
                const char *format, ...)
{
    FAK_FORMATTED(complaint, format);
    mistake(&manifest->mistakes, manifest_place(manifest, kind, entry->string, key),
            "%s \"%s\": %s", kind, entry->string, complaint);
}

char *manifest_path(const struct manifest *manifest, const char *path)
{
    return *path == '/' ? fak_copy(path) : fak_format("%s/%s", manifest->folder, path);
}

const struct plugin *manifest_plugin(const struct manifest *manifest, const cJSON *rung)
{
    return catalog_load(manifest->catalog, fak_json_words(rung, "plugin"));
}

static void make_absolute(const struct manifest *manifest, cJSON *value)
{
    for (cJSON *item = value->child; item; item = item->next)
        make_absolute(manifest, item);
    if (cJSON_GetStringValue(value)) {
        FAK_AUTO char *path = manifest_path(manifest, cJSON_GetStringValue(value));
        cJSON_SetValuestring(value, path);
    }
}

cJSON *manifest_inputs(const struct manifest *manifest, const cJSON *rung, const cJSON *bindings)
{
    cJSON *inputs = fak_json("{}");
    const struct plugin *plugin = manifest_plugin(manifest, rung);
    for (const struct fak_option *row = plugin ? plugin->options : NULL; row && row->name; row++) {
        const cJSON *value = fak_json_get(fak_json_get(rung, "options"), row->name);
        if (row->type == FAK_FILE && value && !fak_is_among(value->valuestring, row->builtins))
            fak_json_set(inputs, row->name, deferred_resolve(value, bindings));
    }
    make_absolute(manifest, inputs);
    return inputs;
}
