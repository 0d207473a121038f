/* The keys of a manifest, each read on its own; what refers to what is checked afterwards. */
#include "core/manifest/manifest.h"
#include "core/options/keys.h"

enum {
    MOST_ENTRIES = 1024 /* of each kind */
};

static const struct fak_option top_keys[] = {
    {.name = "format", .type = FAK_INT, .help = "format = 1"},
    {.name = "name", .type = FAK_TEXT, .help = "what this battery is called"},
    {.name = "repeats", .type = FAK_INT, .preset = "1", .min = 1, .max = MOST_REPEATS},
    {.name = "vars"},
    {.name = "matrix"},
    {.name = "override"},
    {.name = "identity"},
    {.name = "service"},
    {.name = "arm"},
    {.name = "rung"},
    {.name = "profile"},
    {0},
};

static const struct fak_option identity_keys[] = {
    {.name = "model", .type = FAK_TEXT, .optional = true},
    {.name = "checkpoint", .type = FAK_TEXT, .optional = true},
    {.name = "engine", .type = FAK_TEXT, .optional = true},
    {.name = "quant", .type = FAK_TEXT, .optional = true},
    {.name = "context_length", .type = FAK_INT, .optional = true, .min = 1},
    {0},
};

/* What an arm declares of its engine, for a comparison with another. */
static const struct fak_option setup_keys[] = {
    {.name = "engine", .type = FAK_TEXT, .optional = true},
    {.name = "checkpoint", .type = FAK_TEXT, .optional = true},
    {.name = "hardware", .type = FAK_TEXT, .optional = true},
    {.name = "precision", .type = FAK_TEXT, .optional = true},
    {.name = "context_length", .type = FAK_INT, .optional = true, .min = 1},
    {.name = "batch_limit", .type = FAK_INT, .optional = true, .min = 1},
    {0},
};

/* clang-format off */
#define ID_KEY {.name = "id", .type = FAK_TEXT, .help = "a short name, such as id = \"main\""}
#define SERVER_KEYS                                                                                \
    {.name = "ready", .type = FAK_TEXT, .optional = true},                                         \
    {.name = "help", .type = FAK_TEXT, .optional = true},                                          \
    {.name = "port", .type = FAK_INT, .optional = true, .max = 65535},                             \
    {.name = "env", .type = FAK_TABLE, .optional = true},                                          \
    {.name = "files", .type = FAK_TABLE, .optional = true},                                        \
    {.name = "needs", .type = FAK_TEXT, .optional = true, .list = true},                           \
    {.name = "timeout_s", .type = FAK_NUMBER, .optional = true, .min = 0.001}
/* clang-format on */

static const struct fak_option service_keys[] = {
    ID_KEY,
    {.name = "command", .type = FAK_TEXT, .list = true, .help = "the program and its arguments"},
    {.name = "nodes", .type = FAK_INT, .optional = true, .min = 1, .max = MOST_NODES},
    {.name = "startup_s", .type = FAK_NUMBER, .optional = true},
    SERVER_KEYS,
    {0},
};

static const struct fak_option arm_keys[] = {
    ID_KEY,
    {.name = "url", .type = FAK_TEXT, .optional = true},
    {.name = "model", .type = FAK_TEXT, .optional = true},
    {.name = "replies_as", .type = FAK_TEXT, .optional = true},
    {.name = "api_key_env", .type = FAK_TEXT, .optional = true},
    {.name = "protocol", .type = FAK_TEXT, .optional = true},
    {.name = "headers", .type = FAK_TABLE, .optional = true},
    {.name = "api_key_header", .type = FAK_TEXT, .optional = true},
    {.name = "session_header", .type = FAK_TEXT, .optional = true, .list = true},
    {.name = "omit", .type = FAK_TEXT, .optional = true, .list = true},
    {.name = "max_tokens_field", .type = FAK_TEXT, .optional = true},
    {.name = "ca_file", .type = FAK_TEXT, .optional = true},
    {.name = "proxy", .type = FAK_TEXT, .optional = true},
    {.name = "gpus", .type = FAK_INT, .optional = true},
    {.name = "gpu_hour_cost", .type = FAK_NUMBER, .optional = true, .max = 1e9},
    {.name = "setup", .type = FAK_TABLE, .optional = true},
    {.name = "metrics_urls", .type = FAK_TEXT, .optional = true, .list = true},
    {.name = "fronts", .type = FAK_TEXT, .optional = true},
    {.name = "starts_alone", .type = FAK_BOOL, .optional = true},
    {.name = "optional", .type = FAK_BOOL, .optional = true},
    {.name = "command", .type = FAK_TEXT, .optional = true, .list = true},
    SERVER_KEYS,
    {0},
};

