#include "fakrun/chart.h"
#include "fakrun/display.h"
#include "plugins/sweep/export/exports.h"

#define NORMALISED "e2e_norm_interactivity"

/* Its column comes after those that a reader of earlier files counts on. */
static bool comes_last(const cJSON *metric)
{
    return fak_equal(fak_json_text(fak_json_get(metric, "labels"), "stat"), "max") ||
           fak_is_among(fak_json_text(metric, "name"),
                        "requests_aborted,canary_accuracy,canary_idle_accuracy,"
                        "detectable_error_rate,power,energy_per_output_token,stalled_time,"
                        "cache_efficiency,cache_lost_tokens,cache_loss_ttft,server_waiting,"
                        "preemptions,request_imbalance,queue_imbalance");
}

/* {point: {column: value}}, with the columns in the order of their first use. */
static cJSON *tabulate(const cJSON *result, cJSON *columns, cJSON *last_columns)
{
    cJSON *rows = fak_json("{}");
    FAK_EACH (metric, fak_json_get(result, "metrics")) {
        const cJSON *labels = fak_json_get(metric, "labels");
        const char *concurrency = fak_json_text(labels, "concurrency"), *stat = NULL;
        if (fak_json_get(labels, "rank"))
            continue;
        for (const char *const *label = FAK_LIST("tokens", "role", "stat"); *label && !stat;
             label++)
            stat = fak_json_text(labels, *label);
        FAK_AUTO char *column =
            fak_format("%s%s%s%s", fak_json_text(metric, "name"), stat ? "_" : "", fak_or(stat, ""),
                       fak_equal(fak_json_text(metric, "unit"), "ms") ? "_ms" : "");
        const char *point = fak_json_text(metric, "measured_in");
        if (!fak_json_get(rows, point))
            fak_json_set(rows, point,
                         fak_json("{concurrency: %s, status: %s, evidence: %s}", concurrency,
                                  fak_json_text(result, "status"),
                                  fak_json_text(result, "evidence")));
        cJSON *row = fak_json_edit(rows, point);
        for (const char *const *list = FAK_LIST("rate", "input_tokens", "output_tokens"); *list;
             list++) {
            FAK_AUTO char *asked =
                fak_format("%s%s", fak_equal(*list, "rate") ? "" : "asked_", *list);
            if (!fak_json_get(labels, *list))
                continue;
            fak_json_push_unique(columns, asked);
            fak_json_set(row, asked, fak_json_clone(fak_json_get(labels, *list)));
        }
        /* Newer columns come last. */
        if (!fak_equal(column, "requests_unfinished") && !fak_starts_with(column, NORMALISED) &&
            !fak_equal(column, "slo_attainment"))
            fak_json_push_unique(comes_last(metric) ? last_columns : columns, column);
        fak_json_set(row, column, fak_json_clone(fak_json_get(metric, "value")));
        if (fak_json_true(metric, "lower_bound")) {
            FAK_AUTO char *all = fak_format("%s%s%s", fak_json_words(row, "lower_bounds"),
                                            fak_json_get(row, "lower_bounds") ? " " : "", column);
            fak_json_set(row, "lower_bounds", fak_json("%s", all));
        }
        if (fak_json_get(labels, "acceptance"))
            fak_json_set(row, "acceptance", fak_json_clone(fak_json_get(labels, "acceptance")));
    }
    return rows;
}

/* Every cell is a number or a word of ours, so none needs quoting. */
static void emit_csv(const struct fak_emit *host, const cJSON *result)
{
    FAK_AUTO_JSON cJSON *columns = fak_json("['concurrency', 'status', 'evidence', 'acceptance']");
    FAK_AUTO_JSON cJSON *last_columns = fak_json("[]");
    FAK_AUTO_JSON cJSON *rows = tabulate(result, columns, last_columns);
    fak_json_push_unique(columns, "requests_unfinished");
    fak_json_push_unique(columns, "lower_bounds");
    for (const char *const *stat = FAK_LIST("p50", "p90", "p99", "mean"); *stat; stat++)
        fak_json_push_format(columns, NORMALISED "_%s", *stat);
    fak_json_push_unique(columns,
                         slo_is_set(slo_of(host->given, "goodput_")) ? "slo_attainment" : NULL);
    FAK_EACH (column, last_columns)
        fak_json_push_unique(columns, column->valuestring);
    FAK_AUTO char *heading = fak_json_join(columns, ",");
    FAK_AUTO_TEXT struct fak_text csv = {0};
    fak_text_printf(&csv, "%s\n", heading);
    FAK_EACH (row, rows) {
        FAK_EACH (column, columns) {
            const cJSON *value = fak_json_get(row, column->valuestring);
            FAK_AUTO char *cell = value ? fak_json_spell(value) : NULL;
            fak_text_printf(&csv, "%s%s", fak_or(cell, ""), column->next ? "," : "\n");
        }
    }
    host->write("sweep.csv", csv.bytes, csv.size);
}

/* These files travel alone, so each says what kind of run it came from. */
static void emit_exports(const struct fak_emit *host, const cJSON *exports, const cJSON *result)
{
    FAK_EACH (export, exports) {
        FAK_AUTO_JSON cJSON *document = fak_json_clone(export);
        FAK_AUTO_JSON cJSON *origin =
            fak_json("{run_id: %s, status: %s, evidence: %s}", host->given->run_id,
                     fak_json_text(result, "status"), fak_json_text(result, "evidence"));
        fak_json_merge(fak_json_edit(document, "fakrun"), origin);
        export_finish(export->string, document);
        fak_emit_json(host, export->string, document);
    }
}

int sweep_emit(const struct fak_emit *host)
{
    FAK_AUTO_JSON cJSON *findings = fak_json_from(host->findings);
    FAK_AUTO_JSON cJSON *result = fak_json_from(host->result);
    const cJSON *setup = fak_json_get(findings, "setup");
    FAK_AUTO char *title =
        fak_format("%.40s: %s, %s", fak_json_words(setup, "model"),
                   fak_json_text(result, "evidence"), fak_json_text(result, "status"));
    const cJSON *curve = fak_json_first(fak_json_get(result, "charts"));
    while (curve && fak_equal(fak_json_text(curve, "kind"), "timeline"))
        curve = curve->next;
    FAK_AUTO char *svg = fak_chart_svg(curve, title);
    host->write("sweep.svg", svg, strlen(svg));
    emit_csv(host, result);
    emit_exports(host, fak_json_get(findings, "exports"), result);
    FAK_AUTO_TEXT struct fak_text page = {0};
    fak_markdown_heading(&page, 1, "Sweep of \"%s\"", host->given->text("arm"));
    if (fak_json_text(setup, "engine_version"))
        fak_markdown_paragraph(&page, "The server gives its version as %s.",
                               fak_json_text(setup, "engine_version"));
    fak_text_put(&page, "\n![Throughput against interactivity](sweep.svg)\n");
    fak_emit_markdown(host, "sweep.md", &page);
    fak_emit_report(host, "sweep.json", fak_json("{setup: %p}", fak_json_clone(setup)));
    return 0;
}
