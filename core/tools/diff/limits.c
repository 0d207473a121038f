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

static bool matches(const cJSON *limit, const cJSON *row)
{
    bool all = fak_equal(fak_json_text(limit, "name"), fak_json_text(row, "name")) &&
               fak_equal(fak_or(fak_json_text(limit, "rung"), fak_json_words(row, "rung")),
                         fak_json_text(row, "rung"));
    FAK_EACH (label, fak_json_get(limit, "labels"))
        all &= fak_equal(label->valuestring,
                         fak_json_text(fak_json_get(row, "labels"), label->string));
    return all && fak_json_get(row, "baseline");
}

static double end_of(const cJSON *row, size_t index)
{
    const cJSON *end = fak_json_at(fak_json_get(row, "ci95"), index);
    return end ? end->valuedouble : fak_json_number(row, "change", NAN);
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
    if (low > ceiling || high < floor)
        return "REGRESSED";
    return high <= ceiling && low >= floor ? "HOLDS" : "INCONCLUSIVE";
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
    if (end_of(row, 0) < end_of(row, 1))
        return fak_format("%+.1f%s [%+.1f, %+.1f]", change * scale, sign, end_of(row, 0) * scale,
                          end_of(row, 1) * scale);
    return isnan(change) ? fak_copy("") : fak_format("%+.1f%s", change * scale, sign);
}

cJSON *limit_judge(const cJSON *limit, const cJSON *rows)
{
    cJSON *judgements = fak_json("[]");
    FAK_EACH (row, rows) {
        if (!matches(limit, row))
            continue;
        FAK_AUTO char *title = row_title(row);
        FAK_AUTO char *change = row_change(row);
        FAK_AUTO char *detail =
            fak_json_get(row, "candidate")
                ? fak_format("%s%s", change,
                             fak_json_get(row, "ci95") ? ""
                                                       : ", by its value alone: it has no interval")
                : fak_copy("no rung of the candidate that passed reports it");
        fak_json_push(judgements, fak_json("{limit: %s, figure: %s, outcome: %s, detail: %s}",
                                           fak_json_text(limit, "text"), title,
                                           outcome_of(limit, row), detail));
    }
    return judgements;
}
