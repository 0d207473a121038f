#include "plugins/sweep/judge/samples.h"

#include <math.h>

#define MAX_CLUSTER 1000000000

cJSON *sealed_document(const struct fak_sealed *sealed, const char *rung, const char *file)
{
    return fak_json_from(sealed->read(rung, file, NULL));
}

static double ms_of(struct fak_span ns)
{
    return fak_span_number(ns, NAN) / 1e6;
}

static void add_success(struct point_samples *samples, const struct request *request,
                        size_t cluster)
{
    double asked_in = fak_span_number(request->in, 0);
    bool uncounted = request_warns(request, "no_usage");
    struct row *row = FAK_PUSH(samples->rows, samples->ok);
    *row = (struct row){
        .due = ms_of(request->due_ns),
        .sent = ms_of(request->sent_ns),
        .first_token = ms_of(request->first_token_ns),
        .last_token = ms_of(request->last_token_ns),
        .first_choice = ms_of(request->first_choice_ns),
        .last_choice = ms_of(request->last_choice_ns),
        .end = ms_of(request->end_ns),
        .in = fak_span_number(request->prompt_tokens, asked_in),
        .out = fak_span_number(request->completion_tokens, 0),
        .asked_out = fak_span_number(request->out, 0),
        .cluster = cluster,
    };
    samples->in += row->in;
    samples->out += row->out;
    samples->asked_in += asked_in;
    samples->counted_in += asked_in > 0 ? row->in : 0;
    samples->cached += fak_span_number(request->cached_tokens, NAN);
    samples->blocks += fak_span_number(request->blocks, 0);
    samples->hit_blocks += fak_span_number(request->hit_blocks, 0);
    samples->short_replies += request_warns(request, "short");
    samples->uncounted += uncounted;
    samples->buffered += request_warns(request, "buffered") || !fak_span_is_true(request->streamed);
    samples->unseen_out += uncounted ? row->asked_out : 0;
}

static bool add_line(void *context, const char *line, size_t size)
{
    struct point_samples *samples = context;
    struct request request = request_read(line, size);
    double cluster = fak_span_number(request.cluster, -1), sent_ms = ms_of(request.sent_ns);
    if (!fak_span_is_string(request.outcome) || cluster < 0 || cluster > MAX_CLUSTER)
        return false;
    samples->simulated |= fak_span_is_true(request.simulated);
    samples->last_sent_ms = fmax(samples->last_sent_ms, sent_ms);
    samples->last_output_ms = fmax(samples->last_output_ms, sent_ms + ms_of(request.last_token_ns));
    if (fak_span_equals(request.outcome, "ok")) {
        add_success(samples, &request, (size_t)cluster);
        return true;
    }
    samples->unseen_out += fak_span_number(request.out, 0);
    samples->overflows += fak_span_is_true(request.overflow);
    if (fak_span_is_true(request.unfinished)) {
        samples->unfinished++;
        return true;
    }
    if (!samples->traced) /* a fixed point lasts until its last request has ended, however it did */
        samples->window_s = fmax(samples->window_s, (sent_ms + ms_of(request.end_ns)) / 1000);
    FAK_AUTO char *outcome = fak_span_text(request.outcome);
    samples->failed++;
    fak_json_count(samples->failures, outcome);
    return true;
}

static void measure_window(struct point_samples *samples)
{
    double first_ms = samples->traced ? INFINITY : 0, last_ms = samples->window_s * 1000;
    for (size_t i = 0; i < samples->ok; i++) {
        first_ms = fmin(first_ms, samples->rows[i].sent);
        last_ms = fmax(last_ms, samples->rows[i].sent + samples->rows[i].end);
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

bool samples_load(struct point_samples *samples, const struct fak_sealed *sealed, const char *rung,
                  const cJSON *setup, size_t concurrency)
{
    const cJSON *workload = fak_json_get(setup, "workload");
    FAK_AUTO char *facts = fak_format(POINT_FILE, concurrency);
    FAK_AUTO char *requests = fak_format(REQUESTS_FILE, concurrency);
    FAK_AUTO char *gaps = fak_format(GAPS_FILE, concurrency);
    *samples = (struct point_samples){
        .concurrency = concurrency,
        .facts = sealed_document(sealed, rung, facts),
        .traced = fak_equal(fak_json_text(workload, "kind"), "trace"),
        .open_loop = fak_json_true(workload, "open_loop"),
        .failures = fak_json("{}"),
    };
    int64_t sent = fak_json_integer(samples->facts, "sent", -1);
    if (sent < 0 || (sent && !sealed->lines(rung, requests, add_line, samples)) ||
        (samples->ok && !sealed->lines(rung, gaps, gaps_add_line, &samples->gaps)))
        return false;
    measure_window(samples);
    assign_groups(samples);
    return (size_t)sent == samples->ok + samples->failed + samples->unfinished;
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

double ttft_of(const struct row *row)
{
    return row->first_token;
}

double tpot_of(const struct row *row)
{
    return row->out > 1 ? (row->last_token - row->first_token) / (row->out - 1) : NAN;
}

double e2el_of(const struct row *row)
{
    return row->last_token;
}
