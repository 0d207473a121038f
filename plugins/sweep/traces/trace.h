/* Recorded sessions, ready to replay. */
#ifndef PLUGINS_SWEEP_TRACES_TRACE_H
#define PLUGINS_SWEEP_TRACES_TRACE_H

#include "fakrun/json.h"

#define NOBODY UINT32_MAX
#define MAX_PROMPT_TOKENS 16000000
#define LEAST_PEAK_TOKENS 512 /* of a generated session */
#define MAX_GENERATED_TURNS 10000
#define LONG_PEAK_TOKENS 1000000
#define MAX_TIMETABLE_ROWS 100000000

/* Prompts form a tree. A prompt is the first `shared` blocks of its parent's, and then its own up
 * to `blocks`, so it takes constant space however long it is. */
struct prompt {
    uint32_t parent; /* owns block shared - 1; NOBODY when nothing is shared */
    uint32_t shared, blocks;
    uint32_t system_end, assistant_end; /* its own blocks before these have those roles */
};

struct turn {
    /* Seconds into the recording. In an open loop, `t` is when the turn's agent starts, and `end`
     * is a later turn's own time, or 0. */
    double t, end;
    uint32_t in, out, prompt;
    uint32_t text;         /* which of the trace's texts it sends, from 1; 0 for filler */
    uint32_t model, agent; /* turns of one agent follow each other */
    /* It is due `delay_s` after the turn `after` has finished, once `waits` turns have: that one
     * and the last of each sub-agent that `joins` it. */
    double delay_s;
    uint32_t after, joins, waits;
    uint32_t first_follower, next_follower; /* the turns that are `after` this one */
};

/* A request in OpenAI's chat form. Unless it is whole, the messages of its agent's earlier turns
 * and their live replies go before its own. */
struct own_text {
    cJSON *request;
    bool is_whole;
};

struct trace {
    uint32_t block_tokens;
    /* A whole file of requests, in the order of their times. A turn that is `after` another goes on
     * from that one's prompt and reply; every other turn is due at its own time. */
    bool open_loop;
    bool is_untimed; /* it has no times, so as many agents run at once as the concurrency allows */
    struct own_text *texts;
    size_t text_count;
    struct prompt *prompts;
    struct turn *turns;
    size_t prompt_count, turn_count;
    uint32_t agents, main_agent;
};

/* Requests that share no text and wait for no other, in the order of their times from 0. */
struct timetable {
    struct arrival {
        double t;
        uint32_t in, out;
    } * arrivals;
    size_t count;
};

struct corpus {
    struct trace *traces;
    size_t count;
    struct timetable *timetables;
    size_t timetable_count;
    uint32_t usual_out; /* set before reading: the output of a row that gives none */
    size_t max_context; /* set before reading: what would not fit is left out. 0 for no limit */
    size_t too_long, orphans; /* requests left out for that, and for having no parent turn */
    size_t failed;            /* and for having failed when they were recorded */
    size_t without_output;    /* rows that got `usual_out` */
    bool counts_tokens;       /* reuse is counted in tokens, since some prompts have no blocks */
};

#define AUTO_CORPUS __attribute__((cleanup(corpus_free)))

/* corpus.c. `path` is a file or a folder. An error names the file, the line and the field. */
bool corpus_read(struct corpus *corpus, const char *path, char **error);
bool corpus_read_text(struct corpus *corpus, const struct fak_text *text, char **error);
/* Counts, and a digest of all that decides what is sent. */
cJSON *corpus_summary(const struct corpus *corpus);
double corpus_span_s(const struct corpus *corpus); /* of its open loops, one after another */
void corpus_free(struct corpus *corpus);
void trace_free(struct trace *trace);
FAK_NEVER_NULL struct turn *trace_add_turn(struct trace *trace);
bool has_user_message(const cJSON *messages); /* which a tag can open */
/* Gives a turn its own request, which this takes over. */
void trace_give_text(struct trace *trace, struct turn *turn, cJSON *request, bool is_whole);
void trace_follow(struct trace *trace, uint32_t turn, uint32_t after); /* with its delay_s */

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
/* The same at the scale of recorded coding agents, within a context of so many tokens. */
void generate_long_session(struct fak_text *out, uint64_t seed, size_t number, size_t peak_tokens);

#endif
