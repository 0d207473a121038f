#include "plugins/sweep/judge/samples.h"

#include <math.h>

#include "fakrun/evidence.h"
#include "fakrun/strain.h"

#define STATUSES_NAMED 4
#define COUNTERS_SHAPE "[{role: text|null, counters: {*: number}|null, replicas?: bool}]"
#define PODS_SHAPE "{marks: [text]|null, serve: bool}"
#define POINT_SHAPE                                                                                \
    "?{sent: count, unsent?: count, abandoned: text|null, cache_reset: bool|null, "                \
    "reset_shortfall?: text, started_s@3: number, canaries?: {count: count, most_idle: count}, "   \
    "warmup: {sent: count, failed: count}, counters_before: " COUNTERS_SHAPE                       \
    ", counters_after: " COUNTERS_SHAPE ", pods?: {before: " PODS_SHAPE ", after: " PODS_SHAPE "}" \
    ", client: {peak_concurrency: count, threads: [" FAK_STRAIN_SHAPE "]}}"

cJSON *setup_load(const struct fak_verify *host, const char *rung)
{
    return fak_evidence_from(
        host, rung, SETUP_FILE,
        "{model: text, engine_version?: text, engine?: {}, gpus: count, "
        "started_at: text, forces_length: bool, "
        "simulated: bool, calibration: {usable: bool, refused?: bool, opening: [number, number], "
        "least_limit?: count, folds_system?: bool}, "
        "workload: {kind: 'fixed'|'prompts'|'trace', open_loop: bool, duration_s?: number, "
        "corpus?: {too_long: count, orphans: count, failed?: count, without_output?: count}, "
        "route?: text, text?: text, "
        "prompts?: {answers_dropped?: count, models?: [text], own_fields?: [text], unsent?: "
        "[text], left_out?: count, limits_from_answers?: count}}}");
}

static double ended_ms(const struct fak_timing *timing)
{
    return timing->sent_ns / 1e6 + fak_latency_ms(timing);
}

static void add_prompt(struct point_samples *samples, struct row *row)
{
    struct fak_timing *timing = &row->timing;
    if (!(timing->prompt_tokens > 0)) {
        samples->unsized++;
        timing->prompt_tokens = row->asked_in > 0 ? row->asked_in : NAN;
    } else if (row->asked_in > 0 && !is_inserted(row)) {
        samples->sized++;
        samples->asked_in += row->asked_in;
        samples->counted_in += timing->prompt_tokens;
    }
    samples->in += timing->prompt_tokens;
    samples->cached += timing->cached_tokens;
    samples->has_filler |= row->asked_in > 0 && !is_inserted(row);
}

static void add_reply(struct point_samples *samples, struct row *row)
{
    struct fak_timing *timing = &row->timing;
    bool uncounted = timing->warnings & FAK_NO_USAGE;
    if (timing->warnings & FAK_UNCOUNTABLE)
        timing->completion_tokens = NAN;
    bool at_limit = timing->completion_tokens == row->asked_out;
    double unexplained = fak_unexplained_tokens(timing);
    samples->out += timing->completion_tokens;
    samples->known_out += fmax(timing->completion_tokens, 0);
    samples->hidden_out += fmax(timing->hidden_tokens, 0);
    samples->unseen_out += uncounted ? row->asked_out : 0;
    /* Reaching the limit confirms a count, if there was time to make the tokens. */
    double disputed = unexplained < 0
                          ? unexplained
                          : fmax(at_limit ? 0 : unexplained, fak_impossible_tokens(timing));
    samples->disputed_out += fabs(disputed);
    samples->streamed_out += timing->completion_tokens - disputed;
    samples->uncounted += uncounted;
    samples->chunks_for_tokens += uncounted && !at_limit && !is_inserted(row);
    if (is_inserted(row))
        return;
    samples->untimed += timing->chunks > 1 && isnan(fak_tpot_ms(timing));
    samples->silent_tails += fak_e2el_ms(timing) > timing->last_token_ns / 1e6 &&
                             timing->completion_tokens > timing->chunks + 1;
    samples->short_replies += !!(timing->warnings & FAK_SHORT);
    samples->long_replies += !!(timing->warnings & FAK_OVER_LIMIT);
    samples->buffered += timing->warnings & FAK_BUFFERED || !timing->streamed;
}

