#include "fakrun/clock.h"
#include "fakrun/digest.h"
#include "fakrun/footprint.h"
#include "fakrun/strain.h"
#include "plugins/tax/tax.h"

/* Of the body that the raw arm would get, since a gateway may have its own name for the model. */
static struct fak_digest digest_of(const struct bench *bench, const struct fak_query *query)
{
    FAK_AUTO_WIRE struct fak_wire wire = fak_query_encode(query, bench->legs[RAW].arm);
    fak_wire_join(&wire);
    struct fak_digest digest = fak_digest(wire.pieces->bytes, wire.pieces->size);
    digest.hex[16] = '\0';
    return digest;
}

static void send_one(struct bench *bench, int64_t round, size_t index)
{
    const struct fak_run *host = bench->host;
    struct leg_state *leg = &bench->legs[index];
    FAK_AUTO char *opening = fresh_opening(&bench->random);
    struct fak_query query = query_opened_by(&bench->queries, opening);
    query.keeps_text = true;
    FAK_AUTO_REPLY struct fak_reply reply = fak_query_ask(leg->pool, leg->arm, &query);

    fak_met(host, leg->arm, &reply);
    bool served = reply.outcome == FAK_OK || reply.unshown_tokens; /* verify judges the latter */
    leg->failures_in_a_row = served ? 0 : leg->failures_in_a_row + 1;
    leg->failures += !served && round >= 0;
    FAK_AUTO char *file = fak_format(SAMPLES_FILE, bench->case_name);
    struct fak_timing timing = fak_timing_of(&reply, bench->start_ns, 0);
    cJSON *own = fak_json("{round: %lld, leg: %s, prompt: %s}", (long long)round,
                          leg_name(index).text, digest_of(bench, &query).hex);
    fak_record(host, file, fak_timing_write(&timing, own));
    if (reply.error)
        fak_record(host, ERRORS_FILE,
                   fak_json("{case: %s, round: %lld, leg: %s, error: %s}", bench->case_name,
                            (long long)round, leg_name(index).text, reply.error));
}

bool has_given_up(const struct leg_state *leg)
{
    return leg->failures_in_a_row >= GIVE_UP_AFTER;
}

/* A case goes on for as long as the raw arm and one gateway answer. */
static bool is_hopeless(const struct bench *bench)
{
    bool any_gateway = false;
    for (size_t leg = 0; leg < bench->leg_count; leg++)
        any_gateway |= leg != RAW && leg != CONTROL && !has_given_up(&bench->legs[leg]);
    return !any_gateway || has_given_up(&bench->legs[RAW]) || has_given_up(&bench->legs[CONTROL]);
}

static bool is_worth_keeping(const struct bench *bench)
{
    const struct fak_given *given = bench->host->given;
    for (size_t leg = 0; leg < bench->leg_count; leg++)
        if (has_given_up(&bench->legs[leg]) ||
            (double)bench->legs[leg].failures >
                given->number("max_error_rate") * given->number("count"))
            return false;
    return true;
}

static void note_footprints(const struct bench *bench, cJSON *footprints, const char *moment)
{
    for (size_t leg = 0; leg < bench->leg_count; leg++) {
        cJSON *footprint =
            leg == RAW || leg == CONTROL ? NULL : fak_footprint(bench->legs[leg].arm);
        if (footprint && !fak_json_get(footprints, leg_name(leg).text))
            fak_json_set(footprints, leg_name(leg).text, fak_json("{}"));
        if (footprint)
            fak_json_set(fak_json_edit(footprints, leg_name(leg).text), moment, footprint);
    }
}

/* The warm-up's rounds have negative numbers. */
static void measure_rounds(struct bench *bench, cJSON *footprints)
{
    const struct fak_run *host = bench->host;
    int64_t count = host->given->integer("count"), warmup = host->given->integer("warmup");
    FAK_AUTO size_t *order = fak_alloc(bench->leg_count, sizeof *order);
    for (int64_t round = -warmup; round < count && (round <= 0 || !is_hopeless(bench)); round++) {
        host->progress(round < 0 ? 0 : (size_t)round, (size_t)count, "%s%s", bench->case_name,
                       round < 0 ? " (warming up)" : "");
        if (round == 0 || round == count / 4)
            note_footprints(bench, footprints, round ? "quarter" : "start");
        fak_random_order(&bench->random, order, bench->leg_count);
        for (size_t i = 0; i < bench->leg_count; i++)
            if (round == 0 || !has_given_up(&bench->legs[order[i]]))
                send_one(bench, round, order[i]);
        if (round < 0 && is_hopeless(bench))
            round = -1;
    }
}

