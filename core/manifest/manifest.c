#include "core/manifest/manifest.h"

#include <unistd.h>

#include "core/base/console.h"
#include "core/manifest/document.h"
#include "core/manifest/matrix.h"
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

static const cJSON *recorded_in(const struct manifest_request *request)
{
    return request->purpose == COMPARING ? NULL : fak_json_get(request->run, "manifest");
}

static void apply_profiles(struct manifest *manifest, const struct manifest_request *request)
{
    const cJSON *profiles =
        request->profiles ? request->profiles : fak_json_get(recorded_in(request), "profiles");
    manifest->profiles = fak_json("[]");
    FAK_EACH (profile, profiles)
        fak_json_push(manifest->profiles, fak_json("%s", fak_or(profile->valuestring, "")));
    document_apply_profiles(manifest->root, manifest->profiles, &manifest->mistakes);
}

/* `values` are those of one combination, or NULL. */
static void read_entries(struct manifest *manifest, const struct manifest_request *request,
                         const struct node *values)
{
    variables_expand(manifest, request->settings, recorded_in(request), values);
    entries_read(manifest);
    launchers_read(manifest);
    arms_link(manifest, request->purpose >= COMPARING ? request->run : NULL);
    rungs_link(manifest);
    requests_check(manifest);
    rungs_order(manifest);
}

static void forget_entries(struct manifest *manifest)
{
    variables_free(&manifest->variables);
    while (manifest->launching_count)
        cJSON_Delete(manifest->launching[--manifest->launching_count].values);
    free(FAK_TAKE(manifest->launching));
    cJSON_Delete(FAK_TAKE(manifest->pins));
    node_free(FAK_TAKE(manifest->root));
}

/* The manifest is read once for each combination. The first comes last, and so stays. */
static void read_combinations(struct manifest *manifest, const struct manifest_request *request,
                              struct matrix *matrix)
{
    struct node *written = FAK_TAKE(manifest->root);
    for (size_t i = matrix->count; i--;) {
        struct combination *combination = &matrix->combinations[i];
        struct variables others = manifest->variables;
        manifest->variables = (struct variables){0};
        forget_entries(manifest);
        manifest->root = node_clone(written);
        manifest->combination = combination->id;
        manifest->is_last_reading = i == 0;
        matrix_override(manifest, combination);
        read_entries(manifest, request, combination->values);
        combination->pins = fak_json_clone(manifest->pins);
        variables_join(&manifest->variables, &others);
        variables_free(&others);
    }
    manifest->combination = NULL;
    node_free(written);
}

static void interpret(struct manifest *manifest, const struct manifest_request *request)
{
    apply_profiles(manifest, request);
    AUTO_MATRIX struct matrix matrix = {0};
    if (!matrix_read(&matrix, manifest, request, recorded_in(request)))
        return;
    read_combinations(manifest, request, &matrix);
    manifest->repeats = fak_json_integer(manifest->from_flags, "repeats", manifest->repeats);
    instances_make(manifest, &matrix);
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
        .has_remote_secrets = request->has_remote_secrets,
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
    forget_entries(manifest);
    cJSON_Delete(manifest->profiles);
    cJSON_Delete(manifest->from_flags);
    cJSON_Delete(manifest->selected);
}

void manifest_set_pins(struct manifest *manifest, cJSON *pins)
{
    cJSON_Delete(manifest->pins);
    manifest->pins = pins;
    manifest->services = fak_json_edit(pins, "services");
    manifest->arms = fak_json_edit(pins, "arms");
    manifest->left_out_arms = fak_json_edit(pins, "left_out_arms");
    manifest->rungs = fak_json_edit(pins, "rungs");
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
    mistake(&manifest->mistakes, manifest_place(manifest, kind, entry_name(entry), key),
            "%s \"%s\": %s", kind, entry_name(entry), complaint);
}

char *manifest_path(const struct manifest *manifest, const char *path)
{
    return *path == '/' ? fak_copy(path) : fak_format("%s/%s", manifest->folder, path);
}

char *manifest_callers_path(const struct manifest *manifest, const char *text)
{
    if (fak_starts_with(text, "~/") && getenv("HOME"))
        return fak_format("%s%s", getenv("HOME"), text + 1);
    FAK_AUTO char *beside = fak_format("%s/%s", manifest->folder, text);
    FAK_AUTO char *here = getcwd(NULL, 0);
    bool is_dotted = fak_starts_with(text, "./") || fak_starts_with(text, "../");
    if (!*text || *text == '/' || !here || access(beside, F_OK) == 0 ||
        !(is_dotted || access(text, F_OK) == 0))
        return NULL;
    return fak_format("%s/%s", here, fak_starts_with(text, "./") ? text + 2 : text);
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