static void add_inserted(struct point_samples *samples, const struct row *row)
{
    const struct fak_timing *timing = &row->timing;
    samples->inserted++;
    samples->inserted_ok += timing->outcome == FAK_OK;
    samples->canaries += row->is_canary;
    samples->aborted += was_aborted(row);
    if (timing->chunks > 0)
        samples->inserted_in += timing->prompt_tokens > 0 ? timing->prompt_tokens : row->asked_in;
    samples->inserted_cached += fmax(timing->cached_tokens, 0);
}

static void add_failure(struct point_samples *samples, const struct row *row)
{
    samples->unseen_out += row->asked_out;
    if (was_aborted(row))
        return;
    samples->unfinished += row->unfinished;
    if (row->timing.outcome == FAK_TIMEOUT)
        *FAK_PUSH(samples->cut_off, samples->cut_count) = *row;
    if (row->unfinished)
        return;
    if (!samples->traced) /* a fixed point lasts until its last request has ended, however it did */
        samples->window_end_ms = fmax(samples->window_end_ms, ended_ms(&row->timing));
    samples->failed++;
    FAK_AUTO char *status = fak_format("HTTP %g", row->timing.status);
    if (row->timing.outcome == FAK_REFUSED && fak_json_size(samples->statuses) < STATUSES_NAMED)
        fak_json_push_unique(samples->statuses, status);
    fak_json_count(samples->failures, fak_outcome_name(row->timing.outcome));
}

static const char *add_request(void *context, const struct row *stored)
{
    struct point_samples *samples = context;
    struct row row = *stored;
    const struct fak_timing *timing = &stored->timing;
    samples->sent++;
    samples->cluster_span =
        row.cluster < samples->cluster_span ? samples->cluster_span : row.cluster + 1;
    samples->simulated |= timing->simulated;
    samples->overflows += row.overflow;
    samples->queued_ms += fak_queued_ms(timing);
    samples->last_due_ms = fmax(samples->last_due_ms, timing->due_ns / 1e6);
    samples->last_sent_ms = fmax(samples->last_sent_ms, timing->sent_ns / 1e6);
    samples->last_output_ms =
        fmax(samples->last_output_ms, timing->sent_ns / 1e6 + fak_e2el_ms(timing));
    if (is_inserted(&row))
        add_inserted(samples, &row);
    if (timing->outcome != FAK_OK) {
        add_failure(samples, &row);
        return NULL;
    }
    if (samples->schema < 3 && fak_is_over_limit(timing->completion_tokens, row.asked_out))
        row.timing.warnings |= FAK_OVER_LIMIT;
    add_prompt(samples, &row);
    add_reply(samples, &row);
    samples->blocks += row.blocks;
    samples->hit_blocks += row.hit_blocks;
    *FAK_PUSH(samples->rows, samples->ok) = row;
    return NULL;
}

static void measure_window(struct point_samples *samples)
{
    double first_ms = samples->traced ? INFINITY : 0;
    FAK_AUTO bool *seen = fak_alloc(samples->cluster_span, sizeof *seen);
    for (size_t i = 0; i < samples->ok; i++) {
        const struct row *row = &samples->rows[i];
        first_ms = fmin(first_ms, row->timing.sent_ns / 1e6);
        samples->window_end_ms = fmax(samples->window_end_ms, ended_ms(&row->timing));
        samples->clusters += !seen[row->cluster];
        seen[row->cluster] = true;
    }
    samples->window_s = samples->ok ? (samples->window_end_ms - first_ms) / 1000 : NAN;
}

const struct row *row_at(const struct point_samples *samples, size_t index)
{
    return index < samples->ok ? &samples->rows[index] : &samples->cut_off[index - samples->ok];
}

/* A prompt that is longer than any that was answered may wait longer, in proportion. */
static void find_hung(struct point_samples *samples)
{
    FAK_AUTO double *silences = NULL;
    size_t count = 0;
    double longest_ms = samples->gaps.longest / 1000, longest_in = 1;
    for (size_t i = 0; samples->cut_count && i < samples->ok + samples->cut_count; i++) {
        const struct row *row = row_at(samples, i);
        if (row->timing.chunks == 0)
            continue;
        longest_ms =
            fmax(longest_ms, *FAK_PUSH(silences, count) = fak_longest_silence_ms(&row->timing));
        longest_in = fmax(longest_in, row->asked_in);
    }
    double usual_ms = fak_quantile(silences, count, 0.9);
    for (size_t i = 0; i < samples->cut_count && samples->ok; i++) {
        const struct row *row = &samples->cut_off[i];
        double scale = fmax(row->asked_in / longest_in, 1);
        if (!fak_is_hung(&row->timing, usual_ms * scale, longest_ms * scale))
            continue;
        double until_ms = fmin(ended_ms(&row->timing), samples->window_end_ms);
        samples->lost_lane_ms += fmax(until_ms - row->timing.sent_ns / 1e6, 0);
        samples->hung += row->unfinished;
        if (row->unfinished)
            fak_json_count(samples->failures, "hung");
    }
    samples->failed += samples->hung;
}

