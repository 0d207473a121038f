/* The workload that the options describe, with its defaults filled in. */
#include <math.h>

#include "fakrun/digest.h"
#include "fakrun/file.h"
#include "plugins/sweep/sweep.h"

#define SESSIONS_DURATION_S 1800
#define USUAL_CANARY_SHARE 0.05

const char *const workload_options[] = {
    "requests",
    "duration_s",
    "grace_s",
    "warmup",
    "seed",
    "extra_body",
    "input_tokens",
    "output_tokens",
    "range_ratio",
    "rate",
    "arrivals",
    "replay",
    "think_time",
    "start_range",
    "idle_cap_s",
    "global_idle_cap_s",
    "max_context",
    "prompt_max_tokens",
    "tag_prompts",
    "time_scale",
    "min_output_tokens",
    "keep_prompt_models",
    "generated_scale",
    "preset",
    "canary_share",
    "canary_max_tokens",
    "abort_share",
    NULL,
};

double time_scale_of(const struct fak_given *given)
{
    return !given->flag("think_time")   ? 0
           : given->count("time_scale") ? given->number("time_scale")
                                        : 1;
}

double canary_share_of(const struct fak_given *given)
{
    if (fak_equal(fak_or(given->text("canaries"), "none"), "none"))
        return 0;
    return given->count("canary_share") ? given->number("canary_share") : USUAL_CANARY_SHARE;
}

bool is_on(const struct fak_given *given, const char *option)
{
    return !given->count(option) || given->flag(option);
}

enum kind workload_kind(const struct fak_given *given, bool is_agentx)
{
    const char *named = given->text("workload");
    if (given->count("prompts") || fak_equal(named, "prompts") || fak_equal(named, "sessions"))
        return PROMPTS;
    return given->count("traces") || fak_equal(named, "trace") || (!named && is_agentx) ? TRACE
                                                                                        : FIXED;
}

void refuse_fixed_fields(const struct fak_prepare *host)
{
    FAK_AUTO_JSON cJSON *extra = fak_json_from(host->given->text("extra_body"));
    for (const char *const *key =
             FAK_LIST("model", "messages", "prompt", "stream", "n", "max_tokens",
                      "max_completion_tokens", "max_output_tokens");
         *key; key++)
        if (fak_json_get(extra, *key))
            host->refuse("extra_body", "the workload decides \"%s\"; remove it", *key);
}

void workload_check(const struct fak_prepare *host, bool is_agentx)
{
    const struct fak_given *given = host->given;
    const char *named = given->text("workload");
    enum kind kind = workload_kind(given, is_agentx);
    if (given->count("traces") && (kind != TRACE || fak_equal(named, "fixed")))
        host->refuse("traces", "they go with workload = \"trace\", and without prompts");
    if (given->count("prompts") && fak_equal(named, "trace"))
        host->refuse("prompts", "they can't be replayed as a trace; remove one of the two");
    if (given->count("replay") && kind == FIXED)
        host->refuse("replay",
                     "only traces and conversations are replayed; set workload = \"trace\"");
    if (given->count("time_scale") && !(kind == TRACE && given->flag("think_time")))
        host->refuse("time_scale", "it scales a trace's waits, and there are none; remove it");
    if (kind == PROMPTS && !fak_equal(fak_or(given->text("text"), "words"), "words"))
        host->refuse("text", "prompts have their own text; remove one of the two");
    if (given->number_at("start_range", 0) > given->number_at("start_range", 1))
        host->refuse("start_range", "give the lower share first");
    for (const char *const *name = FAK_LIST("canary_share", "canary_max_tokens"); *name; name++)
        if (given->count(*name) && !given->count("canaries"))
            host->refuse(*name, "there are no canaries; set canaries = \"generated\", or a file");
    bool plays_on = kind == TRACE || fak_equal(named, "sessions") || given->count("replay");
    double inserted = canary_share_of(given) + given->number("abort_share");
    if (inserted > 1 || (plays_on && inserted > MOST_INSERTED))
        host->refuse(given->count("canary_share") ? "canary_share" : "abort_share",
                     "canaries and aborts may together be %s the requests at most; lower it",
                     plays_on ? "half of a replay's" : "all");
    refuse_fixed_fields(host);
}

