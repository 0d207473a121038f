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

static void add_success(struct tally *tally, const struct request *request, size_t cluster)
{
    double asked_in = fak_span_number(request->in, 0);
    bool uncounted = request_warns(request, "no_usage");
    struct row *row = FAK_PUSH(tally->rows, tally->ok);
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
    tally->in += row->in;
    tally->out += row->out;
    tally->asked_in += asked_in;
    tally->counted_in += asked_in > 0 ? row->in : 0;
    tally->cached += fak_span_number(request->cached_tokens, NAN);
    tally->blocks += fak_span_number(request->blocks, 0);
    tally->hit_blocks += fak_span_number(request->hit_blocks, 0);
    tally->short_replies += request_warns(request, "short");
    tally->uncounted += uncounted;
    tally->buffered += request_warns(request, "buffered") || !fak_span_is_true(request->streamed);
    tally->unseen_out += uncounted ? row->asked_out : 0;
}

static bool add_line(void *context, const char *line, size_t size)
{
    struct tally *tally = context;
    struct request request = request_read(line, size);
    double cluster = fak_span_number(request.cluster, -1), sent_ms = ms_of(request.sent_ns);
    if (!fak_span_is_string(request.outcome) || cluster < 0 || cluster > MAX_CLUSTER)
        return false;
    tally->simulated |= fak_span_is_true(request.simulated);
    tally->last_sent_ms = fmax(tally->last_sent_ms, sent_ms);
    tally->last_output_ms = fmax(tally->last_output_ms, sent_ms + ms_of(request.last_token_ns));
    if (fak_span_equals(request.outcome, "ok")) {
        add_success(tally, &request, (size_t)cluster);
        return true;
    }
    tally->unseen_out += fak_span_number(request.out, 0);
    tally->overflows += fak_span_is_true(request.overflow);
    if (fak_span_is_true(request.unfinished)) {
        tally->unfinished++;
        return true;
    }
    if (!tally->traced) /* a fixed point lasts until its last request has ended, however it did */
        tally->window_s = fmax(tally->window_s, (sent_ms + ms_of(request.end_ns)) / 1000);
    FAK_AUTO char *outcome = fak_span_text(request.outcome);
    tally->failed++;
    fak_json_count(tally->failures, outcome);
    return true;
}

static void measure_window(struct tally *tally)
{
    double first_ms = tally->traced ? INFINITY : 0, last_ms = tally->window_s * 1000;
    for (size_t i = 0; i < tally->ok; i++) {
        first_ms = fmin(first_ms, tally->rows[i].sent);
        last_ms = fmax(last_ms, tally->rows[i].sent + tally->rows[i].end);
    }
    tally->window_s = tally->ok ? (last_ms - first_ms) / 1000 : NAN;
}

/* Clusters are numbered in order of starting, so a group is a stretch of time. */
static void assign_groups(struct tally *tally)
{
    size_t span = 0, rank = 0;
    for (size_t i = 0; i < tally->ok; i++)
        span = tally->rows[i].cluster >= span ? tally->rows[i].cluster + 1 : span;
    tally->group_of = fak_alloc(span, sizeof *tally->group_of);
    for (size_t i = 0; i < tally->ok; i++)
        tally->clusters += !tally->group_of[tally->rows[i].cluster]++;
    tally->groups = tally->clusters < FAK_MAX_GROUPS ? tally->clusters : FAK_MAX_GROUPS;
    for (size_t cluster = 0; cluster < span && tally->clusters; cluster++)
        if (tally->group_of[cluster])
            tally->group_of[cluster] = rank++ * tally->groups / tally->clusters;
}

bool tally_load(struct tally *tally, const struct fak_sealed *sealed, const char *rung,
                const cJSON *setup, size_t concurrency)
{
    const cJSON *workload = fak_json_get(setup, "workload");
    FAK_AUTO char *facts = fak_format(POINT_FILE, concurrency);
    FAK_AUTO char *requests = fak_format(REQUESTS_FILE, concurrency);
    FAK_AUTO char *gaps = fak_format(GAPS_FILE, concurrency);
    *tally = (struct tally){
        .concurrency = concurrency,
        .facts = sealed_document(sealed, rung, facts),
        .traced = fak_equal(fak_json_text(workload, "kind"), "trace"),
        .open_loop = fak_json_true(workload, "open_loop"),
        .failures = fak_json("{}"),
    };
    int64_t sent = fak_json_integer(tally->facts, "sent", -1);
    if (sent < 0 || (sent && !sealed->lines(rung, requests, add_line, tally)) ||
        (tally->ok && !sealed->lines(rung, gaps, gaps_add_line, &tally->gaps)))
        return false;
    measure_window(tally);
    assign_groups(tally);
    return (size_t)sent == tally->ok + tally->failed + tally->unfinished;
}

double tally_rise(const struct tally *tally, const char *counter, const char *role)
{
    return fak_counters_rise(fak_json_get(tally->facts, "counters_before"),
                             fak_json_get(tally->facts, "counters_after"), counter, role);
}

void tally_free(struct tally *tally)
{
    cJSON_Delete(tally->facts);
    cJSON_Delete(tally->failures);
    free(tally->rows);
    free(tally->group_of);
    free(tally->gaps.counts);
    free(tally->gaps.longer);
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
