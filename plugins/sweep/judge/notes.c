/* What a reader of the figures should know: why one is missing, and what limits another. */
#include <math.h>

#include "plugins/sweep/judge/samples.h"

void note_on(const struct frame *frame, const char *format, ...)
{
    FAK_FORMATTED(text, format);
    frame->host->note("%s: %s", frame->plan->title, text);
}

void limits_add(struct limits *limits, const char *name, const char *stat,
                struct fak_statistic statistic)
{
    bool is_tail = fak_equal(stat, "p90") || fak_equal(stat, "p99");
    if (fak_ends_with(name, "_per_gpu") || fak_starts_with(name, "cost_") ||
        fak_equal(name, "itl") || fak_equal(stat, "max"))
        return;
    if (statistic.is_lower_bound)
        fak_text_item(&limits->lower_bounds, ", ", "%s%s%s", name, stat ? " " : "",
                      fak_or(stat, ""));
    if (statistic.needs_longer > 0 && statistic.estimate.n && !is_tail) {
        fak_json_push_unique(limits->too_short, name);
        limits->needs_longer = fmax(limits->needs_longer, statistic.needs_longer);
    }
    limits->has_too_few |= statistic.too_few;
}

static void note_statistics(const struct frame *frame, const struct point_samples *samples,
                            const struct curve_point *point)
{
    const struct limits *limits = frame->limits;
    FAK_AUTO char *too_short = fak_json_join(limits->too_short, ", ");
    double peak = fak_json_number(fak_json_get(samples->facts, "client"), "peak_concurrency", 0);
    bool length_matters = (double)samples->failed <=
                          frame->plan->max_error_rate * (double)(samples->ok + samples->failed);
    if (point->is_overloaded)
        note_on(frame,
                "the queue of requests kept growing, since %s. So ttft and e2el depend on the "
                "point's length, and are not quotable",
                peak >= (double)frame->plan->concurrency
                    ? "the server did not keep up with the rate, or the concurrency cap is too low"
                    : "the server did not keep up with the rate");
    else if (length_matters && drain_share(samples) > 0.1)
        note_on(frame,
                "%.0f%% of the load was missing while it waited for the last replies, so the "
                "throughputs are below what that load sustains. Make the point longer",
                100 * drain_share(samples));
    FAK_AUTO_JSON cJSON *repeats = fak_pinned(frame->host->given, FAK_LIST("repeats"));
    bool has_other_intervals = frame->plan->is_probe || cJSON_GetNumberValue(repeats) > 1;
    if (*too_short && length_matters && !point->is_overloaded && !has_other_intervals)
        note_on(frame,
                "the point is too short for some intervals of %s, since its requests depend on "
                "each other. "
                "Make it at least %g times as long",
                too_short, limits->needs_longer);
    if (samples->ok && samples->clusters < FAK_FEWEST_FOR_INTERVAL)
        note_on(frame, "an interval takes %d sessions or requests, and the point has %zu",
                FAK_FEWEST_FOR_INTERVAL, samples->clusters);
    if (limits->lower_bounds.size && samples->cut_count)
        note_on(frame,
                "%zu requests were unfinished or timed out, so these are only lower bounds: %s. A "
                "longer grace_s or request_timeout_s lets them finish",
                samples->cut_count, limits->lower_bounds.bytes);
    bool slower = false;
    for (enum stat stat = 0; stat < STAT_COUNT; stat++)
        slower |= point->slower_unfinished[stat];
    if (slower)
        note_on(frame,
                "unfinished replies were slower than the rest, so the statistics of tpot, itl "
                "and interactivity that they would change are withheld");
}

