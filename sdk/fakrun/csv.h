/* CSV, as spreadsheets write it and read it. */
#ifndef FAKRUN_CSV_H
#define FAKRUN_CSV_H /* Layer: sdk/data */

#include "fakrun/json.h"

/* [{line, cells}], with the cells trimmed and without the rows that are empty. Lines may end in LF,
 * CRLF or CR. An error starts with "LINE: ". */
cJSON *fak_csv_read(const char *text, char separator, char **error);
/* Appends a row, ended by NULL. A cell that a spreadsheet would run as a formula gets a "'". */
void fak_csv_row(struct fak_text *out, const char *const *cells);

#endif
