/* [vars]: where each value comes from, and ${name} in the rest of the manifest. */
#include "core/base/console.h"
#include "core/base/secrets.h"
#include "core/manifest/document.h"
#include "core/manifest/manifest.h"
#include "core/options/keys.h"
#include "core/plan/deferred.h"
#include "core/process/process.h"

enum {
    MAX_EXPANSION = 4 * MANIFEST_MAX_BYTES
};

struct variable {
    const struct node *source;
    const char *setting;            /* from --set */
    struct node *value;             /* NULL when unset */
    const struct node *from_matrix; /* its value in this combination, or NULL */
    bool varies;                    /* with the matrix, directly or not */
    bool secret, is_masked, is_path, resolving, resolved;
};

struct expansion {
    const struct manifest *manifest;
    const cJSON *recorded; /* the "manifest" of an earlier run.json, or NULL */
    struct variables *out;
    struct mistakes *mistakes;
    struct variable *variables;
    size_t count;
    size_t produced; /* bytes and nodes so far: variables that nest can double them at each level */
    bool met_matrix; /* in what is being expanded */
};

static const struct fak_option declaration_keys[] = {
    {.name = "env", .type = FAK_TEXT, .optional = true},
    {.name = "on_path", .type = FAK_TEXT, .optional = true},
    {.name = "default"},
    {.name = "help", .type = FAK_TEXT, .optional = true},
    {.name = "path", .type = FAK_BOOL, .optional = true},
    {.name = "secret", .type = FAK_BOOL, .optional = true},
    {.name = "masked", .type = FAK_BOOL, .preset = "true"},
    {0},
};

static void expand_node(struct expansion *expansion, struct node *node);

static struct variable *find(const struct expansion *expansion, const char *name)
{
    for (size_t i = 0; i < expansion->count; i++)
        if (fak_equal(expansion->variables[i].source->key, name))
            return &expansion->variables[i];
    return NULL;
}

static char *advice_for(const struct expansion *expansion, const char *name)
{
    struct fak_guess guess = {.typed = name};
    for (size_t i = 0; i < expansion->count; i++)
        fak_guess_consider(&guess, expansion->variables[i].source->key);
    return fak_guess_advice(&guess, "declare it under [vars]");
}

void node_make_literal(struct node *node)
{
    EACH_NODE (child, node)
        node_make_literal(child);
    if (node->kind != NODE_TEXT)
        return;
    struct fak_text literal = {0};
    deferred_add_literal(&literal, node->text, strlen(node->text));
    free(node->text);
    node->text = fak_text_take(&literal);
}

/* A value from the command line or the environment is literal, and takes the default's type. */
static struct node *read_outside(struct expansion *expansion, const struct variable *variable,
                                 const struct node *preset, const char *text)
{
    enum node_kind kind = preset ? preset->kind : NODE_TEXT;
    struct node *value = node_read_as(text, kind);
    if (!value && kind == NODE_INT) /* whether 1.5 will do is for the place that uses it to say */
        value = node_read_as(text, NODE_NUMBER);
    if (!value) {
        mistake(expansion->mistakes, variable->source->key_at,
                "variable \"%s\" takes %s like its default, but was given \"%s\"",
                variable->source->key, node_kind_name(kind), variable->secret ? "***" : text);
        return node_new(NODE_UNKNOWN, "");
    }
    value->untyped = value->kind == NODE_TEXT;
    node_make_literal(value);
    return value;
}

/* The value of its `env`, else its `on_path` if there is such a program. */
static const char *found_on_machine(const struct node *source)
{
    const char *env = node_text(source, "env"), *program = node_text(source, "on_path");
    const char *text = env ? getenv(env) : NULL;
    FAK_AUTO char *path = program && fak_is_empty(text) ? program_find(program, NULL, NULL) : NULL;
    return path ? program : text;
}

