#include <math.h>

#include "fakrun/display.h"
#include "plugins/tax/tax.h"

static void emit_markdown(const struct fak_emit *host, const cJSON *findings, const char *verdict)
{
    FAK_AUTO_TEXT struct fak_text page = {0};
    fak_markdown_heading(&page, 1, "What \"%s\" adds to \"%s\"", host->given->text_at("arms", 1),
                         host->given->text_at("arms", 0));
    fak_markdown_paragraph(&page, "Baseline gate: %s.", verdict);
    if (host->given->count("arms") > 2)
        fak_markdown_paragraph(&page, "The cases of each further gateway are named CASE@ARM.");
    fak_markdown_table(&page, FAK_LIST("Case", "Leg", "Attempted", "Succeeded", "Failed",
                                       "Median latency (ms)", "Tokens", "Cached prompt tokens"));
    FAK_EACH (entry, fak_json_get(findings, "cases"))
        FAK_EACH (leg, fak_json_get(entry, "legs"))
            fak_markdown_row(&page, FAK_LIST(entry->string, leg->string,
                                             fak_figure_of(leg, "attempted").text,
                                             fak_figure_of(leg, "succeeded").text,
                                             fak_figure_of(leg, "failed").text,
                                             fak_figure_of(leg, "median_latency_ms").text,
                                             fak_figure_of(leg, "median_tokens").text,
                                             fak_figure_of(leg, "median_cached_tokens").text));
    fak_emit_markdown(host, REPORT_NAME ".md", &page);
}

static void emit_baseline(const struct fak_emit *host, const cJSON *best)
{
    FAK_AUTO char *text = fak_json_pretty(best);
    host->write(BASELINE_NAME, text, strlen(text));
    if (host->given->flag("record"))
        host->update_input("baseline", text, strlen(text));
}

int tax_emit(const struct fak_emit *host)
{
    FAK_AUTO_JSON cJSON *findings = fak_json_from(host->findings);
    FAK_AUTO_JSON cJSON *result = fak_json_from(host->result);
    const cJSON *gate = fak_json_get(findings, "gate"), *cases = fak_json_get(findings, "cases");
    const char *verdict = fak_json_text(gate, "verdict");
    if (fak_equal(fak_json_text(result, "status"), "PASS"))
        emit_baseline(host, fak_json_get(gate, "best"));
    else if (!fak_equal(verdict, "REVERT")) /* also when it is the host's checks that failed */
        verdict = "NO_BENCH";
    emit_markdown(host, findings, verdict);
    fak_emit_report(
        host, REPORT_NAME ".json",
        fak_json("{summary: {verdict: %s, tolerance: %g, latency_tax: %g, decode_tps_tax: %g}, "
                 "setup: %p, cases: %p}",
                 verdict, fak_json_number(gate, "tolerance", NAN),
                 fak_json_number(fak_json_first(cases), "latency_tax", NAN),
                 fak_json_number(fak_json_get(cases, "stream"), "decode_tps_tax", NAN),
                 fak_json_clone(fak_json_get(findings, "setup")), fak_json_clone(cases)));
    return 0;
}
