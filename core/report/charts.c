#include "core/report/report.h"

enum {
    MOST_CHARTS = 4,
    MOST_BARS = 16,
};

static cJSON *bar_of(const cJSON *metric)
{
    FAK_AUTO_TEXT struct fak_text label = {0};
    FAK_EACH (pair, fak_json_get(metric, "labels"))
        fak_text_item(&label, ", ", "%s=%s", fak_or(pair->string, ""),
                      fak_or(pair->valuestring, ""));
    cJSON *length = fak_json("[%p]", fak_json_clone(fak_json_get(metric, "value")));
    FAK_EACH (end, fak_json_get(metric, "ci95"))
        fak_json_push(length, fak_json_clone(end));
    return fak_json("{label?: %s, y: %p}", label.bytes, length);
}

/* One bar says nothing that the table does not, unless it has an interval. */
static bool is_worth_drawing(const cJSON *chart)
{
    const cJSON *points = fak_json_get(chart, "points");
    return fak_json_size(points) <= MOST_BARS &&
           (points->child->next || fak_json_size(fak_json_get(points->child, "y")) > 1);
}

cJSON *charts_for(const cJSON *result)
{
    if (fak_json_get(result, "charts"))
        return fak_json_clone(fak_json_get(result, "charts"));
    bool has_headlines = false;
    FAK_EACH (metric, fak_json_get(result, "metrics"))
        has_headlines |= fak_json_true(metric, "headline");
    FAK_AUTO_JSON cJSON *drafts = fak_json("{}");
    FAK_EACH (metric, fak_json_get(result, "metrics")) {
        if (!fak_json_get(metric, "value") || fak_json_true(metric, "headline") != has_headlines)
            continue;
        if (fak_json_true(metric, "lower_bound")) /* a bar would pass it off as the value */
            continue;
        const char *name = fak_json_words(metric, "name"), *unit = fak_json_words(metric, "unit");
        FAK_AUTO char *key = fak_format("%s %s %s", name, unit, evidence_of(metric, result));
        if (!fak_json_get(drafts, key))
            fak_json_set(
                drafts, key,
                fak_json("{title: %s, kind: 'bars', y_title: %s, evidence: %s, points: []}", name,
                         unit, evidence_of(metric, result)));
        fak_json_push(fak_json_edit(fak_json_edit(drafts, key), "points"), bar_of(metric));
    }
    cJSON *charts = fak_json("[]");
    FAK_EACH (chart, drafts)
        if (is_worth_drawing(chart) && fak_json_size(charts) < MOST_CHARTS)
            fak_json_push(charts, fak_json_clone(chart));
    return charts;
}
