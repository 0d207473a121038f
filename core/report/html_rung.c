/* A rung's section of report.html. */
#include "core/report/report.h"
#include "fakrun/chart.h"
#include "fakrun/display.h"

enum {
    MOST_ROWS_UNFOLDED = 40,
    MOST_DETAILS_UNFOLDED = 12,
};

static const char *meaning_of(const char *evidence)
{
    if (fak_equal(evidence, "simulated"))
        return "SIMULATED: a simulator or a fixture took part";
    if (fak_equal(evidence, "floor"))
        return "FLOOR: computed, not measured on a server";
    return fak_equal(evidence, "kernel") ? "KERNEL: synthetic compute, not serving" : evidence;
}

void html_put_evidence(struct fak_text *out, const char *evidence)
{
    put_markup(out, " <span class=\"tag %s\">%s</span>", evidence, evidence);
}

static void put_metric(struct fak_text *out, const cJSON *metric, const cJSON *result)
{
    const cJSON *interval = fak_json_get(metric, "ci95");
    FAK_AUTO_TEXT struct fak_text name = {0};
    fak_put_html(&name, fak_json_words(metric, "name"));
    fak_text_replace(&name, "_", "_<wbr>");
    fak_text_printf(out, "<tr><td>%s <span class=\"aside\">", fak_text_string(&name));
    FAK_EACH (label, fak_json_get(metric, "labels"))
        put_markup(out, "%s=%s ", label->string, label->valuestring);
    put_markup(out, "</span></td><td class=\"figure\">%s<b>%s</b>&nbsp;%s",
               fak_json_true(metric, "lower_bound") ? "at least " : "",
               fak_figure_of(metric, "value").text, fak_json_text(metric, "unit"));
    if (!fak_equal(evidence_of(metric, result), "live"))
        html_put_evidence(out, evidence_of(metric, result));
    if (cJSON_IsFalse(fak_json_get(metric, "quotable")))
        put_markup(out, " <span class=\"tag wary\">not quotable</span>");
    put_markup(out, "</td><td class=\"figure aside\">");
    if (interval)
        put_markup(out, "%g to %g", fak_json_number_at(interval, 0),
                   fak_json_number_at(interval, 1));
    if (fak_json_get(metric, "n"))
        put_markup(out, "%sn=%g", interval ? ", " : "", fak_json_number(metric, "n", 0));
    put_markup(out, "</td></tr>\n");
}

static void put_metric_list(struct fak_text *out, const cJSON *result, const cJSON *metrics,
                            bool is_open)
{
    if (!metrics->child)
        return;
    put_markup(out,
               "<details%s><summary>%s (%g)</summary><table>\n"
               "<tr><th>Metric</th><th>Value</th><th>95&#37; interval</th></tr>\n",
               is_open ? " open" : "", is_open ? "Figures" : "Figures by metric name",
               (double)fak_json_size(metrics));
    FAK_EACH (metric, metrics)
        put_metric(out, metric, result);
    put_markup(out, "</table></details>\n");
}

/* Headlines that no table has are shown, and the rest folded away. With neither, all are shown. */
static void put_metrics(struct fak_text *out, const cJSON *result, bool has_tables)
{
    FAK_AUTO_JSON cJSON *headlines = fak_json("[]");
    FAK_AUTO_JSON cJSON *others = fak_json("[]");
    FAK_EACH (metric, fak_json_get(result, "metrics"))
        cJSON_AddItemReferenceToArray(
            fak_json_true(metric, "headline") && !is_tabulated(result, metric) ? headlines : others,
            (cJSON *)metric);
    put_metric_list(out, result, headlines, true);
    put_metric_list(out, result, others, !has_tables && !headlines->child);
}

