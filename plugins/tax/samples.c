#include <math.h>

#include "plugins/tax/tax.h"

static void read_figures(struct leg_samples *leg, size_t round, const cJSON *reply)
{
    double first_ns = fak_json_number(reply, "first_token_ns", NAN);
    double decode_s = (fak_json_number(reply, "last_token_ns", NAN) - first_ns) / 1e9;
    double tokens =
        fak_json_number(reply, "unshown_tokens", fak_json_number(reply, "completion_tokens", NAN));
    double reasoning_bytes = fak_json_number(reply, "reasoning_bytes", 0);
    leg->figures[LATENCY_MS][round] = fak_json_number(reply, "end_ns", NAN) / 1e6;
    leg->figures[TTFT_MS][round] = first_ns / 1e6;
    leg->figures[DECODE_TPS][round] = decode_s > 0 && tokens > 1 ? (tokens - 1) / decode_s : NAN;
    leg->figures[TOKENS][round] = tokens;
    leg->figures[TEXT_BYTES][round] = fak_json_number(reply, "text_bytes", NAN);
    leg->figures[CACHED_TOKENS][round] = fak_json_number(reply, "cached_tokens", NAN);
    leg->figures[PROMPT_TOKENS][round] = fak_json_number(reply, "prompt_tokens", NAN);
    leg->figures[CALLS][round] = fak_json_number(reply, "calls", 0);
    leg->text_bytes += fak_json_number(reply, "text_bytes", 0);
    leg->reasoning_bytes += reasoning_bytes;
    leg->reasoned += reasoning_bytes > 0;
    leg->only_reasoned += reasoning_bytes > 0 &&
                          reasoning_bytes == leg->figures[TEXT_BYTES][round] &&
                          !fak_json_get(reply, "calls");
    leg->cut_before_call += fak_json_true(reply, "reached_limit") && !fak_json_get(reply, "calls");
    leg->buffered += !fak_json_true(reply, "streamed") ||
                     fak_json_lists(fak_json_get(reply, "warnings"), "buffered");
}

static void read_reply(struct leg_samples *leg, size_t round, const cJSON *reply,
                       bool accepts_unshown)
{
    bool unshown = fak_json_get(reply, "unshown_tokens") != NULL;
    const char *outcome = fak_or(fak_json_text(reply, "outcome"), "unknown");
    int64_t status = fak_json_integer(reply, "status", 0);
    leg->attempted++;
    leg->retries += fak_json_integer(reply, "retries", 0) > 0;
    leg->unshown += unshown;
    if (fak_equal(outcome, "ok") || (unshown && accepts_unshown))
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
    read_reply(&samples->legs[leg], (size_t)round, fak_json_get(record, "reply"),
               leg == GATEWAY && samples->accepts_unshown);
    return true;
}

static bool read_file(struct samples *samples, const struct fak_verify *host, const char *case_name,
                      size_t gateway_leg, bool accepts_unshown)
{
    *samples = (struct samples){(size_t)host->given->integer("count"), leg_name(gateway_leg),
                                .accepts_unshown = accepts_unshown};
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

/* Some gateways pass reasoning on as part of the answer. The replies' sizes show that, if reasoning
 * is a large part of them. */
static bool has_reasoning_as_answer(const struct leg_samples *raw,
                                    const struct leg_samples *gateway)
{
    double scale =
        (double)(raw->attempted - raw->failed) / (double)(gateway->attempted - gateway->failed);
    return 3 * raw->reasoning_bytes >= raw->text_bytes &&
           gateway->text_bytes * scale > raw->text_bytes - raw->reasoning_bytes / 2;
}

bool samples_lack_reasoning(const struct samples *samples)
{
    const struct leg_samples *raw = &samples->legs[RAW], *gateway = &samples->legs[GATEWAY];
    return samples->accepts_unshown ||
           (2 * raw->reasoned > raw->attempted && gateway->attempted > gateway->failed &&
            !gateway->reasoned && !has_reasoning_as_answer(raw, gateway));
}

/* A short reply of a model that thinks first is all reasoning, and a gateway that drops reasoning
 * shows nothing of it. That explains the gateway's empty replies, unless it has more of them than
 * the raw arm has such replies, by over three standard errors. */
static bool dropped_reasoning_explains_unshown(const struct samples *samples)
{
    const struct leg_samples *legs = samples->legs;
    double expected = (double)(legs[RAW].only_reasoned + legs[CONTROL].only_reasoned),
           raw_count = (double)(legs[RAW].attempted + legs[CONTROL].attempted),
           unshown = (double)legs[GATEWAY].unshown, count = (double)legs[GATEWAY].attempted;
    if (unshown == 0 || expected == 0 || legs[GATEWAY].reasoned)
        return false;
    double pooled = (expected + unshown) / (raw_count + count);
    return unshown / count - expected / raw_count <=
           3 * sqrt(pooled * (1 - pooled) * (1 / raw_count + 1 / count));
}

bool samples_load(struct samples *samples, const struct fak_verify *host, const char *case_name,
                  size_t gateway_leg)
{
    if (!read_file(samples, host, case_name, gateway_leg, false))
        return false;
    if (!dropped_reasoning_explains_unshown(samples))
        return true;
    samples_free(samples);
    return read_file(samples, host, case_name, gateway_leg, true);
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