static void note_tokens(const struct frame *frame, const struct point_samples *samples,
                        const struct curve_point *point)
{
    if (isnan(samples->out))
        note_on(frame,
                "%zu replies had no usage, and chunks that hold several tokens. Their tokens are "
                "unknown, so every figure made from output tokens is withheld",
                samples->uncounted);
    else if (samples->uncounted)
        note_on(frame, "%zu replies had no usage, so their chunks were counted as tokens%s",
                samples->uncounted,
                samples->chunks_for_tokens ? "; figures made from them are not quotable" : "");
    if (samples->unsized)
        note_on(frame,
                "the server did not count %zu prompts, so figures made from input tokens are %s",
                samples->unsized, isnan(samples->in) ? "withheld" : "estimates, and not quotable");
    if (point->tpot_is_unknown && !isnan(samples->out))
        note_on(frame,
                "in %zu of %zu replies the stream does not show when the counted tokens were made, "
                "as with reasoning that is never sent, so tpot and interactivity are withheld",
                samples->untimed, samples->ok);
    if (samples->hidden_out > 0)
        note_on(frame,
                "%.0f of the tokens were reasoning that the server never sent. They count in "
                "throughput, and their time is part of ttft, not of tpot",
                samples->hidden_out);
    if (samples->silent_tails)
        note_on(frame,
                "%zu replies ended in tokens without text, so their tpot and e2el run to the chunk "
                "with the finish_reason",
                samples->silent_tails);
    if (samples->ok && 2 * samples->buffered > samples->ok)
        note_on(frame,
                "the replies came buffered, so tpot and itl are no decode times, and there is "
                "no interactivity");
}

static void note_setting(const struct frame *frame, const struct point_samples *samples)
{
    const cJSON *facts = samples->facts, *warmup = fak_json_get(facts, "warmup");
    if (frame->lanes_used)
        note_on(frame,
                "only %zu sessions or requests were played, so the figures are labelled with "
                "that achieved_concurrency",
                frame->lanes_used);
    if (!isnan(frame->gpu_hour_cost) && frame->gpus == 0)
        note_on(frame, "there is no cost, since the arm has gpu_hour_cost but no gpus");
    if (fak_json_number(warmup, "failed", 0) > 0)
        note_on(frame, "%g of %g warm-up requests failed or were cut off; see " ERRORS_FILE,
                fak_json_number(warmup, "failed", 0), fak_json_number(warmup, "sent", 0));
    if (samples->counters_flaw)
        note_on(
            frame,
            "the metrics page is not one server's: %s. No figure or verdict is taken from it, so "
            "other traffic would have gone unseen; name each replica's page in metrics_urls",
            samples->counters_flaw);
    if (fak_json_text(facts, "reset_shortfall"))
        note_on(frame, "%s", fak_json_text(facts, "reset_shortfall"));
    else if (cJSON_IsFalse(fak_json_get(facts, "cache_reset")) &&
             frame->host->given->flag("reset_cache"))
        note_on(frame, "the engine refused to reset its cache; vLLM needs VLLM_SERVER_DEV_MODE=1");
}

void notes_on_point(const struct frame *frame, const struct point_samples *samples,
                    const struct curve_point *point)
{
    note_tokens(frame, samples, point);
    note_statistics(frame, samples, point);
    note_setting(frame, samples);
}

static void note_prompts(const struct fak_verify *host, const cJSON *setup, const cJSON *prompts)
{
    FAK_AUTO_TEXT struct fak_text others = {0};
    FAK_EACH (model, fak_json_get(prompts, "models"))
        if (!fak_equal(model->valuestring, fak_json_text(setup, "model")))
            fak_text_item(&others, ", ", "\"%s\"", model->valuestring);
    if (others.size && host->sealed->schema >= 3 && is_on(host->given, "keep_prompt_models"))
        host->note(
            "some prompts name the model %s, and were sent to that, not to the arm's, \"%s\"",
            others.bytes, fak_json_text(setup, "model"));
    else if (others.size)
        host->note("the prompts name the model %s, but were sent to the arm's, \"%s\"",
                   others.bytes, fak_json_text(setup, "model"));
    FAK_AUTO char *own = fak_json_join(fak_json_get(prompts, "own_fields"), ", ");
    if (*own)
        host->note("some prompts set their own %s, which holds against extra_body", own);
    if (fak_json_get(prompts, "answers_dropped"))
        host->note("%g prompts ended with the assistant's answer, and were sent without it",
                   fak_json_number(prompts, "answers_dropped", 0));
    FAK_AUTO char *unsent = fak_json_join(fak_json_get(prompts, "unsent"), ", ");
    if (*unsent)
        host->note("columns that are no request fields were not sent: %s", unsent);
    if (fak_json_get(prompts, "left_out"))
        host->note("%g conversations were left out, since they have no question with an answer",
                   fak_json_number(prompts, "left_out", 0));
    if (fak_json_get(prompts, "limits_from_answers"))
        host->note(
            "in %g conversations, a reply's limit is the number of words in the recorded answer",
            fak_json_number(prompts, "limits_from_answers", 0));
    if (!is_on(host->given, "tag_prompts"))
        host->note("the prompts have no tag, so the engine may have had them in its cache from the "
                   "warm-up, an earlier pass or an earlier point");
}