static bool generate_traces(struct corpus *corpus, const struct fak_given *given, char **error)
{
    uint64_t seed = (uint64_t)given->integer("seed");
    size_t context = corpus->max_context && corpus->max_context < LONG_PEAK_TOKENS
                         ? corpus->max_context
                         : LONG_PEAK_TOKENS;
    for (size_t i = 0; i < (size_t)given->integer("generated_sessions"); i++) {
        FAK_AUTO_TEXT struct fak_text session = {0};
        if (fak_equal(given->text("generated_scale"), "real"))
            generate_long_session(&session, seed, i,
                                  context < LEAST_PEAK_TOKENS ? LEAST_PEAK_TOKENS : context);
        else
            generate_session(&session, seed, i, (size_t)given->integer("generated_turns"),
                             (size_t)given->integer("generated_peak_tokens"));
        if (!corpus_read_text(corpus, &session, error))
            return false;
    }
    return true;
}

static bool load_traces(struct corpus *corpus, const struct fak_given *given, char **error)
{
    FAK_AUTO_JSON cJSON *identity = fak_pinned(given, FAK_LIST("identity"));
    int64_t context = fak_json_integer(identity, "context_length", 0);
    corpus->max_context =
        (size_t)(given->count("max_context") ? given->integer("max_context") : context);
    corpus->usual_out = (uint32_t)given->integer("output_tokens");
    for (size_t i = 0; i < given->count("traces"); i++)
        if (!corpus_read(corpus, given->text_at("traces", i), error))
            return false;
    if (!given->count("traces") && !generate_traces(corpus, given, error))
        return false;
    if (corpus->count || corpus->timetable_count)
        return true;
    if (corpus->too_long)
        return fak_fail(error, "no trace fits a context of %zu tokens; raise max_context",
                        corpus->max_context);
    return fak_fail(error, "it holds no request%s",
                    corpus->failed ? " that succeeded"
                                   : "; in a folder, name files *.json, *.jsonl or *.csv");
}

static bool check_traces(struct workload *workload, const struct fak_given *given, char **error)
{
    const struct corpus *corpus = &workload->corpus;
    const struct fak_protocol *protocol = fak_protocol_pinned(given, given->text("arm"));
    workload->has_sessions = corpus->count && !corpus->traces->open_loop;
    for (size_t i = 0; i < corpus->count; i++) {
        const struct trace *trace = &corpus->traces[i];
        if (trace->open_loop == workload->has_sessions || corpus->timetable_count ||
            trace->is_untimed != corpus->traces->is_untimed)
            return fak_fail(error, "WEKA sessions, Mooncake requests with and without times, and "
                                   "CSV files are replayed differently; give each format a sweep "
                                   "of its own");
        for (size_t text = 0; text < trace->text_count; text++)
            if (fak_protocol_lacks(protocol, trace->texts[text].request))
                return fak_fail(error, "a row has %s, which only the protocol \"chat\" can send",
                                fak_protocol_lacks(protocol, trace->texts[text].request));
    }
    return workload->has_sessions || !workload->extent.is_agentx ||
           fak_fail(error, "AgentX replays WEKA sessions; give those, or remove the preset");
}

static bool load_prompts(struct workload *workload, const struct fak_given *given, char **error)
{
    FAK_AUTO_JSON cJSON *extra_body = fak_json_from(given->text("extra_body"));
    workload->has_sessions =
        fak_equal(given->text("workload"), "sessions") || given->count("replay");
    workload->prompts = (struct prompts){extra_body, fak_protocol_pinned(given, given->text("arm")),
                                         workload->has_sessions ? &workload->corpus : NULL,
                                         given->integer("prompt_max_tokens")};
    return given->count("prompts")
               ? prompts_read(&workload->prompts, given->text("prompts"), NULL, error)
               : fak_fail(error, "name a file of chat requests");
}

static bool load_text(struct workload *workload, const struct fak_given *given, char **error)
{
    const char *name = fak_or(given->text("text"), workload->extent.is_agentx ? "code" : "words");
    FAK_AUTO_TEXT struct fak_text text = {0};
    FAK_AUTO char *problem = NULL;
    if (fak_equal(name, "words"))
        return true;
    if (fak_equal(name, "code") && workload->extent.sends_nothing)
        return (workload->text = fak_copy(name)) != NULL;
    if (fak_equal(name, "code"))
        text = code_text();
    else if (!fak_file_read_text(name, POOL_MAX_BYTES, &text, error))
        return false;
    workload->text =
        fak_copy(fak_equal(name, "code") ? name : fak_digest(text.bytes, text.size).hex);
    return pool_init(&workload->pool, &text, &problem) || fak_fail(error, "%s:%s", name, problem);
}

