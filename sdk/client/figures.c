/* The one definition of each figure of a request. The order of the arithmetic is part of it, since
 * verify must get a stored run's figures again to the last bit. */
#include <math.h>

#include "fakrun/timing.h"

#define MOST_UNEXPLAINED_SHARE 0.1
#define MOST_WORDS_PER_TOKEN 1.25
#define SLACK_TOKENS 2
#define SLOWEST_TAIL 1.25 /* times the pace of the tokens that were seen */
#define FASTEST_UNSEEN 2

/* How the server's count of a reply fits its stream. */
struct decoding {
    double end_ns;      /* when the last token was made */
    double tokens;      /* made between the first token and then; NaN if the stream does not tell */
    double unexplained; /* counted, with no place in the stream; negative if it shows more */
    double pace_ns;     /* of the tokens that it has a place for */
};

static double or_zero(double value)
{
    return isnan(value) ? 0 : value;
}

/* Tokens without text, such as the special ones of a reply forced past its end, may take the time
 * up to the last chunk with a choice. A late ending with no token left for it stretches nothing. */
static bool has_silent_tail(const struct fak_timing *timing, double seen, double least)
{
    double tail_ns = timing->last_choice_ns - timing->last_token_ns;
    double pace_ns = (timing->last_token_ns - timing->first_token_ns) / (least - 1);
    if (seen > timing->most_tokens + SLACK_TOKENS)
        return tail_ns > (least > 1 ? pace_ns / 2 : seen * FAK_BURST_GAP_NS);
    return tail_ns > pace_ns / 2 && tail_ns <= (SLOWEST_TAIL * (seen - least) + 1) * pace_ns;
}

/* The most tokens that the text can hold, or its words and the pauses between them. */
static double room_for_tokens(const struct fak_timing *timing, double least, double end_ns)
{
    double steps = (end_ns - timing->first_token_ns) / timing->median_gap_ns + 1;
    double idle_tokens = fmax(steps - timing->chunks, 0) * least / timing->chunks;
    if (isnan(timing->most_tokens + steps))
        return INFINITY;
    return fmax(timing->most_tokens, least + round(FASTEST_UNSEEN * idle_tokens));
}

static struct decoding decoding_of(const struct fak_timing *timing)
{
    struct decoding decoding = {timing->last_token_ns, NAN, 0, NAN};
    if (timing->outcome != FAK_OK || timing->warnings & FAK_UNCOUNTABLE)
        return decoding;
    double seen = timing->completion_tokens - or_zero(timing->hidden_tokens);
    double least = fmax(timing->chunks, timing->words);
    bool has_tail = seen > least && has_silent_tail(timing, seen, least);
    decoding.end_ns = has_tail ? timing->last_choice_ns : timing->last_token_ns;
    double room = room_for_tokens(timing, least, decoding.end_ns);
    if (seen > room * (1 + MOST_UNEXPLAINED_SHARE) + SLACK_TOKENS)
        decoding.unexplained = seen - room;
    else if (timing->words > seen * MOST_WORDS_PER_TOKEN + SLACK_TOKENS)
        decoding.unexplained = seen - timing->words;
    /* Text without spaces may itself hold every token, and then the ending was merely late. */
    bool is_ambiguous = has_tail && seen <= timing->most_tokens &&
                        4 * timing->words < timing->chunks &&
                        seen - least > MOST_UNEXPLAINED_SHARE * seen + SLACK_TOKENS;
    double tokens = fmin(seen, room) - fmax(timing->opening_tokens, 1);
    decoding.pace_ns = tokens > 0 ? (decoding.end_ns - timing->first_token_ns) / tokens : NAN;
    if ((timing->chunks > 1 || has_tail) && tokens > 0 && !decoding.unexplained && !is_ambiguous)
        decoding.tokens = tokens;
    return decoding;
}

bool fak_is_over_limit(double tokens, double limit)
{
    return tokens > 1.02 * limit + 1; /* a step of speculation may overshoot a little */
}

double fak_unexplained_tokens(const struct fak_timing *timing)
{
    return decoding_of(timing).unexplained;
}

double fak_impossible_tokens(const struct fak_timing *timing)
{
    struct decoding decoding = decoding_of(timing);
    double unseen = fmax(decoding.unexplained, 0) + or_zero(timing->hidden_tokens);
    double wait_ns = timing->first_token_ns + timing->end_ns - decoding.end_ns;
    return fmax(unseen - FASTEST_UNSEEN * wait_ns / decoding.pace_ns - SLACK_TOKENS, 0);
}

double fak_ttft_ms(const struct fak_timing *timing)
{
    return timing->first_token_ns / 1e6;
}

double fak_e2el_ms(const struct fak_timing *timing)
{
    return decoding_of(timing).end_ns / 1e6;
}

double fak_latency_ms(const struct fak_timing *timing)
{
    return timing->end_ns / 1e6;
}

double fak_tpot_ms(const struct fak_timing *timing)
{
    struct decoding decoding = decoding_of(timing);
    return (decoding.end_ns / 1e6 - fak_ttft_ms(timing)) / decoding.tokens;
}

double fak_decode_tokens_per_s(const struct fak_timing *timing)
{
    struct decoding decoding = decoding_of(timing);
    double decode_s = (decoding.end_ns - timing->first_token_ns) / 1e9;
    return decode_s > 0 ? decoding.tokens / decode_s : NAN;
}

double fak_queued_ms(const struct fak_timing *timing)
{
    return timing->sent_ns / 1e6 - timing->due_ns / 1e6;
}

double fak_ttft_scheduled_ms(const struct fak_timing *timing)
{
    return fak_queued_ms(timing) + fak_ttft_ms(timing);
}

double fak_e2el_scheduled_ms(const struct fak_timing *timing)
{
    return fak_queued_ms(timing) + fak_e2el_ms(timing);
}

static double to_the_microsecond(double ms)
{
    return round(ms * 1000) / 1000;
}

cJSON *fak_timing_row(const struct fak_timing *timing, cJSON *own)
{
    bool ok = timing->outcome == FAK_OK, is_counted = ok && !(timing->warnings & FAK_UNCOUNTABLE);
    FAK_AUTO_JSON cJSON *columns = fak_json(
        "{outcome: %s, http_status: %g, sent_s: %g, queued_ms: %g, ttft_ms: %g, tpot_ms: %g, "
        "e2el_ms: %g, latency_ms: %g, input_tokens: %g, output_tokens: %g, cached_tokens: %g}",
        fak_outcome_name(timing->outcome), timing->status > 0 ? timing->status : NAN,
        round(timing->sent_ns / 1e3) / 1e6, to_the_microsecond(fak_queued_ms(timing)),
        to_the_microsecond(timing->chunks > 0 ? fak_ttft_ms(timing) : NAN),
        to_the_microsecond(is_counted ? fak_tpot_ms(timing) : NAN),
        to_the_microsecond(ok ? fak_e2el_ms(timing) : NAN),
        to_the_microsecond(fak_latency_ms(timing)),
        timing->prompt_tokens > 0 ? timing->prompt_tokens : NAN,
        is_counted ? timing->completion_tokens : NAN, timing->cached_tokens);
    fak_json_merge(own, columns);
    return own;
}
