#include "plugins/sweep/judge/samples.h"

#include <math.h>

#include "fakrun/evidence.h"
#include "fakrun/strain.h"

#define MAX_CLUSTER 1000000000
#define COUNTERS_SHAPE "[{role: text|null, counters: {*: number}|null}]"
#define POINT_SHAPE                                                                                \
    "?{sent: count, abandoned: text|null, cache_reset: bool|null, reset_shortfall?: text, "        \
    "warmup: {sent: count}, counters_before: " COUNTERS_SHAPE ", counters_after: " COUNTERS_SHAPE  \
    ", client: {peak_concurrency: count, threads: [" FAK_STRAIN_SHAPE "]}}"

/* The sweep's own members of a line of REQUESTS_FILE. */
struct request {
    struct point_samples *samples;
    double cluster, in, out, blocks, hit_blocks;
    bool overflow, unfinished;
};

cJSON *setup_load(const struct fak_verify *host, const char *rung)
{
    return fak_evidence_from(
        host, rung, SETUP_FILE,
        "{model: text, engine_version?: text, gpus: count, started_at: text, forces_length: bool, "
        "simulated: bool, calibration: {usable: bool, refused?: bool, opening: [number, number]}, "
        "workload: {kind: 'fixed'|'prompts'|'trace', open_loop: bool, duration_s?: number, "
        "corpus?: {too_long: count, orphans: count}}}");
}

static double ended_ms(const struct fak_timing *timing)
{
    return timing->sent_ns / 1e6 + fak_latency_ms(timing);
}

static void add_success(struct point_samples *samples, const struct request *request,
                        const struct fak_timing *stored)
{
    struct row *row = FAK_PUSH(samples->rows, samples->ok);
    struct fak_timing *timing = &row->timing;
    *row = (struct row){*stored, request->out, (size_t)request->cluster};
    if (isnan(timing->prompt_tokens)) {
        timing->prompt_tokens = request->in;
    } else if (request->in > 0 && timing->prompt_tokens > 0) { /* some servers always say 0 */
        samples->sized++;
        samples->asked_in += request->in;
        samples->counted_in += timing->prompt_tokens;
    }
    timing->completion_tokens = fmax(timing->completion_tokens, 0);
    samples->in += timing->prompt_tokens;
    samples->out += timing->completion_tokens;
    samples->cached += timing->cached_tokens;
    samples->has_filler |= request->in > 0;
    samples->blocks += request->blocks;
    samples->hit_blocks += request->hit_blocks;
    samples->short_replies += !!(timing->warnings & FAK_SHORT);
    samples->uncounted += !!(timing->warnings & FAK_NO_USAGE);
    samples->buffered += timing->warnings & FAK_BUFFERED || !timing->streamed;
    samples->unseen_out += timing->warnings & FAK_NO_USAGE ? request->out : 0;
}

static void add_failure(struct point_samples *samples, const struct request *request,
                        const struct fak_timing *timing)
{
    samples->unseen_out += request->out;
    samples->overflows += request->overflow;
    samples->unfinished += request->unfinished;
    if (request->unfinished)
        return;
    if (!samples->traced) /* a fixed point lasts until its last request has ended, however it did */
        samples->window_s = fmax(samples->window_s, ended_ms(timing) / 1000);
    samples->failed++;
    fak_json_count(samples->failures, fak_outcome_name(timing->outcome));
}

static const char *add_request(void *context, const struct fak_timing *timing)
{
    const struct request *request = context;
    struct point_samples *samples = request->samples;
    if (request->cluster < 0 || request->cluster > MAX_CLUSTER)
        return "\"cluster\" is out of range";
    samples->simulated |= timing->simulated;
    samples->last_sent_ms = fmax(samples->last_sent_ms, timing->sent_ns / 1e6);
    samples->last_output_ms =
        fmax(samples->last_output_ms, timing->sent_ns / 1e6 + fak_e2el_ms(timing));
    (timing->outcome == FAK_OK ? add_success : add_failure)(samples, request, timing);
    return NULL;
}

