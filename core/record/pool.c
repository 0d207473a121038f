/* The repeats of a rung as one result: each metric's mean, with an interval between the runs. */
#include <math.h>

#include "core/base/index.h"
#include "core/record/record.h"
#include "fakrun/display.h"
#include "fakrun/stats.h"

/* As a plugin's figures are; see core/worker/conclude.c. */
static double rounded(double value)
{
    FAK_AUTO char *digits = fak_format("%.12g", value);
    return value == floor(value) ? value : strtod(digits, NULL);
}

/* How far the runs' own intervals reach on one side, as the root of their mean square. */
static double own_reach(const cJSON *readings, size_t end)
{
    double squares = 0;
    FAK_EACH (metric, readings) {
        double reach = fak_json_number_at(fak_json_get(metric, "ci95"), end) -
                       fak_json_number(metric, "value", NAN);
        squares += isnan(reach) ? 0 : reach * reach;
    }
    return sqrt(squares / (double)fak_json_size(readings));
}

/* Student's interval. A few runs may agree by luck, so it is never narrower than their own
 * intervals allow. Runs that agree exactly share their error, as a search on a grid does, and do
 * not shrink it. */
static void set_estimate(cJSON *pooled, const cJSON *readings)
{
    size_t count = fak_json_size(readings);
    double mean = 0, squares = 0, seen = 0;
    FAK_EACH (metric, readings)
        mean += (fak_json_number(metric, "value", NAN) - mean) / ++seen;
    FAK_EACH (metric, readings) {
        double difference = fak_json_number(metric, "value", NAN) - mean;
        squares += difference * difference;
    }
    double deviation = sqrt(squares / (seen - 1)),
           between = fak_student(count - 1) * deviation / sqrt(seen);
    double shrinking = deviation > 0 ? sqrt(seen) : 1;
    double below = fmax(between, own_reach(readings, 0) / shrinking),
           above = fmax(between, own_reach(readings, 1) / shrinking);
    bool is_sampled = fak_json_get(pooled, "n") || fak_json_get(pooled, "needs_longer");
    if (below + above == 0 && is_sampled && !fak_json_get(pooled, "ci95"))
        return; /* samples too few for an interval may well agree exactly */
    FAK_AUTO_JSON cJSON *estimate = fak_json(
        "{value: %g, ci95: [%g, %g], deviation?: %g}", rounded(mean), rounded(mean - below),
        rounded(mean + above), below == between && above == between ? rounded(deviation) : NAN);
    fak_json_merge(pooled, estimate);
    fak_json_remove(pooled, "needs_longer");
}

/* A mean over only the repeats that went well would flatter, so it is not quotable. */
static cJSON *pool_metric(const cJSON *readings, size_t repeats)
{
    size_t count = fak_json_size(readings);
    cJSON *pooled = fak_json_clone(readings->child);
    if (repeats == 1)
        return pooled;
    if (count > 1)
        set_estimate(pooled, readings);
    fak_json_set(pooled, "n", fak_json("%zu", count));
    if (count < repeats)
        fak_json_set(pooled, "missing_repeats", fak_json("%zu", repeats - count));
    FAK_EACH (metric, readings) {
        if (count < repeats || cJSON_IsFalse(fak_json_get(metric, "quotable")))
            fak_json_set(pooled, "quotable", fak_json("false"));
        if (!fak_json_true(metric, "lower_bound"))
            continue;
        fak_json_set(pooled, "lower_bound", fak_json("true"));
        fak_json_remove(pooled, "ci95");
        fak_json_remove(pooled, "deviation");
    }
    return pooled;
}

/* `readings` has a list of metrics for each title. Returns whether it gained any. */
static bool add_readings(struct index *readings, const struct record *record, const char *id)
{
    bool any = false;
    FAK_EACH (metric, fak_json_get(fak_json_get(record->results, id), "metrics")) {
        if (!cJSON_IsNumber(fak_json_get(metric, "value")) || !metric_is_sound(record, id, metric))
            continue;
        FAK_AUTO char *title = fak_metric_title(metric);
        fak_json_push(index_list(readings, title), fak_json_clone(metric));
        any = true;
    }
    return any;
}