bool is_generated(const struct fak_given *given, const cJSON *setup)
{
    return fak_equal(fak_json_text(fak_json_get(setup, "workload"), "kind"), "trace") &&
           !given->count("traces");
}

const char *filler_name(const cJSON *setup)
{
    const cJSON *workload = fak_json_get(setup, "workload");
    const char *text = fak_or(fak_json_text(workload, "text"), "words");
    if (fak_json_get(workload, "prompts"))
        return NULL;
    return fak_equal(text, "words") || fak_equal(text, "code") ? text : "file";
}

static void note_adaptations(const struct fak_verify *host, const cJSON *setup)
{
    const cJSON *calibration = fak_json_get(setup, "calibration");
    fak_note_protocol(host, host->given->text("arm"), filler_name(setup));
    if (fak_json_true(calibration, "folds_system"))
        host->note(
            "the server refuses a system message, so its text opened the first user message");
    if (fak_json_number(calibration, "least_limit", 0) > 1)
        host->note("a limit under %g tokens was raised to that",
                   fak_json_number(calibration, "least_limit", 0));
    if (is_generated(host->given, setup))
        host->note("the sessions are generated, not recorded%s",
                   fak_equal(host->given->text("generated_scale"), "real")
                       ? ""
                       : ", and far shorter than a coding agent's; generated_scale = \"real\" or "
                         "traces gives those");
}

void notes_on_workload(const struct fak_verify *host, const cJSON *setup)
{
    const cJSON *workload = fak_json_get(setup, "workload"),
                *corpus = fak_json_get(workload, "corpus"),
                *calibration = fak_json_get(setup, "calibration");
    if (fak_json_get(workload, "prompts"))
        note_prompts(host, setup, fak_json_get(workload, "prompts"));
    else if (!fak_json_true(calibration, "usable"))
        host->note("the server %s, so %s",
                   fak_json_true(calibration, "refused")
                       ? "refused the request that measures its tokenizer"
                       : "gave no usable prompt counts",
                   fak_equal(filler_name(setup), "words")
                       ? "a word was taken to be a token"
                       : "prompts were sized for a usual tokenizer");
    if (!fak_json_get(workload, "prompts") && !fak_json_true(setup, "forces_length"))
        host->note("lengths were not forced, so replies may be shorter than asked");
    note_adaptations(host, setup);
    if (host->given->number("abort_share") > 0)
        host->note(
            "the client aborted %g%% of the requests in mid-stream. They count in no latency "
            "or throughput, so the server did more work than those show",
            100 * host->given->number("abort_share"));
    if (fak_json_get(corpus, "without_output"))
        host->note("%g rows have no output_length, and asked for output_tokens",
                   fak_json_number(corpus, "without_output", 0));
    if (fak_json_number(corpus, "failed", 0) > 0)
        host->note("%g recorded requests were left out, since they had failed or had no input",
                   fak_json_number(corpus, "failed", 0));
    if (fak_json_number(corpus, "too_long", 0) > 0)
        host->note("%g recorded requests were left out, in traces too long for the context",
                   fak_json_number(corpus, "too_long", 0));
    if (fak_json_number(corpus, "orphans", 0) > 0)
        host->note("%g recorded requests were left out, of sub-agents that no turn started",
                   fak_json_number(corpus, "orphans", 0));
}
