#include <math.h>

#include "plugins/tax/tax.h"

static void read_figures(struct leg_samples *leg, size_t round, const cJSON *reply)
{
    double first_ns = fak_json_number(reply, "first_token_ns", NAN);
    double decode_s = (fak_json_number(reply, "last_token_ns", NAN) - first_ns) / 1e9;
    double tokens = fak_json_number(reply, "completion_tokens", NAN);
    leg->figures[LATENCY_MS][round] = fak_json_number(reply, "end_ns", NAN) / 1e6;
    leg->figures[TTFT_MS][round] = first_ns / 1e6;
    leg->figures[DECODE_TPS][round] = decode_s > 0 && tokens > 1 ? (tokens - 1) / decode_s : NAN;
    leg->figures[TOKENS][round] = tokens;
    leg->figures[TEXT_BYTES][round] = fak_json_number(reply, "text_bytes", NAN);
    leg->figures[CACHED_TOKENS][round] = fak_json_number(reply, "cached_tokens", NAN);
    leg->figures[PROMPT_TOKENS][round] = fak_json_number(reply, "prompt_tokens", NAN);
    leg->figures[CALLS][round] = fak_json_number(reply, "calls", 0);
    leg->buffered += !fak_json_true(reply, "streamed") ||
                     fak_json_lists(fak_json_get(reply, "warnings"), "buffered");
}

static void read_reply(struct leg_samples *leg, size_t round, const cJSON *reply)
{
    const char *outcome = fak_or(fak_json_text(reply, "outcome"), "unknown");
    int64_t status = fak_json_integer(reply, "status", 0);
    leg->attempted++;
    leg->retries += fak_json_integer(reply, "retries", 0) > 0;
    if (fak_equal(outcome, "ok"))
        read_figures(leg, round, reply);
    else if (!leg->failed++)
        leg->first_failure =
            status ? fak_format("%s, HTTP %lld", outcome, (long long)status) : fak_copy(outcome);
}

static bool read_line(void *context, const char *line, size_t size)
{
    struct samples *samples = context;
    FAK_AUTO_JSON cJSON *record = fak_json_parse(line, size, NULL);
    int64_t round = fak_json_integer(record, "round", INT64_MAX);
    const char *prompt = fak_json_text(record, "prompt");
    const char *name = fak_json_words(record, "leg");
    enum leg leg = fak_equal(name, samples->gateway.text)    ? GATEWAY
                   : fak_equal(name, leg_name(RAW).text)     ? RAW
                   : fak_equal(name, leg_name(CONTROL).text) ? CONTROL
                                                             : LEG_COUNT;
    if (leg == LEG_COUNT)
        return fak_starts_with(name, leg_name(GATEWAY).text); /* another gateway's */
    if (round >= (int64_t)samples->rounds || !prompt)
        return false;
    char *digest = *FAK_PUSH(samples->prompts, samples->prompt_count);
    memcpy(digest, prompt, strnlen(prompt, sizeof *samples->prompts - 1));
    samples->simulated |= fak_json_true(fak_json_get(record, "reply"), "simulated");
    if (round < 0)
        return true;
    if (samples->legs[leg].attempted != (size_t)round) /* none may be dropped or repeated */
        return false;
    read_reply(&samples->legs[leg], (size_t)round, fak_json_get(record, "reply"));
    return true;
}

bool samples_load(struct samples *samples, const struct fak_verify *host, const char *case_name,
                  size_t gateway_leg)
{
    *samples = (struct samples){(size_t)host->given->integer("count"), leg_name(gateway_leg)};
    for (enum leg leg = 0; leg < LEG_COUNT; leg++) {
        for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
            double *values = samples->legs[leg].figures[figure] =
                fak_alloc(samples->rounds, sizeof *values);
            for (size_t round = 0; round < samples->rounds; round++)
                values[round] = NAN;
        }
    }
    FAK_AUTO char *file = fak_format(SAMPLES_FILE, case_name);
    return host->sealed->lines(NULL, file, read_line, samples);
}

static int compare_digests(const void *a, const void *b)
{
    return strcmp(a, b);
}

size_t samples_repeated_prompts(struct samples *samples)
{
    size_t repeated = 0;
    if (samples->prompts)
        qsort(samples->prompts, samples->prompt_count, sizeof *samples->prompts, compare_digests);
    for (size_t i = 1; samples->prompts && i < samples->prompt_count; i++)
        repeated += fak_equal(samples->prompts[i - 1], samples->prompts[i]);
    return repeated;
}

void samples_free(struct samples *samples)
{
    for (enum leg leg = 0; leg < LEG_COUNT; leg++) {
        for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
            free(samples->legs[leg].figures[figure]);
        free(samples->legs[leg].first_failure);
    }
    free(samples->prompts);
}

struct pairs pairs_of(const struct samples *samples, enum figure figure, enum leg a, enum leg b)
{
    struct pairs pairs = {fak_alloc(samples->rounds, sizeof(double)),
                          fak_alloc(samples->rounds, sizeof(double)), 0};
    for (size_t round = 0; round < samples->rounds; round++) {
        pairs.a[pairs.n] = samples->legs[a].figures[figure][round];
        pairs.b[pairs.n] = samples->legs[b].figures[figure][round];
        pairs.n += !isnan(pairs.a[pairs.n] + pairs.b[pairs.n]);
    }
    return pairs;
}

void pairs_free(struct pairs *pairs)
{
    free(pairs->a);
    free(pairs->b);
}
