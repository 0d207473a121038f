#include <math.h>

#include "fakrun/load.h"
#include "plugins/sweep/sweep.h"

static size_t check_points(const struct fak_prepare *host)
{
    const struct fak_given *given = host->given;
    size_t highest = 0;
    for (size_t i = 0; i < given->count("concurrency"); i++)
        highest = concurrency_at(given, i) > highest ? concurrency_at(given, i) : highest;
    fak_refuse_repeats(host, "concurrency");
    return highest;
}

static void check_combinations(const struct fak_prepare *host)
{
    const struct fak_given *given = host->given;
    const char *named = given->text("workload");
    bool traced = workload_kind(given) == TRACE;
    if (given->count("traces") && (!traced || fak_equal(named, "fixed")))
        host->refuse("traces", "they go with workload = \"trace\", and without prompts");
    if (given->count("prompts") && fak_equal(named, "trace"))
        host->refuse("prompts", "they can't be replayed as a trace; remove one of the two");
    if (given->count("rate") && traced)
        host->refuse("rate",
                     "a trace has its own timing; remove this, or speed it up with time_scale");
    else if (given->count("rate") && (fak_equal(named, "sessions") || given->count("replay")))
        host->refuse("rate", "a session's turn waits for the reply before it; remove this");
    if (given->count("replay") && workload_kind(given) == FIXED)
        host->refuse("replay",
                     "only traces and conversations are replayed; set workload = \"trace\"");
    if (given->count("time_scale") && !(traced && given->flag("think_time")))
        host->refuse("time_scale", "it scales a trace's waits, and there are none; remove it");
    if (workload_kind(given) == PROMPTS &&
        !fak_equal(fak_or(given->text("text"), "words"), "words"))
        host->refuse("text", "prompts have their own text; remove one of the two");
    agentx_refuse_unlocked(host);
    if (given->count("requests") && given->count("duration_s"))
        host->refuse("duration_s", "a point ends by requests or by duration_s; remove one");
    if (fak_equal(given->text("replay"), "once") &&
        given->count("requests") + given->count("duration_s"))
        host->refuse("replay", "\"once\" sends every request; remove requests and duration_s");
    if (given->number_at("start_range", 0) > given->number_at("start_range", 1))
        host->refuse("start_range", "give the lower share first");
    FAK_AUTO_JSON cJSON *extra = fak_json_from(given->text("extra_body"));
    for (const char *const *key =
             FAK_LIST("model", "messages", "prompt", "stream", "n", "max_tokens",
                      "max_completion_tokens", "max_output_tokens");
         *key; key++)
        if (fak_json_get(extra, *key))
            host->refuse("extra_body", "the workload decides \"%s\"; remove it", *key);
}

static const char *model_of(const cJSON *pins, const cJSON *rung)
{
    const char *arm = fak_json_words(fak_json_get(rung, "options"), "arm");
    return fak_json_text(fak_json_get(fak_json_get(pins, "arms"), arm), "model");
}

/* What the files hold is compared after the run; this spares the run where the options tell. */
static void check_baseline(const struct fak_prepare *host, const cJSON *pins, const cJSON *own)
{
    const char *id = host->given->text("baseline");
    const cJSON *other = id ? fak_json_get(fak_json_get(pins, "rungs"), id) : NULL;
    const cJSON *theirs = fak_json_get(other, "options"), *ours = fak_json_get(own, "options");
    if (!other)
        return;
    if (!fak_equal(fak_json_text(other, "plugin"), fak_json_text(own, "plugin"))) {
        host->refuse("baseline", "\"%s\" is no sweep; name one", id);
        return;
    }
    for (const char *const *name = workload_options; *name; name++)
        if (!fak_json_equal(fak_json_get(ours, *name), fak_json_get(theirs, *name)))
            host->refuse("baseline", "\"%s\" has another workload; give both the same %s", id,
                         *name);
    if (!fak_equal(fak_or(fak_json_text(ours, "text"), "words"),
                   fak_or(fak_json_text(theirs, "text"), "words")))
        host->refuse("baseline", "\"%s\" has another workload; give both the same text", id);
    if (fak_protocol_pinned(host->given, fak_json_words(ours, "arm")) !=
        fak_protocol_pinned(host->given, fak_json_words(theirs, "arm")))
        host->refuse("baseline", "the arm of \"%s\" has another protocol; give both the same", id);
    if (model_of(pins, own) && model_of(pins, other) &&
        !fak_equal(model_of(pins, own), model_of(pins, other)))
        host->refuse("baseline", "\"%s\" measures another model, \"%s\"", id,
                     model_of(pins, other));
    bool overlap = false;
    FAK_EACH (a, fak_json_get(ours, "concurrency"))
        FAK_EACH (b, fak_json_get(theirs, "concurrency"))
            overlap |= fak_json_equal(a, b);
    if (!overlap)
        host->refuse("baseline", "\"%s\" has none of these concurrencies; give both the same", id);
}

static void announce(const struct fak_prepare *host, const struct workload *workload,
                     const cJSON *own)
{
    const double typical_token_s = 0.02;
    const struct fak_given *given = host->given;
    double points = (double)given->count("concurrency"), expected_s = points * workload->duration_s;
    if (expected_s > fak_json_number(own, "timeout_s", INFINITY))
        host->refuse("duration_s",
                     "%g points of %g s outlast the rung's timeout_s; raise that, or shorten them",
                     points, workload->duration_s);
    FAK_AUTO_JSON cJSON *corpus = corpus_summary(&workload->corpus);
    double recorded = fak_json_number(corpus, "requests", 0);
    double tokens = recorded > 0 ? fak_json_number(corpus, "output_tokens", 0) / recorded
                                 : given->number("output_tokens");
    for (size_t i = 0; i < given->count("concurrency") && workload->duration_s == 0; i++) {
        size_t concurrency = concurrency_at(given, i);
        double requests =
            workload->once ? recorded : (double)workload_requests(workload, given, concurrency);
        expected_s += requests / (double)concurrency * tokens * typical_token_s;
    }
    host->will_take(expected_s);
    for (const char *const *file = FAK_LIST("sweep.json", "sweep.md", "sweep.csv", "sweep.svg");
         *file; file++)
        host->will_emit(*file);
}

int sweep_prepare(const struct fak_prepare *host)
{
    FAK_AUTO_JSON cJSON *pins = fak_json_from(host->given->pins);
    const cJSON *own = fak_json_get(fak_json_get(pins, "rungs"), host->given->rung);
    FAK_AUTO char *error = NULL;
    if (!fak_reserve_descriptors(check_points(host), &error))
        host->refuse("concurrency", "%s", error);
    check_combinations(host);
    check_baseline(host, pins, own);
    AUTO_WORKLOAD struct workload workload;
    const char *option;
    if (!workload_load(&workload, host->given, &option, &error))
        return host->refuse(option, "%s", error);
    fak_pin(host, "workload", workload_describe(&workload, host->given));
    announce(host, &workload, own);
    return 0;
}
