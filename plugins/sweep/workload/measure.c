#include <math.h>
#include <unistd.h>

#include "fakrun/clock.h"
#include "fakrun/digest.h"
#include "plugins/sweep/workload/point.h"

#define VERSION_TIMEOUT_S 10.0
#define LONG_TRACE_S 60.0

enum {
    SETTLE_US = 50000, /* an engine counts a request a moment after answering it */
    SETTLE_TRIES = 20,
    SHORTEST_INSERTED = 128, /* tokens of a prompt that goes between recorded ones */
};

struct measurement {
    struct point point;
    cJSON *facts;
};

static void after_warmup(void *context)
{
    struct measurement *measurement = context;
    struct point *point = &measurement->point;
    fak_json_set(measurement->facts, "warmup",
                 fak_json("{sent: %zu, failed: %zu}", point->sent, point->failed));
    usleep(SETTLE_US);
    fak_json_set(measurement->facts, "counters_before", fak_counters_read(point->arm));
    point->sampler = fak_sampler_new(point->arm, engine_may_be_local(point->host, point->arm));
}

static void record_lines(const struct point *point, const char *file, const struct fak_text *lines)
{
    if (lines->size)
        point->host->append(file, lines->bytes, lines->size);
}

static void record_samples(const struct point *point)
{
    FAK_AUTO_TEXT struct fak_text server = {0};
    FAK_AUTO_TEXT struct fak_text energy = {0};
    FAK_AUTO char *server_file = fak_format(SERVER_FILE, point->plan.name);
    FAK_AUTO char *energy_file = fak_format(ENERGY_FILE, point->plan.name);
    fak_sampler_finish(point->sampler, &server, &energy);
    record_lines(point, server_file, &server);
    record_lines(point, energy_file, &energy);
}

static cJSON *settled_counters(const struct point *point, const cJSON *before)
{
    for (int tries = 1;; tries++) {
        cJSON *after = fak_counters_read(point->arm);
        double missing =
            (double)point->tokens - fak_counters_rise(before, after, "generated_tokens", "decode");
        if (isnan(missing) || missing <= 0 || tries == SETTLE_TRIES)
            return after;
        cJSON_Delete(after);
        usleep(SETTLE_US);
    }
}

static uint64_t salt_for(const struct fak_run *host, const char *point)
{
    FAK_AUTO char *name = fak_format("%s %s %lld %s", host->given->run_id, host->given->rung,
                                     (long long)host->attempt, point);
    FAK_AUTO char *digits = fak_format("%.16s", fak_digest(name, strlen(name)).hex);
    return strtoull(digits, NULL, 16);
}

/* NULL unless the arm's pages are on pods. */
static cJSON *find_pods(const struct point *point)
{
    const struct fak_run *host = point->host;
    return FAK_HAS(host, find_pods) ? fak_json_from(host->find_pods(point->arm)) : NULL;
}

cJSON *measure_point(struct point point)
{
    const struct fak_run *host = point.host;
    const struct fak_given *given = host->given;
    FAK_AUTO char *error = NULL;
    FAK_AUTO_LOAD struct fak_load *load =
        fak_load_new(point.arm, point.plan.concurrency, (size_t)given->integer("threads"), &error);
    if (!load) {
        given->fail("%s", error);
        return NULL;
    }
    cJSON *pods = find_pods(&point);
    bool resets = given->count("reset_cache") ? given->flag("reset_cache") : point.arm->managed;
    point.load = load;
    point.salt = salt_for(host, point.plan.name);
    if (point.workload->kind == FIXED) {
        double mean_share = (1 + given->number("range_ratio")) / 2;
        point.usual_in = (size_t)ceil((double)point.plan.input_tokens * mean_share);
        point.usual_out = (size_t)ceil((double)point.plan.output_tokens * mean_share);
    }
    __attribute__((cleanup(canaries_free))) struct canaries *canaries = point.canaries =
        canary_share_of(given) > 0 && !point.plan.is_scout
            ? canaries_new(&point, salt_for(host, "keys"))
            : NULL;
    if (canaries)
        canaries_ask_first(&point);
    FAK_AUTO char *shortfall = NULL;
    cJSON *was_reset = resets ? fak_json("%i", caches_reset(point.arm, &shortfall)) : NULL;
    struct measurement measurement = {
        point, fak_json("{concurrency: %zu, rate?: %g, cache_reset: %p, reset_shortfall?: %s}",
                        point.plan.concurrency, point.plan.rate > 0 ? point.plan.rate : NAN,
                        was_reset, shortfall)};
    struct phases phases = {after_warmup, &measurement};
    cJSON *facts = measurement.facts;
    const struct corpus *corpus = &point.workload->corpus;
    fak_json_set(facts, "client",
                 (corpus->count             ? replay_run
                  : corpus->timetable_count ? timetable_run
                                            : fixed_run)(&measurement.point, &phases));
    fak_json_set(facts, "counters_after",
                 settled_counters(&measurement.point, fak_json_get(facts, "counters_before")));
    record_samples(&measurement.point);
    if (canaries)
        fak_json_set(facts, "canaries", canaries_ask_again(&measurement.point));
    if (pods)
        fak_json_set(facts, "pods", fak_json("{before: %p, after: %p}", pods, find_pods(&point)));
    fak_json_set(facts, "started_s",
                 fak_json("%g", round(1000 * fak_wall_seconds(measurement.point.start_ns)) / 1000));
    fak_json_set(facts, "sent", fak_json("%zu", measurement.point.sent));
    fak_json_set(facts, "abandoned", fak_json("%s", measurement.point.abandoned));
    if (measurement.point.unsent)
        fak_json_set(facts, "unsent", fak_json("%zu", measurement.point.unsent));
    FAK_AUTO char *file = fak_format(POINT_FILE, point.plan.name);
    fak_record(host, file, fak_json_clone(facts));
    return facts;
}

