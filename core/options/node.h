/* A TOML document as a tree that remembers where each key and value was written. */
#ifndef CORE_OPTIONS_NODE_H
#define CORE_OPTIONS_NODE_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

struct place {
    unsigned line, column; /* line 0: nowhere in the file */
};

enum node_kind {
    NODE_TEXT,
    NODE_INT,
    NODE_NUMBER,
    NODE_BOOL,
    NODE_DATE,
    NODE_LIST,
    NODE_TABLE,
    NODE_UNKNOWN, /* it rests on a variable without a value, so its type can't be judged */
};

struct node {
    enum node_kind kind;
    char *key; /* in a table */
    struct place key_at, at;
    char *text;         /* a scalar's spelling */
    double number;      /* of an integer, a number or a boolean */
    bool untyped;       /* text from outside the file, which may be read as any type */
    bool from_variable; /* so a number may stand where text is wanted */
    struct node *first, *last, *next;
};

#define EACH_NODE(child, parent)                                                                   \
    for (struct node * (child) = (parent) ? (parent)->first : NULL; (child);                       \
         (child) = (child)->next)

struct node *node_new(enum node_kind kind, const char *text);
struct node *node_scalar(enum node_kind kind, double number);
/* Copies the value, leaving out the node's own key. */
struct node *node_clone(const struct node *node);
void node_free(struct node *node);

/* These take `child` and `value` over. A child with a key replaces the one that had that key. */
void node_add(struct node *parent, const char *key, struct node *child);
void node_become(struct node *node, struct node *value); /* keeping its key and places */

struct node *node_get(const struct node *table, const char *key);
const char *node_text(const struct node *table, const char *key); /* NULL unless text */
const char *node_kind_name(enum node_kind kind);

/* Reads untyped text as the given kind, a list being TOML's or plain "a,b". NULL if it isn't. */
struct node *node_read_as(const char *text, enum node_kind kind);

/* NULL, with a message that the caller frees, on the first syntax error. */
struct node *toml_parse(const char *text, size_t size, struct place *error_at, char **error);

#ifdef __cplusplus
}
#endif

#endif
