/* The regression gate. It watches the added milliseconds: a ratio mostly reflects the engine. */
#include <math.h>

#include "fakrun/display.h"
#include "fakrun/evidence.h"
#include "fakrun/file.h"
#include "plugins/tax/tax.h"

#define BASELINE_MAX_BYTES ((size_t)1 << 20)
#define BASELINE_SHAPE "{cases: {*: {added_latency: number, ci95: [number, number]}}}"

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
        sound &= isfinite(recorded.value + recorded.low + recorded.high);
    }
    if (baseline && !sound)
        fak_fail(error, "%s: this is no baseline of format 1, like a run's " BASELINE_NAME, path);
    return sound ? FAK_TAKE(baseline) : NULL;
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
static bool compare_case(const struct fak_verify *host, const cJSON *entry, cJSON *best,
                         struct fak_text *detail)
{
    const char *name = entry->string;
    struct fak_estimate now = estimate_in(entry), then = estimate_in(fak_json_get(best, name));
    if (isnan(then.value) || now.high < then.low)
        fak_json_set(best, name, fak_json_clone(entry));
    if (isnan(then.value))
        return false;
    double limit_ms =
        fmax(then.value + fabs(then.value) * host->given->number("tolerance"), then.high);
    fak_text_item(detail, "; ", "%s: %s ms added, against %s recorded and a limit of %s", name,
                  fak_figure(now.value).text, fak_figure(then.value).text,
                  fak_figure(limit_ms).text);
    if (now.low <= limit_ms && now.high > limit_ms)
        host->note("%s: the interval straddles the baseline's limit, so this run could not have "
                   "shown a small regression. A higher count narrows it",
                   name);
    return now.low > limit_ms;
}

static const char *verdict_on(const struct fak_verify *host, const cJSON *measured, cJSON *best)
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
        regressed |= compare_case(host, entry, fak_json_edit(best, "cases"), &detail);
    if (!detail.size)
        return "NO_BASELINE";
    host->check("baseline_gate", !regressed, "%s: %s", regressed ? "REVERT" : "KEEP", detail.bytes);
    return regressed ? "REVERT" : "KEEP";
}

cJSON *baseline_gate(const struct fak_verify *host, const cJSON *measured)
{
    bool required = host->given->count("baseline") && !host->given->flag("record");
    const char *shape = required ? BASELINE_SHAPE : "?" BASELINE_SHAPE;
    cJSON *best = measured ? fak_evidence_json(host, BASELINE_FILE, shape) : NULL;
    const char *verdict = "NO_BENCH";
    if (best) {
        verdict = verdict_on(host, measured, best);
    } else if (measured) {
        verdict = "NO_BASELINE";
        best = fak_json_clone(measured);
    }
    return fak_json("{verdict: %s, tolerance: %g, best: %p}", verdict,
                    host->given->number("tolerance"), best);
}