static bool load_canaries(struct workload *workload, const struct fak_given *given, char **error)
{
    if (canary_share_of(given) == 0)
        return true;
    if (is_acceptance_forced(given, given->rung))
        return fak_fail(error, FORCED_ANSWERS "; set canaries = \"none\"");
    return fak_equal(given->text("canaries"), "generated") ||
           questions_read(&workload->canaries, given->text("canaries"),
                          fak_protocol_pinned(given, given->text("arm")), error);
}

bool workload_load(struct workload *workload, const struct fak_given *given, struct extent extent,
                   const char **option, char **error)
{
    *workload = (struct workload){extent, workload_kind(given, extent.is_agentx),
                                  .duration_s = extent.duration_s};
    *option = "canaries";
    if (!load_canaries(workload, given, error))
        return false;
    *option = "text";
    if (workload->kind != PROMPTS && !load_text(workload, given, error))
        return false;
    *option = workload->kind == PROMPTS ? "prompts" : "traces";
    if (workload->kind == PROMPTS && !load_prompts(workload, given, error))
        return false;
    if (workload->kind == TRACE &&
        !(load_traces(&workload->corpus, given, error) && check_traces(workload, given, error)))
        return false;
    if (workload->kind != TRACE && !workload->has_sessions)
        return true;
    bool unlimited = !extent.requests && extent.duration_s == 0 && !extent.is_search;
    workload->once = given->count("replay")
                         ? fak_equal(given->text("replay"), "once")
                         : unlimited && (!workload->has_sessions || workload->kind == PROMPTS);
    if (unlimited && !workload->once)
        workload->duration_s = extent.is_agentx ? AGENTX_DURATION_S : SESSIONS_DURATION_S;
    return true;
}

size_t workload_warmup(const struct workload *workload, size_t concurrency, double rate)
{
    if (rate > 0) /* the concurrency is only a cap, and may be far above the load */
        return (size_t)fmin(2 * (double)concurrency, fmax(ceil(rate), 2));
    if (workload->kind != TRACE)
        return 2 * concurrency;
    return workload->has_sessions && !workload->once ? 10 * concurrency : 0;
}

cJSON *workload_describe(const struct workload *workload, const struct fak_given *given)
{
    static const char *const kinds[] = {
        [FIXED] = "fixed", [PROMPTS] = "prompts", [TRACE] = "trace"};
    FAK_AUTO_JSON cJSON *options = fak_pinned(given, FAK_LIST("rungs", given->rung, "options"));
    bool is_untimed = workload->corpus.count && workload->corpus.traces->is_untimed;
    bool paced = workload->kind == TRACE
                     ? !workload->has_sessions && !is_untimed && given->flag("think_time")
                     : workload->extent.has_rate;
    cJSON *description =
        fak_json("{kind: %s, route: %s, open_loop: %i, text?: %s}", kinds[workload->kind],
                 fak_protocol_pinned(given, given->text("arm"))->name, paced, workload->text);
    for (const char *const *name = workload_options; *name; name++)
        if (fak_json_get(options, *name))
            fak_json_set(description, *name, fak_json_clone(fak_json_get(options, *name)));
    if (workload->duration_s > 0)
        fak_json_set(description, "duration_s", fak_json("%g", workload->duration_s));
    if (workload->kind == TRACE || workload->has_sessions)
        fak_json_set(description, "corpus", corpus_summary(&workload->corpus));
    if (workload->kind == PROMPTS)
        fak_json_set(description, "prompts", prompts_describe(&workload->prompts));
    if (canary_share_of(given) > 0)
        fak_json_set(description, "canaries",
                     workload->canaries.count ? questions_describe(&workload->canaries)
                                              : fak_json("'generated'"));
    return description;
}

void workload_free(struct workload *workload)
{
    corpus_free(&workload->corpus);
    prompts_free(&workload->prompts);
    questions_free(&workload->canaries);
    pool_free(&workload->pool);
    free(workload->text);
}
