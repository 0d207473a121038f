#include <math.h>

#include "core/report/report.h"
#include "core/tools/diff/diff.h"
#include "fakrun/display.h"
#include "fakrun/stats.h"

static void add_differences(cJSON *differences, const char *field, const cJSON *baseline,
                            const cJSON *candidate)
{
    if (fak_json_equal(baseline, candidate))
        return;
    if (cJSON_IsObject(baseline) && cJSON_IsObject(candidate)) {
        FAK_AUTO_JSON cJSON *keys = fak_json_clone(baseline);
        fak_json_merge(keys, candidate);
        FAK_EACH (key, keys) {
            FAK_AUTO char *inner = fak_format("%s%s%s", field, *field ? "." : "", key->string);
            add_differences(differences, inner, fak_json_get(baseline, key->string),
                            fak_json_get(candidate, key->string));
        }
        return;
    }
    FAK_AUTO_JSON cJSON *difference = fak_json("{field: %s, baseline: %p, candidate: %p}", field,
                                               fak_json_clone(baseline), fak_json_clone(candidate));
    FAK_EACH (known, differences)
        if (fak_json_equal(known, difference))
            return;
    fak_json_push(differences, FAK_TAKE(difference));
}

static cJSON *setup_of(const struct record *record)
{
    FAK_AUTO_JSON cJSON *basis = identity_basis(record);
    FAK_AUTO_JSON cJSON *servers = fak_json_pick(record->plan.stored, FAK_LIST("arms", "services"));
    cJSON *identity = fak_json("{}"), *rungs = fak_json("{}");
    FAK_EACH (field, basis)
        fak_json_set(identity, field->string, fak_json_clone(fak_json_get(field, "value")));
    PLAN_EACH (rung, record->plan.rungs) {
        cJSON *entry = fak_json_pick(rung->stored, FAK_LIST("plugin", "options"));
        const cJSON *seal = fak_json_get(record->seals, rung->id);
        fak_json_set(entry, "hardware", fak_json_clone(fak_json_get(seal, "hardware")));
        fak_json_set(entry, "inputs", fak_json_clone(fak_json_get(seal, "inputs")));
        fak_json_set(
            entry, "status",
            fak_json("%s", fak_json_text(fak_json_get(record->results, rung->id), "status")));
        fak_json_set(entry, "attempts", fak_json_clone(fak_json_get(seal, "attempts")));
        fak_json_set(rungs, rung->id, entry);
    }
    cJSON *setup = fak_json("{identity: %p, rungs: %p}", identity, rungs);
    fak_json_merge(setup, servers);
    return setup;
}

cJSON *setup_differences(const struct runs *runs)
{
    cJSON *differences = fak_json("[]");
    FAK_AUTO_JSON cJSON *candidate = setup_of(runs->records[runs->baselines]);
    FAK_EACH (part, candidate) {
        for (size_t i = 0; i < runs->baselines; i++) {
            FAK_AUTO_JSON cJSON *baseline = setup_of(runs->records[i]);
            add_differences(differences, part->string, fak_json_get(baseline, part->string), part);
        }
    }
    return differences;
}

/* A figure, and how far its 95% interval reaches below and above it: NaN when that is unknown. */
struct reading {
    double value, below, above;
    double needs_longer; /* 0 unless its run was too short for an interval */
    bool is_lower_bound;
    double variance, freedom; /* of a mean of repeats whose spread gives its interval; else 0 */
};

static struct reading reading_of(const cJSON *metric, const char *evidence)
{
    const cJSON *interval = fak_json_get(metric, "ci95");
    struct reading reading = {fak_json_number(metric, "value", NAN), NAN, NAN,
                              fak_json_number(metric, "needs_longer", 0),
                              fak_json_true(metric, "lower_bound")};
    double deviation = fak_json_number(metric, "deviation", 0),
           repeats = fak_json_number(metric, "n", 0);
    if (deviation > 0 && repeats > 1) {
        reading.variance = deviation * deviation / repeats;
        reading.freedom = repeats - 1;
    }
    if (reading.needs_longer > 0)
        return reading;
    if (interval) {
        reading.below = reading.value - fak_json_number_at(interval, 0);
        reading.above = fak_json_number_at(interval, 1) - reading.value;
    } else if (reading.is_lower_bound || fak_is_one_of(evidence, FAK_LIST("floor", "plan"))) {
        reading.below = reading.above = 0;
    }
    return reading;
}

