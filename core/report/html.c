/* report.html: one file, with no script and nothing to fetch. */
#include "core/report/report.h"
#include "fakrun/chart.h"
#include "fakrun/display.h"

enum {
    MOST_ROWS_UNFOLDED = 40
};

static const char style[] =
    "body{font:15px/1.5 system-ui,sans-serif;color:#1c1c1c;background:#fff;max-width:72rem;"
    "margin:0 auto;padding:1rem;overflow-wrap:anywhere}\n"
    "h1{font-size:1.7rem;margin:0}h2{font-size:1.2rem;margin:0 0 .5rem}\n"
    "header{padding:1rem 1.25rem;border-radius:8px}header p{margin:.25rem 0 0}\n"
    "section{border-top:1px solid #ddd;margin-top:1.5rem;padding-top:1rem}\n"
    ".good{background:#e3f4e8;color:#14532d;fill:#1b7f3b}\n"
    ".bad{background:#fde7e5;color:#8c1d18;fill:#b3261e}\n"
    ".wary{background:#fff3d6;color:#6b4500;fill:#c98400}\n"
    ".tag{font-size:.75rem;font-weight:600;padding:.1rem .45rem;border-radius:1rem;"
    "white-space:nowrap;vertical-align:middle}\n"
    ".live,.plan{background:#eee;color:#444}.simulated{background:#ffe2b8;color:#6b3a00}\n"
    ".floor{background:#dfe9fb;color:#173f7a}.kernel{background:#eee0f8;color:#552277}\n"
    ".aside{color:#5c5c5c;fill:#5c5c5c;font-size:13px}\n"
    "p.good,p.bad,p.wary{padding:.4rem .75rem;border-radius:6px;margin:.4rem 0}\n"
    ".grid{display:grid;grid-template-columns:repeat(auto-fit,minmax(min(100%,21rem),1fr));"
    "gap:1rem 1.5rem;align-items:start;margin:1rem 0}\n"
    "svg{width:100%;max-width:28rem}.graph{max-width:26rem}\n"
    ".graph path{fill:none;stroke:#aaa;stroke-width:1.5}\n"
    "table{border-collapse:collapse;width:100%;font-size:14px;font-variant-numeric:tabular-nums}\n"
    "th,td{text-align:left;vertical-align:top;padding:.3rem .6rem .3rem 0;"
    "border-bottom:1px solid #eee}\n"
    "th,.figure{overflow-wrap:normal}th{font-weight:600}\n"
    "summary{cursor:pointer;margin:.6rem 0 .2rem;font-weight:600}\n"
    "footer{margin-top:2rem}\n";

static const char *meaning_of(const char *evidence)
{
    if (fak_equal(evidence, "simulated"))
        return "SIMULATED: a simulator or a fixture took part";
    if (fak_equal(evidence, "floor"))
        return "FLOOR: computed, not measured on a server";
    return fak_equal(evidence, "kernel") ? "KERNEL: synthetic compute, not serving" : evidence;
}

static void put_evidence(struct fak_text *out, const char *evidence)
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
        put_evidence(out, evidence_of(metric, result));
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

/* The headlines are shown, and the rest folded away; without headlines, all are shown. */
static void put_metrics(struct fak_text *out, const cJSON *result)
{
    double counts[2] = {0};
    FAK_EACH (metric, fak_json_get(result, "metrics"))
        counts[fak_json_true(metric, "headline")]++;
    for (int headline = 1; headline >= 0; headline--) {
        if (counts[headline] == 0)
            continue;
        bool shown = headline || counts[1] == 0;
        put_markup(out,
                   "<details%s><summary>%s (%g)</summary><table>\n"
                   "<tr><th>Metric</th><th>Value</th><th>95&#37; interval</th></tr>\n",
                   shown ? " open" : "", shown ? "Figures" : "More figures", counts[headline]);
        FAK_EACH (metric, fak_json_get(result, "metrics"))
            if (fak_json_true(metric, "headline") == headline)
                put_metric(out, metric, result);
        put_markup(out, "</table></details>\n");
    }
}

static void put_checks(struct fak_text *out, const cJSON *result)
{
    const cJSON *checks = fak_json_get(result, "checks");
    double held = 0, count = (double)fak_json_size(checks);
    FAK_EACH (check, checks)
        held += fak_json_true(check, "ok");
    if (!fak_json_first(checks))
        return;
    put_markup(out, "<details%s><summary>Checks (%g of %g hold)</summary><table>\n",
               held < count ? " open" : "", held, count);
    FAK_EACH (check, checks)
        put_markup(out,
                   "<tr><td><span class=\"tag %s\">%s</span></td>"
                   "<td>%s<br><span class=\"aside\">%s</span></td></tr>\n",
                   fak_json_true(check, "ok") ? "good" : "bad",
                   fak_json_true(check, "ok") ? "holds" : "fails", fak_json_text(check, "id"),
                   fak_json_text(check, "detail"));
    put_markup(out, "</table></details>\n");
}

