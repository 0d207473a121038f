/* --fail-on: how much worse a metric may get. */
#include <math.h>

#include "core/tools/diff/diff.h"
#include "fakrun/display.h"

static cJSON *parse_labels(char *list)
{
    FAK_AUTO_JSON cJSON *labels = fak_json("{}");
    for (char *pair; !fak_is_empty(list) && (pair = strsep(&list, ","));) {
        const char *name = strsep(&pair, "=");
        if (!pair)
            return NULL;
        fak_json_set(labels, name + strspn(name, " "), fak_json("%s", pair));
    }
    return FAK_TAKE(labels);
}

cJSON *limit_parse(const char *text, char **error)
{
    FAK_AUTO char *copy = fak_copy(text);
    char *amount = strrchr(copy, ':'), *list = copy;
    bool relative = fak_ends_with(copy, "%");
    double number = -1;
    if (relative)
        copy[strlen(copy) - 1] = '\0';
    if (amount)
        *amount++ = '\0';
    char *name = strsep(&list, "{");
    const char *rung = strchr(name, '/') ? strsep(&name, "/") : NULL;
    bool closed = !list || fak_ends_with(list, "}");
    if (list && closed)
        list[strlen(list) - 1] = '\0';
    FAK_AUTO_JSON cJSON *labels = closed ? parse_labels(list) : NULL;
    if (labels && *name && amount && fak_parse_number(amount, &number) && number >= 0)
        return fak_json("{text: %s, rung?: %s, name: %s, labels: %p, amount: %g, relative: %i}",
                        text, rung, name, FAK_TAKE(labels), number, relative);
    fak_fail(error,
             "--fail-on \"%s\" can't be read; write [RUNG/]NAME{LABEL=VALUE}:5%%, or end with an "
             "amount in the metric's unit",
             text);
    return NULL;
}

/* A rung's name stands for all its combinations, and a variable of the matrix is a label too. */
bool limit_matches(const cJSON *limit, const cJSON *row)
{
    const char *rung = fak_json_text(limit, "rung");
    bool all = fak_equal(fak_json_text(limit, "name"), fak_json_text(row, "name")) &&
               (!rung || fak_equal(rung, fak_json_text(row, "rung")) ||
                fak_equal(rung, fak_json_text(row, "of")));
    FAK_EACH (label, fak_json_get(limit, "labels"))
        all &= fak_json_equal(label, fak_json_get(fak_json_get(row, "labels"), label->string)) ||
               fak_json_equal(label, fak_json_get(fak_json_get(row, "matrix"), label->string));
    return all && fak_json_get(row, "baseline");
}

static const char *const bound_keys[] = {"baseline_lower_bound", "candidate_lower_bound"};

/* Of the change's interval, or else the change itself. A lower bound leaves an end open. */
static double end_of(const cJSON *row, size_t index)
{
    const cJSON *interval = fak_json_get(row, "ci95");
    double end =
        interval ? fak_json_number_at(interval, index) : fak_json_number(row, "change", NAN);
    bool is_open = interval ? isnan(end) : fak_json_true(row, bound_keys[index]);
    return !is_open ? end : index ? INFINITY : -INFINITY;
}

static bool is_open_ended(const cJSON *row)
{
    return isinf(end_of(row, 0)) || isinf(end_of(row, 1));
}

/* A metric that is better neither way may move neither way. */
static const char *outcome_of(const cJSON *limit, const cJSON *row)
{
    double most = fak_json_number(limit, "amount", 0), low = end_of(row, 0), high = end_of(row, 1);
    if (fak_json_true(limit, "relative"))
        most *= fabs(fak_json_number(row, "baseline", 0)) / 100;
    double ceiling = fak_equal(fak_json_text(row, "better"), "higher") ? INFINITY : most;
    double floor = fak_equal(fak_json_text(row, "better"), "lower") ? -INFINITY : -most;
    if (!fak_json_get(row, "candidate"))
        return "VANISHED";
    if (fak_json_get(row, "needs_longer"))
        return "INCONCLUSIVE";
    if (low > ceiling || high < floor)
        return "REGRESSED";
    bool is_whole = !is_open_ended(row) && !fak_json_get(row, "missing_repeats");
    return high <= ceiling && low >= floor && is_whole ? "HOLDS" : "INCONCLUSIVE";
}

char *row_title(const cJSON *row)
{
    FAK_AUTO char *title = fak_metric_title(row);
    return fak_format("%s/%s", fak_json_words(row, "rung"), title);
}

char *row_change(const cJSON *row)
{
    double baseline = fabs(fak_json_number(row, "baseline", 0)),
           change = fak_json_number(row, "change", NAN);
    double scale = baseline > 0 ? 100 / baseline : 1;
    const char *sign = baseline > 0 ? "%" : "";
    if (isnan(change))
        return fak_copy("");
    if (end_of(row, 0) < end_of(row, 1))
        return fak_format("%+.1f%s [%+.1f, %+.1f]", change * scale, sign, end_of(row, 0) * scale,
                          end_of(row, 1) * scale);
    return fak_format("%+.1f%s", change * scale, sign);
}

static char *detail_of(const cJSON *row)
{
    if (!fak_json_get(row, "candidate"))
        return fak_copy("the candidate lacks it, or it comes from a part that did not pass");
    FAK_AUTO char *change = row_change(row);
    if (fak_json_get(row, "needs_longer"))
        return fak_format("%s, but a run was too short for an interval; measure at least %.3g "
                          "times as long, or give several baselines",
                          change, fak_json_number(row, "needs_longer", 0));
    if (fak_json_get(row, "missing_repeats"))
        return fak_format(
            "%s, but only from the repeats that passed; resume the run to add the rest", change);
    if (is_open_ended(row))
        return fak_format("%s, since only a lower bound is known for %s", change,
                          !fak_json_true(row, bound_keys[0])  ? "the candidate"
                          : fak_json_true(row, bound_keys[1]) ? "both sides"
                                                              : "a baseline");
    return fak_format("%s%s", change,
                      fak_json_get(row, "ci95") ? "" : ", by its value alone: it has no interval");
}

/* NULL if the row's rung had one workload in all the runs. */
static char *why_incomparable(const cJSON *row, const cJSON *workloads)
{
    FAK_AUTO_TEXT struct fak_text list = {0};
    FAK_EACH (difference, workloads) {
        FAK_AUTO char *text = workload_difference_text(difference);
        if (fak_equal(fak_json_text(difference, "rung"), fak_json_text(row, "rung")))
            fak_text_item(&list, "; ", "%s", text);
    }
    return list.size ? fak_format("the workloads differ (%s); measure both with one workload, or "
                                  "add --allow-different-workloads",
                                  list.bytes)
                     : NULL;
}

cJSON *limit_judge(const cJSON *limit, const cJSON *rows, const cJSON *workloads)
{
    cJSON *judgements = fak_json("[]");
    FAK_EACH (row, rows) {
        if (!limit_matches(limit, row))
            continue;
        FAK_AUTO char *title = row_title(row);
        FAK_AUTO char *detail = detail_of(row);
        FAK_AUTO char *obstacle = why_incomparable(row, workloads);
        fak_json_push(judgements, fak_json("{limit: %s, figure: %s, outcome: %s, detail: %s}",
                                           fak_json_text(limit, "text"), title,
                                           obstacle ? "INCOMPARABLE" : outcome_of(limit, row),
                                           fak_or(obstacle, detail)));
    }
    return judgements;
}
