#include "plugins/sweep/workload/point.h"

#include <math.h>

#define EXACT 1e-3
#define GOLDEN_SHARE 0.6180339887 /* steps of it spread evenly, however many are taken */

/* Common words of one length, so that a count of words is a count of bytes. */
static const char vocabulary[] =
    " about after again apple black board bread bring brown build chair child clean"
    " close cloud dance dream drive earth field floor fruit glass grass green group"
    " happy heart horse house large light money month mouth music night north ocean"
    " paper party place plant point power quick river round sheep short sleep small"
    " sound south space stone story sugar table train voice water white world";

enum {
    VOCABULARY_WORDS = (sizeof vocabulary - 1) / WORD_BYTES,
    PROBE_ROUNDS = 5,
    FEWEST_TEXT_PROBES = 32,
    TEXT_PROBES = 128,
    TEXT_PROBE_TOKENS = 240,
    ENOUGH_TOKENS = 64, /* for a server's floor on a reply's limit */
};

uint64_t mix(uint64_t a, uint64_t b)
{
    return fak_random_next(&(struct fak_random){fak_random_next(&(struct fak_random){a}) ^ b});
}

void tag_write(char tag[TAG_SIZE], uint64_t key)
{
    memcpy(tag, "[rid:0123456789ab]\\n\\n", TAG_SIZE);
    fak_random_hex(&(struct fak_random){key}, tag + strlen("[rid:"), 12);
    tag[strlen(tag)] = ']';
}

void filler_free(struct filler *filler)
{
    free(filler->text);
}

/* Each stretch of the vocabulary's length has every word once. So even where words differ in
 * tokens, a passage is within a few tokens of the mean. */
struct filler filler_new(struct workload *workload)
{
    struct filler filler = {fak_alloc(FILLER_WORDS, WORD_BYTES),
                            workload->pool.count ? &workload->pool : NULL,
                            false,
                            1,
                            0,
                            {1, 1},
                            1};
    struct fak_random random = {0};
    size_t order[VOCABULARY_WORDS];
    for (size_t word = 0; word < FILLER_WORDS; word++) {
        if (word % VOCABULARY_WORDS == 0)
            fak_random_order(&random, order, VOCABULARY_WORDS);
        memcpy(filler.text + word * WORD_BYTES,
               vocabulary + order[word % VOCABULARY_WORDS] * WORD_BYTES, WORD_BYTES);
    }
    return filler;
}

struct calibration {
    struct filler *filler;
    const struct fak_run *host;
    const struct fak_arm *arm;
    struct fak_http *http;
    const cJSON *extra;
    char tag[TAG_SIZE]; /* one for all, so that its tokens cancel */
    size_t asked;
};

/* The first request also finds the server's floor on a reply's limit. */
static double count_parts(struct calibration *calibration, const struct fak_part *parts,
                          size_t count)
{
    const struct fak_given *given = calibration->host->given;
    struct filler *filler = calibration->filler;
    double enough = fmax(fmax(ENOUGH_TOKENS, given->number("output_tokens")),
                         fak_json_number(calibration->extra, "min_tokens", 0));
    struct fak_query query = {parts,
                              count,
                              .max_tokens = filler->least_limit,
                              .stream = true,
                              .folds_system = filler->folds_system,
                              .extra = calibration->extra,
                              .timeout_s = given->number("request_timeout_s")};
    FAK_AUTO_REPLY struct fak_reply reply =
        fak_query_ask_briefly(calibration->host, calibration->http, calibration->arm, &query,
                              calibration->asked++ ? 0 : (int64_t)enough);
    filler->least_limit = query.max_tokens;
    bool is_refused = reply.outcome == FAK_REFUSED || reply.outcome == FAK_SERVER_ERROR;
    if (parts->role == FAK_SYSTEM && !filler->folds_system && fak_refuses_system(&reply)) {
        filler->folds_system = true;
        calibration->host->say("arm \"%s\" refuses a system message (%s), so its text opens the "
                               "first user message",
                               calibration->arm->id, reply.error);
        return count_parts(calibration, parts, count);
    }
    if (reply.outcome != FAK_EMPTY) /* one token may well have no text */
        fak_met(calibration->host, calibration->arm, &reply);
    filler->refused |= is_refused;
    return (double)reply.prompt_tokens;
}

