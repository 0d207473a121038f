/* The raw rows of every rung of a run as one table: its requests, or its seconds. */
#ifndef CORE_TOOLS_ROWS_H
#define CORE_TOOLS_ROWS_H

#include <stdio.h>

#include "core/record/record.h"

/* Prints CSV, or a JSON array. It prints nothing if it fails, as when no rung has such rows. */
bool rows_print(FILE *out, const struct record *record, struct catalog *catalog, const char *kind,
                bool as_json, char **error);

#endif