static const struct fak_option rung_keys[] = {
    ID_KEY,
    {.name = "plugin", .type = FAK_TEXT, .optional = true},
    {.name = "required", .type = FAK_BOOL, .preset = "true"},
    {.name = "timeout_s", .type = FAK_NUMBER, .preset = "3600", .min = 0.001},
    {.name = "needs", .type = FAK_TEXT, .optional = true, .list = true},
    {0},
};

/* A list of tables stands for one table, in which later entries win. */
static void merge_tables(struct node *list)
{
    if (!list || list->kind != NODE_LIST)
        return;
    EACH_NODE (table, list) {
        if (table->kind == NODE_TABLE)
            continue;
        if (table->kind == NODE_UNKNOWN) /* its own mistake has been reported */
            node_become(list, node_new(NODE_UNKNOWN, ""));
        return;
    }
    struct node *merged = node_new(NODE_TABLE, NULL);
    EACH_NODE (table, list)
        EACH_NODE (entry, table) {
            struct node *copy = node_clone(entry);
            copy->key_at = entry->key_at;
            node_add(merged, entry->key, copy);
        }
    node_become(list, merged);
}

/* A service or an arm. */
static cJSON *read_server(struct manifest *manifest, const struct node *source,
                          const struct fak_option *keys, const char *owner)
{
    merge_tables(node_get(source, "env"));
    merge_tables(node_get(source, "headers"));
    cJSON *server = keys_read(source, keys, NULL, owner, &manifest->mistakes);
    FAK_AUTO char *setup = fak_format("the setup of %s", owner);
    if (cJSON_IsObject(fak_json_get(server, "setup")))
        fak_json_set(
            server, "setup",
            keys_read(node_get(source, "setup"), setup_keys, NULL, setup, &manifest->mistakes));
    EACH_NODE (variable, node_get(source, "env"))
        if (variable->key && (!variable->text || !*variable->key || strchr(variable->key, '=')))
            mistake(&manifest->mistakes, variable->key_at,
                    "%s: write each of \"env\" as NAME = \"value\"", owner);
    EACH_NODE (file, node_get(source, "files"))
        if (file->key &&
            (!file->text || strchr(file->key, '/') || !file->key[strspn(file->key, ".")]))
            mistake(&manifest->mistakes, file->key_at,
                    "%s: write each of \"files\" as \"name.conf\" = \"its text\", with the name "
                    "in quotes and no folder",
                    owner);
    const struct node *command = node_get(source, "command");
    if (command && command->kind == NODE_TEXT && strchr(command->text, ' '))
        mistake(&manifest->mistakes, command->at,
                "%s: no shell reads \"command\"; list its words: [\"program\", \"--flag\"]", owner);
    return server;
}

static cJSON *read_rung(struct manifest *manifest, const struct node *source, const char *owner)
{
    cJSON *rung = keys_read_known(source, rung_keys, owner, &manifest->mistakes);
    if (!fak_json_get(rung, "plugin"))
        fak_json_set(rung, "plugin", fak_json_clone(fak_json_get(rung, "id")));
    const char *name = fak_json_text(rung, "plugin");
    const struct node *named_by = node_get(source, node_get(source, "plugin") ? "plugin" : "id");
    const struct plugin *plugin = manifest_plugin(manifest, rung);
    if (!plugin && name && named_by->kind != NODE_UNKNOWN && !manifest->mistakes.lines_lost &&
        manifest->purpose < COMPARING) {
        FAK_AUTO_JSON cJSON *names = catalog_names(manifest->catalog, PLUGIN_RUNG);
        FAK_AUTO char *advice = advice_among(name, names, "none is installed");
        mistake(&manifest->mistakes, named_by->at,
                "there is no plugin \"%s\" (--plugin-path adds a folder); %s", name, advice);
    }
    fak_json_set(rung, "options",
                 plugin && !plugin->problem
                     ? keys_read(source, plugin->options, rung_keys, owner, &manifest->mistakes)
                     : fak_json("{}"));
    return rung;
}