/* A long one is folded, and a wide one scrolls. */
static void put_table(struct fak_text *out, const cJSON *table)
{
    size_t count = fak_json_size(fak_json_get(table, "rows"));
    put_markup(out,
               "<details%s><summary>%s (%g)</summary>"
               "<div style=\"overflow-x:auto;overflow-wrap:normal\"><table>\n<tr>",
               count <= MOST_ROWS_UNFOLDED ? " open" : "", fak_json_text(table, "title"),
               (double)count);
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

/* A timeline comes first if something is marked in it. */
static void put_charts(struct fak_text *out, const cJSON *result)
{
    FAK_AUTO_JSON cJSON *charts = charts_for(result);
    if (!fak_json_first(charts))
        return;
    FAK_AUTO_TEXT struct fak_text grid = {0};
    FAK_AUTO_TEXT struct fak_text timelines = {0};
    FAK_EACH (chart, charts) {
        FAK_AUTO char *svg = fak_chart_svg(chart, meaning_of(evidence_of(chart, result)));
        if (fak_equal(fak_json_text(chart, "kind"), "timeline"))
            fak_text_printf(has_mark(chart) ? out : &timelines,
                            "<div style=\"overflow-x:auto\">"
                            "<svg style=\"min-width:40rem;max-width:58rem\"%s</div>\n",
                            svg + strlen("<svg"));
        else
            fak_text_put(&grid, svg);
    }
    fak_text_printf(out, "<div class=\"grid\">\n%s</div>\n%s", fak_text_string(&grid),
                    fak_text_string(&timelines));
}

static void put_rung(struct fak_text *out, const cJSON *rung, const cJSON *result)
{
    const char *id = fak_json_text(rung, "rung"), *status = fak_json_text(rung, "status");
    put_markup(out, "<section id=\"rung-%s\">\n<h2>%s <span class=\"tag %s\">%s</span>", id, id,
               tone_of(status), status);
    put_evidence(out, fak_json_words(rung, "evidence"));
    put_markup(out, "</h2>\n<p class=\"aside\">Plugin: %s. %s. Attempts: %g.</p>\n",
               fak_json_text(rung, "plugin"),
               fak_json_true(rung, "required") ? "Required" : "Optional",
               fak_json_number(rung, "attempts", 0));
    if (fak_json_text(result, "reason"))
        put_markup(out, "<p class=\"%s\">%s</p>\n", tone_of(status),
                   fak_json_text(result, "reason"));
    FAK_EACH (waiver, fak_json_get(result, "waivers"))
        put_markup(out, "<p class=\"wary\"><b>Waived</b> %s: %s</p>\n", fak_json_text(waiver, "id"),
                   fak_json_text(waiver, "detail"));
    FAK_EACH (note, fak_json_get(result, "notes"))
        put_markup(out, "<p>Note: %s</p>\n", note->valuestring);
    put_charts(out, result);
    FAK_EACH (table, fak_json_get(result, "tables"))
        put_table(out, table);
    put_metrics(out, result);
    put_checks(out, result);
    put_markup(out, "</section>\n");
}

static void put_overview(struct fak_text *out, const cJSON *final_check)
{
    const char *status = fak_json_text(final_check, "status");
    FAK_AUTO_JSON cJSON *caveats = caveats_of(final_check);
    FAK_AUTO_JSON cJSON *rows = particulars_of(final_check);
    put_markup(out, "<header class=\"%s\"><h1>%s</h1><p><b>%s</b>: %s.</p></header>\n",
               tone_of(status), status, fak_json_text(final_check, "name"),
               fak_json_text(final_check, "reason"));
    FAK_EACH (caveat, caveats)
        put_markup(out, "<p class=\"wary\">%s.</p>\n", caveat->valuestring);
    put_markup(out, "<div class=\"grid\">\n");
    graph_svg(out, final_check);
    put_markup(out, "<table>\n");
    FAK_EACH (row, rows)
        put_markup(out, "<tr><th>%s</th><td>%s <span class=\"aside\">%s</span></td></tr>\n",
                   row->child->valuestring, fak_json_at(row, 1)->valuestring,
                   fak_json_at(row, 2)->valuestring);
    put_markup(out, "</table>\n</div>\n");
}

/* What went wrong comes first, and then the figures. */
static int place_of(const cJSON *result)
{
    if (fak_equal(tone_of(fak_json_text(result, "status")), "bad"))
        return 0;
    return fak_json_first(fak_json_get(result, "metrics")) ? 1 : 2;
}

char *report_html(const struct record *record, const cJSON *whole_check)
{
    AUTO_OVERVIEW struct overview overview = overview_of(record, whole_check);
    const cJSON *final_check = overview.final_check;
    struct fak_text out = {0};
    put_markup(&out,
               "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
               "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
               "<meta http-equiv=\"Content-Security-Policy\" "
               "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
               "<title>%s: %s</title>\n",
               fak_json_text(final_check, "status"), fak_json_text(final_check, "name"));
    fak_text_printf(&out, "<style>\n%s</style>\n</head>\n<body>\n", style);
    put_overview(&out, final_check);
    for (int place = 0; place <= 2; place++) {
        FAK_EACH (rung, fak_json_get(final_check, "rungs")) {
            const cJSON *result = fak_json_get(overview.results, fak_json_text(rung, "rung"));
            if (place_of(result) == place)
                put_rung(&out, rung, result);
        }
    }
    put_markup(&out,
               "<footer class=\"aside\">Whiskers are 95&#37; intervals. An observed field "
               "is one that the server reported; a declared one is the manifest's word alone. "
               "<code>fakrun verify</code> recomputes this page from the run's raw evidence."
               "</footer>\n</body>\n</html>\n");
    return fak_text_take(&out);
}
