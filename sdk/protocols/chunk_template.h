/* Most chunks of a stream are the one before with another string in it. Checking that string and
 * comparing the rest validates such a chunk as fully as parsing it, at a tenth of the cost. */
#ifndef SDK_PROTOCOLS_CHUNK_TEMPLATE_H
#define SDK_PROTOCOLS_CHUNK_TEMPLATE_H

#include "fakrun/reply.h"
#include "fakrun/span.h"

/* Remembers a parsed chunk, if one piece of text is all that it adds to a reply. */
void fak_chunk_template_learn(struct fak_mould *template, const struct fak_text *chunk,
                              const cJSON *parsed);
/* The string, never empty, in which `chunk` alone differs from that one; otherwise absent. */
struct fak_span fak_chunk_template_match(const struct fak_mould *template,
                                         const struct fak_text *chunk);

#endif