static void read_requests(struct point_samples *samples, const struct fak_verify *host,
                          const char *rung, const char *file)
{
    struct request request = {samples};
    const struct fak_member own[] = {
        {"cluster", &request.cluster},
        {"in", &request.in},
        {"out", &request.out},
        {"blocks", &request.blocks},
        {"hit_blocks", &request.hit_blocks},
        {"overflow", .flag = &request.overflow, .optional = true},
        {"unfinished", .flag = &request.unfinished, .optional = true},
        {0},
    };
    fak_timings_read(host, rung, file,
                     &(struct fak_timing_reader){own, true, add_request, &request});
}

static void measure_window(struct point_samples *samples)
{
    double first_ms = samples->traced ? INFINITY : 0, last_ms = samples->window_s * 1000;
    for (size_t i = 0; i < samples->ok; i++) {
        first_ms = fmin(first_ms, samples->rows[i].timing.sent_ns / 1e6);
        last_ms = fmax(last_ms, ended_ms(&samples->rows[i].timing));
    }
    samples->window_s = samples->ok ? (last_ms - first_ms) / 1000 : NAN;
}

/* Clusters are numbered in order of starting, so a group is a stretch of time. */
static void assign_groups(struct point_samples *samples)
{
    size_t span = 0, rank = 0;
    for (size_t i = 0; i < samples->ok; i++)
        span = samples->rows[i].cluster >= span ? samples->rows[i].cluster + 1 : span;
    samples->group_of = fak_alloc(span, sizeof *samples->group_of);
    for (size_t i = 0; i < samples->ok; i++)
        samples->clusters += !samples->group_of[samples->rows[i].cluster]++;
    samples->groups = samples->clusters < FAK_MAX_GROUPS ? samples->clusters : FAK_MAX_GROUPS;
    for (size_t cluster = 0; cluster < span && samples->clusters; cluster++)
        if (samples->group_of[cluster])
            samples->group_of[cluster] = rank++ * samples->groups / samples->clusters;
}

bool samples_load(struct point_samples *samples, const struct fak_verify *host, const char *rung,
                  const cJSON *setup, size_t concurrency)
{
    const cJSON *workload = fak_json_get(setup, "workload");
    FAK_AUTO char *facts = fak_format(POINT_FILE, concurrency);
    FAK_AUTO char *requests = fak_format(REQUESTS_FILE, concurrency);
    FAK_AUTO char *gaps = fak_format(GAPS_FILE, concurrency);
    *samples = (struct point_samples){
        .concurrency = concurrency,
        .facts = fak_evidence_from(host, rung, facts, POINT_SHAPE),
        .traced = fak_equal(fak_json_text(workload, "kind"), "trace"),
        .open_loop = fak_json_true(workload, "open_loop"),
        .failures = fak_json("{}"),
    };
    size_t sent = (size_t)fak_json_integer(samples->facts, "sent", 0);
    if (!samples->facts)
        return false;
    if (sent)
        read_requests(samples, host, rung, requests);
    if (sent != samples->ok + samples->failed + samples->unfinished)
        fak_evidence_fault(host, facts, "\"sent\" is not the number of lines in %s", requests);
    if (!fak_json_first(fak_json_get(fak_json_get(samples->facts, "client"), "threads")))
        fak_evidence_fault(host, facts, "\"client.threads\" is empty");
    if (samples->ok && !host->sealed->lines(rung, gaps, gaps_add_line, &samples->gaps))
        fak_evidence_fault(host, gaps, "it is missing or damaged");
    measure_window(samples);
    assign_groups(samples);
    return true;
}

double counter_rise(const struct point_samples *samples, const char *counter, const char *role)
{
    return fak_counters_rise(fak_json_get(samples->facts, "counters_before"),
                             fak_json_get(samples->facts, "counters_after"), counter, role);
}

void samples_free(struct point_samples *samples)
{
    cJSON_Delete(samples->facts);
    cJSON_Delete(samples->failures);
    free(samples->rows);
    free(samples->group_of);
    free(samples->gaps.counts);
    free(samples->gaps.longer);
}
