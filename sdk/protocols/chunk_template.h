/* Most chunks of a stream are the one before with another string in it, and perhaps another
 * "sequence_number". Checking those and comparing the rest validates such a chunk as fully as
 * parsing it, at a tenth of the cost. */
#ifndef SDK_PROTOCOLS_CHUNK_TEMPLATE_H
#define SDK_PROTOCOLS_CHUNK_TEMPLATE_H

#include "fakrun/reply.h"
#include "fakrun/span.h"

/* Remembers a chunk that adds nothing to the reply but one piece of `text`. `path` has the keys
 * that lead to that piece; "0" is a list's first item. */
void fak_chunk_template_learn(struct fak_reply *reply, const struct fak_text *chunk,
                              const char *const *path, const struct fak_text *text);
/* The string, never empty, in which `chunk` differs from that one; otherwise absent. */
struct fak_span fak_chunk_template_match(const struct fak_mould *template,
                                         const struct fak_text *chunk);

#endif
