/* The workload that the options describe, with its defaults filled in. */
#include <math.h>

#include "fakrun/query.h"
#include "plugins/sweep/sweep.h"

#define SESSIONS_DURATION_S 1800

size_t concurrency_at(const struct fak_given *given, size_t index)
{
    return (size_t)given->number_at("concurrency", index);
}

enum kind workload_kind(const struct fak_given *given)
{
    if (given->count("prompts") || fak_equal(given->text("workload"), "prompts"))
        return PROMPTS;
    return given->count("traces") || fak_equal(given->text("workload"), "trace") ? TRACE : FIXED;
}

static bool load_traces(struct corpus *corpus, const struct fak_given *given, char **error)
{
    FAK_AUTO_JSON cJSON *identity = fak_pinned(given, FAK_LIST("identity"));
    int64_t context = fak_json_integer(identity, "context_length", 0);
    corpus->max_context =
        (size_t)(given->count("max_context") ? given->integer("max_context") : context);
    for (size_t i = 0; i < given->count("traces"); i++)
        if (!corpus_read(corpus, given->text_at("traces", i), error))
            return false;
    for (size_t i = 0; !given->count("traces") && i < (size_t)given->integer("generated_sessions");
         i++) {
        FAK_AUTO_TEXT struct fak_text session = {0};
        generate_session(&session, (uint64_t)given->integer("seed"), i,
                         (size_t)given->integer("generated_turns"),
                         (size_t)given->integer("generated_peak_tokens"));
        if (!corpus_read_text(corpus, &session, error))
            return false;
    }
    if (!corpus->count && corpus->too_long)
        return fak_fail(error, "no trace fits a context of %zu tokens; raise max_context",
                        corpus->max_context);
    return corpus->count ||
           fak_fail(error, "it holds no request; in a folder, name files *.json or *.jsonl");
}

bool workload_load(struct workload *workload, const struct fak_given *given, const char **option,
                   char **error)
{
    *workload =
        (struct workload){.kind = workload_kind(given), .duration_s = given->number("duration_s")};
    *option = workload->kind == PROMPTS ? "prompts" : "traces";
    if (workload->kind == PROMPTS)
        return prompts_load(&workload->prompts, given, error);
    if (workload->kind == FIXED)
        return true;
    if (!load_traces(&workload->corpus, given, error))
        return false;
    workload->has_sessions = !workload->corpus.traces->open_loop;
    for (size_t i = 0; i < workload->corpus.count; i++)
        if (workload->corpus.traces[i].open_loop == workload->has_sessions)
            return fak_fail(error, "WEKA sessions and Mooncake requests are replayed differently; "
                                   "give each format a sweep of its own");
    bool unlimited = !given->count("requests") && !given->count("duration_s");
    workload->once = given->count("replay") ? fak_equal(given->text("replay"), "once")
                                            : unlimited && !workload->has_sessions;
    if (unlimited && !workload->once)
        workload->duration_s = SESSIONS_DURATION_S;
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
    bool paced = workload->kind == TRACE ? !workload->has_sessions && given->flag("think_time")
                                         : given->count("rate") > 0;
    cJSON *description = fak_json("{kind: %s, route: %s, open_loop: %i}", kinds[workload->kind],
                                  fak_protocol_of(NULL)->name, paced);
    for (const char *const *name = workload_options; *name; name++)
        if (fak_json_get(options, *name))
            fak_json_set(description, *name, fak_json_clone(fak_json_get(options, *name)));
    if (workload->duration_s > 0)
        fak_json_set(description, "duration_s", fak_json("%g", workload->duration_s));
    if (workload->kind == TRACE)
        fak_json_set(description, "corpus", corpus_summary(&workload->corpus));
    if (workload->kind == PROMPTS)
        fak_json_set(description, "prompts", prompts_describe(&workload->prompts));
    return description;
}

void workload_free(struct workload *workload)
{
    corpus_free(&workload->corpus);
    prompts_free(&workload->prompts);
}