/* The arm's own count, or else the one that a rung which describes its deployment has pinned. */
static int64_t gpus_of(const struct point *point)
{
    FAK_AUTO_JSON cJSON *rungs = fak_pinned(point->host->given, FAK_LIST("rungs"));
    int64_t gpus = point->arm->gpus;
    FAK_EACH (need, fak_json_get(fak_json_get(rungs, point->host->given->rung), "needs"))
        if (!gpus)
            gpus = fak_json_integer(
                fak_json_get(fak_json_get(fak_json_get(rungs, need->valuestring), "pins"),
                             "arm_gpus"),
                point->arm->id, 0);
    return gpus;
}

static void record_setup(const struct point *point)
{
    const struct filler *filler = point->filler;
    struct fak_query query = query_for(point, 1);
    FAK_AUTO_WIRE struct fak_wire wire = fak_query_encode(&query, point->arm);
    FAK_AUTO char *version = fak_engine_version(point->arm, VERSION_TIMEOUT_S);
    fak_record(point->host, SETUP_FILE,
               fak_json("{arm: %s, model: %s, engine_version: %s, engine: %p, gpus: %lld, "
                        "started_at: %s, "
                        "workload: %p, forces_length: %i, simulated: %i, "
                        "calibration: {usable: %i, refused: %i, per_word: %g, per_message: %g, "
                        "opening: [%g, %g], least_limit: %zu, folds_system: %i}}",
                        point->arm->id, point->arm->model, version,
                        engine_describe(point->host, point->arm), (long long)gpus_of(point),
                        fak_date_now().text, workload_describe(point->workload, point->host->given),
                        wire.forced_tokens > 0, point->arm->simulated, filler->calibrated,
                        filler->refused, filler->per_word, filler->per_message, filler->opening[0],
                        filler->opening[1], point->least_out, filler->folds_system));
    point->host->commit(NULL);
}

/* Real prompts have no count before they are sent, so a token is taken to be four bytes. */
static void set_usual_lengths(struct point *point)
{
    const struct workload *workload = point->workload;
    FAK_AUTO_JSON cJSON *corpus = corpus_summary(&workload->corpus);
    double count = fak_json_number(corpus, "requests", 0),
           in = fak_json_number(corpus, "input_tokens", 0),
           out = fak_json_number(corpus, "output_tokens", 0);
    FAK_EACH (request, workload->prompts.requests) {
        FAK_AUTO char *messages = fak_json_compact(fak_json_get(request, "messages"));
        count++;
        in += (double)strlen(messages) / 4;
        out +=
            fak_json_number(request, "max_tokens", point->host->given->number("prompt_max_tokens"));
    }
    point->usual_in = (size_t)fmax(in / fmax(count, 1), SHORTEST_INSERTED);
    point->usual_out = (size_t)fmax(out / fmax(count, 1), 1);
}

int measure_with(const struct fak_run *host, struct extent extent,
                 int (*measure)(struct point point))
{
    const struct fak_given *given = host->given;
    AUTO_WORKLOAD struct workload workload;
    FAK_AUTO char *error = NULL;
    const char *option;
    if (!workload_load(&workload, given, extent, &option, &error))
        return given->fail("%s", error);
    const struct fak_arm *arm = host->open_arm(given->text("arm"), NULL);
    if (!arm)
        return -1;
    __attribute__((cleanup(filler_free))) struct filler filler = filler_new(&workload);
    if (workload.kind != PROMPTS)
        filler_calibrate(&filler, host, arm, &workload);

    FAK_AUTO_JSON cJSON *extra = fak_json_from(given->text("extra_body"));
    struct point point = {host, arm, &workload, &filler, .extra_body = extra};
    point.least_out = (size_t)fmax(given->number("min_output_tokens"),
                                   workload.kind == TRACE ? (double)filler.least_limit : 0);
    FAK_AUTO char *unsent = fak_json_join(workload.prompts.unsent, ", ");
    if (*unsent)
        host->say("these columns of the prompts are no request fields, and are not sent: %s",
                  unsent);
    double span_s = corpus_span_s(&workload.corpus) * time_scale_of(given);
    if (workload.once && span_s > LONG_TRACE_S)
        host->say("the trace lasts %.0f s at each point; time_scale or duration_s shortens that",
                  span_s);
    if (workload.kind != FIXED && canary_share_of(given) + given->number("abort_share") > 0)
        set_usual_lengths(&point);
    record_setup(&point);
    return measure(point);
}