/* `roles` has a letter for each message, and each has `rounds` times the vocabulary. */
static double count_words(struct calibration *calibration, const char *roles, size_t rounds)
{
    FAK_AUTO struct fak_part *parts = NULL;
    size_t count = 0, stretch_bytes = VOCABULARY_WORDS * WORD_BYTES;
    for (const char *letter = roles; *letter; letter++) {
        enum fak_role role = *letter == 's'   ? FAK_SYSTEM
                             : *letter == 'u' ? FAK_USER
                                              : FAK_ASSISTANT;
        size_t stretch = fak_random_seed() % (FILLER_WORDS / VOCABULARY_WORDS - rounds);
        if (letter == strchr(roles, 'u'))
            *FAK_PUSH(parts, count) = (struct fak_part){role, {calibration->tag, TAG_SIZE - 1}};
        *FAK_PUSH(parts, count) = (struct fak_part){
            role, {calibration->filler->text + stretch * stretch_bytes, rounds * stretch_bytes}};
    }
    return parts ? count_parts(calibration, parts, count) : NAN;
}

/* It stops early for a server whose counts the features explain exactly. */
static void weigh_pool(struct calibration *calibration)
{
    const struct filler *filler = calibration->filler;
    struct pool *pool = filler->pool;
    struct text_probe probes[TEXT_PROBES];
    double weights[FEATURE_COUNT];
    size_t asked = 0;
    while (asked < TEXT_PROBES &&
           (asked != FEWEST_TEXT_PROBES || weights_fit(probes, asked, weights) > EXACT)) {
        size_t i = asked++,
               first = (size_t)(fmod((double)i * GOLDEN_SHARE, 1) * (double)pool->count),
               count = pool_span(pool, first, TEXT_PROBE_TOKENS);
        const struct fak_part parts[] = {{FAK_USER, {calibration->tag, TAG_SIZE - 1}},
                                         {FAK_USER, pool_piece(pool, first, count)}};
        calibration->host->progress(i, TEXT_PROBES, "measuring the tokenizer");
        pool_features(pool, first, count, probes[i].features);
        probes[i].tokens = count_parts(calibration, parts, FAK_COUNT(parts)) - filler->opening[0];
        if (probes[i].tokens <= 0) {
            calibration->filler->calibrated = false;
            return;
        }
    }
    weights_fit(probes, asked, weights);
    pool_weigh(pool, weights);
}

void filler_calibrate(struct filler *filler, const struct fak_run *host, const struct fak_arm *arm,
                      const struct workload *workload)
{
    FAK_AUTO_JSON cJSON *extra = fak_json_from(host->given->text("extra_body"));
    FAK_AUTO_HTTP struct fak_http *http = fak_http_new(NULL);
    struct calibration calibration = {filler, host, arm, http, extra};
    tag_write(calibration.tag, 0);
    double short_one = count_words(&calibration, "u", 1);
    double long_one = short_one > 0 ? count_words(&calibration, "u", PROBE_ROUNDS) : 0;
    double per_round = (long_one - short_one) / (PROBE_ROUNDS - 1);
    bool has_history = workload->corpus.count > 0;
    double five_messages = has_history && per_round > 0 ? count_words(&calibration, "uauau", 1) : 0;
    double with_system = has_history && !filler->refused ? count_words(&calibration, "su", 1) : 0;
    if (per_round < VOCABULARY_WORDS / 4.0)
        return;
    filler->calibrated = true;
    filler->per_word = per_round / VOCABULARY_WORDS;
    filler->opening[0] = filler->opening[1] = short_one - per_round;
    if (five_messages > 0)
        filler->per_message = (five_messages - long_one) / (PROBE_ROUNDS - 1);
    if (with_system > 0)
        filler->opening[1] = with_system - 2 * per_round - filler->per_message;
    if (filler->pool)
        weigh_pool(&calibration);
}
