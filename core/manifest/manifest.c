#include "core/manifest/manifest.h"

#include "core/console.h"
#include "core/manifest/document.h"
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
    if (!error && !manifest->folder)
        console_say("%s: its folder can't be found", request->path);
    return !error && manifest->folder;
}

bool manifest_load(struct manifest *manifest, const struct manifest_request *request,
                   struct catalog *catalog)
{
    *manifest = (struct manifest){
        .mistakes = {.file = request->path, .typed = request->text != NULL},
        .catalog = catalog,
        .planning = request->planning,
    };
    if (!read_source(manifest, request))
        return false;
    manifest->root = document_parse(&manifest->text, &manifest->mistakes);
    if (manifest->root) {
        document_apply_profiles(manifest->root, request->profiles, &manifest->mistakes);
        manifest->variables = variables_expand(manifest->root, request->settings, request->planning,
                                               &manifest->mistakes);
        entries_read(manifest);
        arms_link(manifest);
        rungs_link(manifest);
        rungs_order(manifest);
    }
    return !mistakes_report(&manifest->mistakes);
}

void manifest_free(struct manifest *manifest)
{
    fak_text_free(&manifest->text);
    free(manifest->folder);
    node_free(manifest->root);
    variables_free(&manifest->variables);
    cJSON_Delete(manifest->pins);
}

struct place manifest_place(const struct manifest *manifest, const char *kind, const char *id,
                            const char *key)
{
    EACH_NODE (entry, node_get(manifest->root, kind))
        if (fak_equal(node_text(entry, "id"), id))
            return node_get(entry, key) ? node_get(entry, key)->at : entry->at;
    return (struct place){0};
}

char *manifest_path(const struct manifest *manifest, const char *path)
{
    return *path == '/' ? fak_copy(path) : fak_format("%s/%s", manifest->folder, path);
}

const struct plugin *manifest_plugin(const struct manifest *manifest, const cJSON *rung)
{
    return catalog_load(manifest->catalog, fak_or(fak_json_text(rung, "plugin"), ""));
}
