/* Every metric of a run as one tidy table: a row for each figure, and a column for each label. */
#ifndef CORE_TOOLS_EXPORT_H
#define CORE_TOOLS_EXPORT_H

#include "core/record/record.h"

/* {columns: [name], rows: [{name: value}]}. A row lacks the columns in which it has no value. */
cJSON *export_table(const struct record *record);
char *export_csv(const cJSON *table);
char *export_json(const cJSON *table); /* an array of objects, each with every column */
/* Their parts, for a table that is too long to hold. */
void export_csv_header(struct fak_text *out, const cJSON *columns);
void export_csv_row(struct fak_text *out, const cJSON *columns, const cJSON *row);
void export_json_row(struct fak_text *out, const cJSON *columns, const cJSON *row);

#endif
