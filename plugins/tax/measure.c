#include "fakrun/chat.h"
#include "fakrun/digest.h"
#include "fakrun/random.h"
#include "fakrun/strain.h"
#include "plugins/tax/tax.h"

enum {
    PREFIX_WORDS = 12,
    GIVE_UP_AFTER = 8, /* failures in a row on one leg */
};

struct bench {
    const struct fak_run *host;
    const struct fak_arm *arms[LEG_COUNT];
    struct fak_http *pools[LEG_COUNT];
    size_t failures_in_a_row[LEG_COUNT], failures[LEG_COUNT]; /* in the case under way */
    struct fak_random random;
};

/* Every prompt opens with words of its own, so no leg finds another's prefix in the cache, and all
 * have as many tokens. It asks for more than any limit allows, in case ignore_eos is dropped. */
static char *fresh_prompt(struct fak_random *random)
{
    struct fak_text prompt = {0};
    for (int i = 0; i < PREFIX_WORDS; i++)
        fak_text_item(&prompt, " ", "%s", fak_words[fak_random_below(random, FAK_WORD_COUNT)]);
    fak_text_put(&prompt, ". Write a long story that uses these words.");
    return fak_text_take(&prompt);
}

static void send_one(struct bench *bench, const char *case_name, int64_t round, enum leg leg)
{
    const struct fak_run *host = bench->host;
    const struct fak_given *given = host->given;
    const struct fak_arm *arm = bench->arms[leg];
    FAK_AUTO char *prompt = fresh_prompt(&bench->random);
    FAK_AUTO_JSON cJSON *body = fak_chat_body(arm->model, fak_chat_prompt(prompt),
                                              tokens_for(given, case_name), is_streamed(case_name));
    if (given->flag("ignore_eos"))
        fak_json_set(body, "ignore_eos", fak_json("true"));
    fak_option_overlay(given, "extra_body", body);
    FAK_AUTO_REPLY struct fak_reply reply =
        fak_chat_ask(bench->pools[leg], arm, body, given->number("request_timeout_s"));

    host->met(arm, reply.model, reply.simulated);
    bench->failures_in_a_row[leg] = reply.outcome == FAK_OK ? 0 : bench->failures_in_a_row[leg] + 1;
    bench->failures[leg] += reply.outcome != FAK_OK && round >= 0;
    FAK_AUTO char *file = fak_format(SAMPLES_FILE, case_name);
    FAK_AUTO char *digest =
        fak_format("%.16s", fak_digest_json(fak_json_get(body, "messages")).hex);
    fak_record(host, file,
               fak_json("{round: %lld, leg: %s, prompt: %s, reply: %p}", (long long)round,
                        leg_names[leg], digest, fak_reply_evidence(&reply)));
    if (reply.error)
        fak_record(host, ERRORS_FILE,
                   fak_json("{case: %s, round: %lld, leg: %s, error: %s}", case_name,
                            (long long)round, leg_names[leg], reply.error));
}

static bool is_hopeless(const struct bench *bench)
{
    for (enum leg leg = 0; leg < LEG_COUNT; leg++)
        if (bench->failures_in_a_row[leg] >= GIVE_UP_AFTER)
            return true;
    return false;
}

static bool is_worth_keeping(const struct bench *bench)
{
    const struct fak_given *given = bench->host->given;
    for (enum leg leg = 0; leg < LEG_COUNT; leg++)
        if ((double)bench->failures[leg] > given->number("max_error_rate") * given->number("count"))
            return false;
    return !is_hopeless(bench);
}

/* The warm-up's rounds have negative numbers. */
static void measure_case(struct bench *bench, const char *case_name)
{
    const struct fak_run *host = bench->host;
    int64_t count = host->given->integer("count"), warmup = host->given->integer("warmup");
    memset(bench->failures_in_a_row, 0, sizeof bench->failures_in_a_row);
    memset(bench->failures, 0, sizeof bench->failures);
    struct fak_strain strain;
    fak_strain_start(&strain, fak_http_loop(bench->pools[RAW]));
    for (int64_t round = -warmup; round < count && (round <= 0 || !is_hopeless(bench)); round++) {
        host->progress(round < 0 ? 0 : (size_t)round, (size_t)count, "%s%s", case_name,
                       round < 0 ? " (warming up)" : "");
        size_t order[LEG_COUNT];
        fak_random_order(&bench->random, order, LEG_COUNT);
        for (size_t i = 0; i < LEG_COUNT; i++)
            send_one(bench, case_name, round, (enum leg)order[i]);
        if (round < 0 && is_hopeless(bench))
            round = -1;
    }
    fak_strain_stop(&strain);
    FAK_AUTO char *file = fak_format(STRAIN_FILE, case_name);
    fak_record(host, file, fak_strain_evidence(&strain));
    host->commit(is_worth_keeping(bench) ? case_name : NULL);
}

static cJSON *describe(const struct fak_arm *arm)
{
    return fak_json("{id: %s, endpoint: %s, model: %s, fronts?: %s, proxied: %i}", arm->id,
                    arm->endpoint, arm->model, arm->fronts, arm->proxy != NULL);
}

static void record_setup(const struct bench *bench)
{
    const struct fak_run *host = bench->host;
    const char *path = host->given->text("baseline");
    cJSON *baseline = path ? baseline_read(path, NULL) : NULL;
    if (baseline)
        fak_record(host, BASELINE_FILE, baseline);
    fak_record(host, SETUP_FILE,
               fak_json("{raw: %p, gateway: %p, seed: %lld, route: %s, prompt_kind: 'chat', "
                        "connections: 'one for each leg, kept alive, with TCP_NODELAY'}",
                        describe(bench->arms[RAW]), describe(bench->arms[GATEWAY]),
                        (long long)bench->random.state, FAK_CHAT_ROUTE));
    host->commit(NULL);
}

int tax_run(const struct fak_run *host)
{
    struct bench bench = {.host = host, .random = {fak_random_seed()}};
    for (enum leg leg = RAW; leg <= GATEWAY; leg++)
        if (!(bench.arms[leg] = host->open_arm(host->given->text_at("arms", leg), NULL)))
            return -1;
    bench.arms[CONTROL] = bench.arms[RAW];
    record_setup(&bench);
    FAK_AUTO_HTTP struct fak_http *raw = bench.pools[RAW] = fak_http_new(NULL);
    FAK_AUTO_HTTP struct fak_http *gateway = bench.pools[GATEWAY] =
        fak_http_new(fak_http_loop(raw));
    FAK_AUTO_HTTP struct fak_http *control = bench.pools[CONTROL] =
        fak_http_new(fak_http_loop(raw));
    for (size_t i = 0; i < host->given->count("cases"); i++)
        if (!host->committed(host->given->text_at("cases", i)))
            measure_case(&bench, host->given->text_at("cases", i));
    return 0;
}