static const char *outside_value(struct expansion *expansion, const struct variable *variable,
                                 const struct node *preset)
{
    bool reads_machine = expansion->manifest->purpose != REPLAYING;
    const char *name = variable->source->key;
    const char *text = variable->setting;
    cJSON *record = expansion->out->settings;
    if (!text)
        text = fak_json_text(fak_json_get(expansion->recorded, "settings"), name);
    if (!text && (node_text(variable->source, "env") || node_text(variable->source, "on_path"))) {
        text = reads_machine ? found_on_machine(variable->source) : NULL;
        if (!text || (!*text && (!preset || preset->kind != NODE_TEXT)))
            text = fak_json_text(fak_json_get(expansion->recorded, "environment"), name);
        record = expansion->out->environment;
    }
    if (!text || variable->secret)
        return text;
    bool is_program = fak_equal(text, node_text(variable->source, "on_path"));
    FAK_AUTO char *path = variable->is_path && reads_machine && !is_program
                              ? manifest_callers_path(expansion->manifest, text)
                              : NULL;
    fak_json_set(record, name, fak_json("%s", fak_or(path, text)));
    return fak_json_text(record, name);
}

static struct node *value_of(struct expansion *expansion, struct variable *variable)
{
    const struct node *source = variable->source;
    expansion->met_matrix = variable->from_matrix || variable->varies;
    if (variable->from_matrix)
        return node_clone(variable->from_matrix);
    const struct node *preset = source->kind == NODE_TABLE ? node_get(source, "default") : source;
    const char *outside = outside_value(expansion, variable, preset);
    if (outside)
        return read_outside(expansion, variable, preset, outside);
    struct node *value = preset ? node_clone(preset) : NULL;
    if (value)
        expand_node(expansion, value);
    return value;
}

static void keep_secret(struct expansion *expansion, struct variable *variable)
{
    const char *name = variable->source->key;
    FAK_AUTO_JSON cJSON *deferred = fak_json("%s", variable->value->text);
    cJSON *secret = deferred_resolve(deferred, expansion->out->secrets);
    if (!variable->value->text)
        mistake(expansion->mistakes, variable->source->key_at,
                "variable \"%s\" is secret, so it must be text, not a list or a table", name);
    secrets_add(variable->is_masked ? cJSON_GetStringValue(secret) : NULL);
    fak_json_set(expansion->out->secrets, name, secret);
    FAK_AUTO char *reference = fak_format("${%s}", name);
    node_become(variable->value, node_new(NODE_TEXT, reference));
}

static void resolve(struct expansion *expansion, struct variable *variable)
{
    if (variable->resolved)
        return;
    bool met_before = expansion->met_matrix;
    variable->resolving = true;
    variable->value = value_of(expansion, variable);
    variable->varies = expansion->met_matrix;
    expansion->met_matrix = met_before;
    variable->resolving = false;
    variable->resolved = true;
    if (!variable->value) {
        fak_json_push(expansion->out->unset,
                      fak_json("{name: %s, env?: %s, help?: %s}", variable->source->key,
                               node_text(variable->source, "env"),
                               node_text(variable->source, "help")));
        return;
    }
    if (variable->secret && variable->value->kind != NODE_UNKNOWN)
        keep_secret(expansion, variable);
    if (variable->secret && variable->varies)
        mistake(expansion->mistakes, variable->source->key_at,
                "variable \"%s\" is secret, and the values of a matrix are shown in every report; "
                "keep the two apart",
                variable->source->key);
    if (!variable->varies)
        fak_json_set(expansion->out->shown, variable->source->key,
                     variable->secret ? fak_json("'***'") : node_json(variable->value));
}

/* A port or a host, which is known only when the run starts. */
static bool is_of_service(const struct expansion *expansion, const char *name)
{
    EACH_NODE (service, node_get(expansion->manifest->root, "service")) {
        FAK_AUTO char *id = fak_format("%s.", fak_or(node_text(service, "id"), ""));
        const char *part = fak_starts_with(name, id) ? name + strlen(id) : "";
        if (fak_equal(part, "port") ||
            (node_get(service, "nodes") &&
             (fak_equal(part, "hosts") || fak_starts_with(part, "host."))))
            return true;
    }
    return false;
}

