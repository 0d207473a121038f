/* Strict JSON on cJSON trees: a checking parser, accessors that tolerate NULL, and a writer. */
#ifndef FAKRUN_JSON_H
#define FAKRUN_JSON_H /* Layer: sdk/data */

#include <cJSON.h>

#include "fakrun/text.h"

#define FAK_JSON_MAX_DEPTH 200
#define FAK_AUTO_JSON __attribute__((cleanup(fak_json_free_variable)))
/* Visits an array's items or an object's members; a member's name is `item->string`. */
#define FAK_EACH(item, container)                                                                  \
    for (const cJSON *(item) = fak_json_first(container); (item); (item) = (item)->next)

/* Parses RFC 8259 and nothing more. It also refuses repeated keys, and the escapes that a C string
 * can't hold: \u0000 and half a surrogate pair. An error starts with "LINE:COLUMN: ". */
cJSON *fak_json_parse(const char *text, size_t size, char **error);
/* The same, but those escapes become U+FFFD: for text that a model or a tool wrote. */
cJSON *fak_json_parse_lossy(const char *text, size_t size, char **error);
cJSON *fak_json_from(const char *string); /* NULL for NULL or for bad JSON */

/* Builds a tree from a template, whose arguments the compiler checks as printf's:
 *
 *     fak_json("{kind: 'pair', id: %s, ok: %i, ms: [%g, %g], why?: %s}", id, ok, a, b, why)
 *
 * %s is a string, %i a boolean, %d %ld %lld %zu integers, %g a number, and %p a tree that the
 * result takes over. NULL and NaN give null, and a key with "?" is left out when null. */
FAK_NEVER_NULL cJSON *fak_json(const char *pattern, ...) FAK_PRINTF(1);

/* Numbers are written to round-trip, and bytes that aren't UTF-8 as U+FFFD. */
void fak_json_write(struct fak_text *out, const cJSON *json);
void fak_json_write_string(struct fak_text *out, const char *bytes, size_t size);
FAK_NEVER_NULL char *fak_json_compact(const cJSON *json);
FAK_NEVER_NULL char *fak_json_pretty(const cJSON *json); /* indented, with a final newline */

const cJSON *fak_json_get(const cJSON *object, const char *key); /* NULL when absent or null */
const cJSON *fak_json_first(const cJSON *container);
const cJSON *fak_json_at(const cJSON *array, size_t index);
size_t fak_json_size(const cJSON *container);
const char *fak_json_text(const cJSON *object, const char *key); /* NULL unless a string */
FAK_NEVER_NULL const char *fak_json_words(const cJSON *object, const char *key); /* or else "" */
double fak_json_number(const cJSON *object, const char *key, double fallback);
double fak_json_number_at(const cJSON *array, size_t index); /* or else NaN */
int64_t fak_json_integer(const cJSON *object, const char *key, int64_t fallback);
bool fak_json_true(const cJSON *object, const char *key);
bool fak_json_lists(const cJSON *array, const char *string);
bool fak_json_equal(const cJSON *a, const cJSON *b); /* exact, but for the order of members */
/* A string's own text, and any other value as JSON. */
FAK_NEVER_NULL char *fak_json_spell(const cJSON *json);
FAK_NEVER_NULL char *fak_json_join(const cJSON *array, const char *separator);
/* An array's strings, ended by NULL, as exec takes them. Free the list only. */
FAK_NEVER_NULL const char **fak_json_argv(const cJSON *array);

cJSON *fak_json_clone(const cJSON *json);
/* These two take `value` over. */
void fak_json_set(cJSON *object, const char *key, cJSON *value);
void fak_json_push(cJSON *array, cJSON *value);
void fak_json_push_format(cJSON *array, const char *format, ...) FAK_PRINTF(2);
/* Sets a copy of each member of `from` on `object`. */
void fak_json_merge(cJSON *object, const cJSON *from);
/* A copy of those members of `object` that `keys`, ended by NULL, names and that are not null. */
FAK_NEVER_NULL cJSON *fak_json_pick(const cJSON *object, const char *const *keys);
void fak_json_count(cJSON *object, const char *key); /* adds one to that member */
void fak_json_remove(cJSON *object, const char *key);
void fak_json_push_unique(cJSON *array, const char *string);
cJSON *fak_json_edit(cJSON *object, const char *key); /* a member to change; `object` owns it */

void fak_json_free_variable(cJSON **json);

#endif
