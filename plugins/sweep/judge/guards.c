/* What makes a point's figures worthless. */
#include <math.h>

#include "fakrun/display.h"
#include "fakrun/evidence.h"
#include "fakrun/strain.h"
#include "plugins/sweep/judge/samples.h"

#define MOST_OVERFLOWS 0.01
#define MOST_SHORT_REPLIES 0.01
#define MOST_LENGTH_ERROR 0.02
#define TAG_TOKENS_SLACK 4.0 /* a tag's random digits make more tokens or fewer */
#define MOST_COUNTER_EXCESS 0.01
#define LEAST_COVERAGE 0.95
#define MOST_UNEXPLAINED 0.05
#define NOTICEABLE_WAIT_MS 50.0

struct guard {
    const struct fak_verify *host;
    const struct point_samples *samples;
    bool *is_sound;
};

static void check(struct guard guard, const char *name, bool ok, const char *format, ...)
    FAK_PRINTF(4);

static void check(struct guard guard, const char *name, bool ok, const char *format, ...)
{
    FAK_FORMATTED(detail, format);
    FAK_AUTO char *id = fak_format("%s.%s", guard.samples->plan.name, name);
    *guard.is_sound &= guard.host->check(id, ok, "%s", detail);
}

static void check_failures(struct guard guard)
{
    const struct point_samples *samples = guard.samples;
    const char *abandoned = fak_json_text(samples->facts, "abandoned");
    double results = (double)(samples->ok + samples->failed);
    FAK_AUTO_TEXT struct fak_text causes = {0};
    FAK_EACH (failure, samples->failures)
        fak_text_printf(&causes, ", %g %s", failure->valuedouble, failure->string);
    FAK_AUTO char *statuses = fak_json_join(samples->statuses, ", ");
    if (*statuses)
        fak_text_printf(&causes, " (%s)", statuses);
    if (samples->unfinished > samples->hung)
        fak_text_printf(&causes, "; %zu more were still open at the close",
                        samples->unfinished - samples->hung);
    if (samples->unfinished && !samples->ok)
        fak_text_put(&causes, ", so raise duration_s or grace_s");
    if (abandoned)
        fak_text_printf(&causes, "; given up, because %s", abandoned);
    bool ok = samples->ok && !abandoned &&
              (double)samples->failed <= samples->plan.max_error_rate * results;
    check(guard, "requests_succeeded", ok, "%zu of %g%s%s", samples->ok, results,
          fak_text_string(&causes),
          samples->failed > samples->hung || abandoned ? "; see " ERRORS_FILE : "");
    if (samples->overflows)
        check(guard, "prompts_fit", (double)samples->overflows <= MOST_OVERFLOWS * results,
              "%zu overflowed the context; max_context leaves such traces out", samples->overflows);
}

/* What is open or unsent at the close counts neither way, so a hung or swamped engine would show
 * only its good moments. */
static void check_coverage(struct guard guard, const cJSON *setup)
{
    const struct point_samples *samples = guard.samples;
    if (samples->unfinished || guard.host->given->count("duration_s"))
        fak_evidence_require(guard.host, SETUP_FILE, setup, "{workload: {duration_s: number}}");
    double duration_s = fak_json_number(fak_json_get(setup, "workload"), "duration_s", 0);
    if (samples->unfinished)
        check(guard, "output_to_the_end",
              samples->last_output_ms / 1000 >= LEAST_COVERAGE * duration_s,
              "the last token came %s s into %g s, with requests still open",
              fak_figure(samples->last_output_ms / 1000).text, duration_s);
}

static void check_rate(struct guard guard, const cJSON *setup)
{
    const struct point_samples *samples = guard.samples;
    double duration_s = fak_json_number(fak_json_get(setup, "workload"), "duration_s", 0);
    double due = duration_s * samples->plan.rate, sent = (double)samples->sent;
    if (sent < LEAST_COVERAGE * due - 3 * sqrt(due)) /* less three deviations of a Poisson count */
        check(guard, "rate_kept", false,
              "%zu were sent of about %.0f due; the concurrency caps how many are open",
              samples->sent, due);
    else if (due > 0 || samples->open_loop)
        check(guard, "rate_kept",
              LEAST_COVERAGE * samples->last_sent_ms <= samples->last_due_ms + NOTICEABLE_WAIT_MS,
              "%zu were sent in %s s, and were due in %s s; the concurrency caps how many are open",
              samples->sent, fak_figure(samples->last_sent_ms / 1000).text,
              fak_figure(samples->last_due_ms / 1000).text);
}