static size_t weight_of(const struct node *node)
{
    size_t weight = 32 + (node->text ? strlen(node->text) : 0);
    EACH_NODE (child, node)
        weight += weight_of(child);
    return weight;
}

static void refuse_reference(struct expansion *expansion, const char *name, struct place at)
{
    if (expansion->mistakes->count == MOST_MISTAKES)
        return;
    FAK_AUTO char *advice = advice_for(expansion, name);
    if (find(expansion, name))
        mistake(expansion->mistakes, at,
                "variable \"%s\" is defined through itself; give it a value of its own", name);
    else if (expansion->mistakes->lines_lost)
        return;
    else if (strstr(name, ".host"))
        mistake(expansion->mistakes, at,
                "${%s} names no host; a service with \"nodes\" has ${ID.hosts} and ${ID.host.0}",
                name);
    else if (fak_ends_with(name, ".port"))
        mistake(expansion->mistakes, at, "${%s} names no service; check the [[service]]'s id",
                name);
    else
        mistake(expansion->mistakes, at,
                "there is no variable \"%s\"; %s (write $${ for a literal ${)", name, advice);
}

/* What ${name} stands for. */
static struct node *look_up(struct expansion *expansion, const char *name, struct place at)
{
    FAK_AUTO char *reference = fak_format("${%s}", name);
    struct variable *variable = find(expansion, name);
    if (is_of_service(expansion, name))
        return node_new(NODE_TEXT, reference);
    if (!variable || variable->resolving) {
        refuse_reference(expansion, name, at);
        return node_new(NODE_UNKNOWN, reference);
    }
    resolve(expansion, variable);
    expansion->met_matrix |= variable->varies;
    if (!variable->value || expansion->produced > MAX_EXPANSION)
        return node_new(NODE_UNKNOWN, reference);
    expansion->produced += weight_of(variable->value);
    if (expansion->produced > MAX_EXPANSION)
        mistake(expansion->mistakes, at, "variables expand to over %d MiB here; nest fewer",
                MAX_EXPANSION >> 20);
    return node_clone(variable->value);
}

/* Appends the value of the reference at `open`, and returns what follows it. */
static const char *interpolate(struct expansion *expansion, struct node *node, const char *open,
                               struct fak_text *out)
{
    const char *close = strchr(open, '}');
    if (!close) {
        mistake(expansion->mistakes, node->at, "this ${ has no }; write $${ for a literal ${");
        node->kind = NODE_UNKNOWN;
        return "";
    }
    FAK_AUTO char *name = fak_copy_bytes(open + 2, (size_t)(close - open) - 2);
    struct node *value = look_up(expansion, name, node->at);
    if (value->text)
        deferred_add(out, value->text);
    else
        mistake(expansion->mistakes, node->at,
                "variable \"%s\" is %s, so it must stand alone: \"${%s}\"", name,
                node_kind_name(value->kind), name);
    if (!value->text || value->kind == NODE_UNKNOWN)
        node->kind = NODE_UNKNOWN;
    node_free(value);
    return close + 1;
}

static void expand_text(struct expansion *expansion, struct node *node)
{
    const char *at = node->text;
    if (fak_starts_with(at, "${") && strchr(at, '}') == at + strlen(at) - 1) {
        FAK_AUTO char *name = fak_copy_bytes(at + 2, strlen(at) - 3);
        node_become(node, look_up(expansion, name, node->at));
        node->from_variable = true;
        EACH_NODE (item, node)
            item->from_variable = true;
        return;
    }
    struct fak_text out = {0};
    while (*at) {
        if (fak_starts_with(at, "${")) {
            at = interpolate(expansion, node, at, &out);
        } else if (fak_starts_with(at, "$${")) {
            deferred_add_literal(&out, "${", 2);
            at += 3;
        } else {
            deferred_add_literal(&out, at++, 1);
        }
    }
    free(node->text);
    node->text = fak_text_take(&out);
}

