/* Text and figures for people. Whatever a model, a server or a manifest wrote stays text. */
#ifndef FAKRUN_DISPLAY_H
#define FAKRUN_DISPLAY_H /* Layer: sdk/data */

#include "fakrun/json.h"

/* Appends `string` as one line that can't steer a terminal. */
void fak_put_plain(struct fak_text *out, const char *string);
/* Appends `string` as one line that Markdown shows literally, also in a table's cell. */
void fak_put_markdown(struct fak_text *out, const char *string);
/* Appends `string` as one line of HTML or XML, also inside an attribute's quotes. */
void fak_put_html(struct fak_text *out, const char *string);
/* Appends `string` as one word of a POSIX shell. */
void fak_put_shell(struct fak_text *out, const char *string);

/* These escape all that they are given. Cells end with NULL, as FAK_LIST writes them. */
void fak_markdown_heading(struct fak_text *out, int level, const char *format, ...) FAK_PRINTF(3);
void fak_markdown_paragraph(struct fak_text *out, const char *format, ...) FAK_PRINTF(2);
void fak_markdown_table(struct fak_text *out, const char *const *headings);
void fak_markdown_row(struct fak_text *out, const char *const *cells);

/* Returned by value, so that `fak_figure(x).text` can be an argument. */
struct fak_figure {
    char text[96];
};

/* A whole number in full, any other to four significant digits, and NaN as "n/a". */
struct fak_figure fak_figure(double value);

/* For a metric of result.json: "ttft{case=small}", and "12.5 ms [12.1, 13.2]". */
char *fak_metric_title(const cJSON *metric);
char *fak_metric_reading(const cJSON *metric);
/* Appends a result's status, waivers, notes, tables, metrics and checks, with headings of the given
 * level. */
void fak_markdown_result(struct fak_text *out, const cJSON *result, int level);

struct fak_figure fak_figure_of(const cJSON *object, const char *key); /* of that member */

#endif
