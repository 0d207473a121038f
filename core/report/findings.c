/* What a run found, in sentences: for each rung, and over its repeats and combinations. */
#include <math.h>

#include "core/report/report.h"

enum {
    MOST_BARS = 24
};

static const cJSON *part_of(const cJSON *result, const char *key)
{
    return fak_json_get(fak_json_get(result, "presentation"), key);
}

/* The first whose metrics all have a value, and that is about `subject` unless that is NULL. */
static const cJSON *finding_about(const cJSON *result, const char *subject)
{
    FAK_EACH (finding,
              fak_json_true(result, "has_sound_figures") ? part_of(result, "findings") : NULL) {
        const cJSON *names = fak_json_get(finding, "metrics");
        bool fits = !subject || (fak_equal(fak_json_text(finding, "subject"), subject) &&
                                 fak_json_first(names));
        FAK_EACH (name, names)
            fits &= metric_named(fak_json_get(result, "metrics"), fak_or(name->valuestring, "")) !=
                    NULL;
        if (fits)
            return finding;
    }
    return NULL;
}

static const cJSON *usable_finding(const cJSON *result)
{
    return finding_about(result, NULL);
}

char *finding_of(const cJSON *result)
{
    const cJSON *finding = usable_finding(result);
    if (!finding)
        return NULL;
    struct fak_text sentence = {0};
    if (status_of(result) != STATUS_PASS)
        fak_text_printf(&sentence, "Part of \"%s\" did not pass. ", fak_or(result->string, ""));
    const cJSON *name = fak_json_first(fak_json_get(finding, "metrics"));
    for (const char *at = fak_json_words(finding, "sentence"); *at; at++) {
        bool is_share = fak_starts_with(at, "{%}");
        if (!name || !(is_share || fak_starts_with(at, "{}"))) {
            fak_text_add(&sentence, at, 1);
            continue;
        }
        FAK_AUTO char *reading = readable_metric(
            metric_named(fak_json_get(result, "metrics"), fak_or(name->valuestring, "")), is_share);
        fak_text_put(&sentence, reading);
        at += 1 + is_share;
        name = name->next;
    }
    return fak_text_take(&sentence);
}

const cJSON *leading_result(const struct overview *overview)
{
    const cJSON *leader = NULL;
    FAK_EACH (result, overview->results)
        if (fak_json_number(usable_finding(result), "weight", -1) >
            fak_json_number(usable_finding(leader), "weight", -1))
            leader = result;
    return leader;
}

const char *validity_of(const cJSON *final_check)
{
    const char *status = fak_json_text(final_check, "status");
    if (fak_equal(status, "COMPLETE"))
        return "The measurement is valid";
    if (fak_equal(status, "REHEARSAL"))
        return "This is a rehearsal, not a measurement";
    if (fak_equal(status, "PENDING_MEASUREMENT"))
        return "The measurement is not finished";
    return gate_allows_quoting(final_check) ? "The measurement is valid only in part"
                                            : "The run failed";
}

char *slo_verdict(const struct overview *overview, const cJSON *result)
{
    const cJSON *slo = part_of(result, "slo");
    if (!slo)
        return NULL;
    return fak_format(overview->results->child->next ? "The SLO of \"%s\" was %s."
                                                     : "The SLO%.0s was %s.",
                      result->string, fak_json_words(slo, "outcome"));
}

void withhold_met_slo(cJSON *result)
{
    cJSON *slo = fak_json_edit(fak_json_edit(result, "presentation"), "slo");
    FAK_AUTO_JSON cJSON *verdict =
        fak_json("{outcome: 'not judged', detail: 'The measurement failed its checks'}");
    if (fak_starts_with(fak_json_words(slo, "outcome"), "met"))
        fak_json_merge(slo, verdict);
}

const char *tone_of_slo(const cJSON *slo)
{
    const char *outcome = fak_json_text(slo, "outcome");
    return fak_equal(outcome, "met") ? "good" : fak_equal(outcome, "missed") ? "bad" : "wary";
}