static const char *flaw_of_counters(const struct point_samples *samples)
{
    const cJSON *before = fak_json_get(samples->facts, "counters_before"),
                *after = fak_json_get(samples->facts, "counters_after");
    if (fak_counters_have_replicas(before) || fak_counters_have_replicas(after))
        return "several replicas answer it in turn";
    bool restarted = fabs(fak_counters_rise(before, after, "started", "decode")) > 0;
    return !restarted &&
                   fak_counters_undercount(before, after, samples->known_out, (double)samples->ok)
               ? "it counted only a part of our requests"
               : NULL;
}

struct gaps_reading {
    struct point_samples *samples;
    size_t row;
    double first_sent_ns;
};

/* The lines are those of the `ok` requests, in their order. */
static bool add_gaps(void *context, const char *line, size_t size)
{
    struct gaps_reading *reading = context;
    struct point_samples *samples = reading->samples;
    const struct row *row = reading->row < samples->ok ? &samples->rows[reading->row++] : NULL;
    const struct fak_timing *timing = row ? &row->timing : NULL;
    return (row && is_inserted(row)) ||
           gaps_add_line(
               &samples->gaps, line,
               timing ? (timing->sent_ns - reading->first_sent_ns + timing->first_token_ns) / 1000
                      : NAN);
}

bool samples_load(struct point_samples *samples, const struct fak_verify *host, const char *rung,
                  const cJSON *setup, const struct load_point *plan)
{
    const cJSON *workload = fak_json_get(setup, "workload");
    FAK_AUTO char *facts = fak_format(POINT_FILE, plan->name);
    FAK_AUTO char *requests = fak_format(REQUESTS_FILE, plan->name);
    FAK_AUTO char *gaps = fak_format(GAPS_FILE, plan->name);
    *samples = (struct point_samples){
        .plan = *plan,
        .facts = fak_evidence_from(host, rung, facts, POINT_SHAPE),
        .traced =
            fak_equal(fak_json_text(workload, "kind"), "trace") || fak_json_get(workload, "corpus"),
        .open_loop = fak_json_true(workload, "open_loop") || (plan->is_probe && plan->rate > 0),
        .failures = fak_json("{}"),
        .statuses = fak_json("[]"),
        .schema = host->sealed->schema,
    };
    size_t sent = (size_t)fak_json_integer(samples->facts, "sent", 0);
    if (!samples->facts)
        return false;
    if (sent)
        rows_read(host, rung, plan->name, add_request, samples);
    if (sent != samples->sent)
        fak_evidence_fault(host, facts, "\"sent\" is not the number of lines in %s", requests);
    if (!fak_json_first(fak_json_get(fak_json_get(samples->facts, "client"), "threads")))
        fak_evidence_fault(host, facts, "\"client.threads\" is empty");
    struct gaps_reading reading = {samples, 0, INFINITY};
    for (size_t i = 0; i < samples->ok; i++)
        reading.first_sent_ns = fmin(reading.first_sent_ns, samples->rows[i].timing.sent_ns);
    if (samples->ok && !host->sealed->lines(rung, gaps, add_gaps, &reading))
        fak_evidence_fault(host, gaps, "it is missing or damaged");
    measure_window(samples);
    find_hung(samples);
    samples->counters_flaw = flaw_of_counters(samples);
    return true;
}

double counter_rise(const struct point_samples *samples, const char *counter, const char *role)
{
    if (samples->counters_flaw)
        return NAN;
    return fak_counters_rise(fak_json_get(samples->facts, "counters_before"),
                             fak_json_get(samples->facts, "counters_after"), counter, role);
}

void samples_free(struct point_samples *samples)
{
    cJSON_Delete(samples->facts);
    cJSON_Delete(samples->failures);
    cJSON_Delete(samples->statuses);
    free(samples->gaps.chunks_in_second);
    free(samples->rows);
    free(samples->cut_off);
    free(samples->gaps.counts);
    free(samples->gaps.longer);
}