static bool accept_id(struct manifest *manifest, const char *kind, const struct node *id)
{
    bool is_arm = fak_equal(kind, "arm");
    bool taken = is_arm ? fak_json_get(manifest->arms, id->text) != NULL
                        : fak_json_get(manifest->services, id->text) ||
                              fak_json_get(manifest->rungs, id->text);
    if (taken)
        mistake(&manifest->mistakes, id->at, "the id \"%s\" is taken; choose another%s", id->text,
                is_arm ? "" : " (rungs and services share their ids)");
    else if (!is_plain_name(id->text))
        mistake(&manifest->mistakes, id->at,
                "the id \"%s\" names a folder, so write it with up to 64 letters, digits, - and _",
                id->text);
    else if (fak_equal(kind, "rung") && is_reserved_id(id->text))
        mistake(&manifest->mistakes, id->at, "a run folder has its own \"%s\"; choose another id",
                id->text);
    return !taken;
}

static void read_entries(struct manifest *manifest, const char *kind, const struct fak_option *keys)
{
    FAK_AUTO char *plural = fak_format("%ss", kind);
    const struct node *list = node_get(manifest->root, kind);
    if (list && (list->kind != NODE_LIST || (list->first && list->first->kind != NODE_TABLE))) {
        mistake(&manifest->mistakes, list->key_at, "write each %s under [[%s]], in double brackets",
                kind, kind);
        manifest->mistakes.lines_lost = true;
        return;
    }
    size_t count = 0;
    EACH_NODE (source, list) {
        if (++count > MOST_ENTRIES) {
            mistake(&manifest->mistakes, source->at, "a manifest may have %d %s at most; split it",
                    MOST_ENTRIES, plural);
            manifest->mistakes.lines_lost = true;
            return;
        }
    }
    EACH_NODE (source, list) {
        const char *id = node_text(source, "id");
        FAK_AUTO char *owner = id ? fak_format("%s \"%s\"", kind, id) : fak_format("this %s", kind);
        FAK_AUTO_JSON cJSON *entry =
            keys ? read_server(manifest, source, keys, owner) : read_rung(manifest, source, owner);
        fak_json_remove(entry, "id");
        if (id && accept_id(manifest, kind, node_get(source, "id")))
            fak_json_set(fak_json_edit(manifest->pins, plural), id, FAK_TAKE(entry));
    }
}

static struct fak_option *top_keys_and_launchers(void)
{
    struct fak_option *keys = NULL;
    size_t count = 0;
    for (const struct fak_option *key = top_keys; key->name; key++)
        *FAK_PUSH(keys, count) = *key;
    for (const struct launcher *const *launcher = launchers; *launcher; launcher++)
        if ((*launcher)->keys)
            FAK_PUSH(keys, count)->name = (*launcher)->name;
    FAK_PUSH(keys, count);
    return keys;
}

void entries_read(struct manifest *manifest)
{
    struct mistakes *mistakes = &manifest->mistakes;
    const struct node *root = manifest->root, *identity = node_get(root, "identity");
    FAK_AUTO struct fak_option *keys = top_keys_and_launchers();
    FAK_AUTO_JSON cJSON *top = keys_read(root, keys, NULL, "the manifest", mistakes);
    if (fak_json_integer(top, "format", MANIFEST_FORMAT) != MANIFEST_FORMAT)
        mistake(mistakes, node_get(root, "format")->at,
                "this fakrun reads format = %d only; a later format needs a later fakrun",
                MANIFEST_FORMAT);
    if (identity && identity->kind != NODE_TABLE) {
        mistake(mistakes, identity->key_at, "\"identity\" must be a table: write [identity]");
        identity = NULL;
    }
    manifest->repeats = fak_json_integer(top, "repeats", 1);
    manifest_set_pins(
        manifest,
        fak_json("{name: %s, identity: %p, services: {}, arms: {}, left_out_arms: {}, rungs: {}}",
                 fak_json_text(top, "name"),
                 identity ? keys_read(identity, identity_keys, NULL, "[identity]", mistakes)
                          : fak_json("{}")));
    read_entries(manifest, "service", service_keys);
    read_entries(manifest, "arm", arm_keys);
    read_entries(manifest, "rung", NULL);
    const struct node *rungs = node_get(root, "rung");
    if ((!rungs || !rungs->first) && !mistakes->lines_lost)
        mistake(mistakes, root->at,
                "the manifest has no rung; add [[rung]] with an id from `fakrun plugins`");
}