static void measure_case(struct bench *bench, const char *case_name)
{
    const struct fak_run *host = bench->host;
    bench->case_name = case_name;
    bench->queries = case_queries_for(host->given, case_name);
    bench->start_ns = fak_now_ns();
    for (size_t leg = 0; leg < bench->leg_count; leg++)
        bench->legs[leg].failures = bench->legs[leg].failures_in_a_row = 0;
    cJSON *footprints = fak_json("{}");
    struct fak_strain strain;
    fak_strain_start(&strain, fak_http_loop(bench->legs[RAW].pool));
    measure_rounds(bench, footprints);
    fak_strain_stop(&strain);
    note_footprints(bench, footprints, "end");
    if (host->given->count("concurrency") && !is_hopeless(bench))
        measure_throughput(bench);
    note_footprints(bench, footprints, "loaded");
    FAK_AUTO char *strain_file = fak_format(STRAIN_FILE, case_name);
    FAK_AUTO char *footprint_file = fak_format(FOOTPRINT_FILE, case_name);
    fak_record(host, strain_file, fak_strain_evidence(&strain));
    fak_record(host, footprint_file, footprints);
    host->commit(is_worth_keeping(bench) ? case_name : NULL);
    case_queries_free(&bench->queries);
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
    cJSON *setup = fak_json("{}");
    for (size_t leg = 0; leg < bench->leg_count; leg++)
        if (leg != CONTROL)
            fak_json_set(setup, leg_name(leg).text, describe(bench->legs[leg].arm));
    const struct fak_protocol *protocol = fak_protocol_of(bench->legs[RAW].arm);
    FAK_AUTO char *version = fak_engine_version(bench->legs[RAW].arm, VERSION_TIMEOUT_S);
    FAK_AUTO_JSON cJSON *method =
        fak_json("{seed: %lld, route: %s, prompt_kind: %s, engine_version?: %s, "
                 "connections: 'one for each leg, kept alive, with TCP_NODELAY'}",
                 (long long)bench->random.state, protocol->route, protocol->name, version);
    fak_json_merge(setup, method);
    fak_record(host, SETUP_FILE, setup);
    host->commit(NULL);
}

int tax_run(const struct fak_run *host)
{
    size_t arms = host->given->count("arms");
    FAK_AUTO struct leg_state *legs = fak_alloc(arms + 1, sizeof *legs);
    struct bench bench = {host, legs, arms + 1, {fak_random_seed()}};
    for (size_t i = 0; i < arms; i++)
        if (!(legs[leg_of_arm(i)].arm = host->open_arm(host->given->text_at("arms", i), NULL)))
            return -1;
    legs[CONTROL].arm = legs[RAW].arm;
    record_setup(&bench);
    size_t concurrency = (size_t)host->given->integer("concurrency");
    FAK_AUTO char *error = NULL;
    for (size_t leg = 0; leg < bench.leg_count; leg++) {
        legs[leg].pool = fak_http_new(leg == RAW ? NULL : fak_http_loop(legs[RAW].pool));
        if (concurrency && leg != CONTROL && !error)
            legs[leg].load = fak_load_new(legs[leg].arm, concurrency, 1, &error);
    }
    for (size_t i = 0; i < host->given->count("cases") && !error; i++)
        if (!host->committed(host->given->text_at("cases", i)))
            measure_case(&bench, host->given->text_at("cases", i));
    for (size_t leg = bench.leg_count; leg--;) { /* the first owns the loop */
        fak_load_free_variable(&legs[leg].load);
        fak_http_free(legs[leg].pool);
    }
    return error ? host->given->fail("%s", error) : 0;
}