static double total_latency_ms(const struct point_samples *samples)
{
    double total = 0;
    for (size_t i = 0; i < samples->ok; i++)
        total += fak_latency_ms(&samples->rows[i].timing);
    return total;
}

/* Sessions think, so their lanes need not all be busy. */
static void check_concurrency(struct guard guard)
{
    const struct point_samples *samples = guard.samples;
    double lanes = (double)samples->plan.concurrency, sent = (double)samples->sent;
    double lost = samples->lost_lane_ms / 1000 / samples->window_s;
    double peak = fak_json_number(fak_json_get(samples->facts, "client"), "peak_concurrency", 0);
    bool waited = peak < LEAST_COVERAGE * lanes && samples->queued_ms > NOTICEABLE_WAIT_MS * sent &&
                  samples->queued_ms > (1 - LEAST_COVERAGE) * total_latency_ms(samples);
    if (!samples->ok || samples->open_loop)
        return;
    if (!samples->traced && sent < lanes)
        check(guard, "concurrency_reached", false,
              "only %zu requests were sent; give more requests than the concurrency",
              samples->sent);
    else if (!samples->traced && waited)
        check(guard, "concurrency_reached", false,
              "at most %g requests were open at once, while the others waited for a connection",
              peak);
    else
        check(guard, "concurrency_reached", lost <= (1 - LEAST_COVERAGE) * lanes,
              "on average, hung requests held %s of the %g lanes", fak_figure(lost).text, lanes);
}

/* Before schema 3, a trace's warm-up counted a reply of one special token as failed. */
static void check_warmup(struct guard guard)
{
    const cJSON *warmup = fak_json_get(guard.samples->facts, "warmup");
    double sent = fak_json_number(warmup, "sent", 0), failed = fak_json_number(warmup, "failed", 0);
    if (sent > 0 && guard.samples->ok &&
        (!guard.samples->traced || guard.host->sealed->schema >= 3))
        check(guard, "warmed_up", 2 * failed <= sent, "%g of %g warm-up requests succeeded%s",
              sent - failed, sent,
              2 * failed <= sent ? "" : ", so the point ran cold; see " ERRORS_FILE);
}

/* Little's law: throughput is the mean concurrency times one user's speed. The speed here comes
 * from the streams, and the throughput from the server's counts. */
static void check_tokens(struct guard guard)
{
    const struct point_samples *samples = guard.samples;
    if (!samples->ok)
        return;
    check(guard, "replies_within_limit",
          (double)samples->long_replies <= MOST_SHORT_REPLIES * (double)samples->ok,
          "%zu of %zu had more tokens than their limit%s", samples->long_replies, samples->ok,
          samples->long_replies ? "; the server ignores max_tokens, or counts wrongly" : "");
    double streamed = samples->streamed_out, seconds = total_latency_ms(samples) / 1000;
    if (!isnan(samples->out))
        check(guard, "speeds_agree", samples->disputed_out <= MOST_UNEXPLAINED * samples->out,
              "by their streams, %s users at %s tokens/s each make %s tokens/s; the server's "
              "counts give %s",
              fak_figure(seconds / samples->window_s).text, fak_figure(streamed / seconds).text,
              fak_figure(streamed / samples->window_s).text,
              fak_figure(samples->out / samples->window_s).text);
}

static void check_lengths(struct guard guard, const cJSON *setup)
{
    const struct point_samples *samples = guard.samples;
    const cJSON *calibration = fak_json_get(setup, "calibration");
    if (fak_json_true(setup, "forces_length") &&
        (samples->uncounted < samples->ok || samples->short_replies))
        check(guard, "full_length_replies",
              (double)samples->short_replies <= MOST_SHORT_REPLIES * (double)samples->ok,
              "%zu of %zu were shorter than asked%s", samples->short_replies, samples->ok,
              samples->short_replies ? "; the engine must honour ignore_eos, or the arm omit it"
                                     : "");
    bool calibrated = fak_json_true(calibration, "usable");
    if (!samples->sized && !(calibrated && samples->has_filler))
        return; /* the server counts no prompts, which a note says; or they are real ones */
    double slack =
        fmax(MOST_LENGTH_ERROR * samples->asked_in, TAG_TOKENS_SLACK * (double)samples->sized);
    FAK_AUTO char *cause =
        !samples->sized ? fak_copy("no reply had a count")
        : calibrated
            ? fak_format("its template and the tag alone take %g a request",
                         fak_json_number_at(fak_json_get(calibration, "opening"), 0))
            : fak_copy(
                  fak_json_true(calibration, "refused")
                      ? "it refused the request that measures its tokenizer, so check extra_body"
                      : "the requests that measure its tokenizer gave no usable counts");
    check(guard, "prompt_lengths",
          samples->sized && fabs(samples->counted_in - samples->asked_in) <= slack,
          "the server counted %.0f tokens for the %.0f asked; %s", samples->counted_in,
          samples->asked_in, cause);
}

