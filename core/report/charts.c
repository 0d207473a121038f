#include "core/report/report.h"

enum {
    MOST_CHARTS = 4,
    MOST_BARS = 16,
};

cJSON *bar_of(const cJSON *metric, const char *label)
{
    cJSON *length = fak_json("[%p]", fak_json_clone(fak_json_get(metric, "value")));
    FAK_EACH (end, fak_json_get(metric, "ci95"))
        fak_json_push(length, fak_json_clone(end));
    return fak_json("{label?: %s, y: %p}", fak_is_empty(label) ? NULL : label, length);
}

static char *words_of(const char *name)
{
    struct fak_text words = {0};
    fak_text_put(&words, name);
    fak_text_replace(&words, "_", " ");
    return fak_text_take(&words);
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
        FAK_AUTO char *title = words_of(name);
        FAK_AUTO char *label = matrix_text(fak_json_get(metric, "labels"));
        if (!fak_json_get(drafts, key))
            fak_json_set(
                drafts, key,
                fak_json("{title: %s, kind: 'bars', y_title: %s, evidence: %s, points: []}", title,
                         unit, evidence_of(metric, result)));
        fak_json_push(fak_json_edit(fak_json_edit(drafts, key), "points"), bar_of(metric, label));
    }
    cJSON *charts = fak_json("[]");
    FAK_EACH (chart, drafts)
        if (is_worth_drawing(chart) && fak_json_size(charts) < MOST_CHARTS)
            fak_json_push(charts, fak_json_clone(chart));
    return charts;
}

bool is_timeline(const cJSON *chart)
{
    return fak_equal(fak_json_text(chart, "kind"), "timeline");
}

const cJSON *leading_chart(const cJSON *charts)
{
    FAK_EACH (chart, charts)
        if (!is_timeline(chart))
            return chart;
    return fak_json_first(charts);
}
