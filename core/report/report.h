/* The files that close a run. Each follows from the results and the final check alone, so it knows
 * no plugin, and `fakrun verify` can write it again. */
#ifndef CORE_REPORT_REPORT_H
#define CORE_REPORT_REPORT_H

#include "core/record/record.h"

/* Raise it when these files or result.json change for the same evidence. Those of an older layout
 * are then compared by their figures; see core/audit/figures.c. */
#define REPORT_LAYOUT 3
/* From the results that they stored, the layouts since this one wrote the closing files as this
 * fakrun does, so those must still match byte for byte. Raise it when their wording changes. */
#define SAME_PAGES_SINCE_LAYOUT 1
/* The same for this file alone. */
#define HTML_FILE "report.html"
#define SAME_HTML_SINCE_LAYOUT 3

#define AUTHORITY_FILE "BENCHMARK-AUTHORITY-DRAFT.md"

/* files.c. {name: text} */
cJSON *reports_render(const struct record *record, const cJSON *final_check);
bool reports_store(const char *folder, const cJSON *texts, char **error); /* takes {name: text} */
/* Writes run.json, those files and the checksums. Returns final-check.json. */
cJSON *reports_write(struct record *record, char **error);
void reports_remove(const struct record *record);
/* Whether a run writes that name itself, directly in its folder. */
bool is_folder_own(const char *name);

/* caveats.c. What a reader must know beside the verdict, as a list of sentences. */
cJSON *caveats_of(const cJSON *final_check);
/* Rows of [item, value, remark]: the run and its identity. */
cJSON *particulars_of(const cJSON *final_check);
/* A copy of a rung's result. If it failed in part, the metrics that are not sound are marked as not
 * quotable, which tells them from the others. */
cJSON *result_to_show(const struct record *record, const char *rung);
/* The class of a metric or a chart: its own, or else its result's. */
const char *evidence_of(const cJSON *item, const cJSON *result);

/* overview.c. A run as its pages show it: with one row and one result for each rung of the
 * manifest, however many combinations and repeats that has. */
struct overview {
    cJSON *final_check;
    /* name: result, as result_to_show gives it. It also has `about`, and `measured`: rows of
     * [name, value]. A matrix's has no `metrics`, but `table_metrics`, each with its `matrix`;
     * its plain table of figures then `is_superseded` by the plugin's own tables. */
    cJSON *results;
};

#define AUTO_OVERVIEW __attribute__((cleanup(overview_free)))

/* `folder` is for with_full_paths; with NULL, messages stay as they are stored. */
struct overview overview_of(const struct record *record, const cJSON *final_check,
                            const char *folder);
void overview_free(struct overview *overview);

/* readings.c. The metrics that tables and findings name, and their values for people. */
bool metric_has_name(const cJSON *metric, const char *name); /* "ttft{stat=p50}"; and a value */
const cJSON *metric_named(const cJSON *metrics, const char *name);
char *readable_number(double value, bool is_share);        /* "12,346", "1.25" or "99.5%" */
char *readable_metric(const cJSON *metric, bool is_share); /* "at least 1.25 s (not quotable)" */

/* metric_tables.c. Those of a result's presentation, filled in:
 *   [{title, headings, units, label_count, rows: [[{text, interval, tone}]], has_unquotable}] */
cJSON *metric_tables_of(const cJSON *result);
bool lost_a_repeat(const cJSON *pooled, const cJSON *metric);
bool is_tabulated(const cJSON *result, const cJSON *metric);
#define UNQUOTABLE_TEXT "* Not quotable; the notes or the checks say why."

/* findings.c */
/* One presentation for the repeats of a rung, or for its combinations. */
cJSON *presentation_of_repeats(const cJSON *results);
void present_combinations(cJSON *whole, const cJSON *results);
char *finding_of(const cJSON *result); /* NULL if it has none, or no sound figures */
/* The result with the weightiest finding, or NULL. */
const cJSON *leading_result(const struct overview *overview);
const char *validity_of(const cJSON *final_check); /* "The measurement is valid" */
char *slo_verdict(const struct overview *overview, const cJSON *result); /* NULL without an SLO */
/* For a result whose figures can't be relied on. */
void withhold_met_slo(cJSON *result);
const char *tone_of_slo(const cJSON *slo);

/* measured.c. Rows of [name, value] on the rung's arms, and then those of its presentation. */
cJSON *what_was_measured(const struct record *record, const struct plan_rung *rung,
                         const cJSON *result);

/* notes.c */
/* Equal for notes that begin with the same letters, whatever their numbers. */
char *note_kind(const char *note, size_t letters);
/* [{text, others, other_places}]: a note that was made of several points stands once. */
cJSON *notes_grouped(const cJSON *notes);
/* A stored message names a rung's file from the rung's folder, and other files from the run's.
 * This makes them paths that open, given the run's `folder`, which may be "". */
char *with_full_paths(const char *message, const char *folder, const char *rung);

/* html_rung.c */
void html_put_rung(struct fak_text *out, const cJSON *rung, const cJSON *result, bool leads);
void html_put_chart(struct fak_text *out, const cJSON *chart, const cJSON *result);
void html_put_measured(struct fak_text *out, const cJSON *result);
void html_put_evidence(struct fak_text *out, const char *evidence);

/* markdown.c */
void markdown_preamble(struct fak_text *out, const cJSON *final_check);
char *final_check_markdown(const struct record *record, const cJSON *final_check);

char *pooled_json(const struct record *record, const cJSON *final_check); /* NULL without repeats */
char *authority_draft(const struct record *record, const cJSON *final_check);
char *report_html(const struct record *record, const cJSON *final_check);
char *report_junit(const struct record *record, const cJSON *final_check);

/* markup.c. Appends `markup` with each "%s" replaced by a string, escaped for HTML or XML, and
 * each "%g" by a figure. */
void put_markup(struct fak_text *out, const char *markup, ...) FAK_PRINTF(2);
/* "good", "bad" or "wary", for a status or a verdict. */
const char *tone_of(const char *status);

/* graph.c */
void graph_svg(struct fak_text *out, const cJSON *final_check);
/* charts.c. A result's own charts, or else bars of its chief metrics. */
cJSON *charts_for(const cJSON *result);
bool is_timeline(const cJSON *chart);
/* The one that a report opens with: the first that is no timeline, or else the first. */
const cJSON *leading_chart(const cJSON *charts);
cJSON *bar_of(const cJSON *metric, const char *label);

#endif