static void expand_node(struct expansion *expansion, struct node *node)
{
    if (node->kind == NODE_TEXT)
        expand_text(expansion, node);
    else
        EACH_NODE (child, node)
            expand_node(expansion, child);
}

static void declare(struct expansion *expansion, const struct node *source)
{
    struct variable *variable = FAK_PUSH(expansion->variables, expansion->count);
    variable->source = source;
    if (source->kind != NODE_TABLE)
        return;
    FAK_AUTO char *owner = fak_format("variable \"%s\"", source->key);
    FAK_AUTO_JSON cJSON *keys =
        keys_read(source, declaration_keys, NULL, owner, expansion->mistakes);
    variable->secret = fak_json_true(keys, "secret");
    variable->is_masked = fak_json_true(keys, "masked");
    variable->is_path = fak_json_true(keys, "path");
}

static void apply_setting(struct expansion *expansion, const char *setting)
{
    const char *equals = strchr(setting, '=');
    FAK_AUTO char *name = fak_copy_bytes(setting, strcspn(setting, "="));
    FAK_AUTO char *advice = advice_for(expansion, name);
    struct variable *variable = find(expansion, name);
    if (!equals)
        mistake(expansion->mistakes, (struct place){0}, "--set takes NAME=VALUE, with an \"=\"");
    else if (variable && variable->from_matrix)
        mistake(expansion->mistakes, (struct place){0},
                "--set: \"%s\" is a variable of the matrix; give its values with --matrix", name);
    else if (variable)
        variable->setting = equals + 1;
    else if (!expansion->mistakes->lines_lost)
        mistake(expansion->mistakes, (struct place){0}, "--set: there is no variable \"%s\"; %s",
                name, advice);
}

static struct expansion expansion_new(struct manifest *manifest, struct variables *out,
                                      const cJSON *settings, const cJSON *recorded,
                                      const struct node *values)
{
    *out = (struct variables){
        fak_json("{}"), fak_json("{}"), fak_json("[]"),
        fak_json("{}"), fak_json("{}"), fak_json("{service: [], arm: [], rung: [], used: []}")};
    struct expansion expansion = {manifest, recorded, out, &manifest->mistakes};
    const struct node *vars = node_get(manifest->root, "vars");
    if (vars && vars->kind != NODE_TABLE)
        mistake(expansion.mistakes, vars->key_at, "\"vars\" must be a table: write [vars]");
    else
        EACH_NODE (source, vars)
            declare(&expansion, source);
    EACH_NODE (value, values) {
        struct variable *variable = find(&expansion, value->key);
        if (!variable)
            *(variable = FAK_PUSH(expansion.variables, expansion.count)) = (struct variable){value};
        variable->from_matrix = value;
    }
    EACH_NODE (override, node_get(manifest->root, "override"))
        EACH_NODE (value, node_get(override, "vars"))
            if (find(&expansion, value->key))
                find(&expansion, value->key)->varies = true;
    FAK_EACH (setting, settings)
        apply_setting(&expansion, setting->valuestring);
    return expansion;
}

static void expansion_free(struct expansion *expansion)
{
    for (size_t i = 0; i < expansion->count; i++)
        node_free(expansion->variables[i].value);
    free(expansion->variables);
}

/* Returns whether it depends on the matrix. */
static bool expand_part(struct expansion *expansion, struct node *node)
{
    expansion->met_matrix = false;
    expand_node(expansion, node);
    return expansion->met_matrix;
}

static void expand_section(struct expansion *expansion, struct node *section)
{
    cJSON *varying = expansion->out->varying;
    if (fak_is_one_of(section->key, FAK_LIST("service", "arm", "rung"))) {
        EACH_NODE (entry, section)
            if (expand_part(expansion, entry))
                fak_json_push_unique(fak_json_edit(varying, section->key), node_text(entry, "id"));
    } else if (fak_equal(section->key, "identity")) {
        fak_json_set(varying, "identity", fak_json("%i", expand_part(expansion, section)));
    } else if (expand_part(expansion, section)) {
        mistake(expansion->mistakes, section->key_at,
                "\"%s\" is the same for the whole run, so it can't use a variable of the matrix",
                section->key);
    }
}

