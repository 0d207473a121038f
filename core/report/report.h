/* The files that close a run. Each follows from the results and the final check alone, so it knows
 * no plugin, and `fakrun verify` can write it again. */
#ifndef CORE_REPORT_REPORT_H
#define CORE_REPORT_REPORT_H

#include "core/record/record.h"

/* Raise it when these files or result.json change for the same evidence. Those of an older layout
 * are then compared by their figures; see core/audit/figures.c. */
#define REPORT_LAYOUT 2
/* From the results that they stored, the layouts since this one wrote the closing files as this
 * fakrun does, so those must still match byte for byte. Raise it when their wording changes. */
#define SAME_PAGES_SINCE_LAYOUT 1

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
    cJSON *results; /* name: result, as result_to_show gives it */
};

#define AUTO_OVERVIEW __attribute__((cleanup(overview_free)))

struct overview overview_of(const struct record *record, const cJSON *final_check);
void overview_free(struct overview *overview);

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

#endif
