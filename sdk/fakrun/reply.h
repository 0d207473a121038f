/* A model's reply, streamed or not, worked out from its bytes and their times of arrival. Nothing
 * here does I/O or reads a clock. */
#ifndef FAKRUN_REPLY_H
#define FAKRUN_REPLY_H /* Layer: sdk/protocols */

#include "fakrun/calls.h"
#include "fakrun/sse.h"
#include "fakrun/transfer.h"

#define FAK_REPLY_MAX_BYTES ((size_t)256 << 20)
#define FAK_NONE (-1) /* a time or a count that the reply does not have */

enum fak_warning {
    FAK_NO_DONE = 1 << 0,
    FAK_NO_FINISH_REASON = 1 << 1,
    FAK_NO_USAGE = 1 << 2, /* so chunks were counted in place of tokens */
    FAK_SHARED_CALL_INDEX = 1 << 3,
    FAK_BUFFERED = 1 << 4,    /* the chunks came in one burst, so their gaps are not decode times */
    FAK_SHORT = 1 << 5,       /* fewer tokens than the request forced */
    FAK_OVER_LIMIT = 1 << 6,  /* more tokens than the request allowed */
    FAK_UNCOUNTABLE = 1 << 7, /* no usage, and a chunk held several tokens */
};

/* No engine decodes 10,000 tokens a second for one request, so closer chunks were held back. */
#define FAK_BURST_GAP_NS 100000
#define FAK_BURST_CHUNKS 4

/* What some streamed text says about the tokens in it. */
struct fak_shown {
    int64_t bytes, words, most_tokens;
};

struct fak_reply {
    enum fak_outcome outcome;
    char *error; /* NULL when the outcome is FAK_OK */
    unsigned warnings;
    int status;

    /* Nanoseconds after the request was sent. A token is answer text, reasoning or a tool call,
     * or a blank chunk that the server's count has room for. */
    int64_t first_token_ns, first_answer_ns, last_token_ns, end_ns;
    int64_t first_choice_ns, last_choice_ns; /* of any chunk with a choice, even an empty one */
    int64_t *chunk_ns; /* of each chunk with tokens; a chunk may hold several */
    size_t chunks;
    int64_t prompt_tokens, completion_tokens, cached_tokens; /* the server's own counts */

    struct fak_text content, reasoning;
    struct fak_calls calls;
    char *model, *finish_reason;
    cJSON *verdicts; /* a gateway's `fak` object, or NULL */
    bool streamed, simulated;
    bool drops_text; /* set it after begin to keep only the opening of each text */

    /* Set by the client: the monotonic clock at sending, and how the connection was come by. */
    int64_t sent_at_ns, connect_ns;
    int retries;
    bool reused_connection;

    /* The parser's own. */
    struct fak_sse sse;
    struct fak_text body;
    struct fak_mould {
        struct fak_text chunk;
        size_t text_at, text_size;
        bool is_answer;
        int casts;
        size_t counter_at, counter_size;
    } mould;
    size_t received, blanks;
    int64_t now_ns;
    bool done;

    int64_t unshown_tokens; /* of a reply without text: those that the server counted; else 0 */
    const struct fak_protocol *protocol; /* OpenAI's chat, unless it is set after begin */

    int64_t hidden_tokens;  /* of completion_tokens: reasoning that was counted and never sent */
    int64_t tokens_apart;   /* of completion_tokens: reasoning that the server counts apart */
    int64_t opening_tokens; /* those that came at once with the first, itself included */
    int64_t median_gap_ns;  /* between chunks; set only if there are more tokens than chunks */
    struct fak_shown shown;

    /* The parser's own. */
    struct fak_shown first_shown; /* by the first chunk, and those that came at once with it */
    int64_t reasoning_tokens, total_tokens, *blank_ns;
    size_t first_chunks, blank_chunks;
    int64_t input_parts[3]; /* where a protocol counts a prompt in parts */

    /* Of chunks that may be tokens: those with text or a call, or with an empty text and no role.
     */
    int64_t first_output_ns, last_output_ns;

    /* Set by the client. */
    char *session_token; /* a router's, to send with the session's next request; or NULL */
    bool was_forced;     /* the request forced its length */
};

#define FAK_AUTO_REPLY __attribute__((cleanup(fak_reply_free)))

/* Set `status` before the first feed. A reply must not move between begin and end. */
void fak_reply_begin(struct fak_reply *reply);
/* False when there is no point in reading on. */
bool fak_reply_feed(struct fak_reply *reply, const char *bytes, size_t size, int64_t now_ns);
/* `transport` is FAK_OK for a clean end of the body, or else how it broke, with `detail`. */
void fak_reply_end(struct fak_reply *reply, enum fak_outcome transport, const char *detail,
                   int64_t now_ns);
void fak_reply_free(struct fak_reply *reply);

double fak_reply_tpot_ms(const struct fak_reply *reply); /* as fak_tpot_ms */
/* The server's own words in the body of a refusal, cut to 500 bytes. */
char *fak_error_message(const struct fak_text *body);
const char *fak_outcome_name(enum fak_outcome outcome);
/* Outcome, times and counts, without any text: a record for `evidence/`. */
cJSON *fak_reply_evidence(const struct fak_reply *reply);
/* The same with the text, calls, verdicts and error: a record for `private/`. */
cJSON *fak_reply_transcript(const struct fak_reply *reply);

#endif
