#include <math.h>

#include "core/tools/claims/claims.h"
#include "fakrun/display.h"

/* How far a value may lie from what fak_figure prints for it: four digits, or all the whole ones.
 */
static double rounding_of(double printed)
{
    return 0.5 * fmin(1, pow(10, floor(log10(fabs(printed))) - 3));
}

/* The writer rounded either the result's digits or the fewer ones of the entry. */
static bool quotes(const struct quantity *number, const cJSON *figure, const cJSON *metric)
{
    const char *unit = fak_json_words(metric, "unit");
    double value = cJSON_GetNumberValue(figure);
    if (fak_json_true(metric, "from_entry"))
        return quantity_is_near(number, value, rounding_of(value), unit);
    return isfinite(value) && (quantity_is(number, value, unit) ||
                               quantity_is(number, strtod(fak_figure(value).text, NULL), unit));
}

/* Beside the value may stand its interval, its labels and its sample count. */
static bool describes(const struct quantity *number, const cJSON *metric)
{
    if (fak_json_true(metric, "from_entry") && !number->unit && !number->suffix_size)
        return true; /* an entry does not give the count */
    FAK_EACH (end, fak_json_get(metric, "ci95"))
        if (quotes(number, end, metric) || fak_starts_with(number->at, "95%"))
            return true;
    FAK_EACH (label, number->unit ? NULL : fak_json_get(metric, "labels")) {
        double value;
        if (fak_parse_number(fak_or(label->valuestring, ""), &value) && value == number->value)
            return true;
    }
    return !number->unit && number->value == fak_json_number(metric, "n", NAN);
}

static void check_numbers(const char *text, const cJSON *metric, struct failure *failure)
{
    FAK_AUTO char *reading = fak_metric_reading(metric);
    bool any = false, has_value = false;
    for (struct quantity number = {text}; quantity_next(text, number.at + number.size, &number);) {
        bool is_value = quotes(&number, fak_json_get(metric, "value"), metric);
        any = true;
        has_value |= is_value;
        if (!is_value && !describes(&number, metric))
            failure_set(failure, "it says %.*s, but the entry is %s", (int)number.size, number.at,
                        reading);
    }
    if (any && !has_value)
        failure_set(failure, "it lacks the entry's value, %s", reading);
}

/* What an entry's line "Value: 1235 ms [1225, 1245]" tells of its metric, or NULL. */
static cJSON *metric_from_entry(const cJSON *entry)
{
    FAK_AUTO_TEXT struct fak_text line = {0};
    fak_text_put(&line, fak_json_words(entry, "Value"));
    fak_text_replace(&line, "\\", "");
    char *unit, *bracket = strrchr(line.bytes, '[');
    FAK_AUTO_JSON cJSON *interval = fak_json_from(bracket);
    if (interval && bracket > line.bytes)
        bracket[-1] = '\0';
    double value = strtod(line.bytes, &unit);
    if (unit == line.bytes)
        return NULL;
    return fak_json("{value: %g, unit: %s, ci95?: %p, from_entry: true}", value,
                    unit + (*unit == ' '), FAK_TAKE(interval));
}

/* A claim that contradicts its own entry is wrong, whatever the run would say. */
static void check_without_run(const char *text, const cJSON *entry, struct failure *failure)
{
    AUTO_FAILURE struct failure contradiction = {0};
    FAK_AUTO_JSON cJSON *metric = metric_from_entry(entry);
    if (metric)
        check_numbers(text, metric, &contradiction);
    else
        failure_set(&contradiction, "the entry's value is no number; copy it again");
    if (contradiction.reason) {
        failure_free(failure);
        failure_copy(failure, &contradiction);
    }
}

cJSON *claim_check(struct authority *authority, const cJSON *claim)
{
    AUTO_FAILURE struct failure failure = {0};
    const char *anchor = fak_json_text(claim, "anchor"), *text = fak_json_text(claim, "text");
    const cJSON *entry = index_get(&authority->entries, anchor);
    const cJSON *metric = entry ? authority_metric(authority, entry, &failure) : NULL;
    if (!entry) {
        struct fak_guess guess = {.typed = anchor};
        const size_t most_guesses = 20; /* each looks at every entry */
        FAK_EACH (other,
                  authority->wrong_anchors++ < most_guesses ? authority->entries.members : NULL)
            fak_guess_consider(&guess, other->string);
        fak_text_free(&guess.all);
        failure_set(&failure, "the authority has no entry \"%s\"; %s%s", anchor,
                    guess.best ? "the nearest is #" : "end the link with # and an entry's heading",
                    fak_or(guess.best, ""));
    }
    if (metric)
        check_numbers(text, metric, &failure);
    else if (failure.pending)
        check_without_run(text, entry, &failure);
    cJSON *finding = fak_json_clone(claim);
    fak_json_set(finding, "status",
                 fak_json("%s", !failure.reason   ? "HOLDS"
                                : failure.pending ? "UNVERIFIED"
                                                  : "FAILS"));
    FAK_AUTO char *reading = metric ? fak_metric_reading(metric) : NULL;
    FAK_AUTO char *detail = fak_format(
        "%s, %s%s", reading ? reading : "", fak_json_words(entry, "Evidence"),
        quantity_next(text, text, &(struct quantity){0}) ? "" : "; the link quotes no number");
    fak_json_set(finding, "detail", fak_json("%s", fak_or(failure.reason, detail)));
    return finding;
}