static void check_client(struct guard guard)
{
    const struct point_samples *samples = guard.samples;
    bool ran_out = fak_json_get(samples->failures, fak_outcome_name(FAK_CLIENT_ERROR));
    if (!samples->ok && !ran_out && guard.host->sealed->schema >= 2)
        return; /* nothing was timed */
    double latency_ms = samples->ok ? total_latency_ms(samples) / (double)samples->ok : 0;
    struct fak_client_health health = fak_client_health_of(
        fak_json_get(fak_json_get(samples->facts, "client"), "threads"), latency_ms);
    FAK_AUTO char *lateness = health.behind
                                  ? fak_format("it sent %.0f of %.0f requests over %d ms late; ",
                                               health.sent_late, health.sent, FAK_LATE_SEND_MS)
                                  : fak_copy("");
    check(guard, "client_kept_up", !health.bound && !ran_out,
          "%s%sits busiest thread used %.0f%% of a core, and woke %s ms late on average%s",
          health.bound ? "client-bound: " : "", lateness, health.busy_share * 100,
          fak_figure(health.mean_lag_ms).text,
          health.bound ? "; give the client more cores or threads" : "");
    if (health.strained && !health.bound)
        guard.host->note("%s: the client was short of CPU at times, which blurs the "
                         "gaps between chunks",
                         samples->plan.title);
}

static void check_traffic(struct guard guard)
{
    const struct point_samples *samples = guard.samples;
    double tokens = counter_rise(samples, "generated_tokens", "decode"),
           requests = counter_rise(samples, "requests", "decode");
    double sent = (double)samples->sent;
    if (isnan(tokens) && isnan(requests))
        return;
    bool restarted =
        tokens < 0 || requests < 0 || fabs(counter_rise(samples, "started", "decode")) > 0;
    bool shared =
        tokens > (samples->known_out + samples->unseen_out) * (1 + MOST_COUNTER_EXCESS) + sent ||
        requests > sent * (1 + MOST_COUNTER_EXCESS);
    check(guard, "no_other_traffic", !restarted && !shared,
          "the server counted %s tokens and %s requests, against our %.0f and %.0f%s",
          fak_figure(tokens).text, fak_figure(requests).text, samples->known_out, sent,
          restarted ? "; it restarted"
          : shared  ? "; someone else is using it"
                    : "");
}

static void check_pods(struct guard guard)
{
    const cJSON *pods = fak_json_get(guard.samples->facts, "pods");
    const cJSON *before = fak_json_get(fak_json_get(pods, "before"), "marks"),
                *after = fak_json_get(fak_json_get(pods, "after"), "marks");
    if (!pods)
        return;
    size_t kept = 0, count = fak_json_size(before);
    FAK_EACH (mark, before)
        kept += fak_json_lists(after, mark->valuestring);
    if (!before || !after)
        check(guard, "pods_unchanged", false,
              "the pods could not be listed, so a restart would have gone unseen");
    else if (!fak_json_true(fak_json_get(pods, "before"), "serve"))
        check(guard, "pods_unchanged", false,
              "when the point began, a pod was not ready, or their number had changed");
    else
        check(guard, "pods_unchanged", kept == count && fak_json_size(after) == count,
              "%zu of %zu pods stopped, restarted or were replaced, and the point ended with %zu",
              count - kept, count, fak_json_size(after));
}

void guards_check_traffic(const struct fak_verify *host, const struct point_samples *samples)
{
    struct guard guard = {host, samples, &(bool){true}};
    check_traffic(guard);
    check_pods(guard);
}

bool guards_check(const struct fak_verify *host, const struct point_samples *samples,
                  const cJSON *setup)
{
    bool is_sound = true;
    struct guard guard = {host, samples, &is_sound};
    if (!samples->plan.is_probe) { /* its verdict counts what failed or did not finish */
        check_failures(guard);
        check_coverage(guard, setup);
    }
    check_rate(guard, setup);
    check_concurrency(guard);
    check_warmup(guard);
    check_lengths(guard, setup);
    check_tokens(guard);
    check_client(guard);
    check_traffic(guard);
    check_pods(guard);
    return is_sound;
}