static void put_metric_table(struct fak_text *out, const cJSON *table)
{
    const cJSON *unit = fak_json_first(fak_json_get(table, "units"));
    double labels = fak_json_number(table, "label_count", 0), column = 0;
    put_markup(out, "<h3>%s</h3>\n<div class=\"scrolls\"><table class=\"points\">\n<tr>",
               fak_json_text(table, "title"));
    FAK_EACH (heading, fak_json_get(table, "headings")) {
        put_markup(out, "<th class=\"%s\">%s<small>%s</small></th>",
                   column++ < labels ? "" : "number", heading->valuestring, unit->valuestring);
        unit = unit->next;
    }
    FAK_EACH (row, fak_json_get(table, "rows")) {
        put_markup(out, "</tr>\n<tr>");
        column = 0;
        FAK_EACH (cell, row)
            put_markup(out, "<td class=\"%s %s\">%s<small>%s</small></td>",
                       column++ < labels ? "" : "number", fak_json_text(cell, "tone"),
                       fak_json_text(cell, "text"), fak_json_text(cell, "interval"));
    }
    put_markup(out, "</tr>\n</table></div>\n");
    if (fak_json_true(table, "has_unquotable"))
        put_markup(out, "<p class=\"aside\">" UNQUOTABLE_TEXT "</p>\n");
}

static void put_notes(struct fak_text *out, const cJSON *result)
{
    FAK_AUTO_JSON cJSON *groups = notes_grouped(fak_json_get(result, "notes"));
    if (!groups->child)
        return;
    put_markup(out, "<h3>Notes</h3>\n<ul>\n");
    FAK_EACH (group, groups) {
        put_markup(out, "<li>%s", fak_json_text(group, "text"));
        if (fak_json_get(group, "others")) {
            put_markup(out, "<details class=\"aside\"><summary>Likewise: %s</summary>",
                       fak_json_text(group, "other_places"));
            FAK_EACH (other, fak_json_get(group, "others"))
                put_markup(out, "%s<br>", other->valuestring);
            put_markup(out, "</details>");
        }
        put_markup(out, "</li>\n");
    }
    put_markup(out, "</ul>\n");
}

void html_put_measured(struct fak_text *out, const cJSON *result)
{
    put_markup(out, "<table>\n");
    FAK_EACH (row, fak_json_get(result, "measured"))
        put_markup(out, "<tr><th>%s</th><td>%s</td></tr>\n",
                   cJSON_GetStringValue(fak_json_at(row, 0)),
                   cJSON_GetStringValue(fak_json_at(row, 1)));
    put_markup(out, "</table>\n");
}

static void put_checks(struct fak_text *out, const cJSON *result)
{
    const cJSON *checks = fak_json_get(result, "checks");
    double held = 0, count = (double)fak_json_size(checks);
    FAK_EACH (check, checks)
        held += fak_json_true(check, "ok");
    if (!fak_json_first(checks))
        return;
    put_markup(out, "<details%s><summary>Checks (%g of %g pass)</summary><table>\n",
               held < count ? " open" : "", held, count);
    FAK_EACH (check, checks)
        put_markup(out,
                   "<tr><td><span class=\"tag %s\">%s</span></td>"
                   "<td>%s<br><span class=\"aside\">%s</span></td></tr>\n",
                   fak_json_true(check, "ok") ? "good" : "bad",
                   fak_json_true(check, "ok") ? "passes" : "fails", fak_json_text(check, "id"),
                   fak_json_text(check, "detail"));
    put_markup(out, "</table></details>\n");
}

/* A long one is folded, and a wide one scrolls. */
static void put_table(struct fak_text *out, const cJSON *table)
{
    size_t count = fak_json_size(fak_json_get(table, "rows"));
    put_markup(
        out,
        "<details%s><summary>%s (%g)</summary>"
        "<div class=\"scrolls\"><table>\n<tr>",
        count <= (fak_json_true(table, "is_detail") ? MOST_DETAILS_UNFOLDED : MOST_ROWS_UNFOLDED)
            ? " open"
            : "",
        fak_json_text(table, "title"), (double)count);
    FAK_EACH (heading, fak_json_get(table, "headings"))
        put_markup(out, "<th>%s</th>", heading->valuestring);
    FAK_EACH (row, fak_json_get(table, "rows")) {
        put_markup(out, "</tr>\n<tr>");
        FAK_EACH (cell, row)
            put_markup(out, "<td>%s</td>", cell->valuestring);
    }
    put_markup(out, "</tr>\n</table></div></details>\n");
}

