/* The workload that the options describe, with its defaults filled in. */
#include <math.h>

#include "fakrun/digest.h"
#include "fakrun/file.h"
#include "plugins/sweep/sweep.h"

#define SESSIONS_DURATION_S 1800

size_t concurrency_at(const struct fak_given *given, size_t index)
{
    return (size_t)given->number_at("concurrency", index);
}

double time_scale_of(const struct fak_given *given)
{
    return !given->flag("think_time")   ? 0
           : given->count("time_scale") ? given->number("time_scale")
                                        : 1;
}

bool is_on(const struct fak_given *given, const char *option)
{
    return !given->count(option) || given->flag(option);
}

enum kind workload_kind(const struct fak_given *given)
{
    const char *named = given->text("workload");
    if (given->count("prompts") || fak_equal(named, "prompts") || fak_equal(named, "sessions"))
        return PROMPTS;
    return given->count("traces") || fak_equal(named, "trace") || (!named && is_agentx(given))
               ? TRACE
               : FIXED;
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
    return workload->has_sessions || !is_agentx(given) ||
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
    const char *name = fak_or(given->text("text"), is_agentx(given) ? "code" : "words");
    FAK_AUTO_TEXT struct fak_text text = {0};
    FAK_AUTO char *problem = NULL;
    if (fak_equal(name, "words"))
        return true;
    if (fak_equal(name, "code"))
        text = code_text();
    else if (!fak_file_read_text(name, POOL_MAX_BYTES, &text, error))
        return false;
    workload->text =
        fak_copy(fak_equal(name, "code") ? name : fak_digest(text.bytes, text.size).hex);
    return pool_init(&workload->pool, &text, &problem) || fak_fail(error, "%s:%s", name, problem);
}

bool workload_load(struct workload *workload, const struct fak_given *given, const char **option,
                   char **error)
{
    *workload =
        (struct workload){.kind = workload_kind(given), .duration_s = given->number("duration_s")};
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
    bool unlimited = !given->count("requests") && !given->count("duration_s");
    workload->once = given->count("replay")
                         ? fak_equal(given->text("replay"), "once")
                         : unlimited && (!workload->has_sessions || workload->kind == PROMPTS);
    if (unlimited && !workload->once)
        workload->duration_s = is_agentx(given) ? AGENTX_DURATION_S : SESSIONS_DURATION_S;
    return true;
}

size_t workload_requests(const struct workload *workload, const struct fak_given *given,
                         size_t concurrency)
{
    if (given->count("requests"))
        return (size_t)given->integer("requests");
    if (workload->once || workload->duration_s > 0)
        return SIZE_MAX;
    return concurrency < 2 ? 16 : 10 * concurrency;
}

size_t workload_warmup(const struct workload *workload, const struct fak_given *given,
                       size_t concurrency)
{
    if (given->count("warmup"))
        return (size_t)given->integer("warmup");
    if (given->count("rate")) /* the concurrency is only a cap, and may be far above the load */
        return (size_t)fmin(2 * (double)concurrency, fmax(ceil(given->number("rate")), 2));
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
                     : given->count("rate") > 0;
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
    return description;
}

void workload_free(struct workload *workload)
{
    corpus_free(&workload->corpus);
    prompts_free(&workload->prompts);
    pool_free(&workload->pool);
    free(workload->text);
}