/* `kind` is "repeats" or "combinations". */
static cJSON *slo_over(const cJSON *results, const char *kind)
{
    const cJSON *first = NULL;
    FAK_AUTO_JSON cJSON *counts = fak_json("{}");
    bool all_equal = true;
    FAK_EACH (result, results) {
        const cJSON *slo = part_of(result, "slo");
        first = first ? first : slo;
        all_equal &= slo && fak_json_equal(slo, first);
        fak_json_count(counts, fak_or(fak_json_text(slo, "outcome"), "not judged"));
    }
    if (!first || all_equal)
        return fak_json_clone(first);
    bool limits_differ = false;
    FAK_EACH (result, results)
        limits_differ |=
            part_of(result, "slo") && !fak_equal(fak_json_text(part_of(result, "slo"), "limits"),
                                                 fak_json_text(first, "limits"));
    FAK_AUTO_TEXT struct fak_text tally = {0};
    FAK_EACH (count, counts)
        fak_text_item(&tally, ", ", "%s in %g", count->string, count->valuedouble);
    FAK_AUTO char *detail =
        counts->child->next
            ? fak_format("Of the %zu %s, it was %s", fak_json_size(results), kind, tally.bytes)
            : fak_format("That is so in each of the %zu %s", fak_json_size(results), kind);
    bool any_met = fak_json_get(counts, "met") || fak_json_get(counts, "met in part");
    return fak_json("{outcome: %s, limits: %s, detail: %s}",
                    !counts->child->next ? counts->child->string
                    : any_met            ? "met in part"
                                         : "not judged",
                    limits_differ ? "other limits in each combination"
                                  : fak_json_words(first, "limits"),
                    detail);
}

static bool has_item(const cJSON *list, const cJSON *wanted)
{
    FAK_EACH (item, list)
        if (fak_json_equal(item, wanted))
            return true;
    return false;
}

static const cJSON *first_presented(const cJSON *results)
{
    FAK_EACH (result, results)
        if (fak_json_get(result, "presentation"))
            return result;
    return NULL;
}

/* The items of that part which every result with a presentation has. */
static cJSON *in_common(const cJSON *results, const char *key)
{
    cJSON *common = fak_json("[]");
    FAK_EACH (item, part_of(first_presented(results), key)) {
        bool is_common = true;
        FAK_EACH (result, results)
            is_common &=
                !fak_json_get(result, "presentation") || has_item(part_of(result, key), item);
        if (is_common)
            fak_json_push(common, fak_json_clone(item));
    }
    return common;
}

static cJSON *presentation_over(const cJSON *results, const char *kind)
{
    if (!first_presented(results))
        return NULL;
    cJSON *settings = fak_json("[]");
    FAK_AUTO_JSON cJSON *common = in_common(results, "settings");
    FAK_EACH (row, part_of(first_presented(results), "settings")) {
        FAK_AUTO char *varies =
            fak_format("%s, in the first of the %s; it differs in others",
                       fak_or(cJSON_GetStringValue(fak_json_at(row, 1)), ""), kind);
        fak_json_push(settings,
                      has_item(common, row)
                          ? fak_json_clone(row)
                          : fak_json("[%p, %s]", fak_json_clone(fak_json_first(row)), varies));
    }
    return fak_json("{tables?: %p, findings: %p, settings: %p, slo?: %p}",
                    fak_json_clone(part_of(first_presented(results), "tables")),
                    in_common(results, "findings"), settings, slo_over(results, kind));
}

cJSON *presentation_of_repeats(const cJSON *results)
{
    return presentation_over(results, "repeats");
}

struct extreme {
    const cJSON *result, *metric;
};

static void put_extreme(struct fak_text *out, struct extreme extreme, bool is_share)
{
    FAK_AUTO char *reading = readable_metric(extreme.metric, is_share);
    FAK_AUTO char *values = matrix_text(fak_json_get(extreme.result, "matrix"));
    fak_text_printf(out, "%s with %s", reading, values);
}