static bool has_mark(const cJSON *timeline)
{
    FAK_EACH (item, fak_json_get(timeline, "points"))
        if (fak_json_get(item, "from_s"))
            return true;
    return false;
}

void html_put_chart(struct fak_text *out, const cJSON *chart, const cJSON *result)
{
    FAK_AUTO char *svg = fak_chart_svg(chart, meaning_of(evidence_of(chart, result)));
    fak_text_printf(out, is_timeline(chart) ? "<div class=\"scrolls\">%s</div>\n" : "%s", svg);
}

/* A timeline comes first if something is marked in it, and is folded away if nothing is. */
static void put_charts(struct fak_text *out, const cJSON *result, bool leads)
{
    FAK_AUTO_JSON cJSON *charts = charts_for(result);
    FAK_AUTO_TEXT struct fak_text grid = {0};
    FAK_AUTO_TEXT struct fak_text timelines = {0};
    FAK_EACH (chart, charts)
        if (!leads || chart != leading_chart(charts))
            html_put_chart(!is_timeline(chart) ? &grid
                           : has_mark(chart)   ? out
                                               : &timelines,
                           chart, result);
    if (grid.size)
        fak_text_printf(out, "<div class=\"grid\">\n%s</div>\n", grid.bytes);
    if (timelines.size)
        fak_text_printf(out, "<details><summary>Timelines</summary>\n%s</details>\n",
                        timelines.bytes);
}

static void put_heading(struct fak_text *out, const cJSON *rung, const cJSON *result)
{
    const char *id = fak_json_text(rung, "rung"), *status = fak_json_text(rung, "status"),
               *about = fak_json_words(result, "about");
    put_markup(out, "<h2>%s <span class=\"tag %s\">%s</span>", id, tone_of(status), status);
    html_put_evidence(out, fak_json_words(rung, "evidence"));
    put_markup(out, "</h2>\n<p class=\"aside\">%s%sPlugin: %s.%s", about, *about ? ". " : "",
               fak_json_text(rung, "plugin"), fak_json_true(rung, "required") ? "" : " Optional.");
    if (fak_json_number(rung, "attempts", 0) > 1)
        put_markup(out, " Attempts: %g.", fak_json_number(rung, "attempts", 0));
    put_markup(out, "</p>\n");
    if (fak_json_text(result, "reason"))
        put_markup(out, "<p class=\"%s\">%s</p>\n", tone_of(status),
                   fak_json_text(result, "reason"));
    FAK_EACH (waiver, fak_json_get(result, "waivers"))
        put_markup(out, "<p class=\"wary\"><b>Waived</b> %s: %s</p>\n", fak_json_text(waiver, "id"),
                   fak_json_text(waiver, "detail"));
}

/* The page opens with the finding, one chart and the settings of the rung that `leads`. */
void html_put_rung(struct fak_text *out, const cJSON *rung, const cJSON *result, bool leads)
{
    FAK_AUTO char *finding = leads ? NULL : finding_of(result);
    FAK_AUTO_JSON cJSON *metric_tables = metric_tables_of(result);
    put_markup(out, "<section id=\"rung-%s\">\n", fak_json_text(rung, "rung"));
    put_heading(out, rung, result);
    if (finding)
        put_markup(out, "<p class=\"finding\">%s</p>\n", finding);
    FAK_EACH (table, metric_tables)
        put_metric_table(out, table);
    put_notes(out, result);
    put_charts(out, result, leads);
    FAK_EACH (table, fak_json_get(result, "tables"))
        if (!fak_json_true(table, "is_superseded"))
            put_table(out, table);
    if (!leads && fak_json_first(fak_json_get(result, "measured"))) {
        put_markup(out, "<details open><summary>What was measured</summary>\n");
        html_put_measured(out, result);
        put_markup(out, "</details>\n");
    }
    put_metrics(out, result, metric_tables->child);
    put_checks(out, result);
    put_markup(out, "</section>\n");
}
