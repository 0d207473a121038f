#include <math.h>

#include "plugins/tax/tax.h"

/* The tax's own members of a line. */
struct reading {
    struct samples *samples;
    double round;
    struct fak_span leg, prompt;
};

static void read_figures(struct leg_samples *leg, size_t round, const struct fak_timing *timing)
{
    bool called = timing->calls > 0, reasoned = timing->reasoning_bytes > 0;
    leg->figures[LATENCY_MS][round] = fak_latency_ms(timing);
    leg->figures[TTFT_MS][round] = fak_ttft_ms(timing);
    leg->figures[DECODE_TPS][round] = fak_decode_tokens_per_s(timing);
    leg->figures[TOKENS][round] =
        timing->unshown_tokens > 0 ? timing->unshown_tokens : timing->completion_tokens;
    leg->figures[TEXT_BYTES][round] = timing->text_bytes;
    leg->figures[CACHED_TOKENS][round] = timing->cached_tokens;
    leg->figures[PROMPT_TOKENS][round] = timing->prompt_tokens;
    leg->figures[CALLS][round] = called ? timing->calls : 0;
    leg->text_bytes += timing->text_bytes;
    leg->reasoning_bytes += reasoned ? timing->reasoning_bytes : 0;
    leg->reasoned += reasoned;
    leg->only_reasoned += reasoned && timing->reasoning_bytes == timing->text_bytes && !called;
    leg->untimed += timing->chunks > 1 && isnan(fak_decode_tokens_per_s(timing));
    leg->cut_before_call += timing->reached_limit && !called;
    leg->buffered += !timing->streamed || timing->warnings & FAK_BUFFERED;
}

static void read_reply(struct leg_samples *leg, const struct fak_timing *timing,
                       bool accepts_unshown)
{
    bool unshown = timing->unshown_tokens > 0;
    size_t round = leg->attempted++;
    leg->retries += timing->retries > 0;
    leg->unshown += unshown;
    if (unshown ? accepts_unshown : timing->outcome == FAK_OK)
        read_figures(leg, round, timing);
    else if (!leg->failed++)
        leg->first_failure =
            fak_format(timing->status > 0 ? "%s, HTTP %g" : "%s",
                       fak_outcome_name(unshown ? FAK_EMPTY : timing->outcome), timing->status);
}

static const char *read_line(void *context, const struct fak_timing *timing)
{
    const struct reading *line = context;
    struct samples *samples = line->samples;
    FAK_AUTO char *name = fak_span_text(line->leg);
    FAK_AUTO char *prompt = fak_span_text(line->prompt);
    enum leg leg = fak_equal(name, samples->gateway.text)    ? GATEWAY
                   : fak_equal(name, leg_name(RAW).text)     ? RAW
                   : fak_equal(name, leg_name(CONTROL).text) ? CONTROL
                                                             : LEG_COUNT;
    if (leg == LEG_COUNT) /* it may be another gateway's */
        return fak_starts_with(name, leg_name(GATEWAY).text) ? NULL : "\"leg\" names no leg";
    if (!prompt || isnan(timing->text_bytes))
        return prompt ? "\"text_bytes\" is missing" : "\"prompt\" must be text";
    char *digest = *FAK_PUSH(samples->prompts, samples->prompt_count);
    memcpy(digest, prompt, strnlen(prompt, sizeof *samples->prompts - 1));
    samples->simulated |= timing->simulated;
    if (line->round < 0)
        return NULL;
    if (line->round >= (double)samples->rounds ||
        line->round != (double)samples->legs[leg].attempted)
        return "\"round\" is not the leg's next, so a line was dropped or repeated";
    read_reply(&samples->legs[leg], timing, leg != GATEWAY || samples->accepts_unshown);
    return NULL;
}

bool case_has(const struct fak_verify *host, const char *case_name, const char *file)
{
    for (size_t i = 0; host->sealed->unit(NULL, i); i++)
        if (fak_equal(host->sealed->unit(NULL, i), case_name))
            return true;
    return host->sealed->read(NULL, file, NULL) != NULL;
}

static void read_file(struct samples *samples, const struct fak_verify *host, const char *case_name,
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
    struct reading line = {samples};
    const struct fak_member own[] = {{"round", &line.round},
                                     {"leg", .value = &line.leg},
                                     {"prompt", .value = &line.prompt},
                                     {0}};
    if (case_has(host, case_name, file))
        fak_timings_read(host, NULL, file,
                         &(struct fak_timing_reader){own, false, read_line, &line});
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
    return (samples->accepts_unshown && raw->only_reasoned > raw->unshown) ||
           (2 * raw->reasoned > raw->attempted && gateway->attempted > gateway->failed &&
            !gateway->reasoned && !has_reasoning_as_answer(raw, gateway));
}

/* A short reply of a model that thinks first is all reasoning, and a gateway that drops reasoning
 * shows nothing of it; a reply of special tokens has no text on either arm. That explains the
 * gateway's empty replies, unless it has more of them than the raw arm has such replies, by over
 * three standard errors. */
static bool raw_arm_explains_unshown(const struct samples *samples)
{
    const struct leg_samples *legs = samples->legs;
    double expected = (double)(legs[RAW].only_reasoned + legs[CONTROL].only_reasoned +
                               legs[RAW].unshown + legs[CONTROL].unshown),
           raw_count = (double)(legs[RAW].attempted + legs[CONTROL].attempted),
           unshown = (double)legs[GATEWAY].unshown, count = (double)legs[GATEWAY].attempted;
    if (unshown == 0 || expected == 0 || legs[GATEWAY].reasoned)
        return false;
    double pooled = (expected + unshown) / (raw_count + count);
    return unshown / count - expected / raw_count <=
           3 * sqrt(pooled * (1 - pooled) * (1 / raw_count + 1 / count));
}

void samples_load(struct samples *samples, const struct fak_verify *host, const char *case_name,
                  size_t gateway_leg)
{
    read_file(samples, host, case_name, gateway_leg, false);
    if (!raw_arm_explains_unshown(samples))
        return;
    samples_free(samples);
    read_file(samples, host, case_name, gateway_leg, true);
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

const double *pairs_subtract(struct pairs *pairs)
{
    for (size_t i = 0; i < pairs->n; i++)
        pairs->a[i] -= pairs->b[i];
    return pairs->a;
}

void pairs_free(struct pairs *pairs)
{
    free(pairs->a);
    free(pairs->b);
}
