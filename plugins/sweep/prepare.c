#include <math.h>

#include "fakrun/load.h"
#include "plugins/sweep/sweep.h"

/* Returns the highest concurrency. */
static size_t check_points(const struct fak_prepare *host)
{
    const struct fak_given *given = host->given;
    size_t highest = 0;
    for (size_t i = 0; i < (size_t)point_count(given); i++)
        highest = (size_t)fmax((double)highest, (double)point_at(given, i).concurrency);
    for (const char *const *list = FAK_LIST("concurrency", "rate", "input_tokens", "output_tokens");
         *list; list++)
        fak_refuse_repeats(host, *list);
    for (const char *const *list = FAK_LIST("input_tokens", "output_tokens"); *list; list++)
        if (given->count(*list) > 1 && workload_kind(given, is_agentx(given)) != FIXED)
            host->refuse(*list, "prompts and traces have their own lengths; remove this list");
    return highest;
}

static void check_combinations(const struct fak_prepare *host)
{
    const struct fak_given *given = host->given;
    const char *named = given->text("workload");
    bool traced = workload_kind(given, is_agentx(given)) == TRACE;
    workload_check(host, is_agentx(given));
    if (given->count("rate") && traced)
        host->refuse("rate",
                     "a trace has its own timing; remove this, or speed it up with time_scale");
    else if (given->count("rate") && (fak_equal(named, "sessions") || given->count("replay")))
        host->refuse("rate", "a session's turn waits for the reply before it; remove this");
    agentx_refuse_unlocked(host);
    if (given->count("requests") && given->count("duration_s"))
        host->refuse("duration_s", "a point ends by requests or by duration_s; remove one");
    if (fak_equal(given->text("replay"), "once") &&
        given->count("requests") + given->count("duration_s"))
        host->refuse("replay", "\"once\" sends every request; remove requests and duration_s");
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
    if (!fak_equal(fak_or(fak_json_text(ours, "canaries"), "none"),
                   fak_or(fak_json_text(theirs, "canaries"), "none")))
        host->refuse("baseline", "\"%s\" has another workload; give both the same canaries", id);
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
    double points = point_count(given), expected_s = points * workload->duration_s;
    if (expected_s > fak_json_number(own, "timeout_s", INFINITY))
        host->refuse("duration_s",
                     "%g points of %g s outlast the rung's timeout_s; raise that, or shorten them",
                     points, workload->duration_s);
    FAK_AUTO_JSON cJSON *corpus = corpus_summary(&workload->corpus);
    double recorded = fak_json_number(corpus, "requests", 0);
    for (size_t i = 0; i < (size_t)points && workload->duration_s == 0; i++) {
        struct load_point point = point_at(given, i);
        point_set_size(&point, given, workload);
        double requests = workload->once ? recorded : (double)point.requests;
        double tokens = recorded > 0 ? fak_json_number(corpus, "output_tokens", 0) / recorded
                                     : (double)point.output_tokens;
        expected_s += fmax(requests / (double)point.concurrency * tokens * typical_token_s,
                           point.rate > 0 ? requests / point.rate : 0);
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
    if (point_count(host->given) > MOST_POINTS)
        return host->refuse("concurrency",
                            "the lists make %.0f points, and may make %d at most; shorten them",
                            point_count(host->given), MOST_POINTS);
    if (!fak_reserve_descriptors(check_points(host), &error))
        host->refuse("concurrency", "%s", error);
    check_combinations(host);
    check_baseline(host, pins, own);
    AUTO_WORKLOAD struct workload workload;
    const char *option;
    struct extent extent = extent_of(host->given);
    extent.sends_nothing = true;
    if (!workload_load(&workload, host->given, extent, &option, &error))
        return host->refuse(option, "%s", error);
    fak_pin(host, "workload", workload_describe(&workload, host->given));
    announce(host, &workload, own);
    return 0;
}
