#include "core/options/keys.h"

#include <math.h>

struct reading {
    const struct fak_option *option;
    const char *owner;
    struct mistakes *mistakes;
};

static const struct {
    const char *name;
    enum node_kind kind;
    const char *example;
} types[] = {
    [FAK_TEXT] = {"text", NODE_TEXT, "put it in quotes"},
    [FAK_INT] = {"integer", NODE_INT, "write it like 8, without quotes"},
    [FAK_NUMBER] = {"number", NODE_NUMBER, "write it like 0.5, without quotes"},
    [FAK_BOOL] = {"boolean", NODE_BOOL, "write it without quotes"},
    [FAK_TABLE] = {"table", NODE_TABLE, "write it like { key = \"value\" }"},
    [FAK_ARM] = {"arm", NODE_TEXT, "give an arm's id in quotes"},
    [FAK_ARMS] = {"arm", NODE_TEXT, "give arms' ids in quotes"},
    [FAK_FILE] = {"file", NODE_TEXT, "give a path in quotes"},
    [FAK_RUNG_ID] = {"rung", NODE_TEXT, "give a rung's id in quotes"},
};

const struct fak_option *keys_find(const struct fak_option *rows, const char *name)
{
    for (; rows && rows->name; rows++)
        if (fak_equal(rows->name, name))
            return rows;
    return NULL;
}

bool option_is_list(const struct fak_option *option)
{
    return option->list || option->type == FAK_ARMS;
}

bool option_names_arms(const struct fak_option *option)
{
    return option->type == FAK_ARM || option->type == FAK_ARMS;
}

const char *option_type_name(const struct fak_option *option)
{
    return types[option->type].name;
}

cJSON *option_values(const cJSON *options, const char *name)
{
    cJSON *value = fak_json_clone(fak_json_get(options, name));
    if (cJSON_IsArray(value))
        return value;
    return value ? fak_json("[%p]", value) : fak_json("[]");
}

cJSON *node_json(const struct node *node)
{
    if (node->kind == NODE_INT || node->kind == NODE_NUMBER)
        return fak_json("%g", node->number);
    if (node->kind == NODE_BOOL)
        return fak_json("%i", node->number != 0);
    if (node->text)
        return fak_json("%s", node->text);
    cJSON *json = node->kind == NODE_LIST ? fak_json("[]") : fak_json("{}");
    EACH_NODE (child, node) {
        if (node->kind == NODE_LIST)
            fak_json_push(json, node_json(child));
        else
            fak_json_set(json, child->key, node_json(child));
    }
    return json;
}

FAK_PRINTF(3)
static cJSON *refuse(const struct reading *reading, const struct node *node, const char *format,
                     ...)
{
    FAK_FORMATTED(complaint, format);
    mistake(reading->mistakes, node->at, "%s: \"%s\" %s", reading->owner, reading->option->name,
            complaint);
    return NULL;
}

static cJSON *read_number(const struct reading *reading, const struct node *node)
{
    const struct fak_option *option = reading->option;
    if (!isfinite(node->number))
        return refuse(reading, node, "must be a finite number");
    if (node->number < option->min)
        return refuse(reading, node, "must be at least %g, not %s", option->min, node->text);
    if (option->max != 0 && node->number > option->max)
        return refuse(reading, node, "must be at most %.15g, not %s", option->max, node->text);
    return node_json(node);
}

static cJSON *read_text(const struct reading *reading, const struct node *node)
{
    if (!reading->option->choices)
        return fak_json("%s", node->text);
    struct node *list = node_read_as(reading->option->choices, NODE_LIST);
    FAK_AUTO_JSON cJSON *choices = node_json(list);
    node_free(list);
    if (fak_json_lists(choices, node->text))
        return fak_json("%s", node->text);
    FAK_AUTO char *advice = advice_among(node->text, choices, "");
    return refuse(reading, node, "can't be \"%s\"; %s", node->text, advice);
}

static cJSON *refuse_type(const struct reading *reading, const struct node *node)
{
    enum fak_type type = reading->option->type;
    const char *wanted = node_kind_name(types[type].kind);
    if (node->untyped)
        return refuse(reading, node, "must be %s, not \"%s\"", wanted, node->text);
    return refuse(reading, node, "must be %s, not %s; %s", wanted,
                  node->kind == NODE_NUMBER ? "a fraction" : node_kind_name(node->kind),
                  types[type].example);
}

static cJSON *read_typed(const struct reading *reading, const struct node *node)
{
    enum node_kind wanted = types[reading->option->type].kind;
    if (node->kind == NODE_UNKNOWN)
        return node_json(node);
    if (wanted == NODE_TEXT && (node->kind == NODE_TEXT || (node->from_variable && node->text)))
        return read_text(reading, node);
    if ((wanted == NODE_INT || wanted == NODE_NUMBER) &&
        (node->kind == NODE_INT || node->kind == wanted))
        return read_number(reading, node);
    return node->kind == wanted ? node_json(node) : refuse_type(reading, node);
}