static void add_remarks(cJSON *pooled, const cJSON *result, const char *id)
{
    FAK_EACH (note, fak_json_get(result, "notes"))
        fak_json_push_unique(fak_json_edit(pooled, "notes"), note->valuestring);
    FAK_EACH (check, fak_json_get(result, "checks")) {
        FAK_AUTO char *name = fak_format("%s/%s", id, fak_json_words(check, "id"));
        if (!fak_json_true(check, "ok"))
            fak_json_push(
                fak_json_edit(pooled, "checks"),
                fak_json("{id: %s, ok: false, detail: %s}", name, fak_json_words(check, "detail")));
    }
    for (const char *const *key = FAK_LIST("caveats", "waivers"); *key; key++) {
        const char *name = fak_equal(*key, "caveats") ? "text" : "id";
        FAK_EACH (item, fak_json_get(result, *key)) {
            bool is_known = false;
            FAK_EACH (known, fak_json_get(pooled, *key))
                is_known |= fak_equal(fak_json_text(known, name), fak_json_text(item, name));
            if (!is_known)
                fak_json_push(fak_json_edit(pooled, *key), fak_json_clone(item));
        }
    }
}

static int severity_of(const cJSON *result)
{
    enum status status = status_of(result);
    return status == STATUS_PASS ? 0 : status == STATUS_FAIL || status == STATUS_ERROR ? 2 : 1;
}

bool result_is_worse(const cJSON *a, const cJSON *b)
{
    return !b || severity_of(a) > severity_of(b);
}

static void add_metrics(cJSON *pooled, const struct index *readings, size_t repeats)
{
    size_t partial = 0;
    FAK_EACH (list, readings->members) {
        fak_json_push(fak_json_edit(pooled, "metrics"), pool_metric(list, repeats));
        partial += fak_json_size(list) < repeats;
    }
    if (partial)
        fak_json_push_format(fak_json_edit(pooled, "notes"),
                             "%zu figures come from fewer than the %zu repeats, and are not "
                             "quotable; their n says from how many",
                             partial, repeats);
}

cJSON *result_pooled(const struct record *record, const struct plan_rung *rung)
{
    cJSON *pooled = fak_json(
        "{rung: %s, of: %s, matrix?: %p, plugin: %s, status: null, evidence: null, run_id: %s, "
        "identity: %p, runs: [], checks: [], metrics: [], notes: [], caveats: [], waivers: []}",
        rung->pooled_id, rung->name, fak_json_clone(rung->matrix), rung->plugin,
        fak_json_text(record->run, "run_id"), fak_json_clone(rung->identity));
    AUTO_INDEX struct index readings = {0};
    const cJSON *worst = NULL;
    const char *evidence = NULL;
    size_t repeats = 0, passed = 0;
    double attempts = 0;
    PLAN_EACH (run, record->plan.rungs) {
        const cJSON *result = fak_equal(run->pooled_id, rung->pooled_id)
                                  ? fak_json_get(record->results, run->id)
                                  : NULL;
        if (!result)
            continue;
        repeats++;
        passed += status_of(result) == STATUS_PASS;
        attempts = fmax(attempts, fak_json_number(result, "attempts", 0));
        worst = result_is_worse(result, worst) ? result : worst;
        add_remarks(pooled, result, run->id);
        if (!add_readings(&readings, record, run->id))
            continue;
        fak_json_push_unique(fak_json_edit(pooled, "runs"), run->id);
        evidence = fak_equal(evidence, "simulated") ? evidence : fak_json_text(result, "evidence");
    }
    add_metrics(pooled, &readings, repeats);
    const char *why = fak_json_text(worst, "reason");
    FAK_AUTO char *reason = repeats > 1 ? fak_format("%zu of %zu repeats passed%s%s", passed,
                                                     repeats, why ? "; " : "", fak_or(why, ""))
                                        : fak_copy(why);
    FAK_AUTO_JSON cJSON *summary =
        fak_json("{status: %s, reason?: %s, evidence: %s, attempts: %g, repeats: %zu}",
                 fak_json_words(worst, "status"), reason,
                 fak_or(evidence, fak_json_words(worst, "evidence")), attempts, repeats);
    fak_json_merge(pooled, summary);
    return pooled;
}

const struct record *record_pooled(const struct record *record, struct record *storage)
{
    if (record->plan.repeats == 1)
        return record;
    *storage = (struct record){fak_copy(record->folder), NULL, fak_json("{}"), fak_json("{}")};
    cJSON *run = fak_json_clone(record->run);
    fak_json_set(run, "pins", plan_without_repeats(&record->plan));
    record_set_run(storage, run, NULL);
    PLAN_EACH (rung, record->plan.rungs) {
        if (rung->repeat > 1)
            continue;
        fak_json_set(storage->seals, rung->pooled_id,
                     fak_json_clone(fak_json_get(record->seals, rung->id)));
        fak_json_set(storage->results, rung->pooled_id,
                     rung->repeat ? result_pooled(record, rung)
                                  : fak_json_clone(fak_json_get(record->results, rung->id)));
    }
    return storage;
}