/* It is said once, for the combination that is read last. */
static void point_out_idle_settings(const struct expansion *expansion)
{
    for (size_t i = 0; i < expansion->count && !expansion->mistakes->quiet &&
                       expansion->manifest->is_last_reading;
         i++) {
        const struct variable *variable = &expansion->variables[i];
        if (variable->setting && !variable->resolved && !variable->secret)
            console_say("%s: --set %s changes nothing, since nothing uses that variable%s",
                        expansion->mistakes->file, variable->source->key,
                        node_get(expansion->manifest->root, "profile") ? "; is a --profile missing?"
                                                                       : "");
    }
}

void variables_expand(struct manifest *manifest, const cJSON *settings, const cJSON *recorded,
                      const struct node *values)
{
    struct variables *out = &manifest->variables;
    struct expansion expansion = expansion_new(manifest, out, settings, recorded, values);
    EACH_NODE (section, manifest->root)
        if (!fak_is_one_of(section->key, FAK_LIST("vars", "profile", "matrix", "override")))
            expand_section(&expansion, section);
    for (size_t i = 0; i < expansion.count; i++)
        if (expansion.variables[i].from_matrix && expansion.variables[i].resolved)
            fak_json_push_unique(fak_json_edit(out->varying, "used"),
                                 expansion.variables[i].source->key);
    if (node_get(manifest->root, "matrix"))
        expand_node(&expansion, node_get(manifest->root, "matrix"));
    point_out_idle_settings(&expansion);

    /* A secret that nothing mentions still reaches children through the environment. */
    FAK_AUTO_JSON cJSON *used_and_unset = fak_json_clone(out->unset);
    for (size_t i = 0; i < expansion.count; i++)
        resolve(&expansion, &expansion.variables[i]);
    cJSON_Delete(out->unset);
    out->unset = FAK_TAKE(used_and_unset);
    expansion_free(&expansion);
}

void variables_expand_node(struct manifest *manifest, const cJSON *settings, const cJSON *recorded,
                           struct node *node)
{
    struct variables unused;
    struct expansion expansion = expansion_new(manifest, &unused, NULL, recorded, NULL);
    FAK_EACH (setting, settings) { /* one may name a variable that only the matrix declares */
        FAK_AUTO char *name =
            fak_copy_bytes(setting->valuestring, strcspn(setting->valuestring, "="));
        if (find(&expansion, name))
            apply_setting(&expansion, setting->valuestring);
    }
    expand_node(&expansion, node);
    expansion_free(&expansion);
    variables_free(&unused);
}

void variables_join(struct variables *variables, const struct variables *other)
{
    fak_json_merge(variables->secrets, other->secrets);
    fak_json_merge(variables->settings, other->settings);
    fak_json_merge(variables->environment, other->environment);
    FAK_EACH (unset, other->unset) {
        bool is_known = false;
        FAK_EACH (known, variables->unset)
            is_known |= fak_equal(fak_json_text(known, "name"), fak_json_text(unset, "name"));
        if (!is_known)
            fak_json_push(variables->unset, fak_json_clone(unset));
    }
    FAK_EACH (list, other->varying) {
        if (cJSON_IsTrue(list))
            fak_json_set(variables->varying, list->string, fak_json("true"));
        FAK_EACH (name, list)
            fak_json_push_unique(fak_json_edit(variables->varying, list->string),
                                 name->valuestring);
    }
}

void variables_free(struct variables *variables)
{
    cJSON_Delete(variables->shown);
    cJSON_Delete(variables->secrets);
    cJSON_Delete(variables->unset);
    cJSON_Delete(variables->settings);
    cJSON_Delete(variables->environment);
    cJSON_Delete(variables->varying);
    *variables = (struct variables){0};
}
