/* report.html: one file, with no script and nothing to fetch. */
#include "core/report/report.h"
#include "fakrun/embed.h"

FAK_EMBED(report_style, "core/report/report.css");

/* Whether the figures can be believed, and whether they are good enough, are separate questions. */
static void put_statements(struct fak_text *out, const struct overview *overview)
{
    const char *status = fak_json_text(overview->final_check, "status");
    bool has_slo = false;
    put_markup(out, "<p class=\"%s\"><b>%s.</b> %s: %s.</p>\n",
               fak_equal(tone_of(status), "good") ? "plain" : tone_of(status),
               validity_of(overview->final_check), status,
               fak_json_text(overview->final_check, "reason"));
    FAK_EACH (result, overview->results) {
        const cJSON *slo = fak_json_get(fak_json_get(result, "presentation"), "slo");
        FAK_AUTO char *verdict = slo_verdict(overview, result);
        has_slo |= slo != NULL;
        if (slo)
            put_markup(out, "<p class=\"%s\"><b>%s</b> %s. It asks for %s.</p>\n", tone_of_slo(slo),
                       verdict, fak_json_text(slo, "detail"), fak_json_text(slo, "limits"));
    }
    if (!has_slo)
        put_markup(out, "<p class=\"plain\"><b>No SLO was judged.</b></p>\n");
    FAK_AUTO_JSON cJSON *caveats = caveats_of(overview->final_check);
    FAK_EACH (caveat, caveats)
        put_markup(out, "<p class=\"wary\">%s.</p>\n", caveat->valuestring);
}

static char *headline_of(const struct overview *overview, const cJSON *leader)
{
    FAK_EACH (result, leader ? NULL : overview->results)
        if (fak_equal(tone_of(fak_json_text(result, "status")), "bad"))
            return fak_format("\"%s\" failed: %s", result->string,
                              fak_json_words(result, "reason"));
    return leader ? finding_of(leader) : fak_copy(fak_json_words(overview->final_check, "name"));
}

static void put_opening(struct fak_text *out, const struct overview *overview, const cJSON *leader)
{
    FAK_AUTO char *headline = headline_of(overview, leader);
    put_markup(out, "<header>\n<p class=\"aside\">%s, %s",
               fak_json_text(overview->final_check, "name"),
               fak_json_text(overview->final_check, "started_at"));
    if (leader)
        html_put_evidence(out, fak_json_words(leader, "evidence"));
    put_markup(out, "</p>\n<h1>%s</h1>\n", headline);
    put_statements(out, overview);
    if (leader) {
        FAK_AUTO_JSON cJSON *charts = charts_for(leader);
        put_markup(out, "<div class=\"grid\">\n");
        if (charts->child)
            html_put_chart(out, leading_chart(charts), leader);
        if (fak_json_first(fak_json_get(leader, "measured"))) {
            put_markup(out, "<div><h3>What was measured</h3>\n");
            html_put_measured(out, leader);
            put_markup(out, "</div>\n");
        }
        put_markup(out, "</div>\n");
    }
    put_markup(out, "</header>\n");
}

static void put_contents(struct fak_text *out, const struct overview *overview)
{
    put_markup(out, "<section>\n<h2>All results</h2>\n<table>\n");
    FAK_EACH (result, overview->results) {
        const char *status = fak_json_text(result, "status");
        FAK_AUTO char *finding = finding_of(result);
        put_markup(out,
                   "<tr><th><a href=\"#rung-%s\">%s</a></th><td><span class=\"tag %s\">%s</span>",
                   result->string, result->string, tone_of(status), status);
        html_put_evidence(out, fak_json_words(result, "evidence"));
        put_markup(out, " %s</td></tr>\n",
                   fak_or(finding, fak_or(fak_json_text(result, "reason"),
                                          fak_json_words(result, "about"))));
    }
    put_markup(out, "</table>\n</section>\n");
}

static void put_run(struct fak_text *out, const cJSON *final_check)
{
    FAK_AUTO_JSON cJSON *rows = particulars_of(final_check);
    put_markup(out, "<section>\n<h2>About this run</h2>\n<div class=\"grid\">\n<table>\n");
    FAK_EACH (row, rows)
        put_markup(out, "<tr><th>%s</th><td>%s <span class=\"aside\">%s</span></td></tr>\n",
                   fak_equal(row->child->valuestring, "machine") ? "client's machine"
                                                                 : row->child->valuestring,
                   fak_json_at(row, 1)->valuestring, fak_json_at(row, 2)->valuestring);
    put_markup(out, "</table>\n");
    if (fak_json_size(fak_json_get(final_check, "rungs")) > 1)
        graph_svg(out, final_check);
    put_markup(out, "</div>\n</section>\n");
}

/* What went wrong comes first, then the rung that the page opens with, and then the figures. */
static int place_of(const cJSON *result, const cJSON *leader)
{
    if (fak_equal(tone_of(fak_json_text(result, "status")), "bad"))
        return 0;
    if (result == leader)
        return 1;
    const cJSON *finding =
        fak_json_first(fak_json_get(fak_json_get(result, "presentation"), "findings"));
    if (fak_json_number(finding, "weight", FAK_BACKGROUND) > FAK_BACKGROUND)
        return 2;
    return fak_json_first(fak_json_get(result, "metrics")) ? 3 : 4;
}

char *report_html(const struct record *record, const cJSON *whole_check)
{
    AUTO_OVERVIEW struct overview overview = overview_of(record, whole_check, "");
    const cJSON *final_check = overview.final_check, *leader = leading_result(&overview);
    struct fak_text out = {0};
    put_markup(&out,
               "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
               "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
               "<meta http-equiv=\"Content-Security-Policy\" "
               "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
               "<title>%s: %s</title>\n",
               fak_json_text(final_check, "status"), fak_json_text(final_check, "name"));
    fak_text_printf(&out, "<style>\n%s</style>\n</head>\n<body>\n", report_style);
    put_opening(&out, &overview, leader);
    if (fak_json_size(overview.results) > 1)
        put_contents(&out, &overview);
    for (int place = 0; place <= 4; place++) {
        FAK_EACH (rung, fak_json_get(final_check, "rungs")) {
            const cJSON *result = fak_json_get(overview.results, fak_json_text(rung, "rung"));
            if (place_of(result, leader) == place)
                html_put_rung(&out, rung, result, result == leader);
        }
    }
    put_run(&out, final_check);
    put_markup(
        &out,
        "<footer class=\"aside\">Whiskers and small ranges are 95&#37; intervals. TTFT is the "
        "time to the first token, and TPOT the time per output token after it. A rung is "
        "one benchmark of the run, and an arm is an endpoint that it measures. A field is "
        "observed if the server reported it, and declared if only the manifest states it. "
        "<code>fakrun verify</code> recomputes this page from the run's raw evidence."
        "</footer>\n</body>\n</html>\n");
    return fak_text_take(&out);
}
