/* The trace formats, and what each is read with. A format has a file, and a row in the table of
 * formats.c. */
#ifndef PLUGINS_SWEEP_TRACES_FORMATS_H
#define PLUGINS_SWEEP_TRACES_FORMATS_H

#include "plugins/sweep/traces/documents.h"
#include "plugins/sweep/traces/trace.h"

#define MAX_SECONDS 4e9 /* a timestamp may count from 1970 */

struct timetable_reading {
    const struct timetable_format *format; /* NULL until the header has shown it */
    int time, in, out;                     /* columns */
    struct timetable timetable;
    double *day_first; /* each row's time by that reading, once the two have differed */
    double last;       /* the time of the row before */
    size_t spelling;
    bool no_month_first, no_day_first, any_offset, any_without_zone;
};

/* In a file of requests, the rows that have one session's id. */
struct agent {
    uint32_t number;
    double t;        /* of its first row */
    uint32_t tokens; /* of its history so far */
    bool has_rows, has_text, is_too_long;
};

struct reading {
    struct corpus *corpus;
    struct trace trace; /* under way; the end of the file finishes it */
    struct prefixes prefixes;
    const struct trace_format *format; /* NULL until the first document has shown it */
    size_t after_ids;                  /* how many prompts the trace had after the last hash_ids */
    struct timetable_reading table;
    void *agents; /* a search tree, by id */
    bool has_times, waits_for_replies;
    char **error;
};

/* Each adds one of a file's JSON documents. */
bool weka_read(struct reading *reading, const cJSON *document);
bool mooncake_read(struct reading *reading, const cJSON *document);
bool bailian_read(struct reading *reading, const cJSON *document);

/* timetables.c. A table_reader of a `struct reading`, and what moves its rows into the corpus. */
bool timetable_is_header(void *context, const struct table_row *row);
bool timetable_read_row(void *context, const struct table_row *row, char **error);
bool timetable_finish(struct reading *reading, const char *path, char **error);

/* requests.c. The agent with that id, a new one if it is the first. */
struct agent *agent_of(struct reading *reading, const cJSON *id);
/* Puts a file's turns into the order of their times, and links those of each agent. */
void requests_order(struct reading *reading);

/* These set the error and return false, or NULL, if a key does not hold what it must. */
bool refuse(struct reading *reading, const cJSON *object, const char *key, const char *what);
bool read_seconds(struct reading *reading, const cJSON *object, const char *key, double per_s,
                  bool required, double *seconds);
bool read_id(struct reading *reading, const cJSON *object, const char *key); /* may be absent */
/* A negative `preset` makes the key required. */
bool read_tokens(struct reading *reading, const cJSON *object, const char *key, int64_t preset,
                 uint32_t *tokens);
/* Adds a turn to the trace. `in` and `out` are the keys of its lengths. */
struct turn *read_turn(struct reading *reading, const cJSON *request, const char *in,
                       const char *out);
/* Gives the turn its prompt: the row's hash_ids, or if it may lack them, one without blocks. */
bool read_blocks(struct reading *reading, const cJSON *request, const char *in, bool required,
                 struct turn *turn);

bool fits_context(const struct corpus *corpus, size_t in, size_t out);
/* Moves the trace into the corpus, if all its turns fit, and begins a new one. */
void finish_trace(struct reading *reading);

#endif
