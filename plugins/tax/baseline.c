/* The regression gate. It watches the added milliseconds: a ratio mostly reflects the engine. */
#include <math.h>

#include "fakrun/display.h"
#include "fakrun/evidence.h"
#include "fakrun/file.h"
#include "plugins/tax/tax.h"

#define BASELINE_MAX_BYTES ((size_t)1 << 20)
#define BASELINE_SHAPE                                                                             \
    "{cases: {*: {added_latency: number, ci95: [number, number], "                                 \
    "tail?: {pairs: count, p90: number, p99: number}}}}"
#define LEAST_STALL_MS 1.0

static struct fak_estimate estimate_in(const cJSON *entry)
{
    const cJSON *interval = fak_json_get(entry, "ci95");
    return (struct fak_estimate){fak_json_number(entry, "added_latency", NAN),
                                 fak_json_number_at(interval, 0), fak_json_number_at(interval, 1),
                                 0};
}

cJSON *baseline_read(const char *path, char **error)
{
    FAK_AUTO_JSON cJSON *baseline = fak_file_read_json(path, BASELINE_MAX_BYTES, error);
    const cJSON *cases = fak_json_get(baseline, "cases");
    bool sound = fak_json_integer(baseline, "format", 0) == 1 && cJSON_IsObject(cases);
    FAK_EACH (entry, cases) {
        struct fak_estimate recorded = estimate_in(entry);
        const cJSON *tail = fak_json_get(entry, "tail");
        sound &=
            isfinite(recorded.value + recorded.low + recorded.high) &&
            (!tail ||
             (fak_json_integer(tail, "pairs", -1) >= 0 &&
              isfinite(fak_json_number(tail, "p90", NAN) + fak_json_number(tail, "p99", NAN))));
    }
    if (baseline && !sound)
        fak_fail(error, "%s: this is no baseline of format 1, like a run's " BASELINE_NAME, path);
    return sound ? FAK_TAKE(baseline) : NULL;
}

static cJSON *tail_of(const double *differences, size_t n)
{
    return fak_json("{pairs: %zu, p90: %g, p99: %g}", n, fak_quantile(differences, n, 0.9),
                    fak_quantile(differences, n, 0.99));
}

cJSON *baseline_case(const struct trial *trial, cJSON *pairs)
{
    AUTO_PAIRS struct pairs added = pairs_of(&trial->samples, LATENCY_MS, GATEWAY, RAW);
    AUTO_PAIRS struct pairs noise = pairs_of(&trial->samples, LATENCY_MS, CONTROL, RAW);
    pairs_subtract(&added);
    if (trial->host->given->count("baseline"))
        fak_json_set(pairs, trial->name,
                     fak_json("{added: %p, noise: %p}",
                              cJSON_CreateDoubleArray(added.a, (int)added.n),
                              tail_of(pairs_subtract(&noise), noise.n)));
    return fak_json("{tokens: %lld, added_latency: %g, ci95: [%g, %g], tail: %p}",
                    (long long)tokens_for(trial->host->given, trial->case_name), trial->added.value,
                    trial->added.low, trial->added.high, tail_of(added.a, added.n));
}

/* Whether clearly more pairs lie past a recorded percentile than should. The limit allows for the
 * tolerance, and for what the raw arm "adds" to itself in this run. */
static bool has_worse_tail(const struct fak_verify *host, const cJSON *recorded, const cJSON *pairs,
                           struct fak_text *detail)
{
    static const struct {
        const char *name;
        double beyond;
    } percentiles[] = {{"p90", 0.1}, {"p99", 0.01}};
    const cJSON *added = fak_json_get(pairs, "added");
    for (size_t i = 0; i < FAK_COUNT(percentiles); i++) {
        const char *name = percentiles[i].name;
        double then_ms = fak_json_number(recorded, name, NAN);
        double limit_ms = then_ms +
                          fmax(fabs(then_ms) * host->given->number("tolerance"), LEAST_STALL_MS) +
                          fmax(fak_json_number(fak_json_get(pairs, "noise"), name, 0), 0);
        double expected = percentiles[i].beyond + 1 / (fak_json_number(recorded, "pairs", 0) + 1);
        size_t past = 0;
        FAK_EACH (pair, added)
            past += pair->valuedouble > limit_ms;
        if (fak_wilson(past, fak_json_size(added)).low > expected) {
            fak_text_printf(detail,
                            ", and %zu of %zu pairs added over %s ms, against a recorded %s of %s",
                            past, fak_json_size(added), fak_figure(limit_ms).text, name,
                            fak_figure(then_ms).text);
            return true;
        }
        if (past > 1 && (double)past > expected * (double)fak_json_size(added))
            host->note(
                "%s: %zu of %zu pairs added over %s ms, too few to show that the tail is worse. "
                "A higher count can",
                pairs->string, past, fak_json_size(added), fak_figure(limit_ms).text);
    }
    return false;
}

