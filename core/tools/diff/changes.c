#include <math.h>

#include "core/report/report.h"
#include "core/tools/diff/diff.h"
#include "fakrun/display.h"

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
};

static struct reading reading_of(const cJSON *metric, const char *evidence)
{
    const cJSON *interval = fak_json_get(metric, "ci95");
    double value = fak_json_number(metric, "value", NAN);
    if (!interval && (fak_equal(evidence, "floor") || fak_equal(evidence, "plan")))
        return (struct reading){value, 0, 0};
    return (struct reading){value, value - fak_json_number_at(interval, 0),
                            fak_json_number_at(interval, 1) - value};
}

/* Student's t, two-sided at 95%. Past the table, its first term in 1/n is within 0.02. */
static double student(size_t freedom)
{
    static const double table[] = {12.706, 4.303, 3.182, 2.776, 2.571, 2.447,
                                   2.365,  2.306, 2.262, 2.228, 2.201, 2.179};
    return freedom <= FAK_COUNT(table) ? table[freedom - 1] : 1.96 + 2.5 / (double)freedom;
}

/* The two intervals are combined side by side, as independent errors. Several baselines also show
 * where one more run would fall, and the wider of the two counts. */
static void set_change(cJSON *row, const struct reading *baselines, size_t count,
                       struct reading candidate)
{
    double n = (double)count, mean = count ? 0 : NAN, squares = 0, below = 0, above = 0;
    for (size_t i = 0; i < count; i++) {
        mean += (baselines[i].value - mean) / (double)(i + 1);
        below += baselines[i].below * baselines[i].below / (n * n);
        above += baselines[i].above * baselines[i].above / (n * n);
    }
    for (size_t i = 0; i < count; i++)
        squares += (baselines[i].value - mean) * (baselines[i].value - mean);
    double noise = count > 1 ? student(count - 1) * sqrt(squares / (n - 1) * (1 + 1 / n)) : NAN;
    double down = fmax(noise, sqrt(candidate.below * candidate.below + above));
    double up = fmax(noise, sqrt(candidate.above * candidate.above + below));
    double change = candidate.value - mean;
    const char *better = fak_json_text(row, "better");
    const char *direction = !better                                      ? "changed"
                            : (change < 0) == fak_equal(better, "lower") ? "better"
                                                                         : "worse";
    FAK_AUTO_JSON cJSON *facts = fak_json(
        "{baseline: %g, baselines: %zu, candidate: %g, change: %g, ci95?: %p, run_to_run_noise?: "
        "%g, verdict: %s}",
        mean, count, candidate.value, change,
        isnan(down + up + change) ? NULL : fak_json("[%g, %g]", change - down, change + up), noise,
        !count                                 ? "new"
        : isnan(change)                        ? "vanished"
        : change == 0                          ? "same"
        : isnan(down + up)                     ? "no interval"
        : change - down > 0 || change + up < 0 ? direction
                                               : "unresolved");
    fak_json_merge(row, facts);
}

/* The figures of a rung that did not pass are not to be relied on. */
static const cJSON *metric_in(const struct record *record, const char *rung, const char *title)
{
    const cJSON *metric = record_passed(record, rung)
                              ? result_metric(fak_json_get(record->results, rung), title)
                              : NULL;
    return fak_json_get(metric, "value") ? metric : NULL;
}

/* As a run and its archive are; a resumed copy has the same id, but maybe another attempt. */
static bool is_one_measurement(const struct record *a, const struct record *b, const char *rung)
{
    const char *const *keys = FAK_LIST("run_id", "attempts", "started_at", "finished_at");
    FAK_AUTO_JSON cJSON *ours = fak_json_pick(fak_json_get(a->seals, rung), keys);
    FAK_AUTO_JSON cJSON *theirs = fak_json_pick(fak_json_get(b->seals, rung), keys);
    return fak_json_equal(ours, theirs);
}

static cJSON *row_for(const struct runs *runs, const cJSON *result, const cJSON *metric,
                      char **error)
{
    const char *rung = result->string, *evidence = evidence_of(metric, result);
    FAK_AUTO char *title = fak_metric_title(metric);
    FAK_AUTO struct reading *readings = fak_alloc(runs->baselines, sizeof *readings);
    struct reading candidate = {NAN, NAN, NAN};
    size_t count = 0;
    bool one_run = true;
    for (size_t i = 0; i <= runs->baselines; i++) {
        const cJSON *other = metric_in(runs->records[i], rung, title);
        const char *class = evidence_of(other, fak_json_get(runs->records[i]->results, rung));
        one_run &= is_one_measurement(runs->records[0], runs->records[i], rung);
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
    if (one_run) /* the same samples twice are not independent */
        readings[0].below = readings[0].above = candidate.below = candidate.above = 0;
    cJSON *row = fak_json("{rung: %s, evidence: %s}", rung, evidence);
    FAK_AUTO_JSON cJSON *naming =
        fak_json_pick(metric, FAK_LIST("name", "labels", "unit", "better"));
    fak_json_merge(row, naming);
    set_change(row, readings, count, candidate);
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
                cJSON *row = row_for(runs, result, metric, error);
                if (!row)
                    return NULL;
                fak_json_push(rows, row);
            }
        }
    }
    return FAK_TAKE(rows);
}