static struct reading mean_of(const struct reading *readings, size_t count)
{
    if (count == 1)
        return *readings;
    struct reading mean = {count ? 0 : NAN};
    for (size_t i = 0; i < count; i++) {
        mean.value += (readings[i].value - mean.value) / (double)(i + 1);
        mean.below = hypot(mean.below, readings[i].below / (double)count);
        mean.above = hypot(mean.above, readings[i].above / (double)count);
        mean.needs_longer = fmax(mean.needs_longer, readings[i].needs_longer);
        mean.is_lower_bound |= readings[i].is_lower_bound;
    }
    return mean;
}

/* How far from the baselines' mean one more run would fall. */
static double noise_of(const struct reading *baselines, size_t count, double mean)
{
    double n = (double)count, squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += (baselines[i].value - mean) * (baselines[i].value - mean);
    return count > 1 ? fak_student(count - 1) * sqrt(squares / (n - 1) * (1 + 1 / n)) : NAN;
}

/* Welch's: the repeats of both runs tell of the noise, so it is narrower than their two intervals.
 */
static double reach_between_repeats(struct reading a, struct reading b)
{
    double variance = a.variance + b.variance;
    double freedom = variance * variance /
                     (a.variance * a.variance / a.freedom + b.variance * b.variance / b.freedom);
    return fak_student((size_t)fmax(freedom, 1)) * sqrt(variance);
}

/* The two intervals are combined side by side, as independent errors, unless the noise is wider. A
 * lower bound leaves one side open; among several baselines it hides the noise, and so both. */
static struct reading change_of(struct reading baseline, struct reading candidate, double noise)
{
    struct reading change = {
        candidate.value - baseline.value,
        fmax(noise, hypot(candidate.below, baseline.above)),
        fmax(noise, hypot(candidate.above, baseline.below)),
        isnan(noise) ? fmax(baseline.needs_longer, candidate.needs_longer) : 0,
    };
    if (baseline.freedom > 0 && candidate.freedom > 0)
        change.below = change.above = reach_between_repeats(baseline, candidate);
    if (baseline.is_lower_bound)
        change.below = INFINITY;
    if (candidate.is_lower_bound || (baseline.is_lower_bound && !isnan(noise)))
        change.above = INFINITY;
    return change;
}

static const char *verdict_on(struct reading change, const char *better)
{
    if (isnan(change.value))
        return "vanished";
    if (change.value == 0 && !isinf(change.below) && !isinf(change.above))
        return "same";
    if (isnan(change.below + change.above))
        return "no interval";
    if (change.value - change.below <= 0 && change.value + change.above >= 0)
        return "unresolved";
    return !better                                            ? "changed"
           : (change.value < 0) == fak_equal(better, "lower") ? "better"
                                                              : "worse";
}

static void set_change(cJSON *row, const struct reading *baselines, size_t count,
                       struct reading candidate, bool one_run)
{
    struct reading baseline = mean_of(baselines, count);
    double noise = noise_of(baselines, count, baseline.value);
    /* The same samples twice are not independent: they differ by exactly nothing. */
    struct reading change = one_run && candidate.value == baseline.value
                                ? (struct reading){0}
                                : change_of(baseline, candidate, noise);
    double low = change.value - change.below, high = change.value + change.above;
    FAK_AUTO_JSON cJSON *facts =
        fak_json("{baseline: %g, baselines: %zu, candidate: %g, change: %g, ci95?: %p, "
                 "run_to_run_noise?: %g, verdict: %s, baseline_lower_bound?: %p, "
                 "candidate_lower_bound?: %p, needs_longer?: %g}",
                 baseline.value, count, candidate.value, change.value,
                 isnan(low) || isnan(high) ? NULL : fak_json("[%g, %g]", low, high), noise,
                 count ? verdict_on(change, fak_json_text(row, "better")) : "new",
                 baseline.is_lower_bound ? fak_json("true") : NULL,
                 candidate.is_lower_bound ? fak_json("true") : NULL,
                 change.needs_longer > 0 && !isnan(change.value) ? change.needs_longer : NAN);
    fak_json_merge(row, facts);
}

