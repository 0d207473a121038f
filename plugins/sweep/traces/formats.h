/* The trace formats, and what each is read with. A format has a file, and a row in the table of
 * formats.c. */
#ifndef PLUGINS_SWEEP_TRACES_FORMATS_H
#define PLUGINS_SWEEP_TRACES_FORMATS_H

#include "plugins/sweep/traces/documents.h"
#include "plugins/sweep/traces/trace.h"

struct reading {
    struct corpus *corpus;
    struct trace trace; /* under way; the end of the file finishes it */
    struct prefixes prefixes;
    const struct trace_format *format; /* NULL until the first document has shown it */
    char **error;
};

/* Each adds one of a file's JSON documents. */
bool weka_read(struct reading *reading, const cJSON *document);
bool mooncake_read(struct reading *reading, const cJSON *document);

/* These set the error and return false, or NULL, if a key does not hold what it must. */
bool refuse(struct reading *reading, const cJSON *object, const char *key, const char *what);
bool read_seconds(struct reading *reading, const cJSON *object, const char *key, double per_s,
                  bool required, double *seconds);
/* A negative `preset` makes the key required. */
bool read_tokens(struct reading *reading, const cJSON *object, const char *key, int64_t preset,
                 uint32_t *tokens);
/* Adds a turn to the trace. `in` and `out` are the keys of its lengths. */
struct turn *read_turn(struct reading *reading, const cJSON *request, const char *in,
                       const char *out);

bool fits_context(const struct corpus *corpus, const struct turn *turn);
/* Moves the trace into the corpus, if all its turns fit, and begins a new one. */
void finish_trace(struct reading *reading);

#endif