/* The first subject on which every combination with figures has a finding, or NULL. */
static const char *common_subject(const cJSON *results)
{
    const cJSON *first = results->child;
    while (first && !usable_finding(first))
        first = first->next;
    FAK_EACH (finding, part_of(first, "findings")) {
        const char *subject = fak_json_text(finding, "subject");
        FAK_EACH (result, results)
            if (usable_finding(result) && !finding_about(result, subject))
                subject = NULL;
        if (subject)
            return subject;
    }
    return NULL;
}

/* It gives the range and names no winner, which would take the intervals and the user's limits. */
static void compare_combinations(cJSON *whole, const cJSON *results)
{
    const char *subject = common_subject(results);
    const cJSON *model = NULL;
    struct extreme least = {0}, most = {0};
    FAK_AUTO_JSON cJSON *bars = fak_json("[]");
    bool has_bound = false; /* a bar would pass it off as the value, and no bar would hide it */
    FAK_EACH (result, subject ? results : NULL) {
        const cJSON *finding = finding_about(result, subject);
        if (!finding)
            continue;
        model = finding;
        const char *name =
            fak_or(fak_json_first(fak_json_get(finding, "metrics"))->valuestring, "");
        struct extreme own = {result, metric_named(fak_json_get(result, "metrics"), name)};
        double value = fak_json_number(own.metric, "value", NAN);
        least = value >= fak_json_number(least.metric, "value", NAN) ? least : own;
        most = value <= fak_json_number(most.metric, "value", NAN) ? most : own;
        FAK_AUTO char *values = matrix_text(fak_json_get(result, "matrix"));
        has_bound |= fak_json_true(own.metric, "lower_bound");
        fak_json_push(bars, bar_of(own.metric, values));
    }
    if (!model)
        return;
    const char *slot = strchr(fak_json_words(model, "sentence"), '{');
    FAK_AUTO_TEXT struct fak_text sentence = {0};
    fak_text_printf(&sentence, "%s %s ", subject,
                    least.result == most.result ? "was" : "ranged from");
    put_extreme(&sentence, least, fak_starts_with(slot, "{%}"));
    if (least.result != most.result) {
        fak_text_put(&sentence, " to ");
        put_extreme(&sentence, most, fak_starts_with(slot, "{%}"));
    }
    fak_text_put(&sentence, ".");
    fak_json_set(fak_json_edit(whole, "presentation"), "findings",
                 fak_json("[{sentence: %s, weight: %g}]", sentence.bytes,
                          fak_json_number(model, "weight", 0)));
    if (!has_bound && fak_json_size(bars) <= MOST_BARS)
        fak_json_set(whole, "charts",
                     fak_json("[{title: %s, kind: 'bars', y_title: %s, points: %p}]", subject,
                              fak_json_words(most.metric, "unit"), FAK_TAKE(bars)));
}

void present_combinations(cJSON *whole, const cJSON *results)
{
    cJSON *presentation = presentation_over(results, "combinations");
    if (!presentation)
        return;
    fak_json_remove(presentation, "findings");
    fak_json_set(whole, "presentation", presentation);
    fak_json_set(whole, "has_sound_figures", fak_json("true"));
    compare_combinations(whole, results);
    cJSON *metrics = fak_json("[]");
    FAK_EACH (result, results) {
        FAK_EACH (metric, fak_json_get(result, "metrics")) {
            cJSON *copy = is_tabulated(whole, metric) ? fak_json_clone(metric) : NULL;
            if (!copy)
                continue;
            fak_json_set(copy, "matrix", fak_json_clone(fak_json_get(result, "matrix")));
            fak_json_set(copy, "lost_a_repeat", fak_json("%i", lost_a_repeat(result, metric)));
            fak_json_push(metrics, copy);
        }
    }
    fak_json_set(whole, "table_metrics", metrics);
}