static char *why_incomparable(const cJSON *baseline, const cJSON *measured, bool recording)
{
    static const char *const keys[] = {"evidence", "model"};
    for (size_t i = 0; i < FAK_COUNT(keys); i++)
        if (!fak_equal(fak_json_text(baseline, keys[i]), fak_json_text(measured, keys[i])))
            return fak_format("its %s is \"%s\", and this run's \"%s\"", keys[i],
                              fak_json_words(baseline, keys[i]), fak_json_words(measured, keys[i]));
    FAK_EACH (entry, fak_json_get(measured, "cases")) {
        const cJSON *recorded = fak_json_get(fak_json_get(baseline, "cases"), entry->string);
        if (!recorded && !recording)
            return fak_format("it lacks the case \"%s\"", entry->string);
        if (recorded &&
            !fak_json_equal(fak_json_get(recorded, "tokens"), fak_json_get(entry, "tokens")))
            return fak_format("its \"%s\" replies had another length", entry->string);
    }
    return NULL;
}

/* Returns whether the case regressed. The baseline moves only when it is clearly beaten: a worse
 * run never replaces it, so tolerated regressions can't add up, and neither does a lucky one. */
static bool compare_case(const struct fak_verify *host, const cJSON *entry, const cJSON *pairs,
                         cJSON *best, struct fak_text *detail)
{
    const char *name = entry->string;
    struct fak_estimate now = estimate_in(entry), then = estimate_in(fak_json_get(best, name));
    if (isnan(then.value)) {
        fak_json_set(best, name, fak_json_clone(entry));
        return false;
    }
    double limit_ms =
        fmax(then.value + fabs(then.value) * host->given->number("tolerance"), then.high);
    fak_text_item(detail, "; ", "%s: %s ms added, against %s recorded and a limit of %s", name,
                  fak_figure(now.value).text, fak_figure(then.value).text,
                  fak_figure(limit_ms).text);
    if (now.low <= limit_ms && now.high > limit_ms)
        host->note("%s: the interval straddles the baseline's limit, so this run could not have "
                   "shown a small regression. A higher count narrows it",
                   name);
    const cJSON *tail = fak_json_get(fak_json_get(best, name), "tail");
    bool regressed = (tail && has_worse_tail(host, tail, pairs, detail)) || now.low > limit_ms;
    if (!tail) {
        host->note("%s: the baseline has no tail, so only the median was judged; record = true "
                   "adds this run's",
                   name);
        fak_json_set(fak_json_edit(best, name), "tail",
                     fak_json_clone(fak_json_get(entry, "tail")));
    }
    if (now.high < then.low)
        fak_json_set(best, name, fak_json_clone(entry));
    return regressed;
}

static const char *verdict_on(const struct fak_verify *host, const cJSON *measured,
                              const cJSON *pairs, cJSON *best)
{
    FAK_AUTO char *mismatch = why_incomparable(best, measured, host->given->flag("record"));
    if (mismatch) {
        host->check("baseline_gate", false, "the baseline can't be compared: %s; record a new one",
                    mismatch);
        return "NO_BENCH";
    }
    FAK_AUTO_TEXT struct fak_text detail = {0};
    bool regressed = false;
    FAK_EACH (entry, fak_json_get(measured, "cases"))
        regressed |= compare_case(host, entry, fak_json_get(pairs, entry->string),
                                  fak_json_edit(best, "cases"), &detail);
    if (!detail.size)
        return "NO_BASELINE";
    host->check("baseline_gate", !regressed, "%s: %s", regressed ? "REVERT" : "KEEP", detail.bytes);
    return regressed ? "REVERT" : "KEEP";
}

cJSON *baseline_gate(const struct fak_verify *host, const cJSON *measured, const cJSON *pairs)
{
    bool required = host->given->count("baseline") && !host->given->flag("record");
    const char *shape = required ? BASELINE_SHAPE : "?" BASELINE_SHAPE;
    cJSON *best = measured ? fak_evidence_json(host, BASELINE_FILE, shape) : NULL;
    const char *verdict = "NO_BENCH";
    if (best) {
        verdict = verdict_on(host, measured, pairs, best);
    } else if (measured) {
        verdict = "NO_BASELINE";
        best = fak_json_clone(measured);
    }
    return fak_json("{verdict: %s, tolerance: %g, best: %p}", verdict,
                    host->given->number("tolerance"), best);
}
