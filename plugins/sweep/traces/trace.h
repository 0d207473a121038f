/* Recorded sessions, ready to replay. */
#ifndef PLUGINS_SWEEP_TRACES_TRACE_H
#define PLUGINS_SWEEP_TRACES_TRACE_H

#include "fakrun/json.h"

#define NOBODY UINT32_MAX
#define MAX_PROMPT_TOKENS 16000000
#define LEAST_PEAK_TOKENS 512 /* of a generated session */
#define MAX_GENERATED_TURNS 10000

/* Prompts form a tree. A prompt is the first `shared` blocks of its parent's, and then its own up
 * to `blocks`, so it takes constant space however long it is. */
struct prompt {
    uint32_t parent; /* owns block shared - 1; NOBODY when nothing is shared */
    uint32_t shared, blocks;
    uint32_t system_end, assistant_end; /* its own blocks before these have those roles */
};

struct turn {
    double t, end; /* seconds into the recording */
    uint32_t in, out, prompt;
    uint32_t model, agent; /* turns of one agent follow each other */
    /* It is due `delay_s` after the turn `after` has finished, once `waits` turns have: that one
     * and the last of each sub-agent that `joins` it. */
    double delay_s;
    uint32_t after, joins, waits;
    uint32_t first_follower, next_follower; /* the turns that are `after` this one */
};

struct trace {
    uint32_t block_tokens;
    bool open_loop; /* no sessions: each turn is due at its own time, and they are in that order */
    struct prompt *prompts;
    struct turn *turns;
    size_t prompt_count, turn_count;
    uint32_t agents, main_agent;
};

struct corpus {
    struct trace *traces;
    size_t count;
    size_t max_context; /* set before reading: what would not fit is left out. 0 for no limit */
    size_t too_long, orphans; /* requests left out for that, and for having no parent turn */
};

#define AUTO_CORPUS __attribute__((cleanup(corpus_free)))

/* corpus.c. `path` is a file or a folder. An error names the file, the line and the field. */
bool corpus_read(struct corpus *corpus, const char *path, char **error);
bool corpus_read_text(struct corpus *corpus, const struct fak_text *text, char **error);
/* Counts, and a digest of all that decides what is sent. */
cJSON *corpus_summary(const struct corpus *corpus);
void corpus_free(struct corpus *corpus);

/* formats.c. Adds the traces of one file, or of `text` under that name. */
bool formats_read(struct corpus *corpus, const char *path, const struct fak_text *text,
                  char **error);

/* prefixes.c. Builds a trace's tree of prompts from their block ids. Start with {0}. */
struct prefixes {
    struct range *ranges;
    struct own_ids *own; /* by prompt */
    size_t range_count, count;
    uint32_t *buckets;
    size_t bucket_count;
};

uint32_t prefixes_add(struct prefixes *prefixes, struct trace *trace, const uint64_t *ids,
                      size_t count, size_t repeated);
void prefixes_free(struct prefixes *prefixes); /* leaves it empty */
uint32_t common_blocks(const struct trace *trace, uint32_t a, uint32_t b);

/* agents.c. Links the turns of one recorded list, which may hide several agents' requests. Its
 * first turn follows `parent`, which may be NOBODY. Returns the main agent's number. */
uint32_t agents_link(struct trace *trace, uint32_t first, uint32_t count, uint32_t parent,
                     uint32_t system_blocks);
/* Makes the first turn of `agent` that is after `parent` and not before `t` wait for `last`. */
void agents_join(struct trace *trace, uint32_t last, uint32_t agent, uint32_t parent, double t);

/* generate.c. Appends one invented coding session as a line in the WEKA format. */
void generate_session(struct fak_text *out, uint64_t seed, size_t number, size_t turns,
                      size_t peak_tokens);

#endif
