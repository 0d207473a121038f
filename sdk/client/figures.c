/* The one definition of each figure of a request. The order of the arithmetic is part of it, since
 * verify must get a stored run's figures again to the last bit. */
#include <math.h>

#include "fakrun/timing.h"

double fak_ttft_ms(const struct fak_timing *timing)
{
    return timing->first_token_ns / 1e6;
}

double fak_e2el_ms(const struct fak_timing *timing)
{
    return timing->last_token_ns / 1e6;
}

double fak_latency_ms(const struct fak_timing *timing)
{
    return timing->end_ns / 1e6;
}

/* Those after the first. A reply that came in one chunk does not show how long they took. */
static double decoded_tokens(const struct fak_timing *timing)
{
    bool shown = timing->outcome == FAK_OK && timing->chunks > 1 && timing->completion_tokens > 1;
    return shown ? timing->completion_tokens - 1 : NAN;
}

double fak_tpot_ms(const struct fak_timing *timing)
{
    return (fak_e2el_ms(timing) - fak_ttft_ms(timing)) / decoded_tokens(timing);
}

double fak_decode_tokens_per_s(const struct fak_timing *timing)
{
    double decode_s = (timing->last_token_ns - timing->first_token_ns) / 1e9;
    return decode_s > 0 ? decoded_tokens(timing) / decode_s : NAN;
}

static double queued_ms(const struct fak_timing *timing)
{
    return timing->sent_ns / 1e6 - timing->due_ns / 1e6;
}

double fak_ttft_scheduled_ms(const struct fak_timing *timing)
{
    return queued_ms(timing) + fak_ttft_ms(timing);
}

double fak_e2el_scheduled_ms(const struct fak_timing *timing)
{
    return queued_ms(timing) + fak_e2el_ms(timing);
}
