#include "core/options/node.h"

#include <math.h>

#include "fakrun/json.h"

struct node *node_new(enum node_kind kind, const char *text)
{
    struct node *node = fak_alloc(1, sizeof *node);
    *node = (struct node){.kind = kind, .text = fak_copy(text)};
    return node;
}

struct node *node_scalar(enum node_kind kind, double number)
{
    FAK_AUTO_JSON cJSON *json =
        kind == NODE_BOOL ? fak_json("%i", number != 0) : fak_json("%g", number);
    struct node *node = node_new(kind, NULL);
    node->text = fak_json_compact(json);
    node->number = number;
    return node;
}

struct node *node_clone(const struct node *node)
{
    struct node *copy = fak_alloc(1, sizeof *copy);
    *copy = *node;
    copy->key = NULL;
    copy->text = fak_copy(node->text);
    copy->first = copy->last = copy->next = NULL;
    EACH_NODE (child, node)
        node_add(copy, child->key, node_clone(child));
    return copy;
}

void node_free(struct node *node)
{
    if (!node)
        return;
    for (struct node *child = node->first, *next; child; child = next) {
        next = child->next;
        node_free(child);
    }
    free(node->key);
    free(node->text);
    free(node);
}

void node_add(struct node *parent, const char *key, struct node *child)
{
    child->key = fak_copy(key);
    struct node **link = !key && parent->last ? &parent->last->next : &parent->first;
    while (*link && !fak_equal((*link)->key, key))
        link = &(*link)->next;
    struct node *replaced = *link;
    child->next = replaced ? replaced->next : NULL;
    *link = child;
    parent->last = child->next ? parent->last : child;
    node_free(replaced);
}

static void place_all(struct node *node, struct place at)
{
    EACH_NODE (child, node) {
        child->at = child->key_at = at;
        place_all(child, at);
    }
}

void node_become(struct node *node, struct node *value)
{
    struct node old = *node;
    *node = *value;
    node->key = old.key;
    node->key_at = old.key_at;
    node->at = old.at;
    node->next = old.next;
    place_all(node, node->at);
    *value = (struct node){.key = value->key, .text = old.text, .first = old.first};
    node_free(value);
}

struct node *node_get(const struct node *table, const char *key)
{
    EACH_NODE (child, table)
        if (fak_equal(child->key, key))
            return child;
    return NULL;
}

const char *node_text(const struct node *table, const char *key)
{
    const struct node *child = node_get(table, key);
    return child && child->kind == NODE_TEXT ? child->text : NULL;
}

const char *node_kind_name(enum node_kind kind)
{
    static const char *const names[] = {
        [NODE_TEXT] = "text",          [NODE_INT] = "a whole number", [NODE_NUMBER] = "a number",
        [NODE_BOOL] = "true or false", [NODE_DATE] = "a date",        [NODE_LIST] = "a list",
        [NODE_TABLE] = "a table",      [NODE_UNKNOWN] = "unknown",
    };
    return names[kind];
}

static struct node *read_inline_toml(const char *text, enum node_kind kind)
{
    FAK_AUTO char *document = fak_format("value = %s", text);
    FAK_AUTO char *error = NULL;
    struct place error_at;
    struct node *root = toml_parse(document, strlen(document), &error_at, &error);
    const struct node *value = node_get(root, "value");
    struct node *copy = value && value->kind == kind ? node_clone(value) : NULL;
    node_free(root);
    return copy;
}

static struct node *split_at_commas(const char *text)
{
    struct node *list = node_new(NODE_LIST, NULL);
    FAK_AUTO char *copy = fak_copy(text);
    for (char *rest = copy, *item; (item = strsep(&rest, ","));) {
        item += strspn(item, " ");
        for (char *end = item + strlen(item); end > item && end[-1] == ' ';)
            *--end = '\0';
        if (!*item)
            continue;
        struct node *child = node_new(NODE_TEXT, item);
        child->untyped = true;
        node_add(list, NULL, child);
    }
    return list;
}

struct node *node_read_as(const char *text, enum node_kind kind)
{
    double number;
    switch (kind) {
    case NODE_INT:
    case NODE_NUMBER:
        if (!fak_parse_number(text, &number) || (kind == NODE_INT && number != floor(number)))
            return NULL;
        return node_scalar(kind, number);
    case NODE_BOOL:
        if (strcasecmp(text, "true") != 0 && strcasecmp(text, "false") != 0)
            return NULL;
        return node_scalar(kind, strcasecmp(text, "true") == 0);
    case NODE_LIST:
        return *text == '[' ? read_inline_toml(text, kind) : split_at_commas(text);
    case NODE_TABLE:
        return read_inline_toml(text, kind);
    default:
        return node_new(NODE_TEXT, text);
    }
}
