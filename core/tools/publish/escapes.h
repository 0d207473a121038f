/* A text with its escapes undone, and where each of its bytes came from. */
#ifndef CORE_TOOLS_PUBLISH_ESCAPES_H
#define CORE_TOOLS_PUBLISH_ESCAPES_H

#include "fakrun/text.h"

#define MOST_ESCAPINGS 8

struct unescaped {
    struct fak_text text;
    size_t *origins; /* where each byte, and the end, was in the source; NULL if unmoved */
};

#define AUTO_UNESCAPED __attribute__((cleanup(unescaped_free)))

struct unescaped without_escapes(const char *bytes, size_t size);
/* Each undoes one layer: of the escapes that start with `opening`, or the outermost of any kind.
 * They return whether there was one. */
bool unescape(struct unescaped *view, char opening);
bool unescape_layer(struct unescaped *view);
size_t origin_of(const struct unescaped *view, size_t offset);
void unescaped_free(struct unescaped *view);

#endif