static const cJSON *metric_in(const struct record *record, const char *rung, const char *title)
{
    const cJSON *metric = result_metric(fak_json_get(record->results, rung), title);
    return fak_json_get(metric, "value") && metric_is_sound(record, rung, metric) ? metric : NULL;
}

/* As a run and its archive are; a resumed copy has the same id, but maybe another attempt. */
static bool is_one_measurement(const struct record *a, const struct record *b, const char *rung)
{
    const char *const *keys = FAK_LIST("run_id", "attempts", "started_at", "finished_at");
    FAK_AUTO_JSON cJSON *ours = fak_json_pick(fak_json_get(a->seals, rung), keys);
    FAK_AUTO_JSON cJSON *theirs = fak_json_pick(fak_json_get(b->seals, rung), keys);
    return fak_json_equal(ours, theirs);
}

static cJSON *row_for(const struct runs *runs, const char *name, const cJSON *result,
                      const cJSON *metric, char **error)
{
    const char *rung = result->string, *evidence = evidence_of(metric, result);
    FAK_AUTO char *title = fak_metric_title(metric);
    FAK_AUTO struct reading *readings = fak_alloc(runs->baselines, sizeof *readings);
    struct reading candidate = {NAN, NAN, NAN};
    size_t count = 0;
    bool one_run = true, lacks_repeats = false;
    for (size_t i = 0; i <= runs->baselines; i++) {
        const cJSON *other = metric_in(runs->records[i], rung, title);
        const char *class = evidence_of(other, fak_json_get(runs->records[i]->results, rung));
        one_run &= is_one_measurement(runs->records[0], runs->records[i], rung);
        lacks_repeats |= fak_json_get(other, "missing_repeats") != NULL;
        if (other && !fak_equal(class, evidence)) {
            fak_fail(
                error,
                "%s/%s is %s evidence in one run and %s in another, and classes are never compared",
                rung, title, evidence, class);
            return NULL;
        }
        if (other && fak_equal(fak_json_text(other, "unit"), fak_json_text(metric, "unit")))
            *(i < runs->baselines ? &readings[count++] : &candidate) = reading_of(other, evidence);
    }
    cJSON *row = fak_json("{rung: %s, of?: %s, matrix?: %p, evidence: %s}", rung,
                          fak_equal(name, rung) ? NULL : name,
                          fak_json_clone(fak_json_get(result, "matrix")), evidence);
    FAK_AUTO_JSON cJSON *naming =
        fak_json_pick(metric, FAK_LIST("name", "labels", "unit", "better"));
    fak_json_merge(row, naming);
    set_change(row, readings, count, candidate, one_run);
    if (lacks_repeats)
        fak_json_set(row, "missing_repeats", fak_json("true"));
    return row;
}

static bool came_earlier(const struct runs *runs, size_t index, const char *rung, const char *title)
{
    while (index--)
        if (metric_in(runs->records[index], rung, title))
            return true;
    return false;
}

cJSON *metric_changes(const struct runs *runs, char **error)
{
    FAK_AUTO_JSON cJSON *rows = fak_json("[]");
    for (size_t i = 0; i <= runs->baselines; i++) {
        FAK_EACH (result, runs->records[i]->results) {
            FAK_EACH (metric, fak_json_get(result, "metrics")) {
                FAK_AUTO char *title = fak_metric_title(metric);
                if (metric_in(runs->records[i], result->string, title) != metric ||
                    came_earlier(runs, i, result->string, title))
                    continue;
                cJSON *row = row_for(runs, plan_rung(&runs->records[i]->plan, result->string)->name,
                                     result, metric, error);
                if (!row)
                    return NULL;
                fak_json_push(rows, row);
            }
        }
    }
    return FAK_TAKE(rows);
}