static cJSON *read_one(const struct reading *reading, const struct node *node)
{
    enum node_kind wanted = types[reading->option->type].kind;
    if (node->kind != NODE_TEXT || (!node->untyped && wanted != NODE_TABLE))
        return read_typed(reading, node);
    FAK_AUTO_JSON cJSON *json = wanted == NODE_TABLE ? fak_json_from(node->text) : NULL;
    if (cJSON_IsObject(json))
        return FAK_TAKE(json);
    struct node *typed = node_read_as(node->text, wanted);
    if (!typed)
        return refuse_type(reading, node);
    typed->at = node->at;
    cJSON *value = read_typed(reading, typed);
    node_free(typed);
    return value;
}

/* One value stands for a list of one. A variable's list is spliced into the list around it. */
static bool read_items(const struct reading *reading, const struct node *node, bool is_nested,
                       cJSON *values)
{
    if (node->kind != NODE_LIST || (is_nested && !node->from_variable)) {
        cJSON *value = read_one(reading, node);
        fak_json_push(values, value);
        return value != NULL;
    }
    bool ok = true;
    EACH_NODE (item, node)
        ok &= read_items(reading, item, true, values);
    return ok;
}

static cJSON *read_list(const struct reading *reading, const struct node *node)
{
    FAK_AUTO_JSON cJSON *values = fak_json("[]");
    struct node *list = node_clone(node);
    struct node *split = node->untyped ? node_read_as(node->text, NODE_LIST) : NULL;
    if (split)
        node_become(list, split);
    bool ok = read_items(reading, list, false, values);
    node_free(list);

    const struct fak_option *option = reading->option;
    size_t count = fak_json_size(values);
    size_t fewest = option->min_count ? option->min_count : !option->optional;
    if (ok && node->kind != NODE_UNKNOWN && count < fewest)
        return refuse(reading, node, "needs at least %zu, but lists %zu", fewest, count);
    if (ok && option->max_count && count > option->max_count)
        return refuse(reading, node, "takes at most %u, but lists %zu", option->max_count, count);
    if (ok && count == 1 && option->bare_if_single)
        return fak_json_clone(values->child);
    return ok ? FAK_TAKE(values) : NULL;
}

static cJSON *read_value(const struct reading *reading, const struct node *table)
{
    const struct fak_option *option = reading->option;
    struct node preset = {.text = (char *)option->preset, .at = table->at, .untyped = true};
    const struct node *node = node_get(table, option->name);
    /* An empty string switches an optional setting off, so that a variable can leave it out. */
    if (node && option->optional && node->kind == NODE_TEXT && !*node->text)
        return NULL;
    if (!node && option->preset)
        node = &preset;
    if (node)
        return option_is_list(option) ? read_list(reading, node) : read_one(reading, node);
    if (!option->optional && !reading->mistakes->lines_lost)
        mistake(reading->mistakes, table->at, "%s lacks \"%s\"; add it: %s", reading->owner,
                option->name, fak_or(option->help, option_type_name(option)));
    return NULL;
}

cJSON *keys_read_known(const struct node *table, const struct fak_option *rows, const char *owner,
                       struct mistakes *mistakes)
{
    cJSON *values = fak_json("{}");
    for (const struct fak_option *row = rows; row->name; row++) {
        struct reading reading = {row, owner, mistakes};
        cJSON *value = row->type ? read_value(&reading, table) : NULL;
        if (value)
            fak_json_set(values, row->name, value);
    }
    return values;
}

cJSON *keys_read(const struct node *table, const struct fak_option *rows,
                 const struct fak_option *shared, const char *owner, struct mistakes *mistakes)
{
    EACH_NODE (node, table) {
        if (keys_find(rows, node->key) || keys_find(shared, node->key))
            continue;
        struct fak_guess guess = {.typed = node->key};
        for (const struct fak_option *row = rows; row->name; row++)
            fak_guess_consider(&guess, row->name);
        for (const struct fak_option *row = shared; row && row->name; row++)
            fak_guess_consider(&guess, row->name);
        FAK_AUTO char *advice = fak_guess_advice(&guess, "remove it");
        mistake(mistakes, node->key_at, "%s has no %s \"%s\"; %s", owner, shared ? "option" : "key",
                node->key, advice);
    }
    return keys_read_known(table, rows, owner, mistakes);
}

cJSON *keys_presets(const struct fak_option *rows)
{
    struct mistakes mistakes = {.quiet = true};
    cJSON *values = keys_read_known(&(struct node){.kind = NODE_TABLE}, rows, "", &mistakes);
    for (; rows->name; rows++)
        if (rows->optional)
            fak_json_remove(values, rows->name);
    mistakes_report(&mistakes);
    return values;
}
