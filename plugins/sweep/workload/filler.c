#include "plugins/sweep/workload/point.h"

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
struct filler filler_new(void)
{
    struct filler filler = {fak_alloc(FILLER_WORDS, WORD_BYTES), false, 1, 0, {1, 1}, 1};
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

/* `roles` has a letter for each message, and each has `rounds` times the vocabulary. */
static double count_tokens(struct filler *filler, const struct fak_run *host,
                           const struct fak_arm *arm, const char *roles, size_t rounds)
{
    char tag[TAG_SIZE];
    tag_write(tag, 0); /* one tag for all, so that its tokens cancel */
    FAK_AUTO struct fak_part *parts = NULL;
    size_t count = 0, stretch_bytes = VOCABULARY_WORDS * WORD_BYTES;
    for (const char *letter = roles; *letter; letter++) {
        enum fak_role role = *letter == 's'   ? FAK_SYSTEM
                             : *letter == 'u' ? FAK_USER
                                              : FAK_ASSISTANT;
        size_t stretch = fak_random_seed() % (FILLER_WORDS / VOCABULARY_WORDS - rounds);
        if (letter == strchr(roles, 'u'))
            *FAK_PUSH(parts, count) = (struct fak_part){role, {tag, TAG_SIZE - 1}};
        *FAK_PUSH(parts, count) = (struct fak_part){
            role, {filler->text + stretch * stretch_bytes, rounds * stretch_bytes}};
    }
    FAK_AUTO_JSON cJSON *extra = fak_json_from(host->given->text("extra_body"));
    struct fak_query query = {
        parts,          count,          .max_tokens = filler->probe_tokens,
        .stream = true, .extra = extra, .timeout_s = host->given->number("request_timeout_s")};
    FAK_AUTO_HTTP struct fak_http *http = fak_http_new(NULL);
    FAK_AUTO_REPLY struct fak_reply reply = fak_query_ask(http, arm, &query);
    fak_met(host, arm, &reply);
    filler->refused |= reply.outcome == FAK_REFUSED || reply.outcome == FAK_SERVER_ERROR;
    return (double)reply.prompt_tokens;
}

void filler_calibrate(struct filler *filler, const struct fak_run *host, const struct fak_arm *arm,
                      bool for_traces)
{
    double short_one = count_tokens(filler, host, arm, "u", 1);
    if (filler->refused) { /* a field such as min_tokens may rule out a reply of one token */
        FAK_AUTO_JSON cJSON *extra = fak_json_from(host->given->text("extra_body"));
        filler->probe_tokens =
            fak_json_integer(extra, "min_tokens", host->given->integer("output_tokens"));
        filler->refused = false;
        short_one = count_tokens(filler, host, arm, "u", 1);
    }
    double long_one = short_one > 0 ? count_tokens(filler, host, arm, "u", PROBE_ROUNDS) : 0;
    double per_round = (long_one - short_one) / (PROBE_ROUNDS - 1);
    if (per_round < VOCABULARY_WORDS / 4.0)
        return;
    filler->calibrated = true;
    filler->per_word = per_round / VOCABULARY_WORDS;
    filler->opening[0] = filler->opening[1] = short_one - per_round;
    if (!for_traces)
        return;
    double five_messages = count_tokens(filler, host, arm, "uauau", 1);
    double with_system = count_tokens(filler, host, arm, "su", 1);
    if (five_messages > 0)
        filler->per_message = (five_messages - long_one) / (PROBE_ROUNDS - 1);
    if (with_system > 0)
        filler->opening[1] = with_system - 2 * per_round - filler->per_message;
}
