/* The record of one timed request: how it is stored, how it is read back, and the figures that
 * follow from it. */
#ifndef FAKRUN_TIMING_H
#define FAKRUN_TIMING_H /* Layer: sdk/client */

#include "fakrun/reply.h"
#include "fakrun/series.h"
#include "fakrun/span.h"

/* The members mean what they do in fak_reply. A number that the request does not have is NaN. */
struct fak_timing {
    enum fak_outcome outcome;
    unsigned warnings;
    double due_ns, sent_ns; /* from the start of the load; all other times are from sending */
    double first_token_ns, first_answer_ns, last_token_ns, end_ns, first_choice_ns, last_choice_ns;
    double first_output_ns, last_output_ns; /* only where they are not the tokens' own */
    double prompt_tokens, completion_tokens, cached_tokens, unshown_tokens;
    double hidden_tokens, opening_tokens;
    double words, most_tokens, median_gap_ns; /* only if tokens and chunks differ in number */
    double status, retries, chunks, calls;
    double text_bytes, reasoning_bytes; /* if the text was kept; the first includes the second */
    bool streamed, simulated, reused_connection;
    bool reached_limit; /* max_tokens ended it */
};

/* Both moments are on the monotonic clock. With `due_ns` 0, it was due when it was sent. */
struct fak_timing fak_timing_of(const struct fak_reply *reply, int64_t start_ns, int64_t due_ns);
/* Adds the record to `own`, an object with the rung's own members, and returns that. */
cJSON *fak_timing_write(const struct fak_timing *timing, cJSON *own);

/* A member of a stored record, and where it is read to. Set one of the three pointers. */
struct fak_member {
    const char *key;
    double *number;
    bool *flag;
    struct fak_span *value; /* of any other type; it points into the line */
    bool optional;          /* if absent, it is then NaN, false or {0} */
};

struct fak_timing_reader {
    const struct fak_member *own; /* the rung's own members, at most 16, ended by {0}; or NULL */
    /* Else a line may lack `due_ns`, `sent_ns` and the choices' times, as in earlier releases. */
    bool needs_schedule;
    /* Gets each line, once `own` is filled in. It returns NULL, or what is wrong with the line. */
    const char *(*each)(void *context, const struct fak_timing *timing);
    void *context;
};

/* Reads a file of this rung, or of the dependency `rung`. If the file is absent, or a line lacks a
 * member or has one of another type, the step ends with an error that names them. */
void fak_timings_read(const struct fak_verify *host, const char *rung, const char *file,
                      const struct fak_timing_reader *reader);

/* A figure of one request, or NaN if it has none. */
typedef double fak_timing_figure(const struct fak_timing *timing);

fak_timing_figure fak_ttft_ms;    /* from sending to the first token */
fak_timing_figure fak_e2el_ms;    /* from sending to the last token */
fak_timing_figure fak_latency_ms; /* from sending to the end of the reply */
/* The mean time for each token after those that came first, and its inverse. A reply has neither if
 * it came in one chunk, or if its stream does not explain the server's count. */
fak_timing_figure fak_tpot_ms, fak_decode_tokens_per_s;
/* Counted tokens for which the stream has neither text nor time; negative if it shows more. */
fak_timing_figure fak_unexplained_tokens;
/* Of those and of the hidden reasoning, the tokens that the wait for the first has no time for. */
fak_timing_figure fak_impossible_tokens;
fak_timing_figure fak_queued_ms; /* from the moment at which it was due to sending */
/* From the moment at which it was due, so they include its wait in the client. */
fak_timing_figure fak_ttft_scheduled_ms, fak_e2el_scheduled_ms;

/* Sets the columns that every row of `fakrun export --requests` has on `own`, and returns that. */
cJSON *fak_timing_row(const struct fak_timing *timing, cJSON *own);

bool fak_is_over_limit(double tokens, double limit);

/* unfinished.c. A request that was cut off shows only that its figures are at least so much. */
#define FAK_NEGLIGIBLE_SHARE 0.02 /* of a figure: a smaller doubt does not qualify it */

/* The longest that a request waited for its first output, or after its last for its end. */
fak_timing_figure fak_longest_silence_ms;
/* Whether a request that was cut off had been silent for far longer than others were before they
 * went on: `usual_ms` is the p90 of their silences. */
bool fak_is_hung(const struct fak_timing *timing, double usual_ms, double longest_ms);
/* Makes `statistic` a lower bound if requests that were cut off could change it. It is that
 * `fraction` of the `known` values, or with NaN their mean; the others are at least `bounds`. */
void fak_allow_for_unfinished(struct fak_statistic *statistic, double fraction,
                              const struct fak_sample *known, size_t n, const double *bounds,
                              size_t count);

#endif
