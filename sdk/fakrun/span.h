/* JSON read in place, for a proxy that must change one value and leave all other bytes alone. */
#ifndef FAKRUN_SPAN_H
#define FAKRUN_SPAN_H /* Layer: sdk/data */

#include "fakrun/json.h"

/* One value inside checked text. {0} is an absent value, which every function here accepts. */
struct fak_span {
    const char *at;
    size_t size;
};

/* Checks a whole document as fak_json_parse_lossy does; absent when it is not valid. */
struct fak_span fak_span_check(const char *text, size_t size, char **error);
/* The same pass also finds these members of an object. `keys` ends with NULL, and `values` starts
 * zeroed. A member that is null is found too. */
struct fak_span fak_span_check_and_find(const char *text, size_t size, const char *const *keys,
                                        struct fak_span *values, char **error);

/* Steps through an array or object: `struct fak_cursor c = {0}; while (fak_span_next(s, &c))`. */
struct fak_cursor {
    struct fak_span key, value;
};

bool fak_span_next(struct fak_span container, struct fak_cursor *cursor);
/* For a long value, which that would read twice: an array or object is left unmeasured, and is only
 * good for stepping through. Then leave it, with the cursor that reached its end. */
bool fak_span_enter(struct fak_span container, struct fak_cursor *cursor);
void fak_span_leave(struct fak_cursor *cursor, const struct fak_cursor *inner);
struct fak_span fak_span_get(struct fak_span object, const char *key); /* absent when null */
bool fak_span_is_string(struct fak_span span);
bool fak_span_is_array(struct fak_span span);
bool fak_span_is_object(struct fak_span span);
bool fak_span_is_true(struct fak_span span);
double fak_span_number(struct fak_span span, double fallback);
bool fak_span_equals(struct fak_span span, const char *string);
/* Appends a string's characters, NULs too. Half a surrogate pair becomes U+FFFD. */
void fak_span_decode(struct fak_span string, struct fak_text *out);
size_t fak_span_line(const char *text, struct fak_span span); /* its line in that text, from 1 */
char *fak_span_text(struct fak_span span);                    /* NULL unless a string */
cJSON *fak_span_parse(struct fak_span span);

/* Appends `object` with one member set to the JSON text `value`, or removed when that is NULL. */
void fak_span_write_with(struct fak_text *out, struct fak_span object, const char *key,
                         const char *value);
/* The same, on a text that holds one object. */
void fak_span_set(struct fak_text *object, const char *key, const char *value);
struct fak_span fak_span_of(const struct fak_text *checked);

#endif
